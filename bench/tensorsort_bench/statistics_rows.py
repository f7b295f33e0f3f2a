"""The rows of the sections for medians, quantiles, ranks and membership."""

import math
from typing import NamedTuple

from tensorsort_bench.workloads import K, M, Workload

MAX_OVER_USUAL = 2
# As in recipes.py.
SKEWED = (
    "tanh 5",
    "add_to_some 0.5 -10000",
    "clusters 2 2000",
    "relu",
    "prune 0.9",
    "grid 4",
    "nans 0.2",
    "ramp 1",
    "sawtooth 1024 10",
    "offset 1e6",
)


class Row(NamedTuple):
    shape: tuple[int, ...]
    axis: int = -1
    bound: float | None = None  # Of its section's target.
    dtype: str = "float32"

    @property
    def name(self) -> str:
        return Workload(self.shape, self.dtype, axis=self.axis).name

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Membership(NamedTuple):
    kind: str
    size: int
    values: int
    spread: int  # The numbers lie below this.
    bound: float

    @property
    def name(self) -> str:
        return f"{self.size:,} {self.kind} in {self.values:,}"


# The bound is our time over that of one read.
GPU_MEDIANS = [
    Row((256 * M,), bound=1.5),
    Row((16 * M,), bound=2.5),
    Row((4 * K, 4 * K), 1, 2.5),
    Row((4 * K, 4 * K), 0, 3.5),
    Row((64, M), 1, 1.7),
    Row((64, M), 0, 2.5),
    Row((M,)),
    Row((256, 151_936)),
    Row((K, 50_257)),
    Row((16 * K, 1000)),
    Row((128 * K, 160)),
    Row((M, 9)),
    Row((64 * M,), dtype="bfloat16"),
    Row((16 * M,), dtype="float64"),
    Row((4 * K, 4 * K), dtype="int64"),
]
# The bound is NumPy's time over ours.
CPU_MEDIANS = [
    Row((16 * M,), bound=5),
    Row((16, M), 1, 5),
    Row((64, 64 * K), 0, 5),
    Row((9, 512 * K), 0, 5),
    Row((2 * K, 2 * K), 0),
    Row((4 * K, 1000)),
    Row((4 * M,), dtype="float64"),
    Row((4 * M,), dtype="int64"),
]
# The bound is our time over that of `sort_with_indices`.
GPU_RANKS = [
    Row((16 * M,), bound=1.6),
    Row((4 * K, 4 * K), bound=1.6),
    Row((64, M), bound=1.6),
    Row((256 * K, 64), bound=1.6),
]
CPU_RANKS = [Row((4 * M,), bound=1.6), Row((K, 4 * K), bound=1.6), Row((64 * K, 64), bound=1.6)]
CPU_MEMBERSHIPS = [
    Membership("hashes", 4 * M, M, 2**63, 5),
    Membership("hashes", 4 * M, 1000, 2**63, 5),
    Membership("small integers", 4 * M, 1000, 50_000, 1),
    Membership("small integers", 4 * M, 5, 100, 1),
]
