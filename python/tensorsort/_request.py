"""What one `sort`, `argsort`, `topk` or `quantile` command asks for."""

import argparse
import math
from typing import Any, NamedTuple

import numpy as np

import tensorsort as ts
from tensorsort import _arguments
from tensorsort._radix_passes import Quantiles


class Request(NamedTuple):
    command: str
    axis: int | None
    descending: bool
    nan: Any
    k: int | None
    index_dtype: str
    q: float | list[float] | None = None
    method: Any = None

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> "Request":
        return cls(*(getattr(arguments, name) for name in cls._fields))

    def row_length(self, shape: tuple[int, ...]) -> int:
        if self.axis is None:
            return math.prod(shape)
        return (shape or (1,))[_arguments.resolved_axis(self.axis, len(shape) or 1, "the tensor")]

    def result_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The tensor must have at least one axis."""
        if self.q is not None:
            others = [] if self.axis is None else np.delete(shape, self.axis).tolist()
            return (*np.shape(self.q), *others)
        count = self.row_length(shape) if self.k is None else self.k
        if self.axis is None:
            return (count,)
        return tuple(count if axis == self.axis % len(shape) else size for axis, size in enumerate(shape))

    def quantiles(self, dtype: np.dtype[Any]) -> Quantiles:
        result = ts.quantile(np.zeros(1, dtype.newbyteorder("=")), self.q, method=self.method)
        return Quantiles.of(np.array(self.q), self.method, self.nan, dtype, result.dtype)

    def values_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """Return the type of the values in the result, for a tensor of this type."""
        return dtype if self.q is None else self.quantiles(dtype).result_dtype

    def require_fit(self, shape: tuple[int, ...]) -> None:
        """Check the axis, k and the index type against the shape, before any data is read."""
        length = self.row_length(shape)
        if self.k is not None:
            _arguments.count_within(self.k, length)
        if self.q is not None and length == 0:
            raise ValueError(f"the tensor has shape {list(shape)}; a quantile needs at least one element")
        if length - 1 > np.iinfo(self.index_dtype).max:
            raise ValueError(
                f"--index-dtype is {self.index_dtype}, too narrow for {length} elements; use int64"
            )
