"""Sorts and top-k of a tensor on disk. A row that does not fit in memory takes an external merge sort."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tensorsort as ts
from tensorsort._external.disk_array import DiskArray
from tensorsort._external.merge import Merger, Piece
from tensorsort._external.rows import FileRows


class FileSort(FileRows):
    @property
    def order(self) -> dict[str, Any]:
        return {"descending": self.request.descending, "nan": self.request.nan}

    @property
    def keep(self) -> int:
        return self.length if self.request.k is None else self.request.k

    def _fill(self, rows: DiskArray, results: dict[str, DiskArray]) -> None:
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
