"""Gives the results of `tensorsort`'s functions their PyTorch gradients. Imported only for a tensor that needs one.

Once its indices are known, each operation is linear in the values. So each is described by that linear map, in
PyTorch's own operations: it is the forward derivative, and autograd transposes it for the backward one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

Tensor = Any


def _working_type(dtype: Any) -> Any:
    """PyTorch has hardly any kernels for float8."""
    return torch.float32 if dtype.itemsize == 1 else dtype


class _Linear(torch.autograd.Function):  # type: ignore[misc]
    """Records that `result`, which is written already, is `linear(x, *saved)`."""

    @staticmethod
    def forward(ctx: Any, result: Tensor, x: Tensor, linear: Callable[..., Tensor], *saved: Tensor) -> Tensor:
        ctx.linear, ctx.x_shape, ctx.x_dtype = linear, x.shape, x.dtype
        ctx.result_shape, ctx.result_dtype = result.shape, result.dtype
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        ctx.mark_dirty(result)
        return result

    @staticmethod
    def jvp(ctx: Any, _result: Tensor, tangent: Tensor, *_constants: Any) -> Tensor:
        moved = ctx.linear(tangent.to(_working_type(tangent.dtype)), *ctx.saved_tensors)
        return moved.reshape(ctx.result_shape).to(ctx.result_dtype, copy=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        is_differentiated_again = torch.is_grad_enabled()
        with torch.enable_grad():
            zero = torch.zeros((), dtype=_working_type(ctx.x_dtype), device=gradient.device)
            stand_in = zero.requires_grad_().expand(ctx.x_shape)
            moved = ctx.linear(stand_in, *saved).reshape(ctx.result_shape)
            (by_x,) = torch.autograd.grad(
                moved, stand_in, gradient.to(moved.dtype), create_graph=is_differentiated_again
            )
        return None, by_x.to(ctx.x_dtype), None, *(None for _ in saved)


def _as_tensor(indices: Any, device: Any) -> Tensor:
    if isinstance(indices, torch.Tensor):
        return indices
    if hasattr(indices, "__dlpack__") and not isinstance(indices, np.ndarray):
        return torch.from_dlpack(indices).clone()
    return torch.from_numpy(np.array(indices, np.int64)).to(device)


def _take(x: Tensor, indices: Tensor, axis: int | None, wraps: bool) -> Tensor:
    """Slots whose index is out of range hold a constant."""
    if axis is None or x.ndim == 0:
        x, indices, axis = x.reshape(-1), indices.reshape(-1), 0
    if indices.ndim < x.ndim:
        indices = indices.unsqueeze(axis)
    length = x.shape[axis]
    if length == 0:
        x = torch.cat([x, x.sum(axis, keepdim=True)], axis)
    indices = indices.long()
    if wraps:
        indices = torch.where(indices < 0, indices + length, indices)
    is_real = (indices >= 0) & (indices < length)
    return torch.where(is_real, torch.take_along_dim(x, indices * is_real, axis), 0)


def taken(result: Tensor, x: Tensor, indices: Any, axis: Any, wraps: bool = False) -> Tensor:
    """For a result whose elements are those of `x` at `indices`. With `wraps`, negative ones count from the end."""
    linear = partial(_take, axis=None if axis is None else int(axis), wraps=wraps)
    return _Linear.apply(result, x, linear, _as_tensor(indices, x.device))


def filtered(result: Tensor, logits: Tensor) -> Tensor:
    stays = result.to(_working_type(result.dtype)) > -torch.inf
    return _Linear.apply(result, logits, lambda x, stays: torch.where(stays, x, 0), stays)


def summed(result: Tensor, x: Tensor, axis: Any, exclusive: bool) -> Tensor:
    def linear(x: Tensor) -> Tensor:
        x, along = (x.reshape(-1), 0) if axis is None or x.ndim == 0 else (x, int(axis))
        if exclusive and x.shape[along] > 0:
            x = torch.cat(
                [torch.zeros_like(x.narrow(along, 0, 1)), x.narrow(along, 0, x.shape[along] - 1)], along
            )
        return x.cumsum(along, dtype=torch.promote_types(x.dtype, torch.float32))

    return _Linear.apply(result, x, linear)


def running_extreme(result: Tensor, x: Tensor, axis: Any, exclusive: bool) -> Tensor:
    """Each result is the element at which the results last changed."""
    along = 0 if axis is None or x.ndim == 0 else int(axis)
    rows = torch.atleast_1d(result).to(_working_type(result.dtype)).movedim(along, -1)
    earlier = rows.roll(1, -1)
    changes = (rows != earlier) & ~earlier.isnan()
    places = (changes * torch.arange(rows.shape[-1], device=x.device)).cummax(-1).values
    return taken(result, x, places.movedim(-1, along) - int(exclusive), axis)


def embedded(result: Tensor, x: Tensor, k: int) -> Tensor:
    return _Linear.apply(result, x, partial(torch.diag_embed, offset=k))


def diagonal(result: Tensor, x: Tensor, k: int, axis1: int, axis2: int) -> Tensor:
    return _Linear.apply(result, x, partial(torch.diagonal, offset=k, dim1=axis1, dim2=axis2))
