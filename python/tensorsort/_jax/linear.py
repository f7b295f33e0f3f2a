"""The linear maps of `_derivatives` in JAX's own operations, which JAX then transposes."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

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


def _take(x: Array, indices: Array, axis: int) -> Array:
    """As `jnp.take_along_axis`, whose reshapes and bounds handling are not needed here."""

    def broadcast(array: Array, other: Array) -> Array:
        shape: list[Any] = [
            other.shape[i] if i != axis and size == 1 else size for i, size in enumerate(array.shape)
        ]
        return jnp.broadcast_to(array, shape)

    others = tuple(other for other in range(x.ndim) if other != axis)
    numbers = lax.GatherDimensionNumbers(
        offset_dims=(),
        collapsed_slice_dims=(axis,),
        start_index_map=(axis,),
        operand_batching_dims=others,
        start_indices_batching_dims=others,
    )
    starts = lax.expand_dims(broadcast(indices, x), [x.ndim])
    return lax.gather(broadcast(x, indices), starts, numbers, (1,) * x.ndim, mode="promise_in_bounds")


def apply_linear(linear: LinearMap, x: Array) -> Array:
    match linear:
        case Gather(axis, _, indices, valid):
            picked = _take(x.ravel() if axis is None else x, indices, axis or 0)
            return picked if valid is None else jnp.where(valid, picked, 0)
        case Blend(_, _, weights):
            return blended(jnp, linear, x, lambda *arguments: _take(*arguments).astype(weights.dtype))
        case Mask(valid):
            return jnp.where(valid, x, 0)
        case Scale(factors):
            return x.astype(factors.dtype) * factors
        case CumulativeSum(axis, exclusive):
            x = x.astype(jnp.float32) if x.dtype.itemsize < 4 else x
            sums = jnp.cumulative_sum(
                x.ravel() if axis is None else x, axis=axis or 0, include_initial=exclusive
            )
            return lax.slice_in_dim(sums, 0, sums.shape[axis or 0] - exclusive, axis=axis or 0)
        case DiagEmbed(k):
            columns = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(max(k, 0), max(-k, 0))])
            return jnp.where(jnp.eye(columns.shape[-1], k=k, dtype=bool), columns[..., None, :], 0)
        case Diagonal(k, axis1, axis2):
            return jnp.diagonal(x, k, axis1, axis2)
