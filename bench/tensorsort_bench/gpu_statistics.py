"""The CUDA sections for medians, quantiles and ranks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import tensorsort as ts
import torch

from tensorsort_bench.device import UNIT, device_time, make_room
from tensorsort_bench.recipes import Maker
from tensorsort_bench.results import OURS, Result, Target, require_equal
from tensorsort_bench.statistics_rows import MAX_OVER_USUAL, SKEWED, Row

_READ, _SORT = "one read", "our sort"


def _data(row: Row, recipe: str = "") -> Any:
    spread = ", scale 1e9" * ("int" in row.dtype)
    return (
        Maker(torch, (row.size // row.shape[-1], row.shape[-1]), 0, device="cuda")
        .make(recipe + spread, row.dtype)
        .reshape(row.shape)
    )


def _checked_median(x: Any, row: Row, what: str) -> float:
    median = partial(ts.quantile, x, 0.5, row.axis, nan="omit")
    # Along the last axis of a copy, PyTorch's own selection is slower than its sort.
    ordered = x.movedim(row.axis, -1).sort().values
    lower = ordered.gather(-1, ((~ordered.isnan()).sum(-1, keepdim=True) - 1).clamp(min=0) // 2)[..., 0]
    require_equal(
        bool(median(method="lower").isclose(lower, 0, 0, equal_nan=True).all()), f"median of {what}"
    )
    del ordered
    return device_time(median)


def medians(row: Row) -> Iterator[Result]:
    x, length = _data(row), row.shape[row.axis]
    shares = torch.linspace(0.03, 0.97, 16, dtype=torch.float64, device="cuda")
    times = {
        OURS: _checked_median(x, row, row.name),
        "kthvalue": device_time(partial(ts.kthvalue, x, (length + 1) // 2, row.axis)),
        "PyTorch": device_time(partial(torch.median, x, *[row.axis] * (x.ndim > 1)), capture=False),
        _READ: device_time(partial(torch.amax, x, row.axis)),
    }
    targets = [
        Target(_READ, times[OURS] / times[_READ], at_most=row.bound),
        Target("PyTorch", times["PyTorch"] / times[OURS], 1),
    ]
    yield Result("CUDA median", row.name, UNIT, times, targets)

    several = {
        OURS: device_time(
            partial(
                ts.quantile, x, shares.to(torch.promote_types(x.dtype, torch.float32)), row.axis, check=False
            )
        ),
        "median": times[OURS],
        _SORT: device_time(partial(ts.sort, x, row.axis)),
    }
    targets = [
        Target("median", several[OURS] / times[OURS], at_most=row.bound and 2),
        Target(_SORT, several[OURS] / several[_SORT], at_most=row.bound and 1),
    ]
    yield Result("CUDA 16 quantiles", row.name, UNIT, several, targets)
    del x
    make_room()


def skewed_medians(row: Row) -> Iterator[Result]:
    usual = _checked_median(_data(row), row, row.name)
    for recipe in SKEWED:
        time = _checked_median(_data(row, recipe), row, f"{row.name}, {recipe}")
        target = Target("time on usual data", time / usual, at_most=MAX_OVER_USUAL)
        yield Result("CUDA median", row.name, UNIT, {OURS: time}, [target], recipe)
    make_room()


def ranks(row: Row) -> Iterator[Result]:
    x = _data(row)
    ordered = x.sort().values
    expected = (torch.searchsorted(ordered, x) + torch.searchsorted(ordered, x, right=True) + 1).double() / 2
    require_equal(torch.equal(ts.rank(x), expected), f"rank of {row.name}")
    times = {
        OURS: device_time(partial(ts.rank, x)),
        "sort_with_indices": device_time(partial(ts.sort_with_indices, x)),
    }
    target = Target("sort_with_indices", times[OURS] / times["sort_with_indices"], at_most=row.bound)
    yield Result("CUDA rank", row.name, UNIT, times, [target])
    make_room()
