"""What the tasks of the sample sort compute. A run is one sorted chunk.

An element's place is its rank in its run, plus where the run's chunk starts. Among equal keys, places are in
the order of the input, so no two (key, place) pairs tie.
"""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tensorsort as ts

Keys = NDArray[Any]
Integers = NDArray[np.int64]


class Order(NamedTuple):
    descending: bool
    nan: Any


class Run(NamedTuple):
    keys: Keys
    indices: NDArray[np.int32] | None  # Within the chunk.


class Sample(NamedTuple):
    keys: Keys
    places: Integers


class Splitters(NamedTuple):
    """Two for each chunk of the result: all of it lies after the first, up to and including the second."""

    sample: Sample
    is_first: NDArray[np.bool_]  # It lies before every element.
    is_last: NDArray[np.bool_]


class Stretches(NamedTuple):
    """What some runs hold of some neighbouring chunks of the result, back to back."""

    starts: Integers  # Of each run's chunk.
    cuts: Integers  # For each run and each of those chunks, the first rank and the end.
    keys: Keys
    indices: NDArray[np.int32] | None


def sort_chunk(block: Keys, order: Order, with_indices: bool) -> Run:
    if with_indices:
        return Run(*ts.sort_with_indices(block, None, index_dtype="int32", **order._asdict()))
    return Run(ts.sort(block, None, **order._asdict()), None)


def take_sample(run: Run, start: int, stride: int) -> Sample:
    ranks = np.arange(stride - 1, len(run.keys), stride)
    return Sample(run.keys[ranks], start + ranks)


def merge_samples(samples: list[Sample], thinning: int, order: Order) -> Sample:
    merged = ts.sort_pairs(*map(np.concatenate, zip(*samples, strict=True)), **order._asdict())
    return Sample(*(column[thinning - 1 :: thinning].copy() for column in merged))


def choose_splitters(sample: Sample, picks: Integers) -> Splitters:
    within = picks.clip(0, len(sample.keys) - 1)
    return Splitters(Sample(sample.keys[within], sample.places[within]), picks < 0, picks > within)


def find_cuts(run: Run, start: int, splitters: Splitters, order: Order) -> Integers:
    """Count the elements up to each splitter. Sorting pairs is the one comparison that knows every order."""
    keys, places = splitters.sample
    length = len(run.keys)
    count = np.zeros(keys.shape, np.int64)
    for bit in reversed(range(length.bit_length())):
        probe = count + (1 << bit) - 1
        own = run.keys[np.minimum(probe, length - 1)]
        leads = start + probe <= places
        pair = np.stack([np.where(leads, own, keys), np.where(leads, keys, own)], -1)
        stays_first = ts.argsort(pair, **order._asdict())[..., 0] == 0
        count += (probe < length) * (stays_first == leads) << bit
    return np.where(splitters.is_first, 0, np.where(splitters.is_last, length, count))


def _joined(parts: list[Any]) -> Any:
    return None if parts[0] is None else np.concatenate(parts)


def _slices(stretches: Stretches, first: int, end: int) -> list[tuple[Any, Any]]:
    held, wanted = stretches.cuts[:, [0, -1], [0, 1]], stretches.cuts[:, [first, end - 1], [0, 1]]
    origins = np.cumsum(held[:, 1] - held[:, 0]) - held[:, 1]
    indices = stretches.indices
    return [
        (stretches.keys[low:high], None if indices is None else indices[low:high])
        for low, high in (wanted + origins[:, None]).tolist()
    ]


def narrow(stretches: Stretches, first: int, end: int) -> Stretches:
    """Copy the part for these of its chunks."""
    keys, indices = map(list, zip(*_slices(stretches, first, end), strict=True))
    return Stretches(stretches.starts, stretches.cuts[:, first:end].copy(), _joined(keys), _joined(indices))


def cut(run: Run, start: int, cuts: Integers, first: int, end: int) -> Stretches:
    return narrow(Stretches(np.array([start]), cuts[None], *run), first, end)


def await_all(_: list[Stretches]) -> None:
    """Only orders other tasks."""


def join(parts: list[Stretches], _: list[None]) -> Stretches:
    return Stretches(*(_joined(list(field)) for field in zip(*parts, strict=True)))


def merge(
    parts: list[Stretches], _: list[None], first_rank: int, shape: tuple[int, ...], order: Order
) -> tuple[Any, Any]:
    """Return one chunk of the result: its values, and its indices or None."""
    starts = np.concatenate([part.starts for part in parts])
    slices = [one for part in parts for one in _slices(part, 0, 1)]
    in_input_order = starts.argsort().tolist()
    keys = np.concatenate([slices[run][0] for run in in_input_order])
    indices = None
    if parts[0].indices is None:
        ts.sort(keys, out=keys, **order._asdict())
    else:
        indices = np.empty(len(keys), np.int64)
        ends = accumulate(len(slices[run][1]) for run in in_input_order)
        for run, end in zip(in_input_order, ends, strict=True):
            np.add(slices[run][1], starts[run : run + 1], out=indices[end - len(slices[run][1]) : end])
        ts.sort_pairs(keys, indices, out=(keys, indices), **order._asdict())
    spare = first_rank - sum(int(part.cuts[:, 0, 0].sum()) for part in parts)
    wanted = slice(spare, spare + shape[-1])
    return keys[wanted].reshape(shape), None if indices is None else indices[wanted].reshape(shape)
