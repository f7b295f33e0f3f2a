"""Giving an array the chunks that a sort needs."""

import math

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from tensorsort.dask._sizes import even_size


def with_known_sizes(x: da.Array) -> da.Array:
    """Compute the chunks' sizes if they are unknown, and drop empty chunks."""
    if math.isnan(x.size):
        x = x.copy().compute_chunk_sizes()
    if x.size == 0:
        return da.empty(x.shape, dtype=x.dtype, chunks=-1)
    return x.rechunk(tuple(tuple(filter(None, sizes)) for sizes in x.chunks))


def stretches(shape: tuple[int, ...], most: int) -> tuple[int, ...]:
    """Return the shape of chunks that lie back to back in C order, and have at most this many elements."""
    slices = [max(math.prod(shape[axis + 1 :]), 1) for axis in range(len(shape))]
    return tuple(even_size(size, max(most // one, 1)) for size, one in zip(shape, slices, strict=True))


def _is_in_stretches(x: da.Array) -> bool:
    last_split = max([axis for axis, blocks in enumerate(x.numblocks) if blocks > 1], default=0)
    return all(size <= 1 for sizes in x.chunks[:last_split] for size in sizes)


def in_stretches(x: da.Array, most: int) -> da.Array:
    if _is_in_stretches(x):
        return x
    x = with_known_sizes(x)
    return x.rechunk(stretches(x.shape, most), block_size_limit=most * x.itemsize)


def flattened(x: da.Array, most: int) -> da.Array:
    """Dask's own `ravel` may join chunks into ones of any size."""
    if x.ndim == 1:
        return x
    x = in_stretches(x, most)
    name = f"flatten-{tokenize(x)}"
    places = list(np.ndindex(x.numblocks))
    tasks = {
        (name, i): Task((name, i), np.ravel, TaskRef((x.name, *place))) for i, place in enumerate(places)
    }
    sizes = tuple(math.prod(own[i] for own, i in zip(x.chunks, place, strict=True)) for place in places)
    graph = HighLevelGraph.from_collections(name, tasks, [x])
    return da.Array(graph, name, (sizes,), meta=np.empty(0, x.dtype))
