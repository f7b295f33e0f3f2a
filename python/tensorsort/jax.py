"""`sort`, `argsort` and `top_k` with JAX's signatures.

Importing this also lets JAX run an exported program that calls tensorsort.
"""

from functools import partial
from typing import Any, SupportsIndex

import jax
import jax.numpy as jnp
from jax import Array

from tensorsort import _operations
from tensorsort._arguments import Nan
from tensorsort._jax.calls import as_operand, call, is_too_wide, narrowing_changes
from tensorsort._libraries.jax import enable_x64

__all__ = ["argsort", "sort", "top_k"]


def _keys(value: Any, argument: str) -> Any:
    return as_operand(value, _operations.Input(argument, _operations.KEYS, 0))


def _call(name: str, argument: str, inputs: tuple[Any, ...], options: tuple[Any, ...]) -> list[Array]:
    """While x64 is off, a constant whose numbers need 64 bits is sorted at once, as it is."""
    x = inputs[0]
    if not is_too_wide(x) or not narrowing_changes(x):
        return call(name, inputs, options)
    if x.dtype.kind != "f" and name != "argsort":
        # JAX would wrap the results in the next operation on them.
        raise ValueError(f"{argument} holds integers that need 64 bits; enable x64")
    with enable_x64(True), jax.ensure_compile_time_eval():
        return call(name, inputs, options)


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _sort_descending(x: Any, axis: Any, nan: Nan) -> Array:
    return call("sort", (x,), (axis, True, nan, "value"))[0]


def _descending_jvp(axis: Any, nan: Nan, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """`jnp.sort` reverses an ascending sort, so its derivative takes equal elements last to first."""

    def sort_reversed(x: Array) -> Array:
        return call("sort", (jnp.flip(x, axis),), (axis, True, nan, "value"))[0]

    return _sort_descending(primals[0], axis, nan), jax.jvp(sort_reversed, primals, tangents)[1]


_sort_descending.defjvp(_descending_jvp)


def sort(
    a: Any,
    axis: SupportsIndex | None = -1,
    *,
    stable: bool = True,
    descending: bool = False,
    nan: Nan = "largest",
) -> Array:
    """As `jax.numpy.sort`, and always stable. `nan` is as for `tensorsort.sort`."""
    x = _keys(a, "a")
    x = x.ravel() if axis is None and x.ndim == 0 else x
    if descending is True and isinstance(x, jax.core.Tracer) and x.ndim > 0:
        return _sort_descending(x, axis, nan)
    return _call("sort", "a", (x,), (axis, descending, nan, "value"))[0]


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
    x = _keys(a, "a")
    x = x.ravel() if axis is None and x.ndim == 0 else x
    options = (axis, descending, nan, "value", jax.dtypes.canonicalize_dtype(dtype or int))
    return _call("argsort", "a", (x,), options)[0]


def top_k(
    operand: Any, k: SupportsIndex, *, axis: SupportsIndex = -1, is_stable: bool = True, nan: Nan = "largest"
) -> tuple[Array, Array]:
    """As `jax.lax.top_k`, and always stable: the k largest, in order, and their int32 indices."""
    x = _keys(operand, "operand")
    if x.ndim == 0:
        raise ValueError("operand has no axes; it must have at least one")
    is_long = any(isinstance(size, int) and size > 2**31 for size in x.shape)
    values, indices = _call(
        "topk", "operand", (x, None), (axis, k, True, True, nan, "value", "int64" if is_long else "int32")
    )
    return values, indices
