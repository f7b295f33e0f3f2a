"""What an operation needs from an array library."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from tensorsort import _dtypes

# What the native module reads: (NumPy array, dtype), or (address, dtype, shape, strides, device type, id).
Operand = tuple[Any, ...]
Shape = tuple[int, ...]

CPU, CUDA, ROCM = 1, 2, 10
# An allocator would round this much away.
_MAX_SPARE_ELEMENTS = 256


def byte_span(address: int, shape: Shape, strides: Sequence[int], item_bytes: int) -> tuple[int, int]:
    """Return the first address of an array's memory and the one past its last, from strides in bytes."""
    if 0 in shape:
        return address, address
    reaches = [(size - 1) * step for size, step in zip(shape, strides, strict=True)]
    return address + sum(min(reach, 0) for reach in reaches), address + item_bytes + sum(
        max(reach, 0) for reach in reaches
    )


class Array(ABC):
    """One array for the length of one call."""

    __slots__ = ("dtype", "operand", "shape", "value")

    value: Any  # The library's own object.
    dtype: str
    shape: Shape
    operand: Operand

    @abstractmethod
    def __init__(self, value: Any, argument: str, stream: int | None = None) -> None:
        """Describe `value`. A library with streams of its own makes it ready on `stream`, if one is given."""

    @abstractmethod
    def empty(self, shape: Shape, dtype: str | None = None) -> "Array":
        """Allocate beside this array, from its library; of its own type by default."""

    @property
    def device(self) -> tuple[int, int]:
        """DLPack's device type, and the device's number."""
        return self.operand[4], self.operand[5]

    @property
    def address(self) -> int:
        return int(self.operand[0])

    @staticmethod
    def operators_for(value: Any) -> str | None:
        """Return the module that must take a call on `value`, if that is traced or differentiated."""
        return None

    def borrowed_span(self) -> tuple[int, int] | None:
        """Return the span of host memory that its library did not allocate, which may be a mapped file."""
        address, code, shape, strides, device_type, _ = self.operand
        size = _dtypes.item_bytes(code)
        return (
            byte_span(address, shape, [step * size for step in strides], size) if device_type == CPU else None
        )

    def head(self, count: int) -> "Array":
        """Return the first elements of a new array of one axis. Few are copied, so that the rest is freed."""
        if count == self.shape[0]:
            return self
        kept = self.value[:count]
        is_wasteful = self.shape[0] - count > max(count, _MAX_SPARE_ELEMENTS)
        return self._holding(self._copy(kept) if is_wasteful else kept)

    def _holding(self, result: Any) -> "Array":
        return type(self)(result, "out")

    @staticmethod
    def _copy(value: Any) -> Any:
        return value.copy()

    @abstractmethod
    def open_for_writing(self, argument: str) -> None:
        """Refuse this array as a result if it cannot be one."""

    def stream(self) -> int:
        """Return the library's current stream on this array's GPU."""
        return 0

    def finish(self, inputs: list["Array"]) -> Any:
        """Return the result to the caller. Queued work may still use `inputs`."""
        return self.value
