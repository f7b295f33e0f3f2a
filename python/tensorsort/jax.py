"""`sort`, `argsort` and `top_k` with JAX's signatures, through its FFI, for `jit`, `vmap` and `grad`."""

import re
from functools import partial
from pathlib import Path
from typing import Any, SupportsIndex

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tensorsort import _arguments, _dtypes, _native
from tensorsort._arguments import Nan

__all__ = ["argsort", "sort", "top_k"]

if not hasattr(_native, "xla_handlers"):
    raise ImportError("tensorsort was built without jaxlib's headers; install jaxlib and build it again")


def _register() -> None:
    # JAX states the version of its FFI nowhere else.
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text()
    minor_version = int(re.findall(r"#define XLA_FFI_API_MINOR (\d+)", header)[0])
    for platform, handler in _native.xla_handlers(minor_version).items():
        jax.ffi.register_ffi_target("tensorsort", handler, platform=platform)


_register()

_SORT, _ARGSORT, _SORT_WITH_INDICES, _TOPK = range(4)  # As in xla.cpp.


def _call(operation: int, x: Array, k: int, axis: int, descending: bool, nan: int, index_dtype: Any) -> Any:
    """`axis` is negative, so it still holds when `vmap` adds axes in front."""
    shape = list(x.shape)
    shape[axis] = k
    dtypes = [x.dtype] * (operation != _ARGSORT) + [index_dtype] * (operation != _SORT)
    if 0 in shape:
        return [jnp.zeros(shape, dtype) for dtype in dtypes]
    results = [jax.ShapeDtypeStruct(shape, dtype) for dtype in dtypes]
    options = np.array([operation, axis, descending, nan, _dtypes.KEYS[x.dtype.name]], np.int32)
    return jax.ffi.ffi_call("tensorsort", results, vmap_method="expand_dims")(x, options=options)


@partial(jax.custom_jvp, nondiff_argnums=(0, 2, 3, 4, 5, 6))
def _run(operation: int, x: Array, *options: Any) -> Any:
    return _call(operation, x, *options)


def _follow_values(
    operation: int,
    k: int,
    axis: int,
    descending: bool,
    nan: int,
    index_dtype: Any,
    primals: Any,
    tangents: Any,
) -> Any:
    with_indices = _SORT_WITH_INDICES if operation == _SORT else operation
    values, indices = _run(with_indices, primals[0], k, axis, descending, nan, index_dtype)
    moved = jnp.take_along_axis(tangents[0], indices, axis, mode="promise_in_bounds")
    if operation == _SORT:
        return [values], [moved]
    return [values, indices], [moved, np.zeros(indices.shape, jax.dtypes.float0)]


_run.defjvp(_follow_values)
# Outside `jit`, this keeps each call from being traced again.
_compiled = jax.jit(_run, static_argnums=(0, 2, 3, 4, 5, 6))


def _rows(value: Any, argument: str, axis: SupportsIndex | None) -> tuple[Array, int]:
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(
            f"{argument} is a masked array, whose mask would be lost; pass {argument}.filled(...)"
        )
    x = jnp.asarray(value)
    _dtypes.require_key(x.dtype.name, argument)
    if axis is None:
        return x.ravel(), -1
    rank = max(x.ndim, 1)
    return jnp.atleast_1d(x), _arguments.resolved_axis(axis, rank, argument) - rank


def _index_dtype(wanted: Any, length: int) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(
        jax.dtypes.canonicalize_dtype(_arguments.index_dtype_name(np.dtype(wanted)))
    )
    if length - 1 > np.iinfo(dtype).max:
        raise ValueError(f"the axis has {length} elements, too many for {dtype} indices; enable x64")
    return dtype


def _sort(operation: int, a: Any, axis: Any, descending: bool, nan: Nan, index_dtype: Any) -> Array:
    x, last = _rows(a, "a", axis)
    length = x.shape[last]
    options = (_arguments.flag("descending", descending), _arguments.nan_rule(nan))
    x = jax.lax.stop_gradient(x) if operation == _ARGSORT else x
    (result,) = _compiled(operation, x, length, last, *options, _index_dtype(index_dtype, length))
    return result if axis is None or np.ndim(a) > 0 else result.reshape(())


def sort(
    a: Any,
    axis: SupportsIndex | None = -1,
    *,
    stable: bool = True,
    descending: bool = False,
    nan: Nan = "largest",
) -> Array:
    """As `jax.numpy.sort`, and always stable. `nan` is as for `tensorsort.sort`."""
    return _sort(_SORT, a, axis, descending, nan, "int64")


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
    return _sort(_ARGSORT, a, axis, descending, nan, "int64" if dtype is None else dtype)


def top_k(
    operand: Any, k: SupportsIndex, *, axis: SupportsIndex = -1, nan: Nan = "largest"
) -> tuple[Array, Array]:
    """As `jax.lax.top_k`: the k largest along an axis, in order, and their int32 indices."""
    if np.ndim(operand) == 0:
        raise ValueError("operand has no axes; it must have at least one")
    x, last = _rows(operand, "operand", _arguments.integer("axis", axis, IndexError))
    length = x.shape[last]
    count = _arguments.count_within(k, length)
    dtype = _index_dtype("int32" if length <= 2**31 else "int64", length)
    values, indices = _compiled(_TOPK, x, count, last, True, _arguments.nan_rule(nan), dtype)
    return values, indices
