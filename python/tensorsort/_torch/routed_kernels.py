"""tensorsort behind the signatures of ATen's sort, topk and kthvalue."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

import tensorsort as ts
from tensorsort import _dtypes, _native
from tensorsort._adapted import Call
from tensorsort._torch.operators import run_kernel

Pair = tuple[Tensor, ...]
aten = torch.ops.aten

_DTYPES = {getattr(torch, name) for name in _dtypes.KEYS}


@cache
def _serves_gpu() -> bool:
    return ("hip" if torch.version.hip else "cuda") in ts.backends()


def serves(x: Tensor) -> bool:
    """Whether there are kernels for this type and device."""
    return x.dtype in _DTYPES and (x.is_cpu or (x.is_cuda and _serves_gpu()))


def axis_length(x: Tensor, dim: int) -> int:
    """Return the length of the axis, or -1 for a call that is left to PyTorch, to run or to refuse."""
    shape = x.shape
    is_plain = type(x) is Tensor or type(x).__torch_dispatch__ is Tensor.__torch_dispatch__
    return shape[dim] if is_plain and serves(x) and -len(shape) <= dim < len(shape) and 0 not in shape else -1


def _sort(x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Pair | None:
    if axis_length(x, dim) < 0:
        return None
    name, options = "sort_with_indices", (dim, descending, "largest", "value", None)
    if x.is_contiguous() and 1 not in x.shape:
        return run_kernel(name, (x,), options)
    # PyTorch's results have the input's strides, and programs take views that rely on them.
    x = x.detach()
    out = torch.empty_like(x), torch.empty_like(x, dtype=torch.int64)
    return _native.call_adapted(name, (x,), options, None, None, True, out, Call(name, (x,)))


def _topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Pair | None:
    if not 0 <= k <= axis_length(x, dim):
        return None
    return run_kernel("topk", (x, None), (dim, k, largest, sorted, "largest", "value", None))


def _kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Pair | None:
    if not 1 <= k <= axis_length(x, dim):
        return None
    values, indices = run_kernel("kthvalue", (x,), (dim, k, False, "largest", "value", None))
    return (values.unsqueeze_(dim), indices.unsqueeze_(dim)) if keepdim else (values, indices)


def into(kernel: Any, x: Tensor, *args: Any, values: Tensor, indices: Tensor, **kwargs: Any) -> Pair | None:
    if (values.dtype, indices.dtype, values.device, indices.device) != (
        x.dtype,
        torch.int64,
        *[x.device] * 2,
    ):
        return None
    if values is indices or (results := kernel(x, *args, **kwargs)) is None:
        return None
    for tensor, result in zip((values, indices), results, strict=True):
        (tensor if tensor.shape == result.shape else tensor.resize_(result.shape)).copy_(result)
    return values, indices


# Each returns None for a call that it does not serve. ATen's other overloads and functions call these.
KERNELS: dict[Any, Callable[..., Pair | None]] = {
    aten.sort.stable: _sort,
    aten.sort.values_stable: partial(into, _sort),
    aten.topk.default: _topk,
    aten.topk.values: partial(into, _topk),
    aten.kthvalue.default: _kthvalue,
    aten.kthvalue.values: partial(into, _kthvalue),
}
