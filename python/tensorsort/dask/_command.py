"""The command line's `sort`, `argsort` and `topk` of a .npy file in chunks."""

import argparse
import math
import os
import shutil
import tempfile
from contextlib import ExitStack

import dask.array as da
import numpy as np
from dask.utils import format_bytes

import tensorsort.dask as tsd
from tensorsort import _dtypes, _files
from tensorsort._preview import Preview
from tensorsort.dask import _npy, _schedulers
from tensorsort.dask._sizes import chunk_elements, size_in_bytes

GRAPH_BYTES_FOR_CHUNK = 128 * _schedulers.TASK_BYTES


def _results(arguments: argparse.Namespace, x: da.Array, chunk_bytes: int) -> dict[str, da.Array]:
    axis, options = arguments.axis, {"nan": arguments.nan, "chunk_bytes": chunk_bytes}
    if arguments.command == "sort":
        return {"values": tsd.sort(x, axis, descending=arguments.descending, **options)}
    if arguments.command == "argsort":
        results = {"indices": tsd.argsort(x, axis, descending=arguments.descending, **options)}
    else:
        results = tsd.topk(x, arguments.k, axis, largest=arguments.largest, **options)._asdict()
    length = x.size if axis is None or x.ndim == 0 else x.shape[axis]
    if length - 1 > np.iinfo(arguments.index_dtype).max:
        raise ValueError(
            f"--index-dtype is {arguments.index_dtype}, too narrow for {length} elements; use int64"
        )
    return results | {"indices": results["indices"].astype(arguments.index_dtype)}


def _directory_of(destination: str) -> str:
    return os.path.dirname(os.path.realpath(destination))


def _require_room(destination: str, needed: int) -> None:
    free = shutil.disk_usage(_directory_of(destination)).free
    if free < needed:
        raise _files.FileError(
            f"cannot write {destination}: it takes {format_bytes(needed)}, and {format_bytes(free)} are free"
        )


def _require_few_chunks(chunks: int, machine_memory: int) -> None:
    most = max(machine_memory // GRAPH_BYTES_FOR_CHUNK, 1024)
    if chunks > most:
        raise ValueError(
            f"the tasks for {chunks} chunks would not fit this machine's memory; raise --memory-limit"
        )


def run(
    arguments: argparse.Namespace,
    layout: _files.NpyLayout,
    destinations: dict[str, str | None],
    machine_memory: int,
) -> dict[str, Preview]:
    """Write the results that have a destination, and return previews of the others."""
    _dtypes.require_key(layout.dtype.name)
    limit = (
        None if arguments.memory_limit is None else size_in_bytes("--memory-limit", arguments.memory_limit)
    )
    files = {name: path for name, path in destinations.items() if path is not None}
    for path in filter(_files.is_device, files.values()):
        raise _files.FileError(f"cannot write {path} in chunks: it is a pipe or a device; name a file")
    # Spills go beside the result, since the temporary directory is often small, or memory itself.
    first = next(iter(files.values()), os.path.join(tempfile.gettempdir(), "spills"))

    with _files.writing(first), ExitStack() as stack:
        scheduler = stack.enter_context(
            _schedulers.in_this_process(
                limit or max(machine_memory // 2, _schedulers.MIN_MEMORY_LIMIT), _directory_of(first)
            )
            if arguments.scheduler is None
            else _schedulers.on_cluster(arguments.scheduler, limit)
        )
        scheduler.require_shared(arguments.file)
        most = chunk_elements(
            scheduler.chunk_bytes, layout.dtype.itemsize + 8 * (arguments.command != "sort")
        )
        _require_few_chunks(math.prod(layout.shape) // most, machine_memory)
        results = _results(arguments, _npy.open_npy(arguments.file, layout, most), scheduler.chunk_bytes)
        if not files:
            previews = {name: Preview.of(results[name]) for name in destinations}
            corners = scheduler.compute([preview.corners for preview in previews.values()])
            return {
                name: Preview(preview.shape, np.asarray(found))
                for (name, preview), found in zip(previews.items(), corners, strict=True)
            }
        writes = []
        for name, path in files.items():
            _require_room(path, results[name].nbytes)
            partial = stack.enter_context(_files.replacing(path))
            scheduler.require_shared(str(partial))
            writes.append(_npy.write_npy(results[name], partial, most))
        scheduler.compute(writes)
    return {}
