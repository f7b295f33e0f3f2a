"""`sort`, `argsort`, `topk` and `kthvalue` with PyTorch's signatures, as `torch.library` operators.

They work with autograd, `torch.func` and `torch.compile`. `route()` and `install()` send a model's own calls
here.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

import tensorsort as ts
from tensorsort import _dtypes

__all__ = ["argsort", "install", "kthvalue", "route", "sort", "topk", "uninstall"]

# The operators take at least one axis, and keep it. `torch.library.custom_op` would be shorter, but costs
# the host more than a short sort does.
_library = torch.library.Library("tensorsort", "DEF")


def _kthvalue(x: Tensor, dim: int, k: int) -> tuple[Tensor, Tensor]:
    shape = list(x.shape)
    values, indices = ts.kthvalue(x, k, dim)
    shape[dim] = 1
    return values.view(shape), indices.view(shape)


def _empty_results(x: Tensor, dim: int, length: int) -> tuple[Tensor, Tensor]:
    _dtypes.require_key(str(x.dtype).removeprefix("torch."))
    shape = list(x.shape)
    shape[dim] = length
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


def _require_k(k: int, least: int, length: int) -> None:
    for holds in (least <= k, k <= length):
        torch._check_value(
            holds, lambda: f"k is {k} but the axis has {length} elements; use {least} to {length}"
        )


def _fake_sort(x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return _empty_results(x, dim, x.size(dim))


def _fake_topk(x: Tensor, dim: int, k: int, largest: bool, sorted: bool) -> tuple[Tensor, Tensor]:
    _require_k(k, 0, x.size(dim))
    return _empty_results(x, dim, k)


def _fake_kthvalue(x: Tensor, dim: int, k: int) -> tuple[Tensor, Tensor]:
    _require_k(k, 1, x.size(dim))
    return _empty_results(x, dim, 1)


def _keep_indices(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.shape, ctx.dim, ctx.options = inputs[0].shape, inputs[1], len(inputs) - 1
    ctx.save_for_backward(output[1])
    # Otherwise autograd would make zeros as the gradient of the indices.
    ctx.set_materialize_grads(False)


def _scatter_back(ctx: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if gradient is not None:
        gradient = gradient.new_zeros(ctx.shape).scatter(ctx.dim, *ctx.saved_tensors, gradient)
    return gradient, *[None] * ctx.options


def _over_batch(operator: Any, _: Any, batched: tuple[Any, ...], x: Tensor, dim: int, *options: Any) -> Any:
    rank = x.ndim - 1
    if not -rank <= dim < rank:
        raise IndexError(f"dim is {dim} but x has {rank} axes; use {-rank} to {rank - 1}")
    return operator(x.movedim(batched[0], 0), dim % rank + 1, *options), 0


def _define(schema: str, kernel: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout))
    operator = getattr(torch.ops.tensorsort, name).default
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(operator, fake, lib=_library)
    torch.library.register_vmap(operator, partial(_over_batch, operator), lib=_library)
    if schema.endswith("(Tensor, Tensor)"):
        torch.library.register_autograd(operator, _scatter_back, setup_context=_keep_indices, lib=_library)
    else:
        _library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    return operator


_SORT = _define(
    "sort(Tensor x, int dim, bool descending) -> (Tensor, Tensor)",
    lambda x, dim, descending: tuple(ts.sort_with_indices(x, dim, descending=descending)),
    _fake_sort,
)
_ARGSORT = _define(
    "argsort(Tensor x, int dim, bool descending) -> Tensor",
    lambda x, dim, descending: ts.argsort(x, dim, descending=descending),
    lambda x, dim, descending: _fake_sort(x, dim, descending)[1],
)
_TOPK = _define(
    "topk(Tensor x, int dim, SymInt k, bool largest, bool sorted) -> (Tensor, Tensor)",
    lambda x, dim, k, largest, sorted: tuple(ts.topk(x, k, dim, largest=largest, sorted=sorted)),
    _fake_topk,
)
_KTHVALUE = _define("kthvalue(Tensor x, int dim, SymInt k) -> (Tensor, Tensor)", _kthvalue, _fake_kthvalue)


def _with_an_axis(input: Tensor) -> Tensor:
    if not isinstance(input, Tensor):
        raise TypeError(f"input is a {type(input).__name__}; it must be a tensor")
    return input if input.ndim > 0 else input.unsqueeze(0)


def _number(k: int | Tensor) -> Any:
    """While it is compiled, an operator of ours takes no tensor in place of an integer."""
    return k.item() if isinstance(k, Tensor) else k


def _select(operator: Any, input: Tensor, dim: int, *options: Any) -> tuple[Tensor, Tensor]:
    x = _with_an_axis(input)
    # An operator's own gradient serves neither torch.func nor forward mode. A gather's does.
    if (
        x.is_floating_point()
        and x.itemsize > 1
        and (torch._C._are_functorch_transforms_active() or forward_ad.unpack_dual(x).tangent is not None)
    ):
        indices = operator(x.detach(), dim, *options)[1]
        values = x.gather(dim, indices)
    else:
        values, indices = operator(x, dim, *options)
    return (values, indices) if input.ndim > 0 else (values.squeeze(0), indices.squeeze(0))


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
    return torch.return_types.sort(_deliver(_select(_SORT, input, dim, descending), out))


def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Any = None
) -> Tensor:
    """As `torch.argsort`. The result is stable either way."""
    indices = _ARGSORT(_with_an_axis(input), dim, descending)
    return _deliver((indices if input.ndim > 0 else indices.squeeze(0),), None if out is None else (out,))[0]


def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Any = None
) -> torch.return_types.topk:
    """As `torch.topk`. Of equal elements the first are kept; without `sorted`, they come in index order."""
    return torch.return_types.topk(_deliver(_select(_TOPK, input, dim, _number(k), largest, sorted), out))


def kthvalue(
    input: Tensor, k: int, dim: int = -1, keepdim: bool = False, *, out: Any = None
) -> torch.return_types.kthvalue:
    """As `torch.kthvalue`. The index is that of the stable sort."""
    values, indices = _select(_KTHVALUE, input, dim, _number(k))
    results = (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))
    return torch.return_types.kthvalue(_deliver(results, out))


# Routing is imported on first use, because it imports PyTorch's compiler, which takes seconds.


def route() -> AbstractContextManager[None]:
    """Return a context in which PyTorch's own `sort`, `topk` and `kthvalue`, and all built on them, run here.

    It holds for the calling thread. A checkpoint's recomputation does as its forward pass did.
    """
    from tensorsort._torch_routing import Route

    return Route()


def install() -> None:
    """Route as `route()` does, in every thread, until `uninstall()`."""
    from tensorsort._torch_routing import set_installed

    set_installed(True)


def uninstall() -> None:
    """Undo `install()`. Open `route()` blocks, and recomputations of routed forward passes, stay routed."""
    from tensorsort._torch_routing import set_installed

    set_installed(False)
