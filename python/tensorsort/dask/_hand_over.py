"""What the functions of `tensorsort` itself do with a Dask array."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from tensorsort import _arguments
from tensorsort._sort import Sorted
from tensorsort.dask._operations import argsort, sort, sort_with_indices, topk

_OPERATIONS: dict[str, Callable[..., Any]] = {
    one.__name__: one for one in (sort, argsort, sort_with_indices, topk)
}
_PASSED_ON = ("k", "axis", "descending", "largest", "nan")


def _changes_nothing(option: str, value: Any) -> bool:
    if option == "sorted":
        return _arguments.flag(option, value)
    if option == "backend":
        return _arguments.backend_name(value) in (None, "cpu")
    if option == "out" and isinstance(value, tuple | list):
        return all(one is None for one in value)
    return value is None


def _narrowed(indices: Any, dtype: str) -> Any:
    if (index := int(indices.max(initial=0))) > np.iinfo(dtype).max:
        raise ValueError(f'index_dtype is {dtype}, too narrow for the index {index}; use "int64"')
    return indices.astype(dtype)


def hand_over(name: str, x: da.Array, *args: Any, **options: Any) -> Any:
    """Return the lazy result of `tensorsort.<name>(x, *args, **options)`.

    Raises:
        TypeError: One of the options needs the whole array in memory.
    """
    index_dtype = options.pop("index_dtype", None)
    dtype = "int64" if index_dtype is None else _arguments.index_dtype_name(index_dtype)
    for option, value in options.items():
        if option not in _PASSED_ON and not _changes_nothing(option, value):
            raise TypeError(
                f"{name} of a Dask array does not take this value of {option}; call .compute() on it first"
            )
    result = _OPERATIONS[name](x, *args, **{key: options[key] for key in _PASSED_ON if key in options})
    if dtype == "int64" or name == "sort":
        return result
    indices = result if name == "argsort" else result.indices
    # The length may be unknown, so the indices themselves are checked.
    indices = indices.map_blocks(_narrowed, dtype, meta=indices._meta.astype(dtype))
    return indices if name == "argsort" else Sorted(result.values, indices)
