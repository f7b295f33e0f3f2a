"""The arrays of one call, in any libraries, and the stream and workspace that go with them."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorsort import _dtypes, _native, _operations
from tensorsort._libraries import adapter_for
from tensorsort._libraries.array_likes import package_of, to_numpy
from tensorsort._libraries.base import CPU, Array, Shape
from tensorsort._libraries.dlpack import ForeignArray
from tensorsort._libraries.numpy import NumpyArray, refuse_hidden_overlap
from tensorsort._mapped_files import refuse_shifted_maps


@lru_cache(maxsize=256)
def _is_dask_array_type(kind: type) -> bool:
    return package_of(kind) == "dask" and hasattr(kind, "chunks")


def is_dask_array(value: Any) -> bool:
    kind: type = type(value)
    return _is_dask_array_type(kind)


def is_python_data(value: Any) -> bool:
    """Whether `value` is a number or a list, which belongs to no device."""
    return isinstance(value, list | tuple | int | float | np.generic)


def with_rank(x: Any) -> tuple[Any, int]:
    """Return the first input, as a NumPy array unless it has a library of its own, and its number of axes."""
    if hasattr(x, "__torch_function__"):  # torch.compile cannot trace the choice of an adapter.
        return x, x.ndim
    if adapter_for(x) is ForeignArray:
        return x, len(ForeignArray(x, "x").shape)
    array = to_numpy(x, "x") if adapter_for(x) is NumpyArray and not is_dask_array(x) else x
    return array, len(array.shape)


def python_data(value: Any, input: _operations.Input) -> NDArray[Any]:
    """Return a number or a list as an array, of the type that the input needs if that changes no number."""
    array = to_numpy(value, input.name)
    if input.holds == _operations.FLOATS and (array.size == 0 or array.dtype.kind in "iu"):
        return array.astype("float64")
    return array.astype("int64") if input.holds == _operations.INTEGERS and array.size == 0 else array


class Call:
    """The native module calls `input` for each input, `out` or `empty` for each result, and then `finish`."""

    __slots__ = (
        "_in_use",
        "_names",
        "_operation",
        "_other_streams",
        "_outs",
        "_waits",
        "has_uploaded",
        "stream",
        "x",
    )

    def __init__(self, name: str, inputs: tuple[Any, ...]) -> None:
        self._operation = _operations.OPERATIONS[name]
        self.x = adapter_for(inputs[0])(inputs[0], self._operation.input(0).name)
        self.stream = self.x.stream()
        self.has_uploaded = False
        self._names: dict[Array, str] = {}
        self._in_use = [self.x]
        self._outs: list[Array] = []
        self._other_streams: list[int] = []
        # Nothing tells an unknown library when a GPU is done with its memory.
        self._waits = type(self.x) is ForeignArray

    def _adopt(self, value: Any, argument: str) -> Array:
        """Describe another array, and order the call after the work that its library has queued."""
        array = adapter_for(value)(value, argument, self.stream)
        if type(array) is type(self.x) or array.device != self.x.device or array.device[0] == CPU:
            return array
        if isinstance(array, ForeignArray):
            self._waits = True
        elif (stream := array.stream()) != self.stream:
            _native.order_streams(array.device, stream, self.stream)
            self._other_streams.append(stream)
        return array

    def input(self, value: Any, number: int) -> Array:
        described = self._operation.input(number)
        array = self.x
        if number > 0:
            has_no_device = is_python_data(value)
            array = self._adopt(python_data(value, described) if has_no_device else value, described.name)
            if has_no_device and self.x.device[0] != CPU:
                _dtypes.require_key(array.dtype, described.name)
                array = self.upload(array.operand[0])
            self._in_use.append(array)
        if described.holds == _operations.KEYS:
            _dtypes.require_key(array.dtype, described.name)
        self._names[array] = described.name
        return array

    def upload(self, array: NDArray[Any]) -> Array:
        """Copy a NumPy array to the device of x."""
        new, dense = self.x.empty(array.shape, array.dtype.name), np.ascontiguousarray(array)
        _native.upload(new.device, new.address, dense.ctypes.data, dense.nbytes, self.stream)
        self.has_uploaded = True
        return new

    def out(self, value: Any, number: int, like: Array) -> Array:
        argument, source = self._operation.results[number]
        if adapter_for(value) is NumpyArray and not isinstance(value, np.ndarray):
            raise TypeError(f"{argument} is a {type(value).__name__}; it must be an array")
        array = self._adopt(value, argument)
        # The native check cannot tell apart types that DLPack has no code for.
        if source >= 0 and array.dtype != like.dtype:
            raise TypeError(
                f"{argument} has type {array.dtype}; it must be {like.dtype}, like {self._names[like]}"
            )
        if any(other.value is value for other in self._outs):
            raise ValueError(f"{argument} overlaps the other result; each needs its own memory")
        array.open_for_writing(argument)
        refuse_hidden_overlap(argument, array, self._in_use, self._outs)
        refuse_shifted_maps(argument, array, self._in_use, self._outs)
        self._outs.append(array)
        return array

    def empty(self, like: Array, shape: Shape, dtype: int) -> Array:
        """Allocate a result: of the type of `like` if the code is 0."""
        return like.empty(shape, _dtypes.name_of(dtype) if dtype else None)

    def workspace(self, size: int) -> int:
        self._in_use.append(self.x.empty((size,), "uint8"))
        return self._in_use[-1].address

    def finish(self, result: Array, length: int = -1) -> Any:
        """Return a result once the work is queued: all of it if `length` is negative, or else that many."""
        while self._other_streams:
            # That library may read a result, or free an input, on its own stream.
            _native.order_streams(self.x.device, self.stream, self._other_streams.pop())
        if self._waits and self.x.device[0] != CPU:
            _native.wait(self.x.device, self.stream)
        if length >= 0 and result in self._outs:
            return result.finish(self._in_use)[:length]
        return (result if length < 0 else result.head(length)).finish(self._in_use)
