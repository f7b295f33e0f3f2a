"""Running the command line's operations on a file: `sort`, `argsort`, `topk` and `quantile`."""

import argparse
import os
import sys
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

import tensorsort as ts
from tensorsort import _console, _dtypes, _files, _large_files
from tensorsort._preview import Preview, stored_dtype
from tensorsort._request import Request

_WRITTEN_AT_ONCE = 1 << 20


def _destinations(arguments: argparse.Namespace) -> dict[str, str | None]:
    """Return where each result goes, in the order of writing. None means that it is previewed."""
    if arguments.command != "topk":
        return {"indices" if arguments.command == "argsort" else "values": arguments.output}
    given = {"values": arguments.values, "indices": arguments.output}
    if None not in given.values() and _files.is_same_file(*given.values()):
        raise ValueError(f"--values and -o are both {arguments.output}; each needs its own file")
    return {name: path for name, path in given.items() if path is not None} or given


def _require_safe(destination: str, tensor: _files.Tensor) -> None:
    for container in tensor.containers:
        if _files.is_same_file(destination, os.path.abspath(container)):
            raise _files.FileError(
                f"cannot write {destination}: the input {container} holds more than this one array, "
                "and the rest would be lost; name another file"
            )
    # Overwriting the input is allowed under any extension, because it is a .npy file already.
    if not _files.is_same_file(destination, os.path.abspath(tensor.path)):
        _files.require_format(destination, ".npy")


def _results(arguments: argparse.Namespace, tensor: _files.Tensor) -> dict[str, NDArray[Any]]:
    if arguments.device is not None:
        ts.choose_device(arguments.backend or "cpu", arguments.device)
    x, axis = tensor.load(), arguments.axis
    options = {"nan": arguments.nan, "backend": arguments.backend}
    if arguments.command == "sort":
        return {"values": ts.sort(x, axis, descending=arguments.descending, **options)}
    if arguments.command == "quantile":
        return {"values": ts.quantile(x, arguments.q, axis, method=arguments.method, **options)}
    options["index_dtype"] = arguments.index_dtype
    if arguments.command == "argsort":
        return {"indices": ts.argsort(x, axis, descending=arguments.descending, **options)}
    values, indices = ts.topk(
        x, arguments.k, axis, largest=arguments.descending, sorted=arguments.sorted, **options
    )
    return {"values": values, "indices": indices}


def _write_npy(array: NDArray[Any], file: IO[bytes]) -> None:
    dtype, flat = stored_dtype(array.dtype), array.reshape(-1)
    file.write(_files.npy_header(array.shape, dtype))
    for start in range(0, len(flat), _WRITTEN_AT_ONCE):
        file.write(flat[start : start + _WRITTEN_AT_ONCE].astype(dtype, copy=False).view(np.uint8).data)


def _in_memory(
    arguments: argparse.Namespace, tensor: _files.Tensor, destinations: dict[str, str | None]
) -> dict[str, Preview]:
    results = _results(arguments, tensor)
    with _files.Outputs() as outputs:
        for name, path in destinations.items():
            if path is not None:
                outputs.write(path, partial(_write_npy, results[name]))
    return {name: Preview.of(results[name]) for name, path in destinations.items() if path is None}


def run(arguments: argparse.Namespace) -> None:
    # Replacing a file safely rests on POSIX's links, permissions and signals.
    if sys.platform == "win32":
        raise RuntimeError("this command needs Linux or macOS; on Windows, call the Python functions")
    destinations = _destinations(arguments)
    paths = [path for path in destinations.values() if path is not None]
    for path in paths:
        _files.require_writable(path)
    tensor = _files.locate(arguments.file)
    _dtypes.require_key_or_time(tensor.dtype.name, arguments.file)
    request = Request.of(arguments)
    request.require_fit(tensor.shape)
    dtype = request.values_dtype(tensor.dtype)
    for path in paths:
        _require_safe(path, tensor)

    sort = _large_files.run if _large_files.needs_chunks(arguments, tensor) else _in_memory
    previews = sort(arguments, tensor, destinations)
    for name, preview in previews.items():
        print(f"{name}: " * (len(previews) > 1) + preview.text(is_exact=request.q is not None))
    if destinations.get("values") and stored_dtype(dtype) != dtype:
        _console.report(f".npy has no {dtype.name}, so the same values were written as float32")
