"""The benchmark's rows, their targets, and their data."""

import math
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

K, M = 1 << 10, 1 << 20
_SHORT_NAMES = {"bfloat16": "bf16", "float": "f", "uint": "u", "int": "i"}

# Logits are standard normal numbers times this.
LOGIT_SCALE = 3
# The distribution of every headline row: standard normal floats, or integers of uniformly random bits.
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


def _short(size: int) -> str:
    return (
        f"{size // M}M" if size % M == 0 else f"{size // K}K" if size % K == 0 and size > 8192 else str(size)
    )


@dataclass(frozen=True)
class Workload:
    shape: tuple[int, ...]
    dtype: str = "float32"
    axis: int = -1
    # Target for our time over the memory floor: the time to move the input and the results at copy bandwidth.
    max_over_floor: float | None = None
    min_speedup: float = 1  # Target for the best peer's time over ours.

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
        return f"[{', '.join(map(_short, self.shape))}] {dtype}" + (", axis 0" if self.axis == 0 else "")

    def with_length(self, length: int) -> "Workload":
        return replace(self, shape=(max(self.count // length, 1), length), max_over_floor=None)


@dataclass(frozen=True)
class WholeArray(Workload):
    """For sort_keys, or with a uint32 payload for sort_pairs."""

    payload: bool = False
    end_bit: int | None = None

    @property
    def name(self) -> str:
        return super().name + " + u32" * self.payload + (f", {self.end_bit} bits" if self.end_bit else "")


@dataclass(frozen=True)
class TopK(Workload):
    k: int = 1

    @property
    def name(self) -> str:
        return f"{self.k} of {super().name}"


@dataclass(frozen=True)
class Logits(Workload):
    """For sample. The data is scaled by LOGIT_SCALE."""

    top_k: int = 0
    top_p: float = 0.9

    @property
    def name(self) -> str:
        return (
            super().name
            + f", top-k {self.top_k}" * (self.top_k > 0)
            + f", top-p {self.top_p}" * (self.top_p < 1)
        )


@dataclass(frozen=True)
class Composed(Workload):
    """For one of searchsorted, unique, lexsort and group_by.

    For searchsorted, `size` is the number of values sought in each row. For the others, the data has at most
    `size` distinct values, unless it is 0.
    """

    operation: str = ""
    size: int = 0

    @property
    def name(self) -> str:
        noun = {"searchsorted": "sought", "group_by": "groups"}.get(self.operation, "values")
        return super().name + f", {_short(self.size)} {noun}" * (self.size > 0)

    def inputs(self) -> list[NDArray[Any]]:
        random = np.random.default_rng(1)
        if self.operation == "searchsorted":
            sought = make_data(Workload((*self.shape[:-1], self.size), self.dtype), seed=1)
            return [np.sort(make_data(self)), sought]
        return [
            random.integers(self.size, size=self.shape, dtype=self.dtype) if self.size else make_data(self)
        ]


@dataclass(frozen=True)
class TorchCall:
    """A call on a small PyTorch tensor. Its peer is `torch.topk`, but `torch.add` is compared with itself."""

    function: str
    device: str
    workload: TopK
    max_over_pytorch: float
    is_routed: bool = False  # Whether it is made inside `tensorsort.torch.route()`.

    @property
    def name(self) -> str:
        data = self.workload.name if "topk" in self.function else Workload(self.workload.shape).name
        how = " under route()" * self.is_routed + " with per-row parameters" * (self.function == "ts.sample")
        return f"{self.device.upper()} {self.function}{how}, {data}"


def _whole_arrays(count: int, speedups: tuple[float, ...]) -> list[WholeArray]:
    kinds: list[tuple[str, bool, int | None]]
    kinds = [("uint32", False, None), ("uint32", True, None), ("uint64", False, None)]
    kinds += [("uint64", True, None), ("uint64", True, 46)]
    return [
        WholeArray((count,), dtype, min_speedup=speedup, payload=payload, end_bit=end_bit)
        for (dtype, payload, end_bit), speedup in zip(kinds, speedups, strict=True)
    ]


GPU_BLOCK_ROWS = [
    Workload((8 * M, 8), max_over_floor=1.1),
    Workload((M, 64), max_over_floor=1.1),
    Workload((256 * K, 256), max_over_floor=1.25),
    Workload((256 * K, 256), "bfloat16", max_over_floor=1.6),
    Workload((64 * K, 1000), max_over_floor=1.25),
    Workload((16 * K, 4096), max_over_floor=1.25),
    Workload((8 * K, 8192), max_over_floor=1.4),
    Workload((1024, 64 * K), axis=0, max_over_floor=2.5),
    Workload((16 * K, 1000), "float64", max_over_floor=2),
    Workload((16 * K, 1000), "int64", max_over_floor=2),
    Workload((4096, 16 * K), axis=0, max_over_floor=4.85),
    Workload((8 * K, 8192), axis=0, max_over_floor=4.85),
]
GPU_SMALL_CALL = Workload((32, 128))
GPU_LONG_ROWS = [
    Workload((2048, 32000), min_speedup=4),
    Workload((256, 50257)),
    Workload((256, 151936), min_speedup=5.25),
    Workload((256, 151936), "bfloat16", min_speedup=3.7),
    Workload((16, 151936), min_speedup=3),
    Workload((1, 151936), min_speedup=2),
    Workload((1, M)),
    Workload((1, 4 * M), "float64"),
    Workload((1, 16 * M)),
    Workload((1, 16 * M), "int64"),
    Workload((1, 256 * M)),
    Workload((32000, 2048), axis=0),
]
GPU_WHOLE_ARRAYS = [
    *_whole_arrays(256 * M, (1.7, 1.5, 2, 1.8, 1.5)),
    *_whole_arrays(16 * M, (1.2,) * 5),
    *_whole_arrays(M, (1.5,) * 5),
    *_whole_arrays(64 * K, (1.5,) * 5),
]
GPU_NARROW_ARRAYS = [
    WholeArray((64 * M,), "uint8"),
    WholeArray((64 * M,), "uint8", payload=True),
    WholeArray((64 * M,), "uint16", min_speedup=3),
    WholeArray((64 * M,), "uint16", min_speedup=1.1, payload=True),
]
GPU_SEGMENTS = Workload((M,), min_speedup=5)  # The number of segments.
GPU_SCANS = [
    Workload((256 * M,), "int32"),
    Workload((256 * M,)),
    Workload((128 * M,), "int64"),
    Workload((256, 151936), "bfloat16"),
    Workload((64 * K, 1000)),
    Workload((M, 64)),
    Workload((4096, 16 * K), axis=0),
]
GPU_DIAG = Workload((16 * K,), max_over_floor=1.1)
GPU_TAKE = Workload((64 * K, 1000))
GPU_TOPK = [
    TopK((16 * K, 256), k=8, min_speedup=12),
    TopK((256 * K, 256), "bfloat16", k=8, max_over_floor=3),
    TopK((1, 151936), k=50, min_speedup=5),
    TopK((256, 151936), k=50, max_over_floor=1.5),
    TopK((256, 151936), "bfloat16", k=50, max_over_floor=2),
    TopK((2048, 65536), k=2048, max_over_floor=2),
    TopK((64, M), k=100, max_over_floor=1.4),
    TopK((1, 256 * M), k=1024, max_over_floor=1.3),
]
GPU_OTHER_TOPK = [
    TopK((64 * K, 64), k=2),
    TopK((16 * K, 256), k=64),
    TopK((4096, 4096), k=16),
    TopK((256, 50257), k=1),
    TopK((64, M), "int64", k=100),
    TopK((16, M), k=64 * K, min_speedup=3),
    TopK((4096, 4096), axis=0, k=16),
    TopK((151936, 256), axis=0, k=50),
]
GPU_LOGITS = [
    Logits((1, 151936), min_speedup=5),
    Logits((256, 151936), max_over_floor=3),
    Logits((256, 151936), "bfloat16"),
    Logits((16, 151936)),
    Logits((256, 151936), top_k=50),
    Logits((256, 151936), top_p=1),
]
GPU_IN_FRAMEWORKS = [
    GPU_SMALL_CALL,
    GPU_BLOCK_ROWS[5],
    GPU_LONG_ROWS[2],
    GPU_TOPK[0],
    GPU_TOPK[3],
    GPU_TOPK[5],
]
_SMALL_TOPK = TopK((32, 256), k=8)
# route() should cost other calls nothing. This much is allowed for the noise between two timings.
_NO_SLOWDOWN = 1.03
GPU_TORCH_CALLS = [
    TorchCall("ts.topk", "cuda", _SMALL_TOPK, 0.7),
    TorchCall("tensorsort.torch.topk", "cuda", _SMALL_TOPK, 0.9),
    TorchCall("torch.topk", "cuda", _SMALL_TOPK, 1, is_routed=True),
    TorchCall("ts.sample", "cuda", _SMALL_TOPK, 1),
    TorchCall("torch.add", "cuda", _SMALL_TOPK, _NO_SLOWDOWN, is_routed=True),
]
CPU_TORCH_CALLS = [
    TorchCall("tensorsort.torch.topk", "cpu", TopK((256,), k=8), 2),
    TorchCall("torch.add", "cpu", TopK((256,)), _NO_SLOWDOWN, is_routed=True),
]
COMPOSED = [
    Composed((M,), operation="searchsorted", size=4 * M),
    Composed((1000,), operation="searchsorted", size=4 * M),
    Composed((1024, 4096), operation="searchsorted", size=1024),
    Composed((4 * M,), operation="unique"),
    Composed((4 * M,), "int64", operation="unique", size=1000),
    Composed((2, M), operation="lexsort"),
    Composed((3, M), "int32", operation="lexsort", size=100),
]
GROUP_BY = Composed((M,), "int32", min_speedup=3, operation="group_by", size=256)


@dataclass(frozen=True)
class Row:
    backend: str
    operation: str
    workload: Workload

    @property
    def name(self) -> str:
        return f"{self.operation} {self.workload.name}"


def gpu_rows(backend: str) -> list[Row]:
    """Return every row of sorts, scans and copies that CUDA is measured on."""
    arrays = [*GPU_WHOLE_ARRAYS, *GPU_NARROW_ARRAYS]
    rows: list[tuple[str, Workload]]
    rows = [("sort_with_indices", row) for row in (*GPU_BLOCK_ROWS, GPU_SMALL_CALL, *GPU_LONG_ROWS)]
    rows += [("sort_pairs" if row.payload else "sort_keys", row) for row in arrays]
    rows += [("segmented_sort", GPU_SEGMENTS), *(("scan", row) for row in GPU_SCANS)]
    return [Row(backend, *row) for row in (*rows, ("diag", GPU_DIAG), ("take_along_axis", GPU_TAKE))]


def gpu_selection_rows(backend: str) -> list[Row]:
    """Return the rows of top-k, sampling and grouping on which CUDA has a target."""
    rows: list[tuple[str, Workload]]
    rows = [*(("topk", row) for row in GPU_TOPK), *(("sample", row) for row in GPU_LOGITS[:2])]
    return [Row(backend, *row) for row in (*rows, ("group_by", GROUP_BY))]


def shader_distribution_rows(backend: str) -> list[Row]:
    """Return one row for each of the shaders' algorithms."""
    chosen = (
        GPU_BLOCK_ROWS[1],
        GPU_BLOCK_ROWS[6],
        GPU_BLOCK_ROWS[8],
        GPU_LONG_ROWS[2],
        *GPU_WHOLE_ARRAYS[5:10:3],
    )
    sorts = [row for row in gpu_rows(backend) if row.workload in chosen and "sort" in row.operation]
    selections = (GPU_TOPK[0], GPU_TOPK[3], GPU_TOPK[5], *GPU_LOGITS[:2])
    return [
        *sorts,
        Row(backend, "segmented_sort", GPU_SEGMENTS),
        *(row for row in gpu_selection_rows(backend) if row.workload in selections),
    ]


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
CPU_WHOLE_ARRAYS = [
    WholeArray((16 * M,), dtype, min_speedup=5 if payload else 1, payload=payload)
    for payload in (False, True)
    for dtype in ("uint32", "uint64")
]
CPU_BESIDE_VQSORT = [
    WholeArray((count,), dtype, min_speedup=1.2, payload=payload)
    for count in (100_000, 1_000_000, 10_000_000)
    for dtype, payload in (("float32", False), ("uint64", False), ("uint32", True))
]
CPU_IN_PLACE = [Workload((4 * M,)), Workload((16 * M,)), Workload((16 * M,), "int64")]
CPU_SCANS = [Workload((16 * M,), dtype, min_speedup=2) for dtype in ("int32", "float32", "int64", "float64")]
CPU_SCANS += [Workload((16 * K, 1000), min_speedup=2), Workload((4096, 4096), axis=0, min_speedup=2)]
CPU_TOPK = [
    TopK((16 * K, 256), k=8, min_speedup=5),
    TopK((32, 151936), k=50, min_speedup=5),
    TopK((64, 65536), k=2048, min_speedup=2),
]
CPU_OTHER_TOPK = [
    TopK((64 * K, 64), k=2),
    TopK((16 * K, 256), k=64),
    TopK((32, 151936), "float16", k=50),
    TopK((4, M), "int64", k=100),
    TopK((4, M), k=64 * K),
    TopK((2048, 2048), axis=0, k=16),
]
CPU_LOGITS = [Logits((32, 151936)), Logits((32, 151936), top_k=50), Logits((32, 151936), top_p=1)]
DASK_ARRAY = Workload((1024 * M,), min_speedup=3)
CPU_THREADED = [Workload((64 * K, 1000)), Workload((64 * M,))]

# Each power of two is compared with a length of one more, where padding costs a sort the most.
GPU_LENGTHS = [2**power for power in range(3, 23)]
CPU_LENGTHS = [2**power for power in range(3, 21)]


def make_data(workload: Workload, distribution: str = USUAL, seed: int = 0) -> NDArray[Any]:
    """Return seeded data: normal floats or uniform bits, unless `distribution` says otherwise."""
    random = np.random.default_rng(seed)
    dtype = np.dtype(workload.dtype)
    integers = dtype.kind in "iu"
    shape = (workload.count // workload.length, workload.length)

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


def pareto_offsets(segments: int) -> NDArray[np.int32]:
    """Return offsets whose lengths are the quantiles of a Pareto law (shape 1.1, from 4), shuffled."""
    lengths = (4 / ((np.arange(segments) + 0.5) / segments) ** (1 / 1.1)).astype(np.int32)
    return np.cumsum([0, *np.random.default_rng(0).permutation(lengths)], dtype=np.int32)


@dataclass(frozen=True)
class Counted:
    """The first `count` of `length` float32 keys, with int32 values."""

    backend: str
    count: int
    length: int = 16 * M

    @property
    def name(self) -> str:
        return f"{self.count:,} of {self.length // M}M"


def counted_rows(backend: str) -> list[Counted]:
    return [*(Counted(backend, 16 * M // part) for part in (10_000, 100, 10, 1)), Counted(backend, M // 2, M)]
