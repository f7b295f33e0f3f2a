"""The command line's operations on a cluster."""

import math

import dask.array as da
import numpy as np

import tensorsort.dask as tsd
from tensorsort import _files
from tensorsort._preview import Preview, stored_dtype
from tensorsort._request import Request
from tensorsort.dask import _npy, _schedulers
from tensorsort.dask._sizes import chunk_elements

# The client's memory for one chunk's share of the task graph: about 128 tasks of 4 KiB.
GRAPH_BYTES_FOR_CHUNK = 512 << 10


def _results(request: Request, x: da.Array, chunk_bytes: int) -> dict[str, da.Array]:
    axis, descending, nan = request.axis, request.descending, request.nan
    if request.command == "sort":
        return {"values": tsd.sort(x, axis, descending=descending, nan=nan, chunk_bytes=chunk_bytes)}
    if request.q is not None:
        return {
            "values": tsd.quantile(
                x, request.q, axis, method=request.method, nan=nan, chunk_bytes=chunk_bytes
            )
        }
    if request.k is None:
        results = {"indices": tsd.argsort(x, axis, descending=descending, nan=nan, chunk_bytes=chunk_bytes)}
    else:
        results = tsd.topk(x, request.k, axis, largest=descending, nan=nan, chunk_bytes=chunk_bytes)._asdict()
    return results | {"indices": results["indices"].astype(request.index_dtype)}


def _require_few_chunks(chunks: int, machine_memory: int) -> None:
    if chunks * GRAPH_BYTES_FOR_CHUNK > machine_memory:
        raise ValueError(
            f"the tasks for {chunks} chunks would not fit this machine's memory; raise --memory-limit"
        )


def run(
    tensor: _files.Tensor,
    request: Request,
    destinations: dict[str, str | None],
    address: str,
    memory_limit: int | None,
    machine_memory: int,
) -> dict[str, Preview]:
    """Write the results that have a destination, and return previews of the others."""
    if not tensor.is_contiguous:
        raise _files.FileError(
            f"a cluster cannot read a field or an archive's member from {tensor.path}; "
            "save it as a .npy file, or leave out --scheduler"
        )
    files = {name: path for name, path in destinations.items() if path is not None}
    for path in filter(_files.is_stream, files.values()):
        raise _files.FileError(f"a cluster cannot write {path}: it is a pipe or a device; name a file")

    with _schedulers.on_cluster(address, memory_limit) as scheduler, _files.Outputs() as outputs:
        scheduler.require_shared(str(tensor.path))
        max_size = chunk_elements(
            scheduler.chunk_bytes, tensor.dtype.itemsize + 8 * (request.command in ("argsort", "topk"))
        )
        _require_few_chunks(math.prod(tensor.shape) // max_size, machine_memory)
        results = _results(
            request, _npy.open_npy(str(tensor.path), tensor.layout, max_size), scheduler.chunk_bytes
        )
        if not files:
            previews = {name: Preview.of(results[name]) for name in destinations}
            corners = scheduler.compute([da.asarray(preview.corners) for preview in previews.values()])
            return {
                name: Preview(preview.shape, np.asarray(found))
                for (name, preview), found in zip(previews.items(), corners, strict=True)
            }
        writes = []
        for name, path in files.items():
            result = results[name].astype(stored_dtype(results[name].dtype))
            _files.require_room(path, result.nbytes)
            partial = outputs.create(path, is_named=True).partial
            scheduler.require_shared(str(partial))
            writes.append(_npy.write_npy(result, partial, path, max_size))
        scheduler.compute(writes)
    return {}
