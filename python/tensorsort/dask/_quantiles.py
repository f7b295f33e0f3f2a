"""`quantile` and `median`. A row that spans many chunks takes a few passes, and no shuffle."""

import math
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.graph_manipulation import bind
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from dask.tokenize import tokenize
from numpy.typing import NDArray

import tensorsort as ts
from tensorsort import _arguments, _radix_passes
from tensorsort._libraries.array_likes import to_numpy
from tensorsort._radix_passes import Quantiles, Search, Tally
from tensorsort._statistics import Axes, Method, NanPolicy
from tensorsort.dask._chunks import require_keys, with_known_sizes
from tensorsort.dask._sizes import chunk_elements
from tensorsort.dask._threads import on_shared_cores

_WAYS = 16  # A task merges this many chunks' counts.


def _tallies(
    block: Any, corner: list[int], shape: tuple[int, ...], searches: list[Search] | None
) -> list[Tally]:
    """The last axes of the block, as many as `shape` has, are those of its rows."""
    rows = np.ndindex(block.shape[: block.ndim - len(shape)])
    return [
        _radix_passes.tally(block[row], corner, shape, searches[i] if searches else None)
        for i, row in enumerate(rows)
    ]


def _merged(parts: list[list[Tally]]) -> list[Tally]:
    return [_radix_passes.merged(of_row) for of_row in zip(*parts, strict=True)]


def _advanced(searches: list[Search] | None, tallies: list[Tally], request: Quantiles) -> list[Search]:
    return [
        _radix_passes.advanced(searches[i] if searches else None, found, request)
        for i, found in enumerate(tallies)
    ]


def _finished(searches: list[Search], request: Quantiles) -> NDArray[Any]:
    return np.stack([_radix_passes.finished(search, request) for search in searches], -1)


def _one_pass(x: da.Array, kept: int, earlier: da.Array | None, request: Quantiles) -> da.Array:
    """Each block of the result, as of `earlier`, is a list with the Search of each of its rows."""
    token = tokenize(x, kept, earlier, request)
    name = f"quantile-pass-{token}"
    tasks: dict[Any, Any] = {}
    starts = [list(accumulate(sizes, initial=0)) for sizes in x.chunks[kept:]]

    def add(*call: Any) -> TaskRef:
        key = (f"quantile-count-{token}", len(tasks))
        tasks[key] = Task(key, on_shared_cores, x.npartitions, *call)
        return TaskRef(key)

    for rows in np.ndindex(x.numblocks[:kept]):
        searches = None if earlier is None else TaskRef((earlier.name, *rows))
        level = [
            add(
                _tallies,
                TaskRef((x.name, *rows, *place)),
                [own[i] for own, i in zip(starts, place, strict=True)],
                x.shape[kept:],
                searches,
            )
            for place in np.ndindex(x.numblocks[kept:])
        ]
        while len(level) > 1:
            level = [add(_merged, List(*level[at : at + _WAYS])) for at in range(0, len(level), _WAYS)]
        tasks[(name, *rows)] = Task((name, *rows), _advanced, searches, level[0], request)
    graph = HighLevelGraph.from_collections(name, tasks, [x] if earlier is None else [x, earlier])
    return da.Array(graph, name, x.chunks[:kept], meta=np.empty((0,) * kept, object))


def _by_passes(x: da.Array, kept: int, request: Quantiles) -> da.Array:
    searches = _one_pass(x, kept, None, request)
    for _ in range(1, _radix_passes.passes(x.dtype)):
        # Without a copy of its graph, all chunks of x would be held until the last pass.
        searches = _one_pass(bind(x, searches, seed=searches.name), kept, searches, request)
    name, tasks = f"quantile-{tokenize(searches)}", {}
    for rows in np.ndindex(searches.numblocks):
        shape = (len(request.q), *(sizes[i] for sizes, i in zip(searches.chunks, rows, strict=True)))
        found = Task(None, _finished, TaskRef((searches.name, *rows)), request)
        tasks[(name, 0, *rows)] = Task((name, 0, *rows), np.reshape, found, shape)
    graph = HighLevelGraph.from_collections(name, tasks, [searches])
    return da.Array(
        graph,
        name,
        ((len(request.q),), *searches.chunks),
        meta=np.empty((0,) * (kept + 1), request.result_dtype),
    )


def _of_whole_rows(block: Any, concurrency: int, kept: int, request: Quantiles) -> Any:
    rows = block.reshape((*block.shape[:kept], math.prod(block.shape[kept:])))
    return on_shared_cores(concurrency, request.of_rows, rows)


def quantile(
    x: da.Array,
    q: Any,
    axis: Axes = None,
    *,
    method: Method = "linear",
    nan: NanPolicy = "propagate",
    keepdims: bool = False,
    chunk_bytes: int | str | None = None,
) -> da.Array:
    """Return the exact quantiles of `x`, with the bits of `tensorsort.quantile`.

    Rows that are longer than a chunk are read twice, or four times for 64-bit types, and `x` is computed anew
    each time; persist it first if that is costly. Shorter rows are rechunked to lie in one chunk each.

    Args:
        x: As for `sort`. If its chunks' sizes are unknown, it is computed once during the call to find them.
        q, axis, method, nan, keepdims: As for `tensorsort.quantile`. `q` is not lazy.
        chunk_bytes: As for `sort`.
    """
    require_keys(x)
    axes = list(range(x.ndim)) if axis is None else list(axis) if isinstance(axis, tuple | list) else [axis]
    reduced = _arguments.axes_from_end(axes, x.ndim)  # type: ignore[arg-type]
    is_reduced = [bool(reduced >> (x.ndim - 1 - i) & 1) for i in range(x.ndim)]
    x = with_known_sizes(x)
    # This checks the other arguments, and gives the result's type.
    sample = np.zeros([min(size, 1) for size in x.shape], x.dtype.newbyteorder("="))
    dtype = ts.quantile(sample, q, axis, method=method, nan=nan, keepdims=keepdims).dtype
    shares = to_numpy(q, "q")
    request = Quantiles.of(shares, method, nan, x.dtype, dtype)

    kept = is_reduced.count(False)
    rows = x.transpose(np.argsort(is_reduced, kind="stable").tolist())
    max_size = chunk_elements(chunk_bytes, x.itemsize)
    if math.prod(rows.numblocks[kept:]) > 1 and math.prod(rows.shape[kept:]) > max_size and rows.size > 0:
        found = _by_passes(rows, kept, request)
    else:
        if math.prod(rows.numblocks[kept:]) > 1:
            rows = rows.rechunk(
                {i: "auto" if i < kept else -1 for i in range(x.ndim)}, block_size_limit=max_size * x.itemsize
            )
        found = da.blockwise(
            _of_whole_rows,
            (-1, *range(kept)),
            rows,
            range(x.ndim),
            rows.npartitions,
            None,
            kept,
            None,
            request,
            None,
            new_axes={-1: shares.size},
            concatenate=True,
            meta=np.empty((0,) * (kept + 1), dtype),
        )
    found = found.reshape((*shares.shape, *rows.shape[:kept]))
    return found[(..., *(None if one else slice(None) for one in is_reduced))] if keepdims else found


def median(
    x: da.Array,
    axis: Axes = None,
    *,
    nan: NanPolicy = "propagate",
    keepdims: bool = False,
    chunk_bytes: int | str | None = None,
) -> da.Array:
    """Return the exact median of `x`. The arguments are those of `quantile`."""
    return quantile(x, 0.5, axis, nan=nan, keepdims=keepdims, chunk_bytes=chunk_bytes)
