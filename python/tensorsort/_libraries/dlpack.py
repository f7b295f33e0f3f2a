"""Any other producer of DLPack tensors. On a GPU, a call uses the default stream and waits for it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorsort import _dtypes, _native
from tensorsort._libraries.base import CPU, CUDA, ROCM, Array, Operand, Shape

_CUDA_HOST, _ROCM_HOST, _CUDA_MANAGED = 3, 11, 13
_PLAIN_DEVICE = {_CUDA_HOST: CPU, _ROCM_HOST: CPU, _CUDA_MANAGED: CUDA}
# DLPack's number for CUDA's default stream, which the runtime also takes. ROCm's is 0.
_LEGACY_STREAM = 1


class DLPackArray:
    """The result for an input of a library that tensorsort does not know. Pass it to that `from_dlpack`."""

    def __init__(self, owner: object, operand: Operand, stream: int) -> None:
        """The elements have no gaps between them."""
        self._owner = owner
        self._operand = operand
        self._device: tuple[int, int] = operand[4:]
        self._stream = stream
        self.shape: Shape = operand[2]
        self.dtype = _dtypes.name_of(operand[1])

    @property
    def T(self) -> "DLPackArray":
        """The same memory with its axes reversed."""
        address, code, shape, strides, *device = self._operand
        return DLPackArray(self._owner, (address, code, shape[::-1], strides[::-1], *device), self._stream)

    def reshape(self, shape: Sequence[int]) -> "DLPackArray":
        """The same memory in another shape, for an array of one axis."""
        if self.shape != (math.prod(shape),):
            raise ValueError(f"an array of shape {self.shape} cannot be given the shape {tuple(shape)}")
        address, code, _, _, *device = self._operand
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return DLPackArray(self._owner, (address, code, tuple(shape), strides, *device), self._stream)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        device = self._device if dl_device is None else (int(dl_device[0]), dl_device[1])
        if device not in (self._device, (CPU, 0)) or (device != self._device and copy is False):
            raise BufferError(
                f"the array is on DLPack device {self._device}; it can be copied only to the host"
            )
        if copy or device != self._device:
            return self._copied_to(device).__dlpack__(stream=stream, max_version=max_version)
        if device[0] != CPU and stream not in (-1, self._stream):
            _native.order_streams(device, self._stream, stream or 0)
        return _native.export_dlpack(self._owner, self._operand).__dlpack__(max_version=max_version)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self._device[0] != CPU:
            raise TypeError('the array is on a GPU; copy it with np.from_dlpack(array, device="cpu")')
        # NumPy imports no bfloat16 or float8, so all go as unsigned integers of their width.
        address, code, *rest = self._operand
        as_bits = _dtypes.KEYS.get(f"uint{code & 255}", code)
        bits = np.from_dlpack(DLPackArray(self._owner, (address, as_bits, *rest), self._stream))
        array = bits.view(_dtypes.numpy_dtype(self.dtype))
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def _copied_to(self, device: tuple[int, int]) -> "DLPackArray":
        size = math.prod(self.shape) * _dtypes.item_bytes(self._operand[1])
        memory = on_host = _native.Allocation((CPU, 0), size)
        _native.download(self._device, on_host.address, self._operand[0], size, self._stream)
        if device[0] != CPU:
            memory = _native.Allocation(device, size)
            _native.upload(device, memory.address, on_host.address, size, self._stream)
        return DLPackArray(memory, (memory.address, *self._operand[1:4], *device), self._stream)

    def __repr__(self) -> str:
        return f"DLPackArray(shape={self.shape}, dtype={self.dtype})"


class ForeignArray(Array):
    __slots__ = ("_owner", "_stream", "_writable")

    def __init__(self, value: Any, argument: str, stream: int | None = None) -> None:
        kind, index = value.__dlpack_device__()
        kind = _PLAIN_DEVICE.get(kind, int(kind))
        if kind not in (CPU, CUDA, ROCM):
            raise ValueError(
                f"{argument} is on DLPack device type {kind}; it must be in host, CUDA or ROCm memory"
            )
        self.value = value
        self._stream = stream or 0
        self._owner, self._writable, operand = self._import(kind)
        self._describe((*operand[:4], kind, 0 if kind == CPU else index))

    def _import(self, kind: int) -> tuple[object, bool, Operand]:
        """Ask for the producer's own memory first. Older producers take fewer keywords."""
        ready_on = {} if kind == CPU else {"stream": self._stream or (_LEGACY_STREAM if kind == CUDA else 0)}
        for options in ({"max_version": (1, 1), "copy": False}, {"max_version": (1, 1)}):
            with suppress(TypeError, BufferError, ValueError, NotImplementedError):
                capsule = self.value.__dlpack__(**options, **ready_on)
                break
        else:
            capsule = self.value.__dlpack__(**ready_on)
        return _native.import_dlpack(capsule)

    def _describe(self, operand: Operand) -> None:
        self.operand = operand
        self.dtype = _dtypes.name_of(operand[1])
        self.shape = operand[2]

    def _allocate(self, size: int) -> tuple[object, int]:
        memory = _native.Allocation(self.operand[4:], size)
        return memory, memory.address

    def empty(self, shape: Shape, dtype: str | None = None) -> Array:
        code = _dtypes.KEYS[dtype] if dtype else self.operand[1]
        size = math.prod(shape) * _dtypes.item_bytes(code)
        if size >= 2**63:
            raise MemoryError(f"a result of shape {shape} would take {size} bytes")
        result = type(self).__new__(type(self))
        result.value = None
        result._stream = self._stream
        result._owner, address = self._allocate(size)
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        result._describe((address, code, tuple(shape), strides, *self.operand[4:]))
        return result

    def head(self, count: int) -> Array:
        """There is no library to copy with, so all the memory stays."""
        self._describe((*self.operand[:2], (count,), *self.operand[3:]))
        return self

    def open_for_writing(self, argument: str) -> None:
        if not self._writable:
            raise ValueError(f"{argument} is read-only; pass a writable array")
        # While the first export lives, a second has the same address only if neither is a copy.
        if 0 not in self.shape and self._import(self.operand[4])[2][0] != self.address:
            raise ValueError(f"{argument} exports only copies of itself, so it cannot be written")

    def stream(self) -> int:
        return self._stream

    def finish(self, inputs: list[Array]) -> Any:
        if self.value is not None:
            return self.value
        return DLPackArray(self._owner, self.operand, self._stream)
