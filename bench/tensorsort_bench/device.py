"""Data on the GPU, and timing: device events around a graph replay, with L2 flushed; the median of 11.

A call of a millisecond or more gets the median of 3.
"""

import statistics
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

from tensorsort_bench.results import OURS
from tensorsort_bench.workloads import LOGIT_SCALE, USUAL, Composed, M, Workload

REPEATS = 11
UNIT = "µs"
# Our time with int64 indices, as PyTorch has. Otherwise ours are int32.
WIDE = f"{OURS} int64"
# A call of this many µs varies little, so it is repeated less.
_LONG_CALL, _FEWER_REPEATS = 1000, 3
# The latest CUDA graph stays alive, so that the next can reuse its memory pool.
_last_graph: list[Any] = []


@cache
def _cache_filler() -> Any:
    return torch.empty(256 * M, dtype=torch.uint8, device="cuda")


@cache
def _capture_stream() -> Any:
    return torch.cuda.Stream()


def _captured(work: Callable[[], Any]) -> Callable[[], Any]:
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    # torch.cuda.graph() would also empty the allocator's cache, which takes longer than most rows.
    with torch.cuda.stream(_capture_stream()):
        graph.capture_begin(pool=_last_graph[0].pool() if _last_graph else None)
        work()
        graph.capture_end()
    _last_graph[:] = [graph]
    return lambda: graph.replay()


def _replays(work: Callable[[], Any], count: int) -> list[float]:
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
    for start, end in events:
        _cache_filler().zero_()
        start.record()
        work()
        end.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) * 1e3 for start, end in events]


def device_time(work: Callable[[], Any], capture: bool = True) -> float:
    work()
    replay = _captured(work) if capture else work
    times = _replays(replay, _FEWER_REPEATS)
    if min(times) < _LONG_CALL:
        times += _replays(replay, REPEATS - _FEWER_REPEATS)
    return statistics.median(times)


def release_memory() -> None:
    _last_graph.clear()
    torch.cuda.empty_cache()


def make_room() -> None:
    """Release memory only when it runs short, because that is slow."""
    if torch.cuda.memory_reserved() > torch.cuda.mem_get_info()[0]:
        release_memory()


def over_best_peer(times: dict[str, float]) -> float:
    """Return the best peer's time over ours. PyTorch is compared with our time for int64 indices."""
    return min(
        time / (times.get(WIDE, times[OURS]) if who == "PyTorch" else times[OURS])
        for who, time in times.items()
        if who not in (OURS, WIDE, "memory floor", "empty launch")
    )


@cache
def copy_bandwidth() -> float:
    """Return the bytes read plus written per microsecond."""
    source = torch.randint(255, (1024 * M,), dtype=torch.uint8, device="cuda")
    return (
        2 * int(source.numel()) / device_time(partial(torch.empty_like(source).copy_, source), capture=False)
    )


def signed(x: Any) -> Any:
    return x.view(getattr(torch, f"int{8 * x.itemsize}"))


def device_data(workload: Workload, distribution: str = USUAL, seed: int = 0) -> Any:
    """As `make_data`, but generated on the device: the largest inputs would take the host minutes.

    Unsigned keys are drawn as signed ones, for which PyTorch has more operations.
    """
    torch.manual_seed(seed)
    dtype = getattr(torch, workload.dtype.removeprefix("u"))
    shape = (workload.count // workload.length, workload.length)
    scale = 1 if dtype.is_floating_point else 1e6
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)

    def normal(size: tuple[int, ...] = shape) -> Any:
        return torch.randn(size, dtype=torch.float64 if dtype.itemsize == 8 else torch.float32, device="cuda")

    def usual(size: tuple[int, ...] = shape) -> Any:
        if dtype.is_floating_point:
            return normal(size).to(dtype)
        return torch.empty(size, dtype=dtype, device="cuda").random_(limits.min, None)

    if distribution == "heavy tails":
        x = (normal().cauchy_() * scale).clamp_(limits.min, limits.max)
    elif distribution in ("16 values", "all equal"):
        x = usual((16,))[torch.randint(16 if distribution == "16 values" else 1, shape, device="cuda")]
    elif distribution == "narrow":
        x = (1 + 1e-6 * normal()) * scale
    elif distribution == "widened bf16":
        x = (normal() * scale).bfloat16()
    elif distribution == "outlier":
        x = (normal() * scale).to(dtype)
        x[range(shape[0]), torch.randint(shape[1], shape[:1])] = min(1e30, limits.max // 2)
    else:
        x = usual()
    unsigned = workload.dtype.startswith("u")
    if distribution == "90% lowest":
        lowest = -torch.inf if dtype.is_floating_point else 0 if unsigned else limits.min
        x.masked_fill_(torch.rand(shape, device="cuda") < 0.9, lowest)
    if distribution in ("sorted", "reversed"):
        x = x.sort(descending=distribution == "reversed").values
        x = x ^ limits.min if unsigned else x
    x = x.to(dtype).view(getattr(torch, workload.dtype))
    return x.T.contiguous() if workload.axis == 0 else x.view(workload.shape)


def device_logits(workload: Workload, distribution: str = USUAL) -> tuple[Any, Any]:
    """Return logits, and a uniform number for each row."""
    return device_data(workload, distribution) * LOGIT_SCALE, torch.rand(workload.shape[0], device="cuda")


def device_inputs(workload: Composed) -> list[Any]:
    """As `Composed.inputs`, but generated on the device."""
    if workload.operation == "searchsorted":
        sought = Workload((*workload.shape[:-1], workload.size), workload.dtype)
        return [device_data(workload).sort().values, device_data(sought, seed=1)]
    x = device_data(workload)
    return [x.random_(workload.size) if workload.size else x]
