"""The package in headless Chromium, at WebGPU's default limits."""

import gzip
from pathlib import Path

import pytest
from browser import visit
from cases import cases

ON_THE_CPU_ALONE = ("unique", "uniqueSlices")


def run(project, script):
    answer, fetched = visit(project, f"page.html?{script}", timeout=1500)
    assert "error" not in answer, answer["error"]
    return answer["result"], fetched


@pytest.mark.parametrize(
    "drawn",
    [
        pytest.param(lambda: cases(range(3), 600, ["float32"]), id="quick"),
        pytest.param(lambda: cases(range(100, 125), 40_000), id="all", marks=pytest.mark.slow),
    ],
)
def test_every_operation_gives_the_native_bits(project, write_cases, drawn):
    drawn = drawn()
    write_cases(drawn)
    on_gpu = sum(case["method"] not in ON_THE_CPU_ALONE for case in drawn)
    result, _ = run(project, "browser_differential.js")
    assert result == {"cpu": {"ran": len(drawn), "failures": []}, "gpu": {"ran": on_gpu, "failures": []}}


@pytest.mark.parametrize(
    "script", ["browser_frames.js", pytest.param("browser_growth.js", marks=pytest.mark.slow)]
)
def test_frames_compile_nothing_after_preparing_and_download_little(project, script):
    result, fetched = run(project, script)
    assert result.pop("prepared") > 0
    assert result == {"frames": 120, "wrong": 0, "compiledLater": 0}
    ours = {Path(path) for path in fetched if "node_modules" in path}
    assert any(path.suffix == ".wasm" for path in ours)
    assert sum(len(gzip.compress(path.read_bytes())) for path in ours) <= 300_000


def test_bad_input_names_its_cause_and_records_nothing(project):
    result, _ = run(project, "browser_errors.js")
    assert result.pop("commands") == 0
    expected = {
        "no WebGPU": "Error: WebGPU is not available",
        "no adapter": "Error: WebGPU has no adapter",
        "no device": "TypeError: attach: device must be a GPUDevice",
        "no encoder": "TypeError: into: pass a GPUCommandEncoder",
        "host data": "TypeError: sort: x must be on the GPU",
        "too small": "RangeError: sort: out takes bytes 0 to 400 of a buffer that has 40",
        "backwards": "RangeError: sort: x takes bytes -396 to 4",
        "no storage": "TypeError: sortPairs: values is in a buffer that lacks the usage STORAGE",
        "too large": "RangeError: diag: out needs 1600000000 bytes, and this device's maxBufferSize is",
        "past a binding": "RangeError: sortKeys: keys has 40000000 elements; with a count they must fit",
        "unchecked": "RangeError: sortKeys: a recorded call cannot wait to check count; pass `status`",
        "overlap": "RangeError: sort: out overlaps x",
        "unique": "TypeError: unique: it would have to wait",
        "lost": "Error: the device is lost (destroyed)",
    }
    assert {name: message[: len(expected[name])] for name, message in result.items()} == expected


def test_the_page_draws_its_points_from_far_to_near(project):
    result, _ = run(project, "browser_demo.js")
    assert 0 < result["visible"] < 20_000
    assert result["isOrdered"]
    assert result["litPixels"] > 1000
    assert all("ms" in text for text in result["times"])
