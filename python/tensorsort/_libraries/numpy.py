"""NumPy arrays, and whatever NumPy makes arrays of."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorsort import _dtypes
from tensorsort._libraries.array_likes import to_numpy
from tensorsort._libraries.base import CPU, Array, Shape, byte_span


def _name(dtype: np.dtype[Any]) -> str:
    if dtype.kind in "SUT":
        return f"{dtype} (strings)"
    return str(dtype if dtype.isnative else dtype.newbyteorder("="))


@lru_cache(maxsize=256)
def _describe(dtype: np.dtype[Any], argument: str) -> tuple[str, int, bool]:
    """Return its name, its code, and whether every aligned array of it is plain."""
    name = _name(dtype)
    is_simple = dtype.isnative and dtype.alignment == dtype.itemsize
    return name, _dtypes.code_of(argument, name, dtype.itemsize), is_simple


def _is_plain(array: NDArray[Any]) -> bool:
    """Whether the kernels can use the memory as it is."""
    size = array.itemsize
    return array.flags.aligned and array.dtype.isnative and all(step % size == 0 for step in array.strides)


def as_array(value: Any, argument: str) -> NDArray[Any]:
    array = to_numpy(value, argument)
    if array.dtype.hasobject:
        origin = "" if isinstance(value, np.ndarray) else f" (from {type(value).__name__})"
        raise TypeError(f"{argument} has type {_name(array.dtype)}{origin}; it must hold plain numbers")
    return array


class NumpyArray(Array):
    """An unaligned or byte-swapped array is worked on through a plain copy."""

    __slots__ = ("is_plain",)

    def __init__(self, value: Any, argument: str, stream: int | None = None) -> None:
        array = (
            value if type(value) is np.ndarray and not value.dtype.hasobject else as_array(value, argument)
        )
        self.value = value if isinstance(value, np.ndarray) else array
        self.dtype, code, is_simple = _describe(array.dtype, argument)
        self.shape = array.shape
        self.is_plain = array.flags.aligned if is_simple else _is_plain(array)
        self.operand = (array if self.is_plain else array.astype(array.dtype.newbyteorder("=")), code)

    def empty(self, shape: Shape, dtype: str | None = None) -> Array:
        return NumpyArray(np.empty(shape, _dtypes.numpy_dtype(dtype) if dtype else self.value.dtype), "out")

    @property
    def device(self) -> tuple[int, int]:
        return CPU, 0

    @property
    def address(self) -> int:
        return int(self.operand[0].ctypes.data)

    def borrowed_span(self) -> tuple[int, int] | None:
        owner = array = self.operand[0]
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        return (
            None
            if owner.flags.owndata
            else byte_span(self.address, array.shape, array.strides, array.itemsize)
        )

    def head(self, count: int) -> Array:
        if not self.is_plain:
            self.value[:count] = self.operand[0][:count]
        return super().head(count)

    def open_for_writing(self, argument: str) -> None:
        if not self.value.flags.writeable:
            raise ValueError(f"{argument} is read-only; pass a writable array")

    def finish(self, inputs: list[Array]) -> Any:
        if not self.is_plain:
            np.copyto(self.value, self.operand[0], casting="equiv")
        return self.value


def _overlaps_itself(array: NDArray[Any]) -> bool:
    """Each axis must step over all that the faster ones span, as the native check has it."""
    spanned = array.itemsize
    for step, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and step < spanned:
            return array.size > 0
        spanned += step * (size - 1)
    return False


def refuse_hidden_overlap(argument: str, result: Array, inputs: list[Array], results: list[Array]) -> None:
    """The native check sees only the plain copies of unaligned and byte-swapped arrays."""
    if not isinstance(result, NumpyArray):
        return
    mine = result.value
    if not result.is_plain and _overlaps_itself(mine):
        raise ValueError(f"{argument} overlaps itself; each element needs its own memory")
    for other in inputs + results:
        if not isinstance(other, NumpyArray) or (result.is_plain and other.is_plain):
            continue
        is_in_place = other in inputs and mine.__array_interface__ == other.value.__array_interface__
        if not is_in_place and np.shares_memory(mine, other.value):
            raise ValueError(
                f"{argument} overlaps another argument; it may be an input itself, or have its own memory"
            )
