"""CuPy arrays."""

from typing import Any

import cupy

from tensorsort import _dtypes
from tensorsort._libraries.base import CUDA, ROCM, Array, Shape

_GPU = ROCM if cupy.cuda.runtime.is_hip else CUDA


class CupyArray(Array):
    __slots__ = ()

    def __init__(self, value: Any, argument: str, stream: int | None = None) -> None:
        size = value.itemsize
        if any(step % size for step in value.strides):
            raise ValueError(
                f"{argument} has strides {value.strides}; they must be multiples of {size} bytes"
            )
        self.value = value
        self.dtype = value.dtype.name
        self.shape = value.shape
        strides = tuple(step // size for step in value.strides)
        code = _dtypes.code_of(argument, self.dtype, size)
        self.operand = (value.data.ptr, code, self.shape, strides, _GPU, value.device.id)

    def empty(self, shape: Shape, dtype: str | None = None) -> Array:
        with self.value.device:
            return CupyArray(cupy.empty(shape, dtype or self.value.dtype), "out")

    def open_for_writing(self, argument: str) -> None:
        """CuPy has no read-only arrays."""

    def stream(self) -> int:
        with self.value.device:
            return int(cupy.cuda.get_current_stream().ptr)
