"""A connection to the Dask cluster that runs the command line's graphs."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

import distributed

from tensorsort._files import FileError
from tensorsort.dask._sizes import CHUNKS_IN_MEMORY, default_chunk_bytes

CONNECTION_SECONDS = 10


class Scheduler(NamedTuple):
    chunk_bytes: int
    compute: Callable[[list[Any]], Any]
    require_shared: Callable[[str], None]


class _Throttled(io.TextIOBase):
    """Sends Dask's progress bar to standard error. Off a terminal, redraws of only the clock are dropped."""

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
