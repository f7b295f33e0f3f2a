"""Checking an array's chunks, and giving it those that an operation needs."""

import math
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from tensorsort import _dtypes
from tensorsort.dask._sizes import even_size


def require_keys(x: Any) -> None:
    if not isinstance(x, da.Array):
        raise TypeError(f"x is a {type(x).__name__}; it must be a Dask array")
    if type(x._meta) is not np.ndarray:
        raise TypeError(f"x has chunks of type {type(x._meta).__name__}; they must be plain NumPy arrays")
    _dtypes.require_key_or_time(x.dtype.name)


def with_known_sizes(x: da.Array) -> da.Array:
    """Compute the chunks' sizes if they are unknown, and drop empty chunks."""
    if math.isnan(x.size):
        x = x.copy().compute_chunk_sizes()
    if x.size == 0:
        return da.empty(x.shape, dtype=x.dtype, chunks=-1)
    return x.rechunk(tuple(tuple(filter(None, sizes)) for sizes in x.chunks))


def contiguous_chunks(shape: tuple[int, ...], max_size: int) -> tuple[int, ...]:
    """Return a chunk shape of at most `max_size` elements, whose chunks are each contiguous in C order."""
    slices = [max(math.prod(shape[axis + 1 :]), 1) for axis in range(len(shape))]
    return tuple(even_size(size, max(max_size // one, 1)) for size, one in zip(shape, slices, strict=True))


def _has_contiguous_chunks(x: da.Array) -> bool:
    last_split = max([axis for axis, blocks in enumerate(x.numblocks) if blocks > 1], default=0)
    return all(size <= 1 for sizes in x.chunks[:last_split] for size in sizes)


def with_contiguous_chunks(x: da.Array, max_size: int) -> da.Array:
    if _has_contiguous_chunks(x):
        return x
    x = with_known_sizes(x)
    return x.rechunk(contiguous_chunks(x.shape, max_size), block_size_limit=max_size * x.itemsize)


def flattened(x: da.Array, max_size: int) -> da.Array:
    """Flatten `x` into chunks of bounded size. Dask's own `ravel` may merge chunks without limit."""
    if x.ndim == 1:
        return x
    x = with_contiguous_chunks(x, max_size)
    name = f"flatten-{tokenize(x)}"
    places = list(np.ndindex(x.numblocks))
    tasks = {
        (name, i): Task((name, i), np.ravel, TaskRef((x.name, *place))) for i, place in enumerate(places)
    }
    sizes = tuple(math.prod(own[i] for own, i in zip(x.chunks, place, strict=True)) for place in places)
    graph = HighLevelGraph.from_collections(name, tasks, [x])
    return da.Array(graph, name, (sizes,), meta=np.empty(0, x.dtype))
