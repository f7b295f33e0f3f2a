"""PyTorch, CuPy, JAX and other DLPack producers, on each device that is here."""

import gc
import os

import numpy as np
import pytest
import tensorsort as ts
from numpy.testing import assert_array_equal

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
needs_cuda = pytest.mark.skipif("cuda" not in ts.backends(), reason="no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
LENGTHS = pytest.mark.parametrize("length", [300, 40_000])


def sample(length):
    x = np.random.default_rng(0).integers(-99, 99, (5, length)).astype("f4")
    return x, np.argsort(x, kind="stable")


class Foreign:
    """An array of a library that tensorsort has never heard of."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "name",
    [
        "bool",
        "uint8",
        "int16",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "float8_e4m3fn",
        "float8_e5m2",
    ],
)
def test_torch_types_and_views(torch, device, name):
    x = (torch.from_numpy(sample(300)[0]) % 7).to(getattr(torch, name)).to(device)[1:, ::2].T
    for axis in (0, 1):
        expected = torch.sort(x.cpu().double(), dim=axis, descending=True, stable=True)
        values, indices = ts.sort_with_indices(x, axis, descending=True)
        assert (values.dtype, values.device, indices.dtype) == (x.dtype, x.device, torch.int64)
        assert torch.equal(values.cpu().double(), expected.values)
        assert torch.equal(indices.cpu(), expected.indices)
        assert torch.equal(ts.take_along_axis(x, indices, axis).cpu().double(), expected.values)


@pytest.mark.parametrize("device", DEVICES)
@LENGTHS
def test_torch_in_place(torch, device, length):
    host, order = sample(length)
    x = torch.tensor(host, device=device)
    indices = torch.empty(x.shape, dtype=torch.int32, device=device)
    version = x._version
    assert ts.sort_with_indices(x, index_dtype=torch.int32, out=(x, indices)).values is x
    assert_array_equal(x.cpu(), np.sort(host))
    assert_array_equal(indices.cpu(), order)
    assert x._version > version


def test_torch_special_tensors(torch):
    weights = torch.nn.Parameter(torch.tensor([3.0, 1, 2]))
    assert ts.sort(weights).tolist() == [1, 2, 3]
    negated = torch.tensor([3j, 1j, 2j]).conj().imag
    assert ts.sort(negated).tolist() == [-3, -2, -1]
    assert ts.argsort(torch.empty(0, 3)).shape == (0, 3)
    with pytest.raises(ValueError, match="requires grad"):
        ts.sort(weights, out=weights)
    with pytest.raises(TypeError, match="sparse"):
        ts.sort(torch.eye(3).to_sparse())
    assert ts.topk(torch.empty(4, 3, device="meta"), 2).indices.shape == (4, 2)
    with pytest.raises(ValueError, match="overlap itself"):
        ts.sort(torch.eye(3), out=torch.zeros(3).expand(3, 3))


@pytest.mark.parametrize("device", DEVICES)
@LENGTHS
def test_jax(device, length):
    jax = pytest.importorskip("jax")
    host, order = sample(length)
    x = jax.device_put(host, jax.devices(device)[0])
    values, indices = ts.sort_with_indices((x + 1).astype("bfloat16"))
    assert isinstance(values, jax.Array)
    assert (values.dtype, indices.dtype, indices.devices()) == ("bfloat16", "int64", x.devices())
    assert_array_equal((values - 1).astype("float32"), np.sort(host))
    assert_array_equal(indices, order)
    assert_array_equal(ts.take_along_axis(x, indices), np.sort(host))
    assert_array_equal(jax.numpy.take_along_axis(x, indices, -1), np.sort(host))
    assert_array_equal(x[0][indices[0]], np.sort(host[0]))
    assert ts.sort(x[:, :0]).shape == (5, 0)
    with pytest.raises(TypeError, match="cannot be changed"):
        ts.sort(x, out=x)


@needs_cuda
@LENGTHS
def test_cupy(length):
    cupy = pytest.importorskip("cupy")
    host, _ = sample(length)
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.asarray(host)[::-1, ::-1] * 1
        values, indices = ts.sort_with_indices(x[::-1, ::-1])
        assert isinstance(indices, cupy.ndarray)
        assert_array_equal(values.get(), np.sort(host))
        assert_array_equal(indices.get(), np.argsort(host, kind="stable"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("wrap", [Foreign, OldForeign])
@LENGTHS
def test_other_producers_get_a_dlpack_object(torch, device, wrap, length):
    host, order = sample(length)
    x = torch.tensor(host, device=device).bfloat16()
    result = ts.sort_with_indices(wrap(x))
    assert isinstance(result.values, ts.DLPackArray)
    taken = torch.from_dlpack(ts.take_along_axis(wrap(x), result.indices))
    values, indices = map(torch.from_dlpack, result)
    del result
    gc.collect()
    assert (values.dtype, values.device) == (x.dtype, x.device)
    assert_array_equal(values.float().cpu(), np.sort(host))
    assert_array_equal(indices.cpu(), order)
    assert torch.equal(taken, values)


def test_other_producers_as_out():
    x = np.array([3, 1, 2])
    assert np.from_dlpack(ts.argsort(Foreign(x))).tolist() == [1, 2, 0]
    ts.sort(Foreign(x), out=Foreign(x))
    assert x.tolist() == [1, 2, 3]
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        ts.sort(Foreign(x), out=Foreign(x))


def converters(library, device):
    """Return functions from NumPy to the library, and back."""
    if library == "cupy":
        if device == "cpu":
            pytest.skip("CuPy has no CPU arrays")
        cupy = pytest.importorskip("cupy")
        return cupy.asarray, cupy.asnumpy
    if library == "jax":
        jax = pytest.importorskip("jax")
        return lambda x: jax.device_put(x, jax.devices(device)[0]), np.asarray
    torch = pytest.importorskip("torch")
    wrap = Foreign if library == "foreign" else lambda x: x
    return lambda x: wrap(torch.from_numpy(x).to(device)), lambda x: torch.from_dlpack(x).cpu().numpy()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("library", ["torch", "cupy", "jax", "foreign"])
def test_whole_arrays_segments_scans_and_diagonals(library, device):
    there, back = converters(library, device)
    x = sample(9000)[0]
    offsets = np.array([3, 10, 10, 700, 8000], "i4")
    calls = [
        lambda on: [ts.sort_keys(on(x), begin_bit=20)],
        lambda on: ts.sort_pairs(on(x), on(np.arange(x.size, dtype="i2"))),
        lambda on: ts.segmented_sort(on(x[0]), on(offsets), index_dtype="int32"),
        lambda on: [ts.scan(on(x)), ts.scan(on(x), 0, op="max")],
        lambda on: [
            ts.diag(on(offsets), -1, order="F"),
            ts.diag_embed(on(offsets), 1),
            ts.diagonal(on(x), 7),
        ],
    ]
    for call in calls:
        for result, expected in zip(call(there), call(np.asarray), strict=True):
            assert_array_equal(back(result), expected, strict=True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("library", ["torch", "cupy", "jax", "foreign"])
def test_selection_sampling_and_grouping(library, device):
    there, back = converters(library, device)
    x = sample(9000)[0]
    counts = np.arange(len(x), dtype="i4") * 7
    shares = np.linspace(0.1, 0.9, len(x), dtype="f4")
    narrow = {"index_dtype": "int32"}
    calls = [
        lambda on: ts.topk(on(x), 9, lengths=on(counts), **narrow),
        lambda on: ts.kthvalue(on(x), 4500, **narrow),
        lambda on: [ts.filter_logits(on(x), top_k=on(counts), min_p=0.01)],
        lambda on: [ts.sample(on(x), on(shares), temperature=9, top_p=on(shares), **narrow)],
        lambda on: [
            ts.searchsorted(on(np.sort(x)), on(x), **narrow),
            ts.lexsort([on(x), on(x % 3)], **narrow),
        ],
        lambda on: ts.unique(on(x), return_index=True, return_inverse=True, return_counts=True, **narrow),
        lambda on: ts.group_by(on(x.astype("i4")), 20, **narrow),
    ]
    for call in calls:
        for result, expected in zip(call(there), call(np.asarray), strict=True):
            assert_array_equal(back(result), expected, strict=True)
