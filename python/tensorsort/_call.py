"""The arrays of one call, and the stream and workspace that go with them."""

import math
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorsort import _arguments, _dtypes, _native
from tensorsort._libraries import adapter_for
from tensorsort._libraries.array_likes import package_of, to_numpy
from tensorsort._libraries.base import CPU, Array, Shape
from tensorsort._libraries.dlpack import ForeignArray
from tensorsort._libraries.numpy import NumpyArray, refuse_hidden_overlap
from tensorsort._mapped_files import refuse_shifted_maps

# Fewer elements always fit a machine's memory.
_MANY_ELEMENTS = 2**26
_native.define_plain(
    {np.dtype(name): code for name, code in _dtypes.KEYS.items() if name in np.sctypeDict}, _MANY_ELEMENTS
)


def _refuse_impossible(argument: str, shape: Shape, like: Array, dtype: str | None) -> None:
    """Some systems would grant any size, and end the process once the memory had been touched."""
    size = math.prod(shape) * _dtypes.item_bytes(_dtypes.KEYS[dtype] if dtype else like.operand[1])
    if like.device[0] == CPU:
        try:
            _native.Allocation((CPU, 0), min(size, 2**63))
        except MemoryError:
            raise MemoryError(
                f"{argument} would have shape {list(shape)} and {size:,} bytes, which is more than there is"
            ) from None


def gradients() -> ModuleType:
    """Return `_gradients`, which imports PyTorch."""
    return import_module("tensorsort._gradients")


@lru_cache(maxsize=256)
def _is_dask_array_type(kind: type) -> bool:
    return package_of(kind) == "dask" and hasattr(kind, "chunks")


def is_dask_array(value: Any) -> bool:
    kind: type = type(value)
    return _is_dask_array_type(kind)


def lazily(name: str, x: Any, *arguments: Any, **options: Any) -> Any:
    """Return the result of one of our functions for a Dask array, without computing it."""
    return import_module("tensorsort.dask._hand_over").hand_over(name, x, *arguments, **options)


def is_python_data(value: Any) -> bool:
    """Whether `value` is a number or a list, which belongs to no device."""
    return isinstance(value, list | tuple | int | float | np.generic)


class Call:
    __slots__ = ("_in_use", "_names", "_other_streams", "_outs", "_waits", "has_uploaded", "stream", "x")

    def __init__(self, x: Any, argument: str = "x") -> None:
        adapter = adapter_for(x)
        if adapter is NumpyArray and is_dask_array(x):
            raise TypeError(
                f"{argument} is a Dask array, which only sort, argsort, sort_with_indices and topk take;"
                " call .compute() on it first"
            )
        self.x = adapter(x, argument)
        self._names = {self.x: argument}
        self.stream = self.x.stream()
        self.has_uploaded = False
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

    def input(self, value: Any, argument: str) -> Array:
        array = self._adopt(value, argument)
        self._in_use.append(array)
        self._names[array] = argument
        return array

    def numbers(self, value: Any, argument: str, dtype: str) -> Array:
        """Take an array, or copy a number or a list to the device of x.

        An empty list has `dtype`, and whole numbers do as floats.
        """
        if not is_python_data(value):
            return self.input(value, argument)
        array = to_numpy(value, argument)
        if array.size == 0 or (dtype == "float64" and array.dtype.kind in "iu"):
            array = array.astype(dtype)
        return self.from_host(array, argument)

    def from_host(self, array: NDArray[Any], argument: str) -> Array:
        """Take a NumPy array as an input on the device of x."""
        on_host = self.input(array, argument)
        if self.x.device[0] == CPU:
            return on_host
        _dtypes.require_key(on_host.dtype, argument)
        on_device = self.spare(on_host.shape, on_host.dtype)
        self.upload(on_device, on_host.operand[0])
        self.has_uploaded = True
        return on_device

    def upload(self, new: Array, array: NDArray[Any]) -> None:
        dense = np.ascontiguousarray(array)
        _native.upload(new.device, new.address, dense.ctypes.data, dense.nbytes, self.stream)

    def download(self, new: Array) -> NDArray[Any]:
        array = np.empty(new.shape, new.dtype)
        _native.download(new.device, array.ctypes.data, new.address, array.nbytes, self.stream)
        return array

    def result(
        self, out: Any, argument: str, shape: Shape, dtype: str | None = None, like: Array | None = None
    ) -> Array:
        """Return the caller's `out`, or else a new array: of `dtype`, or else the type of `like` or x."""
        like = like or self.x
        if out is None:
            if math.prod(shape) >= _MANY_ELEMENTS:
                _refuse_impossible(argument, shape, like, dtype)
            return like.empty(shape, dtype)
        if adapter_for(out) is NumpyArray and not isinstance(out, np.ndarray):
            raise TypeError(f"{argument} is a {type(out).__name__}; it must be an array")
        array = self._adopt(out, argument)
        if like.needs_gradient() and type(array) is not type(like) and array.dtype not in _dtypes.INTEGERS:
            raise TypeError(f"{self._names[like]} requires grad, so {argument} must be a PyTorch tensor too")
        if dtype is None and array.dtype != like.dtype:
            raise TypeError(
                f"{argument} has type {array.dtype}; it must be {like.dtype}, like {self._names[like]}"
            )
        if any(other.value is out for other in self._outs):
            raise ValueError(f"{argument} overlaps the other result; each needs its own memory")
        array.open_for_writing(argument)
        refuse_hidden_overlap(argument, array, self._in_use, self._outs)
        refuse_shifted_maps(argument, array, self._in_use, self._outs)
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

    def spare(self, shape: Shape, dtype: str | None = None) -> Array:
        """Allocate an array beside x that lasts until the work is done."""
        self._in_use.append(self.x.empty(shape, dtype))
        return self._in_use[-1]

    def workspace(self, size: int) -> int:
        """Called by the native module, for data on a GPU."""
        return self.spare((size,), "uint8").address

    def finish(self, result: Array) -> Any:
        """Return a result to the caller, once the work is queued."""
        while self._other_streams:
            # That library may read a result, or free an input, on its own stream.
            _native.order_streams(self.x.device, self.stream, self._other_streams.pop())
        if self._waits and self.x.device[0] != CPU:
            _native.wait(self.x.device, self.stream)
        return result.finish(self._in_use)
