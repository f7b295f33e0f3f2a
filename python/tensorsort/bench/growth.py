"""The CPU's rows at ten times their size: time and memory for each element."""

import ctypes
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tensorsort as ts
from tensorsort.bench import workloads
from tensorsort.bench.host import UNIT, best_times, threads
from tensorsort.bench.results import OURS, Result, Target
from tensorsort.bench.workloads import LOGIT_SCALE, Composed, Logits, TopK, WholeArray, Workload, make_data

FACTOR = 10
MAX_GROWTH = 1.5
# Less than this is the allocator's own coming and going.
MIN_BYTES = 1 << 20


@dataclass(frozen=True)
class Row:
    operation: str
    workload: Workload

    @property
    def name(self) -> str:
        return f"{self.operation} {self.workload.name}"


ROWS = [
    *(Row(operation, row) for operation in ("argsort", "sort") for row in workloads.CPU_ROWS),
    *(Row("sort_pairs" if row.payload else "sort_keys", row) for row in workloads.CPU_WHOLE_ARRAYS),
    *(Row("scan", row) for row in workloads.CPU_SCANS),
    *(Row("topk", row) for row in workloads.CPU_TOPK),
    *(Row("sample", row) for row in workloads.CPU_LOGITS),
    *(Row(row.operation, row) for row in (*workloads.COMPOSED, workloads.GROUP_BY)),
]


def _grown(workload: Workload) -> Workload:
    """A batch gets more rows, and one row gets longer. A search seeks more values."""
    if isinstance(workload, Composed) and workload.operation == "searchsorted":
        return replace(workload, size=FACTOR * workload.size)
    shape = list(workload.shape)
    is_lexsort = isinstance(workload, Composed) and workload.operation == "lexsort"
    shape[-1 if workload.axis == 0 or is_lexsort else 0] *= FACTOR
    return replace(workload, shape=tuple(shape))


def _call(operation: str, workload: Workload) -> tuple[Callable[[], Any], int]:
    """Return the call, and its number of elements."""
    function = getattr(ts, operation)
    if isinstance(workload, Composed):
        arrays = workload.inputs()
        return partial(function, *arrays, *[workload.size] * (operation == "group_by")), arrays[-1].size
    x = make_data(workload)
    if isinstance(workload, Logits):
        options = {"top_k": workload.top_k, "top_p": workload.top_p}
        return partial(function, x * LOGIT_SCALE, np.full(len(x), 0.5), **options), x.size
    if isinstance(workload, WholeArray):
        return partial(function, x, *[np.arange(x.size, dtype=np.uint32)] * workload.payload), x.size
    return partial(function, x, *([workload.k] if isinstance(workload, TopK) else []), workload.axis), x.size


def _peak_bytes(work: Callable[[], Any]) -> int:
    """Return what the call adds to the process's memory at its peak, its result included."""

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    work()
    return max(peak() - before, MIN_BYTES)


def _per_element(operation: str, workload: Workload) -> tuple[float, float]:
    work, count = _call(operation, workload)
    with threads(1):
        return best_times({OURS: work}, count, {})[OURS], _peak_bytes(work) / count


def measure(row: Row) -> Iterator[Result]:
    time, memory = _per_element(row.operation, row.workload)
    grown_time, grown_memory = _per_element(row.operation, _grown(row.workload))
    targets = [
        Target("time per element", grown_time / time, at_most=MAX_GROWTH),
        Target("memory per element", grown_memory / memory, at_most=MAX_GROWTH),
    ]
    yield Result("CPU at ten times the size", row.name, UNIT, {"1x": time, "10x": grown_time}, targets)
