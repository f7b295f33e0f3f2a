"""The CPU sections for medians, quantiles, ranks and membership, on one thread."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorsort as ts
from numpy.typing import NDArray

from tensorsort_bench.host import UNIT, best_times, speedup, threads
from tensorsort_bench.recipes import Maker
from tensorsort_bench.results import OURS, Contenders, Result, Target, require_equal
from tensorsort_bench.statistics_rows import MAX_OVER_USUAL, SKEWED, Membership, Row


def _data(row: Row, recipe: str = "") -> NDArray[Any]:
    spread = ", scale 1e9" * ("int" in row.dtype)
    x: NDArray[Any] = Maker(np, (row.size // row.shape[-1], row.shape[-1]), 0).make(
        recipe + spread, row.dtype
    )
    return x.reshape(row.shape)


def _times(contenders: Contenders, count: int) -> dict[str, float]:
    with threads(1):
        return best_times(contenders, count, {})


def _beside_numpy(section: str, row: Row, ours: Any, numpys: Any) -> Result:
    require_equal(
        np.allclose(ours(), numpys(), rtol=1e-6, atol=1e-6, equal_nan=True), f"{section} of {row.name}"
    )
    times = _times({OURS: ours, "NumPy": numpys}, row.size)
    return Result(f"CPU {section}, one thread", row.name, UNIT, times, [speedup(times, row.bound)])


def medians(row: Row) -> Iterator[Result]:
    x, axis, shares = _data(row), row.axis, np.linspace(0.03, 0.97, 16)
    median = _beside_numpy("median", row, partial(ts.median, x, axis), partial(np.median, x, axis))
    yield median
    several = _beside_numpy(
        "16 quantiles", row, partial(ts.quantile, x, shares, axis), partial(np.quantile, x, shares, axis)
    )
    yield several.with_targets(
        Target("median", several.times[OURS] / median.times[OURS], at_most=row.bound and 2)
    )
    if x.dtype.kind == "f":
        x = _data(row, "nans 0.01")
        yield _beside_numpy(
            "median without NaNs",
            row,
            partial(ts.median, x, axis, nan="omit"),
            partial(np.nanmedian, x, axis),
        )


def skewed_medians(row: Row) -> Iterator[Result]:
    def time(recipe: str) -> float:
        x = _data(row, recipe)
        median = partial(ts.quantile, x, 0.5, row.axis, nan="omit")
        ordered = np.sort(np.moveaxis(x, row.axis, -1))
        lower = np.take_along_axis(
            ordered, np.maximum((~np.isnan(ordered)).sum(-1, keepdims=True) - 1, 0) // 2, -1
        )
        require_equal(
            np.array_equal(median(method="lower"), lower[..., 0], equal_nan=True),
            f"median of {row.name}, {recipe}",
        )
        return _times({OURS: median}, row.size)[OURS]

    usual = time("")
    for recipe in SKEWED:
        own = time(recipe)
        target = Target("time on usual data", own / usual, at_most=MAX_OVER_USUAL)
        yield Result("CPU median, one thread", row.name, UNIT, {OURS: own}, [target], recipe)


def ranks(row: Row) -> Iterator[Result]:
    x = _data(row)
    first = x.reshape(-1, row.shape[-1])[0]
    expected = (
        np.searchsorted(np.sort(first), first) + np.searchsorted(np.sort(first), first, "right") + 1
    ) / 2
    require_equal(np.array_equal(ts.rank(x).ravel()[: len(first)], expected), f"rank of {row.name}")
    times = _times(
        {OURS: partial(ts.rank, x), "sort_with_indices": partial(ts.sort_with_indices, x)}, row.size
    )
    target = Target("sort_with_indices", times[OURS] / times["sort_with_indices"], at_most=row.bound)
    yield Result("CPU rank, one thread", row.name, UNIT, times, [target])


def memberships(row: Membership) -> Iterator[Result]:
    """Half of the elements are drawn from the values."""
    random = np.random.default_rng(0)
    values = random.integers(row.spread, size=row.values)
    x = np.where(
        random.random(row.size) < 0.5,
        random.choice(values, row.size),
        random.integers(row.spread, size=row.size),
    )
    ours, numpys = partial(ts.isin, x, values), partial(np.isin, x, values)
    require_equal(np.array_equal(ours(), numpys()), f"isin of {row.name}")
    times = _times({OURS: ours, "NumPy": numpys}, row.size)
    yield Result("CPU isin, one thread", row.name, UNIT, times, [speedup(times, row.bound)])
