"""What the tasks of the sample sort compute. A run is one sorted chunk.

An element's position is its rank in its run, plus the start of the run's chunk. Among equal keys, positions
follow the input's order, so (key, position) is unique and sorting by it is stable.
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
    positions: Integers


class Splitters(NamedTuple):
    """Two for each chunk of the result: its elements are all above the first, and at most the second."""

    sample: Sample
    is_first: NDArray[np.bool_]  # Where true, the splitter stands for minus infinity.
    is_last: NDArray[np.bool_]  # Likewise, for plus infinity.


class Slices(NamedTuple):
    """One slice from each of several runs, concatenated: what a range of result chunks needs of them."""

    starts: Integers  # Where each run's chunk starts in the row.
    cuts: Integers  # [run, result chunk]: the range of ranks in that run that the chunk needs.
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
    return Splitters(Sample(sample.keys[within], sample.positions[within]), picks < 0, picks > within)


def find_cuts(run: Run, start: int, splitters: Splitters, order: Order) -> Integers:
    """Binary search for each splitter in the run. Keys are compared by `argsort`, which knows NaN rules."""
    keys, positions = splitters.sample
    length = len(run.keys)
    count = np.zeros(keys.shape, np.int64)
    for bit in reversed(range(length.bit_length())):
        probe = count + (1 << bit) - 1
        own = run.keys[np.minimum(probe, length - 1)]
        leads = start + probe <= positions
        pair = np.stack([np.where(leads, own, keys), np.where(leads, keys, own)], -1)
        stays_first = ts.argsort(pair, **order._asdict())[..., 0] == 0
        count += (probe < length) * (stays_first == leads) << bit
    return np.where(splitters.is_first, 0, np.where(splitters.is_last, length, count))


def _joined(parts: list[Any]) -> Any:
    return None if parts[0] is None else np.concatenate(parts)


def _arrays(slices: Slices, first: int, end: int) -> list[tuple[Any, Any]]:
    held, wanted = slices.cuts[:, [0, -1], [0, 1]], slices.cuts[:, [first, end - 1], [0, 1]]
    origins = np.cumsum(held[:, 1] - held[:, 0]) - held[:, 1]
    indices = slices.indices
    return [
        (slices.keys[low:high], None if indices is None else indices[low:high])
        for low, high in (wanted + origins[:, None]).tolist()
    ]


def narrow(slices: Slices, first: int, end: int) -> Slices:
    """Copy what result chunks [first, end) need, counting from the first chunk that `slices` covers."""
    keys, indices = map(list, zip(*_arrays(slices, first, end), strict=True))
    return Slices(slices.starts, slices.cuts[:, first:end].copy(), _joined(keys), _joined(indices))


def cut(run: Run, start: int, cuts: Integers, first: int, end: int) -> Slices:
    return narrow(Slices(np.array([start]), cuts[None], *run), first, end)


def await_all(_: list[Slices]) -> None:
    """A barrier: it computes nothing, and is done once all of its inputs are."""


def join(parts: list[Slices], _: list[None]) -> Slices:
    return Slices(*(_joined(list(field)) for field in zip(*parts, strict=True)))


def merge(
    parts: list[Slices], _: list[None], first_rank: int, shape: tuple[int, ...], order: Order
) -> tuple[Any, Any]:
    """Return one chunk of the result: its values, and its indices or None."""
    starts = np.concatenate([part.starts for part in parts])
    slices = [one for part in parts for one in _arrays(part, 0, 1)]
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
    surplus = first_rank - sum(int(part.cuts[:, 0, 0].sum()) for part in parts)
    wanted = slice(surplus, surplus + shape[-1])
    return keys[wanted].reshape(shape), None if indices is None else indices[wanted].reshape(shape)
