"""When the command line hands a file to Dask. Dask itself is imported only then."""

import argparse
import math
import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from tensorsort import _files
from tensorsort._preview import Preview

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def machine_memory() -> int:
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if os.access(path, os.R_OK)]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(text) for text in texts if text.isdigit())])


def _bytes_in_memory(arguments: argparse.Namespace, layout: _files.NpyLayout) -> int:
    """Return the size of the input, the result and the scratch of one row."""
    count, size = math.prod(layout.shape), layout.dtype.itemsize
    if arguments.command == "topk":
        return count * size
    axis, rank = arguments.axis, len(layout.shape)
    length = layout.shape[axis] if axis is not None and -rank <= axis < rank else count
    result = 8 if arguments.command == "argsort" else size
    return int(count * (size + result) + length * (size + 4))


def _obstacle(arguments: argparse.Namespace) -> str | None:
    if arguments.backend not in (None, "cpu") or arguments.device is not None:
        return "--backend and --device"
    return None if getattr(arguments, "sorted", True) else "--unsorted"


def needs_dask(arguments: argparse.Namespace, destinations: dict[str, str | None]) -> bool:
    if arguments.memory_limit is not None or arguments.scheduler is not None:
        return True
    layout = _files.npy_layout(arguments.file)
    if (
        layout is None
        or _obstacle(arguments)
        or any(map(_files.is_device, filter(None, destinations.values())))
    ):
        return False
    if find_spec("dask"):
        return _bytes_in_memory(arguments, layout) > machine_memory() * 3 // 4
    return os.path.getsize(arguments.file) > machine_memory()


def run(arguments: argparse.Namespace, destinations: dict[str, str | None]) -> dict[str, Preview]:
    if obstacle := _obstacle(arguments):
        raise ValueError(f"--memory-limit and --scheduler do not go with {obstacle}")
    layout = _files.npy_layout(arguments.file)
    if layout is None:
        if not os.path.exists(arguments.file.rsplit(":", 1)[0]):
            raise _files.FileError(f"cannot read {arguments.file}: No such file or directory")
        raise _files.FileError(f"{arguments.file} is no .npy file, the one kind that is sorted in chunks")
    try:
        command = import_module("tensorsort.dask._command")
    except ImportError as error:
        raise RuntimeError(
            f"sorting {arguments.file} in chunks needs {error.name or 'Dask'}: pip install 'tensorsort[dask]'"
        ) from None
    previews: dict[str, Preview] = command.run(arguments, layout, destinations, machine_memory())
    return previews
