"""The command line's operations in this process, within a memory limit."""

import math
import os
import tempfile
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import IO, Any

import numpy as np

from tensorsort import _files
from tensorsort._external.disk_array import DiskArray, temporary_array
from tensorsort._external.quantiles import FileQuantiles
from tensorsort._external.rows import elements_within
from tensorsort._external.sorts import FileSort
from tensorsort._preview import Preview, shown_indices, stored_dtype
from tensorsort._request import Request

MIN_MEMORY_LIMIT = 128 << 20
# The part of the limit that is set aside for Python and its libraries.
INTERPRETER_BYTES = 80 << 20


def _temporary_directory(files: list[str]) -> str:
    """Prefer Dask's setting, then the output's folder: the system's is often small, or held in memory."""
    if find_spec("dask") and (chosen := import_module("dask.config").get("temporary-directory", None)):
        return str(chosen)
    return os.path.dirname(os.path.realpath(files[0])) if files else tempfile.gettempdir()


def _in_output(replacement: _files.Replacement, shape: tuple[int, ...], dtype: np.dtype[Any]) -> DiskArray:
    header = _files.npy_header(shape, dtype)
    with _files.writing(replacement.destination):
        replacement.file.write(header)
    return DiskArray(replacement.destination, replacement.file.fileno(), len(header), shape, dtype)


def _write_to_stream(array: DiskArray, capacity: int, stream: IO[bytes]) -> None:
    stream.write(_files.npy_header(array.shape, array.dtype))
    size = math.prod(array.shape)
    for start in range(0, size, capacity):
        stream.write(
            array.read(start, min(capacity, size - start)).astype(array.dtype, copy=False).view(np.uint8).data
        )


def _preview(array: DiskArray) -> Preview:
    if not array.shape:
        return Preview.of(array.read(0, 1).reshape(()))
    if 0 in array.shape:
        return Preview.of(np.empty(array.shape, array.dtype))
    starts = np.ravel_multi_index(np.ix_(*shown_indices(array.shape)), array.shape)
    corners = np.concatenate([array.read(start, 1) for start in np.ravel(starts).tolist()])
    return Preview(array.shape, corners.reshape(np.shape(starts)))


def run(
    tensor: _files.Tensor, request: Request, destinations: dict[str, str | None], memory_limit: int
) -> dict[str, Preview]:
    """Write the results that have a destination, and return previews of the others."""
    files = {name: path for name, path in destinations.items() if path and not _files.is_stream(path)}
    directory = _temporary_directory(list(files.values()))
    capacity = elements_within(memory_limit - INTERPRETER_BYTES, tensor.dtype.itemsize)
    shape = request.result_shape(tensor.shape)
    with ExitStack() as temporaries, _files.Outputs() as outputs:
        targets = {}
        for name, path in destinations.items():
            dtype = request.values_dtype(tensor.dtype) if name == "values" else np.dtype(request.index_dtype)
            dtype = dtype if path is None else stored_dtype(dtype)
            if name in files:
                _files.require_room(files[name], math.prod(shape) * dtype.itemsize)
                targets[name] = _in_output(outputs.create(files[name]), shape, dtype)
            else:
                targets[name] = temporaries.enter_context(temporary_array(directory, shape, dtype))
                if path is not None:
                    outputs.write(path, partial(_write_to_stream, targets[name], capacity))
        (FileSort if request.q is None else FileQuantiles)(
            tensor, request, targets, directory, capacity
        ).run()
        return {name: _preview(targets[name]) for name, path in destinations.items() if path is None}
