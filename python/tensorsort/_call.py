"""The arrays of one call, and the stream and workspace that go with them."""

from typing import Any

import numpy as np

from tensorsort._libraries import adapter_for
from tensorsort._libraries.base import Array, Shape
from tensorsort._libraries.numpy import NumpyArray, refuse_hidden_overlap


class Call:
    __slots__ = ("_in_use", "_outs", "stream", "x")

    def __init__(self, x: Any) -> None:
        self.x = adapter_for(x)(x, "x")
        self.stream = self.x.stream()
        self._in_use = [self.x]
        self._outs: list[Array] = []

    def input(self, value: Any, argument: str) -> Array:
        self._in_use.append(adapter_for(value)(value, argument, self.stream))
        return self._in_use[-1]

    def result(self, out: Any, argument: str, shape: Shape, dtype: str | None = None) -> Array:
        """Return the caller's `out`, or else a new array. Its type is `dtype`, or else that of x."""
        if out is None:
            return self.x.empty(shape, dtype)
        adapter = adapter_for(out)
        if adapter is NumpyArray and not isinstance(out, np.ndarray):
            raise TypeError(f"{argument} is a {type(out).__name__}; it must be an array")
        array = adapter(out, argument, self.stream)
        if dtype is None and array.dtype != self.x.dtype:
            raise TypeError(f"{argument} has type {array.dtype}; it must be {self.x.dtype}, like x")
        if any(other.value is out for other in self._outs):
            raise ValueError(f"{argument} overlaps the other result; each needs its own memory")
        array.open_for_writing(argument)
        refuse_hidden_overlap(argument, array, self._in_use + self._outs)
        self._outs.append(array)
        return array

    def workspace(self, size: int) -> int:
        """Called by the native module, for data on a GPU."""
        self._in_use.append(self.x.empty((size,), "uint8"))
        address: int = self._in_use[-1].operand[0]
        return address

    def finish(self, result: Array) -> Any:
        return result.finish(self._in_use)
