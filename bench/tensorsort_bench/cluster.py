"""The Dask sections: an array larger than a local cluster's memory, beside `dask.dataframe`."""

import logging
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import tensorsort as ts
import tensorsort.dask as tsd
from distributed import Client, LocalCluster, wait

from tensorsort_bench.results import OURS, Result, Target, require_equal
from tensorsort_bench.workloads import M, Workload

WORKERS = 2
WORKER_MEMORY = "1GiB"
CHUNK = 16 * M
# With WORKER_MEMORY, the peer's workers keep being killed for exceeding it.
PEER_WORKER_MEMORY = "10GiB"


class Digest(NamedTuple):
    """A block's summary: enough to check that blocks are in order, and hold the same numbers as the input."""

    is_sorted: bool
    ends: list[float]
    sums: Any


def _digest(block: Any) -> Digest:
    values = np.asarray(block).ravel()
    bits = values.view(np.uint32)
    sums = np.array([len(bits), bits.sum(dtype=np.uint64), np.square(bits).sum(dtype=np.uint64)], np.uint64)
    return Digest(bool((values[:-1] <= values[1:]).all()), [*values[:1], *values[-1:]], sums)


def digests(collection: Any) -> list[Any]:
    return [dask.delayed(_digest)(block) for block in collection.to_delayed()]


def is_sort_of(found: list[Digest], given: list[Digest]) -> bool:
    ends = [end for digest in found for end in digest.ends]
    in_order = all(digest.is_sorted for digest in found) and all(a <= b for a, b in pairwise(ends))
    ours, theirs = (np.sum([digest.sums for digest in blocks], 0) for blocks in (found, given))
    return in_order and np.array_equal(ours, theirs)


@contextmanager
def local_cluster(worker_memory: str = WORKER_MEMORY) -> Iterator[Any]:
    options = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=WORKERS, memory_limit=worker_memory, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def compute_with_a_kill(client: Any, blocks: list[Any]) -> list[Digest]:
    """Kill a worker once a quarter of the blocks are done. Dask starts another in its place."""
    victim = next(iter(client.run(os.getpid).values()))
    futures = client.compute(blocks)
    while sum(future.done() for future in futures) < len(futures) // 4:
        time.sleep(0.02)
    os.kill(victim, signal.SIGKILL)
    wait(futures)
    return list(client.gather(futures))


def _dataframe_sort(x: da.Array) -> Any:
    import dask.dataframe as dd

    return dd.from_dask_array(x, columns=["x"]).sort_values("x", ignore_index=True)


def _read_chunk(path: str, size: int, block_id: tuple[int] = (0,)) -> Any:
    """A memory map would count against the worker's memory limit."""
    return np.fromfile(path, np.float32, size, offset=4 * size * block_id[0])


class OnDisk(NamedTuple):
    mapped: Any
    lazy: da.Array
    digests: list[Digest]


@contextmanager
def _on_disk(workload: Workload) -> Iterator[OnDisk]:
    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, "x.f32")
        x = np.memmap(path, np.float32, "w+", shape=workload.shape)
        random, given = np.random.default_rng(0), []
        for start in range(0, len(x), CHUNK):
            given.append(_digest(random.standard_normal(dtype=np.float32, out=x[start : start + CHUNK])))
        x.flush()
        chunks = da.core.normalize_chunks(CHUNK, workload.shape)
        lazy = da.map_blocks(_read_chunk, path, CHUNK, chunks=chunks, meta=np.empty(0, np.float32))
        yield OnDisk(x, lazy, given)


def _sort_time(
    x: OnDisk, sort: Callable[[da.Array], Any], memory: str = WORKER_MEMORY, kills: bool = False
) -> float:
    with local_cluster(memory) as client:
        start = time.perf_counter()
        blocks = digests(sort(x.lazy))
        found = compute_with_a_kill(client, blocks) if kills else client.compute(blocks, sync=True)
        seconds = time.perf_counter() - start
    require_equal(is_sort_of(found, x.digests), f"{sort.__name__} of a Dask array")
    return seconds


def larger_than_memory(workload: Workload) -> Iterator[Result]:
    with _on_disk(workload) as x:
        times = {
            OURS: _sort_time(x, tsd.sort),
            f"{OURS}, a worker killed": _sort_time(x, tsd.sort, kills=True),
            "dask.dataframe": _sort_time(x, _dataframe_sort, PEER_WORKER_MEMORY),
        }
    target = Target("dask.dataframe", times["dask.dataframe"] / times[OURS], workload.min_speedup)
    yield Result("Dask sort", workload.name, "s", times, [target])


def median(workload: Workload) -> Iterator[Result]:
    with _on_disk(workload) as x:
        with local_cluster() as client:
            start = time.perf_counter()
            found = client.compute(tsd.median(x.lazy), sync=True)
            seconds = time.perf_counter() - start
        require_equal(found == ts.median(x.mapped), f"median of {workload.name}")
        times = {OURS: seconds, "our sort": _sort_time(x, tsd.sort)}
    target = Target("our sort", seconds / times["our sort"], at_most=0.33)
    yield Result("Dask median", workload.name, "s", times, [target])
