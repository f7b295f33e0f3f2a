"""Turns lists, columns and other array-likes into NumPy arrays, unless that would change their meaning."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

_SCALARS = (bool, int, float, complex, np.generic)
_MAX_RANK = 64


def _refuse_nulls(argument: str, advice: str) -> NoReturn:
    raise TypeError(f"{argument} holds nulls, which have no place in the order; {advice} them first")


def _refuse_categories(argument: str, advice: str) -> NoReturn:
    raise TypeError(
        f"{argument} is categorical, and the order of its categories would be lost; pass {advice}"
    )


def _refuse_rounding(argument: str, number: object, dtype: np.dtype[Any]) -> NoReturn:
    raise TypeError(
        f"{argument} mixes types, and as {dtype} the integer {number} would be rounded; give it one type"
    )


def _from_pandas(value: Any, argument: str) -> NDArray[Any]:
    if value.ndim == 2:
        return _stack([_from_pandas(column, argument) for _, column in value.items()], argument, len(value)).T
    dtype = value.dtype
    if isinstance(dtype, np.dtype):
        return np.asarray(value)
    if dtype.name == "category" or dtype.name.startswith("dictionary"):
        _refuse_categories(argument, "its codes or its values")
    if np.any(value.isna()):
        _refuse_nulls(argument, "fill or drop")
    return np.asarray(value, getattr(dtype, "numpy_dtype", None))


def _from_polars(value: Any, argument: str) -> NDArray[Any]:
    if hasattr(value, "get_columns"):
        return _stack(
            [_from_polars(column, argument) for column in value.get_columns()], argument, len(value)
        ).T
    elements = value
    while elements.null_count() == 0 and elements.dtype.base_type().__name__ == "Array" and len(elements) > 0:
        elements = elements.explode()
    kind = elements.dtype.base_type().__name__
    if kind in ("Categorical", "Enum"):
        _refuse_categories(argument, f"{argument}.to_physical() or its values")
    if elements.null_count() > 0:
        _refuse_nulls(argument, "fill or drop")
    if kind in ("Struct", "Int128", "UInt128", "Decimal"):
        raise TypeError(
            f"{argument} has type {elements.dtype}, which NumPy cannot hold exactly; cast it first"
        )
    return np.asarray(value)


def _from_arrow(value: Any, argument: str) -> NDArray[Any]:
    if hasattr(value, "columns"):
        return _stack([_from_arrow(column, argument) for column in value.columns], argument, len(value)).T
    if str(value.type).startswith("dictionary"):
        _refuse_categories(argument, "its indices or its values")
    if value.is_null().to_numpy(zero_copy_only=False).any() if value.type.num_fields else value.null_count:
        _refuse_nulls(argument, "fill or drop")
    return np.asarray(value)


# By the package that defines a type, so that none of them is imported here.
_COLUMN_READERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}


def package_of(kind: type) -> str | None:
    """Return the package of columns or lazy arrays that a type, or one of its bases, comes from."""
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((name for name in packages if name in _COLUMN_READERS or name in ("dask", "xarray")), None)


def _stack(parts: list[NDArray[Any]], argument: str, length: int = 0) -> NDArray[Any]:
    whole = np.asarray(parts) if parts else np.empty((0, length))
    for part, converted in zip(parts, whole, strict=True):
        if whole.dtype.kind in "fc" and part.dtype.kind in "iu":
            _require_exact(part.reshape(-1), np.reshape(converted, -1), argument)
    return whole


def _require_exact(numbers: Any, converted: NDArray[Any], argument: str) -> None:
    """Both have one axis. Only integers past the float's precision can have been rounded."""
    for at in np.flatnonzero(np.abs(converted) >= 2.0 ** np.finfo(converted.dtype).nmant):
        if isinstance(numbers[at], int | np.integer) and int(numbers[at]) != int(converted[at].real):
            _refuse_rounding(argument, numbers[at], converted.dtype)


def flat_numbers(value: Any) -> Sequence[Any] | None:
    """Return the numbers of a nested list in C order, or None if it holds anything else."""
    level: Sequence[Any] = [value]
    for _ in range(_MAX_RANK + 1):
        kinds = set(map(type, level))
        if all(issubclass(kind, _SCALARS) for kind in kinds):
            return level
        if not all(issubclass(kind, list | tuple) for kind in kinds):
            return None
        level = level[0] if len(level) == 1 else list(chain.from_iterable(level))
    raise ValueError(f"a list is nested more than {_MAX_RANK} deep")


def _from_list(value: Any, argument: str) -> NDArray[Any]:
    numbers = flat_numbers(value)
    if numbers is None:
        return _stack([to_numpy(item, f"{argument}[{i}]") for i, item in enumerate(value)], argument)
    array = np.asarray(value)
    if array.dtype.kind not in "fc":
        return array
    # NumPy makes floats of small integers beside those from 2**63 on.
    if numbers and all(isinstance(number, int | np.integer) for number in numbers):
        whole = [int(number) for number in numbers]
        if min(whole) >= 0 or max(whole) < 2**63:
            return np.array(whole, np.uint64 if max(whole) >= 2**63 else np.int64).reshape(array.shape)
    _require_exact(numbers, array.reshape(-1), argument)
    return array


def _attribute(value: Any, name: str) -> Any:
    """Look past `__getattr__`, through which a labelled array would answer with one of its elements."""
    found = (
        getattr(value, name, None) if hasattr(type(value), name) else getattr(value, "__dict__", {}).get(name)
    )
    return None if callable(found) and name == "mask" else found


def to_numpy(value: Any, argument: str) -> NDArray[Any]:
    """Return `value` as a NumPy array, without a copy where it has one's memory."""
    package = package_of(type(value))
    if package in _COLUMN_READERS and hasattr(value, "__array__"):
        return _COLUMN_READERS[package](value, argument)
    if package == "dask" and hasattr(value, "compute"):
        return to_numpy(value.compute(), argument)
    if package == "xarray" and hasattr(type(value), "data"):
        return to_numpy(value.data, argument)
    if _attribute(value, "mask") is not None:
        raise TypeError(
            f"{argument} is a masked array, whose mask would be lost; pass {argument}.filled(...)"
        )
    if _attribute(value, "unit") is not None or _attribute(value, "units") is not None:
        raise TypeError(f"{argument} has units, which would be lost; pass its plain numbers")
    if isinstance(value, list | tuple):
        return _from_list(value, argument)
    if isinstance(value, Sequence) and not hasattr(value, "__array__") and not _has_one_type(value):
        return _from_list(list(value), argument)
    return np.asarray(value)


def _has_one_type(sequence: Sequence[Any]) -> bool:
    return isinstance(sequence, str | bytes | bytearray | memoryview) or hasattr(sequence, "typecode")
