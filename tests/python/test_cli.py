import gzip
import io
import os
import pickle
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save as safetensors_bytes
from tensorsort.cli import main

X = np.random.default_rng(0).standard_normal((4, 50)).astype("f4")


def npy_bytes(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


def npz_bytes(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def zip_bytes(name, contents):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, contents)
    return file.getvalue()


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


GOOD_FILES = {
    "plain.npy": npy_bytes(X),
    "fortran.npy": npy_bytes(np.asfortranarray(X)),
    "big-endian.npy": npy_bytes(X.astype(">f4")),
    "version 2.npy": npy_bytes(X, version=(2, 0)),
    "version 3.NPY": npy_bytes(X, version=(3, 0)),
    "no_extension": npy_bytes(X),
    "only.npz": npz_bytes(x=X),
    "two.npz:b": npz_bytes(a=X * 0, b=X),
    "compressed.npz:x.npy": npz_bytes(np.savez_compressed, x=np.asfortranarray(X.astype(">f4"))),
    "beside a pickle.npz:x": npz_bytes(x=X, notes=np.array([{}])),
    "model.safetensors:h.0:weight": safetensors_bytes({"a": X[:1], "h.0:weight": X}, {"format": "pt"}),
}


@pytest.mark.parametrize("source", GOOD_FILES)
def test_reads_files_as_users_save_them(source):
    Path(source.partition(":")[0]).write_bytes(GOOD_FILES[source])
    assert main(["sort", source, "-o", "values.npy"]) == 0
    assert (
        main(["argsort", source, "--axis", "0", "--descending", "--backend", "cpu", "-o", "order.npy"]) == 0
    )
    assert_array_equal(np.load("values.npy"), np.sort(X))
    assert_array_equal(np.load("order.npy"), np.argsort(-X, 0, kind="stable"), strict=True)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_types_that_npy_lacks_are_widened(dtype, capsys):
    Path("w.safetensors").write_bytes(safetensors_bytes({"w": X.astype(dtype)}))
    assert main(["sort", "w.safetensors:w", "-o", "out.npy"]) == 0
    assert_array_equal(np.load("out.npy"), np.sort(X.astype(dtype).astype("f4")), strict=True)
    assert "written as float32" in capsys.readouterr().err


def test_preview_is_short(capsys):
    np.save("12:30.npy", np.arange(100_000)[::-1].reshape(100, 1000))
    assert main(["argsort", "12:30.npy", "--axis", "none", "--index-dtype", "int32"]) == 0
    assert capsys.readouterr().out == "int32 [100000]\n[99999 99998 99997 ...     2     1     0]\n"


def test_topk(capsys):
    np.save("x.npy", [[4, 8, 8, 1, 8]])
    assert main(["topk", "x.npy", "-k", "2"]) == 0
    assert capsys.readouterr().out == "values: int64 [1, 2]\n[[8 8]]\nindices: int64 [1, 2]\n[[1 2]]\n"
    options = ["--smallest", "--unsorted", "--index-dtype", "int32", "--values", "v.npy", "-o", "i.npy"]
    assert main(["topk", "x.npy", "-k", "2", *options]) == 0
    assert np.load("v.npy").tolist() == [[4, 1]]
    assert_array_equal(np.load("i.npy"), np.int32([[0, 3]]), strict=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-k", "51"], "k is 51 but the axis has 50 elements"),
        (["-k", "-1"], "k is -1"),
        (["-k", "1", "--values", "./out.npy"], "each needs its own file"),
        (["-k", "1", "--values", "missing/values.npy"], "missing"),
    ],
)
def test_bad_topk_options(options, cause, capsys):
    np.save("x.npy", X)
    assert main(["topk", "x.npy", "-o", "out.npy", *options]) == 1
    assert cause in capsys.readouterr().err
    assert os.listdir() == ["x.npy"]


BAD_FILES = [
    ("x.npy", b"", "is empty"),
    ("x.npy", npy_bytes(X)[:-1], "is truncated: float32 [4, 50] takes 800 bytes, and 799 are there"),
    ("x.npy", npy_bytes(X)[:40], "is truncated"),
    ("x.npy", npy_bytes(X)[:3], "is truncated"),
    ("x.npy", npy_bytes(X).replace(b"'shape'", b"'shap( "), "is damaged"),
    ("x.npy", npy_bytes(X).replace(b"(4, 50), }" + b" " * 12, b"(4000000000000, 50), }"), "is truncated"),
    ("x.npy", npy_bytes(np.array([{}])), "is pickled"),
    ("x.npy", pickle.dumps(X), "is pickled"),
    ("x.pt", zip_bytes("archive/data.pkl", pickle.dumps(X)), "is pickled"),
    ("x.npy", npy_bytes(X.astype(ml_dtypes.bfloat16)), "as NumPy saves bfloat16"),
    ("x.npy", npy_bytes(X.astype("c8")), "complex64"),
    ("x.npy", gzip.compress(npy_bytes(X)), "gzip"),
    ("x.npy:name", npy_bytes(X), "one unnamed array"),
    ("x.csv", b"1,2,3\n", "unknown kind"),
    ("x.npz:x", npz_bytes(x=X)[:-30], "truncated or damaged"),
    ("x.npz:x", npz_bytes(x=X).replace(X.tobytes()[:8], bytes(8)), "truncated or damaged"),
    ("x.npz", npz_bytes(a=X, b=X), "holds 2 tensors; choose one with FILE:NAME, from a, b"),
    ("x.npz:c", npz_bytes(a=X), "has no tensor named 'c'; it has a"),
    ("x.npz", npz_bytes(), "holds no tensors"),
    ("x.safetensors:x", safetensors_bytes({"x": X})[:-1], "truncated or damaged"),
    ("x.safetensors:x", safetensors_bytes({"x": X})[:20], "truncated or damaged"),
    ("x.safetensors:x", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ("missing.npz:x", None, "cannot read missing.npz: No such file"),
]


@pytest.mark.parametrize(("source", "contents", "cause"), BAD_FILES, ids=[case[2] for case in BAD_FILES])
def test_a_bad_file_gets_one_line_and_nothing_is_written(source, contents, cause, capsys):
    if contents is not None:
        Path(source.partition(":")[0]).write_bytes(contents)
    Path("out.npy").write_text("before")
    assert main(["sort", source, "-o", "out.npy"]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert Path("out.npy").read_text() == "before"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--axis", "2"], "axis is 2"),
        (["--backend", "metal"], "cannot run here"),
        (["-o", "nowhere/out.npy"], "there is no directory nowhere"),
        (["-o", "."], "it is a directory"),
        (["-o", "out.npz"], "the output is a .npy file"),
    ],
)
def test_bad_options(options, cause, capsys):
    np.save("x.npy", X)
    assert main(["sort", "x.npy", *options]) == 1
    assert cause in capsys.readouterr().err
    assert os.listdir() == ["x.npy"]


def command(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-B", "-m", "tensorsort", *arguments], capture_output=True, **options
    )


def test_a_write_that_fails_midway_keeps_the_old_file():
    np.save("x.npy", X)
    done = command(
        "sort",
        "x.npy",
        "-o",
        "x.npy",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert (done.returncode, done.stderr) == (1, b"tensorsort: cannot write x.npy: File too large\n")
    assert_array_equal(np.load("x.npy"), X)
    assert os.listdir() == ["x.npy"]


def test_output_may_be_a_pipe_a_link_or_the_input():
    np.save("x.npy", X)
    assert command("sort", "x.npy", "-o", "/dev/stdout").stdout == npy_bytes(np.sort(X))
    os.chmod("x.npy", 0o600)
    os.symlink("x.npy", "link.npy")
    assert main(["sort", "x.npy", "-o", "link.npy"]) == 0
    assert_array_equal(np.load("x.npy"), np.sort(X))
    assert os.stat("x.npy").st_mode & 0o777 == 0o600


def test_info_names_the_instruction_set():
    lines = (
        command("info", env={**os.environ, "TENSORSORT_ISA": "portable", "OMP_NUM_THREADS": "3"})
        .stdout.decode()
        .splitlines()
    )
    assert lines[1] == "cpu     portable, 3 threads"
    assert lines[-1].startswith("metal   not available: it is not part of this build")
