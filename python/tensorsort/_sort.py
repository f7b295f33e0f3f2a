"""sort, argsort and sort_with_indices."""

from typing import Any, NamedTuple, SupportsIndex

from tensorsort import _arguments, _dtypes, _native
from tensorsort._arguments import NAN_RULES, Nan
from tensorsort._call import Call, gradients, is_dask_array, lazily
from tensorsort._libraries.base import Array

_UNWANTED: Any = object()


class Sorted(NamedTuple):
    """Sorted values, and where along the axis each one was."""

    values: Any
    indices: Any


def finish_sorted(call: Call, values: Array, indices: Array, axis: Any) -> Sorted:
    """Return the elements of x that a call has picked along an axis, and their indices."""
    results = Sorted(call.finish(values), call.finish(indices))
    if call.x.needs_gradient():
        gradients().taken(results.values, call.x.value, results.indices, axis)
    return results


def _sort(
    x: Any,
    axis: Any,
    descending: Any,
    nan: Any,
    index_dtype: Any,
    values_out: Any,
    indices_out: Any,
    backend: Any,
) -> tuple[Any, Any]:
    """Each `out` is an array, None for a new one, or `_UNWANTED`."""
    if (
        index_dtype is backend is None
        and (values_out is None or values_out is _UNWANTED)
        and (indices_out is None or indices_out is _UNWANTED)
        and type(axis) is int
        and -64 <= axis < 64
        and type(descending) is bool
        and type(nan) is str
        and nan in NAN_RULES
        and (new := _native.plain_sort(x, not values_out, not indices_out, axis, descending, NAN_RULES[nan]))
    ):
        return new
    if is_dask_array(x):
        name = (
            "sort"
            if indices_out is _UNWANTED
            else "argsort"
            if values_out is _UNWANTED
            else "sort_with_indices"
        )
        outs = [out for out in (values_out, indices_out) if out is not _UNWANTED]
        lazy = lazily(
            name, x, axis, descending=descending, nan=nan, index_dtype=index_dtype, out=outs, backend=backend
        )
        return (lazy, lazy) if len(outs) == 1 else lazy

    options = (
        _arguments.axis_number(axis),
        _arguments.flag("descending", descending),
        _arguments.nan_rule(nan),
        _arguments.backend_name(backend),
    )
    call = Call(x)
    _dtypes.require_key(call.x.dtype)
    shape = _arguments.flattened(call.x.shape) if axis is None else call.x.shape
    values = indices = None
    if values_out is not _UNWANTED:
        values = call.result(values_out, "out" if indices_out is _UNWANTED else "out.values", shape)
    if values and indices_out is _UNWANTED and call.x.needs_gradient():
        indices_out = None
    if indices_out is not _UNWANTED:
        argument = "out" if values_out is _UNWANTED else "out.indices"
        indices = call.indices(indices_out, argument, shape, index_dtype)
    _native.sort(
        call,
        call.x.operand,
        values.operand if values else None,
        indices.operand if indices else None,
        *options,
    )
    if values and indices:
        return finish_sorted(call, values, indices, axis)
    return values and call.finish(values), indices and call.finish(indices)


def sort(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    stable: bool | None = True,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """Return the values of `x` sorted along an axis. Ties keep their input order, in both directions.

    Args:
        x: A NumPy, PyTorch, CuPy, JAX or other DLPack array, or a list.
        axis: The axis to sort along; None sorts the flattened array.
        descending: Whether the largest comes first.
        nan: "largest" puts NaNs above +inf, "last" puts them last in both directions, and "total" is
            IEEE 754 totalOrder, which also puts -0.0 before +0.0.
        stable: Accepted for the array API. The result is stable either way.
        out: Where to write the result. It may be `x` itself.
        backend: "cpu", "cuda", ...; by default, where the data lives. Host data is copied to a GPU and back.
    """
    return _sort(x, axis, descending, nan, None, out, _UNWANTED, backend)[0]


def argsort(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    stable: bool | None = True,
    index_dtype: Any = None,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """Return the indices that sort `x` along an axis. Ties keep their input order, in both directions.

    `index_dtype` is "int64", "int32" or "uint32"; by default, the type of `out`, or else "int64". The other
    arguments are those of `sort`.
    """
    return _sort(x, axis, descending, nan, index_dtype, _UNWANTED, out, backend)[1]


def sort_with_indices(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    index_dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    backend: str | None = None,
) -> Sorted:
    """Return the results of `sort` and `argsort` as `(values, indices)`, from one pass.

    `out` is a pair too. The other arguments are those of `argsort`.
    """
    out = _arguments.pair(out, "values, indices")
    return Sorted(*_sort(x, axis, descending, nan, index_dtype, out[0], out[1], backend))
