"""sort_keys and sort_pairs."""

import math
from typing import Any, NamedTuple, SupportsIndex

from tensorsort import _arguments, _dtypes, _native
from tensorsort._arguments import NAN_RULES, Nan
from tensorsort._call import Call, gradients
from tensorsort._libraries.base import Array


class Pairs(NamedTuple):
    """Sorted keys, and the value that came with each."""

    keys: Any
    values: Any


def _options(
    begin_bit: Any, end_bit: Any, descending: Any, nan: Any, backend: Any
) -> tuple[int, int, bool, int, str | None]:
    return (
        _arguments.integer("begin_bit", begin_bit, ValueError),
        _native.ALL_BITS if end_bit is None else _arguments.integer("end_bit", end_bit, ValueError),
        _arguments.flag("descending", descending),
        _arguments.nan_rule(nan),
        _arguments.backend_name(backend),
    )


def _order_for_gradients(call: Call, tracked: Array, options: tuple[Any, ...]) -> Any:
    """Return the order as a PyTorch tensor, like `tracked`. It comes first, since the sort may overwrite the keys."""
    import torch

    count = math.prod(call.x.shape)
    order = call.input(torch.arange(count, device=tracked.value.device), "the order")
    spare_keys = call.spare(_arguments.flattened(call.x.shape))
    _native.sort_pairs(call, call.x.operand, order.operand, spare_keys.operand, order.operand, *options)
    return order.value


def sort_keys(
    keys: Any,
    *,
    begin_bit: SupportsIndex = 0,
    end_bit: SupportsIndex | None = None,
    descending: bool = False,
    nan: Nan = "largest",
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """Return all of `keys`, taken in C order, as one sorted sequence. Ties keep their input order.

    Args:
        keys: An array of any shape. The result has one axis.
        begin_bit: The lowest bit of the ordered key that takes part.
        end_bit: One past the highest; by default, the width of the type.
        descending: As for `sort`.
        nan: As for `sort`.
        out: Where to write the result, in C order: any shape with as many elements. It may be `keys` itself.
        backend: As for `sort`.
    """
    options = _options(begin_bit, end_bit, descending, nan, backend)
    call = Call(keys, "keys")
    _dtypes.require_key(call.x.dtype, "keys")
    result = call.result(out, "out", _arguments.flattened(call.x.shape))
    order = _order_for_gradients(call, call.x, options) if call.x.needs_gradient() else None
    _native.sort_pairs(call, call.x.operand, None, result.operand, None, *options)
    ordered = call.finish(result)
    if order is not None:
        gradients().taken(ordered, keys, order, None)
    return ordered


def sort_pairs(
    keys: Any,
    values: Any,
    *,
    begin_bit: SupportsIndex = 0,
    end_bit: SupportsIndex | None = None,
    descending: bool = False,
    nan: Nan = "largest",
    out: tuple[Any, Any] | None = None,
    backend: str | None = None,
) -> Pairs:
    """Return `(keys, values)`, both in the order that sorts the keys.

    `values` has as many elements as `keys`, of 1, 2, 4, 8 or 16 bytes each, on the same device. `out` is a
    pair too. The other arguments are those of `sort_keys`.
    """
    if (
        out is None
        and end_bit is None
        and backend is None
        and type(begin_bit) is int
        and not begin_bit
        and type(descending) is bool
        and type(nan) is str
        and nan in NAN_RULES
        and (new := _native.plain_sort_pairs(keys, values, descending, NAN_RULES[nan]))
    ):
        return tuple.__new__(Pairs, new)

    options = _options(begin_bit, end_bit, descending, nan, backend)
    out = _arguments.pair(out, "keys, values")
    call = Call(keys, "keys")
    _dtypes.require_key(call.x.dtype, "keys")
    payload = call.input(values, "values")
    keys_out = call.result(out[0], "out.keys", _arguments.flattened(call.x.shape))
    values_out = call.result(out[1], "out.values", _arguments.flattened(payload.shape), like=payload)
    tracked = [array for array in (call.x, payload) if array.needs_gradient()]
    order = _order_for_gradients(call, tracked[0], options) if tracked else None
    _native.sort_pairs(call, call.x.operand, payload.operand, keys_out.operand, values_out.operand, *options)
    results = Pairs(call.finish(keys_out), call.finish(values_out))
    for array in tracked:
        gradients().taken(results[array is payload], array.value, order, None)
    return results
