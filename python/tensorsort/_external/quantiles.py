"""Quantiles of a tensor on disk. A row that does not fit in memory is read in a few passes."""

from typing import Any

from numpy.typing import NDArray

from tensorsort import _radix_passes
from tensorsort._external.disk_array import DiskArray
from tensorsort._external.rows import FileRows


class FileQuantiles(FileRows):
    def _fill(self, rows: DiskArray, results: dict[str, DiskArray]) -> None:
        request, count = self.request.quantiles(self.tensor.dtype), self.size // self.length
        step = max(self.capacity // max(self.length, len(request.q)), 1)
        for first in range(0, count, step):
            if self.length <= self.capacity:
                block = rows.read(first * self.length, min(step, count - first) * self.length)
                found = request.of_rows(block.reshape(-1, self.length))
                self.progress.advance(block.size)
            else:
                found = self._of_long_row(rows, first * self.length, request)[:, None]
            for number, part in enumerate(found):
                results["values"].write(number * count + first, part)
            self.progress.advance(found.size)

    def _of_long_row(self, rows: DiskArray, row_start: int, request: _radix_passes.Quantiles) -> NDArray[Any]:
        search, passes = None, _radix_passes.passes(request.dtype)
        for _ in range(passes):
            found = _radix_passes.merged([])
            for start in range(0, self.length, self.capacity):
                piece = rows.read(row_start + start, min(self.capacity, self.length - start))
                found = _radix_passes.merged(
                    [found, _radix_passes.tally(piece, [start], [self.length], search)]
                )
                self.progress.advance(len(piece) // passes)
            search = _radix_passes.advanced(search, found, request)
        assert search is not None
        return _radix_passes.finished(search, request)
