"""The CUDA sections for rows."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import tensorsort as ts
import torch

from tensorsort_bench import peers
from tensorsort_bench.device import (
    REPEATS,
    UNIT,
    WIDE,
    copy_bandwidth,
    device_data,
    device_time,
    make_room,
    over_best_peer,
)
from tensorsort_bench.results import OURS, Result, Target, against_usual, length_step, require_equal
from tensorsort_bench.workloads import DISTRIBUTIONS, GPU_LONG_ROWS, USUAL, M, Workload

BLOCK_ROWS, LONG_ROWS = "CUDA sort_with_indices, rows that fit a block", "CUDA sort_with_indices, long rows"


def compare(workload: Workload, distribution: str = USUAL, with_peers: bool = True) -> dict[str, float]:
    """Check each contender against PyTorch's stable sort, then time it."""
    x, axis = device_data(workload, distribution), workload.axis
    reference = partial(torch.sort, x, dim=axis, stable=True)
    expected = reference()
    values, indices = torch.empty_like(x), torch.empty_like(x, dtype=torch.int32)

    def checked_time(who: str, work: Callable[[], Any], written: Any, capture: bool = True) -> float:
        values.zero_()
        written.fill_(-1)
        work()
        equal = torch.equal(values, expected.values) and bool((written == expected.indices).all())
        require_equal(equal, f"{who} on {workload.name}")
        return device_time(work, capture)

    times = {OURS: checked_time(OURS, partial(ts.sort_with_indices, x, axis, out=(values, indices)), indices)}
    if not with_peers:
        return times
    wide = torch.empty_like(expected.indices)
    times[WIDE] = checked_time(WIDE, partial(ts.sort_with_indices, x, axis, out=(values, wide)), wide)
    times["PyTorch"] = device_time(reference)
    if x.dtype not in peers.ROW_TYPES:
        return times
    # For a single row, CUB's right choice is its radix sort, which is what PyTorch calls.
    if axis == -1 and workload.shape[0] > 1:
        # CUB's segmented sort synchronises, so no CUDA graph can capture it.
        times["CUB"] = checked_time("CUB", peers.cub_rows(x, values, indices), indices, capture=False)
    if axis == -1 and workload.length <= peers.MAX_BITONIC_LENGTH:
        times["bitonic"] = checked_time("bitonic", peers.bitonic(x, values, indices), indices)
    return times


def _speedup(times: dict[str, float], at_least: float = 1) -> Target:
    return Target("best peer", over_best_peer(times), at_least)


def block_rows(workload: Workload) -> Iterator[Result]:
    times = compare(workload)
    times["memory floor"] = (
        workload.count * (2 * getattr(torch, workload.dtype).itemsize + 4) / copy_bandwidth()
    )
    targets = [
        Target("memory floor", times[OURS] / times["memory floor"], at_most=workload.max_over_floor),
        _speedup(times),
    ]
    yield Result(BLOCK_ROWS, workload.name, UNIT, times, targets)


def small_rows(workload: Workload) -> Iterator[Result]:
    times = compare(workload)
    times["empty launch"] = device_time(peers.empty_launch)
    targets = [Target("an empty launch", times[OURS] / times["empty launch"], at_most=1.6), _speedup(times)]
    yield Result(BLOCK_ROWS, workload.name, UNIT, times, targets)


def long_rows(workload: Workload) -> Iterator[Result]:
    times = compare(workload)
    yield Result(LONG_ROWS, workload.name, UNIT, times, [_speedup(times, workload.min_speedup)])
    make_room()


def distributions(workload: Workload) -> Iterator[Result]:
    def measure(distribution: str) -> Result:
        times = compare(workload, distribution)
        section = LONG_ROWS if workload in GPU_LONG_ROWS else BLOCK_ROWS
        return Result(section, workload.name, UNIT, times, [_speedup(times)], distribution)

    yield from against_usual(map(measure, DISTRIBUTIONS))
    make_room()


def lengths(length: int) -> Iterator[Result]:
    pair = [Workload((64 * M,)).with_length(n) for n in (length, length + 1)]
    times = (compare(workload, with_peers=False)[OURS] * 1e6 / workload.count for workload in pair)
    yield length_step("CUDA sort_with_indices by length", length, "ps per element", *times)


def take(workload: Workload) -> Iterator[Result]:
    x = device_data(workload)
    order = ts.argsort(x)
    ours, theirs = partial(ts.take_along_axis, x, order), partial(torch.gather, x, -1, order)
    require_equal(torch.equal(ours(), theirs()), f"take_along_axis of {workload.name}")
    times = {OURS: device_time(ours), "PyTorch": device_time(theirs)}
    yield Result(
        "CUDA take_along_axis",
        workload.name,
        UNIT,
        times,
        [Target("PyTorch", times["PyTorch"] / times[OURS], 1)],
    )


def eager_call(workload: Workload) -> Iterator[Result]:
    """Time the host alone: the batches are too short to fill the device's queue."""
    x, calls = device_data(workload), 200

    def host_time(work: Callable[[], Any]) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) / calls * 1e6

    contenders = {OURS: partial(ts.sort_with_indices, x), "PyTorch": partial(torch.sort, x)}
    times = {who: min(host_time(work) for _ in range(REPEATS)) for who, work in contenders.items()}
    target = Target("PyTorch's time", times[OURS] / times["PyTorch"], at_most=1)
    yield Result("Cost of a call", f"CUDA {workload.name}", "µs on the host", times, [target])
