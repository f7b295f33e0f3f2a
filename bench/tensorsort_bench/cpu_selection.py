"""The CPU sections for top-k, sampling, searching and grouping, on one thread."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import tensorsort as ts
from numpy.typing import NDArray

from tensorsort_bench import nucleus
from tensorsort_bench.host import UNIT, as_tensor, best_times, speedup, threads
from tensorsort_bench.results import OURS, Contenders, Result, against_usual, require_equal
from tensorsort_bench.workloads import DISTRIBUTIONS, LOGIT_SCALE, USUAL, Composed, Logits, TopK, make_data


def _times(contenders: Contenders, count: int) -> dict[str, float]:
    with threads(1):
        return best_times(contenders, count, {})


def _topk(workload: TopK, distribution: str, at_least: float) -> Result:
    x, k, axis = make_data(workload, distribution), workload.k, workload.axis
    order = np.argsort(~x if x.dtype.kind in "iu" else -x, axis, kind="stable").take(range(k), axis)
    values, indices = ts.topk(x, k, axis)
    is_right = np.array_equal(indices, order) and np.array_equal(values, np.take_along_axis(x, order, axis))
    require_equal(is_right, f"top-{workload.name}")
    contenders: Contenders = {
        OURS: partial(ts.topk, x, k, axis),
        "NumPy": partial(np.argpartition, x, -k, axis),
    }
    if find_spec("torch"):
        contenders["PyTorch"] = partial(as_tensor(x).topk, k, axis)
    times = _times(contenders, x.size)
    return Result(
        "CPU topk, one thread", workload.name, UNIT, times, [speedup(times, at_least)], distribution
    )


def topk(workload: TopK) -> Iterator[Result]:
    yield _topk(workload, USUAL, workload.min_speedup)


def topk_distributions(workload: TopK) -> Iterator[Result]:
    return against_usual(_topk(workload, distribution, 1) for distribution in DISTRIBUTIONS)


def sample(workload: Logits) -> Iterator[Result]:
    if not find_spec("torch"):
        return
    logits = as_tensor(make_data(workload) * LOGIT_SCALE)
    uniform = as_tensor(np.random.default_rng(0).random(len(logits), np.float32))
    ours = partial(ts.sample, logits, uniform, top_k=workload.top_k, top_p=workload.top_p)
    nucleus.require_drawn(ours(), logits, uniform, workload)
    times = _times(
        {OURS: ours, "PyTorch": partial(nucleus.torch_sample, logits, uniform, workload)}, workload.count
    )
    yield Result("CPU sample, one thread", workload.name, UNIT, times, [speedup(times, 1)])


def _searchsorted(rows: NDArray[Any], sought: NDArray[Any]) -> Any:
    return np.searchsorted(rows, sought) if rows.ndim == 1 else [*map(np.searchsorted, rows, sought)]


def numpy_group_by(ids: NDArray[Any], groups: int) -> Any:
    return np.argsort(ids, kind="stable"), np.cumsum([0, *np.bincount(ids, minlength=groups)])


_NUMPY: dict[str, Callable[..., Any]] = {
    "searchsorted": _searchsorted,
    "unique": np.unique,
    "lexsort": np.lexsort,
    "group_by": numpy_group_by,
}


def composed(workload: Composed) -> Iterator[Result]:
    operation, arrays = workload.operation, workload.inputs()
    arguments = [*arrays, workload.size] if operation == "group_by" else arrays
    ours, theirs = partial(getattr(ts, operation), *arguments), partial(_NUMPY[operation], *arguments)
    found, expected = ours(), theirs()
    if operation == "group_by":
        found, expected = np.concatenate(found), np.concatenate(expected)
    require_equal(np.array_equal(found, expected), f"{operation} of {workload.name}")
    times = _times({OURS: ours, "NumPy": theirs}, arrays[-1].size)
    yield Result(f"CPU {operation}, one thread", workload.name, UNIT, times, [speedup(times, 1)])
