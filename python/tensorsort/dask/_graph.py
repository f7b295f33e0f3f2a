"""The task graph for rows that span chunks: sorting by regular sampling (Shi and Schaeffer, 1992).

Each chunk is sorted into a run. Regular samples of the runs bound every element's rank. Unlike in the paper,
the buckets overlap: each chunk of the result fetches slightly more than it needs, sorts that, and drops the
surplus. So the result's chunk sizes are known in advance, as Dask needs, and no data can unbalance them.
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

# With more runs than this, the all-to-all exchange has several stages. Each moves the data once more, but
# the number of tasks no longer grows with the square of the number of chunks.
MAX_WAYS = 64
# A chunk of the result fetches a surplus of about its size divided by this, and at most twice that.
OVERFETCH_DIVISOR = 32
SAMPLES_MERGED_AT_ONCE = 16

# Adds a task that copies, from one or more runs, the slices that chunks [first, end) of the result need.
Source = Callable[[int, int], TaskRef]


def _stages(items: int, ways: int) -> int:
    return next(stages for stages in count(1) if ways**stages >= items)


def _even_ranges(first: int, end: int, parts: int) -> Iterator[tuple[int, int]]:
    return pairwise(first + (end - first) * part // parts for part in range(parts + 1))


class Summary(NamedTuple):
    """A quantile summary: sample i's rank in the row, from 1, is (i + 1) * stride plus at most `error`."""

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
        concurrency: int,
    ) -> None:
        self.tasks = tasks
        self.token = token
        self.sizes = sizes
        self.starts = [0, *accumulate(sizes)]
        self.order = order
        self.with_indices = with_indices
        self.concurrency = concurrency

    def add_row(self, blocks: Sequence[Any], results: Sequence[Any], leading: tuple[int, ...]) -> None:
        """Add one row's tasks. Each key in `results` gives (values, indices), of shape (*leading, n)."""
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
                self.concurrency,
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
        return self._add(name, on_shared_cores, self.concurrency, function, *arguments)

    def _summarise(self, runs: list[TaskRef]) -> Summary:
        # The samples are merged in a tree. Each of its levels may add an equal share of the rank error.
        allowed = self.sizes[0] // (OVERFETCH_DIVISOR * (_stages(len(runs), SAMPLES_MERGED_AT_ONCE) + 1))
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

    # Dask's work stealing leaves tasks named "split-stage" alone, so their large inputs stay where they are.
    def _run_source(self, run: TaskRef, start: int, splitters: TaskRef) -> Source:
        cuts = self._add_sort("find-cuts", _runs.find_cuts, run, start, splitters, self.order)
        return lambda first, end: self._add("split-stage", _runs.cut, run, start, cuts, first, end)

    def _joined_source(self, parts: tuple[List, List], origin: int) -> Source:
        joined = self._add("join", _runs.join, *parts)
        return lambda first, end: self._add("split-stage", _runs.narrow, joined, first - origin, end - origin)

    def _partition(self, sources: list[Source], ranges: list[tuple[int, int]]) -> list[tuple[List, List]]:
        """Return, for each range of result chunks, its slices and the barriers that its task must wait for.

        Left to itself, Dask would finish one range after another, and read every spilled source for each.
        A barrier on all of a source's slices makes it copy them together, while the source is in memory.
        """
        parts = [[source(*span) for span in ranges] for source in sources]
        partitioned = List(*(self._add("split-stage", _runs.await_all, List(*own)) for own in parts))
        return [(List(*column), partitioned) for column in zip(*parts, strict=True)]

    def _exchange(self, sources: list[Source], first: int, end: int) -> Iterator[tuple[List, List]]:
        """Yield the slices and barriers for each of the result's chunks [first, end)."""
        stages = _stages(len(sources), MAX_WAYS)
        if stages == 1:
            yield from self._partition(sources, list(pairwise(range(first, end + 1))))
            return
        ways = math.ceil(len(sources) ** (1 / stages))
        # Stratified sampling: a group takes one random source from each part of the row. So it holds about
        # one chunk of data for each range of the result, even if the input is sorted or periodic.
        strata = [sources[low:high] for low, high in _even_ranges(0, len(sources), ways)]
        shuffler = random.Random(0)
        for stratum in strata:
            shuffler.shuffle(stratum)
        groups = [
            [stratum[i] for stratum in strata if i < len(stratum)] for i in range(max(map(len, strata)))
        ]
        ranges = list(_even_ranges(first, end, min(ways, end - first)))
        partitioned = [self._partition(group, ranges) for group in groups]
        for (low, high), by_group in zip(ranges, zip(*partitioned, strict=True), strict=True):
            yield from self._exchange([self._joined_source(parts, low) for parts in by_group], low, high)
