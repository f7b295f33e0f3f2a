"""External multiway merge sort of one row that is too long for memory.

There is no heap: each step reads a window from every run, and merges the windows with one in-memory sort.
Every run has a regular sample, which forecasts how much of that run the next step needs.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tensorsort as ts
from tensorsort._external.disk_array import DiskArray, temporary_array

MAX_WAYS = 256

# Sorted keys, and their indices if those are wanted.
Piece = tuple[NDArray[Any], NDArray[Any] | None]
Positions = NDArray[np.int64]


class _Runs(ExitStack):
    """Sorted runs on disk, back to back, with every `stride`-th key as a sample. The last may be short."""

    def __init__(self, directory: str, length: int, stride: int) -> None:
        super().__init__()
        self.directory = directory
        self.length = length
        self.stride = stride
        self.total = 0
        self.arrays: dict[str, DiskArray] = {}

    @property
    def count(self) -> int:
        return -(-self.total // self.length)

    def _write(self, name: str, start: int, array: NDArray[Any]) -> None:
        if name not in self.arrays:
            self.arrays[name] = self.enter_context(temporary_array(self.directory, (), array.dtype))
        self.arrays[name].write(start, array)

    def extend(self, pieces: Iterable[Piece]) -> None:
        for keys, indices in pieces:
            self._write("keys", self.total, keys)
            self._write(
                "samples", -(-self.total // self.stride), keys[-self.total % self.stride :: self.stride]
            )
            if indices is not None:
                self._write("indices", self.total, indices)
            self.total += len(keys)

    def read(self, name: str, starts: Positions, ends: Positions) -> NDArray[Any]:
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return np.concatenate([self.arrays[name].read(start, end - start) for start, end in spans])


def _count_by_run(chosen: Positions, sizes: Positions) -> Positions:
    """`chosen` indexes a concatenation of parts with these sizes. Count how many fall into each part."""
    is_chosen = np.zeros(sizes.sum(), np.bool_)
    is_chosen[chosen] = True
    return np.array([np.count_nonzero(part) for part in np.split(is_chosen, sizes.cumsum()[:-1])], np.int64)


class Merger:
    """Merges runs into their first `keep` elements, holding at most `capacity` at a time."""

    def __init__(self, directory: str, capacity: int, keep: int, order: dict[str, Any]) -> None:
        self.directory = directory
        self.capacity = capacity
        self.keep = keep
        self.order = order
        # These keep a step's samples below `capacity`, and let it output at least 3/4 of the keys it reads.
        self.ways = min(max(math.isqrt(capacity) // 4, 2), MAX_WAYS)
        self.stride = max(capacity // (8 * self.ways), 1)

    def merged(self, sorted_chunks: Iterable[Piece]) -> Iterator[Piece]:
        """Each chunk but the last must have `min(capacity, keep)` elements."""
        with ExitStack() as stack:
            runs = stack.enter_context(_Runs(self.directory, min(self.capacity, self.keep), self.stride))
            runs.extend(sorted_chunks)
            while runs.count > self.ways:
                length = min(runs.length * self.ways, self.keep)
                longer = stack.enter_context(_Runs(self.directory, length, self.stride))
                for first in range(0, runs.count, self.ways):
                    longer.extend(self._merge(runs, first))
                runs.close()
                runs = longer
            yield from self._merge(runs, 0)

    def _merge(self, runs: _Runs, first: int) -> Iterator[Piece]:
        starts = np.arange(first, min(first + self.ways, runs.count), dtype=np.int64) * runs.length
        ends = np.minimum(starts + runs.length, runs.total)
        wanted = min(self.keep, int((ends - starts).sum()))
        while wanted:
            piece, taken = self._step(runs, starts, ends, wanted)
            yield piece
            starts += taken
            wanted -= int(taken.sum())

    def _window_ends(self, runs: _Runs, starts: Positions, ends: Positions) -> Positions:
        """Sort the runs' next samples, and end each run's window after its share of the leading ones."""
        count = max(self.capacity // self.stride - len(starts), 1)
        first = -(-starts // self.stride)
        end = np.minimum(-(-ends // self.stride), first + count)
        leading = ts.argsort(runs.read("samples", first, end), **self.order)[:count]
        window_ends: Positions = (first + _count_by_run(leading, end - first)) * self.stride + 1
        return np.minimum(window_ends, ends, out=window_ends)

    def _step(self, runs: _Runs, starts: Positions, ends: Positions, wanted: int) -> tuple[Piece, Positions]:
        """Return the next elements, and how many each run gave. A stable sort keeps ties in run order."""
        window_ends = self._window_ends(runs, starts, ends)
        sizes = window_ends - starts
        keys, order = ts.sort_with_indices(runs.read("keys", starts, window_ends), **self.order)
        # The order is final up to the first key that ends a window while its run has more on disk.
        has_unread = np.zeros(len(order), np.bool_)
        has_unread[sizes.cumsum()[window_ends < ends] - 1] = True
        final = int(has_unread[order].argmax()) + 1 if has_unread.any() else len(order)
        order = order[: min(final, wanted)]
        indices = runs.read("indices", starts, window_ends)[order] if "indices" in runs.arrays else None
        return (keys[: len(order)], indices), _count_by_run(order, sizes)
