"""The arrays of one call, and the stream and workspace that go with them."""

import math
from typing import Any

import numpy as np

from tensorsort import _arguments, _dtypes, _native
from tensorsort._libraries import adapter_for
from tensorsort._libraries.base import CPU, Array, Shape
from tensorsort._libraries.numpy import NumpyArray, refuse_hidden_overlap

# Fewer elements always fit a machine's memory.
_MANY_ELEMENTS = 2**26
_native.define_plain(
    {np.dtype(name): code for name, code in _dtypes.KEYS.items() if name in np.sctypeDict}, _MANY_ELEMENTS
)


def _refuse_impossible(argument: str, shape: Shape, like: Array, dtype: str | None) -> None:
    """Some systems would grant any size, and end the process once the memory had been touched."""
    size = math.prod(shape) * _dtypes.item_bytes(_dtypes.KEYS[dtype] if dtype else like.operand[1])
    if len(like.operand) == 2 or like.operand[4] == CPU:
        try:
            _native.Allocation((CPU, 0), min(size, 2**63))
        except MemoryError:
            raise MemoryError(
                f"{argument} would have shape {list(shape)} and {size:,} bytes, which is more than there is"
            ) from None


class Call:
    __slots__ = ("_in_use", "_names", "_outs", "stream", "x")

    def __init__(self, x: Any, argument: str = "x") -> None:
        self.x = adapter_for(x)(x, argument)
        self._names = {self.x: argument}
        self.stream = self.x.stream()
        self._in_use = [self.x]
        self._outs: list[Array] = []

    def input(self, value: Any, argument: str) -> Array:
        self._in_use.append(adapter_for(value)(value, argument, self.stream))
        self._names[self._in_use[-1]] = argument
        return self._in_use[-1]

    def per_row(self, value: Any, argument: str, dtype: str) -> Array:
        """Take one number for each row. An empty list has `dtype`, and whole numbers do as floats."""
        if isinstance(value, list | tuple | int | float):
            value = np.asarray(value)
            if value.size == 0 or (dtype == "float64" and value.dtype.kind in "iu"):
                value = value.astype(dtype)
        return self.input(value, argument)

    def result(
        self, out: Any, argument: str, shape: Shape, dtype: str | None = None, like: Array | None = None
    ) -> Array:
        """Return the caller's `out`, or else a new array: of `dtype`, or else the type of `like` or x."""
        like = like or self.x
        if out is None:
            if math.prod(shape) >= _MANY_ELEMENTS:
                _refuse_impossible(argument, shape, like, dtype)
            return like.empty(shape, dtype)
        adapter = adapter_for(out)
        if adapter is NumpyArray and not isinstance(out, np.ndarray):
            raise TypeError(f"{argument} is a {type(out).__name__}; it must be an array")
        array = adapter(out, argument, self.stream)
        if dtype is None and array.dtype != like.dtype:
            raise TypeError(
                f"{argument} has type {array.dtype}; it must be {like.dtype}, like {self._names[like]}"
            )
        if any(other.value is out for other in self._outs):
            raise ValueError(f"{argument} overlaps the other result; each needs its own memory")
        array.open_for_writing(argument)
        refuse_hidden_overlap(argument, array, self._in_use + self._outs)
        self._outs.append(array)
        return array

    def indices(self, out: Any, argument: str, shape: Shape, index_dtype: Any) -> Array:
        wanted = "int64" if index_dtype is None else _arguments.index_dtype_name(index_dtype)
        indices = self.result(out, argument, shape, wanted)
        if index_dtype is not None and indices.dtype != wanted:
            raise TypeError(
                f"{argument} has type {indices.dtype} but index_dtype is {wanted}; they must agree"
            )
        return indices

    def workspace(self, size: int) -> int:
        """Called by the native module, for data on a GPU."""
        self._in_use.append(self.x.empty((size,), "uint8"))
        address: int = self._in_use[-1].operand[0]
        return address

    def finish(self, result: Array) -> Any:
        return result.finish(self._in_use)
