"""The statistics against NumPy and SciPy, and orders by magnitude or under a mask."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import tensorsort as ts
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NUMBERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
PICKING = ["lower", "higher", "nearest", "inverted_cdf"]
SHAPES = hnp.array_shapes(max_dims=3, max_side=7)
SHARE = st.floats(0, 1) | st.sampled_from([0, 0.1, 0.25, 1 / 3, 0.5, 0.7, 1])
SHARES = SHARE | st.lists(SHARE, min_size=1, max_size=4) | hnp.arrays("f8", (2, 1), elements=SHARE)


def tensors(types=NUMBERS, shapes=SHAPES):
    """Hypothesis fills most of an array with one value, so ties are common."""
    return hnp.arrays(st.sampled_from(types), shapes)


def axes_of(x):
    return st.none() | st.integers(-x.ndim, x.ndim - 1) | hnp.valid_tuple_axes(x.ndim, min_size=1)


def numpys(nan):
    return np.quantile if nan == "propagate" else np.nanquantile


@given(tensors(), SHARES, st.sampled_from(PICKING), st.sampled_from(["propagate", "omit"]), st.data())
def test_picked_quantiles_equal_numpys(x, q, method, nan, data):
    axis, keepdims = data.draw(axes_of(x)), data.draw(st.booleans())
    found = ts.quantile(x, q, axis, method=method, nan=nan, keepdims=keepdims)
    like = np.quantile(x, q, axis, method=method, keepdims=keepdims)
    assert (found.shape, found.dtype) == (like.shape, like.dtype)
    expected = numpys(nan)(x, q, axis, method=method, keepdims=keepdims)
    if np.ndim(q) > 1:  # nanquantile would put the second axis of q elsewhere.
        expected = numpys(nan)(x, q.ravel(), axis, method=method, keepdims=keepdims).reshape(like.shape)
    assert_array_equal(found, expected)


@given(st.sampled_from(NUMBERS), SHAPES, SHARES, st.sampled_from(["linear", "midpoint"]), st.data())
def test_interpolated_quantiles_are_close_to_numpys(dtype, shape, q, method, data):
    x = data.draw(hnp.arrays(dtype, shape, elements=st.integers(0, 99)))
    nan, axis = data.draw(st.sampled_from(["propagate", "omit"])), data.draw(axes_of(x))
    if x.dtype.kind == "f" and np.ndim(q) < 2:
        x[data.draw(hnp.arrays(bool, shape))] = np.nan
    found, like = ts.quantile(x, q, axis, method=method, nan=nan), np.quantile(x, q, axis, method=method)
    assert found.shape == like.shape
    assert found.dtype == like.dtype or np.asarray(q).dtype.kind == "i"
    expected = numpys(nan if np.ndim(q) < 2 else "propagate")(x.astype("f8"), q, axis, method=method)
    assert_allclose(found, expected, rtol=2 * np.finfo(found.dtype).eps, atol=1e-3)


@given(st.sampled_from(["f2", "f4", "f8", "i8", "u8"]), st.floats(0, 1, width=32), st.data())
def test_interpolation_is_within_a_unit_in_the_last_place(dtype, q, data):
    finite = hnp.from_dtype(np.dtype(dtype), allow_nan=False, allow_infinity=False)
    x = np.sort(np.array([data.draw(finite), data.draw(finite)], dtype))
    low, high = (Fraction(one.item()) for one in x)
    found = ts.quantile(x, q)[()]
    exact = low + Fraction(q) * (high - low)
    below, above = (np.nextafter(found, found.dtype.type(side)) for side in (-np.inf, np.inf))
    assert np.isfinite(found)
    assert np.isinf(below) or Fraction(below.item()) < exact
    assert np.isinf(above) or exact < Fraction(above.item())


@pytest.mark.parametrize(
    ("x", "expected"),
    [([np.inf, np.inf], np.inf), ([1, np.inf], np.inf), ([-np.inf, np.inf], np.nan), ([3e38, 3e38], 3e38)],
)
def test_medians_at_the_ends_of_the_range(x, expected):
    assert_array_equal(ts.median(np.float32(x)), np.float32(expected), strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "u1"])
@pytest.mark.parametrize("shape", [(300_001,), (9, 5000), (5000, 9), (70_000, 3)])
def test_medians_of_large_arrays_equal_numpys(dtype, shape):
    x = (np.random.default_rng(0).standard_normal(shape) * 30 + 128).round().astype(dtype)
    assert_array_equal(ts.median(x, 0), np.median(x, 0), strict=True)
    if x.dtype.kind == "f":
        x[x > 150] = np.nan
        assert_array_equal(ts.median(x, 0, nan="omit"), np.nanmedian(x, 0), strict=True)


def test_a_row_of_nans_gives_nan():
    x = np.array([[np.nan, np.nan], [np.nan, 2]], ml_dtypes.bfloat16)
    assert_array_equal(ts.median(x, 1, nan="omit").astype("f4"), [np.nan, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ts.quantile(x, 1.5), "q is 1.5"),
        (lambda x: ts.quantile(x, np.nan), "q is nan"),
        (lambda x: ts.quantile(x, [0.5, -0.25]), "-0.25"),
        (lambda x: ts.quantile(x, 0.5, method="cubic"), "method is 'cubic'"),
        (lambda x: ts.median(x, nan="largest"), "nan is 'largest'"),
        (lambda x: ts.median(x[:, :0], 1), "empty"),
        (lambda x: ts.median(x, (0, -2)), "twice"),
        (lambda x: ts.rank(x, method="mean"), "method is 'mean'"),
        (lambda x: ts.kthvalue(x, [1, 4]), "4"),
        (lambda x: ts.topk(x, 1, mask=np.ones(2, bool)), "mask has shape"),
        (lambda x: ts.sort(x, by="square"), "by is 'square'"),
        (lambda x: ts.lexsort([x, x], descending=[True]), "1 flags for 2 keys"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.zeros((2, 3)))


@given(tensors(), st.sampled_from(["average", "min", "max", "dense", "ordinal"]), st.data())
def test_ranks_equal_scipys(x, method, data):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    labels = np.unique(x, return_inverse=True)[1]  # Here NaNs are equal, and the largest.
    found = ts.rank(x, axis, method=method)
    assert found.dtype == (np.float64 if method == "average" else np.int64)
    assert_array_equal(found, rankdata(labels if np.isnan(x).any() else x, method, axis=axis))
    assert_array_equal(ts.rank(x, axis, method=method, descending=True), rankdata(-labels, method, axis=axis))


@given(tensors(["?", *NUMBERS]), st.data())
def test_isin_equals_numpys(x, data):
    others = data.draw(tensors([x.dtype], hnp.array_shapes(min_side=0)))
    values = np.concatenate([others.ravel(), x.ravel()[::3]])
    expected = np.isin(x, values) | (np.isnan(x) & np.isnan(values).any())
    assert_array_equal(ts.isin(x, values), expected, strict=True)


@given(tensors(), tensors())
def test_isin_compares_different_types_exactly(x, others):
    values = np.concatenate([others.ravel(), x.ravel()[::2].astype(others.dtype)])
    exact = {repr(one) if one != one else one for one in values.tolist()}
    expected = [(repr(one) if one != one else one) in exact for one in x.ravel().tolist()]
    assert ts.isin(x, values).ravel().tolist() == expected


@given(st.sampled_from(["?", *NUMBERS]), SHAPES, st.data())
def test_unique_slices_equal_numpys(dtype, shape, data):
    x = data.draw(hnp.arrays("i1", shape, elements=st.integers(-1, 1))).astype(dtype)
    options = dict.fromkeys(["return_index", "return_inverse", "return_counts"], True)
    options["axis"] = data.draw(st.integers(-x.ndim, x.ndim - 1))
    for found, expected in zip(ts.unique(x, **options), np.unique(x, **options), strict=True):
        assert_array_equal(found, expected, strict=True)


def test_slices_with_nans_are_equal():
    assert_array_equal(ts.unique(np.array([[np.nan, 1], [0, 1], [np.nan, 1]]), axis=0), [[0, 1], [np.nan, 1]])


def magnitudes(x):
    return np.abs(x) if x.dtype.kind != "i" else np.abs(x).view(f"u{x.itemsize}")


@given(tensors(), st.booleans(), st.data())
def test_by_abs_orders_magnitudes_and_returns_the_elements(x, descending, data):
    order = ts.argsort(magnitudes(x), descending=descending)
    expected = np.take_along_axis(x, order, -1)
    ranks = data.draw(st.lists(st.integers(1, x.shape[-1]), min_size=1))
    assert_array_equal(ts.argsort(x, descending=descending, by="abs"), order)
    assert ts.sort(x, descending=descending, by="abs").tobytes() == expected.tobytes()
    for found, places in (
        (ts.topk(x, ranks[0], largest=descending, by="abs"), range(ranks[0])),
        (ts.kthvalue(x, ranks, descending=descending, by="abs"), np.array(ranks) - 1),
    ):
        assert_array_equal(found.indices, order[..., places])
        assert found.values.tobytes() == expected[..., places].tobytes()


@given(tensors(), st.booleans(), st.data())
def test_topk_takes_only_what_the_mask_allows(x, largest, data):
    mask = data.draw(hnp.arrays(bool, st.sampled_from([x.shape, x.shape[-1:], (*x.shape[:-1], 1)])))
    k = data.draw(st.integers(0, x.shape[-1]))
    values, indices = ts.topk(x, k, largest=largest, mask=mask)
    for row in np.ndindex(x.shape[:-1]):
        allowed = np.flatnonzero(np.broadcast_to(mask, x.shape)[row])
        packed = np.resize(x[row][allowed], x.shape[-1])
        expected = ts.topk(packed, k, largest=largest, lengths=np.array(allowed.size))
        assert values[row].tobytes() == expected.values.tobytes()
        assert_array_equal(indices[row], np.append(allowed, -1)[expected.indices])


@given(hnp.arrays("i2", (3, 9), elements=st.integers(-2, 2)), hnp.arrays(bool, 3))
def test_lexsort_takes_a_direction_for_each_key(keys, descending):
    expected = np.lexsort(np.where(descending[:, None], -keys, keys))
    assert_array_equal(ts.lexsort(keys, descending=descending.tolist()), expected)
