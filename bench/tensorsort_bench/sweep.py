"""Every operation at lengths from 1 to 2^24 and at each key width, beside the best peer."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from tensorsort_bench.results import Result, Target
from tensorsort_bench.workloads import Workload

LENGTHS = sorted(
    {n for p in range(25) for n in (2**p - 1, 2**p, 2**p + 1, 3 * 2**p // 2 | 1) if 0 < n <= 2**24}
)
MAX_TOP_K, GROUPS = 50, 128

_ON_ROWS = ("segmented_sort", "topk", "kthvalue", "sample", "scan", "take_along_axis", "diag_embed")
_ON_ONE_ROW = ("sort_pairs", "searchsorted", "unique", "group_by")


@dataclass(frozen=True)
class Series:
    """One operation and type. With `batch_elements`, a batch has about that many; otherwise, one row."""

    operation: str
    dtype: str
    batch_elements: int = 0

    @property
    def name(self) -> str:
        return f"{self.operation} {Workload((), self.dtype).name.split()[-1]}"

    def shape(self, length: int) -> tuple[int, ...]:
        return (max(self.batch_elements // length, 1), length) if self.batch_elements else (length,)


def _series(operations: tuple[str, ...], batch_elements: int = 0, of_16_bits: str = "int16") -> list[Series]:
    return [
        Series(operation, dtype, batch_elements)
        for operation in operations
        for dtype in (
            *(["float16"] if operation == "sample" else ["uint8", of_16_bits]),
            "float32",
            "float64",
        )
    ]


CPU_SERIES = _series(("sort", "argsort", "lexsort", *_ON_ROWS), 2**18) + _series(_ON_ONE_ROW)
GPU_SERIES = _series(("sort_with_indices", *_ON_ROWS), 2**22, "bfloat16")
GPU_SERIES += _series(("sort_keys", "lexsort", *_ON_ONE_ROW))


def top_k(length: int) -> int:
    return min(-(-length // 8), MAX_TOP_K)


def sweep(device: str, series: Series, speedup_at: Callable[[Series, int], float]) -> Result:
    curve = {length: speedup_at(series, length) for length in LENGTHS}
    worst = min(curve, key=lambda length: curve[length])
    targets = [
        Target(f"best peer, at length {worst}", curve[worst], at_least=1),
        Target("in geometric mean", statistics.geometric_mean(curve.values())),
    ]
    return Result(f"{device} sweep of lengths", series.name, "", {}, targets, curve=curve)
