import logging
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tensorsort import _large_files
from tensorsort.cli import main

distributed = pytest.importorskip("distributed")

import dask.array as da  # noqa: E402
import tensorsort.dask as tsd  # noqa: E402
from tensorsort.bench import cluster  # noqa: E402
from tensorsort.dask import _schedulers  # noqa: E402

LIMIT = ["--memory-limit", "256MiB"]
X = np.random.default_rng(0).integers(50, size=(3, 700, 4)).astype("f4")
X[X == 7] = np.nan


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def little_memory(monkeypatch):
    """Chunks of 2 KiB, and nearly all of them spilled."""
    monkeypatch.setattr(_schedulers, "INTERPRETER_BYTES", (256 << 20) - (64 << 10))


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
    for options, name in (([], "expected.npy"), (LIMIT, "found.npy")):
        assert main([*words, *options, "-o", name]) == 0
    assert Path("found.npy").read_bytes() == Path("expected.npy").read_bytes()
    assert sorted(os.listdir()) == ["expected.npy", "found.npy", "x.npy"]
    progress = capsys.readouterr().err
    assert "100% Completed" in progress
    assert ("a higher --memory-limit" in progress) or array.size < 2
    previews = [(main([*words, *options]), capsys.readouterr().out) for options in ([], LIMIT)]
    assert previews[0] == previews[1]


def test_a_file_too_large_for_the_machine_needs_no_option(monkeypatch, capsys):
    monkeypatch.setattr(_large_files, "machine_memory", lambda: 2 * X.nbytes)
    np.save("x.npy", X)
    for name, is_chunked in (("topk -k 1", False), ("sort", True)):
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


def test_the_limit_holds_and_an_interruption_leaves_nothing():
    x = np.random.default_rng(0).integers(2**62, size=40 << 20)
    np.save("x.npy", x)
    with command("sort", "x.npy", *LIMIT, "-o", "out.npy") as stopped:
        while not any(Path().glob(".tensorsort-*/*")):
            assert stopped.poll() is None
            time.sleep(0.01)
        stopped.terminate()
        stopped.communicate()
    assert (stopped.returncode, os.listdir()) == (128 + signal.SIGTERM, ["x.npy"])

    status, _ = command("sort", "x.npy", *LIMIT, "-o", "out.npy").communicate()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 256 << 10 < x.nbytes >> 10
    assert_array_equal(np.load("out.npy"), np.sort(x))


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
        ("sort x.npy --memory-limit 1GB -o /dev/null", "it is a pipe or a device"),
        ("sort x.npz:x --memory-limit 1GB", "is no .npy file"),
        ("sort none.npy --memory-limit 1GB", "No such file"),
        ("sort cut.npy --memory-limit 1GB", "is truncated"),
        ("sort complex.npy --memory-limit 1GB", "complex64"),
        ("argsort huge.npy --memory-limit 1TB --index-dtype int32", "too narrow for 68719476736"),
        ("argsort huge.npy --memory-limit 128MiB", "raise --memory-limit"),
        ("sort x.npy --scheduler {unanswered}", "no Dask scheduler answers at"),
    ],
)
def test_bad_commands_get_one_line_and_write_nothing(words, cause, capsys, monkeypatch):
    monkeypatch.setattr(_schedulers, "CONNECTION_SECONDS", 0.2)
    np.save("x.npy", X)
    np.save("complex.npy", X + 1j)
    np.savez("x.npz", x=X)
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
    assert_array_equal(np.load("out.npy"), np.argsort(X, 1, stable=True))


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
