"""The CUDA sections for ten times the size, and for adversarial inputs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from tensorsort_bench.adversaries import Adversary, against
from tensorsort_bench.device import device_time, release_memory
from tensorsort_bench.gpu_calls import call_of
from tensorsort_bench.growth import FACTOR, MIN_BYTES, Cost, grown, growth
from tensorsort_bench.results import Result
from tensorsort_bench.workloads import USUAL, M, Row

UNIT = "ps per element"
# Larger calls are timed without a CUDA graph, which would hold their memory; their launch cost is negligible.
_MAX_CAPTURED = 256 * M
# The rows have int32 indices.
_MAX_LENGTH = 2**31 - 1


def _cost(row: Row) -> tuple[Cost, int]:
    """Also return the most memory in use at once."""
    release_memory()
    torch.cuda.reset_peak_memory_stats()
    operation, inputs = call_of(row, USUAL)
    making_data, before = torch.cuda.max_memory_allocated(), torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    operation(*inputs)
    peak = torch.cuda.max_memory_allocated()
    count = inputs[-1 if row.operation == "searchsorted" else 0].numel() ** (
        2 if row.operation == "diag" else 1
    )
    time = device_time(partial(operation, *inputs), count < _MAX_CAPTURED and row.operation != "unique")
    return Cost(time * 1e6 / count, max(peak - before, MIN_BYTES) / count), max(making_data, peak)


def measure(row: Row) -> Iterator[Result]:
    before, peak = _cost(row)
    most_that_fits = int(0.8 * torch.cuda.mem_get_info()[1]) // peak
    factor = max(min(FACTOR, most_that_fits, _MAX_LENGTH // row.workload.length), 1)
    yield growth("CUDA", row, UNIT, factor, before, _cost(grown(row, factor))[0])


def _time(work: Callable[[], Any], count: int) -> float:
    release_memory()
    return device_time(work) * 1e6 / count


def adversaries(adversary: Adversary) -> Iterator[Result]:
    yield against("CUDA", adversary, UNIT, 64 * M, lambda x: torch.from_numpy(x).cuda(), _time)
