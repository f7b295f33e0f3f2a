"""NumPy's dates and durations as keys."""

import numpy as np
import pytest
import tensorsort as ts
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

NAT = np.iinfo("i8").min
TICKS = st.integers(-3, 3) | st.sampled_from([NAT, NAT + 1, -NAT - 1])
TYPES = st.sampled_from(["M8[ns]", "M8[D]", "m8[s]"])
TIMES = st.builds(np.ndarray.view, hnp.arrays("i8", st.integers(1, 12), elements=TICKS), TYPES)


@given(TIMES)
def test_orders_equal_numpys(x):
    order, ordered = np.argsort(x, kind="stable"), np.sort(x)
    assert_array_equal(ts.sort(x), ordered, strict=True)
    assert_array_equal(ts.sort(x.astype(x.dtype.newbyteorder())), ordered)
    assert_array_equal(ts.argsort(x), order)
    assert_array_equal(ts.take_along_axis(x, order), ordered, strict=True)
    assert_array_equal(ts.lexsort([x, np.zeros(x.size)]), order)
    assert_array_equal(ts.rank(x, method="ordinal"), np.argsort(order) + 1)
    assert_array_equal(ts.kthvalue(x, x.size).values, ordered[-1])
    assert_array_equal(ts.topk(x, 1, largest=False).values, ordered[:1], strict=True)
    assert_array_equal(ts.unique(x), np.unique(x), strict=True)
    assert_array_equal(ts.searchsorted(ordered, x), np.searchsorted(ordered, x))
    assert_array_equal(ts.isin(x, x[:2]), np.isin(x.view("i8"), x[:2].view("i8")))
    assert_array_equal(ts.scan(x, op="max"), np.maximum.accumulate(x), strict=True)
    assert_array_equal(ts.scan(x, op="min"), np.minimum.accumulate(x), strict=True)
    keys, values = ts.sort_pairs(x, x[::-1])
    assert_array_equal(keys, ordered, strict=True)
    assert_array_equal(values, x[::-1][order], strict=True)


DAYS = np.array(["2024-03-01", "NaT", "2024-01-01", "2024-01-05"], "M8[D]")


def test_nat_follows_the_nan_rule():
    assert ts.argsort(DAYS, descending=True).tolist() == [1, 0, 3, 2]
    assert ts.argsort(DAYS, descending=True, nan="last").tolist() == [0, 3, 2, 1]
    assert_array_equal(ts.topk(DAYS, 1, nan="last").values, DAYS[:1])
    assert np.isnat(ts.median(DAYS))
    assert_array_equal(ts.median(DAYS, nan="omit"), DAYS[3], strict=True)
    assert_array_equal(ts.median(DAYS[2:]), np.datetime64("2024-01-03"), strict=True)


def test_a_sum_of_durations_with_nat_is_nat():
    assert_array_equal(ts.scan(DAYS - DAYS[2]), np.cumsum(DAYS - DAYS[2]), strict=True)


def test_units_are_converted_or_refused():
    assert ts.isin(DAYS, np.array(["2024-01-05T00"], "M8[h]")).tolist() == [False, False, False, True]
    with pytest.raises(OverflowError, match="unit"):
        ts.isin(np.array(["9999-01-01"], "M8[D]"), DAYS.astype("M8[ns]"))
    with pytest.raises(TypeError, match="cannot be compared"):
        ts.searchsorted(DAYS[2:], np.array([1]))


def test_sorting_in_place():
    x = DAYS.copy()
    ts.sort(x, out=x)
    assert_array_equal(x, np.sort(DAYS))
