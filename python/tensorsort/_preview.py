"""What the command line shows of a result."""

import math
from typing import Any, NamedTuple

import numpy as np

_MOST_SHOWN_WHOLE = 100
_MOST_CORNERS = 5**4


def stored_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """.npy has no name for these types. float32 holds each of their values exactly."""
    return np.dtype(np.float32) if dtype.name in ("bfloat16", "float8_e4m3fn", "float8_e5m2") else dtype


def _edge(shape: tuple[int, ...]) -> int:
    return 3 if len(shape) < 3 else 2


def shown_places(shape: tuple[int, ...]) -> list[list[int]]:
    """Long axes keep their ends, and one element between. Of many axes, the first keep only element 0."""
    edge, is_cut = _edge(shape), math.prod(shape) > _MOST_SHOWN_WHOLE
    places = [
        [*range(edge + 1), *range(size - edge, size)] if is_cut and size > 2 * edge else list(range(size))
        for size in shape
    ]
    for axis in range(len(shape)):
        if math.prod(map(len, places)) > _MOST_CORNERS:
            places[axis] = [0]
    return places


class Preview(NamedTuple):
    shape: tuple[int, ...]
    corners: Any  # The elements at `shown_places`.

    @classmethod
    def of(cls, array: Any) -> "Preview":
        shape = array.shape
        if 0 in shape:
            return cls(shape, np.empty(0, array.dtype))
        for axis, places in enumerate(shown_places(shape)):
            if len(places) < shape[axis]:
                array = array[(slice(None),) * axis + (places,)]
        return cls(shape, array)

    def __str__(self) -> str:
        threshold = 0 if math.prod(self.shape) > _MOST_SHOWN_WHOLE else _MOST_SHOWN_WHOLE
        sizes = enumerate(zip(self.corners.shape, self.shape, strict=False))
        fixed = max((axis + 1 for axis, (shown, size) in sizes if shown == 1 < size), default=0)
        text = np.array2string(
            self.corners[(0,) * fixed + (...,)].astype(stored_dtype(self.corners.dtype)),
            threshold=threshold,
            edgeitems=_edge(self.shape),
            max_line_width=110,
        )
        part = f", at [{'0, ' * fixed}...]" if fixed else ""
        return f"{self.corners.dtype.name} {list(self.shape)}{part}\n{text}"
