"""take_along_axis."""

from typing import Any, SupportsIndex

from tensorsort import _arguments, _native
from tensorsort._call import Call, gradients
from tensorsort._libraries.base import Shape


def _result_shape(x: Shape, indices: Shape, axis: int) -> Shape:
    """Shapes and axes that do not fit together are left for the native check to name."""
    if len(x) != len(indices) or not -len(x) <= axis < len(x):
        return indices
    return tuple(x[i] if size == 1 and i != axis % len(x) else size for i, size in enumerate(indices))


def take_along_axis(
    x: Any,
    indices: Any,
    axis: SupportsIndex | None = -1,
    *,
    out: Any = None,
    check: bool = True,
    backend: str | None = None,
) -> Any:
    """Pick elements of `x` along an axis, as `numpy.take_along_axis` does.

    Args:
        x: An array whose elements are 1, 2, 4, 8 or 16 bytes each.
        indices: Integers on the same device, with as many axes as `x`. Negative ones count from the end,
            and the other axes broadcast.
        axis: The axis to pick along; None picks from the flattened array, by 1-d indices.
        out: Where to write the result. It may be `x` or `indices` itself.
        check: For indices on a GPU: wait for it, and raise IndexError if one is out of range. In a CUDA
            graph, an assertion fails on the device instead. With False nothing waits, and such an index
            yields zero. Indices on the host are always checked.
        backend: As for `sort`.
    """
    options = (
        _arguments.axis_number(axis),
        _arguments.backend_name(backend),
        _arguments.flag("check", check),
    )
    call = Call(x)
    positions = call.numbers(indices, "indices", "int64")
    result = call.result(out, "out", _result_shape(call.x.shape, positions.shape, options[0]))
    _native.take_along_axis(call, call.x.operand, positions.operand, result.operand, *options)
    taken = call.finish(result)
    if call.x.needs_gradient():
        gradients().taken(taken, x, positions.value, axis, wraps=not positions.dtype.startswith("u"))
    return taken
