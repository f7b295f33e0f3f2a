"""quantile, median, rank and isin."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np

from tensorsort._adapted import with_rank
from tensorsort._arguments import Nan, axes_from_end
from tensorsort._call import call

Axes = SupportsIndex | Sequence[SupportsIndex] | None
Method = Literal["linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf"]
NanPolicy = Literal["propagate", "omit"]


def _shares(q: Any, x: Any) -> tuple[Any, Any]:
    """Return q as an input and as an option. As in NumPy, only a Python number keeps the result's type."""
    if isinstance(q, np.ndarray) and q.dtype.kind in "iu":
        q = q.astype(np.float64)
    if isinstance(q, np.ndarray) and q.dtype.kind == "f" and not isinstance(x, np.ndarray):
        q = q.tolist() if q.ndim > 0 else q[()]  # Numbers in a list go to any device.
    is_array = isinstance(q, list | tuple) or hasattr(q, "shape") or hasattr(q, "__dlpack__")
    return (q, 0.5) if is_array else (None, q)


def quantile(
    x: Any,
    q: Any,
    axis: Axes = None,
    *,
    method: Method = "linear",
    nan: NanPolicy = "propagate",
    keepdims: bool = False,
    out: Any = None,
    check: bool = True,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return quantiles of `x`, as `numpy.quantile` does. A long row is read about once, and not sorted.

    Args:
        x: As for `sort`.
        q: A number from 0 to 1; or a list or an array of them, whose axes come first in the result.
        axis: One axis, several, or None for all.
        method: "linear" and "midpoint" interpolate between two elements; the others pick one.
        nan: With "propagate", a row with a NaN gives NaN. "omit" leaves NaNs out, as `numpy.nanquantile`
            does.
        keepdims: Whether the reduced axes stay, with a size of 1.
        out: Where to write the result. It may have any float type.
        check: For a `q` on a GPU: wait for it, and raise ValueError if one is bad. In a CUDA graph, or with
            False, a bad one gives NaN.
        backend: As for `sort`.
        threads: The same.
    """
    axes = 0
    if isinstance(axis, tuple | list):
        x, rank = with_rank(x)
        axes = axes_from_end(axis, rank)
        if axes == 0:
            x, axes, keepdims = x[..., None], 1, False
        axis = None
    shares, share = _shares(q, x)
    options = (axis, axes, share, method, nan, keepdims, False, False, False, False, None, None)
    return call("quantile", (x, shares), options, out, backend, threads, check)[0]


def median(
    x: Any,
    axis: Axes = None,
    *,
    nan: NanPolicy = "propagate",
    keepdims: bool = False,
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return the middle element, or the mean of the two, as `numpy.median` does. See `quantile`."""
    return quantile(x, 0.5, axis, nan=nan, keepdims=keepdims, out=out, backend=backend, threads=threads)


def rank(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    method: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    descending: bool = False,
    nan: Nan = "largest",
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return each element's place in the order of its row, from 1, as `scipy.stats.rankdata` does.

    Equal elements get the mean of their places ("average"), the least, the greatest, one more than the
    elements before them have ("dense"), or each its own ("ordinal"). Averages are float64, and the others
    int64; `out` may also be float32 or int32. The other arguments are those of `sort`.
    """
    return call("rank", (x,), (axis, method, descending, nan, None), out, backend, threads)[0]


def isin(
    x: Any, values: Any, *, out: Any = None, backend: str | None = None, threads: int | None = None
) -> Any:
    """Return whether each element of `x` equals one of `values`, as `numpy.isin` does. NaNs are equal.

    `values` has any shape and key type, and is on the same device or holds Python numbers. Different types
    are compared exactly. The other arguments are those of `sort`.
    """
    if isinstance(values, set | frozenset | range):
        values = list(values)
    return call("isin", (x, values), (), out, backend, threads)[0]
