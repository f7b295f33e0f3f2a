"""Which axes of a call may be split among devices: those that number its rows."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec

from tensorsort import _operations
from tensorsort._operations import Operation

# Older versions of JAX have these under other names.
reshard = getattr(jax.sharding, "reshard", None) or import_module("jax.experimental.shard").reshard
_make_varying = (lambda x, axes: lax.pcast(x, axes, to="varying")) if hasattr(lax, "pcast") else lax.pvary


def _varying_axes(kind: Any) -> frozenset[Any]:
    return frozenset(kind.mat.varying if hasattr(kind, "mat") else kind.vma)


def mesh_axes(kind: Any) -> Sequence[Any]:
    """Return the explicit mesh axes over which each axis of an array's type is split."""
    spec = kind.sharding.spec
    return tuple(getattr(spec, "partitions", spec))


def row_axes(operation: Operation, options: Sequence[Any], rank: int) -> list[int]:
    """Return the axes of the first input that number its rows."""
    spanned = operation.axes(options)
    if not operation.works_by_rows or _operations.UNSET in spanned:
        return []
    return [axis for axis in range(rank) if axis not in spanned and axis - rank not in spanned]


def _own_axes(operation: Operation, number: int, rows: list[int]) -> Sequence[int]:
    return range(len(rows)) if operation.input(number).flags & _operations.PER_ROW else rows


def row_shardings(operation: Operation, kinds: Sequence[Any], rows: list[int]) -> list[Any]:
    """Return the explicit mesh axes of each axis in `rows`, from the first input that has any."""
    for number, kind in enumerate(kinds):
        if kind is not None and any(
            parts := [mesh_axes(kind)[axis] for axis in _own_axes(operation, number, rows)]
        ):
            return parts
    return [None] * len(rows)


def aligned(operation: Operation, inputs: Sequence[Any], options: Sequence[Any]) -> list[Any]:
    """Return the inputs with whole rows on each device, the same rows for all, and the same varying axes."""
    rows = row_axes(operation, options, inputs[0].ndim)
    batch = tuple(inputs[0].shape[axis] for axis in rows)

    def with_row_axes(number: int, x: Any) -> Any:
        flags = operation.input(number).flags if x is not None and operation.works_by_rows else 0
        if flags & _operations.PER_ELEMENT:
            return jnp.broadcast_to(x, inputs[0].shape)
        if flags & _operations.VECTOR_PER_ROW:
            return lax.expand_dims(x, range(inputs[0].ndim - x.ndim))
        if not flags & _operations.PER_ROW or x.shape == batch:
            return x
        return jnp.broadcast_to(x[..., 0] if x.ndim > len(batch) else x, batch)

    inputs = [with_row_axes(number, x) for number, x in enumerate(inputs)]
    kinds = [x if x is None else jax.typeof(x) for x in inputs]
    shared = row_shardings(operation, kinds, rows)
    varying = frozenset().union(*(_varying_axes(kind) for kind in kinds if kind is not None))
    mesh = max((kind.sharding.mesh for kind in kinds if kind is not None), key=lambda mesh: not mesh.empty)

    def align(number: int, x: Any, kind: Any) -> Any:
        spec = kind.sharding.spec
        if spec.unreduced or getattr(getattr(kind, "mat", None), "unreduced", None):
            raise ValueError(f"the array has type {kind}, so it holds partial sums; reduce them first")
        by_axis = dict(zip(_own_axes(operation, number, rows), shared, strict=True))
        parts = tuple(by_axis.get(axis) if size != 1 else None for axis, size in enumerate(x.shape))
        if parts != mesh_axes(kind):
            x = reshard(x, NamedSharding(mesh, PartitionSpec(*parts, reduced=spec.reduced)))
        missing = tuple(varying - _varying_axes(kind))
        return _make_varying(x, missing) if missing else x

    return [x if x is None else align(number, x, kinds[number]) for number, x in enumerate(inputs)]
