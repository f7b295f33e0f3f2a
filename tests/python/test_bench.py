"""`tensorsort bench`, and the script that puts its figures in the manual."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorsort import _native
from tensorsort.bench.results import OURS, Result, Target, load, save
from tensorsort.cli import main


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_bench_writes_json_and_a_chart(capsys):
    pytest.importorskip("matplotlib")
    assert (
        main(["bench", "--only", "cpu", "--match", "[64K, 64]", "--json", "b.json", "--chart", "b.svg"]) == 0
    )
    row = json.loads(Path("b.json").read_text())["results"][0]
    times = row["times"]
    assert (
        row["targets"][0]["value"]
        == min(times[who] for who in times if who != "tensorsort") / times["tensorsort"]
    )
    assert "[64K, 64] f32" in capsys.readouterr().out
    assert "[64K, 64] f32" in Path("b.svg").read_text()


def test_bench_draws_a_sweep_of_every_operation(monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr("tensorsort.bench.sweep.LENGTHS", [3000])
    assert (
        main(["bench", "--only", "cpu-sweep", "--match", "u8", "--json", "b.json", "--chart", "b.svg"]) == 0
    )
    rows = json.loads(Path("b.json").read_text())["results"]
    assert len(rows) >= 12
    for row in rows:
        assert row["curve"] == {"3000": row["targets"][0]["value"]}
        assert f"CPU {row['workload'].split()[0]}" in Path("b.svg").read_text()


def test_bench_refuses_to_time_a_wrong_result(monkeypatch, capsys):
    monkeypatch.setattr("tensorsort.argsort", lambda x, *_: np.argsort(-x))
    assert main(["bench", "--only", "cpu-call"]) == 1
    assert "differs from the reference" in capsys.readouterr().err


def test_bench_runs_rows_in_other_processes():
    arguments = ["--only", "cpu", "cpu-avx2", "--match", "[64K, 64] f32", "--jobs", "2"]
    assert main(["bench", *arguments, "--json", "b.json"]) == 0
    sections = [result.section for result in load(Path("b.json"))[1]]
    best = ["CPU argsort, one thread", "CPU sort, one thread"]
    has_avx2 = _native.describe_backend("cpu").startswith("avx")
    assert sections == best + [f"{section}, with AVX2" for section in best] * has_avx2


def test_bench_saves_sections_as_named_though_they_run_in_another_order():
    arguments = ["--only", "cpu-topk", "cpu-scan", "cpu-call", "--match", "6] f32", "--jobs", "2"]
    assert main(["bench", *arguments, "--json", "b.json"]) == 0
    sections = dict.fromkeys(result.section for result in load(Path("b.json"))[1])
    assert list(sections) == ["CPU topk, one thread", "CPU scan", "Cost of a call"]


def test_the_report_replaces_the_tables_and_marks_each_miss():
    pytest.importorskip("matplotlib")

    def scan(speedup, distribution="usual", *more):
        targets = [Target("best peer", speedup, at_least=1), *more]
        return Result("CPU scan", "[8] f32", "µs", {OURS: 2, "NumPy": 2 * speedup}, targets, distribution)

    curve = {1: 0.5, 2: 0.9, 3: 1.0, 4096: 0.75}
    results = [
        scan(3),
        scan(0.5, "sorted", Target("usual time", 1, at_most=3)),
        scan(2, "narrow", Target("usual time", 2, at_most=3)),
        Result("CPU sweep", "sort u8", "", {}, [Target("best peer, at length 1", 0.5, 1)], curve=curve),
    ]
    save("b.json", {"cpu": "a core"}, results)
    assert load(Path("b.json")) == ({"cpu": "a core"}, results)
    Path("benchmarks.md").write_text("The method.\n\n## Results\n\nOld figures.\n")
    subprocess.run(
        [sys.executable, Path(__file__).parents[2] / "scripts/report.py", "b.json", "."], check=True
    )
    page = Path("benchmarks.md").read_text()
    assert page.startswith("The method.\n\n## Results\n\n- cpu: a core\n\n4 of 6 targets met.\n")
    assert "Old figures" not in page
    assert "| [8] f32 | 2.00 | 6.00 | 3.00x (≥ 1) | **0.50x** (≥ 1, sorted) | 2.00x (≤ 3, narrow) |" in page
    assert "| sort u8 | **0.50x** (≥ 1, at length 1) | 1 to 2; 4,096 |" in page
    assert "CPU sort" in Path("sweep.svg").read_text()
