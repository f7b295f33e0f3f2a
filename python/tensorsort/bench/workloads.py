"""The scoreboard's rows, their targets, and their data."""

import math
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

K, M = 1 << 10, 1 << 20
_SHORT_NAMES = {"bfloat16": "bf16", "float": "f", "uint": "u", "int": "i"}

USUAL = "usual"
DISTRIBUTIONS = (
    USUAL,
    "heavy tails",
    "16 values",
    "all equal",
    "sorted",
    "reversed",
    "narrow",
    "widened bf16",
    "90% lowest",
    "outlier",
)


@dataclass(frozen=True)
class Workload:
    shape: tuple[int, ...]
    dtype: str = "float32"
    axis: int = -1
    max_over_floor: float | None = None

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    @property
    def name(self) -> str:
        dtype = self.dtype
        for long, short in _SHORT_NAMES.items():
            dtype = dtype.replace(long, short)
        sizes = (
            f"{size // M}M"
            if size % M == 0
            else f"{size // K}K"
            if size % K == 0 and size > 8192
            else str(size)
            for size in self.shape
        )
        return f"[{', '.join(sizes)}] {dtype}" + (", axis 0" if self.axis == 0 else "")

    def with_length(self, length: int) -> "Workload":
        return replace(self, shape=(max(self.count // length, 1), length), max_over_floor=None)


GPU_BLOCK_ROWS = [
    Workload((8 * M, 8), max_over_floor=1.1),
    Workload((M, 64), max_over_floor=1.1),
    Workload((256 * K, 256), max_over_floor=1.25),
    Workload((256 * K, 256), "bfloat16", max_over_floor=1.6),
    Workload((64 * K, 1000), max_over_floor=1.5),
    Workload((16 * K, 4096), max_over_floor=1.8),
    Workload((8 * K, 8192), max_over_floor=2),
    Workload((1024, 64 * K), axis=0, max_over_floor=2.5),
    Workload((16 * K, 1000), "float64", max_over_floor=2),
    Workload((16 * K, 1000), "int64", max_over_floor=2),
]
GPU_SMALL_CALL = Workload((32, 128))
GPU_LONG_ROWS = [
    Workload((2048, 32000)),
    Workload((256, 50257)),
    Workload((256, 151936)),
    Workload((256, 151936), "bfloat16"),
    Workload((16, 151936)),
    Workload((1, 151936)),
    Workload((1, M)),
    Workload((1, 4 * M), "float64"),
    Workload((1, 16 * M)),
    Workload((1, 16 * M), "int64"),
    Workload((1, 256 * M)),
]
GPU_TAKE = Workload((64 * K, 1000))

CPU_ROWS = [
    Workload((512 * K, 8)),
    Workload((64 * K, 64)),
    Workload((16 * K, 256)),
    Workload((4096, 1000)),
    Workload((512, 8192)),
    Workload((32, 151936)),
    Workload((16 * M,)),
    Workload((1024, 4096), axis=0),
    Workload((16 * M,), "float64"),
    Workload((16 * M,), "int64"),
    Workload((32, 151936), "bfloat16"),
]
CPU_OTHER_TYPES = [
    Workload(shape, dtype)
    for dtype in ("uint8", "int16", "float16", "int32", "float64")
    for shape in ((64 * K, 64), (4096, 1000), (32, 151936))
]
CPU_THREADED = [Workload((64 * K, 1000)), Workload((64 * M,))]

# Each power of two is compared with the length after it.
GPU_LENGTHS = [2**power for power in range(3, 14)]
CPU_LENGTHS = [2**power for power in range(3, 21)]


def make_data(workload: Workload, distribution: str = USUAL, limit: int | None = None) -> NDArray[Any]:
    """Return seeded data: normal floats or uniform bits, unless `distribution` says otherwise.

    With `limit`, only as many rows as fit in that many elements, for the caller to repeat.
    """
    random = np.random.default_rng(0)
    dtype = np.dtype(workload.dtype)
    integers = dtype.kind in "iu"
    rows = workload.count // workload.length
    shape = (rows if limit is None else min(rows, max(limit // workload.length, 1)), workload.length)

    def usual(size: tuple[int, ...]) -> NDArray[Any]:
        if integers:
            return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, size, dtype, endpoint=True)
        return random.standard_normal(size, np.float64 if dtype.itemsize == 8 else np.float32)

    # Integers get the same shapes of distribution, scaled up so that they do not all round to zero.
    scale = 1e6 if integers else 1
    x: NDArray[Any]
    if distribution == "heavy tails":
        x = random.standard_cauchy(shape) * scale
    elif distribution in ("16 values", "all equal"):
        x = random.choice(usual((16 if distribution == "16 values" else 1,)), shape)
    elif distribution == "narrow":
        x = (1 + 1e-6 * random.standard_normal(shape)) * scale
    elif distribution == "widened bf16":
        x = (random.standard_normal(shape, np.float32) * scale).astype(ml_dtypes.bfloat16).astype(np.float32)
    elif distribution == "outlier":
        x = random.standard_normal(shape) * scale
        x[np.arange(shape[0]), random.integers(shape[1], size=shape[0])] = 2.0**62 if integers else 1e30
    else:
        x = usual(shape)
    if distribution == "90% lowest":
        x[random.random(shape, np.float32) < 0.9] = np.iinfo(dtype).min if integers else -np.inf
    if distribution in ("sorted", "reversed"):
        x = np.sort(x)[:, :: 1 if distribution == "sorted" else -1]
    x = x.astype(dtype, copy=False)
    return np.ascontiguousarray(x.T if workload.axis == 0 else x if len(workload.shape) > 1 else x[0])
