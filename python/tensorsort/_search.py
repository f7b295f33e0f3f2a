"""searchsorted."""

import math
import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tensorsort import _arguments, _dtypes, _native
from tensorsort._arguments import Nan
from tensorsort._call import Call, is_python_data
from tensorsort._libraries.array_likes import flat_numbers, to_numpy
from tensorsort._libraries.base import Array, Shape

_SIDES = {"left": 0, "right": 1}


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


def _result_shape(rows: Shape, values: Shape) -> Shape:
    """Shapes that do not fit together are left for the native check to name."""
    if len(rows) != len(values):
        return values
    return (
        *(own if own != 1 else size for own, size in zip(values[:-1], rows[:-1], strict=True)),
        *values[-1:],
    )


def searchsorted(
    sorted: Any,
    values: Any,
    *,
    side: Literal["left", "right"] = "left",
    descending: bool = False,
    nan: Nan = "largest",
    index_dtype: Any = None,
    backend: str | None = None,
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
        backend: As for `sort`.
    """
    options = (
        _arguments.choice("side", side, _SIDES),
        _arguments.flag("descending", descending),
        _arguments.nan_rule(nan),
        _arguments.backend_name(backend),
    )
    call = Call(sorted, "sorted")
    _dtypes.require_key(call.x.dtype, "sorted")

    def search(sought: Array) -> Array:
        _dtypes.require_key(sought.dtype, "values")
        places = call.indices(None, "out", _result_shape(call.x.shape, sought.shape), index_dtype)
        _native.searchsorted(call, call.x.operand, sought.operand, places.operand, *options)
        return places

    if not is_python_data(values):
        return call.finish(search(call.input(values, "values")))
    split = _split_by_type(values, upwards=(side == "left") != descending)
    if split is None:
        return call.finish(search(call.from_host(to_numpy(values, "values"), "values")))
    choices, parts = split
    answers = [search(call.from_host(part, "values")) for part in parts]
    call.upload(answers[0], np.choose(choices, [call.download(answer) for answer in answers]))
    return call.finish(answers[0])
