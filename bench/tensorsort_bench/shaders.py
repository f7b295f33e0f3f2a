"""The Vulkan and WebGPU sections: each GPU row beside our own CUDA time, on the same card.

The call is given host data. The back end times its dispatches alone, with the device's timestamps and L2
flushed; the median of 11.
"""

import ctypes
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tensorsort import _native

from tensorsort_bench.device import REPEATS, UNIT, device_time, make_room, signed
from tensorsort_bench.gpu_calls import call_of
from tensorsort_bench.results import OURS, TITLES, Result, Target, against_usual, require_equal
from tensorsort_bench.workloads import DISTRIBUTIONS, USUAL, Row

_MAX_OVER_CUDA = {
    "short sorts": {"vulkan": 1.25, "webgpu": 1.75},
    "long sorts": {"vulkan": 1.4, "webgpu": 2.0},
    "selection": {"vulkan": 1.5, "webgpu": 2.5},
    "others": {"vulkan": 1.5, "webgpu": 3.0},
}
_LONGEST_SHORT_ROW = 4096
# Workgroups cannot wait for each other, so a long scan reads its input twice; CUDA's reads it once.
_MAX_VULKAN_SCAN_OVER_CUDA = 2.0
_Report = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_double)


def timed(backend: str, work: Callable[[], Any]) -> tuple[Any, Counter[str]]:
    """Return the result, and the µs of the whole call and of each kernel."""
    directory = os.environ.get("TENSORSORT_BACKEND_DIR") or Path(_native.__file__).parent
    library = ctypes.CDLL(str(Path(directory, f"libtensorsort_{backend}.so")))
    times: Counter[str] = Counter()
    report = _Report(
        lambda kernel, seconds: times.update({kernel.decode() if kernel else OURS: seconds * 1e6})
    )
    library.tensorsort_time_plans(REPEATS, report)
    try:
        return work(), times
    finally:
        library.tensorsort_time_plans(0, None)


def agree(ours: Any, cudas: Any) -> bool:
    if isinstance(ours, tuple):
        return all(map(agree, ours, cudas))
    return bool(torch.equal(signed(ours).cuda(), signed(cudas).cuda()))


def _max_over_cuda(row: Row) -> float:
    if (row.backend, row.operation) == ("vulkan", "scan"):
        return _MAX_VULKAN_SCAN_OVER_CUDA
    kind = "selection" if row.operation in ("topk", "sample") else "others"
    if row.operation.startswith("sort"):
        kind = "short sorts" if row.workload.length <= _LONGEST_SHORT_ROW else "long sorts"
    return _MAX_OVER_CUDA[kind][row.backend]


def _measure(row: Row, distribution: str) -> Result:
    operation, inputs = call_of(row, distribution)
    on_host = [x.cpu() for x in inputs]
    result, by_kernel = timed(row.backend, partial(operation, *on_host, backend=row.backend))
    require_equal(agree(result, operation(*inputs)), f"{row.backend} on {row.name}")
    times = {OURS: float(by_kernel.pop(OURS)), "CUDA": device_time(partial(operation, *inputs))}
    bound = _max_over_cuda(row)
    target = Target(
        "CUDA's time", times[OURS] / times["CUDA"], at_most=bound if distribution == USUAL else None
    )
    make_room()
    return Result(TITLES[row.backend], row.name, UNIT, times | dict(by_kernel), [target], distribution)


def beside_cuda(row: Row) -> Iterator[Result]:
    yield _measure(row, USUAL)


def distributions(row: Row) -> Iterator[Result]:
    return against_usual(_measure(row, distribution) for distribution in DISTRIBUTIONS)
