import gzip
import io
import json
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


def zip_bytes(name, contents, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr(name, contents)
    return file.getvalue()


def records(order="C"):
    array = np.zeros(X.shape, [("id", "u1"), ("größe€", ">f4"), ("at", [("x", "f4")])], order)
    array["größe€"] = array["at"]["x"] = X
    return array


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
    "lzma.npz": zip_bytes("x.npy", npy_bytes(X), zipfile.ZIP_LZMA),
    "appended.npy": npy_bytes(X) + npy_bytes(X * 0),
    "records.npy:größe€": npy_bytes(records(), version=(3, 0)),
    "nested.npy:at.x": npy_bytes(records("F"), version=(3, 0)),
    "rows.npy:row": npy_bytes(np.array([(1, row) for row in X], [("id", "i2"), ("row", "f4", 50)])),
    "wide.npy:x": npy_bytes(np.array([(0, row) for row in X], [("image", "u1", 2**20), ("x", "f4", 50)])),
    "one field.npy": npy_bytes(X.view([("x", "f4")])),
    "records.npz:table:x": npz_bytes(a=X, table=np.rec.fromarrays([X * 0, X], names="w,x")),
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


def test_float8_e5m2_as_numpy_saves_it():
    np.save("x.npy", X.astype(ml_dtypes.float8_e5m2))
    np.savez("x.npz", x=X.astype(ml_dtypes.float8_e5m2))
    for source in ("x.npy", "x.npz"):
        assert main(["sort", source, "-o", "out.npy"]) == 0
        assert_array_equal(np.load("out.npy"), np.sort(X.astype(ml_dtypes.float8_e5m2).astype("f4")))


INDEX = Path("model/model.safetensors.index.json")


@pytest.fixture
def model():
    """As in Hugging Face's cache, the folder holds links."""
    shards = {"a": "model-00001-of-00002.safetensors", "h.0:w": "model-00002-of-00002.safetensors"}
    files = {shard: safetensors_bytes({name: X * (name != "a")}) for name, shard in shards.items()}
    files |= {INDEX.name: json.dumps({"metadata": {}, "weight_map": shards}).encode(), "config.json": b"{}"}
    files |= {"pytorch_model.bin.index.json": b"{}", "._model.safetensors.index.json": b"\0"}
    os.mkdir("model")
    for number, (name, contents) in enumerate(files.items()):
        Path(f"blob{number}").write_bytes(contents)
        os.symlink(f"../blob{number}", f"model/{name}")


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("source", ["model", "model/", str(INDEX)])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sharded_model(source, encoding):
    INDEX.write_text(f"\r\n{INDEX.read_text()}", encoding)
    assert main(["sort", f"{source}:h.0:w", "-o", "out.npy"]) == 0
    assert_array_equal(np.load("out.npy"), np.sort(X))


@pytest.mark.usefixtures("model")
def test_a_folder_without_an_index_or_with_two_models(capsys):
    Path("model/model.safetensors").write_bytes(safetensors_bytes({"a": X}))
    assert main(["sort", "model:a"]) == 1
    assert "name one of model.safetensors.index.json, model.safetensors" in capsys.readouterr().err
    INDEX.unlink()
    assert main(["sort", "model:a"]) == 1
    assert "holds a in several files" in capsys.readouterr().err
    assert main(["sort", "model:h.0:w", "-o", "out.npy"]) == 0
    assert_array_equal(np.load("out.npy"), np.sort(X))


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ('"w": "gone.safetensors"', "cannot read model/gone.safetensors: No such file"),
        ('"w": "model-00001-of-00002.safetensors"', "00002.safetensors has no tensor named 'w'"),
        ('"w": "model.safetensors.index.json"', "is no .safetensors file"),
        ('"w": "../blob0"', "within the index's folder"),
        ('"w": 3', "puts w in 3"),
        ('"w": "one", "w": "other"', "gives 'w' twice"),
        ('"v": "one"', "has no tensor named 'w'; it has v"),
        ('"w": ', "truncated or damaged JSON"),
    ],
)
def test_a_bad_index(entries, cause, capsys):
    INDEX.write_text(f'{{"weight_map": {{{entries}}}}}')
    assert main(["sort", "model:w"]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_no_damage_to_an_archive_gives_a_traceback_or_other_numbers(method, capsys):
    whole = zip_bytes("x.npy", npy_bytes(np.int8([3, 1, 2])), method)
    for at in range(len(whole)):
        Path("x.npz").write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        status, (out, err) = main(["sort", "x.npz"]), capsys.readouterr()
        assert (status, out, err.count("\n")) in [(0, "int8 [3]\n[1 2 3]\n", 0), (1, "", 1)]


@pytest.mark.parametrize("shape", [(0, 2**53), (2**53, 0), (2**26, 0, 2**26)])
@pytest.mark.parametrize("words", ["sort", "argsort --axis 0", "topk -k 0", "sort --memory-limit 128MiB"])
def test_an_empty_array_with_a_long_axis(shape, words):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))

    np.save("x.npy", np.empty(shape, "f4"))
    env = {**os.environ, "OMP_NUM_THREADS": "2"}
    options = {"timeout": 20, "check": True, "preexec_fn": limit_memory, "env": env}
    assert command(*words.split(), "x.npy", **options).stdout.endswith(b"]\n[]\n")
    command(*words.split(), "x.npy", "-o", "out.npy", **options)
    assert np.load("out.npy").shape == ((*shape[:-1], 0) if "topk" in words else shape)


ESCAPE = "\x1b]0;title\x07\x9b\u202e"


@pytest.mark.parametrize("source", ["x.npz", "x.npz:c", "x.safetensors", "x.npy", "x.json", ESCAPE])
def test_names_reach_the_terminal_as_text(source, capsys):
    np.savez("x.npz", **{ESCAPE: X, "b": X})
    Path("x.safetensors").write_bytes(safetensors_bytes({ESCAPE: X, "b": X}))
    Path("x.npy").write_bytes(npy_bytes(np.zeros(1, [(ESCAPE, "f4"), ("b", "f4")]), version=(3, 0)))
    Path("x.json").write_text(json.dumps({"weight_map": {"a": ESCAPE}}))
    assert main(["sort", source]) == 1
    assert r"\x1b]0;title\x07\x9b\u202e" in capsys.readouterr().err


def test_a_name_is_found_in_an_ascii_locale():
    np.savez("x.npz", größe=[2, 1])
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert command("sort", "x.npz:größe", env=env).stdout == b"int64 [2]\n[1 2]\n"


def test_bad_usage_escapes_names_too(capsys):
    with pytest.raises(SystemExit):
        main(["sort", "x.npy", ESCAPE])
    assert r"unrecognized arguments: \x1b]0" in capsys.readouterr().err


def test_preview_of_many_axes_is_short(capsys):
    np.save("x.npy", np.zeros((2,) * 14, "u1"))
    assert main(["sort", "x.npy"]) == 0
    heading, _, numbers = capsys.readouterr().out.partition("\n")
    assert (heading.endswith("2], at [0, 0, 0, 0, 0, ...]"), numbers.count("0")) == (True, 2**9)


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
    ("x.npy", npy_bytes(X).replace(b"(4, 50), }" + b" " * 20, b"(0, 5%s), }" % (b"0" * 21)), "its shape is"),
    (
        "x.npy",
        npy_bytes(records(), version=(3, 0)),
        "holds 3 fields; choose one with FILE:NAME, from id, größe€, at.x",
    ),
    ("x.npy:name", npy_bytes(np.zeros(1, [("name", "U3")])), "x.npy:name has type str96"),
    ("x.json", b'{"model_type": "gpt2"}', 'no "weight_map"'),
    (".", None, "is a folder with no .safetensors file"),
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


def test_quantile_gives_numpys_values(tmp_path, capsys):
    x, path, out = np.arange(12.0).reshape(3, 4) ** 2, str(tmp_path / "x.npy"), str(tmp_path / "out.npy")
    np.save(path, x)
    assert main(["quantile", path]) == 0
    assert "30.5" in capsys.readouterr().out
    assert main(["quantile", path, "-q", "0.25,1", "--axis", "0", "-o", out]) == 0
    assert np.load(out).tolist() == np.quantile(x, [0.25, 1], 0).tolist()
    assert main(["quantile", path, "-q", "50"]) != 0
    assert "q is 50" in capsys.readouterr().err
