"""The files that the command line reads and writes."""

from tensorsort._files.destinations import (
    is_same_file,
    is_stream,
    require_format,
    require_room,
    require_writable,
)
from tensorsort._files.errors import FileError, reading, writing
from tensorsort._files.npy import NpyLayout, npy_header
from tensorsort._files.outputs import Outputs, Replacement, write_whole
from tensorsort._files.sources import locate
from tensorsort._files.tensor import Tensor

__all__ = [
    "FileError",
    "NpyLayout",
    "Outputs",
    "Replacement",
    "Tensor",
    "is_same_file",
    "is_stream",
    "locate",
    "npy_header",
    "reading",
    "require_format",
    "require_room",
    "require_writable",
    "write_whole",
    "writing",
]
