"""topk, kthvalue, searchsorted, unique, lexsort and group_by, against NumPy."""

import numpy as np
import pytest
import tensorsort as ts
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

TYPES = st.sampled_from(["?", "u1", "i2", "u4", "i8", "f2", "f4", ">f4", "f8"])
ARRAYS = hnp.arrays(TYPES, hnp.array_shapes(max_dims=3, min_side=0, max_side=9))


@given(ARRAYS, st.booleans(), st.booleans(), st.data())
def test_topk_is_the_head_of_the_sort(x, largest, is_sorted, data):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    k = data.draw(st.integers(0, x.size if axis is None else x.shape[axis]))
    expected = np.moveaxis(
        np.moveaxis(ts.argsort(x, axis, descending=largest), axis or 0, 0)[:k], 0, axis or 0
    )
    expected = expected if is_sorted else np.sort(expected, axis)
    values, indices = ts.topk(x, k, axis, largest=largest, sorted=is_sorted)
    assert_array_equal(indices, expected, strict=True)
    assert_array_equal(values, np.take_along_axis(x, expected, axis))
    if k > 0:
        kth = ts.kthvalue(x, k, axis)
        assert_array_equal(kth.indices, np.argsort(x, axis, kind="stable").take(k - 1, axis), strict=True)
        assert_array_equal(kth.values, np.sort(x, axis).take(k - 1, axis))


def test_topk_with_lengths_out_and_no_axes():
    x = np.array([[4, 8, 8, 1, 8], [1, 2, 3, 4, 5]], "f4")
    out = np.full((2, 3), 7, "f4"), np.full((2, 3), 7, "u4")
    values, indices = ts.topk(x, 3, lengths=[5, 2], out=out)
    assert (values is out[0], indices is out[1]) == (True, True)
    assert values.tolist() == [[8, 8, 8], [2, 1, -np.inf]]
    assert indices.tolist() == [[1, 2, 4], [1, 0, 2**32 - 1]]
    assert [result.tolist() for result in ts.topk(np.float32(3), 1)] == [3, 0]
    assert [result.tolist() for result in ts.kthvalue(np.float32(3), 1)] == [3, 0]


@given(hnp.arrays(TYPES, st.integers(0, 40)), st.sampled_from(["left", "right"]), st.data())
def test_searchsorted_equals_numpys(x, side, data):
    sought = np.append(x, data.draw(hnp.arrays(x.dtype, 5))).astype(x.dtype).reshape(-1, 1)
    x.sort()
    assert_array_equal(ts.searchsorted(x, sought, side=side), np.searchsorted(x, sought, side), strict=True)


@pytest.mark.parametrize("length", [2**32 - 1, 2**32 + 7])
def test_searchsorted_in_a_row_longer_than_its_keys_can_count(length):
    row = np.broadcast_to(np.int32(5), length)
    assert ts.searchsorted(row, [4, 5, 6], side="right").tolist() == [0, length, length]


def test_searchsorted_batches_and_python_numbers():
    rows = np.array([[1, 3, 5], [2, 4, 6]], "i2")
    assert ts.searchsorted(rows, [[3, 9], [3, 0]]).tolist() == [[1, 3], [1, 0]]
    assert ts.searchsorted(rows, [[4]], side="right").tolist() == [[2], [2]]
    assert ts.searchsorted(np.array([0.1, 0.2], "f4"), 0.2).tolist() == 1


@given(ARRAYS, st.tuples(*[st.booleans()] * 3))
def test_unique_equals_numpys(x, wanted):
    options = dict(zip(("return_index", "return_inverse", "return_counts"), wanted, strict=True))
    ours, theirs = ts.unique(x, **options), np.unique(x, **options)
    for own, expected in zip(ours, theirs, strict=True) if any(wanted) else [(ours, theirs)]:
        assert own.shape == expected.shape
        assert_array_equal(own, expected)


def test_unique_of_byte_swapped_data():
    assert ts.unique(np.array([3, 1, 3, 3, 3, 3], ">f4")).tolist() == [1, 3]


@given(hnp.array_shapes(max_dims=3, max_side=9), st.data())
def test_lexsort_equals_numpys(shape, data):
    keys = data.draw(st.lists(hnp.arrays(TYPES, shape), min_size=1, max_size=4))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    assert_array_equal(ts.lexsort(keys, axis), np.lexsort(keys, axis), strict=True)


def test_lexsort_of_one_array_and_group_by():
    assert ts.lexsort(np.array([[9, 4, 0, 4], [1, 5, 1, 4]])).tolist() == [2, 0, 3, 1]
    order, offsets = ts.group_by([[2, -1, 0], [2, 4, 0]], 4, index_dtype="int32")
    assert (order.tolist(), offsets.tolist(), offsets.dtype) == (
        [2, 5, 0, 3, 1, 4],
        [0, 2, 2, 4, 4],
        np.int32,
    )


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (0, 0), (2, 0, 3)])
def test_empty_arrays(shape):
    x = np.zeros(shape, "f4")
    assert ts.topk(x, 0, lengths=np.zeros(shape[:-1], "i4")).indices.shape == (*shape[:-1], 0)
    assert ts.filter_logits(x, top_p=0.5).shape == shape
    assert ts.searchsorted(x, x).shape == shape
    assert ts.lexsort([x, x]).shape == shape
    assert ts.unique(x, return_inverse=True)[1].shape == shape
    assert ts.group_by(x.astype("i4"), 2)[1].tolist() == [0, 0, 0]
    assert ts.segmented_sort(x.ravel(), [0, 0])[1].shape == (0,)
    if shape[-1] > 0:
        assert ts.kthvalue(x, 1).indices.shape == shape[:-1]
        assert ts.sample(x, np.zeros(shape[:-1], "f4")).shape == shape[:-1]


X = np.zeros((2, 5), "f4")
BAD_CALLS = [
    (ValueError, "k is 6 but the axis has 5 elements; use 0 to 5", lambda: ts.topk(X, 6)),
    (ValueError, "k is -1", lambda: ts.topk(X, -1)),
    (ValueError, "k is 1000000000000000 but", lambda: ts.topk(X, 10**15)),
    (ValueError, "k is 1" + "0" * 30, lambda: ts.topk(X, 10**30)),
    (TypeError, "k is 1.5", lambda: ts.topk(X, 1.5)),
    (IndexError, "axis is 2", lambda: ts.topk(X, 1, 2)),
    (ValueError, r"lengths has shape \[3\]", lambda: ts.topk(X, 1, lengths=[1, 1, 1])),
    (ValueError, "lengths is 6 for row 1", lambda: ts.topk(X, 1, lengths=[1, 6])),
    (TypeError, "lengths has type float", lambda: ts.topk(X, 1, lengths=[1, 2.5])),
    (ValueError, "k is 0 .* use 1 to 5", lambda: ts.kthvalue(X, 0)),
    (ValueError, "side is 'up'", lambda: ts.searchsorted(X, X, side="up")),
    (TypeError, "values has type complex64", lambda: ts.searchsorted(X, X.astype("c8"))),
    (TypeError, "values has type object", lambda: ts.searchsorted([1, 2], [None])),
    (ValueError, r"values has shape \[3, 5\]", lambda: ts.searchsorted(X, np.zeros((3, 5), "f4"))),
    (TypeError, "complex", lambda: ts.unique([1j])),
    (ValueError, "keys is empty", lambda: ts.lexsort([])),
    (ValueError, r"keys\[1\] has shape \[5\]", lambda: ts.lexsort([X, X[0]])),
    (TypeError, "ids has type float32", lambda: ts.group_by(X, 3)),
    (ValueError, "num_groups is -2", lambda: ts.group_by([1], -2)),
]


@pytest.mark.parametrize(("error", "text", "call"), BAD_CALLS)
def test_bad_calls(error, text, call):
    with pytest.raises(error, match=text):
        call()


def test_searchsorted_never_rounds_what_it_seeks():
    assert ts.searchsorted(np.uint64([2**63, 2**63 + 1, 2**63 + 2]), [1, 2**63 + 2]).tolist() == [0, 2]
    assert ts.searchsorted(np.float32([0.1, 0.7]), np.float64(0.7)) == 2
    assert ts.searchsorted(np.arange(5), 2.5) == 3
    assert ts.searchsorted(np.uint8([0, 255]), [300, -1, np.nan]).tolist() == [2, 0, 2]
    assert ts.searchsorted([np.nan, 3.0, 1.0], np.int8([2]), descending=True).tolist() == [2]


EDGES = [
    sign * 2**bits + step for sign in (1, -1) for bits in (0, 53, 63, 64, 100, 1030) for step in (-1, 0, 1)
]
NUMBERS = st.sampled_from(EDGES) | st.floats(allow_nan=False)


@given(st.data(), st.sampled_from(["i8", "u8", "f8", "f4", "i1"]), st.booleans(), st.booleans())
def test_searchsorted_compares_python_numbers_as_python_does(data, dtype, right, descending):
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    row = np.array([n for n in EDGES if int(limits.min) <= n <= int(limits.max)], dtype)
    row = ts.sort(row, descending=descending)
    values = data.draw(st.lists(NUMBERS, max_size=6))
    places = ts.searchsorted(row, values, side="right" if right else "left", descending=descending)
    before = [[(e > v if descending else e < v) or (right and e == v) for e in row.tolist()] for v in values]
    assert places.tolist() == [sum(flags) for flags in before]


def test_padding_loses_a_merge_of_selections():
    x = [[-3.0, -1, -2]]
    assert ts.topk(x, 2, lengths=[1]).values.tolist() == [[-3, -np.inf]]
    assert ts.topk(np.int8(x), 2, lengths=[1], largest=False).values.tolist() == [[-3, 127]]
