"""What the command line shows of a result."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# .npy has no name for these. float32 holds each of their values exactly.
WIDENED = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
_MOST_SHOWN_WHOLE = 100


def widened(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.float32) if array.dtype.name in WIDENED else array


def _edge(shape: tuple[int, ...]) -> int:
    return 3 if len(shape) < 3 else 2


class Preview(NamedTuple):
    shape: tuple[int, ...]
    corners: Any  # Long axes keep their ends, and one element between that is not shown.

    @classmethod
    def of(cls, array: Any) -> "Preview":
        shape, edge = array.shape, _edge(array.shape)
        for axis, size in enumerate(shape):
            if math.prod(shape) > _MOST_SHOWN_WHOLE and size > 2 * edge:
                array = array[(slice(None),) * axis + ([*range(edge + 1), *range(size - edge, size)],)]
        return cls(shape, array)

    def __str__(self) -> str:
        threshold = 0 if math.prod(self.shape) > _MOST_SHOWN_WHOLE else _MOST_SHOWN_WHOLE
        text = np.array2string(
            widened(self.corners), threshold=threshold, edgeitems=_edge(self.shape), max_line_width=110
        )
        return f"{self.corners.dtype.name} {list(self.shape)}\n{text}"
