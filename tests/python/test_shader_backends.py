"""Vulkan and WebGPU from Python and the command line, and on machines that lack them."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tensorsort as ts
from conftest import require_shaders
from numpy.testing import assert_array_equal
from tensorsort.cli import main

X = np.array([[3, np.nan, -0.0, 0.0, -7], [1, 1, np.inf, 1, 0]], np.float32)


@pytest.fixture(params=["vulkan", "webgpu"])
def backend(request):
    require_shaders(request.param in ts.backends(), f"no {request.param} device")
    return request.param


def test_host_arrays_are_staged(backend):
    values, indices = ts.sort_with_indices(X[:, ::-1], descending=True, backend=backend)
    assert indices.tolist() == [[3, 4, 1, 2, 0], [2, 1, 3, 4, 0]]
    assert values.tobytes() == ts.take_along_axis(X[:, ::-1], indices, backend=backend).tobytes()
    assert ts.scan([0.1, 0.2], backend=backend).tolist() == [0.1, 0.1 + 0.2]
    assert ts.diag(np.int8([1, 2]), 1, backend=backend).tolist() == [[0, 1, 0], [0, 0, 2], [0, 0, 0]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_of_two_are_ieee_on_any_device(backend, dtype):
    random, bits = np.random.default_rng(0), np.dtype(f"u{np.dtype(dtype).itemsize}")
    info = np.finfo(dtype)
    special = np.array([0, info.smallest_subnormal, info.tiny, 2.0**-100, 1, info.max, np.inf, np.nan], dtype)
    first = np.concatenate(
        [
            random.integers(2 ** (info.bits - 1), size=100_000, dtype=bits),
            np.repeat(special.view(bits), 20_000),
        ]
    )
    distance = random.integers(2 ** (info.nmant + 6), size=len(first), dtype=bits) >> random.integers(
        info.nmant + 7, size=len(first), dtype=bits
    )
    pairs = np.stack(
        [first, np.where(random.random(len(first)) < 0.5, first + distance, first - distance)], 1
    )
    pairs = (pairs ^ random.integers(2, size=pairs.shape, dtype=bits) << bits.type(info.bits - 1)).view(dtype)
    with np.errstate(all="ignore"):
        expected = pairs[:, 0] + pairs[:, 1]
    sums = np.ascontiguousarray(ts.scan(pairs, backend=backend)[:, 1])
    assert_array_equal(np.isnan(sums), np.isnan(expected))
    assert_array_equal(sums.view(bits)[~np.isnan(sums)], expected.view(bits)[~np.isnan(sums)])


def test_choosing_a_device(backend, tmp_path, capsys):
    np.save(tmp_path / "x.npy", X)
    arguments = ["argsort", str(tmp_path / "x.npy"), "--backend", backend, "--device"]
    assert main([*arguments, "99"]) == 1
    assert "GPU 99; this machine has 0 to" in capsys.readouterr().err
    assert main([*arguments, "0"]) == 0
    assert "[4 2 3 0 1]" in capsys.readouterr().out
    with pytest.raises(ValueError, match='backend is "cpu"; use "vulkan"'):
        ts.choose_device("cpu", 0)


def refusal(backend, **environment):
    """Returns the error, from a process in which the CPU then still sorts."""
    program = f"""
import tensorsort as ts
try:
    ts.sort([2, 1], backend={backend!r})
except (RuntimeError, ValueError) as error:
    print(type(error).__name__, error)
assert ts.sort([2, 1]).tolist() == [1, 2] and "cpu" in ts.backends()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_many_rows_are_staged_in_parts(backend):
    program = f"""
import numpy as np, tensorsort as ts
x = np.random.default_rng(0).integers(99, size=(7, 31, 601), dtype="int32")[::-1]
for operation in (ts.sort_with_indices, ts.scan):
    for axis in range(3):
        assert np.array_equal(operation(x, axis, backend={backend!r}), operation(x, axis))
"""
    limits = {"TENSORSORT_SHADER_LIMITS": "binding_bytes=16384"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | limits, check=True)


def test_no_loader(backend, tmp_path):
    (tmp_path / "libvulkan.so.1").touch()
    message = refusal(
        backend, LD_LIBRARY_PATH=str(tmp_path), TENSORSORT_WEBGPU_LIBRARY=str(tmp_path / "none")
    )
    assert message.startswith(f'RuntimeError sort: backend "{backend}" cannot run here')
    assert ("libvulkan1" if backend == "vulkan" else "pip install 'tensorsort[webgpu]'") in message


def test_no_device(backend, tmp_path):
    none = str(tmp_path / "none.json")
    message = refusal(backend, VK_DRIVER_FILES=none, VK_ICD_FILENAMES=none)
    assert message.startswith(f'RuntimeError sort: backend "{backend}" cannot run here')
    assert "found no d" in message


@pytest.mark.parametrize(
    ("setting", "cause"), [("shared_bytes=100", "at least 16384"), ("shared=1", "NAME=NUMBER")]
)
def test_bad_limits(backend, setting, cause):
    message = refusal(backend, TENSORSORT_SHADER_LIMITS=setting)
    assert message.startswith("ValueError sort: TENSORSORT_SHADER_LIMITS")
    assert cause in message
