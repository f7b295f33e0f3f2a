"""Ties a recomputation in PyTorch's backward pass to the forward pass that it repeats.

Activation checkpointing has two forms, in PyTorch and in other libraries. One recomputes in the `backward` of
an autograd Function, and the other in the unpack hook of a saved tensor. Neither has a way to carry state of
ours, so the forward pass marks the Function's context or the hook, and the backward pass finds it on the
Python stack.
"""

import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from functools import wraps
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch
from torch._dynamo.eval_frame import skip_code
from torch.autograd.function import BackwardCFunction, Function, FunctionCtx
from torch.utils.checkpoint import _checkpoint_hook

_OTHER, _FORWARD, _BACKWARD, _UNPACK = range(4)
_MAX_CODES = 4096
_hooks = torch._C._autograd

# Both are keyed by `id`, because hashing a code object is slow.
_recomputing: dict[int, tuple[int, CodeType]] = {}
_seen: dict[int, tuple[int, CodeType]] = {}
_marked: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Position(NamedTuple):
    """Where a call stands among checkpoints."""

    recomputation: object  # Identifies the innermost one that is running; None outside any.
    was_marked: bool  # Whether its forward pass was.
    forwards: list[Any]  # The contexts and hooks that may repeat this call later.


def _learn(kind: int, code: CodeType) -> None:
    _recomputing[id(code)] = _seen[id(code)] = kind, code


def _learn_pytorchs_own() -> None:
    for name in ("apply", "apply_boxed"):
        if hasattr(BackwardCFunction, name):
            _learn(_BACKWARD, getattr(BackwardCFunction, name).__code__)
    for code in _checkpoint_hook.__init__.__code__.co_consts:
        if isinstance(code, CodeType) and code.co_name.startswith("unpack"):
            _learn(_UNPACK, code)


_learn_pytorchs_own()


def _functions(base: Any = Function.__base__) -> Iterator[Any]:
    for function in type.__subclasses__(base):
        yield function
        yield from _functions(function)


def _classify(code: CodeType, is_marking: Callable[[], bool]) -> tuple[int, CodeType]:
    if len(_seen) > _MAX_CODES:
        _seen.clear()
    kind = _OTHER
    for function in _functions():
        if getattr(inspect.unwrap(function.forward), "__code__", None) is code:
            kind = _FORWARD
            if function.setup_context is not Function.setup_context:
                _mark_in_setup_context(function, is_marking)
    return _seen.setdefault(id(code), _recomputing.get(id(code), (kind, code)))


def _mark_in_setup_context(function: Any, is_marking: Callable[[], bool]) -> None:
    """This style of Function sees its context only after `forward` has returned."""
    original = function.setup_context

    @wraps(original)
    def setup_context(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_dynamo_compiling():
            mark_if_wanted(ctx)
        return original(ctx, *args, **kwargs)

    mark_if_wanted = torch.compiler.disable(lambda ctx: is_marking() and mark([ctx]))
    if getattr(original, "__code__", None) is not setup_context.__code__:
        skip_code(setup_context.__code__)
        function.setup_context = staticmethod(setup_context)


def _first_argument(frame: FrameType) -> Any:
    code = frame.f_code
    if code.co_argcount:
        return frame.f_locals.get(code.co_varnames[0])
    if code.co_flags & inspect.CO_VARARGS:
        return next(iter(frame.f_locals.get(code.co_varnames[code.co_kwonlyargcount], ())), None)
    return None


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
    return [unpack for _, unpack in pairs if inspect.isfunction(unpack) or inspect.ismethod(unpack)]


def position(is_marking: Callable[[], bool]) -> Position:
    """Return the caller's. `is_marking` is asked later for Functions whose context is not visible yet."""
    hooks = _unpack_hooks()
    forwards = hooks.copy()
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        kind = (_seen.get(id(frame.f_code)) or _classify(frame.f_code, is_marking))[0]
        if kind == _OTHER:
            pass
        elif kind == _FORWARD:
            if isinstance(context := _first_argument(frame), FunctionCtx):
                forwards.append(context)
        elif kind == _BACKWARD:
            return Position(frame, id(_first_argument(frame)) in _marked, forwards)
        else:
            # With `debug=True`, the hook that was marked calls another.
            callers = (frame, frame.f_back or frame)
            return Position(frame, any(map(_runs_marked_hook, callers)), forwards)
        frame = frame.f_back
    # Another library's hook is unknown until it has been marked, but it too recomputes under hooks.
    task = torch._C._current_graph_task_id() if hooks else -1
    return Position(None if task == -1 else task, False, forwards)


def mark(forwards: list[Any]) -> None:
    for forward in forwards:
        if id(forward) not in _marked:
            _marked[id(forward)] = forward
            if not isinstance(forward, FunctionCtx):
                _learn(_UNPACK, forward.__code__)


def any_marked() -> bool:
    """Whether a marked forward pass can still be repeated. Its mark goes with its autograd graph."""
    return len(_marked) > 0
