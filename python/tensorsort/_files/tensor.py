"""A tensor in a file, and reading its elements."""

import errno
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorsort._files.errors import ContentError, reading
from tensorsort._files.npy import Field, NpyLayout

PIECE_BYTES = 1 << 20


@contextmanager
def opened_archive(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (ContentError, MemoryError):
        raise
    except RuntimeError as error:
        raise ContentError(f"is an archive that cannot be unpacked ({error})") from None
    except Exception as error:  # Each compression method has error types of its own.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise ContentError(f"is a truncated or damaged .npz archive ({error})") from None


def _pieces(file: IO[bytes], size: int, step: int = PIECE_BYTES) -> Iterator[bytes]:
    for start in range(0, size, step):
        piece = file.read(min(step, size - start))
        if len(piece) < min(step, size - start):
            raise ContentError("was cut short while it was being read")
        yield piece


def _skip(file: IO[bytes], size: int) -> None:
    """Read and discard, because seeking in an archive's member would turn off its checksum."""
    for _ in _pieces(file, size):
        pass


def _field_pieces(file: IO[bytes], records: int, record_bytes: int, field: Field) -> Iterator[bytes]:
    first, end = field.offset, field.offset + field.dtype.itemsize
    if record_bytes <= PIECE_BYTES:
        for piece in _pieces(file, records * record_bytes, PIECE_BYTES // record_bytes * record_bytes):
            yield np.frombuffer(piece, np.uint8).reshape(-1, record_bytes)[:, first:end].tobytes()
        return
    for _ in range(records):
        _skip(file, first)
        yield from _pieces(file, end - first)
        _skip(file, record_bytes - end)


class Tensor(NamedTuple):
    path: Path
    layout: NpyLayout  # For a field, that of the whole records. In an archive, relative to the member.
    member: zipfile.ZipInfo | None = None
    field: Field | None = None
    # Input files that hold more than this tensor, such as an archive or an index. No output may replace them.
    containers: tuple[Path, ...] = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.field.dtype.base if self.field else self.layout.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape + (self.field.dtype.shape if self.field else ())

    @property
    def stored_axes(self) -> list[int]:
        """The axes in the file's order, slowest first."""
        axes, rank = list(range(len(self.shape))), len(self.layout.shape)
        return axes[:rank][::-1] + axes[rank:] if self.layout.is_fortran else axes

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements lie back to back in the file itself, from `layout.offset` on."""
        return self.member is None and self.field is None

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with reading(self.path), self.path.open("rb") as file:
            if self.member is None:
                file.seek(self.layout.offset)
                yield file
                return
            with opened_archive(file) as archive, archive.open(self.member) as contents:
                _skip(contents, self.layout.offset)
                yield contents
                _skip(contents, self.member.file_size - contents.tell())

    def pieces(self) -> Iterator[bytes]:
        """Yield the elements' bytes in the file's order, a little at a time."""
        if 0 in self.shape:
            return
        count, itemsize = math.prod(self.layout.shape), self.layout.dtype.itemsize
        with self._opened() as file:
            if self.field is None:
                yield from _pieces(file, count * itemsize)
            else:
                yield from _field_pieces(file, count, itemsize, self.field)

    def load(self) -> NDArray[Any]:
        stored = np.empty([self.shape[axis] for axis in self.stored_axes], self.dtype)
        rest = stored.reshape(-1).view(np.uint8).data
        for piece in self.pieces():
            rest[: len(piece)] = piece
            rest = rest[len(piece) :]
        return stored.transpose(np.argsort(self.stored_axes).tolist())
