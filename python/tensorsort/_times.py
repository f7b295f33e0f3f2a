"""NumPy's datetime64 and timedelta64 as keys.

They are int64s, and NaT is the lowest. Subtracting 1 wraps it around to the highest, where a NaN belongs, and
keeps the order of all others.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorsort import _operations
from tensorsort._libraries.array_likes import to_numpy
from tensorsort._operations import OPERATIONS

_NAT = np.iinfo(np.int64).min


def _as_integers(times: NDArray[Any]) -> NDArray[Any]:
    return times.view(np.dtype(np.int64).newbyteorder(times.dtype.byteorder))


def _in_common_unit(arrays: dict[int, NDArray[Any]], names: list[str]) -> dict[int, NDArray[Any]]:
    first, second = (array.dtype for array in arrays.values())
    if first.kind != second.kind:
        raise TypeError(
            f"{names[0]} has type {first} and {names[1]} has type {second}, which cannot be compared"
        )
    converted = {number: array.astype(np.result_type(first, second)) for number, array in arrays.items()}
    for number, array in arrays.items():
        if not np.array_equal(converted[number].astype(array.dtype), array, equal_nan=True):
            raise OverflowError(
                f"{names[number]} holds times that {converted[number].dtype} cannot; give both one unit"
            )
    return converted


def _shift(name: str, named: dict[str, Any], number: int, dtype: np.dtype[Any]) -> int:
    """Return what to subtract from an input."""
    descends = bool(named.get("descending", named.get("largest"))) != bool(
        named.get("reversed_keys", 0) >> number & 1
    )
    puts_nat_lowest = descends and named["nan"] == "last"
    if named.get("by") == "abs" and (dtype.kind == "M" or puts_nat_lowest):
        raise TypeError('by is "abs", which takes no dates, and puts NaT first in descending order')
    if named.get("op") == "sum" and dtype.kind == "M":
        raise TypeError(f"x has type {dtype}; dates have no sum")
    has_field = (named.get("begin_bit", 0), named.get("end_bit") or 64) != (0, 64)
    return int(
        not (puts_nat_lowest or has_field or named.get("by") == "abs" or named.get("op") in ("sum", "min"))
    )


def _spread_nat(sums: NDArray[Any], x: NDArray[Any], named: dict[str, Any]) -> None:
    """A sum that takes in a NaT is NaT."""
    is_nat, axis = (
        (np.isnat(x).ravel(), 0) if named["axis"] is None or x.ndim == 0 else (np.isnat(x), named["axis"])
    )
    sums[(np.cumsum(is_nat, axis) > (is_nat & named["exclusive"])).reshape(sums.shape)] = _NAT


def call(
    run: Callable[[tuple[Any, ...], tuple[Any, ...], list[Any]], tuple[Any, ...]],
    name: str,
    inputs: Sequence[Any],
    options: Sequence[Any],
    outs: Sequence[Any],
) -> tuple[Any, ...]:
    """Call `run(inputs, options, outs)` with integers in place of times."""
    operation = OPERATIONS[name]
    named = operation.named(options)
    described = [operation.input(number) for number in range(len(inputs))]
    keys = {
        number: to_numpy(inputs[number], one.name)
        for number, one in enumerate(described)
        if one.holds == _operations.KEYS and not one.flags & _operations.OPTIONAL
    }
    if name in ("searchsorted", "isin"):
        keys = _in_common_unit(keys, [one.name for one in described])
    times = {number: array for number, array in keys.items() if array.dtype.kind in "mM"}
    shifts = {number: _shift(name, named, number, array.dtype) for number, array in times.items()}
    integers = [
        np.subtract(_as_integers(times[i]), shifts[i], out=np.empty(times[i].shape, np.int64))
        if i in times
        else x
        for i, x in enumerate(inputs)
    ]
    if named.get("dtype") is not None and name == "scan":
        raise TypeError(f"dtype is given, but a scan of {times[0].dtype} keeps that type")
    has_nat = named.get("op") == "sum" and np.isnat(times[0]).any()
    summed = times[0].copy() if has_nat else None  # `out` may be the input.

    holds_times = [result.source in (0, _operations.COMPUTED) and 0 in times for result in operation.results]
    for out, result, is_time in zip(outs, operation.results, holds_times, strict=True):
        if (
            is_time
            and out is not None
            and getattr(getattr(out, "dtype", None), "name", None) != times[0].dtype.name
        ):
            raise TypeError(f"{result.name} must be an array of {times[0].dtype}, like {described[0].name}")
    plain_outs = [
        _as_integers(out) if out is not None and holds_times[i] else out for i, out in enumerate(outs)
    ]
    results = list(run(tuple(integers), operation.changed(options, highest_is_nan=True), plain_outs))
    for place, number in enumerate(operation.wanted(options)):
        if not holds_times[number]:
            continue
        found, out = results[place], outs[number]
        # Past a count, nothing was written.
        count = inputs[-1] if name in ("sort_keys", "sort_pairs") else None
        if count is None:
            found += shifts[0]
        else:
            found.flat[: np.asarray(count).item()] += shifts[0]
        if summed is not None:
            _spread_nat(found, summed, named)
        is_whole_out = out is not None and out.shape == found.shape
        results[place] = (
            out if is_whole_out else found.view(times[0].dtype.newbyteorder(found.dtype.byteorder))
        )
    return tuple(results)
