"""Sorts a tensor on disk: transposes it so that rows are contiguous, sorts them, and transposes back."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tensorsort as ts
from tensorsort._console import Progress
from tensorsort._external.disk_array import DiskArray, copy_transposed, moves_elements, temporary_array
from tensorsort._external.merge import Merger, Piece
from tensorsort._files import Tensor, reading
from tensorsort._request import Request


def elements_within(memory: int, itemsize: int) -> int:
    """Return how many keys a step may hold. It has several copies of them and of int64 indices at once."""
    return min(memory // (8 * itemsize + 64), 2**31 - 1)


class FileSort:
    """Writes `targets` ("values", "indices" or both), `capacity` keys at a time. The tensor is not empty."""

    def __init__(
        self, tensor: Tensor, request: Request, targets: dict[str, DiskArray], directory: str, capacity: int
    ) -> None:
        self.tensor = tensor
        self.targets = targets
        self.directory = directory
        self.capacity = capacity
        self.order: dict[str, Any] = {"descending": request.descending, "nan": request.nan}
        self.size = math.prod(tensor.shape)
        self.length = request.row_length(tensor.shape)
        self.keep = self.length if request.k is None else request.k

        # `to_rows` permutes the file's axes so that the sorted one is last; `from_rows` gives the result's.
        row_axes, result_axes = list(range(len(tensor.shape))), [0]
        if request.axis is not None:
            axis = request.axis % len(tensor.shape)
            row_axes = [other for other in tensor.stored_axes if other != axis] + [axis]
            result_axes = row_axes
        result_shape = request.result_shape(tensor.shape)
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
        if self.keep == 0:
            return
        with self.progress, ExitStack() as stack:
            results = {
                name: self._temporary(stack, self.sorted_shape, target.dtype)
                if self.transposes_results
                else target
                for name, target in self.targets.items()
            }
            with ExitStack() as inputs:
                self._sort_rows(self._rows(inputs), results)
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

    def _sort_rows(self, rows: DiskArray, results: dict[str, DiskArray]) -> None:
        done = 0
        for values, indices in (
            self._short_rows(rows) if self.length <= self.capacity else self._long_rows(rows)
        ):
            for name, array in (("values", values), ("indices", indices)):
                if array is not None and name in results:
                    results[name].write(done, array)
            done += values.size
            self.progress.advance(values.size)

    def _short_rows(self, rows: DiskArray) -> Iterator[Piece]:
        step = self.capacity // self.length * self.length
        for start in range(0, self.size, step):
            yield self._sorted(rows.read(start, min(step, self.size - start)).reshape(-1, self.length))

    def _long_rows(self, rows: DiskArray) -> Iterator[Piece]:
        merger = Merger(self.directory, self.capacity, self.keep, self.order)
        for start in range(0, self.size, self.length):
            yield from merger.merged(self._chunks(rows, start))

    def _chunks(self, rows: DiskArray, row_start: int) -> Iterator[Piece]:
        for start in range(0, self.length, self.capacity):
            keys, indices = self._sorted(
                rows.read(row_start + start, min(self.capacity, self.length - start))
            )
            if indices is not None:
                indices += start
                indices = indices.astype(np.uint32 if self.length <= 2**32 else np.int64, copy=False)
            yield keys, indices

    def _sorted(self, block: NDArray[Any]) -> Piece:
        self.progress.advance(block.size)
        if self.keep < block.shape[-1]:
            values, indices = ts.topk(
                block, self.keep, largest=self.order["descending"], nan=self.order["nan"]
            )
        elif "indices" in self.targets:
            values, indices = ts.sort_with_indices(block, **self.order)
        else:
            values, indices = ts.sort(block, **self.order), None
        return values, indices if "indices" in self.targets else None
