"""unique, lexsort and group_by."""

import math
from typing import Any, NamedTuple, SupportsIndex

from tensorsort import _arguments, _dtypes, _native
from tensorsort._call import Call, gradients
from tensorsort._libraries.base import Array, Shape


class Groups(NamedTuple):
    """Group g is `order[offsets[g]:offsets[g + 1]]`."""

    order: Any
    offsets: Any


def unique(
    x: Any,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    index_dtype: Any = None,
    backend: str | None = None,
) -> Any:
    """Return the distinct elements of `x`, ascending, as `numpy.unique` does. It waits for a GPU.

    All NaNs count as one element, and so do the two zeros; each value has the bits of its first occurrence.

    Args:
        x: As for `sort`, in any shape.
        return_index: Also return where in the flattened `x` each value first occurs.
        return_inverse: Also return which value each element is, in the shape of `x`.
        return_counts: Also return how often each value occurs.
        index_dtype: As for `argsort`, for those three.
        backend: As for `sort`.
    """
    only_values = return_index is return_inverse is return_counts is False and index_dtype is backend is None
    if only_values and (new := _native.plain_unique(x)) is not None:
        return new

    call = Call(x)
    _dtypes.require_key(call.x.dtype)
    room = (min(math.prod(call.x.shape), 256 ** _dtypes.item_bytes(call.x.operand[1])),)

    def optional(name: str, is_wanted: bool, shape: Shape) -> Array | None:
        return call.indices(None, name, shape, index_dtype) if _arguments.flag(name, is_wanted) else None

    values = call.result(None, "values", room)
    is_tracked = call.x.needs_gradient()
    index = optional("return_index", _arguments.flag("return_index", return_index) or is_tracked, room)
    inverse = optional("return_inverse", return_inverse, call.x.shape)
    counts = optional("return_counts", return_counts, room)
    results = (values, index, inverse, counts)
    operands = [result.operand if result else None for result in results]
    count = _native.unique(call, call.x.operand, operands, _arguments.backend_name(backend))
    found = [call.finish(result if result is inverse else result.head(count)) for result in results if result]
    if is_tracked:
        # A view of the first elements cannot be given a gradient of its own.
        found[0] = gradients().taken(found[0].clone(), x, found[1] if return_index else found.pop(1), None)
    return tuple(found) if len(found) > 1 else found[0]


def lexsort(
    keys: Any, axis: SupportsIndex | None = -1, *, index_dtype: Any = None, backend: str | None = None
) -> Any:
    """Return the indices that sort by several keys, as `numpy.lexsort` does: the last key leads.

    `keys` is a sequence of arrays of one shape and any types, or an array with the keys along its first axis.
    The other arguments are those of `argsort`.
    """
    options = (_arguments.axis_number(axis), _arguments.backend_name(backend))
    try:
        given = list(keys)
    except TypeError:
        raise TypeError(f"keys is a {type(keys).__name__}; it must be a sequence of arrays") from None
    if not given:
        raise ValueError("keys is empty; pass at least one")
    call = Call(given[0], "keys[0]")
    arrays = [call.x, *(call.input(key, f"keys[{i}]") for i, key in enumerate(given[1:], 1))]
    for i, array in enumerate(arrays):
        _dtypes.require_key(array.dtype, f"keys[{i}]")
    shape = _arguments.flattened(call.x.shape) if axis is None else call.x.shape
    indices = call.indices(None, "out", shape, index_dtype)
    _native.lexsort(call, [array.operand for array in arrays], indices.operand, *options)
    return call.finish(indices)


def group_by(
    ids: Any, num_groups: SupportsIndex, *, index_dtype: Any = None, backend: str | None = None
) -> Groups:
    """Return `(order, offsets)`: the positions in the flattened `ids` that hold g, in input order, are
    `order[offsets[g]:offsets[g + 1]]`.

    Ids are integers. Those outside [0, num_groups) come after `offsets[num_groups]`, in input order. The
    other arguments are those of `argsort`.
    """
    groups = _arguments.integer("num_groups", num_groups, ValueError, 48)
    call = Call(ids, "ids")
    order = call.indices(None, "order", (math.prod(call.x.shape),), index_dtype)
    offsets = call.indices(None, "offsets", (max(groups + 1, 0),), index_dtype)
    _native.group_by(
        call, call.x.operand, groups, order.operand, offsets.operand, _arguments.backend_name(backend)
    )
    return Groups(call.finish(order), call.finish(offsets))
