"""topk and kthvalue."""

from typing import Any, SupportsIndex

import numpy as np

from tensorsort._arguments import By, Nan, flag, ordering
from tensorsort._call import call
from tensorsort._sort import Sorted


def topk(
    x: Any,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    sorted: bool = True,
    values: bool = True,
    lengths: Any = None,
    starts: Any = None,
    mask: Any = None,
    nan: Nan = "largest",
    by: By = None,
    index_dtype: Any = None,
    out: Any = None,
    check: bool = True,
    backend: str | None = None,
    threads: int | None = None,
) -> Sorted:
    """Return the first k of `sort_with_indices(x, descending=largest)` as `(values, indices)`.

    Args:
        x: As for `sort`.
        k: From 0 to the length of the axis.
        axis: As for `sort`.
        largest: Whether to keep the largest, or else the smallest.
        sorted: If False, the same elements come in index order.
        values: If False, they are not written, and are None in the result.
        lengths: One count for each row, on the same device. Only that many elements take part, and slots left
            over get an index of -1 and the value that sorts last: -inf or the type's lowest if `largest`, and
            otherwise +inf or its highest.
        starts: Each row's first column that takes part, on the same device. Indices still count from 0.
        mask: Bools on the same device that broadcast against `x`. False elements take no part, and slots left
            over are filled as for `lengths`.
        nan: As for `sort`.
        by: The same.
        index_dtype: As for `argsort`.
        out: A pair of arrays for the results. Without `values`, the first is None.
        check: For starts and lengths on a GPU: wait for it, and raise ValueError if one is negative or past
            the row. In a CUDA graph, an assertion fails on the device instead. With False nothing waits, and
            they are clamped. On the host they are always checked.
        backend: As for `sort`.
        threads: The same.
    """
    inputs, options = (x, lengths, starts, mask), (axis, k, largest, sorted, nan, ordering(by), index_dtype)
    if values is True or flag("values", values):
        return Sorted(*call("topk", inputs, options, out, backend, threads, check))
    if isinstance(out, tuple | list) and len(out) == 2 and out[0] is None:
        out = out[1]
    return Sorted(None, *call("topk_indices", inputs, options, out, backend, threads, check))


def kthvalue(
    x: Any,
    k: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    by: By = None,
    index_dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    check: bool = True,
    backend: str | None = None,
    threads: int | None = None,
) -> Sorted:
    """Return element k, from 1, of `sort_with_indices(x)` as `(values, indices)`. It sorts no long row.

    For one integer, the results lack the axis. `k` may also be a sequence, or an array on the same device,
    whose ranks then take the place of the axis. `check` is for such an array, as that of `topk` is for its
    lengths. The other arguments are those of `sort_with_indices`.
    """
    ranks = None
    if type(k) is not int and (isinstance(k, list | tuple | range) or getattr(k, "ndim", 0) > 0):
        ranks, k = (
            np.asarray(k).tolist() if isinstance(k, range | np.ndarray) else k,
            1,
        )  # A list goes to any device.
    options = (axis, k, descending, nan, ordering(by), index_dtype)
    return Sorted(*call("kthvalue", (x, ranks), options, out, backend, threads, check))
