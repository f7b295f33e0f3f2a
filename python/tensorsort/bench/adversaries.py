"""Inputs built against each of the CPU's guesses. Their time per element must not grow with their length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tensorsort as ts
from tensorsort.bench.growth import FACTOR, MAX_GROWTH
from tensorsort.bench.host import UNIT, best_times, threads
from tensorsort.bench.results import OURS, Result, Target, require_equal
from tensorsort.bench.workloads import M, Workload, make_data

Array = NDArray[Any]

BATCH_ELEMENTS = 2 * M
TOP_K, TOP_P = 50, 0.9


def _bits(length: int, width: int) -> Array:
    return np.random.default_rng(width).integers(2**width, size=length, dtype=np.uint64)


def _nested(length: int) -> Array:
    """One outlier at each scale, so that the others tie however often their range is narrowed."""
    row = _bits(length, 10)
    row[:53] = 2 ** np.arange(11, 64, dtype=np.uint64)
    return row


def _bad_pivots(length: int) -> Array:
    """The places that quicksort samples get the smallest values left, level after level."""
    row, remaining = _bits(length, 63) + np.uint64(length), np.arange(length)
    for level in range(40):
        gap = (len(remaining) // 16 - 1) | 1
        sampled = remaining[gap // 2 :: gap][:16]
        row[sampled] = np.minimum(row[sampled], 16 * level + np.arange(16, dtype=np.uint64))
        remaining = remaining[row[remaining] > np.sort(row[sampled])[7]]
    return row


def _misleading_sample(length: int) -> Array:
    """The sample sees a wide range, and all else lies in one cell of it, and of the next, and so on."""
    row = _nested(length)
    row[(np.arange(1024, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> 8) % length] = _bits(1024, 64)
    return row


def _late_strays(length: int) -> Array:
    """Few values, until a tally is nearly done."""
    return np.where(np.arange(length) < 0.82 * length, _bits(length, 4), _bits(length, 64))


def _sorted_but_the_last(length: int) -> Array:
    return np.roll(np.sort(_bits(length, 64)), -1)


def _ties_in_every_group(length: int) -> Array:
    """Too few groups beat the limit for it to tighten, and all the others reach it."""
    row = _bits(length, 60)
    row[::17] = 2**61
    row[1 - TOP_K :] = 2**62
    return row


def _logits_at_every_scale(length: int) -> Array:
    """Halving their range drops one token at a time."""
    row = _bits(length, 4).astype(np.uint32)
    row[:26] = 2 ** np.arange(4, 30)
    return row.view(np.float32)


def _argsort(x: Array) -> tuple[Callable[[], Array], Array]:
    return partial(ts.argsort, x), np.argsort(x, kind="stable")


def _sort(x: Array) -> tuple[Callable[[], Array], Array]:
    return partial(ts.sort, x), np.sort(x)


def _topk(x: Array) -> tuple[Callable[[], Array], Array]:
    return lambda: ts.topk(x, TOP_K).indices, np.argsort(~x, kind="stable")[:, :TOP_K]


def _kthvalue(x: Array) -> tuple[Callable[[], Array], Array]:
    middle = x.shape[1] // 2
    return lambda: ts.kthvalue(x, middle + 1).values, np.sort(x)[:, middle]


def _sample(x: Array) -> tuple[Callable[[], Array], Array]:
    """A uniform number of 0 draws the first token kept."""
    first_kept = np.isfinite(ts.filter_logits(x, top_p=TOP_P)).argmax(1)
    return partial(ts.sample, x, np.zeros(len(x)), top_p=TOP_P), first_kept


@dataclass(frozen=True)
class Adversary:
    guess: str
    make_row: Callable[[int], Array]
    length: int
    operation: Callable[[Array], tuple[Callable[[], Array], Array]] = _argsort

    @property
    def name(self) -> str:
        return f"{self.operation.__name__[1:]}, against {self.guess}"


ADVERSARIES = [
    Adversary("truncated keys", _nested, 200),
    Adversary("the pivots", _bad_pivots, 50_000),
    Adversary("a long row's sample", _misleading_sample, 2 * M),
    Adversary("the check for order", _sorted_but_the_last, 2 * M),
    Adversary("the tally", _late_strays, 2 * M, _sort),
    Adversary("a long row's sample", _misleading_sample, 2 * M, _kthvalue),
    Adversary("the minima", _ties_in_every_group, 100_000, _topk),
    Adversary("halving", _logits_at_every_scale, 100_000, _sample),
]


def _time(adversary: Adversary, x: Array) -> float:
    work, expected = adversary.operation(x)
    with threads(1):
        require_equal(np.array_equal(work(), expected), adversary.name)
        return best_times({OURS: work}, x.size, {})[OURS]


def measure(adversary: Adversary) -> Iterator[Result]:
    short, long = (
        np.tile(adversary.make_row(length), (max(BATCH_ELEMENTS // length, 1), 1))
        for length in (adversary.length, FACTOR * adversary.length)
    )
    usual = make_data(Workload(long.shape, long.dtype.name))
    times = {"1x": _time(adversary, short), "10x": _time(adversary, long), "usual": _time(adversary, usual)}
    targets = [
        Target("time per element", times["10x"] / times["1x"], at_most=MAX_GROWTH),
        Target("usual time", times["10x"] / times["usual"]),
    ]
    yield Result("CPU on inputs built against it", adversary.name, UNIT, times, targets)
