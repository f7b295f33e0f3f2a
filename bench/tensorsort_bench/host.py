"""Timing on the CPU: the best of 5, including the result's allocation."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import tensorsort as ts
from numpy.typing import NDArray

from tensorsort_bench.results import OURS, Contenders, Target

REPEATS = 5
UNIT = "ns per element"


@contextmanager
def threads(count: int) -> Iterator[None]:
    libraries = [ts, import_module("torch")] if find_spec("torch") else [ts]
    before = [library.get_num_threads() for library in libraries]
    for library in libraries:
        library.set_num_threads(count)
    try:
        yield
    finally:
        for library, previous in zip(libraries, before, strict=True):
            library.set_num_threads(previous)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_times(contenders: Contenders, count: int, first: dict[str, float]) -> dict[str, float]:
    """Run the contenders in turn. A peer that takes twice the best peer's time is not run again."""
    best = {who: first.get(who) or timed(work)[0] for who, work in contenders.items()}
    for _ in range(REPEATS - 1):
        cutoff = 2 * min((seconds for who, seconds in best.items() if who != OURS), default=0)
        for who, work in contenders.items():
            if who == OURS or best[who] <= cutoff:
                best[who] = min(best[who], timed(work)[0])
    return {who: seconds * 1e9 / count for who, seconds in best.items()}


def as_tensor(x: NDArray[Any]) -> Any:
    torch = import_module("torch")
    return torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))


def speedup(times: dict[str, float], at_least: float | None) -> Target:
    return Target(
        "best peer", min(t for who, t in times.items() if who != OURS) / times[OURS], at_least=at_least
    )
