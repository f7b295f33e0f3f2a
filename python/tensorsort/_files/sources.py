"""Finding the tensor that `FILE:NAME` means. A file's kind is told by its first bytes."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import ml_dtypes
import numpy as np
import safetensors

from tensorsort._files import models, npy
from tensorsort._files.errors import PICKLED, ContentError, choose, reading
from tensorsort._files.tensor import Tensor, opened_archive

_SAFETENSORS_DTYPES: dict[str, Any] = {
    "BOOL": "?",
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
}
_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
# White space and byte order marks, in UTF-8, UTF-16 and UTF-32.
_BEFORE_JSON = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"

Kind = Literal["npy", "npz", "safetensors", "index"]


def locate(source: str) -> Tensor:
    """Find the tensor by reading headers only. If the file holds just one, NAME may be left out."""
    path, name = _split(source)
    if os.path.isdir(path):
        with reading(path):
            path = _file_with(name, models.weights_in(path))
    with _opened(path) as (file, kind):
        readers = {"npy": _in_npy, "npz": _in_npz, "safetensors": _in_safetensors, "index": _in_shard}
        return readers[kind](path, file, name)


def _split(source: str) -> tuple[Path, str | None]:
    """Paths and names may both hold colons, so the longest prefix that exists is the path."""
    parts = source.split(":")
    for count in range(len(parts), 0, -1):
        path = ":".join(parts[:count])
        if os.path.exists(path):
            # Tensors' names are UTF-8, but under an ASCII locale Python has not decoded the argument as that.
            name = ":".join(parts[count:]).encode(errors="surrogateescape").decode(errors="surrogateescape")
            return Path(path), name or None
    if not parts[0]:
        raise ValueError(f"FILE is {source!r}, which names no file")
    return Path(source.rsplit(":", 1)[0]), None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], Kind]]:
    with reading(path):
        # Opening a pipe would wait for a writer.
        if path.is_fifo():
            raise ContentError("is a pipe; save it as a file first")
        with path.open("rb") as file:
            if not file.seekable():
                raise ContentError("is a device; save the data as a file first")
            start = file.read(256)
            file.seek(0)
            yield file, _kind(start)


def _kind(start: bytes) -> Kind:
    if not start:
        raise ContentError("is empty")
    if start.startswith(npy.MAGIC) or npy.MAGIC.startswith(start):
        return "npy"
    if start[8:9] == b"{" and start[4:8] == bytes(4):
        return "safetensors"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "npz"
    if start.lstrip(_BEFORE_JSON).startswith(b"{"):
        return "index"
    if start.startswith((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        raise ContentError(PICKLED)
    if start.startswith(b"version https://git-lfs"):
        raise ContentError("is a Git LFS pointer, not the data; fetch it with `git lfs pull`")
    for magic, compressor in _COMPRESSORS.items():
        if start.startswith(magic):
            raise ContentError(f"is compressed with {compressor}; unpack it first")
    raise ContentError(
        "is of an unknown kind: it does not start like a .npy, .npz or .safetensors file, or a JSON index"
    )


def _in_npy(path: Path, file: IO[bytes], name: str | None) -> Tensor:
    size = os.fstat(file.fileno()).st_size
    layout = npy.read_header(file, size)
    field = npy.choose_field(layout.dtype, name)
    return Tensor(path, layout, None, field, (path,) if field or size > layout.end else ())


def _member_and_field(name: str | None, members: Collection[str]) -> tuple[str, str | None]:
    parts = name.split(":") if name else []
    for count in range(len(parts), 0, -1):
        given = ":".join(parts[:count])
        for member in (given, given.removesuffix(".npy")):
            if member in members:
                return member, ":".join(parts[count:]) or None
    return choose(name, list(members)), None


def _in_npz(path: Path, file: IO[bytes], name: str | None) -> Tensor:
    with opened_archive(file) as archive:
        members = {
            member.filename.removesuffix(".npy"): member
            for member in archive.infolist()
            if member.filename.endswith(".npy") and not member.filename.startswith("__MACOSX/")
        }
        if not members and any(entry.endswith(".pkl") for entry in archive.namelist()):
            raise ContentError(PICKLED)
        name, field = _member_and_field(name, members)
        with archive.open(members[name]) as contents:
            layout = npy.read_header(contents, members[name].file_size)
    return Tensor(path, layout, members[name], npy.choose_field(layout.dtype, field, f"FILE:{name}"), (path,))


def _safetensors_names(path: Path) -> list[str]:
    try:
        with safetensors.safe_open(path, "numpy") as tensors:
            return list(tensors.keys())
    except safetensors.SafetensorError as error:
        raise ContentError(f"is a truncated or damaged .safetensors file ({error})") from None


def _in_safetensors(path: Path, file: IO[bytes], name: str | None) -> Tensor:
    name = choose(name, _safetensors_names(path))
    # safetensors has validated the header. Parse it again: the library gives no offsets, and no float8.
    entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
    if entry["dtype"] not in _SAFETENSORS_DTYPES:
        raise ContentError(
            f"holds {name} as {entry['dtype']}; the types that sort are {', '.join(_SAFETENSORS_DTYPES)}"
        )
    shape, dtype = tuple(entry["shape"]), np.dtype(_SAFETENSORS_DTYPES[entry["dtype"]])
    npy.require_possible(shape, dtype)
    layout = npy.NpyLayout(shape, False, dtype, file.tell() + entry["data_offsets"][0])
    return Tensor(path, layout, containers=(path,))


def _in_shard(index: Path, file: IO[bytes], name: str | None) -> Tensor:
    entries = models.read_index(file)
    name = choose(name, list(entries))
    path = models.shard_path(index, name, entries[name])
    with _opened(path) as (shard, kind):
        if kind not in ("npz", "safetensors"):
            raise ContentError(f"is no .safetensors file, though {index.name} lists it as a shard")
        tensor = (_in_npz if kind == "npz" else _in_safetensors)(path, shard, name)
    return tensor._replace(containers=(path, index))


def _file_with(name: str | None, paths: list[Path]) -> Path:
    """Return the one of a folder's files that holds the tensor."""
    if len(paths) == 1:
        return paths[0]
    holders: dict[str, list[Path]] = {}
    for path in paths:
        with _opened(path) as (_, kind):
            if kind != "safetensors":
                raise ContentError("is no .safetensors file")
            for one in _safetensors_names(path):
                holders.setdefault(one, []).append(path)
    name = choose(name, list(holders))
    if len(holders[name]) > 1:
        files = ", ".join(path.name for path in holders[name])
        raise ContentError(f"holds {name} in several files; name one of {files}")
    return holders[name][0]
