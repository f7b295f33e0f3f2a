"""Decides which of PyTorch's own calls are routed, and keeps our kernels registered only while some may be."""

import threading
from contextvars import ContextVar
from typing import Any

import torch
from torch._dynamo.eval_frame import skip_code

from tensorsort import _torch_recomputation as recomputation
from tensorsort._torch_compile import block_boundary, discard_earlier_graphs, specialize_graphs
from tensorsort._torch_kernels import Override


class _Block:
    """One entry into `route()`. A task started inside it keeps a reference after it has ended."""

    def __init__(self) -> None:
        self.start: recomputation.Position | None = recomputation.position(is_routed)


_lock = threading.RLock()
_installed = False
_open_blocks = 0
_blocks: ContextVar[tuple[_Block, ...]] = ContextVar("tensorsort_route", default=())


def _is_in_use() -> bool:
    return _installed or _open_blocks > 0 or recomputation.any_marked()


def is_routed() -> bool:
    """Whether a call made here is ours. If so, the checkpoints around it will repeat that choice."""
    if not _is_in_use():
        _update()  # The last routed autograd graph may have gone since.
        return False
    here = recomputation.position(is_routed)
    if _installed if here.recomputation is None else here.was_marked:
        recomputation.mark(here.forwards)
        return True
    for block in _blocks.get():
        # A block around `backward()` has no say in a recomputation, but one inside the recomputation has.
        if block.start is not None and block.start.recomputation == here.recomputation:
            # A checkpoint around the block will enter it again, and may hold unrouted calls too.
            recomputation.mark([one for one in here.forwards if one not in block.start.forwards])
            return True
    return False


_override = Override(is_routed)
specialize_graphs(is_routed)


def _update() -> None:
    with _lock:
        if _is_in_use():
            _override.register()
        else:
            _override.remove()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def set_installed(installed: bool) -> None:
    global _installed
    discard_earlier_graphs()
    _installed = installed
    _update()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _open() -> None:
    global _open_blocks
    discard_earlier_graphs()
    _blocks.set((*_blocks.get(), _Block()))
    with _lock:
        _open_blocks += 1
        _update()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _close() -> None:
    global _open_blocks
    *outer, block = _blocks.get()
    block.start = None
    _blocks.set(tuple(outer))
    with _lock:
        _open_blocks -= 1
        _update()


class Route:
    def __enter__(self) -> None:
        if torch.compiler.is_dynamo_compiling():
            block_boundary(1)
        else:
            _open()

    def __exit__(self, *error: Any) -> None:
        if torch.compiler.is_dynamo_compiling():
            block_boundary(-1)
        else:
            _close()


# Dynamo may trace these as part of a function, but must not compile one alone when that function runs eagerly.
skip_code(Route.__enter__.__code__)
skip_code(Route.__exit__.__code__)
