"""Tells a recomputation in PyTorch's backward pass whether its forward pass was routed to tensorsort.

Activation checkpointing has two forms, in PyTorch and in other libraries. One recomputes in the `backward` of
an autograd Function, and the other in the unpack hook of a saved tensor. Neither has a way to carry state of
ours, so a routed forward pass marks the Function's context or the hook, and the backward pass looks for the
mark on the Python stack.
"""

import inspect
import sys
import weakref
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch
from torch._dynamo import compiled_autograd
from torch._dynamo.eval_frame import skip_code
from torch.autograd.function import BackwardCFunction
from torch.utils.checkpoint import _checkpoint_hook

_hooks = torch._C._autograd
_is_marking = False
# These are keyed by `id`, because hashing a code object is slow.
_backward_codes: dict[int, CodeType] = {}
_unpack_codes: dict[int, CodeType] = {}
_marked: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Position(NamedTuple):
    """Where a call stands among checkpoints."""

    recomputation: (
        object  # The frame or autograd task of the innermost one that is running; None outside any.
    )
    was_marked: bool  # Whether that one's forward pass was routed.
    hooks: list[Any]  # The unpack hooks that may repeat this call later.


_OUTSIDE = Position(None, False, [])


def _learn(codes: dict[int, CodeType], code: CodeType) -> None:
    if id(code) not in codes:
        codes[id(code)] = code
        skip_code(code)  # Otherwise Dynamo could run other code in its place.


def _nested(function: Any, prefix: str) -> list[CodeType]:
    codes = function.__code__.co_consts
    return [code for code in codes if isinstance(code, CodeType) and code.co_name.startswith(prefix)]


_call_backward = compiled_autograd.call_backward
_call_backward_eagerly = torch.compiler.disable(_call_backward)


def _call_visible_backward(*args: Any) -> Any:
    """Keep a Function's `backward` eager, or compiled autograd would share one graph among all contexts."""
    return (_call_backward_eagerly if _is_marking else _call_backward)(*args)


def _learn_pytorchs_own() -> None:
    for name in ("apply", "apply_boxed"):
        if hasattr(BackwardCFunction, name):
            _learn(_backward_codes, getattr(BackwardCFunction, name).__code__)
    for code in _nested(_checkpoint_hook.__init__, "unpack"):
        _learn(_unpack_codes, code)
    # Compiled autograd's graph counts as an unmarked recomputation: the sorts in it that were routed have
    # been replaced by our operators, and the rest must stay PyTorch's.
    for code in _nested(compiled_autograd.AutogradCompilerInstance.end_capture, "runtime_wrapper"):
        _learn(_backward_codes, code)
    _learn(_backward_codes, _call_backward.__code__)
    compiled_autograd.call_backward = _call_visible_backward
    compiled_autograd._impure_targets.add(_call_visible_backward)


_learn_pytorchs_own()


def _first_argument(frame: FrameType) -> Any:
    return frame.f_locals.get(frame.f_code.co_varnames[0])


def _runs_marked_hook(frame: FrameType) -> bool:
    """A frame does not know its function, so this compares what each has captured."""
    for reference in _marked.valuerefs():
        hook: Any = reference()
        if getattr(hook, "__code__", None) is not frame.f_code:
            continue
        variables = frame.f_locals
        captured = zip(frame.f_code.co_freevars, hook.__closure__ or (), strict=True)
        if all(
            name not in variables or variables[name] is cell.cell_contents for name, cell in captured
        ) and (not inspect.ismethod(hook) or hook.__self__ is _first_argument(frame)):
            return True
    return False


def _unpack_hooks() -> list[Any]:
    """PyTorch shows only the innermost pair of hooks, but an outer checkpoint repeats the call too."""
    pairs = []
    try:
        while pair := _hooks._top_saved_tensors_default_hooks(True):
            pairs.append(pair)
            _hooks._pop_saved_tensors_default_hooks()
    finally:
        for pair in reversed(pairs):
            _hooks._push_saved_tensors_default_hooks(*pair)
    return [unpack for _, unpack in pairs if inspect.isfunction(getattr(unpack, "__func__", unpack))]


def position() -> Position:
    """Return the caller's position."""
    hooks = _unpack_hooks() if _hooks._top_saved_tensors_default_hooks(True) else []
    task = torch._C._current_graph_task_id()
    if task == -1 and not hooks and not compiled_autograd.in_compiled_autograd_region:
        return _OUTSIDE
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = id(frame.f_code)
        if code in _backward_codes:
            return Position(frame, id(_first_argument(frame)) in _marked, hooks)
        if code in _unpack_codes:
            # With `debug=True`, the hook that was marked calls another.
            return Position(frame, any(map(_runs_marked_hook, (frame, frame.f_back or frame))), hooks)
        frame = frame.f_back
    # A hook that was never marked has no known frame. So hooks that are active within a backward pass count
    # as an unmarked recomputation.
    return Position(task if hooks and task != -1 else None, False, hooks)


def mark_hooks(hooks: list[Any]) -> None:
    for hook in hooks:
        _marked[id(hook)] = hook
        _learn(_unpack_codes, hook.__code__)


def mark_functions(is_wanted: Callable[[], bool] | None) -> None:
    """From now on, mark each Function's context if `is_wanted()` as it is applied. None stops that."""
    global _is_marking
    _is_marking = is_wanted is not None
    if is_wanted is None:
        del BackwardCFunction.__init__
        return

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def initialize(context: Any) -> None:
        if is_wanted():
            _marked[id(context)] = context

    # `forward` may never see its context, and Dynamo may replace its frame, so the stack cannot serve here.
    BackwardCFunction.__init__ = initialize


def any_marked() -> bool:
    """Whether a marked forward pass can still be repeated. Its mark goes with its autograd graph."""
    return len(_marked) > 0
