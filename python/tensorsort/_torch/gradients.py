"""The linear maps of `_derivatives` and their transposes, in PyTorch's own operations."""

import math
from functools import partial
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function

from tensorsort._derivatives import (
    Blend,
    CumulativeSum,
    DiagEmbed,
    Diagonal,
    Gather,
    LinearMap,
    Mask,
    Scale,
    blended,
)

Tensor = Any


def widened(x: Tensor) -> Tensor:
    """PyTorch has hardly any kernels for float8."""
    return x.float() if x.itemsize == 1 else x


def _broadcast_shape(rows: Any, indices: Any, axis: int) -> list[Any]:
    """Return `rows` with the sizes that the indices give to its other axes."""
    return [indices[i] if i != axis and size == 1 else size for i, size in enumerate(rows)]


def _sum(x: Tensor, axis: int, exclusive: bool) -> Tensor:
    if exclusive:
        x = torch.cat([torch.zeros_like(x.narrow(axis, 0, 1)), x.narrow(axis, 0, x.shape[axis] - 1)], axis)
    return x.cumsum(axis, dtype=torch.promote_types(x.dtype, torch.float32))


def apply_linear(linear: LinearMap, x: Tensor) -> Tensor:
    match linear:
        case Gather(axis, _, indices, valid):
            picked = torch.take_along_dim(x.reshape(-1) if axis is None else x, indices, axis or 0)
            return picked if valid is None else torch.where(valid, picked, 0)
        case Blend():
            return blended(torch, linear, x, torch.take_along_dim)
        case Mask(valid):
            return torch.where(valid, x, 0)
        case Scale(factors):
            return x * factors
        case CumulativeSum(axis, exclusive):
            return _sum(x.reshape(-1) if axis is None else x, axis or 0, exclusive)
        case DiagEmbed(k):
            return torch.diag_embed(x, k)
        case Diagonal(k, axis1, axis2):
            return torch.diagonal(x, k, axis1, axis2)


def _transposed(linear: LinearMap, gradient: Tensor, shape: Any) -> Tensor:
    """`shape` is that of the map's input."""
    match linear:
        case Gather(axis, repeats, indices, valid):
            rows, axis = ((math.prod(shape),), 0) if axis is None else (shape, axis)
            sizes = _broadcast_shape(indices.shape, rows, axis)
            gradient = (
                gradient.reshape(sizes) if valid is None else torch.where(valid, gradient.reshape(sizes), 0)
            )
            zeros = gradient.new_zeros(_broadcast_shape(rows, sizes, axis))
            scatter = zeros.scatter_add if repeats else zeros.scatter
            return scatter(axis, indices.expand(sizes), gradient).sum_to_size(rows)
        case Blend(order, indices, weights):
            *rows, count = indices.shape
            sums = gradient.reshape(count // 2, *rows).movedim(0, -1)
            terms = torch.cat([sums, sums], -1) * weights
            moved = [shape[axis] for axis in order]
            spread = terms.new_zeros((*rows, math.prod(moved[len(rows) :]))).scatter_add(-1, indices, terms)
            return spread.reshape(moved).movedim(tuple(range(len(order))), order)
        case CumulativeSum(axis, exclusive):
            gradient, axis = (gradient.reshape(-1), 0) if axis is None else (gradient, axis)
            return _sum(gradient.flip(axis), axis, exclusive).flip(axis)
        case DiagEmbed(k):
            return torch.diagonal(gradient, k, -2, -1)
        case Diagonal(k, axis1, axis2):
            return torch.ops.aten.diagonal_backward(gradient, shape, k, axis1, axis2)
    return apply_linear(linear, gradient)


# A plain `autograd.Function` cannot be applied inside an operator's kernel while `torch.func` is active.
class _Linear(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor, finished: list[Tensor], linear: LinearMap) -> Tensor:
        result = finished.pop()
        ctx.x, ctx.result = (x.shape, x.dtype), (result.shape, result.dtype)
        # Tensors are saved through autograd, so that checkpoints and version counters see them.
        tensors = [field if isinstance(field, torch.Tensor) else None for field in linear]
        ctx.kind, ctx.fields = type(linear), [None if isinstance(f, torch.Tensor) else f for f in linear]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        return result

    @staticmethod
    def _through(ctx: Any, function: Any, given: Tensor, shape: Any, dtype: Any) -> Tensor:
        pairs = zip(ctx.fields, ctx.saved_tensors, strict=True)
        linear = ctx.kind(*(field if tensor is None else tensor for field, tensor in pairs))
        if any(type(size) is int and size == 0 for size in (*shape, *given.shape)):
            return given.new_zeros(shape, dtype=dtype)
        return function(linear, widened(given)).reshape(shape).to(dtype)

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_constants: Any) -> Tensor:
        return _Linear._through(ctx, apply_linear, tangent, *ctx.result).clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Linear._through(ctx, partial(_transposed, shape=ctx.x[0]), gradient, *ctx.x), None, None


def attach(result: Tensor, x: Tensor, linear: LinearMap) -> Tensor:
    """Return `result`, which is computed already, as `linear` applied to `x`."""
    if not torch._C._are_functorch_transforms_active():
        return _Linear.apply(x, [result], linear)
    with enable_single_level_autograd_function():
        return _Linear.apply(x, [result], linear)


def attach_formula(result: Tensor, formula: Tensor) -> Tensor:
    """Return the bits of `result` with the derivatives of `formula`, which must be finite."""
    # Under nested `torch.func` transforms, an outer one has attached the formula to `result` already.
    return result.detach() - (formula.detach() - formula).to(result.dtype)
