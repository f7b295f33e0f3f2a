"""Top-k of a Dask array: each chunk's own, and then a tree over those."""

from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from dask.tokenize import tokenize

import tensorsort as ts
from tensorsort.dask._runs import Order

MAX_WAYS = 16

Pair = tuple[Any, Any]


def _best(block: Any, k: int, axis: int, order: Order) -> ts.Sorted:
    return ts.topk(block, min(k, block.shape[axis]), axis, largest=order.descending, nan=order.nan)


def _best_of_chunk(block: Any, start: int, k: int, axis: int, order: Order) -> Pair:
    values, indices = _best(block, k, axis, order)
    return values, indices + start


def _best_of_lists(lists: list[Pair], k: int, axis: int, order: Order) -> Pair:
    """The lists come in the order of their chunks, so ties keep that of the input."""
    values, indices = (np.concatenate(field, axis) for field in zip(*lists, strict=True))
    values, chosen = _best(values, k, axis, order)
    return values, ts.take_along_axis(indices, chosen, axis)


def select(x: da.Array, k: int, axis: int, order: Order) -> da.Array:
    """Each block of the result is a pair of values and indices. No task holds more of them than a chunk."""
    token = tokenize(x, k, axis, order)
    name = f"topk-{token}"
    ways = max(min(MAX_WAYS, x.chunksize[axis] // max(k, 1)), 2)
    tasks: dict[Any, Task] = {}

    def add(is_root: bool, place: tuple[int, ...], *call: Any) -> TaskRef:
        key = (name, *place) if is_root else (f"topk-part-{token}", len(tasks))
        tasks[key] = Task(key, *call, k, axis, order)
        return TaskRef(key)

    for place in np.ndindex(*x.numblocks[:axis], 1, *x.numblocks[axis + 1 :]):
        level = [
            add(
                x.numblocks[axis] == 1,
                place,
                _best_of_chunk,
                TaskRef((x.name, *place[:axis], i, *place[axis + 1 :])),
                start,
            )
            for i, start in enumerate(accumulate(x.chunks[axis][:-1], initial=0))
        ]
        while len(level) > 1:
            groups = [List(*level[at : at + ways]) for at in range(0, len(level), ways)]
            level = [add(len(groups) == 1, place, _best_of_lists, group) for group in groups]
    chunks = (*x.chunks[:axis], (k,), *x.chunks[axis + 1 :])
    return da.Array(HighLevelGraph.from_collections(name, tasks, [x]), name, chunks, meta=x._meta)
