"""Decides which of PyTorch's own calls are routed, and registers our kernels only while some may be."""

import threading
from contextvars import ContextVar
from typing import Any

import torch
from torch._dynamo.eval_frame import skip_code

from tensorsort._torch import recomputation
from tensorsort._torch.override import Override
from tensorsort._torch.routed_graphs import block_boundary, discard_earlier_graphs, specialize_graphs


class _Block:
    """One entry into `route()`. A task started inside it keeps a reference after it has ended."""

    def __init__(self, owner: "Route") -> None:
        self.owner = owner
        self.start: recomputation.Position | None = recomputation.position()


_lock = threading.RLock()
_installed = False
_open_blocks: list[_Block] = []
_blocks: ContextVar[tuple[_Block, ...]] = ContextVar("tensorsort_route", default=())


def _is_in_use() -> bool:
    return _installed or len(_open_blocks) > 0 or recomputation.any_marked()


def is_routed() -> bool:
    """Whether a call made here is ours. If so, the checkpoints around it will repeat that choice."""
    if not _is_in_use():
        _update()  # The last routed autograd graph may have gone since.
        return False
    here = recomputation.position()
    if _installed if here.recomputation is None else here.was_marked:
        recomputation.mark_hooks(here.hooks)
        return True
    for block in _blocks.get():
        # A block around `backward()` has no say in a recomputation, but one inside the recomputation has.
        if block.start is not None and block.start.recomputation == here.recomputation:
            # A checkpoint around the block will enter it again, and may hold unrouted calls too.
            if here.hooks:
                recomputation.mark_hooks([one for one in here.hooks if one not in block.start.hooks])
            return True
    return False


_override = Override(is_routed)
specialize_graphs(is_routed)


def _update() -> None:
    with _lock:
        if _is_in_use() == _override.is_registered:
            return
        if _override.is_registered:
            _override.remove()
            recomputation.mark_functions(None)
        else:
            _override.register()
            recomputation.mark_functions(is_routed)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def set_installed(installed: bool) -> None:
    global _installed
    discard_earlier_graphs()
    _installed = installed
    _update()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _open(owner: "Route") -> None:
    discard_earlier_graphs()
    block = _Block(owner)
    _blocks.set((*_blocks.get(), block))
    with _lock:
        _open_blocks.append(block)
        _update()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _close(owner: "Route") -> None:
    with _lock:
        # A generator's block can end out of order, or in another thread.
        candidates = (*_open_blocks, *_blocks.get())
        block = [one for one in candidates if one.owner is owner and one.start is not None][-1]
        block.start = None
        _open_blocks.remove(block)
        _blocks.set(tuple(one for one in _blocks.get() if one.start is not None))
        _update()


class Route:
    def __enter__(self) -> None:
        if torch.compiler.is_dynamo_compiling():
            block_boundary(1)
        else:
            _open(self)

    def __exit__(self, *error: Any) -> None:
        if torch.compiler.is_dynamo_compiling():
            block_boundary(-1)
        else:
            _close(self)


# Dynamo may trace these as part of a function, but must not compile one alone if that function is eager.
skip_code(Route.__enter__.__code__)
skip_code(Route.__exit__.__code__)
