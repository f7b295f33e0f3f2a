"""Arrays in files, read and written in parts. A memory map would count as memory in use."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tensorsort._files import FileError, reading, writing


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


class DiskArray(NamedTuple):
    """An array in C order, at a byte offset in a file. A box is a subarray, given by a corner and a shape."""

    name: str  # For errors.
    descriptor: int
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def _read_spans(self, starts: Sequence[int], shape: Sequence[int]) -> NDArray[Any]:
        array = np.empty(shape, self.dtype)
        data, size = _bytes_of(array), array.nbytes // len(starts)
        with reading(self.name):
            for number, start in enumerate(starts):
                rest, at = data[number * size : (number + 1) * size], self.offset + start * array.itemsize
                while rest:
                    done = os.preadv(self.descriptor, [rest], at)
                    if not done:
                        raise FileError(f"{self.name} was cut short while it was being read")
                    rest, at = rest[done:], at + done
        return array.astype(self.dtype.newbyteorder("="), copy=False)

    def _write_spans(self, starts: Sequence[int], array: NDArray[Any]) -> None:
        data = _bytes_of(np.ascontiguousarray(array, self.dtype))
        size = len(data) // len(starts)
        with writing(self.name):
            for number, start in enumerate(starts):
                rest = data[number * size : (number + 1) * size]
                at = self.offset + start * self.dtype.itemsize
                while rest:
                    done = os.pwrite(self.descriptor, rest, at)
                    rest, at = rest[done:], at + done

    def _span_starts(self, corner: Sequence[int], box: Sequence[int]) -> list[int]:
        """Return the index of the first element of each contiguous span of a box."""
        split_axis = max((axis for axis, size in enumerate(box) if size < self.shape[axis]), default=0)
        starts = np.zeros(1, np.int64)
        for axis, first in enumerate(corner[: split_axis + 1]):
            places = first + np.arange(box[axis] if axis < split_axis else 1)
            starts = np.add.outer(starts, places * math.prod(self.shape[axis + 1 :])).ravel()
        return list(starts.tolist())

    def read(self, start: int, count: int) -> NDArray[Any]:
        return self._read_spans([start], [count])

    def write(self, start: int, array: NDArray[Any]) -> None:
        self._write_spans([start], array)

    def read_box(self, corner: Sequence[int], box: Sequence[int]) -> NDArray[Any]:
        return self._read_spans(self._span_starts(corner, box), box)

    def write_box(self, corner: Sequence[int], array: NDArray[Any]) -> None:
        self._write_spans(self._span_starts(corner, array.shape), array)


@contextmanager
def temporary_array(directory: str, shape: Sequence[int], dtype: DTypeLike) -> Iterator[DiskArray]:
    """The file has no name, so it is gone however the process ends."""
    name = f"a temporary file in {directory}"
    with writing(name):
        file = tempfile.TemporaryFile(prefix=".tensorsort-", dir=directory, buffering=0)  # noqa: SIM115
    with file:
        yield DiskArray(name, file.fileno(), 0, tuple(shape), np.dtype(dtype))


def moves_elements(shape: Sequence[int], axes: Sequence[int]) -> bool:
    """Whether transposing changes the order of the elements."""
    long_axes = [axis for axis in axes if shape[axis] > 1]
    return long_axes != sorted(long_axes)


def _tile(shape: Sequence[int], axes: Sequence[int], capacity: int) -> list[int]:
    """Return a tile's shape. It is long in the innermost axes of both layouts, so that I/O calls are few."""
    tile = [1] * len(shape)
    for order, size in ((range(len(shape)), math.isqrt(capacity)), (axes, capacity)):
        for axis in reversed(order):
            tile[axis] = min(shape[axis], tile[axis] * (size // math.prod(tile)))
            if tile[axis] < shape[axis]:
                break
    return tile


def copy_transposed(
    source: DiskArray, axes: Sequence[int], target: DiskArray, capacity: int, advance: Callable[[int], None]
) -> None:
    """Write `source.transpose(axes)`, at most `capacity` elements at a time."""
    tile = _tile(source.shape, axes, capacity)
    for place in np.ndindex(*(-(-size // step) for size, step in zip(source.shape, tile, strict=True))):
        corner = [at * step for at, step in zip(place, tile, strict=True)]
        box = [min(step, size - at) for step, size, at in zip(tile, source.shape, corner, strict=True)]
        target.write_box([corner[axis] for axis in axes], source.read_box(corner, box).transpose(axes))
        advance(math.prod(box))
