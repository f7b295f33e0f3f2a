import re
import shlex
from pathlib import Path

import pytest
import tensorsort as ts
from consumer import CONSUMER, ROOT, build_and_run_consumer, run


def test_find_package(prefix, tmp_path):
    build_and_run_consumer(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_find_package_without_cpp(prefix, tmp_path):
    text = (CONSUMER / "CMakeLists.txt").read_text().replace("C CXX", "C").replace("../", f"{ROOT}/examples/")
    (tmp_path / "CMakeLists.txt").write_text(re.sub(r".*from_cpp.*", "", text))
    run("cmake", "-S", tmp_path, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "from_c").startswith("1 3 2 0\n")


def test_pkg_config(prefix, tmp_path):
    def ask(*questions):
        return run("pkg-config", *questions, "tensorsort", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")

    assert ask("--modversion").strip() == ts.__version__
    run("cc", ROOT / "examples/c_abi.c", "-o", tmp_path / "app", *shlex.split(ask("--cflags", "--libs")))
    assert run(tmp_path / "app", LD_LIBRARY_PATH=f"{prefix}/lib").startswith("1 3 2 0\n")


def test_the_library_is_versioned_and_exports_only_its_api(prefix):
    library = prefix / f"lib/libtensorsort.so.{ts.__version__}"
    assert "soname: [libtensorsort.so.0]" in run("readelf", "--dynamic", library)
    headers = "".join(header.read_text() for header in (prefix / "include/tensorsort").glob("*.h"))
    declared = set(re.findall(r"^TS_API [^(]*?(\w+)\(", headers, re.MULTILINE))
    assert len(declared) > 30
    for built in (library, Path(ts._native.__file__).with_name("libtensorsort.so")):
        assert set(run("nm", "--dynamic", "--defined-only", "--just-symbols", built).split()) == declared


def test_back_ends_are_installed_beside_the_core(tmp_path):
    build = ROOT / "build/test"
    if not build.is_dir():
        pytest.skip("scripts/test has not built here")
    run("cmake", "--install", build, "--prefix", tmp_path)
    installed, built = (
        {path.name for path in top.glob("lib*/**/libtensorsort*")} for top in (tmp_path, build)
    )
    assert installed == built
    build_and_run_consumer(tmp_path / "consumer", f"-DCMAKE_PREFIX_PATH={tmp_path}")
