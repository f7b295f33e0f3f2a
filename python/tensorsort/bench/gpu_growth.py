"""The CUDA sections for growth, and for inputs built against its guesses."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from tensorsort.bench.adversaries import Adversary, against
from tensorsort.bench.device import device_time, release_memory
from tensorsort.bench.gpu_calls import call_of
from tensorsort.bench.growth import FACTOR, MIN_BYTES, Cost, grown, growth
from tensorsort.bench.results import Result
from tensorsort.bench.workloads import USUAL, M, Row

UNIT = "ps per element"
# A graph keeps its memory, and a launch is nothing beside a call this large.
_MAX_CAPTURED = 256 * M
# The rows have int32 indices.
_MAX_LENGTH = 2**31 - 1


def _cost(row: Row) -> tuple[Cost, int]:
    """Also return the most memory in use at once."""
    release_memory()
    torch.cuda.reset_peak_memory_stats()
    operation, inputs = call_of(row, USUAL)
    drawing, before = torch.cuda.max_memory_allocated(), torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    operation(*inputs)
    peak = torch.cuda.max_memory_allocated()
    count = inputs[-1 if row.operation == "searchsorted" else 0].numel() ** (
        2 if row.operation == "diag" else 1
    )
    time = device_time(partial(operation, *inputs), count < _MAX_CAPTURED and row.operation != "unique")
    return Cost(time * 1e6 / count, max(peak - before, MIN_BYTES) / count), max(drawing, peak)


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
