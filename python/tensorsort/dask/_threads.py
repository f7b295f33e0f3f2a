"""Sharing the cores among the tasks that Dask runs at once."""

import multiprocessing
import sys
import threading
from collections.abc import Callable
from typing import Any

import tensorsort as ts
from tensorsort import _native

# The threads that each running task has taken, by the identity of Dask's thread.
_taken: dict[int, int] = {}
_lock = threading.Lock()


def _is_on_worker() -> bool:
    distributed = sys.modules.get("distributed")
    try:
        return distributed is not None and distributed.get_worker() is not None
    except ValueError:
        return False


def _share(concurrency: int) -> int:
    if _is_on_worker():
        return 1  # A cluster counts on one core for each task, and other workers may share the machine.
    total = ts.get_num_threads()
    if threading.current_thread() is threading.main_thread() and multiprocessing.parent_process() is None:
        return total  # The synchronous scheduler.
    return max(min(total // concurrency, total - sum(_taken.values())), 1)


def on_shared_cores(concurrency: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` with its share of the threads. Up to `concurrency` such tasks can run at once."""
    own = threading.get_ident()
    try:
        with _lock:
            _taken[own] = _share(concurrency)
        _native.set_own_threads(_taken[own])
        return function(*arguments)
    finally:
        _native.set_own_threads(0)
        with _lock:
            _taken.pop(own, None)
