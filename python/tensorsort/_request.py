"""What one `sort`, `argsort` or `topk` command asks for."""

import argparse
import math
from typing import NamedTuple

import numpy as np

from tensorsort import _arguments
from tensorsort._arguments import Nan


class Request(NamedTuple):
    command: str
    axis: int | None
    descending: bool
    nan: Nan
    k: int | None
    index_dtype: str

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> "Request":
        return cls(*(getattr(arguments, name) for name in cls._fields))

    def row_length(self, shape: tuple[int, ...]) -> int:
        if self.axis is None:
            return math.prod(shape)
        return (shape or (1,))[_arguments.resolved_axis(self.axis, len(shape) or 1, "the tensor")]

    def result_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The tensor must have at least one axis."""
        count = self.row_length(shape) if self.k is None else self.k
        if self.axis is None:
            return (count,)
        return tuple(count if axis == self.axis % len(shape) else size for axis, size in enumerate(shape))

    def require_fit(self, shape: tuple[int, ...]) -> None:
        """Check the axis, k and the index type against the shape, before any data is read."""
        length = self.row_length(shape)
        if self.k is not None:
            _arguments.count_within(self.k, length)
        if length - 1 > np.iinfo(self.index_dtype).max:
            raise ValueError(
                f"--index-dtype is {self.index_dtype}, too narrow for {length} elements; use int64"
            )
