"""Checks of the arguments that are not arrays."""

import math
import operator
from typing import Any, Literal, SupportsIndex

import numpy as np

from tensorsort import _dtypes, _native

Nan = Literal["largest", "last", "total"]
NAN_RULES = {"largest": 0, "last": 1, "total": 2}
INDEX_DTYPES = ("int64", "int32", "uint32")


def integer(argument: str, value: Any, too_large: type[Exception], bits: int = 31) -> int:
    if type(value) is int and abs(value) >> bits == 0:
        return value
    try:
        if isinstance(value, bool):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{argument} is {value!r}; it must be an integer") from None
    if abs(number) >= 2**bits:
        raise too_large(f"{argument} is {number}, which is out of range")
    return number


def axis_number(axis: SupportsIndex | None) -> int:
    return _native.AXIS_NONE if axis is None else integer("axis", axis, IndexError)


def resolved_axis(axis: SupportsIndex, rank: int, argument: str) -> int:
    """For a call that is only traced, which the native check does not see. So is `count_within`."""
    number = integer("axis", axis, IndexError)
    if not -rank <= number < rank:
        raise IndexError(f"axis is {number} but {argument} has {rank} axes; use {-rank} to {rank - 1}")
    return number % rank


def count_within(k: SupportsIndex, length: int) -> int:
    count = integer("k", k, ValueError, 63)
    if not 0 <= count <= length:
        raise ValueError(f"k is {count} but the axis has {length} elements; use 0 to {length}")
    return count


def flattened(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A 0-d array has 0-d results."""
    return (math.prod(shape),) if shape else ()


def pair(out: Any, names: str) -> tuple[Any, Any]:
    if out is None:
        return None, None
    if not isinstance(out, tuple | list) or len(out) != 2:
        raise TypeError(f"out is a {type(out).__name__}; it must be a pair of arrays, ({names})")
    return out[0], out[1]


def choice(argument: str, value: object, choices: dict[str, int]) -> int:
    if isinstance(value, str) and value in choices:
        return choices[value]
    *others, last = (f'"{name}"' for name in choices)
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{argument} is {value!r}; use {', '.join(others)} or {last}")


def flag(argument: str, value: object) -> bool:
    if value is True or value is False:
        return value
    if not isinstance(value, np.bool_):
        raise TypeError(f"{argument} is {value!r}; it must be True or False")
    return bool(value)


def nan_rule(nan: object) -> int:
    return choice("nan", nan, NAN_RULES)


def index_dtype_name(dtype: Any) -> str:
    name = _dtypes.name_in_any_spelling(dtype)
    if name not in INDEX_DTYPES:
        raise TypeError(f'index_dtype is {name}; use "int64", "int32" or "uint32"')
    return name


def backend_name(backend: object) -> str | None:
    if isinstance(backend, str) and not backend.isprintable():
        raise ValueError(f'backend is {backend!r}; it must be a name such as "cpu" or "cuda"')
    if backend is None or isinstance(backend, str):
        return backend
    raise TypeError(f'backend is {backend!r}; it must be a name such as "cpu" or "cuda", or None')
