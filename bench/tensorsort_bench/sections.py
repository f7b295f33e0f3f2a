"""The benchmark's sections, and which of them may run at the same time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from importlib import import_module
from multiprocessing import get_context
from typing import Any, NamedTuple

from tensorsort_bench import adversaries, finds, growth, statistics_rows, sweep, workloads
from tensorsort_bench.results import Result
from tensorsort_bench.search import Find, Search
from tensorsort_bench.serving_rows import CPU_STEPS, CUDA_STEPS


class Section(NamedTuple):
    """The function is named, not imported, because many of the modules need PyTorch or Dask."""

    module: str
    function: str
    inputs: Sequence[Any]
    by_default: bool = True  # Otherwise it runs only with `--full` or `--only`.
    needs: str | None = None  # Beyond its back end: "torch", "vqsort", or "peers" (built from peers.cu).


SECTIONS = {
    "cpu": Section("cpu", "rows", workloads.CPU_ROWS),
    "cpu-call": Section("cpu", "small_call", [workloads.Workload((16,))]),
    "cpu-torch-call": Section("torch_calls", "measure", workloads.CPU_TORCH_CALLS, needs="torch"),
    "cpu-threads": Section("cpu", "scaling", workloads.CPU_THREADED),
    "cpu-arrays": Section("cpu", "whole_arrays", workloads.CPU_WHOLE_ARRAYS),
    "cpu-vqsort": Section("vqsort", "measure", workloads.CPU_BESIDE_VQSORT, by_default=False, needs="vqsort"),
    "cpu-in-place": Section("cpu_growth", "in_place", workloads.CPU_IN_PLACE),
    "cpu-scan": Section("cpu", "scan", workloads.CPU_SCANS),
    "cpu-topk": Section("cpu_selection", "topk", [*workloads.CPU_TOPK, *workloads.CPU_OTHER_TOPK]),
    "cpu-sample": Section("cpu_selection", "sample", workloads.CPU_LOGITS),
    "cpu-serving": Section("serving", "measure", CPU_STEPS, needs="torch"),
    "cpu-composed": Section("cpu_selection", "composed", [*workloads.COMPOSED, workloads.GROUP_BY]),
    "cpu-medians": Section("cpu_statistics", "medians", statistics_rows.CPU_MEDIANS),
    "cpu-rank": Section("cpu_statistics", "ranks", statistics_rows.CPU_RANKS),
    "cpu-isin": Section("cpu_statistics", "memberships", statistics_rows.CPU_MEMBERSHIPS),
    "cpu-median-distributions": Section(
        "cpu_statistics", "skewed_medians", statistics_rows.CPU_MEDIANS[:6], by_default=False
    ),
    "dask": Section("cluster", "larger_than_memory", [workloads.DASK_ARRAY], by_default=False),
    "dask-median": Section("cluster", "median", [workloads.DASK_ARRAY], by_default=False),
    "cpu-growth": Section("cpu_growth", "measure", growth.CPU_ROWS, by_default=False),
    "cpu-topk-distributions": Section(
        "cpu_selection", "topk_distributions", workloads.CPU_TOPK, by_default=False
    ),
    "cpu-avx2": Section("cpu_avx2", "rows", workloads.CPU_ROWS, by_default=False),
    "cpu-types": Section("cpu", "other_types", workloads.CPU_OTHER_TYPES, by_default=False),
    "cpu-distributions": Section("cpu", "distributions", workloads.CPU_ROWS, by_default=False),
    "cpu-lengths": Section("cpu", "lengths", workloads.CPU_LENGTHS, by_default=False),
    "cpu-adversaries": Section("cpu_growth", "adversaries", adversaries.ON_CPU, by_default=False),
    "cpu-sweep": Section("cpu_sweep", "measure", sweep.CPU_SERIES, by_default=False),
    "cuda": Section("gpu", "block_rows", workloads.GPU_BLOCK_ROWS, needs="peers"),
    "cuda-small": Section("gpu", "small_rows", [workloads.GPU_SMALL_CALL], needs="peers"),
    "cuda-long": Section("gpu", "long_rows", workloads.GPU_LONG_ROWS, needs="peers"),
    "cuda-arrays": Section(
        "gpu_arrays",
        "whole_arrays",
        [*workloads.GPU_WHOLE_ARRAYS, *workloads.GPU_NARROW_ARRAYS],
        needs="peers",
    ),
    "cuda-segments": Section("gpu_arrays", "segments", [workloads.GPU_SEGMENTS], needs="peers"),
    "cuda-scan": Section("gpu_arrays", "scan", workloads.GPU_SCANS, needs="peers"),
    "cuda-diag": Section("gpu_arrays", "diag", [workloads.GPU_DIAG]),
    "cuda-take": Section("gpu", "take", [workloads.GPU_TAKE]),
    "cuda-topk": Section("gpu_selection", "topk", [*workloads.GPU_TOPK, *workloads.GPU_OTHER_TOPK]),
    "cuda-sample": Section("gpu_selection", "sample", workloads.GPU_LOGITS),
    "cuda-serving": Section("serving", "measure", CUDA_STEPS),
    "cuda-composed": Section("gpu_selection", "composed", [*workloads.COMPOSED, workloads.GROUP_BY]),
    "cuda-medians": Section("gpu_statistics", "medians", statistics_rows.GPU_MEDIANS),
    "cuda-rank": Section("gpu_statistics", "ranks", statistics_rows.GPU_RANKS),
    "cuda-median-distributions": Section(
        "gpu_statistics", "skewed_medians", statistics_rows.GPU_MEDIANS[:6], by_default=False
    ),
    "cuda-frameworks": Section("frameworks", "beside_their_own", workloads.GPU_IN_FRAMEWORKS),
    "cuda-call": Section("gpu", "eager_call", [workloads.GPU_SMALL_CALL]),
    "cuda-torch-call": Section("torch_calls", "measure", workloads.GPU_TORCH_CALLS),
    "cuda-distributions": Section(
        "gpu",
        "distributions",
        [*workloads.GPU_BLOCK_ROWS, workloads.GPU_SMALL_CALL],
        by_default=False,
        needs="peers",
    ),
    "cuda-long-distributions": Section(
        "gpu",
        "distributions",
        [row for row in workloads.GPU_LONG_ROWS if row.min_speedup > 1],
        by_default=False,
        needs="peers",
    ),
    "cuda-array-distributions": Section(
        "gpu_arrays", "array_distributions", workloads.GPU_WHOLE_ARRAYS, by_default=False, needs="peers"
    ),
    "cuda-segment-distributions": Section(
        "gpu_arrays", "segment_distributions", [workloads.GPU_SEGMENTS], by_default=False, needs="peers"
    ),
    "cuda-topk-distributions": Section(
        "gpu_selection", "topk_distributions", workloads.GPU_TOPK, by_default=False
    ),
    "cuda-sample-distributions": Section(
        "gpu_selection", "sample_distributions", workloads.GPU_LOGITS[:2], by_default=False
    ),
    "cuda-lengths": Section("gpu", "lengths", workloads.GPU_LENGTHS, by_default=False),
    "cuda-growth": Section("gpu_growth", "measure", growth.GPU_ROWS, by_default=False),
    "cuda-adversaries": Section("gpu_growth", "adversaries", adversaries.ON_GPU, by_default=False),
    "cuda-sweep": Section("gpu_sweep", "measure", sweep.GPU_SERIES, by_default=False, needs="peers"),
}
for _backend in ("vulkan", "webgpu"):
    SECTIONS[_backend] = Section("shaders", "beside_cuda", workloads.gpu_rows(_backend))
    SECTIONS[f"{_backend}-selection"] = Section(
        "shaders", "beside_cuda", workloads.gpu_selection_rows(_backend)
    )
    SECTIONS[f"{_backend}-distributions"] = Section(
        "shaders", "distributions", workloads.shader_distribution_rows(_backend), by_default=False
    )
    SECTIONS[f"{_backend}-call"] = Section("shader_calls", "measure", [_backend], by_default=False)
for _backend in ("cuda", "vulkan", "webgpu"):
    SECTIONS[f"{_backend}-count"] = Section("counted", "measure", workloads.counted_rows(_backend))
for _backend in ("cpu", "cuda", "vulkan"):
    SECTIONS[f"{_backend}-search"] = Section("search", "search", [Search(_backend)], by_default=False)
    SECTIONS[f"{_backend}-finds"] = Section(
        "search", "earlier_find", [Find(_backend, trial) for trial in finds.TRIALS], by_default=False
    )


ON_THE_HOST = ("cpu", "dask")
# These measure a call's overhead or thread scaling, so nothing may run beside them.
_ALONE: tuple[str, ...] = (
    "cpu-call",
    "cpu-torch-call",
    "cpu-threads",
    "cuda-call",
    "cuda-torch-call",
    "cuda-frameworks",
)
_ALONE += ("vulkan-call", "webgpu-call")
# These use every core, so no other CPU section starts until they have finished.
_ON_EVERY_CORE = ("cpu-arrays", "cpu-scan")
# These run one row at a time. Several of cpu-growth's rows at once would not fit in memory.
_ROW_AFTER_ROW = (*_ON_EVERY_CORE, "cpu-growth")
# Long tasks start early, so that the processes finish together.
_FIRST = (*_ROW_AFTER_ROW, "dask", "cpu-distributions", "cpu-sweep")


def backend_of(name: str) -> str:
    return name.partition("-")[0]


def set_searches(inputs: int, seed: int, jobs: int) -> None:
    """Only the shaders' search uses `jobs`: compiling and copying leave the GPU nearly idle there."""
    for name in [name for name in SECTIONS if name.endswith("-search")]:
        search = Search(backend_of(name), inputs, seed, jobs if name == "vulkan-search" else 1)
        SECTIONS[name] = SECTIONS[name]._replace(inputs=[search])


def rows_of(name: str, match: str) -> list[Any]:
    return [item for item in SECTIONS[name].inputs if match in getattr(item, "name", f"length {item}")]


def _measure(name: str, items: list[Any]) -> list[Result]:
    section = SECTIONS[name]
    function: Callable[[Any], Iterable[Result]] = getattr(
        import_module(f"tensorsort_bench.{section.module}"), section.function
    )
    return [result for item in items for result in function(item)]


def _tasks(name: str, match: str) -> list[list[Any]]:
    items = rows_of(name, match)
    return [items] if name in _ROW_AFTER_ROW else [[item] for item in items]


def _start(pool: Executor, names: list[str], match: str) -> dict[str, list[Future[list[Result]]]]:
    started = {}
    for name in dict.fromkeys([*(name for name in _FIRST if name in names), *names]):
        started[name] = [pool.submit(_measure, name, task) for task in _tasks(name, match)]
        if name in _ON_EVERY_CORE:
            wait(started[name])
    return started


def run_sections(names: list[str], match: str, jobs: int) -> Iterator[tuple[str, list[Result]]]:
    """Yield each section's name and results.

    With several jobs, the host's sections share that many processes, while this one drives the GPU.
    """
    shared = [name for name in names if jobs > 1 and backend_of(name) in ON_THE_HOST and name not in _ALONE]
    beside = [name for name in names if shared and name not in (*shared, *_ALONE)]
    for name in names:
        if name not in (*shared, *beside):
            yield name, _measure(name, rows_of(name, match))
    if not shared:
        return
    pool = ProcessPoolExecutor(jobs, get_context("spawn"))
    with ThreadPoolExecutor(1) as starter:
        try:
            started = starter.submit(_start, pool, shared, match)
            for name in beside:
                yield name, _measure(name, rows_of(name, match))
            for name in shared:
                yield name, [result for future in started.result()[name] for result in future.result()]
        finally:
            pool.shutdown(cancel_futures=True)
