"""tensorsort behind the signatures of ATen's medians, quantiles, unique and searchsorted.

Each returns PyTorch's own results, or None for a call that it leaves to PyTorch: one that PyTorch would
refuse, that is too small to gain, or on which the two differ.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from tensorsort._libraries.torch import is_eager
from tensorsort._torch.operators import run_kernel
from tensorsort._torch.routed_kernels import Pair, aten, axis_length, into

# With fewer elements, the calls around our kernels take longer than PyTorch's whole kernel.
_MIN_ELEMENTS = 1 << 15
# On a GPU, PyTorch is quick on rows that one block each can serve, and its quantiles are a radix sort.
_MIN_GPU_ELEMENTS = {"rows": 1 << 21, "quantile": 1 << 22}
_LONG_GPU_ROW = 1 << 16
_MIN_QUANTILE_LENGTH = 32  # PyTorch gathers from a shorter row's sort, which is routed too, just as quickly.
_MAX_SLICE = 16  # We compare whole slices, and PyTorch only up to their first difference.
_MIN_INVERSE_ELEMENTS = 1 << 20  # Below this, PyTorch's hash table on the CPU can be quicker than a sort.
_INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")


def _gains(x: Tensor, dim: int | None = None, least_on_gpu: int = _MIN_ELEMENTS) -> bool:
    return axis_length(x, dim or 0) > 0 and x.numel() >= (least_on_gpu if x.is_cuda else _MIN_ELEMENTS)


def _neighbors(x: Tensor, q: Any, dim: int | None, method: str, nan: str, sides: int) -> tuple[Tensor, ...]:
    """Return the quantiles, the indices of `sides` neighbours of each, and with two the upper's weight."""
    shares, share = (q, 0.5) if isinstance(q, Tensor) else (None, q)
    options = (dim, 0, share, method, nan, False, False, sides > 0, sides > 1, sides > 1, None, None)
    return run_kernel("quantile", (x.detach(), shares), options, check=False)


def _at_a_nan_if_none(indices: Tensor, x: Tensor, dim: int | None) -> Tensor:
    """Replace the -1 of a row without a quantile by the place of its first NaN."""
    if not x.is_floating_point() or (x.is_cpu and indices.min() >= 0):
        return indices
    return torch.where(indices < 0, x.argmax(dim), indices)


def _median(nan: str, x: Tensor) -> Tensor | None:
    return _neighbors(x, 0.5, None, "lower", nan, 0)[0] if _gains(x) and x.dtype != torch.bool else None


def _median_along(nan: str, x: Tensor, dim: int, keepdim: bool = False) -> Pair | None:
    least = _LONG_GPU_ROW if axis_length(x, dim) >= _LONG_GPU_ROW else _MIN_GPU_ELEMENTS["rows"]
    if not _gains(x, dim, least) or x.itemsize == 1:
        return None
    values, indices = _neighbors(x, 0.5, dim, "lower", nan, 1)
    results = values, _at_a_nan_if_none(indices, x, dim)
    return tuple(result.unsqueeze_(dim) for result in results) if keepdim else results


@cache
def _places_in_float64() -> bool:
    """Whether PyTorch multiplies a float32 q by the row's length in float64, as its later versions do."""
    x = torch.arange(4, dtype=torch.float32, device="cpu")
    return bool(x.quantile(1 / 3, interpolation="higher") == x[2])


def _quantile(
    nan: str,
    x: Tensor,
    q: Any,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor | None:
    """The elements are gathered and interpolated by PyTorch, which gives its rounding and its gradients."""
    is_plain = is_eager([x, q if isinstance(q, Tensor) else None]) and x.dtype in (
        torch.float32,
        torch.float64,
    )
    if (
        not is_plain
        or not _gains(x, dim, _MIN_GPU_ELEMENTS["quantile"])
        or interpolation not in _INTERPOLATIONS
    ):
        return None
    if dim is not None and x.shape[dim] < _MIN_QUANTILE_LENGTH:
        return None
    if not isinstance(q, Tensor):
        if not 0 <= q <= 1:
            return None
        q = torch.full((), q, dtype=x.dtype, device=x.device)
    if (q.dtype, q.device) != (x.dtype, x.device) or q.ndim > 1 or q.numel() == 0 or q.requires_grad:
        return None
    if q.is_cpu and not ((q >= 0) & (q <= 1)).all():
        return None
    interpolates = interpolation in ("linear", "midpoint")
    shares = q.reshape(-1).double() if _places_in_float64() else q.reshape(-1)
    _, *found = _neighbors(x, shares, dim, interpolation, nan, 1 + interpolates)
    indices = _at_a_nan_if_none(torch.cat(found[:2]), x.detach(), dim)
    rows = x.reshape(-1) if dim is None else x.movedim(dim, -1)
    result = rows.gather(-1, indices.movedim(0, -1)).movedim(-1, 0)
    if interpolates:
        weights = found[2] if interpolation == "linear" else torch.full_like(found[2], 0.5)
        result = torch.lerp(*result.chunk(2), weights.nan_to_num().to(x.dtype))
    reduced = range(x.ndim) if dim is None else [dim % x.ndim]
    shape = [
        1 if axis in reduced else size for axis, size in enumerate(x.shape) if keepdim or axis not in reduced
    ]
    return result.reshape((*q.shape, *shape))


def _padded(found: Any, x: Tensor, return_inverse: bool, return_counts: bool) -> Pair:
    """PyTorch returns an empty tensor for a result that is not asked for."""
    values, *rest = found
    others = (
        rest.pop(0) if wanted else x.new_empty(0, dtype=torch.int64)
        for wanted in (return_inverse, return_counts)
    )
    return values, *others


def _unique(
    x: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Pair | None:
    """To PyTorch, no two NaNs are equal."""
    if not _gains(x) or (x.is_floating_point() and x.itemsize == 1):
        return None
    if x.is_cuda and x.is_floating_point() and not return_inverse:
        return None
    if x.is_cpu and return_inverse and x.numel() < _MIN_INVERSE_ELEMENTS:
        return None
    found = run_kernel("unique", (x,), (False, return_inverse, return_counts, None, None))
    return (
        None
        if x.is_floating_point() and found[0][-1].isnan()
        else _padded(found, x, return_inverse, return_counts)
    )


def _unique_along(
    x: Tensor, dim: int, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Pair | None:
    if x.is_cuda or not _gains(x, dim) or x.numel() > _MAX_SLICE * x.shape[dim]:
        return None
    if x.is_floating_point() and (x.itemsize == 1 or x.isnan().any()):
        return None
    firsts, *others = run_kernel("unique_slices", (x,), (dim, return_inverse, return_counts, None, None))
    return _padded((x.detach().index_select(dim, firsts), *others), x, return_inverse, return_counts)


def _searchsorted(
    sequence: Tensor,
    values: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: Any = None,
    sorter: Any = None,
) -> Tensor | None:
    """PyTorch differs on a row that ends in NaNs. On a GPU, both do the same binary search."""
    is_plain = (
        values.is_cpu
        and sorter is None
        and (sequence.dtype, sequence.device) == (values.dtype, values.device)
    )
    if not is_plain or axis_length(sequence, -1) < 1 or not _gains(values) or sequence.itemsize == 1:
        return None
    if side not in (None, "right", "right" if right else "left") or (
        sequence.ndim > 1 and sequence.shape[:-1] != values.shape[:-1]
    ):
        return None
    if values.is_floating_point() and sequence[..., -1].isnan().any():
        return None
    options = (side or ("right" if right else "left"), False, "largest", "int32" if out_int32 else None)
    return run_kernel("searchsorted", (sequence, values), options)[0]


KERNELS: dict[Any, Callable[..., Any]] = {
    aten._unique2.default: _unique,
    aten.unique_dim.default: _unique_along,
    aten.searchsorted.Tensor: _searchsorted,
}
# PyTorch defines these by other operators, which autograd sees one by one.
COMPOSITES: dict[Any, Callable[..., Any]] = {}
for _median_of, _quantile_of, _nan in (
    (aten.median, aten.quantile, "propagate"),
    (aten.nanmedian, aten.nanquantile, "omit"),
):
    KERNELS[_median_of.default] = partial(_median, _nan)
    KERNELS[_median_of.dim] = partial(_median_along, _nan)
    KERNELS[_median_of.dim_values] = partial(into, partial(_median_along, _nan))
    COMPOSITES[_quantile_of.default] = COMPOSITES[_quantile_of.scalar] = partial(_quantile, _nan)
