"""How large the chunks of a sort are."""

import math
import sys
from typing import Any

import dask
from dask.utils import parse_bytes

from tensorsort import _arguments

# A worker thread's memory holds this many chunks. A task needs about five, and Dask spills beyond 60%.
CHUNKS_IN_MEMORY = 16
# Indices within a chunk are 32 bits.
MAX_CHUNK_ELEMENTS = 2**31


def size_in_bytes(argument: str, size: Any) -> int:
    try:
        number = (
            parse_bytes(size) if isinstance(size, str) else _arguments.integer(argument, size, ValueError, 63)
        )
    except ValueError:
        number = 0
    if number <= 0:
        raise ValueError(f"{argument} is {size!r}; use a positive size, such as 512MiB or 2GB")
    return int(number)


def _workers() -> list[dict[str, Any]]:
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return []
    try:
        return list(distributed.get_client().scheduler_info(n_workers=-1).get("workers", {}).values())
    except ValueError:  # No client is connected.
        return []


def default_chunk_bytes() -> int:
    shares = [
        one["memory_limit"] // one["nthreads"] // CHUNKS_IN_MEMORY
        for one in _workers()
        if one["memory_limit"]
    ]
    return int(min([parse_bytes(dask.config.get("array.chunk-size")), *shares]))


def chunk_elements(chunk_bytes: Any, element_bytes: int) -> int:
    size = default_chunk_bytes() if chunk_bytes is None else size_in_bytes("chunk_bytes", chunk_bytes)
    return min(max(size // element_bytes, 1), MAX_CHUNK_ELEMENTS)


def even_size(length: int, max_size: int) -> int:
    """Return the size of the fewest equal chunks of at most `max_size` that hold an axis."""
    return math.ceil(length / math.ceil(length / max_size)) if length > 0 else 1
