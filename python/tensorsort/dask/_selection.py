"""Top-k of a Dask array: the top k of each chunk, then a tree reduction. Chunk sizes need not be known."""

from itertools import accumulate
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from dask.tokenize import tokenize

import tensorsort as ts
from tensorsort import _arguments
from tensorsort.dask._runs import Order
from tensorsort.dask._threads import on_shared_cores

MAX_WAYS = 16


class Best(NamedTuple):
    """The top k of consecutive chunks, `length` elements in all. Indices count from the first one's start."""

    values: Any
    indices: Any
    length: int


def _best_of_chunk(block: Any, k: int, axis: int, order: Order) -> Best:
    length = block.shape[axis]
    return Best(*ts.topk(block, min(k, length), axis, largest=order.descending, nan=order.nan), length)


def _best_of_lists(lists: list[Best], k: int, axis: int, order: Order) -> Best:
    """The lists come in the order of their chunks, so ties stay in the input's order."""
    *starts, length = accumulate((one.length for one in lists), initial=0)
    indices = np.concatenate([one.indices + start for one, start in zip(lists, starts, strict=True)], axis)
    best = _best_of_chunk(np.concatenate([one.values for one in lists], axis), k, axis, order)
    return Best(best.values, ts.take_along_axis(indices, best.indices, axis), length)


def _checked(best: Best, k: int) -> tuple[Any, Any]:
    _arguments.count_within(k, best.length)
    return best.values, best.indices


def select(x: da.Array, k: int, axis: int, order: Order, chunk: int) -> da.Array:
    """Each block of the result is a pair of values and indices. No task holds more of a row than `chunk`."""
    ways = max(min(MAX_WAYS, chunk // max(k, 1)), 2)
    token = tokenize(x, k, axis, order, ways)
    name = f"topk-{token}"
    tasks: dict[Any, Task] = {}

    def add(*call: Any) -> TaskRef:
        key = (f"topk-part-{token}", len(tasks))
        tasks[key] = Task(key, on_shared_cores, x.npartitions, *call, k, axis, order)
        return TaskRef(key)

    for place in np.ndindex(*x.numblocks[:axis], 1, *x.numblocks[axis + 1 :]):
        level = [
            add(_best_of_chunk, TaskRef((x.name, *place[:axis], i, *place[axis + 1 :])))
            for i in range(x.numblocks[axis])
        ]
        while len(level) > 1:
            level = [add(_best_of_lists, List(*level[at : at + ways])) for at in range(0, len(level), ways)]
        tasks[(name, *place)] = Task((name, *place), _checked, level[0], k)
    chunks = (*x.chunks[:axis], (k,), *x.chunks[axis + 1 :])
    return da.Array(HighLevelGraph.from_collections(name, tasks, [x]), name, chunks, meta=x._meta)
