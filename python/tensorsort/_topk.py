"""topk and kthvalue."""

from typing import Any, SupportsIndex

from tensorsort import _arguments, _dtypes, _native
from tensorsort._arguments import Nan
from tensorsort._call import Call, is_dask_array, lazily
from tensorsort._libraries.base import Shape
from tensorsort._sort import Sorted, finish_sorted


def _shape_with(shape: Shape, axis: int, size: Shape) -> Shape:
    """Replace the axis by `size`. An axis or a size out of range is left for the native check to name."""
    if axis == _native.AXIS_NONE:
        shape, axis = _arguments.flattened(shape), 0
    if not shape:
        return (0,) if size == (0,) else ()
    if not -len(shape) <= axis < len(shape) or not all(0 <= count <= shape[axis] for count in size):
        return (0,)
    axis %= len(shape)
    return (*shape[:axis], *size, *shape[axis + 1 :])


def topk(
    x: Any,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    sorted: bool = True,
    lengths: Any = None,
    nan: Nan = "largest",
    index_dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    check: bool = True,
    backend: str | None = None,
) -> Sorted:
    """Return the first k of `sort_with_indices(x, descending=largest)` as `(values, indices)`.

    Args:
        x: As for `sort`.
        k: From 0 to the length of the axis.
        axis: As for `sort`.
        largest: Whether to keep the largest, or else the smallest.
        sorted: If False, the same elements come in index order.
        lengths: One count for each row, on the same device. Only that many leading elements take part, and
            slots left over get an index of -1 and the value that sorts last: -inf or the type's lowest if
            `largest`, and otherwise +inf or its highest.
        nan: As for `sort`.
        index_dtype: As for `argsort`.
        out: A pair of arrays for the results.
        check: For lengths on a GPU: wait for it, and raise ValueError if one is negative or past the row.
            In a CUDA graph, an assertion fails on the device instead. With False nothing waits, and such a
            length is clamped. Lengths on the host are always checked.
        backend: As for `sort`.
    """
    if is_dask_array(x):
        others = {
            "sorted": sorted,
            "lengths": lengths,
            "index_dtype": index_dtype,
            "out": out,
            "backend": backend,
        }
        return Sorted(*lazily("topk", x, k, axis, largest=largest, nan=nan, **others))
    count = _arguments.integer("k", k, ValueError, 63)
    options = (
        _arguments.axis_number(axis),
        _arguments.flag("largest", largest),
        _arguments.flag("sorted", sorted),
        _arguments.nan_rule(nan),
        _arguments.backend_name(backend),
        _arguments.flag("check", check),
    )
    out = _arguments.pair(out, "values, indices")
    call = Call(x)
    _dtypes.require_key(call.x.dtype)
    counts = None if lengths is None else call.numbers(lengths, "lengths", "int64").operand
    shape = _shape_with(call.x.shape, options[0], (count,))
    values = call.result(out[0], "out.values", shape)
    indices = call.indices(out[1], "out.indices", shape, index_dtype)
    _native.topk(call, call.x.operand, count, counts, values.operand, indices.operand, *options)
    return finish_sorted(call, values, indices, axis)


def kthvalue(
    x: Any,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    nan: Nan = "largest",
    index_dtype: Any = None,
    backend: str | None = None,
) -> Sorted:
    """Return element k, from 1, of `sort_with_indices(x)` as `(values, indices)`, without the axis."""
    rank = _arguments.integer("k", k, ValueError, 63)
    options = (_arguments.axis_number(axis), _arguments.nan_rule(nan), _arguments.backend_name(backend))
    call = Call(x)
    _dtypes.require_key(call.x.dtype)
    shape = _shape_with(call.x.shape, options[0], ())
    values = call.result(None, "values", shape)
    indices = call.indices(None, "indices", shape, index_dtype)
    _native.kthvalue(call, call.x.operand, rank, values.operand, indices.operand, *options)
    return finish_sorted(call, values, indices, axis)
