"""The sweep of lengths on CUDA. Most operations reuse another section's code, with its peers and checks."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import tensorsort as ts
import torch

from tensorsort_bench import gpu, gpu_arrays, gpu_selection
from tensorsort_bench.device import WIDE, device_data, device_time, make_room, over_best_peer
from tensorsort_bench.results import OURS, Result, require_equal
from tensorsort_bench.sweep import GROUPS, Series, sweep, top_k
from tensorsort_bench.workloads import Composed, Logits, M, TopK, WholeArray, Workload

Times = dict[str, float]


def _times(results: Iterable[Result]) -> Times:
    return next(iter(results)).times


def _as_integers(workload: Workload, kind: str) -> str:
    return f"{kind}{8 * getattr(torch, workload.dtype).itemsize}"


def _whole_array(workload: Workload, payload: bool) -> Times:
    """peers.cu has CUB's radix sort only for unsigned keys, so both sides sort those."""
    return _times(
        gpu_arrays.whole_arrays(WholeArray(workload.shape, _as_integers(workload, "uint"), payload=payload))
    )


def _segmented_sort(workload: Workload) -> Times:
    """The segments have equal lengths here, so the peers sort them as rows."""
    times, rows = gpu.compare(workload), device_data(workload)
    offsets = torch.arange(0, rows.numel() + 1, workload.length, device="cuda")
    ours = partial(ts.segmented_sort, rows.ravel(), offsets)
    expected = rows.argsort(stable=True) + offsets[:-1, None]
    require_equal(torch.equal(ours().indices, expected.ravel()), f"segmented_sort of {workload.name}")
    return times | {OURS: device_time(partial(ours, index_dtype="int32")), WIDE: device_time(ours)}


def _kthvalue(workload: Workload) -> Times:
    x, k = device_data(workload), (workload.length + 1) // 2
    ours, sort = partial(ts.kthvalue, x, k), partial(x.sort, stable=True)
    is_right = all(torch.equal(found, whole[:, k - 1]) for found, whole in zip(ours(), sort(), strict=True))
    require_equal(is_right, f"kthvalue of {workload.name}")
    times = {OURS: device_time(ours), "PyTorch's sort": device_time(sort)}
    # torch.kthvalue gives each row one block, so on a long row it is slow and never the best peer.
    return times | ({"PyTorch": device_time(partial(x.kthvalue, k))} if workload.length <= M else {})


def _diag_embed(workload: Workload) -> Times:
    x = device_data(replace(workload, shape=(workload.shape[0], math.isqrt(workload.length))))
    require_equal(torch.equal(ts.diag_embed(x), torch.diag_embed(x)), f"diag_embed of {workload.name}")
    return {
        OURS: device_time(partial(ts.diag_embed, x)),
        "PyTorch": device_time(partial(torch.diag_embed, x)),
    }


def _composed(operation: str, shape: tuple[int, ...], dtype: str, size: int = 0) -> Times:
    return _times(gpu_selection.composed(Composed(shape, dtype, operation=operation, size=size)))


_OPERATIONS: dict[str, Callable[[Workload], Times]] = {
    "sort_with_indices": gpu.compare,
    "segmented_sort": _segmented_sort,
    "topk": lambda row: _times(gpu_selection.topk(TopK(row.shape, row.dtype, k=top_k(row.length)))),
    "kthvalue": _kthvalue,
    "sample": lambda row: _times(gpu_selection.sample(Logits(row.shape, row.dtype))),
    "scan": lambda row: _times(gpu_arrays.scan(row)),
    "take_along_axis": lambda row: _times(gpu.take(row)),
    "diag_embed": _diag_embed,
    "sort_keys": partial(_whole_array, payload=False),
    "sort_pairs": partial(_whole_array, payload=True),
    "lexsort": lambda row: _composed("lexsort", (2, row.length), row.dtype),
    "searchsorted": lambda row: _composed("searchsorted", row.shape, row.dtype, M),
    "unique": lambda row: _composed("unique", row.shape, row.dtype),
    "group_by": lambda row: _composed("group_by", row.shape, _as_integers(row, "int"), GROUPS),
}


def _speedup_at(series: Series, length: int) -> float:
    make_room()
    return over_best_peer(_OPERATIONS[series.operation](Workload(series.shape(length), series.dtype)))


def measure(series: Series) -> Iterator[Result]:
    yield sweep("CUDA", series, _speedup_at)
