"""`sort`, `argsort`, `sort_with_indices` and `topk`."""

import math
import operator
from typing import Any, SupportsIndex

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task
from dask.tokenize import tokenize

import tensorsort as ts
from tensorsort import _arguments
from tensorsort._arguments import Nan
from tensorsort._sort import Sorted
from tensorsort.dask._chunks import flattened, require_keys, with_known_sizes
from tensorsort.dask._graph import RowSort
from tensorsort.dask._runs import Order
from tensorsort.dask._selection import select
from tensorsort.dask._sizes import chunk_elements, even_size
from tensorsort.dask._threads import on_shared_cores


def _rows(x: da.Array, axis: SupportsIndex | None, max_size: int) -> tuple[da.Array, int]:
    if not math.isnan(x.size):
        x = with_known_sizes(x)
    if axis is None or x.ndim == 0:
        x = flattened(x, max_size)
    number = _arguments.resolved_axis(0 if axis is None else axis, x.ndim, "x")
    return x.astype(x.dtype.newbyteorder("=")), number


def _moved(x: da.Array, axis: int, to: int) -> da.Array:
    return x if axis == to else da.moveaxis(x, axis, to)


def _unzipped(pairs: da.Array, dtype: Any) -> Sorted:
    """Split an array whose blocks are (values, indices) tuples into two arrays."""
    metas = (np.empty((0,) * pairs.ndim, one) for one in (dtype, np.int64))
    return Sorted(*(pairs.map_blocks(operator.getitem, i, meta=meta) for i, meta in enumerate(metas)))


def _sort_block(
    block: Any, concurrency: int, axis: int, order: Order, with_values: bool, with_indices: bool
) -> Any:
    with_both = with_values and with_indices
    call: Any = ts.sort_with_indices if with_both else ts.sort if with_values else ts.argsort
    result = on_shared_cores(concurrency, lambda: call(block, axis, **order._asdict()))
    return result if with_both else (result, result)


def _sort_rows(
    x: da.Array, axis: int, order: Order, with_values: bool, with_indices: bool, max_size: int
) -> Sorted:
    if x.numblocks[axis] > 1:
        x = with_known_sizes(x)
    length = x.shape[axis]
    if x.numblocks[axis] > 1 and length <= max_size:
        x = x.rechunk(
            {i: -1 if i == axis else "auto" for i in range(x.ndim)}, block_size_limit=max_size * x.itemsize
        )
    if x.numblocks[axis] == 1:
        pairs = x.map_blocks(_sort_block, x.npartitions, axis, order, with_values, with_indices, meta=x._meta)
        return _unzipped(pairs, x.dtype)

    leading = (1,) * (x.ndim - 1)
    x = _moved(x, axis, x.ndim - 1).rechunk(
        (*leading, even_size(length, max_size)), block_size_limit=max_size * x.itemsize
    )
    token = tokenize(x, order, with_indices)
    name = f"merge-{token}"
    tasks: dict[Any, Task] = {}
    sorter = RowSort(tasks, token, x.chunks[-1], order, with_indices, x.npartitions)
    for row in np.ndindex(x.shape[:-1]):
        blocks, results = ([(prefix, *row, i) for i in range(x.numblocks[-1])] for prefix in (x.name, name))
        sorter.add_row(blocks, results, leading)
    pairs = da.Array(HighLevelGraph.from_collections(name, tasks, [x]), name, x.chunks, meta=x._meta)
    return Sorted(*(_moved(result, x.ndim - 1, axis) for result in _unzipped(pairs, x.dtype)))


def _sort(
    x: Any, axis: Any, descending: Any, nan: Any, chunk_bytes: Any, with_values: bool, with_indices: bool
) -> Sorted:
    _arguments.nan_rule(nan)
    order = Order(_arguments.flag("descending", descending), nan)
    require_keys(x)
    max_size = chunk_elements(chunk_bytes, x.itemsize + 8 * with_indices)
    rows, number = _rows(x, axis, max_size)
    values, indices = _sort_rows(rows, number, order, with_values, with_indices, max_size)
    return Sorted(*(one if x.ndim > 0 else one[0] for one in (values.astype(x.dtype), indices)))


def sort(
    x: da.Array,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    chunk_bytes: int | str | None = None,
) -> da.Array:
    """Return the values of `x` sorted along an axis, which may span chunks.

    Args:
        x: A Dask array of NumPy chunks. If the axis spans chunks and their sizes are unknown, as after
            a filter, `x` is computed once during the call, chunk by chunk, to find them.
        axis, descending, nan: As for `tensorsort.sort`.
        chunk_bytes: If the axis spans chunks, `x` is cut anew so that a chunk's values and indices take at
            most this, such as "64MiB". By default it is Dask's `array.chunk-size`, or if that is less, a
            sixteenth of the memory that the connected cluster's smallest worker has for each thread.
    """
    return _sort(x, axis, descending, nan, chunk_bytes, True, False).values


def argsort(
    x: da.Array,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    chunk_bytes: int | str | None = None,
) -> da.Array:
    """Return the int64 indices that sort `x` along an axis. The arguments are those of `sort`."""
    return _sort(x, axis, descending, nan, chunk_bytes, False, True).indices


def sort_with_indices(
    x: da.Array,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    chunk_bytes: int | str | None = None,
) -> Sorted:
    """Return the results of `sort` and `argsort` as `(values, indices)`. Compute them together."""
    return _sort(x, axis, descending, nan, chunk_bytes, True, True)


def topk(
    x: da.Array,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    nan: Nan = "largest",
    chunk_bytes: int | str | None = None,
) -> Sorted:
    """Return the first k of `sort_with_indices(x, descending=largest)`. A small k moves very little data."""
    _arguments.nan_rule(nan)
    order = Order(_arguments.flag("largest", largest), nan)
    require_keys(x)
    max_size = chunk_elements(chunk_bytes, x.itemsize + 8)
    rows, number = _rows(x, axis, max_size)
    count = _arguments.integer("k", k, ValueError, 63)
    if not math.isnan(rows.shape[number]):
        _arguments.count_within(count, rows.shape[number])
        chunk = min(max_size, rows.chunksize[number])
    elif count < 0:
        raise ValueError(f"k is {count}; use 0 or more")
    else:
        chunk = max_size
    if rows.numblocks[number] == 1 or 2 * count <= chunk:
        values, indices = _unzipped(select(rows, count, number, order, chunk), rows.dtype)
    else:
        rows = with_known_sizes(rows)
        _arguments.count_within(count, rows.shape[number])
        first = (slice(None),) * number + (slice(count),)
        values, indices = (whole[first] for whole in _sort_rows(rows, number, order, True, True, max_size))
    return Sorted(
        *(one[0] if x.ndim == 0 and count == 1 else one for one in (values.astype(x.dtype), indices))
    )
