"""The CUDA sections for whole arrays, segments, scans and diagonals."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import tensorsort as ts
import torch

from tensorsort_bench import peers
from tensorsort_bench.device import UNIT, copy_bandwidth, device_data, device_time, make_room, signed
from tensorsort_bench.results import OURS, Contenders, Result, Target, against_usual, require_equal
from tensorsort_bench.workloads import DISTRIBUTIONS, USUAL, WholeArray, Workload, pareto_offsets

# The target allows for distributions that happen to suit CUB.
_MIN_SPEEDUP_ON_OTHER_DATA = 0.9


def _checked_times(
    contenders: Contenders,
    written: list[Any],
    expected: list[Any],
    what: str,
    capture_cub: bool,
) -> dict[str, float]:
    times = {}
    for who, work in contenders.items():
        for result in written:
            signed(result).fill_(-1)
        work()
        require_equal(all(map(torch.equal, map(signed, written), map(signed, expected))), f"{who} on {what}")
        times[who] = device_time(work, capture=who == OURS or capture_cub)
    return times


def _whole_array(workload: WholeArray, distribution: str, at_least: float) -> Result:
    keys = device_data(workload, distribution)
    bits, end_bit = signed(keys), workload.end_bit or 8 * keys.itemsize
    order = torch.argsort(
        bits & (2**end_bit - 1) if workload.end_bit else bits ^ -(2 ** (end_bit - 1)), stable=True
    )
    keys_out = torch.empty_like(keys)
    contenders: Contenders
    if workload.payload:
        values = torch.arange(len(keys), dtype=torch.int32, device="cuda")
        out = (keys_out, torch.empty_like(values))
        ours = partial(ts.sort_pairs, keys, values, end_bit=end_bit, out=out)
        contenders = {OURS: ours, "CUB": peers.cub_radix(keys, values, out, end_bit)}
        times = _checked_times(contenders, [*out], [bits[order], order.int()], workload.name, True)
    else:
        contenders = {
            OURS: partial(ts.sort_keys, keys, end_bit=end_bit, out=keys_out),
            "CUB": peers.cub_radix(keys, None, (keys_out, None), end_bit),
        }
        times = _checked_times(contenders, [keys_out], [bits[order]], workload.name, True)
    target = Target("CUB", times["CUB"] / times[OURS], at_least)
    return Result("CUDA sort_keys and sort_pairs", workload.name, UNIT, times, [target], distribution)


def whole_arrays(workload: WholeArray) -> Iterator[Result]:
    yield _whole_array(workload, USUAL, workload.min_speedup)
    make_room()


def array_distributions(workload: WholeArray) -> Iterator[Result]:
    def measure(distribution: str) -> Result:
        result = _whole_array(workload, distribution, _MIN_SPEEDUP_ON_OTHER_DATA)
        make_room()
        return result

    return against_usual(map(measure, DISTRIBUTIONS))


def _segments(workload: Workload, distribution: str, at_least: float) -> Result:
    offsets = torch.from_numpy(pareto_offsets(workload.count)).cuda()
    x = device_data(Workload((int(offsets[-1]),), workload.dtype), distribution)
    by_value = torch.argsort(x, stable=True)
    order = by_value[torch.argsort(torch.repeat_interleave(offsets.diff())[by_value], stable=True)]
    out = (torch.empty_like(x), torch.empty_like(x, dtype=torch.int32))
    positions = torch.arange(len(x), dtype=torch.int32, device="cuda")
    contenders: Contenders = {
        OURS: partial(ts.segmented_sort, x, offsets, out=out),
        "CUB": peers.cub_segments(x, offsets, positions, *out),
    }
    name = f"{workload.name} segments"
    times = _checked_times(contenders, [*out], [x[order], order.int()], name, False)
    target = Target("CUB", times["CUB"] / times[OURS], at_least)
    return Result("CUDA segmented_sort, Pareto lengths", name, UNIT, times, [target], distribution)


def segments(workload: Workload) -> Iterator[Result]:
    yield _segments(workload, USUAL, workload.min_speedup)


def segment_distributions(workload: Workload) -> Iterator[Result]:
    return against_usual(_segments(workload, distribution, 1) for distribution in DISTRIBUTIONS)


def scan(workload: Workload) -> Iterator[Result]:
    x, axis = device_data(workload), workload.axis
    sums = torch.empty_like(x)
    contenders: Contenders = {
        OURS: partial(ts.scan, x, axis, out=sums),
        "PyTorch": partial(torch.cumsum, x, axis, dtype=x.dtype, out=sums),
    }
    if x.is_floating_point():
        exact = torch.cumsum(x, axis, dtype=torch.float64)
        error = (contenders[OURS]() - exact).abs().max() / exact.abs().max()
        require_equal(bool(error < max(torch.finfo(x.dtype).eps, 1e-5)), f"scan of {workload.name}")
        times = {who: device_time(work) for who, work in contenders.items()}
    else:
        if x.dtype == torch.int32:
            contenders["CUB"] = peers.cub_scan(x, sums)
        times = _checked_times(
            contenders, [sums], [torch.cumsum(x, axis, dtype=x.dtype)], workload.name, True
        )
    best = min(time for who, time in times.items() if who != OURS)
    times["memory floor"] = 2 * x.nbytes / copy_bandwidth()
    yield Result(
        "CUDA scan",
        workload.name,
        UNIT,
        times,
        [Target("best peer", best / times[OURS], workload.min_speedup)],
    )
    make_room()


def diag(workload: Workload) -> Iterator[Result]:
    x = device_data(workload)
    require_equal(torch.equal(ts.diag(x), torch.diag(x)), f"diag of {workload.name}")
    times = {OURS: device_time(partial(ts.diag, x)), "PyTorch": device_time(partial(torch.diag, x))}
    times["memory floor"] = (len(x) + 1) * x.nbytes / copy_bandwidth()
    target = Target("memory floor", times[OURS] / times["memory floor"], at_most=workload.max_over_floor)
    yield Result("CUDA diag", workload.name, UNIT, times, [target])
