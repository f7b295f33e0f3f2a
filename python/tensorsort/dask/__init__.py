"""Sorts, top-k and exact quantiles of Dask arrays along any axis, with the same bits as on one machine.

Results are lazy Dask arrays.
"""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError(f"{error}; pip install 'tensorsort[dask]'", name=error.name) from None

from tensorsort.dask._operations import argsort, sort, sort_with_indices, topk
from tensorsort.dask._quantiles import median, quantile

__all__ = ["argsort", "median", "quantile", "sort", "sort_with_indices", "topk"]
