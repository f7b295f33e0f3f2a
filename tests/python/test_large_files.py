import logging
import os
import re
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file
from tensorsort import _large_files
from tensorsort._external import command as external
from tensorsort.cli import main

distributed = pytest.importorskip("distributed")

import dask  # noqa: E402
import dask.array as da  # noqa: E402
import tensorsort.dask as tsd  # noqa: E402
from tensorsort.dask import _schedulers  # noqa: E402
from tensorsort_bench import cluster  # noqa: E402

LIMIT = ["--memory-limit", "256MiB"]
X = np.random.default_rng(0).integers(50, size=(3, 700, 4)).astype("f4")
X[X == 7] = np.nan


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def little_memory(monkeypatch):
    """Chunks of about 200 elements, merged in several passes."""
    monkeypatch.setattr(external, "INTERPRETER_BYTES", (256 << 20) - (20 << 10))


def assert_same_in_chunks(words, capsys):
    for options, name in (([], "expected.npy"), (LIMIT, "found.npy")):
        assert main([*words, *options, "-o", name]) == 0
    assert Path("found.npy").read_bytes() == Path("expected.npy").read_bytes()
    previews = [(main([*words, *options]), capsys.readouterr().out) for options in ([], LIMIT)]
    assert previews[0] == previews[1]


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    "array",
    [X, np.asfortranarray(X), X.astype(">f4"), X[:0], X[0, 0, 0]],
    ids=lambda x: f"{x.dtype} {x.strides}",
)
@pytest.mark.parametrize(
    "command",
    [
        "sort --descending --nan last --axis {long}",
        "sort --axis none",
        "argsort --index-dtype uint32 --axis {long}",
        "argsort",
        "topk -k {k} --smallest --axis {long}",
    ],
)
def test_files_and_previews_are_those_made_in_memory(array, command, capsys):
    np.save("x.npy", array)
    words = [*command.format(long=array.ndim // 2, k=500 if array.ndim else 1).split(), "x.npy"]
    assert_same_in_chunks(words, capsys)
    assert sorted(os.listdir()) == ["expected.npy", "found.npy", "x.npy"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_layout_and_chunk_size_gives_the_same_bytes(capsys, monkeypatch, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    shape = data.draw(st.lists(st.sampled_from([1, 2, 5]), max_size=3))
    shape.insert(data.draw(st.integers(0, len(shape))), pick(3, 17, 64, 301))
    dtype, random = np.dtype(pick("u1", "f2", ">f4", "i8", "f8")), np.random.default_rng(pick(*range(99)))
    # Few bytes make ties, zeros of both signs, and NaNs with payloads.
    x = random.choice(np.uint8(pick(range(256), [0, 128], [0, 127, 128, 255])), (*shape, dtype.itemsize))
    x = x.view(dtype)[..., 0]
    np.save("x.npy", np.array(pick(x, np.sort(x, None).reshape(shape)), order=pick("C", "F")))
    axis = pick(None, *range(-1, len(shape)))
    k = round(pick(0, 0.02, 0.3, 1) * (x.size if axis is None else shape[axis]))
    command = pick(
        "sort",
        "sort --descending",
        "argsort",
        "argsort --descending",
        f"topk -k {k}",
        f"topk -k {k} --smallest",
    )
    most = max(pick(1, 7, 64, 300, 5000), x.size // 100)
    monkeypatch.setattr(external, "elements_within", lambda *_: most)
    words = [*command.split(), "x.npy", f"--axis={axis}", "--nan", pick("largest", "last", "total")]
    assert_same_in_chunks(words, capsys)


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("source", ["x.npz:x", "x.safetensors:x", "records.npy:x"])
def test_every_kind_of_file_is_sorted_in_chunks(source, capsys):
    np.savez_compressed("x.npz", x=np.asfortranarray(X), y=X)
    save_file({"a": X, "x": X.astype(ml_dtypes.bfloat16)}, "x.safetensors")
    records = np.zeros(X.shape[:2], [("id", "u1"), ("x", "f4", 4)], "F")
    records["x"] = X
    np.save("records.npy", records)
    assert main(["sort", source, "--axis", "1", *LIMIT, "-o", "out.npy"]) == 0
    assert_array_equal(np.load("out.npy"), np.sort(X, 1), strict=True)
    assert_same_in_chunks(["argsort", source, "--axis", "none"], capsys)


@pytest.mark.usefixtures("little_memory")
def test_a_stream_gets_a_result_made_in_chunks(capfdbinary):
    np.save("x.npy", X.astype(">f4"))
    assert main(["sort", "x.npy", *LIMIT, "-o", "-"]) == main(["sort", "x.npy", "-o", "out.npy"]) == 0
    assert capfdbinary.readouterr().out == Path("out.npy").read_bytes()


@pytest.mark.usefixtures("little_memory")
def test_temporary_files_go_where_dask_is_told_to_put_its_own(capsys):
    np.save("x.npy", X)
    with dask.config.set({"temporary-directory": "elsewhere"}):
        assert main(["sort", "x.npy", "--axis", "none", *LIMIT, "-o", "out.npy"]) == 1
    assert "a temporary file in elsewhere: No such file" in capsys.readouterr().err


def test_the_limit_of_a_batch_job_counts(monkeypatch):
    Path("groups/job/step").mkdir(parents=True)
    Path("groups/job/memory.max").write_text("1000\n")
    Path("groups/job/step/memory.max").write_text("max\n")
    Path("own").write_text("0::/job/step\n")
    monkeypatch.setattr(_large_files, "_CGROUPS", Path("groups"))
    monkeypatch.setattr(_large_files, "_OWN_CGROUPS", Path("own"))
    assert _large_files.machine_memory() == 1000


def test_a_file_too_large_for_the_machine_needs_no_option(monkeypatch, capsys):
    monkeypatch.setattr(_large_files, "machine_memory", lambda: 2 * X.nbytes)
    np.save("x.npy", X)
    for name, is_chunked in (("topk -k 1 --axis 1", False), ("sort", True)):
        main([*name.split(), "x.npy"])
        assert ("Completed" in capsys.readouterr().err) == is_chunked
    monkeypatch.setattr(_large_files, "machine_memory", lambda: X.nbytes)
    assert main(["topk", "x.npy", "-k", "2", "--values", "x.npy", "-o", "indices.npy"]) == 0
    assert "100% Completed" in capsys.readouterr().err
    assert_array_equal(np.load("x.npy"), np.sort(X)[..., :1:-1])
    assert_array_equal(np.load("x.npy"), np.take_along_axis(X, np.load("indices.npy"), -1))


def command(*arguments, largest_file=2**32):
    program = f"""
import resource, sys, tensorsort.cli
resource.setrlimit(resource.RLIMIT_FSIZE, [{largest_file}] * 2)
code = tensorsort.cli.main()
print(open("/proc/self/status").read())
sys.exit(code)
"""
    words = [sys.executable, "-B", "-c", program, *arguments]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("sort --axis none", lambda x: np.sort(x, None)),
        ("argsort --axis 1", lambda x: np.argsort(x, 1, kind="stable")),
        ("topk --axis none -k 5000000", lambda x: np.argsort(-x, None, kind="stable")[:5_000_000]),
    ],
)
def test_the_limit_holds(words, expected):
    x = np.random.default_rng(0).integers(2**15, size=(6_000_000, 3)).T
    np.save("x.npy", x)
    status, _ = command(*words.split(), "x.npy", "--memory-limit", "128MiB", "-o", "out.npy").communicate()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 128 << 10 < x.nbytes >> 10
    assert np.array_equal(np.load("out.npy"), expected(x))


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_leaves_nothing(number):
    np.lib.format.open_memmap("x.npy", "w+", "f4", (2**27,))
    with command("argsort", "x.npy", *LIMIT, "-o", "out.npy") as stopped:
        assert any(re.search(r"\| [1-9]%", line) for line in stopped.stderr)
        stopped.send_signal(number)
        stopped.communicate()
    assert stopped.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert os.listdir() == ["x.npy"]


def test_a_full_disk_keeps_the_old_file():
    np.save("x.npy", X)
    done = command("sort", "x.npy", *LIMIT, "-o", "x.npy", largest_file=500)
    assert done.communicate()[1].endswith("\ntensorsort: cannot write x.npy: File too large\n")
    assert os.listdir() == ["x.npy"]
    assert_array_equal(np.load("x.npy"), X)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("sort x.npy --memory-limit plenty", "--memory-limit is 'plenty'; use a positive size"),
        ("sort x.npy --memory-limit 4", "use 128MiB or more"),
        ("sort x.npy --memory-limit 1GB --backend cuda", "do not go with --backend"),
        ("topk x.npy --memory-limit 1GB -k 1 --unsorted", "do not go with --unsorted"),
        ("topk x.npy --memory-limit 1GB -k 5", "k is 5 but the axis has 4"),
        ("argsort x.npy --memory-limit 1GB --axis 3", "axis is 3"),
        ("sort x.npy --scheduler {unanswered} -o /dev/null", "it is a pipe or a device"),
        ("sort x.npz:x --scheduler {unanswered}", "save it as a .npy file"),
        ("sort lzma.npz --memory-limit 1GB", "unzip it first"),
        ("topk huge.npy -k 1 --unsorted", "and the machine has 1,073,741,824"),
        ("sort none.npy --memory-limit 1GB", "No such file"),
        ("sort cut.npy --memory-limit 1GB", "is truncated"),
        ("sort complex.npy --memory-limit 1GB", "complex64"),
        ("argsort huge.npy --memory-limit 1TB --index-dtype int32", "too narrow for 68719476736"),
        ("sort x.npy --scheduler {unanswered}", "no Dask scheduler answers at"),
    ],
)
def test_bad_commands_get_one_line_and_write_nothing(words, cause, capsys, monkeypatch):
    monkeypatch.setattr(_schedulers, "CONNECTION_SECONDS", 0.2)
    monkeypatch.setattr(_large_files, "machine_memory", lambda: 1 << 30)
    np.save("x.npy", X)
    np.save("complex.npy", X + 1j)
    np.savez("x.npz", x=X)
    with zipfile.ZipFile("lzma.npz", "w", zipfile.ZIP_LZMA) as archive:
        archive.write("x.npy")
    np.lib.format.open_memmap("huge.npy", "w+", "u1", (2**36,))
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    before = sorted(os.listdir())
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        name, *options = words.format(unanswered=f"127.0.0.1:{bound.getsockname()[1]}").split()
        assert main([name, "-o", "out.npy", *options]) == 1
    error = capsys.readouterr().err
    assert (cause in error, error.count("\n"), sorted(os.listdir())) == (True, 1, before), error


def test_the_command_runs_on_a_cluster(capsys, monkeypatch):
    monkeypatch.setattr(_schedulers, "CONNECTION_SECONDS", 2)
    np.save("x.npy", X)
    options = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(n_workers=0, **options) as local:
        words = ["argsort", "x.npy", "--axis", "1", "--scheduler", local.scheduler_address, "-o", "out.npy"]
        assert main(words) == 1
        assert "has no workers" in capsys.readouterr().err
        local.scale(2)
        local.wait_for_workers(2)
        assert main([*words, "--memory-limit", "40kB"]) == 0
        assert "split-stage" in local.scheduler.task_prefixes
        assert "% Completed" in capsys.readouterr().err
        save_file({"x": X.astype(ml_dtypes.bfloat16)}, "x.safetensors")
        flat = ["sort", "x.safetensors", "--axis", "none", "--scheduler", local.scheduler_address]
        assert main([*flat, "--memory-limit", "100kB", "-o", "flat.npy"]) == main(flat) == 0
        assert capsys.readouterr().out == "bfloat16 [8400]\n[ 0.  0.  0. ... nan nan nan]\n"
        assert_array_equal(np.load("flat.npy"), np.sort(X, None), strict=True)
        monkeypatch.setattr(_large_files, "machine_memory", lambda: 1 << 30)
        assert main([*words, "--memory-limit", "16"]) == 1
        assert "raise --memory-limit" in capsys.readouterr().err
    assert_array_equal(np.load("out.npy"), np.argsort(X, 1, stable=True))


@pytest.mark.slow
def test_four_gibibytes_sort_on_two_small_workers_though_one_is_killed():
    x = da.random.default_rng(0).random(2**30, np.float32, chunks=2**24)
    with cluster.local_cluster() as client:
        workers = set(client.run(os.getpid).values())
        given = client.compute(cluster.digests(x), sync=True)
        found = cluster.compute_with_a_kill(client, cluster.digests(tsd.sort(x)))
        assert len(workers - set(client.run(os.getpid).values())) == 1
    assert cluster.is_sort_of(found, given)
    assert not cluster.is_sort_of(found[::-1], given)
    assert not cluster.is_sort_of(found[1:], given)


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    "array",
    [X, np.asfortranarray(X), X.astype(">f8"), np.nan_to_num(X).astype("i2"), X.astype("m8[s]")],
    ids=lambda x: f"{x.dtype} {x.strides}",
)
@pytest.mark.parametrize(
    "options",
    ["", "--nan omit", "-q 0,0.3 -q 1 --nan omit --axis 1", "-q 0.9 --method nearest --axis 2"],
)
def test_quantiles_in_chunks_are_those_made_in_memory(array, options, capsys):
    np.save("x.npy", array)
    assert_same_in_chunks(["quantile", "x.npy", *options.split()], capsys)
