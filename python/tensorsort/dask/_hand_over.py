"""What the functions of `tensorsort` itself do with a Dask array."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorsort import _arguments
from tensorsort._operations import OPERATIONS
from tensorsort.dask._operations import argsort, sort, sort_with_indices, topk
from tensorsort.dask._quantiles import quantile

_LAZY: dict[str, Callable[..., Any]] = {
    one.__name__: one for one in (sort, argsort, sort_with_indices, topk, quantile)
}


def _narrowed(indices: Any, dtype: str) -> Any:
    if (index := int(indices.max(initial=0))) > np.iinfo(dtype).max:
        raise ValueError(f'index_dtype is {dtype}, too narrow for the index {index}; use "int64"')
    return indices.astype(dtype)


def call(
    name: str,
    inputs: Sequence[Any],
    options: Sequence[Any],
    outs: Sequence[Any],
    backend: Any,
    threads: Any,
    check: Any,
) -> list[Any]:
    """Return lazy results, or raise TypeError if the call needs the whole array in memory."""
    if name == "topk_indices":
        return call("topk", inputs, options, outs, backend, threads, check)[1:]
    if name not in _LAZY:
        raise TypeError(
            f"{OPERATIONS[name].input(0).name} is a Dask array, which only sort, argsort,"
            " sort_with_indices, topk, quantile and median take; call .compute() on it first"
        )
    named = OPERATIONS[name].named(options)
    if name == "quantile":
        axis = tuple(OPERATIONS[name].axes(options)) if named["axes"] else named["axis"]
        q, inputs = named["q"] if inputs[1] is None else inputs[1], inputs[:1]
        named = {"q": q, "axis": axis, **{option: named[option] for option in ("method", "nan", "keepdims")}}
    index_dtype = named.pop("index_dtype", None)
    dtype = "int64" if index_dtype is None else _arguments.index_dtype_name(index_dtype)
    refused = {
        "sorted": not _arguments.flag("sorted", named.pop("sorted", True)),
        "by": named.pop("by", "value") != "value",
        **{OPERATIONS[name].input(i).name: other is not None for i, other in enumerate(inputs) if i > 0},
        "out": any(out is not None for out in outs),
        "backend": _arguments.backend_name(backend) not in (None, "cpu"),
        "threads": threads is not None,
    }
    for option in filter(refused.get, refused):
        raise TypeError(
            f"{name} of a Dask array does not take this value of {option}; call .compute() on it first"
        )
    result = _LAZY[name](inputs[0], **named)
    results = [*result] if isinstance(result, tuple) else [result]
    if dtype != "int64":
        # The length may be unknown, so the indices themselves are checked.
        results[-1] = results[-1].map_blocks(_narrowed, dtype, meta=results[-1]._meta.astype(dtype))
    return results
