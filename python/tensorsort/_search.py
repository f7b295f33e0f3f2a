"""searchsorted."""

import math
import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tensorsort import _native
from tensorsort._adapted import Call, is_python_data
from tensorsort._arguments import Nan
from tensorsort._call import call
from tensorsort._libraries.array_likes import flat_numbers


def _next_float(number: int, upwards: bool) -> float:
    """Return the nearest float64 on one side of an integer, or at it."""
    near = float(max(min(number, sys.float_info.max), -sys.float_info.max))
    is_on_wrong_side = near < number if upwards else near > number
    return math.nextafter(near, math.inf if upwards else -math.inf) if is_on_wrong_side else near


def _split_by_type(values: Any, upwards: bool) -> tuple[NDArray[Any], list[NDArray[Any]]] | None:
    """For Python numbers that no one type holds, return which of three arrays holds each. Otherwise None.

    An integer past 64 bits goes to the next float64, in the direction that changes no answer.
    """
    numbers = flat_numbers(values)
    if numbers is None or not any(
        isinstance(number, int | np.integer) and abs(int(number)) > 2**53 for number in numbers
    ):
        return None
    choices = np.zeros(len(numbers), np.intp)
    parts = [np.zeros(len(numbers), dtype) for dtype in (np.float64, np.int64, np.uint64)]
    for i, number in enumerate(numbers):
        if isinstance(number, int | np.integer):
            number = int(number)
            choices[i] = 1 if -(2**63) <= number < 2**63 else 2 if 0 <= number < 2**64 else 0
            number = number if choices[i] else _next_float(number, upwards)
        parts[choices[i]][i] = number
    shape = np.array(values, object).shape
    return choices.reshape(shape), [part.reshape(shape) for part in parts]


def _choose(choices: NDArray[Any], answers: list[Any], out: Any) -> Any:
    """As `numpy.choose`, for new integer arrays of any library, by way of the host."""
    parts: list[NDArray[Any]] = []
    for answer in answers:
        arrays = Call("searchsorted", (answer,))
        parts.append(np.empty(arrays.x.shape, arrays.x.dtype))
        _native.download(
            arrays.x.device, parts[-1].ctypes.data, arrays.x.address, parts[-1].nbytes, arrays.stream
        )
    chosen = arrays.finish(arrays.upload(np.asarray(np.choose(choices, parts))))
    if out is None:
        return chosen
    columns = np.array(range(parts[0].shape[-1]), ndmin=parts[0].ndim).tolist()
    return call("take_along_axis", (chosen, columns), (-1,), out, None, None)[0]


def searchsorted(
    sorted: Any,
    values: Any,
    *,
    side: Literal["left", "right"] = "left",
    descending: bool = False,
    nan: Nan = "largest",
    index_dtype: Any = None,
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return where each value would go in a sorted row. Numbers of different types are compared exactly.

    Args:
        sorted: Rows along the last axis, in the order of `sort`.
        values: An array of any key type on the same device, or Python numbers. Its leading axes broadcast
            with those of `sorted`; against a single row it may have any shape.
        side: Whether a value goes before the elements that equal it, or after them.
        descending: That of the sort which made `sorted`.
        nan: The same.
        index_dtype: As for `argsort`.
        out: Where to write the result.
        backend: As for `sort`.
        threads: The same.
    """
    options = (side, descending, nan, index_dtype)
    may_be_huge = (
        type(values) is not float
        and is_python_data(values)
        and (type(values) is not int or abs(values) > 2**53)
    )
    if may_be_huge and (split := _split_by_type(values, upwards=(side == "left") != descending)):
        choices, parts = split[0], [part.tolist() for part in split[1]]
        if choices.min() < choices.max():
            answers = [
                call("searchsorted", (sorted, part), options, None, backend, threads)[0] for part in parts
            ]
            return _choose(choices, answers, out)
        values = parts[choices.min()]
    return call("searchsorted", (sorted, values), options, out, backend, threads)[0]
