"""A .npy file as a Dask array. Each task reads or writes one contiguous part of it.

A memory map would count against a worker's limit for as long as it is open.
"""

import math
import os
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from tensorsort._files import FileError, NpyLayout, npy_header, reading, writing
from tensorsort.dask._chunks import contiguous_chunks, with_contiguous_chunks


def _byte_offset(block: dict[str, Any], itemsize: int) -> int:
    corner = [first for first, _ in block["array-location"]]
    return sum(at * math.prod(block["shape"][axis + 1 :]) for axis, at in enumerate(corner)) * itemsize


def _read(path: str, layout: NpyLayout, block_info: Any = None) -> NDArray[Any]:
    block = block_info[None]
    count = math.prod(block["chunk-shape"])
    with reading(path):
        data = np.fromfile(
            path, layout.dtype, count, offset=layout.offset + _byte_offset(block, layout.dtype.itemsize)
        )
    if len(data) < count:
        raise FileError(f"{path} was cut short while it was being read")
    return data.reshape(block["chunk-shape"])


def open_npy(path: str, layout: NpyLayout, max_size: int) -> da.Array:
    shape = layout.shape[::-1] if layout.is_fortran else layout.shape
    chunks = da.core.normalize_chunks(contiguous_chunks(shape, max_size), shape)
    # The name is random, because a cluster caches results by name and the file may have changed since.
    name = f"read-npy-{os.urandom(16).hex()}"
    meta = np.empty((0,) * len(shape), layout.dtype)
    x = da.map_blocks(_read, os.path.abspath(path), layout, chunks=chunks, meta=meta, name=name)
    return x.T if layout.is_fortran else x


def _write(block: NDArray[Any], path: Path, name: str, offset: int, block_info: Any = None) -> NDArray[Any]:
    """Writing twice does no harm, so the task may be retried."""
    with writing(name), path.open("r+b") as file:
        file.seek(offset + _byte_offset(block_info[0], block.itemsize))
        file.write(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)
    return np.empty((1,) * block.ndim, np.uint8)


def write_npy(x: da.Array, path: Path, name: str, max_size: int) -> da.Array:
    """Write the header now. Computing the result writes the rest. Errors call the file `name`."""
    with writing(name), path.open("r+b") as file:
        offset = file.write(npy_header(x.shape, x.dtype))
    x = with_contiguous_chunks(x[None] if x.ndim == 0 else x, max_size)
    meta = np.empty((0,) * x.ndim, np.uint8)
    return x.map_blocks(_write, path, name, offset, chunks=(1,) * x.ndim, meta=meta)
