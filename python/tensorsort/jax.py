"""`sort`, `argsort` and `top_k` with JAX's signatures, for `jit`, `vmap`, `grad` and sharded arrays."""

from functools import partial
from importlib import import_module
from typing import Any, SupportsIndex

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, export
from jax.sharding import NamedSharding, PartitionSpec

from tensorsort import _arguments, _dtypes
from tensorsort._arguments import Nan
from tensorsort._jax_primitive import ARGSORT, SORT, TOPK, Options, bind
from tensorsort._libraries.jax import enable_x64
from tensorsort._libraries.numpy import _as_array

__all__ = ["argsort", "sort", "top_k"]

# Older versions of JAX keep these elsewhere.
_reshard = getattr(jax.sharding, "reshard", None) or import_module("jax.experimental.shard").reshard
_Inconclusive = (
    getattr(jax.errors, "InconclusiveDimensionOperation", None) or jax.core.InconclusiveDimensionOperation
)


def _with_whole_axes(x: Array, axes: range) -> Array:
    """Gather these axes, if they are sharded over explicit mesh axes."""
    kind = jax.typeof(x)
    spec = kind.sharding.spec
    if spec.unreduced or getattr(getattr(kind, "mat", None), "unreduced", None):
        raise ValueError(f"the array has type {kind}, so it holds partial sums; reduce them first")
    parts = getattr(spec, "partitions", spec)
    if all(parts[axis] is None for axis in axes):
        return x
    kept = (None if axis in axes else part for axis, part in enumerate(parts))
    return _reshard(x, NamedSharding(kind.sharding.mesh, PartitionSpec(*kept, reduced=spec.reduced)))


@partial(jax.jit, static_argnums=(1, 2))
def _run(x: Array, flatten: bool, options: Options) -> list[Array]:
    space = getattr(jax.typeof(x), "memory_space", None)
    if space is not None and space == jax.memory.Space.Host:
        results = _run(jax.device_put(x, jax.memory.Space.Device), flatten, options)
        return [jax.device_put(result, space) for result in results]
    if flatten:
        return bind(_with_whole_axes(x, range(x.ndim)).ravel(), options)
    if x.ndim == 0:
        return [result.reshape(()) for result in bind(x.ravel(), options)]
    axis = x.ndim + options.axis
    whole = _with_whole_axes(x, range(axis, axis + 1))
    results = bind(whole, options)
    if whole is x or options.operation == TOPK:  # k need not divide among the devices.
        return results
    return [_reshard(result, jax.typeof(x).sharding) for result in results]


def _keys(value: Any, argument: str) -> Any:
    """Return a JAX or NumPy array, which keeps its 64-bit type even if x64 is off."""
    if isinstance(value, Array):
        x = value
    elif hasattr(value, "__jax_array__"):
        x = jnp.asarray(value)
    elif hasattr(value, "__cuda_array_interface__"):
        with enable_x64(True):
            x = jnp.asarray(value)
    elif isinstance(value, list | tuple) and any(isinstance(item, Array) for item in jax.tree.leaves(value)):
        items = [item for item in jax.tree.leaves(value) if type(item) is not float]
        if any(_narrowing_changes(_keys(item, argument)) for item in items):
            raise ValueError(f"{argument} mixes JAX arrays with numbers that need 64 bits; enable x64")
        x = jnp.asarray(value)
    else:
        x = _as_array(value, argument)
    _dtypes.require_key(x.dtype.name, argument)
    return x


def _is_too_wide(x: Any) -> bool:
    return not isinstance(x, jax.core.Tracer) and x.dtype != jax.dtypes.canonicalize_dtype(x.dtype)


def _narrowing_changes(x: Any) -> bool:
    """Whether JAX's cast to 32 bits, while x64 is off, would round or wrap a number."""
    if not _is_too_wide(x):
        return False
    wide = np.asarray(x)
    with np.errstate(all="ignore"):
        return not np.array_equal(wide.astype(jax.dtypes.canonicalize_dtype(x.dtype)), wide, equal_nan=True)


def _apply(x: Any, argument: str, flatten: bool, options: Options) -> list[Array]:
    if not _is_too_wide(x):
        return list(_run(x, flatten, options))
    dtype = x.dtype if _narrowing_changes(x) else jax.dtypes.canonicalize_dtype(x.dtype)
    if dtype == x.dtype and dtype.kind != "f" and options.operation != ARGSORT:
        # JAX would wrap the results in the next operation on them.
        raise ValueError(f"{argument} holds integers that need 64 bits; enable x64")
    # It is a constant, and a trace that began without x64 could not hold its type.
    with enable_x64(True), jax.ensure_compile_time_eval():
        return list(_run(x.astype(dtype), flatten, options))


def _from_the_end(axis: SupportsIndex, rank: int, argument: str) -> int:
    return _arguments.resolved_axis(axis, rank, argument) - rank


def _exceeds(size: Any, limit: Any) -> bool:
    """Whether that is certain. Symbolic sizes that could go either way are checked when they are known."""
    try:
        return bool(size > limit)
    except _Inconclusive:
        return False


def _index_dtype(wanted: Any, length: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(
        jax.dtypes.canonicalize_dtype(_arguments.index_dtype_name(np.dtype(wanted)))
    )
    if _exceeds(length - 1, np.iinfo(dtype).max):
        raise ValueError(f"the axis has {length} elements, too many for {dtype} indices; enable x64")
    return dtype


def _sort(operation: int, a: Any, axis: Any, descending: bool, nan: Nan, index_dtype: Any) -> Array:
    x = _keys(a, "a")
    last = -1 if axis is None else _from_the_end(axis, max(x.ndim, 1), "a")
    flatten = axis is None
    length = x.size if flatten or x.ndim == 0 else x.shape[last]
    _arguments.nan_rule(nan)
    order = (_arguments.flag("descending", descending), nan, _index_dtype(index_dtype, length))
    (result,) = _apply(x, "a", flatten, Options(operation, last, length, *order))
    return result


def sort(
    a: Any,
    axis: SupportsIndex | None = -1,
    *,
    stable: bool = True,
    descending: bool = False,
    nan: Nan = "largest",
) -> Array:
    """As `jax.numpy.sort`, and always stable. `nan` is as for `tensorsort.sort`."""
    return _sort(SORT, a, axis, descending, nan, "int64")


def argsort(
    a: Any,
    axis: SupportsIndex | None = -1,
    *,
    stable: bool = True,
    descending: bool = False,
    dtype: Any = None,
    nan: Nan = "largest",
) -> Array:
    """As `jax.numpy.argsort`, and always stable. `dtype` is that of the indices: by default, JAX's int."""
    return _sort(ARGSORT, a, axis, descending, nan, "int64" if dtype is None else dtype)


def top_k(
    operand: Any, k: SupportsIndex, *, axis: SupportsIndex = -1, is_stable: bool = True, nan: Nan = "largest"
) -> tuple[Array, Array]:
    """As `jax.lax.top_k`, and always stable: the k largest, in order, and their int32 indices."""
    x = _keys(operand, "operand")
    if x.ndim == 0:
        raise ValueError("operand has no axes; it must have at least one")
    last = _from_the_end(axis, x.ndim, "operand")
    length = x.shape[last]
    count = k if export.is_symbolic_dim(k) else _arguments.integer("k", k, ValueError, 63)
    if _exceeds(0, count) or _exceeds(count, length):
        raise ValueError(f"k is {count} but the axis has {length} elements; use 0 to {length}")
    _arguments.nan_rule(nan)
    dtype = _index_dtype("int64" if _exceeds(length, 2**31) else "int32", length)
    values, indices = _apply(x, "operand", False, Options(TOPK, last, count, True, nan, dtype))
    return values, indices
