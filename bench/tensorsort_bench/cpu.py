"""The CPU sections for sorts and scans."""

import statistics
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import tensorsort as ts
from numpy.typing import NDArray

from tensorsort_bench.host import REPEATS, UNIT, as_tensor, best_times, speedup, threads, timed
from tensorsort_bench.results import (
    OURS,
    Contenders,
    Result,
    Target,
    against_usual,
    length_step,
    require_equal,
)
from tensorsort_bench.workloads import DISTRIBUTIONS, USUAL, M, WholeArray, Workload, make_data

ARGSORT, SORT = "CPU argsort, one thread", "CPU sort, one thread"
WITH_AVX2 = ", with AVX2"
_STABLE = "NumPy stable"


def _torch_peer(x: NDArray[Any], axis: int) -> Contenders:
    return {"PyTorch stable": partial(as_tensor(x).sort, dim=axis, stable=True)} if find_spec("torch") else {}


def _compare(
    workload: Workload, distribution: str, argsort_target: float | None, sort_target: float | None
) -> Iterator[Result]:
    x, axis = make_data(workload, distribution), workload.axis
    stable = partial(np.argsort, x, axis, kind="stable")
    with threads(1):
        seconds, order = timed(stable)
        require_equal(np.array_equal(ts.argsort(x, axis), order), f"argsort of {workload.name}")
        require_equal(
            ts.sort(x, axis).tobytes() == np.take_along_axis(x, order, axis).tobytes(),
            f"sort of {workload.name}",
        )
        del order
        torch = _torch_peer(x, axis)
        contenders = {
            OURS: partial(ts.argsort, x, axis),
            "NumPy": partial(np.argsort, x, axis),
            _STABLE: stable,
        }
        ranking = best_times({**contenders, **torch}, x.size, {_STABLE: seconds})
        sorting = best_times(
            {OURS: partial(ts.sort, x, axis), "NumPy": partial(np.sort, x, axis)}, x.size, {}
        )
    yield Result(ARGSORT, workload.name, UNIT, ranking, [speedup(ranking, argsort_target)], distribution)
    yield Result(SORT, workload.name, UNIT, sorting, [speedup(sorting, sort_target)], distribution)


def rows(workload: Workload) -> Iterator[Result]:
    return _compare(workload, USUAL, 2.5, 1)


def other_types(workload: Workload) -> Iterator[Result]:
    for result in _compare(workload, USUAL, None, None):
        yield Result(f"{result.section}, other types", result.workload, UNIT, result.times, result.targets)


def geometric_means(results: list[Result], row_count: int) -> Iterator[Result]:
    bounds = {ARGSORT: 4, SORT: 1.5}
    for section in dict.fromkeys(result.section for result in results):
        bound = bounds.get(section.removesuffix(WITH_AVX2))
        ratios = [r.targets[0].value for r in results if r.section == section and r.distribution == USUAL]
        if bound and len(ratios) == row_count:
            yield Result(
                section,
                "geometric mean",
                UNIT,
                {},
                [Target("best peer", statistics.geometric_mean(ratios), bound)],
            )


def distributions(workload: Workload) -> Iterator[Result]:
    # On one long array, the target allows for distributions that happen to suit the peer.
    bound = 0.9 if len(workload.shape) == 1 else 1
    return against_usual(
        result for name in DISTRIBUTIONS for result in _compare(workload, name, bound, bound)
    )


def _own_time(x: NDArray[Any], operation: Callable[[Any], Any], thread_count: int) -> float:
    with threads(thread_count):
        return best_times({OURS: partial(operation, x)}, x.size, {})[OURS]


def is_stable_order(x: NDArray[Any], order: NDArray[Any]) -> bool:
    """Check in linear time that the values never fall, and that equal ones have rising indices."""
    values = np.take_along_axis(x, order, -1)
    rises = (values[..., 1:] > values[..., :-1]) | (
        (values[..., 1:] == values[..., :-1]) & (np.diff(order) > 0)
    )
    return bool(rises.all() and order.min() >= 0)


def _require_stable_order(x: NDArray[Any], order: NDArray[Any], what: str) -> None:
    require_equal(is_stable_order(x, order), f"argsort of {what}")
    require_equal(np.array_equal(ts.sort(x), np.take_along_axis(x, order, -1)), f"sort of {what}")


def lengths(length: int) -> Iterator[Result]:
    pair = [make_data(Workload((4 * M,)).with_length(n)) for n in (length, length + 1)]
    for x in pair:
        _require_stable_order(x, ts.argsort(x), f"rows of {x.shape[-1]}")
    for operation in (ts.argsort, ts.sort):
        yield length_step(
            f"CPU {operation.__name__} by length", length, UNIT, *(_own_time(x, operation, 1) for x in pair)
        )


def scaling(workload: Workload) -> Iterator[Result]:
    x, most = make_data(workload), ts.get_num_threads()
    _require_stable_order(x, ts.argsort(x), workload.name)
    counts = sorted({count for count in (1, 2, 4, 8, 16, most) if count <= most})
    for operation in (ts.argsort, ts.sort):
        times = {count: _own_time(x, operation, count) for count in counts}
        targets = [
            Target(f"on {n} threads", times[1] / times[n], {2: 1.8, 16: 10}.get(n)) for n in counts[1:]
        ]
        named = {f"{count} threads": elapsed for count, elapsed in times.items()}
        yield Result(f"CPU {operation.__name__} by threads", workload.name, UNIT, named, targets)


def _against_numpy(section: str, workload: Workload, contenders: Contenders) -> Result:
    """Time it on one thread and on all. A plain copy of the input is timed too, as a bound on the speed."""
    with threads(1):
        times = best_times(contenders, workload.count, {})
    targets = [speedup(times, workload.min_speedup)]
    x = make_data(workload)
    times["a copy"] = best_times({OURS: x.copy}, workload.count, {})[OURS]
    if (most := ts.get_num_threads()) > 1:
        shared = best_times({OURS: contenders[OURS]}, workload.count, {})[OURS]
        targets.append(Target(f"on {most} threads", times[OURS] / shared))
        times[f"{most} threads"] = shared
        if find_spec("torch"):
            copy = import_module("torch").from_numpy(x).clone
            times[f"a copy on {most} threads"] = best_times({OURS: copy}, workload.count, {})[OURS]
    return Result(section, workload.name, UNIT, times, targets)


def whole_arrays(workload: WholeArray) -> Iterator[Result]:
    keys, values = make_data(workload), np.arange(workload.count, dtype=np.uint32)

    def numpy_pairs() -> tuple[Any, Any]:
        order = np.argsort(keys)
        return keys[order], values[order]

    contenders: Contenders
    if workload.payload:
        contenders = {OURS: partial(ts.sort_pairs, keys, values), "NumPy": numpy_pairs}
        ours = contenders[OURS]()
        _require_stable_order(keys, ours.values.astype(np.int64), workload.name)
    else:
        contenders = {OURS: partial(ts.sort_keys, keys), "NumPy": partial(np.sort, keys)}
        ours = ts.Pairs(contenders[OURS](), None)
    require_equal(np.array_equal(ours.keys, np.sort(keys)), f"the keys of {workload.name}")
    yield _against_numpy("CPU sort_keys and sort_pairs", workload, contenders)


def scan(workload: Workload) -> Iterator[Result]:
    x, axis = make_data(workload), workload.axis
    sums = ts.scan(x, axis, dtype=x.dtype)
    exact = np.cumsum(x, axis, np.float64 if x.dtype.kind == "f" else x.dtype)
    require_equal(
        np.allclose(sums, exact, 0, 0.01) if x.dtype.kind == "f" else np.array_equal(sums, exact),
        f"scan of {workload.name}",
    )
    ours, theirs = partial(ts.scan, x, axis, dtype=x.dtype), partial(np.cumsum, x, axis, x.dtype)
    yield _against_numpy("CPU scan", workload, {OURS: ours, "NumPy": theirs})


def small_call(workload: Workload) -> Iterator[Result]:
    x, calls = make_data(workload), 20_000
    require_equal(np.array_equal(ts.argsort(x), np.argsort(x, kind="stable")), f"argsort of {workload.name}")
    times = {
        who: min(timeit.repeat(partial(argsort, x), number=calls, repeat=REPEATS)) / calls * 1e6
        for who, argsort in ((OURS, ts.argsort), ("NumPy", np.argsort))
    }
    yield Result(
        "Cost of a call",
        f"argsort of {workload.name}",
        "µs",
        times,
        [Target("NumPy's time", times[OURS] / times["NumPy"], at_most=2)],
    )
