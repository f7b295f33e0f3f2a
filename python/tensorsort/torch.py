"""`sort`, `argsort`, `topk` and `kthvalue` with PyTorch's signatures, and routing of PyTorch's own.

Importing this also defines `torch.ops.tensorsort`, which an exported program needs.
"""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

import tensorsort._torch.operators  # noqa: F401
from tensorsort._call import call

__all__ = ["argsort", "install", "kthvalue", "route", "sort", "topk", "uninstall"]


def _run(name: str, inputs: tuple[Any, ...], options: tuple[Any, ...]) -> tuple[Tensor, ...]:
    if not isinstance(inputs[0], Tensor):
        raise TypeError(f"input is a {type(inputs[0]).__name__}; it must be a tensor")
    return call(name, inputs, options, None, None, None)


def _number(k: int | Tensor) -> Any:
    """While it is compiled, an operator of ours takes no tensor in place of an integer."""
    return k if type(k) is int or not isinstance(k, Tensor) else k.item()


def _deliver(results: tuple[Tensor, ...], out: Any) -> tuple[Tensor, ...]:
    if out is None:
        return results
    if not isinstance(out, tuple | list) or [isinstance(one, Tensor) for one in out] != [True] * len(results):
        raise TypeError(f"out must be {'a tensor' if len(results) == 1 else 'a pair of tensors'}")
    for result, tensor in zip(results, out, strict=True):
        if tensor.dtype != result.dtype:
            raise TypeError(f"out has type {tensor.dtype}; it must be {result.dtype}")
        if tensor.device != result.device:
            raise ValueError(f"out is on {tensor.device}; it must be on {result.device}, like input")
        if torch.is_grad_enabled() and (result.requires_grad or tensor.requires_grad):
            raise ValueError("out is given, but a tensor requires grad; use the returned results")
    if len(out) == 2 and out[0] is out[1]:
        raise ValueError("out holds one tensor twice; each result needs its own memory")
    for result, tensor in zip(results, out, strict=True):
        (tensor if tensor.shape == result.shape else tensor.resize_(result.shape)).copy_(result)
    return tuple(out)


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False, out: Any = None
) -> torch.return_types.sort:
    """As `torch.sort`. The result is stable either way."""
    return torch.return_types.sort(
        _deliver(_run("sort_with_indices", (input,), (dim, descending, "largest", "value", None)), out)
    )


def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Any = None
) -> Tensor:
    """As `torch.argsort`. The result is stable either way."""
    results = _run("argsort", (input,), (dim, descending, "largest", "value", None))
    return _deliver(results, None if out is None else (out,))[0]


def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Any = None
) -> torch.return_types.topk:
    """As `torch.topk`. Of equal elements the first are kept; without `sorted`, they come in index order."""
    results = _run("topk", (input, None), (dim, _number(k), largest, sorted, "largest", "value", None))
    return torch.return_types.topk(results if out is None else _deliver(results, out))


def kthvalue(
    input: Tensor, k: int, dim: int = -1, keepdim: bool = False, *, out: Any = None
) -> torch.return_types.kthvalue:
    """As `torch.kthvalue`. The index is that of the stable sort."""
    results = _run("kthvalue", (input,), (dim, _number(k), False, "largest", "value", None))
    if keepdim and input.ndim > 0:
        results = tuple(result.unsqueeze(dim) for result in results)
    return torch.return_types.kthvalue(_deliver(results, out))


# Routing is imported on first use, because it imports PyTorch's compiler, which takes seconds.


def route() -> AbstractContextManager[None]:
    """Return a context in which PyTorch's own sorts and selections, and all built on them, run here.

    Those are `sort`, `topk` and `kthvalue`; and, where that is quicker, the medians, the quantiles, `unique`
    and `searchsorted`. It holds for the calling thread. A checkpoint's recomputation does as its forward
    pass did.
    """
    from tensorsort._torch.routing import Route

    return Route()


def install() -> None:
    """Route as `route()` does, in every thread, until `uninstall()`."""
    from tensorsort._torch.routing import set_installed

    set_installed(True)


def uninstall() -> None:
    """Undo `install()`. Open `route()` blocks, and recomputations of routed forward passes, stay routed."""
    from tensorsort._torch.routing import set_installed

    set_installed(False)
