"""Where the command line's graphs run: in this process within a memory limit, or on a cluster."""

import io
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any, NamedTuple

import dask
import zict
from dask.diagnostics import ProgressBar
from dask.sizeof import sizeof
from dask.utils import format_bytes

from tensorsort._files import FileError
from tensorsort.dask._sizes import CHUNKS_IN_MEMORY, default_chunk_bytes

MIN_MEMORY_LIMIT = 128 << 20
INTERPRETER_BYTES = 96 << 20
# One sorts, on every core, while the other reads or writes.
LOCAL_THREADS = 2
HELD_SHARE = 0.3
# Dask's graph is outside the limit once it takes more than this share.
GRAPH_SHARE = 0.25
TASK_BYTES = 4096
CONNECTION_SECONDS = 10


class Scheduler(NamedTuple):
    chunk_bytes: int
    compute: Callable[[list[Any]], Any]
    require_shared: Callable[[str], None]


class _Files(zict.File):  # type: ignore[misc]
    """Dask's keys are tuples. Its workers name their files in this way too."""

    def _safe_key(self, key: Any) -> Any:
        return super()._safe_key(str(key))


@contextmanager
def in_this_process(memory_limit: int, directory: str) -> Iterator[Scheduler]:
    """Dask's local scheduler, with results spilled as its workers spill them."""
    if memory_limit < MIN_MEMORY_LIMIT:
        raise ValueError(f"--memory-limit is {format_bytes(memory_limit)}; use 128MiB or more")
    usable = memory_limit - INTERPRETER_BYTES
    parent = dask.config.get("temporary-directory", None) or directory
    with tempfile.TemporaryDirectory(prefix=".tensorsort-", dir=parent) as spills:
        on_disk = zict.Func(partial(pickle.dumps, protocol=5), pickle.loads, _Files(spills))
        held = zict.Buffer({}, on_disk, usable * HELD_SHARE, lambda _, value: sizeof(value))

        def compute(collections: list[Any]) -> Any:
            graph = TASK_BYTES * len({key for collection in collections for key in collection.dask})
            if graph > usable * GRAPH_SHARE:
                note = (
                    f"Dask's graph takes {format_bytes(graph)} more; a higher --memory-limit makes it smaller"
                )
                print("tensorsort:", note, file=sys.stderr)
            with ProgressBar(dt=0.2, out=_Throttled()):
                return dask.compute(*collections, scheduler="threads", num_workers=LOCAL_THREADS, cache=held)

        yield Scheduler(usable // LOCAL_THREADS // CHUNKS_IN_MEMORY, compute, lambda _: None)


class _Throttled(io.TextIOBase):
    """Standard error. A log gets each bar only once, without its running time."""

    def __init__(self) -> None:
        self._last = ""

    def write(self, text: str) -> int:
        bar = text.rpartition(" | ")[0] or text
        if sys.stderr.isatty() or bar != self._last:
            sys.stderr.write(text)
        self._last = bar
        return len(text)

    def flush(self) -> None:
        sys.stderr.flush()


@contextmanager
def on_cluster(address: str, memory_limit: int | None) -> Iterator[Scheduler]:
    import distributed

    try:
        client = distributed.Client(address, timeout=CONNECTION_SECONDS)
    except (OSError, ValueError) as error:
        raise RuntimeError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, CONNECTION_SECONDS)
        except TimeoutError:
            raise RuntimeError(f"the scheduler at {address} has no workers") from None

        def require_shared(path: str) -> None:
            for worker, is_there in client.run(os.path.isfile, os.path.abspath(path)).items():
                if not is_there:
                    raise FileError(f"worker {worker} does not see {path}; use a directory that all share")

        def compute(collections: list[Any]) -> Any:
            try:
                futures = client.compute(collections)
                with redirect_stdout(_Throttled()):
                    distributed.progress(futures, notebook=False)
                return client.gather(futures)
            except (CancelledError, distributed.comm.CommClosedError):
                raise RuntimeError(f"the scheduler at {address} went away, or cancelled the work") from None
            except distributed.KilledWorker as error:
                raise RuntimeError(f"workers kept dying; try a lower --memory-limit ({error})") from None

        chunk_bytes = default_chunk_bytes() if memory_limit is None else memory_limit // CHUNKS_IN_MEMORY
        yield Scheduler(chunk_bytes, compute, require_shared)
