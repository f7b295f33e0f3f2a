"""`tensorsort bench`: the scoreboard. Each result is checked before it is timed, beside its peers."""

import argparse
import json
import platform
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import tensorsort as ts
from tensorsort import _files, _native
from tensorsort.bench import adversaries, cpu, growth, sweep, workloads
from tensorsort.bench.results import TITLES, Result


class Section(NamedTuple):
    module: str
    function: str
    inputs: Sequence[Any]
    by_default: bool = True


SECTIONS = {
    "cpu": Section("cpu", "rows", workloads.CPU_ROWS),
    "cpu-call": Section("cpu", "small_call", [workloads.Workload((16,))]),
    "cpu-threads": Section("cpu", "scaling", workloads.CPU_THREADED),
    "cpu-arrays": Section("cpu", "whole_arrays", workloads.CPU_WHOLE_ARRAYS),
    "cpu-scan": Section("cpu", "scan", workloads.CPU_SCANS),
    "cpu-topk": Section("cpu_selection", "topk", [*workloads.CPU_TOPK, *workloads.CPU_OTHER_TOPK]),
    "cpu-sample": Section("cpu_selection", "sample", workloads.CPU_LOGITS),
    "cpu-composed": Section("cpu_selection", "composed", [*workloads.COMPOSED, workloads.GROUP_BY]),
    "cpu-topk-distributions": Section(
        "cpu_selection", "topk_distributions", workloads.CPU_TOPK, by_default=False
    ),
    "cpu-types": Section("cpu", "other_types", workloads.CPU_OTHER_TYPES, by_default=False),
    "cpu-distributions": Section("cpu", "distributions", workloads.CPU_ROWS, by_default=False),
    "cpu-lengths": Section("cpu", "lengths", workloads.CPU_LENGTHS, by_default=False),
    "cpu-growth": Section("cpu_growth", "measure", growth.CPU_ROWS, by_default=False),
    "cpu-adversaries": Section("cpu_growth", "adversaries", adversaries.ON_CPU, by_default=False),
    "cpu-sweep": Section("cpu_sweep", "measure", sweep.CPU_SERIES, by_default=False),
    "dask": Section("cluster", "larger_than_memory", [workloads.DASK_ARRAY], by_default=False),
    "cuda": Section("gpu", "block_rows", workloads.GPU_BLOCK_ROWS),
    "cuda-small": Section("gpu", "small_rows", [workloads.GPU_SMALL_CALL]),
    "cuda-long": Section("gpu", "long_rows", workloads.GPU_LONG_ROWS),
    "cuda-arrays": Section(
        "gpu_arrays", "whole_arrays", [*workloads.GPU_WHOLE_ARRAYS, *workloads.GPU_NARROW_ARRAYS]
    ),
    "cuda-segments": Section("gpu_arrays", "segments", [workloads.GPU_SEGMENTS]),
    "cuda-scan": Section("gpu_arrays", "scan", workloads.GPU_SCANS),
    "cuda-diag": Section("gpu_arrays", "diag", [workloads.GPU_DIAG]),
    "cuda-take": Section("gpu", "take", [workloads.GPU_TAKE]),
    "cuda-topk": Section("gpu_selection", "topk", [*workloads.GPU_TOPK, *workloads.GPU_OTHER_TOPK]),
    "cuda-sample": Section("gpu_selection", "sample", workloads.GPU_LOGITS),
    "cuda-composed": Section("gpu_selection", "composed", [*workloads.COMPOSED, workloads.GROUP_BY]),
    "cuda-frameworks": Section("frameworks", "beside_their_own", workloads.GPU_IN_FRAMEWORKS),
    "cuda-call": Section("gpu", "eager_call", [workloads.GPU_SMALL_CALL]),
    "cuda-distributions": Section(
        "gpu", "distributions", [*workloads.GPU_BLOCK_ROWS, workloads.GPU_SMALL_CALL], by_default=False
    ),
    "cuda-long-distributions": Section(
        "gpu",
        "distributions",
        [row for row in workloads.GPU_LONG_ROWS if row.min_speedup > 1],
        by_default=False,
    ),
    "cuda-array-distributions": Section(
        "gpu_arrays", "array_distributions", workloads.GPU_WHOLE_ARRAYS, by_default=False
    ),
    "cuda-segment-distributions": Section(
        "gpu_arrays", "segment_distributions", [workloads.GPU_SEGMENTS], by_default=False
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
    "cuda-sweep": Section("gpu_sweep", "measure", sweep.GPU_SERIES, by_default=False),
}
for _backend in ("vulkan", "webgpu"):
    SECTIONS[_backend] = Section("shaders", "beside_cuda", workloads.gpu_rows(_backend))
    SECTIONS[f"{_backend}-selection"] = Section(
        "shaders", "beside_cuda", workloads.gpu_selection_rows(_backend)
    )
    SECTIONS[f"{_backend}-distributions"] = Section(
        "shaders", "distributions", workloads.shader_distribution_rows(_backend), by_default=False
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--full", action="store_true", help="add other types, distributions and lengths")
    parser.add_argument(
        "--only", nargs="+", choices=list(SECTIONS), metavar="SECTION", help=f"from {', '.join(SECTIONS)}"
    )
    parser.add_argument("--match", default="", metavar="TEXT", help="only the rows whose name holds TEXT")
    parser.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="run N of --full's extra CPU rows at once"
    )
    parser.add_argument("--json", metavar="FILE", help="write every figure here")
    parser.add_argument(
        "--chart", metavar="FILE", help="draw the headline rows, or else the sweep, as .svg or .png"
    )
    parser.set_defaults(run=run)


def _backend_of(section: str) -> str:
    return section.partition("-")[0]


def _why_not(backend: str) -> str | None:
    """Say why a back end's sections cannot run. Those of every GPU need CUDA too."""
    if backend == "cpu":
        return None
    if backend == "dask":
        has_all = all(map(find_spec, ("distributed", "pandas", "pyarrow")))
        return None if has_all else "they need Dask: pip install 'dask[dataframe,distributed]'"
    try:
        _native.describe_backend("cuda")
        _native.describe_backend(backend)
    except RuntimeError as error:
        return str(error).partition(": ")[2]
    if not find_spec("torch") or not import_module("torch").cuda.is_available():
        return "they need PyTorch with CUDA, for the data and as a peer"
    return None


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )


def _describe_machine(gpus: list[str]) -> dict[str, str]:
    machine = {
        "cpu": f"{_processor()}, {_native.describe_backend('cpu')}",
        "threads": str(ts.get_num_threads()),
    }
    if gpus:
        machine |= {backend: _native.describe_backend(backend) for backend in ("cuda", *gpus)}
        machine["copy"] = f"{import_module(f'{__name__}.device').copy_bandwidth() / 1e3:,.0f} GB/s"
    return machine | {
        name: import_module(name).__version__ for name in ("tensorsort", "numpy", "torch") if find_spec(name)
    }


def _measure(section: Section, item: Any) -> list[Result]:
    function: Callable[[Any], Iterable[Result]] = getattr(
        import_module(f"{__name__}.{section.module}"), section.function
    )
    return list(function(item))


def _run_section(section: Section, match: str, jobs: int) -> Iterator[Result]:
    items = [item for item in section.inputs if match in getattr(item, "name", f"length {item}")]
    # Several rows of ten times the size would not fit memory.
    if (
        jobs == 1
        or section.by_default
        or not section.module.startswith("cpu")
        or section.module == "cpu_growth"
    ):
        for item in items:
            yield from _measure(section, item)
        return
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for results in pool.map(_measure, [section] * len(items), items):
            yield from results


def _print(results: list[Result]) -> None:
    for title in dict.fromkeys(result.section for result in results):
        print(f"\n{title}", *(result for result in results if result.section == title), sep="\n", flush=True)


def _check_arguments(arguments: argparse.Namespace) -> None:
    if arguments.jobs < 1:
        raise ValueError(f"--jobs is {arguments.jobs}; use 1 or more")
    if arguments.chart and Path(arguments.chart).suffix not in (".svg", ".png"):
        raise ValueError(f"--chart is {arguments.chart}; name a .svg or .png file")
    if arguments.chart and not find_spec("matplotlib"):
        raise RuntimeError("--chart needs matplotlib: pip install matplotlib")
    for destination in filter(None, (arguments.json, arguments.chart)):
        _files.require_writable(destination)


def _save(path: str, machine: dict[str, str], results: list[Result]) -> None:
    rows = ",\n".join(json.dumps(asdict(result)) for result in results)
    text = f'{{"machine": {json.dumps(machine)}, "results": [\n{rows}\n]}}\n'
    _files.write_whole(path, lambda file: file.write(text.encode()))


def run(arguments: argparse.Namespace) -> None:
    _check_arguments(arguments)
    names = arguments.only or [
        name for name, section in SECTIONS.items() if section.by_default or arguments.full
    ]
    backends = list(dict.fromkeys(map(_backend_of, names)))
    for backend in list(backends):
        if reason := _why_not(backend):
            if arguments.only:
                raise RuntimeError(f"the {TITLES[backend]} sections cannot run: {reason}")
            print(f"Skipping the {TITLES[backend]} sections: {reason}", file=sys.stderr)
            backends.remove(backend)
    names = [name for name in names if _backend_of(name) in backends]
    machine = _describe_machine([backend for backend in backends if backend not in ("cpu", "dask")])
    print("; ".join(f"{name}: {value}" for name, value in machine.items()), flush=True)

    results: list[Result] = []
    for name in names:
        new = list(_run_section(SECTIONS[name], arguments.match, arguments.jobs))
        new += cpu.geometric_means(new, len(workloads.CPU_ROWS))
        _print(new)
        results += new
        # After each section, so that a long run which is cut short is not lost.
        if arguments.json and new:
            _save(arguments.json, machine, results)
    if not results:
        raise ValueError(f"no row's name holds {arguments.match!r}")
    targets = [target for result in results for target in result.targets if target.at_least or target.at_most]
    print(f"\n{sum(target.met for target in targets)} of {len(targets)} targets met")

    if arguments.chart:
        draw = import_module(f"{__name__}.chart").draw
        _files.write_whole(
            arguments.chart, lambda file: draw(results, machine, file, Path(arguments.chart).suffix[1:])
        )
