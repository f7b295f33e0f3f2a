"""Checks of the arguments that are not arrays."""

import numbers
import operator
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, get_args

import numpy as np

from tensorsort import _dtypes, _operations
from tensorsort._operations import OPERATIONS, UNSET

Nan = Literal["largest", "last", "total"]
NAN_RULES = get_args(Nan)
By = Literal["abs"] | None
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


def resolved_axis(axis: SupportsIndex, rank: int, argument: str) -> int:
    """For work that is only planned, such as a Dask graph. So is `count_within`."""
    number = integer("axis", axis, IndexError)
    if not -rank <= number < rank:
        raise IndexError(f"axis is {number} but {argument} has {rank} axes; use {-rank} to {rank - 1}")
    return number % rank


def axes_from_end(axes: Sequence[SupportsIndex], rank: int) -> int:
    """Return a bit for each axis, as the C ABI numbers them: bit i for axis -1 - i."""
    numbers = [resolved_axis(axis, rank, "x") for axis in axes]
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"axis is {tuple(axes)}, which names an axis twice")
    return sum(1 << (rank - 1 - number) for number in numbers)


def count_within(k: SupportsIndex, length: int) -> int:
    count = integer("k", k, ValueError, 63)
    if not 0 <= count <= length:
        raise ValueError(f"k is {count} but the axis has {length} elements; use 0 to {length}")
    return count


def choice(argument: str, value: object, choices: Sequence[str]) -> int:
    if isinstance(value, str) and value in choices:
        return choices.index(value)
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


def ordering(by: object) -> object:
    """Return the option "by" as the C ABI names it."""
    if by is not None and not (isinstance(by, str) and by == "abs"):
        raise (ValueError if isinstance(by, str) else TypeError)(f'by is {by!r}; use "abs" or None')
    return by or "value"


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


def read_option(name: str, number: int, value: Any) -> float:
    """Return the C ABI's number for an option of an operation."""
    argument, kind, initial, choices = OPERATIONS[name].options[number]
    if kind == _operations.FLAG:
        return flag(argument, value)
    if kind == _operations.CHOICE:
        return choice(argument, value, choices)
    if kind == _operations.REAL:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            varies = any(one.name == argument for one in OPERATIONS[name].inputs)
            other = (", or an array" + " of one for each row" * (name != "quantile")) * varies
            raise TypeError(f"{argument} is {value!r}; it must be a number{other}")
        return float(value)
    if kind == _operations.DTYPE:
        if value is None:
            return 0
        dtype = index_dtype_name(value) if argument == "index_dtype" else _dtypes.name_in_any_spelling(value)
        if dtype not in _dtypes.KEYS:
            raise TypeError(f"{argument} is {dtype}; use one of {', '.join(_dtypes.KEYS)}")
        return _dtypes.KEYS[dtype]
    if value is None and (argument == "axis" or initial == UNSET):
        return UNSET
    if kind == _operations.AXIS:
        return integer(argument, value, IndexError)
    # UNSET and the symbols must not be reached by chance.
    read = integer(
        argument, value, ValueError, 31 if initial == UNSET and kind == _operations.INTEGER else 63
    )
    if read <= UNSET and kind == _operations.SIZE:
        raise ValueError(f"{argument} is {read}, which is out of range")
    return read


def read_options(name: str, options: Sequence[Any], is_symbol: Any) -> list[Any]:
    """The same for all options. A size for which `is_symbol` holds stays as it is."""
    return [
        value if option.kind == _operations.SIZE and is_symbol(value) else read_option(name, number, value)
        for number, (option, value) in enumerate(zip(OPERATIONS[name].options, options, strict=True))
    ]


def read_setting(argument: str, value: Any) -> Any:
    """Check `backend`, `threads` or `check`."""
    if argument != "threads":
        return flag(argument, value) if argument == "check" else backend_name(value)
    if value is not None and not 1 <= (value := integer(argument, value, ValueError)) <= 4096:
        raise ValueError(f"threads is {value}; use 1 to 4096")
    return value
