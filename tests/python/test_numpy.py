import sys
import threading
import time

import ml_dtypes
import numpy as np
import pytest
import tensorsort as ts
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

BUILT_IN = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
SHAPES = hnp.array_shapes(max_dims=4, min_side=0, max_side=7)


def noise(*shape, dtype="f4"):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, "u1")[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def packed_field(x):
    records = np.zeros(x.shape, [("tag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def byte_swapped(x):
    return x.astype(x.dtype.newbyteorder())


ODD_FORMS = pytest.mark.parametrize("odd", [unaligned, packed_field, byte_swapped])


@given(hnp.arrays(st.sampled_from(BUILT_IN), SHAPES), st.data())
def test_equals_numpys_stable_sort(whole, data):
    x = whole[tuple(data.draw(st.slices(size)) for size in whole.shape)].T
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    order = np.argsort(x, axis, kind="stable")
    expected = np.take_along_axis(x, order, axis)
    values, indices = ts.sort_with_indices(x, axis)
    for result in (values, ts.sort(x, axis), ts.take_along_axis(x, order, axis)):
        assert (result.dtype, result.shape, result.tobytes()) == (x.dtype, expected.shape, expected.tobytes())
    assert_array_equal(indices, order, strict=True)
    assert_array_equal(ts.argsort(x, axis), order, strict=True)


SHORT_CUTS = pytest.mark.parametrize(
    "call",
    [
        ts.sort,
        ts.argsort,
        ts.sort_with_indices,
        ts.unique,
        ts.diag_embed,
        lambda x, **o: ts.sort_pairs(x, x, **o),
    ],
)


@SHORT_CUTS
@pytest.mark.parametrize("odd", [np.asarray, np.flip, unaligned, packed_field, byte_swapped])
@pytest.mark.parametrize("shape", [(0,), (3, 0), (1,), (20,), (21,), (4, 1, 9)])
def test_naming_the_back_end_changes_no_result(call, odd, shape):
    """Without one, a plain array takes a short cut."""

    def described(result):
        arrays = result if isinstance(result, tuple) else [result]
        return type(result), [(a.dtype, a.shape, a.tolist()) for a in arrays]

    x = odd(noise(*shape).round())
    assert described(call(x)) == described(call(x, backend="cpu"))


@SHORT_CUTS
def test_a_short_cut_keeps_no_reference(call):
    x = noise(300).round()
    before = sys.getrefcount(x), sys.getrefcount(x.dtype), sys.getallocatedblocks()
    for _ in range(1000):
        call(x)
    after = sys.getrefcount(x), sys.getrefcount(x.dtype), sys.getallocatedblocks()
    assert max(np.subtract(after, before)) < 500


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_ml_dtypes(dtype):
    x = noise(5, 300, dtype=dtype)
    result = ts.sort_with_indices(x)
    assert_array_equal(result.indices, np.argsort(x.astype("f4"), kind="stable"))
    assert result.values.dtype == dtype
    assert result.values.tobytes() == np.take_along_axis(x, result.indices, -1).tobytes()


def test_options():
    x = [2, float("nan"), -0.0, 2, 0.0, -1]
    assert ts.argsort(x).tolist() == [5, 2, 4, 0, 3, 1]
    assert ts.argsort(x, descending=True, stable=False).tolist() == [1, 0, 3, 2, 4, 5]
    assert ts.argsort(x, descending=np.True_, nan="last").tolist() == [0, 3, 2, 4, 5, 1]
    assert ts.argsort(np.array(x), np.int8(0), descending=True, nan="total").tolist() == [1, 0, 3, 4, 2, 5]


@pytest.mark.parametrize("spelling", ["int32", np.uint32, np.dtype("int64")])
def test_index_dtype(spelling):
    assert_array_equal(
        ts.argsort([3, 1, 2], index_dtype=spelling), np.array([1, 2, 0], spelling), strict=True
    )


@pytest.mark.parametrize("x", [np.float32(3), np.array(3, "f4"), 3])
@pytest.mark.parametrize("axis", [0, -1, None])
def test_zero_dimensions(x, axis):
    values, indices = ts.sort_with_indices(x, axis)
    assert (values.shape, indices.shape, values, indices) == ((), (), 3, 0)
    assert ts.take_along_axis(x, indices, axis) == 3


@ODD_FORMS
def test_odd_inputs_and_results(odd):
    x = noise(4, 50, dtype="f8")
    order = np.argsort(x, kind="stable")
    assert_array_equal(ts.sort(odd(x)), np.sort(x))
    assert ts.sort(odd(x)).dtype == odd(x).dtype
    assert_array_equal(ts.take_along_axis(odd(x), odd(order)), np.sort(x))
    out = (odd(x), odd(np.zeros_like(order)))
    result = ts.sort_with_indices(out[0], out=out)
    assert result.values is out[0]
    assert_array_equal(out[0], np.sort(x))
    assert_array_equal(out[1], order)


def test_read_only_broadcast_and_mapped_inputs(tmp_path):
    assert ts.sort(np.broadcast_to([3, 1, 2], (2, 3))).tolist() == [[1, 2, 3]] * 2
    np.save(tmp_path / "x.npy", [3, 1, 2])
    assert ts.sort(np.load(tmp_path / "x.npy", mmap_mode="r")).tolist() == [1, 2, 3]


def test_out_may_interleave_with_the_input():
    both = noise(6, 40)
    expected = np.sort(both[:, ::2])
    ts.sort(both[:, ::2], out=both[:, 1::2])
    assert_array_equal(both[:, 1::2], expected)


@pytest.mark.parametrize("dtype", ["c8", "c16", "S4", "U4", "M8[s]", "i2,i2", "g"])
def test_take_moves_any_element(dtype):
    x = np.frombuffer(bytes(i % 100 if i % 4 == 0 else 0 for i in range(6 * np.dtype(dtype).itemsize)), dtype)
    result = ts.take_along_axis(x.reshape(1, 6), [[5], [-6]])
    assert (result.dtype, result.shape) == (x.dtype, (2, 1))
    assert result.tobytes() == x[5:].tobytes() + x[:1].tobytes()


X = np.arange(6, dtype="f4").reshape(2, 3)
HUGE = np.broadcast_to(np.uint8(0), (2**31 + 1,))
SWAPPED = byte_swapped(np.arange(4.0))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: ts.sort(X.astype("c8")), TypeError, "x has type complex64"),
        (lambda: ts.sort(["b", "a"]), TypeError, "strings"),
        (lambda: ts.sort(["bcd", "a"]), TypeError, "strings"),
        (lambda: ts.sort(X.astype(object)), TypeError, "x has type object"),
        (lambda: ts.sort({1, 2}), TypeError, "from set"),
        (lambda: ts.sort(X.astype("U3")), TypeError, "has type"),
        (lambda: ts.sort(X.astype(ml_dtypes.float8_e4m3fnuz)), TypeError, "float8_e4m3fnuz"),
        (lambda: ts.sort(np.ma.masked_less(X, 2)), TypeError, "masked array"),
        (lambda: ts.sort(X, 2), IndexError, r"axis is 2 but x has shape \[2, 3\]; use -2 to 1"),
        (lambda: ts.sort(X, -(2**31)), IndexError, "axis is -2147483648"),
        (lambda: ts.sort(X, 1.0), TypeError, "axis is 1.0"),
        (lambda: ts.sort(X, descending="no"), TypeError, "descending is 'no'"),
        (lambda: ts.sort(X, nan="first"), ValueError, "nan is 'first'"),
        (lambda: ts.sort(X, backend="tpu"), ValueError, 'backend is "tpu"; use one of "cpu"'),
        (lambda: ts.sort(X, backend="cpu\0"), ValueError, "backend is"),
        (lambda: ts.sort(X, backend="metal"), RuntimeError, "cannot run here: it is not part of this build"),
        (lambda: ts.argsort(X, index_dtype="int16"), TypeError, "index_dtype is int16"),
        (lambda: ts.argsort(HUGE, index_dtype="int32"), ValueError, "too narrow for an axis of 2147483649"),
        (lambda: ts.argsort(np.broadcast_to(X[0, 0], (2**46,))), MemoryError, None),
        (lambda: ts.argsort(X, out=np.empty((2, 3))), TypeError, "out has type float64"),
        (lambda: ts.argsort(X, index_dtype="int32", out=np.empty((2, 3), "i8")), TypeError, "must agree"),
        (lambda: ts.sort(X, out=np.empty((2, 3))), TypeError, "out has type float64; it must be float32"),
        (lambda: ts.sort(X, out=np.empty((3, 2), "f4")), ValueError, r"it must be \[2, 3\]"),
        (lambda: ts.sort(X, out=X.tolist()), TypeError, "out is a list"),
        (lambda: ts.sort(X, out=np.broadcast_to(X, (2, 3))), ValueError, "out is read-only"),
        (lambda: ts.sort(X, out=X[::-1]), ValueError, "out overlaps x"),
        (lambda: ts.sort(SWAPPED[:3], out=SWAPPED[1:]), ValueError, "out overlaps"),
        (lambda: ts.sort_with_indices(X, out=X), TypeError, "a pair"),
        (lambda: ts.take_along_axis(X, [[3]]), IndexError, "indices holds 3 but the axis has 3 elements"),
        (lambda: ts.take_along_axis(X, [[0.0]]), TypeError, "indices has type float64"),
        (lambda: ts.take_along_axis(X, [0]), ValueError, "it must have 2 axes"),
        (lambda: ts.take_along_axis(X, [[0]] * 3), ValueError, "on axis 0"),
        (lambda: ts.take_along_axis(X.astype("S3"), [[0]]), TypeError, "of 3 bytes"),
        (lambda: ts.set_num_threads(0), ValueError, "threads is 0"),
    ],
)
def test_bad_calls(call, error, text):
    with pytest.raises(error, match=text):
        call()
    assert X.ravel().tolist() == [0, 1, 2, 3, 4, 5]


def test_backends_and_threads():
    assert ts.backends()[0] == "cpu"
    before = ts.get_num_threads()
    ts.set_num_threads(3)
    assert ts.get_num_threads() == 3
    ts.set_num_threads(before)


def test_other_threads_run_during_a_sort():
    x, inside, seen = noise(2_000_000), [], []

    def sort():
        inside.append(True)
        ts.argsort(x)
        inside.clear()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The interpreter now changes hands only when it is given up.
    try:
        worker = threading.Thread(target=sort)
        worker.start()
        while worker.is_alive():
            seen += inside
            time.sleep(1e-4)
    finally:
        sys.setswitchinterval(interval)
    assert len(seen) > 3


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("bool", "int64"),
        ("int8", "int64"),
        ("uint8", "uint64"),
        ("uint32", "uint64"),
        ("float16", "float16"),
        ("float8_e4m3fn", "float32"),
    ],
)
def test_sums_have_the_array_apis_type(given, wanted):
    sums = ts.scan(np.ones(300, given))
    assert (sums.dtype, sums[-1]) == (wanted, 300)


def test_dtype_or_out_picks_the_type_of_a_sum():
    x = np.ones(300, "u1")
    assert ts.scan(x, dtype="u1")[-1] == 44
    assert ts.scan(x, dtype=np.float32).dtype == "f4"
    assert ts.scan(x, out=np.empty(300, "i2"))[-1] == 300
    assert ts.scan(x, op="max").dtype == "u1"
    with pytest.raises(TypeError, match="out has type int16 but dtype is int32"):
        ts.scan(x, dtype="int32", out=np.empty(300, "i2"))
    with pytest.raises(TypeError, match="use a float type"):
        ts.scan([0.5], dtype=int)
    with pytest.raises(TypeError, match="dtype is complex64"):
        ts.scan(x, dtype="complex64")
