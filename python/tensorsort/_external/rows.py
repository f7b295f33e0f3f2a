"""Work on the rows of a tensor on disk: transposes it so that they are contiguous, and the results back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from tensorsort._console import Progress
from tensorsort._external.disk_array import DiskArray, copy_transposed, moves_elements, temporary_array
from tensorsort._files import Tensor, reading
from tensorsort._request import Request


def elements_within(memory: int, itemsize: int) -> int:
    """Return how many keys a step may hold. It has several copies of them and of int64 indices at once."""
    return min(memory // (8 * itemsize + 64), 2**31 - 1)


class FileRows(ABC):
    """Writes `targets` ("values", "indices" or both), `capacity` keys at a time. The tensor is not empty."""

    def __init__(
        self, tensor: Tensor, request: Request, targets: dict[str, DiskArray], directory: str, capacity: int
    ) -> None:
        self.tensor = tensor
        self.targets = targets
        self.directory = directory
        self.capacity = capacity
        self.request = request
        self.size = math.prod(tensor.shape)
        self.length = request.row_length(tensor.shape)

        # `to_rows` permutes the file's axes so that the sorted one is last; `from_rows` gives the result's.
        row_axes, result_axes = list(range(len(tensor.shape))), [0]
        if request.axis is not None:
            axis = request.axis % len(tensor.shape)
            row_axes = [other for other in tensor.stored_axes if other != axis] + [axis]
            result_axes = row_axes
        result_shape = request.result_shape(tensor.shape)
        if request.q is not None:
            # The quantiles' axis, if they have one, comes first, and the row's own is gone.
            leading = np.ndim(request.q)
            others = np.argsort(np.argsort(result_axes[:-1])) + leading
            result_axes = [*range(leading), *others.tolist()]
        self.stored_shape = tuple(tensor.shape[axis] for axis in tensor.stored_axes)
        self.sorted_shape = tuple(result_shape[axis] for axis in result_axes)
        self.to_rows = [tensor.stored_axes.index(axis) for axis in row_axes]
        self.from_rows: list[int] = np.argsort(result_axes).tolist()

        self.transposes_input = moves_elements(self.stored_shape, self.to_rows)
        self.transposes_results = moves_elements(self.sorted_shape, self.from_rows)
        self.progress = Progress(
            self.size * (1 + (not tensor.is_contiguous) + self.transposes_input)
            + math.prod(result_shape) * (1 + self.transposes_results * len(targets))
        )

    def run(self) -> None:
        if 0 in self.sorted_shape:
            return
        with self.progress, ExitStack() as stack:
            results = {
                name: self._temporary(stack, self.sorted_shape, target.dtype)
                if self.transposes_results
                else target
                for name, target in self.targets.items()
            }
            with ExitStack() as inputs:
                self._fill(self._rows(inputs), results)
            if self.transposes_results:
                for name, target in self.targets.items():
                    copy_transposed(
                        results[name], self.from_rows, target, self.capacity, self.progress.advance
                    )

    def _temporary(self, stack: ExitStack, shape: Sequence[int], dtype: np.dtype[Any]) -> DiskArray:
        return stack.enter_context(temporary_array(self.directory, shape, dtype))

    def _stored(self, stack: ExitStack) -> DiskArray:
        tensor = self.tensor
        if tensor.is_contiguous:
            with reading(tensor.path):
                descriptor = stack.enter_context(tensor.path.open("rb")).fileno()
            return DiskArray(
                str(tensor.path), descriptor, tensor.layout.offset, self.stored_shape, tensor.dtype
            )
        unpacked, done = self._temporary(stack, self.stored_shape, tensor.dtype), 0
        for piece in tensor.pieces():
            elements = np.frombuffer(piece, tensor.dtype)
            unpacked.write(done, elements)
            done += len(elements)
            self.progress.advance(len(elements))
        return unpacked

    def _rows(self, stack: ExitStack) -> DiskArray:
        if not self.transposes_input:
            return self._stored(stack)
        rows = self._temporary(stack, [self.stored_shape[axis] for axis in self.to_rows], self.tensor.dtype)
        with ExitStack() as own:
            copy_transposed(self._stored(own), self.to_rows, rows, self.capacity, self.progress.advance)
        return rows

    @abstractmethod
    def _fill(self, rows: DiskArray, results: dict[str, DiskArray]) -> None:
        """Write the results of the rows, which lie back to back."""
