"""The task graph of the sample sort, for rows that span chunks.

Each chunk is sorted. Regular samples of these runs bound every element's rank, so each chunk of the result
takes slightly more than it needs from each run, sorts that, and drops the rest. Its size is thus known
beforehand, and no data can unbalance it.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, count, pairwise
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import List, Task, TaskRef

from tensorsort.dask import _runs
from tensorsort.dask._runs import Order
from tensorsort.dask._threads import on_shared_cores

# More runs than this reach the result in several stages. Each stage moves the data once more, but the
# tasks no longer grow with the square of the chunks.
MAX_WAYS = 64
# A chunk of the result takes about one part in this many more than it needs, and at most two.
SPARE_SHARE = 32
SAMPLES_MERGED_AT_ONCE = 16

# Gives the task that copies, from one or more runs, the stretches for chunks [first, end) of the result.
Source = Callable[[int, int], TaskRef]


def _stages(items: int, ways: int) -> int:
    return next(stages for stages in count(1) if ways**stages >= items)


def _even_ranges(first: int, end: int, parts: int) -> Iterator[tuple[int, int]]:
    return pairwise(first + (end - first) * part // parts for part in range(parts + 1))


class Summary(NamedTuple):
    """Of the row, from (i + 1) * stride to `error` more than that lie up to element i of the sample."""

    sample: TaskRef
    stride: int
    error: int


class RowSort:
    def __init__(
        self,
        tasks: dict[Any, Task],
        token: str,
        sizes: Sequence[int],
        order: Order,
        with_indices: bool,
        peers: int,
    ) -> None:
        self.tasks = tasks
        self.token = token
        self.sizes = sizes
        self.starts = [0, *accumulate(sizes)]
        self.order = order
        self.with_indices = with_indices
        self.peers = peers

    def add_row(self, blocks: Sequence[Any], results: Sequence[Any], leading: tuple[int, ...]) -> None:
        """Each key in `results` becomes a pair of values and indices, with these axes in front."""
        runs = [
            self._add_sort("sort-chunk", _runs.sort_chunk, TaskRef(block), self.order, self.with_indices)
            for block in blocks
        ]
        splitters = self._splitters(self._summarise(runs))
        sources = [
            self._run_source(run, start, splitters) for run, start in zip(runs, self.starts, strict=False)
        ]
        for chunk, parts in enumerate(self._exchange(sources, 0, len(blocks))):
            shape = (*leading, self.sizes[chunk])
            self.tasks[results[chunk]] = Task(
                results[chunk],
                on_shared_cores,
                self.peers,
                _runs.merge,
                *parts,
                self.starts[chunk],
                shape,
                self.order,
            )

    def _add(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = (f"{name}-{self.token}", len(self.tasks))
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def _add_sort(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        return self._add(name, on_shared_cores, self.peers, function, *arguments)

    def _summarise(self, runs: list[TaskRef]) -> Summary:
        # Each level of the tree adds as much error as the others.
        allowed = self.sizes[0] // (SPARE_SHARE * (_stages(len(runs), SAMPLES_MERGED_AT_ONCE) + 1))
        stride = max(allowed // len(runs), 1)
        level = [
            Summary(self._add("sample", _runs.take_sample, run, start, stride), stride, 0)
            for run, start in zip(runs, self.starts, strict=False)
        ]
        while len(level) > 1:
            groups = [
                level[at : at + SAMPLES_MERGED_AT_ONCE] for at in range(0, len(level), SAMPLES_MERGED_AT_ONCE)
            ]
            thinning = max(allowed // len(groups) // stride, 1)
            level = [
                Summary(
                    self._add_sort(
                        "merge-samples",
                        _runs.merge_samples,
                        List(*(one.sample for one in group)),
                        thinning,
                        self.order,
                    ),
                    stride * thinning,
                    sum(stride - 1 + one.error for one in group),
                )
                for group in groups
            ]
            stride *= thinning
        return level[0]

    def _splitters(self, summary: Summary) -> TaskRef:
        ranks = np.array(self.starts)
        picks = np.stack(
            [(ranks[:-1] - summary.error) // summary.stride - 1, (ranks[1:] - 1) // summary.stride], -1
        )
        return self._add("splitters", _runs.choose_splitters, summary.sample, picks)

    # Dask knows that tasks named "split-stage" are quick, and does not move their input to another worker.
    def _run_source(self, run: TaskRef, start: int, splitters: TaskRef) -> Source:
        cuts = self._add_sort("find-cuts", _runs.find_cuts, run, start, splitters, self.order)
        return lambda first, end: self._add("split-stage", _runs.cut, run, start, cuts, first, end)

    def _joined_source(self, parts: tuple[List, List], origin: int) -> Source:
        joined = self._add("join", _runs.join, *parts)
        return lambda first, end: self._add("split-stage", _runs.narrow, joined, first - origin, end - origin)

    def _deal(self, sources: list[Source], ranges: list[tuple[int, int]]) -> list[tuple[List, List]]:
        """Return the parts for each range, and what the task that takes them should wait for.

        Left to itself, Dask would finish one range after another, and read every spilled source for each.
        Waiting for all of a source's parts makes it copy them while the source is in memory.
        """
        parts = [[source(*span) for span in ranges] for source in sources]
        dealt = List(*(self._add("split-stage", _runs.await_all, List(*own)) for own in parts))
        return [(List(*column), dealt) for column in zip(*parts, strict=True)]

    def _exchange(self, sources: list[Source], first: int, end: int) -> Iterator[tuple[List, List]]:
        """Yield the parts of each of these chunks of the result."""
        stages = _stages(len(sources), MAX_WAYS)
        if stages == 1:
            yield from self._deal(sources, list(pairwise(range(first, end + 1))))
            return
        ways = math.ceil(len(sources) ** (1 / stages))
        # A group takes one source at random from each part of the row. So it holds about a chunk's worth for
        # each range of the result, also if the input is sorted or periodic.
        strata = [sources[low:high] for low, high in _even_ranges(0, len(sources), ways)]
        shuffler = random.Random(0)
        for stratum in strata:
            shuffler.shuffle(stratum)
        groups = [
            [stratum[i] for stratum in strata if i < len(stratum)] for i in range(max(map(len, strata)))
        ]
        ranges = list(_even_ranges(first, end, min(ways, end - first)))
        dealt = [self._deal(group, ranges) for group in groups]
        for (low, high), by_group in zip(ranges, zip(*dealt, strict=True), strict=True):
            yield from self._exchange([self._joined_source(parts, low) for parts in by_group], low, high)
