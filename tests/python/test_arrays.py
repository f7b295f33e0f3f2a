"""sort_keys, sort_pairs, segmented_sort, scan and the diagonals, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import tensorsort as ts
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
KEYS = st.sampled_from(["?", *INTEGERS, "f2", "f4", "f8"])
PAYLOADS = st.sampled_from(["i1", "f2", "f4", "M8[s]", "c8", "c16", "S4"])
SHAPES = hnp.array_shapes(max_dims=3, min_side=0, max_side=6)


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@given(hnp.arrays(KEYS, SHAPES), st.data())
def test_pairs_follow_the_stable_order(whole, data):
    keys = whole.T
    values = data.draw(hnp.arrays(PAYLOADS, whole.shape))
    order = np.argsort(keys, None, kind="stable")
    result = ts.sort_pairs(keys, values)
    assert_same_bits(result.keys, keys.ravel()[order])
    assert_same_bits(result.values, values.ravel()[order])
    assert_same_bits(ts.sort_keys(keys), result.keys)


@given(hnp.arrays("u8", st.integers(0, 50)), st.integers(0, 64), st.integers(0, 64))
def test_bit_ranges(keys, a, b):
    begin, end = sorted((a, b))
    order = sorted(range(len(keys)), key=lambda i: int(keys[i]) % 2**end >> begin)
    assert_same_bits(ts.sort_keys(keys, begin_bit=begin, end_bit=end), keys[order])


def test_pairs_in_place_in_any_shape():
    keys, values = np.array([[5, 1, 4], [2, 6, 3]], "i2").T, np.array(list("abcdef"), "S1")
    result = ts.sort_pairs(keys, values, descending=True, out=(keys, values))
    assert result.keys is keys
    assert result.values is values
    assert keys.tolist() == [[6, 5], [4, 3], [2, 1]]
    assert values.tobytes() == b"daefbc"


def test_lists_scalars_and_odd_forms():
    assert ts.sort_pairs([2, 1], [0.5, 1.5]).values.tolist() == [1.5, 0.5]
    assert [part.shape for part in ts.sort_pairs(np.float32(1), 7)] == [(), ()]
    swapped = np.array([3, 1, 2], ">i4")
    assert ts.sort_pairs(swapped, swapped.astype(">c8")).values.tolist() == [1, 2, 3]
    assert ts.segmented_sort(swapped, np.array([0, 2], ">u2")).values.tolist() == [1, 3, 2]
    assert ts.scan(swapped).tolist() == [3, 4, 6]
    for order in "CF":
        assert_array_equal(ts.diag(swapped, 1, order=order), np.diag(swapped, 1))


@given(hnp.arrays(KEYS, st.integers(0, 80)), st.data())
def test_segments(x, data):
    offsets = sorted(data.draw(st.lists(st.integers(0, len(x)), min_size=1, max_size=8)))
    order = np.arange(len(x), dtype="i4")
    for begin, end in itertools.pairwise(offsets):
        order[begin:end] = begin + np.argsort(x[begin:end], kind="stable")
    values, indices = ts.segmented_sort(x, offsets, index_dtype="int32")
    assert_same_bits(indices, order)
    assert_same_bits(values, x[order])


@given(hnp.arrays(st.sampled_from(INTEGERS), SHAPES), st.data())
def test_integer_sums_wrap_in_a_given_type(x, data):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    expected = np.cumsum(x.T, axis, x.dtype)
    assert_same_bits(ts.scan(x.T, axis, dtype=x.dtype), expected)
    assert_same_bits(ts.scan(x.T, axis), np.cumsum(x.T, axis))
    assert_same_bits(
        ts.scan(x.T, axis, exclusive=True, dtype=x.dtype), expected - (x.T.ravel() if axis is None else x.T)
    )


@given(hnp.arrays(KEYS, SHAPES))
def test_minima_and_maxima(x):
    assert_array_equal(ts.scan(x, 0, op="min"), np.minimum.accumulate(x), strict=True)
    assert_array_equal(ts.scan(x, 0, op="max"), np.maximum.accumulate(x), strict=True)


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_narrow_floats_are_summed_in_float32(dtype):
    with np.errstate(over="ignore"):
        expected = np.arange(1, 70_001, dtype="f4").astype(dtype)
    assert_array_equal(ts.scan(np.ones(70_000, dtype), dtype=dtype).astype("f4"), expected.astype("f4"))


def test_exclusive_scans_start_from_the_identity():
    x = np.array([2, np.nan, 1], "f4")
    assert_array_equal(ts.scan(x, op="min", exclusive=True), [np.inf, 2, np.nan])
    assert_array_equal(ts.scan(x, op="max", exclusive=True), [-np.inf, 2, np.nan])
    assert ts.scan(np.array([5], "i1"), op="max", exclusive=True).tolist() == [-128]


@given(
    hnp.arrays(PAYLOADS, hnp.array_shapes(max_dims=2, min_side=0)), st.integers(-7, 7), st.sampled_from("CF")
)
def test_diag(x, k, order):
    result = ts.diag(x, k, order=order)
    assert_same_bits(result, np.diag(x, k))
    assert result.flags[f"{order}_CONTIGUOUS"]
    assert not np.shares_memory(result, x)


@given(hnp.arrays("i2", hnp.array_shapes(min_dims=2, max_dims=4, min_side=0)), st.integers(-5, 5), st.data())
def test_batched_diagonals(x, k, data):
    axes = data.draw(st.permutations(range(x.ndim)))[:2]
    assert_same_bits(ts.diagonal(x, k, *axes), np.diagonal(x, k, *axes))
    matrices = ts.diag_embed(x, k)
    assert_same_bits(np.diagonal(matrices, k, -2, -1), x)
    assert np.count_nonzero(matrices) == np.count_nonzero(x)


X = np.array([3, 1, 2], "u4")


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "begin_bit is 5 and end_bit is 4", lambda: ts.sort_keys(X, begin_bit=5, end_bit=4)),
        (ValueError, "end_bit <= 32", lambda: ts.sort_keys(X, end_bit=33)),
        (ValueError, "end_bit is -1", lambda: ts.sort_keys(X, end_bit=-1)),
        (ValueError, "end_bit is -2147483648", lambda: ts.sort_keys(X, end_bit=-(2**31))),
        (TypeError, "begin_bit is 1.5", lambda: ts.sort_keys(X, begin_bit=1.5)),
        (TypeError, "keys has type complex128", lambda: ts.sort_keys([1j])),
        (ValueError, "values has 2 elements; it must have 3", lambda: ts.sort_pairs(X, [1, 2])),
        (TypeError, "values has type .* of 3 bytes", lambda: ts.sort_pairs(X, np.zeros(3, "S3"))),
        (TypeError, "values has type object", lambda: ts.sort_pairs(X, [None] * 3)),
        (TypeError, "values is a masked array", lambda: ts.sort_pairs(X, np.ma.array(X))),
        (TypeError, r"pair of arrays, \(keys, values\)", lambda: ts.sort_pairs(X, X, out=X)),
        (TypeError, "must be int64, like values", lambda: ts.sort_pairs(X, [1, 2, 3], out=(None, X.copy()))),
        (ValueError, "out has 4 elements", lambda: ts.sort_keys(X, out=np.zeros(4, "u4"))),
        (ValueError, r"offsets\[2\] is 1, after 2", lambda: ts.segmented_sort(X, [0, 2, 1])),
        (ValueError, r"offsets\[1\] is 4 but x has 3", lambda: ts.segmented_sort(X, [0, 4])),
        (ValueError, "offsets is empty", lambda: ts.segmented_sort(X, [])),
        (TypeError, "offsets has type float64", lambda: ts.segmented_sort(X, [0.0, 3.0])),
        (ValueError, "it must have 1 axis", lambda: ts.segmented_sort([[1]], [0])),
        (TypeError, "bool, which cannot hold a sum", lambda: ts.scan([True], dtype=bool)),
        (ValueError, 'op is .prod.; use "sum", "min" or "max"', lambda: ts.scan(X, op="prod")),
        (IndexError, "axis is 1", lambda: ts.scan(X, 1)),
        (ValueError, 'order is .K.; use "C" or "F"', lambda: ts.diag(X, order="K")),
        (ValueError, "1 or 2 axes", lambda: ts.diag(np.zeros((1, 1, 1)))),
        (ValueError, "1 to 63 axes", lambda: ts.diag_embed(1)),
        (MemoryError, "at most 2\\^48 elements", lambda: ts.diag(X, 10**12)),
        (ValueError, "at least 2 axes", lambda: ts.diagonal(X)),
        (ValueError, "two different axes", lambda: ts.diagonal([[1]], 0, 0, -2)),
        (IndexError, "axis1 is 2", lambda: ts.diagonal([[1]], axis1=2)),
    ],
)
def test_bad_calls(error, message, call):
    with pytest.raises(error, match=message):
        call()
    assert X.tolist() == [3, 1, 2]
