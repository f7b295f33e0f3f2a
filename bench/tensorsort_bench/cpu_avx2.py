"""The CPU's rows with AVX-512 off in every library. Each chooses as it loads, so this takes a new process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from tensorsort import _native

from tensorsort_bench.cpu import WITH_AVX2
from tensorsort_bench.results import Result, load
from tensorsort_bench.workloads import Workload


def _environment() -> dict[str, str]:
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return os.environ | {
        "TENSORSORT_ISA": "avx2",
        "ATEN_CPU_CAPABILITY": "avx2",
        "NPY_DISABLE_CPU_FEATURES": " ".join(name for name in found if name.startswith(("AVX512", "X86_V4"))),
    }


def rows(workload: Workload) -> Iterator[Result]:
    if not _native.describe_backend("cpu").startswith("avx"):
        return
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "row.json")
        arguments = ["bench", "--only", "cpu", "--match", workload.name, "--json", str(path)]
        child = subprocess.run(
            [sys.executable, "-m", "tensorsort", *arguments],
            env=_environment(),
            capture_output=True,
            text=True,
        )
        if child.returncode != 0:
            raise RuntimeError(f"{workload.name} failed with AVX2: {child.stderr.strip()}")
        _, results = load(path)
    for result in results:
        if result.workload == workload.name:
            yield replace(result, section=result.section + WITH_AVX2)
