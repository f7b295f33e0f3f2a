"""The header of a .npy file."""

import io
import math
import re
import sys
import warnings
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import ml_dtypes  # noqa: F401 (gives NumPy the name float8_e5m2)
import numpy as np
from numpy.lib import format as npy

from tensorsort._files.errors import PICKLED, ContentError, choose

MAGIC = npy.MAGIC_PREFIX
# Higher than NumPy's own limit, which refuses records with a few hundred fields.
_MAX_HEADER_BYTES = 1 << 17


class NpyLayout(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]
    offset: int  # Of the data.

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize


class Field(NamedTuple):
    dtype: np.dtype[Any]  # It has a shape if each record holds an array.
    offset: int  # Within a record.


def _header_bytes(file: IO[bytes], count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise ContentError("is truncated: it ends within its .npy header")
    return data


def _parse(text: bytes, encoding: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    # NumPy has no public reader of UTF-8 headers, and saves float8_e5m2 under a name that it cannot read.
    text = text.decode(encoding).encode("ascii", "backslashreplace")
    text = re.sub(rb"'[<>|=]f1'", b"'float8_e5m2'", text)
    header = io.BytesIO(len(text).to_bytes(4, "little") + text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy warns about valid headers in an old style.
        return npy.read_array_header_2_0(header, max_header_size=len(text))


def require_possible(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Refuse a negative or overflowing shape. With an axis of 0, it would pass the check of the file size."""
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise ContentError(f"is damaged: its shape is {list(shape)}")


def read_header(file: IO[bytes], size: int) -> NpyLayout:
    """Read and check the header. `size` is the whole file's, in bytes."""
    start = _header_bytes(file, npy.MAGIC_LEN)
    if start not in (npy.magic(major, 0) for major in (1, 2, 3)):
        raise ContentError("is damaged: it does not start like version 1, 2 or 3 of .npy")
    major = start[-2]
    length = int.from_bytes(_header_bytes(file, 2 if major == 1 else 4), "little")
    if length > _MAX_HEADER_BYTES:
        raise ContentError(f"has a .npy header of {length} bytes; at most {_MAX_HEADER_BYTES} are read")
    text = _header_bytes(file, length)
    try:
        layout = NpyLayout(*_parse(text, "utf8" if major == 3 else "latin1"), file.tell())
    except Exception as error:  # The header is a Python literal, whose parser raises errors of many types.
        raise ContentError(f"is damaged: its .npy header cannot be read ({error})") from None
    shape, dtype = layout.shape, layout.dtype
    if dtype.hasobject:
        raise ContentError(PICKLED)
    if size < layout.end:
        needed, present = layout.end - layout.offset, size - layout.offset
        raise ContentError(
            f"is truncated: {dtype} {list(shape)} takes {needed} bytes, and {present} are there"
        )
    require_possible(shape, dtype)
    return layout


def _fields(dtype: np.dtype[Any], prefix: str = "", start: int = 0) -> Iterator[tuple[str, Field]]:
    fields: Any = dtype.fields
    for name in dtype.names or ():
        inner, offset = fields[name][:2]
        if inner.names:
            yield from _fields(inner, f"{prefix}{name}.", start + offset)
        else:
            yield prefix + name, Field(inner, start + offset)


def choose_field(dtype: np.dtype[Any], name: str | None, prefix: str = "FILE") -> Field | None:
    """Return the named field of records, or None for plain numbers. Nested names are joined by dots."""
    field = None
    if dtype.names is not None:
        fields = list(_fields(dtype))
        name = choose(name, [own for own, _ in fields], "field", prefix)
        field, *others = (one for own, one in fields if own == name)
        if others:
            raise ContentError(f"has several fields named {name!r}")
        dtype = field.dtype.base
    elif name is not None:
        raise ContentError(f"holds one unnamed array, with no fields; leave out ':{name}'")
    if dtype.type is np.void and dtype.names is None:
        raise ContentError(
            f"holds raw {dtype.itemsize}-byte items, as NumPy saves bfloat16 and float8_e4m3fn; "
            "save them as .safetensors, which keeps the type"
        )
    return field


def npy_header(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    """Return the .npy header for an array in C order."""
    file = io.BytesIO()
    npy.write_array_header_1_0(
        file, {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    )
    return file.getvalue()
