"""Reading and writing the command line's tensor files. A file's kind is told by its first bytes."""

import json
import math
import os
import secrets
import shutil
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from difflib import get_close_matches
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np
import safetensors
from numpy.lib import format as npy
from numpy.typing import NDArray

_SAFETENSORS_DTYPES: dict[str, Any] = {
    "BOOL": "?",
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
}
_PICKLED = "is pickled, and loading a pickle can run code; save the numbers as .npy, .npz or .safetensors"
_NAMES_SHOWN = 8


class FileError(Exception):
    """The message names the cause; `load` puts the file's name in front."""


class NpyLayout(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]
    offset: int  # Of the data.


def load(source: str) -> NDArray[Any]:
    """Read `FILE.npy`, `FILE.npz:NAME` or `FILE.safetensors:NAME`. A file of one tensor needs no name."""
    path, name = _split(source)
    with _opened(path) as file:
        return _read(path, file, name)


def npy_layout(source: str) -> NpyLayout | None:
    """Read only the header, if `source` is a .npy file."""
    if not os.path.isfile(source):
        return None
    with _opened(Path(source)) as file:
        if file.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
            return None
        file.seek(0)
        return _read_npy_header(file, os.path.getsize(source))


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except FileError as error:
        raise FileError(f"{path} {error}") from None
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from None


def _split(source: str) -> tuple[Path, str | None]:
    """Paths and names may both hold colons, so the longest prefix that exists is the path."""
    parts = source.split(":")
    for count in range(len(parts), 0, -1):
        path = ":".join(parts[:count])
        if os.path.exists(path):
            return Path(path), ":".join(parts[count:]) or None
    return Path(source.rsplit(":", 1)[0]), None


def _read(path: Path, file: IO[bytes], name: str | None) -> NDArray[Any]:
    if not file.seekable():
        raise FileError("is a pipe; save it as a file first")
    start = file.read(64)
    file.seek(0)
    if not start:
        raise FileError("is empty")
    if start.startswith(npy.MAGIC_PREFIX) or npy.MAGIC_PREFIX.startswith(start):
        if name is not None:
            raise FileError(f"is a .npy file, which holds one unnamed array; leave out ':{name}'")
        return _read_npy(file, path.stat().st_size)
    if start[8:9] == b"{" and start[4:8] == bytes(4):
        return _read_safetensors(path, file, name)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _read_npz(file, name)
    if start.startswith((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        raise FileError(_PICKLED)
    if start.startswith(b"version https://git-lfs"):
        raise FileError("is a Git LFS pointer, not the data; fetch it with `git lfs pull`")
    if start.startswith(b"\x1f\x8b"):
        raise FileError("is compressed with gzip; unpack it first")
    raise FileError("is of an unknown kind: it does not start like a .npy, .npz or .safetensors file")


def _choose(name: str | None, names: Sequence[str]) -> str:
    if name is not None and name in names:
        return name
    if not names:
        raise FileError("holds no tensors")
    if name is None and len(names) == 1:
        return names[0]
    shown = get_close_matches(name or "", names, _NAMES_SHOWN, cutoff=0) if name else names[:_NAMES_SHOWN]
    listing = ", ".join(shown) + (", ..." if len(names) > len(shown) else "")
    if name is None:
        raise FileError(f"holds {len(names)} tensors; choose one with FILE:NAME, from {listing}")
    raise FileError(f"has no tensor named {name!r}; it has {listing}")


def _read_npy_header(file: IO[bytes], size: int) -> NpyLayout:
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, is_fortran, dtype = read_header(file)
    except (ValueError, SyntaxError, tokenize.TokenError) as error:
        state = "truncated" if file.tell() >= size else "damaged"
        raise FileError(f"is {state}: its .npy header cannot be read ({error})") from None
    if dtype.hasobject:
        raise FileError(_PICKLED)
    if dtype.kind == "V" and dtype.names is None:
        raise FileError(
            f"holds raw {dtype.itemsize}-byte items, as NumPy saves bfloat16 and float8; "
            "save them as .safetensors, which keeps the type"
        )
    needed, present = math.prod(shape) * dtype.itemsize, size - file.tell()
    if present < needed:
        raise FileError(f"is truncated: {dtype} {list(shape)} takes {needed} bytes, and {present} are there")
    if min(shape, default=0) < 0:
        raise FileError(f"is damaged: its shape is {list(shape)}")
    return NpyLayout(shape, is_fortran, dtype, file.tell())


def _read_npy(file: IO[bytes], size: int) -> NDArray[Any]:
    _read_npy_header(file, size)
    file.seek(0)
    try:
        array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise FileError(f"is damaged: {error}") from None
    return array


def _read_npz(file: IO[bytes], name: str | None) -> NDArray[Any]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = {
                member.filename.removesuffix(".npy"): member
                for member in archive.infolist()
                if member.filename.endswith(".npy") and not member.filename.startswith("__MACOSX/")
            }
            if not members and any(entry.endswith(".pkl") for entry in archive.namelist()):
                raise FileError(_PICKLED)
            member = members[
                _choose(name if name in members else name and name.removesuffix(".npy"), list(members))
            ]
            with archive.open(member) as contents:
                return _read_npy(contents, member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise FileError(f"is a truncated or damaged .npz archive ({error})") from None
    except RuntimeError as error:
        raise FileError(f"is an archive that cannot be unpacked ({error})") from None


def _read_safetensors(path: Path, file: IO[bytes], name: str | None) -> NDArray[Any]:
    try:
        with safetensors.safe_open(path, "numpy") as tensors:
            name = _choose(name, list(tensors.keys()))
    except safetensors.SafetensorError as error:
        raise FileError(f"is a truncated or damaged .safetensors file ({error})") from None
    # The library has checked the header, but makes no NumPy arrays of float8.
    entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
    if entry["dtype"] not in _SAFETENSORS_DTYPES:
        raise FileError(
            f"holds {name} as {entry['dtype']}; the types that sort are {', '.join(_SAFETENSORS_DTYPES)}"
        )
    dtype = _SAFETENSORS_DTYPES[entry["dtype"]]
    return np.fromfile(file, dtype, math.prod(entry["shape"]), offset=entry["data_offsets"][0]).reshape(
        entry["shape"]
    )


def require_writable(destination: str) -> None:
    """Fail before the work rather than after it."""
    path = Path(destination)
    if path.is_dir():
        raise FileError(f"cannot write {destination}: it is a directory")
    if not path.parent.is_dir():
        raise FileError(f"cannot write {destination}: there is no directory {path.parent}")
    if path.suffix.lower() in (".npz", ".safetensors"):
        raise FileError(f"cannot write {destination}: the output is a .npy file, so name it as one")


def is_device(destination: str) -> bool:
    return os.path.exists(destination) and not os.path.isfile(destination)


@contextmanager
def replacing(destination: str) -> Iterator[Path]:
    """Give a new, empty file. `destination` either gets all that is written to it, or stays as it was."""
    path = Path(os.path.realpath(destination))
    partial = path.with_name(f".tensorsort-{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            yield partial
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(destination: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot write {destination}: {error.strerror or error}") from None


def write_whole(destination: str, write: Callable[[IO[bytes]], object]) -> None:
    """Call `write(file)`. A device or a pipe is written directly."""
    place = nullcontext(Path(destination)) if is_device(destination) else replacing(destination)
    with writing(destination), place as path, path.open("wb") as file:
        write(file)


class _Stream:
    """Hides a file's descriptor: NumPy would seek on it, which a pipe refuses, and lose an error's cause."""

    def __init__(self, file: IO[bytes]) -> None:
        self.write = file.write


def save(destination: str, array: NDArray[Any]) -> None:
    write_whole(destination, lambda file: npy.write_array(_Stream(file), array, allow_pickle=False))
