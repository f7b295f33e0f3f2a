"""The benchmark's rows at ten times their size, where time and memory per element should stay level."""

import math
from dataclasses import replace
from typing import NamedTuple

from tensorsort_bench import workloads
from tensorsort_bench.results import Result, Target
from tensorsort_bench.workloads import Composed, Row

FACTOR = 10
MAX_GROWTH = 1.5
# Smaller peaks are the allocator's noise, and are rounded up to this.
MIN_BYTES = 1 << 20

_COMPOSED = (*workloads.COMPOSED, workloads.GROUP_BY)
CPU_ROWS = [
    *(Row("cpu", operation, row) for operation in ("argsort", "sort") for row in workloads.CPU_ROWS),
    *(Row("cpu", "sort_pairs" if row.payload else "sort_keys", row) for row in workloads.CPU_WHOLE_ARRAYS),
    *(Row("cpu", "scan", row) for row in workloads.CPU_SCANS),
    *(Row("cpu", "topk", row) for row in workloads.CPU_TOPK),
    *(Row("cpu", "sample", row) for row in workloads.CPU_LOGITS),
    *(Row("cpu", row.operation, row) for row in _COMPOSED),
]
GPU_ROWS = [
    *workloads.gpu_rows("cuda"),
    *workloads.gpu_selection_rows("cuda"),
    *(Row("cuda", row.operation, row) for row in workloads.COMPOSED),
]


class Cost(NamedTuple):
    """Per element. The memory is what a call adds at its peak, its result included."""

    time: float
    memory: float


def grown(row: Row, factor: int) -> Row:
    """A batch gets more rows, and one row gets longer. A search seeks more values."""
    workload = row.workload
    if isinstance(workload, Composed) and row.operation == "searchsorted":
        return replace(row, workload=replace(workload, size=factor * workload.size))
    shape = list(workload.shape)
    axis = -1 if workload.axis == 0 or row.operation == "lexsort" or shape[0] == 1 else 0
    shape[axis] *= math.isqrt(factor) if row.operation == "diag" else factor
    return replace(row, workload=replace(workload, shape=tuple(shape)))


def growth(device: str, row: Row, unit: str, factor: int, before: Cost, after: Cost) -> Result:
    targets = [
        Target("time per element", after.time / before.time, at_most=MAX_GROWTH),
        Target("memory per element", after.memory / before.memory, at_most=MAX_GROWTH),
    ]
    times = {"1x": before.time, f"{factor}x": after.time}
    return Result(f"{device} at a larger size", row.name, unit, times, targets)
