"""`tensorsort.torch` and `tensorsort.jax` on CUDA, beside the calls that they replace.

The figure is the wall time of each call in a loop, so the host's overhead counts too; the best of 11 loops.
"""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import tensorsort.torch as tst
import torch

from tensorsort_bench.device import REPEATS, UNIT, device_data
from tensorsort_bench.results import OURS, Result, Target, require_equal
from tensorsort_bench.workloads import TopK, Workload

_CALLS_IN_BATCH = 10


def _wall_time(work: Callable[[], Any], wait: Callable[[Any], Any]) -> float:
    def batch() -> float:
        start = time.perf_counter()
        for _ in range(_CALLS_IN_BATCH):
            result = work()
        wait(result)
        return time.perf_counter() - start

    return min(batch() for _ in range(REPEATS)) / _CALLS_IN_BATCH * 1e6


def _result(peer: str, workload: Workload, times: list[float]) -> Result:
    name = f"{'topk' if isinstance(workload, TopK) else 'sort'} {workload.name}"
    return Result(
        f"Inside {peer}", name, UNIT, {OURS: times[0], peer: times[1]}, [Target(peer, times[1] / times[0])]
    )


def _pytorch(workload: Workload, x: Any) -> Result:
    calls = [
        partial(owner.topk, x, workload.k)
        if isinstance(workload, TopK)
        else partial(owner.sort, x, stable=True)
        for owner in (tst, torch)
    ]
    require_equal(torch.equal(*(call().values for call in calls)), workload.name)
    return _result(
        "PyTorch", workload, [_wall_time(call, lambda _: torch.cuda.synchronize()) for call in calls]
    )


def _jax(workload: Workload, x: Any) -> Iterator[Result]:
    # JAX would otherwise take most of the device's memory from the other sections.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax, tsj = import_module("jax"), import_module("tensorsort.jax")
    if jax.default_backend() != "gpu":
        return
    array = jax.dlpack.from_dlpack(x)
    if isinstance(workload, TopK):
        functions = [partial(owner.top_k, k=workload.k) for owner in (tsj, jax.lax)]
    else:
        functions = [owner.argsort for owner in (tsj, jax.numpy)]
    calls = [partial(jax.jit(function), array) for function in functions]
    require_equal(np.array_equal(*(jax.tree.leaves(call())[0] for call in calls)), workload.name)
    yield _result("JAX", workload, [_wall_time(call, jax.block_until_ready) for call in calls])


def beside_their_own(workload: Workload) -> Iterator[Result]:
    x = device_data(workload)
    yield _pytorch(workload, x)
    if find_spec("jax"):
        yield from _jax(workload, x)
