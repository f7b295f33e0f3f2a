"""What a call on host data costs with Vulkan and WebGPU: the first in a process, and a small one later."""

import os
import subprocess
import sys
import timeit
from collections.abc import Iterator
from functools import partial

import numpy as np
import tensorsort as ts

from tensorsort_bench.results import OURS, TITLES, Result, Target

_GOALS = {"first": 250, "small": 0.15}  # In ms.
_NO_DRIVER_CACHE = {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}
# A copy opens the device, with the smallest kernel.
_FIRST_SORT = """
import time, numpy as np, tensorsort as ts
x = np.random.default_rng(0).standard_normal({shape}, "f4")
ts.diagonal(np.eye(2, dtype="f4"), backend={backend!r})
start = time.perf_counter()
ts.sort_with_indices(x, index_dtype="int32", backend={backend!r})
print(1e3 * (time.perf_counter() - start))
"""


def measure(backend: str) -> Iterator[Result]:
    def result(kind: str, shape: tuple[int, ...], time: float) -> Result:
        name = f"{TITLES[backend]}, a {kind} sort of {list(shape)}"
        return Result(
            "Shaders on host data",
            name,
            "ms",
            {OURS: time},
            [Target("our goal", time / _GOALS[kind], at_most=1)],
        )

    for shape in [(32, 256), (32, 4096), (1_000_000,)]:
        command = [sys.executable, "-c", _FIRST_SORT.format(shape=shape, backend=backend)]
        yield result(
            "first", shape, float(subprocess.check_output(command, env=os.environ | _NO_DRIVER_CACHE))
        )
    call = partial(ts.sort, np.random.default_rng(0).standard_normal((32, 256), "f4"), backend=backend)
    yield result("small", (32, 256), min(timeit.repeat(call, number=50, repeat=5)) / 50 * 1e3)
