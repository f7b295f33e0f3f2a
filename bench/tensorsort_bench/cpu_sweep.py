"""The sweep of lengths on one CPU thread."""

import math
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import tensorsort as ts
from numpy.typing import NDArray

from tensorsort_bench import nucleus
from tensorsort_bench.cpu import is_stable_order
from tensorsort_bench.cpu_selection import numpy_group_by
from tensorsort_bench.host import REPEATS, as_tensor, threads, timed
from tensorsort_bench.results import Result, require_equal
from tensorsort_bench.sweep import GROUPS, Series, sweep, top_k
from tensorsort_bench.workloads import LOGIT_SCALE, K, Logits, Workload, make_data

Array = NDArray[Any]
Work = Callable[[], Any]

# Short calls are looped for at least MIN_SECONDS. One that takes over LONG_SECONDS is repeated only once.
MIN_SECONDS, LONG_SECONDS = 1e-3, 0.05


class Comparison(NamedTuple):
    ours: Work
    peers: list[Work]
    # Takes our result and the first peer's.
    is_right: Callable[[Any, Any], Any] = np.array_equal


def _torch(name: str, *arrays: Array, **options: Any) -> list[Work]:
    if not find_spec("torch"):
        return []
    return [partial(getattr(import_module("torch"), name), *map(as_tensor, arrays), **options)]


def _kinds(x: Array) -> list[Any]:
    """Return NumPy's sorts to try. For narrow integers its stable sort, a radix sort, can be the faster."""
    return ["quicksort", "stable"] if x.itemsize <= 2 else ["quicksort"]


def _sort(x: Array) -> Comparison:
    return Comparison(partial(ts.sort, x), [partial(np.sort, x, kind=kind) for kind in _kinds(x)])


def _argsort(x: Array) -> Comparison:
    peers: list[Work] = [partial(np.argsort, x, kind=kind) for kind in _kinds(x)]
    return Comparison(partial(ts.argsort, x), peers, lambda order, _: is_stable_order(x, order))


def _sort_pairs(keys: Array) -> Comparison:
    values = np.arange(keys.size, dtype=np.int32)

    def by_numpy(kind: Any) -> tuple[Array, Array]:
        order = np.argsort(keys, kind=kind)
        return keys[order], values[order]

    return Comparison(
        partial(ts.sort_pairs, keys, values),
        [partial(by_numpy, kind) for kind in _kinds(keys)],
        lambda ours, theirs: np.array_equal(ours.keys, theirs[0]) and is_stable_order(keys, ours.values),
    )


def _segmented_sort(rows: Array) -> Comparison:
    """NumPy has no segmented sort. The segments have equal lengths here, so it sorts them as rows."""
    x, offsets = rows.ravel(), np.arange(0, rows.size + 1, rows.shape[1])

    def by_numpy(kind: Any) -> tuple[Array, Array]:
        order = (np.argsort(rows, kind=kind) + offsets[:-1, None]).ravel()
        return x[order], order

    return Comparison(
        partial(ts.segmented_sort, x, offsets),
        [partial(by_numpy, kind) for kind in _kinds(x)],
        lambda ours, theirs: (
            np.array_equal(ours.values, theirs[0])
            and is_stable_order(rows, ours.indices.reshape(rows.shape) - offsets[:-1, None])
        ),
    )


def _topk(x: Array) -> Comparison:
    k = top_k(x.shape[1])
    return Comparison(
        partial(ts.topk, x, k),
        [partial(np.argpartition, x, -k), *_torch("topk", x, k=k)],
        lambda ours, order: (
            np.array_equal(ours.values[:, ::-1], np.sort(np.take_along_axis(x, order[:, -k:], 1)))
            and np.array_equal(ours.values, np.take_along_axis(x, ours.indices, 1))
        ),
    )


def _kthvalue(x: Array) -> Comparison:
    k = (x.shape[1] + 1) // 2
    rows = np.arange(len(x))
    return Comparison(
        partial(ts.kthvalue, x, k),
        [partial(np.argpartition, x, k - 1), *_torch("kthvalue", x, k=k)],
        lambda ours, order: (
            np.array_equal(ours.values, x[rows, order[:, k - 1]])
            and np.array_equal(ours.values, x[rows, ours.indices])
        ),
    )


def _sample(x: Array) -> Comparison:
    workload = Logits(x.shape)
    logits, uniform = (
        as_tensor(x * LOGIT_SCALE),
        as_tensor(np.random.default_rng(0).random(len(x), np.float32)),
    )

    def is_right(tokens: Any, _: Any) -> bool:
        nucleus.require_drawn(tokens, logits, uniform, workload)
        return True

    return Comparison(
        partial(ts.sample, logits, uniform, top_p=workload.top_p),
        [partial(nucleus.torch_sample, logits, uniform, workload)],
        is_right,
    )


def _searchsorted(x: Array) -> Comparison:
    row, sought = np.sort(x), make_data(Workload((64 * K,), x.dtype.name), seed=1)
    peers: list[Work] = [partial(np.searchsorted, row, sought), *_torch("searchsorted", row, sought)]
    return Comparison(partial(ts.searchsorted, row, sought), peers)


def _unique(x: Array) -> Comparison:
    def by_sorting() -> Any:
        row = np.sort(x, kind=_kinds(x)[-1])
        return row[np.concatenate(([True], row[1:] != row[:-1]))]

    return Comparison(partial(ts.unique, x), [by_sorting, partial(np.unique, x)])


def _lexsort(x: Array) -> Comparison:
    keys = [x, x[:, ::-1].copy()]
    return Comparison(partial(ts.lexsort, keys), [partial(np.lexsort, keys)])


def _group_by(x: Array) -> Comparison:
    ids = x.view(f"u{x.itemsize}").astype(np.uint8).astype(f"i{x.itemsize}") & GROUPS - 1
    return Comparison(
        partial(ts.group_by, ids, GROUPS),
        [partial(numpy_group_by, ids, GROUPS)],
        lambda ours, theirs: all(map(np.array_equal, ours, theirs)),
    )


def _scan(x: Array) -> Comparison:
    def is_right(sums: Array, theirs: Array) -> Any:
        if x.dtype.kind != "f":
            return np.array_equal(sums, theirs)
        return np.allclose(sums, np.cumsum(x, 1, np.float64), 0, 0.01)

    tensor_type = {"dtype": as_tensor(x).dtype} if find_spec("torch") else {}
    peers: list[Work] = [partial(np.cumsum, x, 1, x.dtype), *_torch("cumsum", x, dim=1, **tensor_type)]
    return Comparison(partial(ts.scan, x, dtype=x.dtype), peers, is_right)


def _take_along_axis(x: Array) -> Comparison:
    indices = np.random.default_rng(0).integers(x.shape[1], size=x.shape)
    peers: list[Work] = [partial(np.take_along_axis, x, indices, 1)]
    if find_spec("torch"):
        peers.append(partial(as_tensor(x).gather, 1, as_tensor(indices)))
    return Comparison(partial(ts.take_along_axis, x, indices), peers)


def _diag_embed(x: Array) -> Comparison:
    """The length counts a matrix's elements. NumPy is left out: it defers writing its zero pages."""
    vectors = x[:, : math.isqrt(x.shape[1])].copy()
    return Comparison(partial(ts.diag_embed, vectors), _torch("diag_embed", vectors))


_COMPARISONS: dict[str, Callable[[Array], Comparison]] = {
    make.__name__[1:]: make
    for make in (
        *(_sort, _argsort, _sort_pairs, _segmented_sort, _topk, _kthvalue, _sample),
        *(_searchsorted, _unique, _lexsort, _group_by, _scan, _take_along_axis, _diag_embed),
    )
}


def _best(work: Work, first: float) -> float:
    calls = math.ceil(MIN_SECONDS / first)
    repeats = 1 if first > LONG_SECONDS else REPEATS
    return min(first, min(timeit.repeat(work, number=calls, repeat=repeats)) / calls)


def speedup_at(series: Series, length: int) -> float:
    ours, peers, is_right = _COMPARISONS[series.operation](
        make_data(Workload(series.shape(length), series.dtype))
    )
    (seconds, result), (first, theirs) = timed(ours), timed(peers[0])
    require_equal(bool(is_right(result, theirs)), f"{series.name} at length {length}")
    del result, theirs
    firsts = [first, *(timed(peer)[0] for peer in peers[1:])]
    # A slow peer that is far behind is timed only once.
    far = max(3 * min(seconds, *firsts), LONG_SECONDS)
    best_peer = min(
        once if once > far else _best(peer, once) for peer, once in zip(peers, firsts, strict=True)
    )
    return best_peer / _best(ours, seconds)


def measure(series: Series) -> Iterator[Result]:
    if find_spec("torch") or series.operation not in ("sample", "diag_embed"):
        with threads(1):
            yield sweep("CPU", series, speedup_at)
