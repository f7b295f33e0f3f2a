"""Adversarial inputs. Each defeats one of tensorsort's heuristics, so that its exact fallback has to run.

The target is that a fallback's time per element does not grow with the row's length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import tensorsort as ts
from numpy.typing import NDArray

from tensorsort_bench.growth import FACTOR, MAX_GROWTH
from tensorsort_bench.results import Result, Target, require_equal
from tensorsort_bench.workloads import LOGIT_SCALE, M, Workload, make_data

Array = NDArray[Any]
Work = Callable[[], Any]
# Moves an array to the back end's device.
Place = Callable[[Array], Any]

TOP_K, MANY, TOP_P = 50, 2048, 0.9


def _bits(length: int, width: int) -> Array:
    return np.random.default_rng(width).integers(2**width, size=length, dtype=np.uint64)


def _nested(length: int) -> Array:
    """Small keys, and one outlier at each power of two: however often the range is narrowed, top bits tie."""
    row = _bits(length, 10)
    row[:53] = 2 ** np.arange(11, 64, dtype=np.uint64)
    return row


def _bad_pivots(length: int) -> Array:
    """At every level, the positions that quicksort samples for its pivot hold the smallest remaining keys."""
    row, remaining = _bits(length, 63) + np.uint64(length), np.arange(length)
    for level in range(40):
        gap = (len(remaining) // 16 - 1) | 1
        sampled = remaining[gap // 2 :: gap][:16]
        row[sampled] = np.minimum(row[sampled], 16 * level + np.arange(16, dtype=np.uint64))
        remaining = remaining[row[remaining] > np.sort(row[sampled])[7]]
    return row


def _misleading_sample(length: int) -> Array:
    """The sampled keys span the whole range, and all the others fall into one bucket, at every level."""
    row = _nested(length)
    row[(np.arange(1024, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> 8) % length] = _bits(1024, 64)
    return row


def _distinct_keys_at_the_end(length: int) -> Array:
    """Few distinct keys, until counting them in a hash table is nearly done; then random ones."""
    return np.where(np.arange(length) < 0.82 * length, _bits(length, 4), _bits(length, 64))


def _sorted_but_the_last(length: int) -> Array:
    return np.roll(np.sort(_bits(length, 64)), -1)


def _ties_in_every_group(length: int) -> Array:
    """Every group of neighbouring keys ties with top-k's threshold, and too few beat it for it to tighten."""
    row = _bits(length, 60)
    row[::17] = 2**61
    row[1 - TOP_K :] = 2**62
    return row


def _logits_at_every_scale(length: int) -> Array:
    """Bisecting their range, in search of top-p's cutoff, drops only one token in each step."""
    row = _bits(length, 4).astype(np.uint32)
    row[:26] = 2 ** np.arange(4, 30)
    return row.view(np.float32)


def _zeros_where_sampled(length: int) -> Array:
    """The GPU's sample sort draws only zeros, at any sample size, so all other keys share a bucket."""
    row = _bits(length, 63) + np.uint64(1)
    for strata in 2 ** np.arange(13):
        hashes = np.arange(1, strata + 1, dtype=np.uint32) * np.uint32(0x9E3779B9)
        hashes = (hashes ^ hashes >> 15) * np.uint32(0x85EBCA6B)
        spots = (hashes ^ hashes >> 13).astype(np.int64) * (length // strata - 1) >> 32
        sampled = np.arange(strata) * length // strata + spots
        row[sampled] = row[sampled + 1] = 0
    return row


def _stripes(length: int) -> Array:
    """The largest keys fill every eighth run of eight, which misleads an evenly spaced sample."""
    return (_bits(length, 31) >> np.where(np.arange(length) // 8 % 8, 16, 0).astype(np.uint64)).astype(
        np.uint32
    )


def _flat_logits(length: int) -> Array:
    """Top-p keeps more tokens than fit in the GPU's list of candidates."""
    return (_bits(length, 20) / 2**22).astype(np.float32)


# Each of these returns the call to time, and its expected result for the first row.
def _argsort(x: Array, place: Place) -> tuple[Work, Array]:
    return partial(ts.argsort, place(x)), np.argsort(x[0], kind="stable")


def _sort(x: Array, place: Place) -> tuple[Work, Array]:
    return partial(ts.sort, place(x)), np.sort(x[0])


def _topk(x: Array, place: Place, k: int = TOP_K) -> tuple[Work, Array]:
    placed = place(x)
    return lambda: ts.topk(placed, k).indices, np.argsort(~x[0], kind="stable")[:k]


def _topk_of_many(x: Array, place: Place) -> tuple[Work, Array]:
    return _topk(x, place, MANY)


def _kthvalue(x: Array, place: Place) -> tuple[Work, Array]:
    placed, middle = place(x), x.shape[1] // 2
    return lambda: ts.kthvalue(placed, middle + 1).values, np.sort(x[0])[middle]


def _sample(x: Array, place: Place) -> tuple[Work, Array]:
    """A uniform number of 0 draws the first token kept."""
    first_kept = np.isfinite(ts.filter_logits(x[0], top_p=TOP_P)).argmax()
    return partial(ts.sample, place(x), place(np.zeros(len(x))), top_p=TOP_P), np.asarray(first_kept)


@dataclass(frozen=True)
class Adversary:
    heuristic: str
    make_row: Callable[[int], Array]
    length: int
    operation: Callable[[Array, Place], tuple[Work, Array]] = _argsort

    @property
    def name(self) -> str:
        return f"{self.operation.__name__[1:].replace('_', ' ')}, against {self.heuristic}"


ON_CPU = [
    Adversary("truncated keys", _nested, 200),
    Adversary("quicksort's pivots", _bad_pivots, 50_000),
    Adversary("the sampled bucket bounds", _misleading_sample, 2 * M),
    Adversary("the test for sorted input", _sorted_but_the_last, 2 * M),
    Adversary("the hash count", _distinct_keys_at_the_end, 2 * M, _sort),
    Adversary("the sampled pivots", _misleading_sample, 2 * M, _kthvalue),
    Adversary("the threshold filter", _ties_in_every_group, 100_000, _topk),
    Adversary("the bisection for top-p", _logits_at_every_scale, 100_000, _sample),
]
ON_GPU = [
    Adversary("truncated keys", _nested, 100),
    Adversary("the bucket sort", _nested, 1600),
    Adversary("the sampled splitters", _zeros_where_sampled, M),
    Adversary("the sampled threshold", _stripes, 32_768, _topk_of_many),
    Adversary("the list of candidates", _flat_logits, 20_000, _sample),
]


def against(
    device: str,
    adversary: Adversary,
    unit: str,
    batch_elements: int,
    place: Place,
    time: Callable[[Work, int], float],
) -> Result:
    def checked_time(x: Array) -> float:
        work, expected = adversary.operation(x, place)
        first = work()[0]
        require_equal(
            np.array_equal(first.cpu() if hasattr(first, "cpu") else first, expected), adversary.name
        )
        return time(work, x.size)

    short, long = (
        np.tile(adversary.make_row(length), (max(batch_elements // length, 1), 1))
        for length in (adversary.length, FACTOR * adversary.length)
    )
    usual = make_data(Workload(long.shape, long.dtype.name))
    if adversary.operation is _sample:
        # Unscaled logits are so flat that they would take the fallback too.
        usual *= LOGIT_SCALE
    times = {"1x": checked_time(short), "10x": checked_time(long), "usual": checked_time(usual)}
    targets = [
        Target("time per element", times["10x"] / times["1x"], at_most=MAX_GROWTH),
        Target("time on usual data", times["10x"] / times["usual"]),
    ]
    return Result(f"{device} on adversarial inputs", adversary.name, unit, times, targets)
