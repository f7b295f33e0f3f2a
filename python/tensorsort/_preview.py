"""What the command line shows of a result."""

import math
from typing import Any, NamedTuple

import numpy as np

_MAX_SHOWN_WHOLE = 100
_MAX_CORNERS = 5**4


def stored_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type to write: .npy cannot name bfloat16 or float8, and float32 holds them exactly."""
    return np.dtype(np.float32) if dtype.name in ("bfloat16", "float8_e4m3fn", "float8_e5m2") else dtype


def _edge(shape: tuple[int, ...]) -> int:
    return 3 if len(shape) < 3 else 2


def shown_indices(shape: tuple[int, ...]) -> list[list[int]]:
    """Return the indices to read on each axis: both ends of a long one, and one more for NumPy to elide.

    If that is still too many elements, the leading axes keep only index 0.
    """
    edge, is_cut = _edge(shape), math.prod(shape) > _MAX_SHOWN_WHOLE
    indices = [
        [*range(edge + 1), *range(size - edge, size)] if is_cut and size > 2 * edge else list(range(size))
        for size in shape
    ]
    for axis in range(len(shape)):
        if math.prod(map(len, indices)) > _MAX_CORNERS:
            indices[axis] = [0]
    return indices


class Preview(NamedTuple):
    shape: tuple[int, ...]
    corners: Any  # The elements at `shown_indices`.

    @classmethod
    def of(cls, array: Any) -> "Preview":
        shape = array.shape
        if 0 in shape:
            return cls(shape, np.empty(0, array.dtype))
        for axis, indices in enumerate(shown_indices(shape)):
            if len(indices) < shape[axis]:
                array = array[(slice(None),) * axis + (indices,)]
        return cls(shape, array)

    def text(self, is_exact: bool = False) -> str:
        """With `is_exact`, floats have all the digits that tell them from their neighbours."""
        threshold = 0 if math.prod(self.shape) > _MAX_SHOWN_WHOLE else _MAX_SHOWN_WHOLE
        sizes = enumerate(zip(self.corners.shape, self.shape, strict=False))
        fixed = max((axis + 1 for axis, (shown, size) in sizes if shown == 1 < size), default=0)
        text = np.array2string(
            self.corners[(0,) * fixed + (...,)].astype(stored_dtype(self.corners.dtype)),
            threshold=threshold,
            edgeitems=_edge(self.shape),
            max_line_width=110,
            floatmode="unique" if is_exact else None,
        )
        part = f", at [{'0, ' * fixed}...]" if fixed else ""
        return f"{self.corners.dtype.name} {list(self.shape)}{part}\n{text}"
