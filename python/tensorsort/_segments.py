"""segmented_sort."""

from typing import Any

from tensorsort import _arguments, _dtypes, _native
from tensorsort._arguments import Nan
from tensorsort._call import Call
from tensorsort._sort import Sorted, finish_sorted


def segmented_sort(
    x: Any,
    offsets: Any,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    index_dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    check: bool = True,
    backend: str | None = None,
) -> Sorted:
    """Sort each `x[offsets[i]:offsets[i + 1]]`, and return `(values, indices into x)`.

    Args:
        x: An array of one axis. Elements outside all segments stay where they are.
        offsets: Integers on the same device, from 0 to `len(x)`, that never decrease.
        descending: As for `sort`.
        nan: As for `sort`.
        index_dtype: As for `argsort`.
        out: A pair of arrays for the results. The first may be `x` itself.
        check: For offsets on a GPU: wait for it, and raise ValueError if one is bad. In a CUDA graph, an
            assertion fails on the device instead. With False nothing waits, and a bad offset leaves all of
            `x` unsorted. Offsets on the host are always checked.
        backend: As for `sort`.
    """
    options = (
        _arguments.flag("descending", descending),
        _arguments.nan_rule(nan),
        _arguments.backend_name(backend),
        _arguments.flag("check", check),
    )
    out = _arguments.pair(out, "values, indices")
    call = Call(x)
    _dtypes.require_key(call.x.dtype)
    bounds = call.numbers(offsets, "offsets", "int64")
    values = call.result(out[0], "out.values", call.x.shape)
    indices = call.indices(out[1], "out.indices", call.x.shape, index_dtype)
    _native.segmented_sort(call, call.x.operand, bounds.operand, values.operand, indices.operand, *options)
    return finish_sorted(call, values, indices, 0)
