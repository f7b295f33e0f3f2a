"""The command line loses nothing, and leaves nothing behind."""

import errno
import io
import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file
from tensorsort.cli import main

X = np.random.default_rng(0).integers(99, size=(4, 500), dtype="u1")
BOTH_WAYS = pytest.mark.parametrize("way", [[], ["--memory-limit", "256MiB"]], ids=["in memory", "in chunks"])


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


@pytest.fixture(params=["unnamed", "named"])
def temporary_files(request, monkeypatch):
    """Only some file systems have files without a name."""
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def shell(line, **options):
    script = f'tensorsort() {{ "$0" -B -m tensorsort "$@"; }}; {line}'
    return subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, text=True, **options)


@BOTH_WAYS
@pytest.mark.parametrize(
    "words",
    [
        "sort weights.bin:a -o weights.bin",
        "sort weights.bin:a -o link.npy",
        "argsort two.npy -o ./two.npy",
        "topk two.npy -k 1 --values two.npy -o out.npy",
        "sort records.npy:a -o records.npy",
        "sort index:a -o shard",
        "sort index:a -o index",
    ],
)
def test_an_input_that_holds_more_is_not_replaced(words, way, capsys):
    with open("weights.bin", "wb") as file:
        np.savez(file, a=X, b=X)
    os.symlink("weights.bin", "link.npy")
    Path("two.npy").write_bytes(2 * npy_bytes(X))
    np.save("records.npy", np.rec.fromarrays([X, X], names="a,b"))
    save_file({"a": X, "b": X}, "shard")
    Path("index").write_text(json.dumps({"weight_map": {"a": "shard"}}))
    before = contents()
    assert main([*words.split(), *way]) == 1
    assert "the rest would be lost" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("name", ["out.csv", "out.TXT", "out.npy.gz", "out.pt", "out.npz:a", "link.npy"])
def test_a_name_of_another_format_is_refused(name, capsys):
    os.symlink("table.parquet", "link.npy")
    assert main(["sort", "x.npy", "-o", name]) == main(["topk", "x.npy", "-k", "1", "--values", name]) == 1
    assert capsys.readouterr().err.count("the output is a .npy file") == 2
    assert sorted(os.listdir()) == ["link.npy", "x.npy"]


@pytest.mark.parametrize("name", ["out", "OUT.NPY", "out.csv.npy", "input.dat"])
def test_names_that_are_written(name):
    os.rename("x.npy", "input.dat")
    assert main(["sort", "input.dat", "-o", name]) == 0
    assert_array_equal(np.load(name), np.sort(X))


@pytest.mark.parametrize("name", ["new/", "x.npy/", "x.npy/.", "loop.npy", ""])
def test_a_name_that_is_no_file_is_refused(name):
    os.symlink("loop.npy", "loop.npy")
    assert main(["sort", "x.npy", "-o", name]) == 1
    assert contents() == {"x.npy": npy_bytes(X)}


@pytest.mark.parametrize(
    "line",
    [
        "tensorsort sort x.npy -o /dev/stdout >> log",
        "tensorsort sort x.npy -o - >> log",
        "tensorsort sort x.npy -o /dev/stderr 2>> log",
        "tensorsort sort x.npy -o /dev/fd/5 5>> log",
        "tensorsort sort x.npy -o /dev/stdout --memory-limit 1GiB >> log",
        "ln -s /dev/stdout link.npy; tensorsort sort x.npy -o link.npy >> log",
        "exec 5>> log; tensorsort sort x.npy -o /proc/$$/fd/5; true",
        "{ printf before; tensorsort sort x.npy -o /proc/self/fd/1; } > log",
    ],
)
def test_a_descriptor_keeps_what_it_holds(line):
    Path("log").write_text("before")
    shell(line, check=True)
    assert Path("log").read_bytes() == b"before" + npy_bytes(np.sort(X))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sort x.npy > /dev/full", "standard output: No space left"),
        ("info > /dev/full", "standard output: No space left"),
        ("--help > /dev/full", "standard output: No space left"),
        ("sort x.npy >&-", "standard output: it is closed"),
        ("sort x.npy -o /dev/stdout > /dev/full", "No space left"),
        ("sort x.npy -o /dev/stdin < x.npy", "open only for reading"),
        ("topk x.npy -k 1 --values x.npy -o /dev/fd/9", "Bad file descriptor"),
        ("topk x.npy -k 1 --values x.npy -o - >> x.npy", "each needs its own file"),
    ],
)
def test_a_stream_that_cannot_be_written_gets_one_line(line, cause):
    done = shell(f"tensorsort {line}")
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True), done.stderr
    assert contents() == {"x.npy": npy_bytes(X)}


def test_the_work_goes_on_without_standard_error():
    shell("tensorsort sort x.npy --memory-limit 1GiB -o x.npy 2> /dev/full >&-", check=True)
    assert_array_equal(np.load("x.npy"), np.sort(X))


@BOTH_WAYS
@pytest.mark.parametrize("second", ["i.npy", "/dev/full"])
def test_a_failed_second_write_keeps_the_first_file(second, way):
    largest_file = 4000 if second == "i.npy" else 2**20
    done = shell(
        f"tensorsort topk x.npy -k 400 --values x.npy -o {second} {' '.join(way)}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file,) * 2),
    )
    assert f"cannot write {second}" in done.stderr
    assert contents() == {"x.npy": npy_bytes(X)}


@pytest.mark.usefixtures("temporary_files")
@BOTH_WAYS
@pytest.mark.parametrize("values", ["x.npy", "new.npy"])
@pytest.mark.parametrize("failing", [0, 1])
def test_a_failed_rename_undoes_the_other(values, failing, way, monkeypatch):
    replace, calls = Path.replace, iter(range(9))

    def replace_or_fail(path, target):
        if next(calls) == failing:
            raise OSError(errno.EBUSY, "busy")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    assert main(["topk", "x.npy", "-k", "1", "--values", values, "-o", "i.npy", *way]) == 1
    assert contents() == {"x.npy": npy_bytes(X)}


def test_a_signal_between_the_renames_waits_for_both(monkeypatch):
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGINT)))
    assert main(["topk", "x.npy", "-k", "1", "--values", "x.npy", "-o", "i.npy"]) == 128 + signal.SIGINT
    assert contents() == {"x.npy": npy_bytes(X.max(1)[:, None]), "i.npy": npy_bytes(X.argmax(1)[:, None])}


def signalled_during_a_write(name, before=""):
    program = f"""
import os, signal, sys, tensorsort.cli
vars(os).pop("O_TMPFILE", None)
os.fsync = lambda _: signal.raise_signal(signal.{name})
{before}
sys.exit(tensorsort.cli.main(["sort", "x.npy", "-o", "x.npy"]))
"""
    return subprocess.run([sys.executable, "-B", "-c", program]).returncode


@pytest.mark.parametrize("name", ["SIGHUP", "SIGQUIT", "SIGXCPU", "SIGUSR1"])
def test_a_signal_leaves_no_partial_file(name):
    status = signalled_during_a_write(name, f"signal.signal(signal.{name}, signal.SIG_DFL)")
    assert (status, contents()) == (128 + signal.Signals[name], {"x.npy": npy_bytes(X)})


def test_nohup_holds():
    assert signalled_during_a_write("SIGHUP", "signal.signal(signal.SIGHUP, signal.SIG_IGN)") == 0
    assert_array_equal(np.load("x.npy"), np.sort(X))


@pytest.mark.usefixtures("temporary_files")
@BOTH_WAYS
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_a_partial_file_is_as_private_as_the_one_it_replaces(mode, way, monkeypatch):
    modes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: modes.append(os.fstat(descriptor).st_mode & 0o777))
    os.chmod("x.npy", mode)
    assert main(["sort", "x.npy", "-o", "x.npy", *way]) == 0
    assert [*modes, os.stat("x.npy").st_mode & 0o777] == [mode, mode]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner():
    os.chown("x.npy", 1234, 5678)
    assert main(["sort", "x.npy", "-o", "x.npy"]) == 0
    assert (os.stat("x.npy").st_uid, os.stat("x.npy").st_gid) == (1234, 5678)


def test_a_read_only_file_is_not_replaced(monkeypatch, capsys):
    os.chmod("x.npy", 0o444)
    if os.geteuid() == 0:  # Root may write anything.
        monkeypatch.setattr(os, "access", lambda path, mode: path != "x.npy" and os.path.exists(path))
    assert main(["sort", "x.npy", "-o", "x.npy"]) == 1
    assert "it is read-only" in capsys.readouterr().err
    assert contents() == {"x.npy": npy_bytes(X)}
