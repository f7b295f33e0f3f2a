"""Decides whether a file must be read in chunks, and runs that here or on a Dask cluster."""

import argparse
import math
import os
import re
import zipfile
from importlib import import_module
from pathlib import Path

from tensorsort._external import command as external
from tensorsort._files import Tensor
from tensorsort._preview import Preview
from tensorsort._request import Request

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_SIZE = re.compile(r"(\d*\.?\d+(?:e\d\d?)?) *(?:([kmgtp])(i?))?b?", re.IGNORECASE)


def _cgroup_limits() -> list[int]:
    """Return the memory limits of this process's cgroup and its ancestors, as batch jobs and services set."""
    lines = _OWN_CGROUPS.read_text().splitlines() if os.access(_OWN_CGROUPS, os.R_OK) else []
    own = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines if re.match(r"\d+:(memory)?:", line)]
    paths = [
        path
        for group in {Path(), *own, *(parent for one in own for parent in one.parents)}
        for path in (_CGROUPS / group / "memory.max", _CGROUPS / "memory" / group / "memory.limit_in_bytes")
    ]
    texts = [path.read_text().strip() for path in paths if os.access(path, os.R_OK)]
    return [int(text) for text in texts if text.isdigit()]


def machine_memory() -> int:
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limits()])


def memory_limit(arguments: argparse.Namespace) -> int | None:
    text = arguments.memory_limit
    if text is None:
        return None
    size = 0
    if match := _SIZE.fullmatch(text.strip()):
        power = "bkmgtp".index((match[2] or "b").lower())
        size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    if size == 0:
        raise ValueError(f"--memory-limit is {text!r}; use a positive size, such as 512MiB or 2GB")
    if size < external.MIN_MEMORY_LIMIT and arguments.scheduler is None:
        raise ValueError(f"--memory-limit is {text}; use 128MiB or more")
    return size


def _bytes_in_memory(tensor: Tensor, request: Request) -> int:
    """Return the size of the input, the results and the scratch of the rows that are sorted at once."""
    count, size = math.prod(tensor.shape), tensor.dtype.itemsize
    results = math.prod(request.result_shape(tensor.shape))
    if request.q is not None:
        # A copy if the rows are strided or byte-swapped, and for each quantile two neighbours and a fraction.
        return 2 * count * size + results * (2 * size + 16)
    values, indices = size * (request.command != "argsort"), 8 * (request.command != "sort")
    # An array in the other byte order is sorted through a swapped copy.
    copies = 1 if tensor.dtype.isnative else 2
    row = request.row_length(tensor.shape) if request.k is None else request.k
    scratch = min(results, row * (os.cpu_count() or 1)) * (size + 4)
    return copies * (count * size + results * values) + results * indices + scratch


def _obstacle(arguments: argparse.Namespace, tensor: Tensor) -> str | None:
    """Name what rules out sorting in chunks, if anything does."""
    if arguments.backend not in (None, "cpu") or arguments.device is not None:
        return "--backend and --device"
    # With bzip2 and LZMA, zipfile decompresses a whole block at once, so its memory cannot be bounded.
    if tensor.member and tensor.member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "an archive that is compressed otherwise than by NumPy; unzip it first"
    return None if arguments.sorted else "--unsorted"


def needs_chunks(arguments: argparse.Namespace, tensor: Tensor) -> bool:
    obstacle = _obstacle(arguments, tensor)
    is_asked = memory_limit(arguments) is not None or arguments.scheduler is not None
    if is_asked and obstacle:
        raise ValueError(f"--memory-limit and --scheduler do not go with {obstacle}")
    if math.prod(tensor.shape) <= 1:
        return False
    if is_asked:
        return True
    needed, present = _bytes_in_memory(tensor, Request.of(arguments)), machine_memory()
    if obstacle and needed > present:
        raise MemoryError(
            f"{arguments.file} needs {needed:,} bytes of memory, and the machine has {present:,}; "
            f"sorting it in chunks does not go with {obstacle}"
        )
    return not obstacle and needed > present * 3 // 4


def run(
    arguments: argparse.Namespace, tensor: Tensor, destinations: dict[str, str | None]
) -> dict[str, Preview]:
    request, limit, present = Request.of(arguments), memory_limit(arguments), machine_memory()
    if arguments.scheduler is None:
        limit = min(limit, present) if limit else present // 2
        return external.run(tensor, request, destinations, max(limit, external.MIN_MEMORY_LIMIT))
    try:
        cluster = import_module("tensorsort.dask._command")
    except ImportError as error:
        raise RuntimeError(
            f"--scheduler needs {error.name or 'Dask'}: pip install 'tensorsort[dask]'"
        ) from None
    previews: dict[str, Preview] = cluster.run(
        tensor, request, destinations, arguments.scheduler, limit, present
    )
    return previews
