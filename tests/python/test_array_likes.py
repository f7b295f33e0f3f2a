"""Lists, columns and other array-likes keep their meaning, or are refused."""

from collections import deque

import numpy as np
import pytest
import tensorsort as ts

pd, pl, pa = (pytest.importorskip(name) for name in ("pandas", "polars", "pyarrow"))

BIG = [2**53 + 1, 2**53, 7]
MASKED = np.ma.array([3, 1, 2], mask=[0, 1, 0])


class Quantity(np.ndarray):
    unit = "m"


REFUSED = {
    "nulls": [
        pd.Series([2**53 + 1, 2**53, None], dtype="Int64"),
        pd.array([True, None]),
        pd.Index([1.5, None], dtype="Float64"),
        pd.Series([1, None], dtype="int64[pyarrow]"),
        pd.DataFrame({"a": pd.array([1, None]), "b": [1, 2]}),
        [pd.array([1, None])],
        pl.Series([1, None]),
        pl.Series([[1, None]], dtype=pl.Array(pl.Int64, 2)),
        pl.DataFrame({"a": [1.5, None]}),
        pa.array([1, None]),
        pa.chunked_array([[1], [None, 2]]),
        pa.table({"a": [1, None]}),
    ],
    "categorical": [
        pd.Categorical([1, 2], categories=[2, 1], ordered=True),
        pd.Series([1, 2], dtype="category"),
        pd.CategoricalIndex([1, 2]),
        pl.Series(["b", "a"], dtype=pl.Categorical),
        pa.array([5, 4]).dictionary_encode(),
    ],
    "masked": [MASKED, [MASKED, MASKED], ([MASKED],), deque([MASKED]), [1.0, np.ma.masked]],
    "units": [np.arange(3.0).view(Quantity), [np.arange(3.0).view(Quantity)]],
    "would be rounded": [
        [2**53 + 1, 0.5],
        [2**63 + 1, -1],
        [np.array(BIG), np.zeros(3)],
        [np.uint64(BIG), np.int64(BIG)],
        pd.DataFrame({"a": BIG, "b": [0.5] * 3}),
        pl.DataFrame({"a": BIG, "b": [0.5] * 3}),
    ],
}


@pytest.mark.parametrize(
    ("reason", "value"), [(reason, value) for reason in REFUSED for value in REFUSED[reason]]
)
def test_what_a_conversion_would_change_is_refused_by_name(reason, value):
    with pytest.raises(TypeError, match=f"^x.* {reason}"):
        ts.argsort(value)
    with pytest.raises(TypeError, match=f"^values.* {reason}"):
        ts.sort_pairs([2, 1], value)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(BIG),
        pd.Series(BIG, dtype="Int64"),
        pd.Series(BIG, dtype="uint64[pyarrow]"),
        pd.Series(BIG, index=["unit", "units", "mask"]),
        pd.Index(BIG),
        pl.Series(BIG),
        pa.array([0, *BIG])[1:],
        pa.chunked_array([BIG[:1], BIG[1:]]),
        deque(BIG),
    ],
)
def test_a_plain_column_gives_an_exact_numpy_result(column):
    result = ts.sort(column)
    assert type(result) is np.ndarray
    assert result.tolist() == BIG[::-1]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_is_a_matrix(make):
    assert ts.sort(make({"a": [3, 1], "b": [0.5, 4.0]}), axis=0).tolist() == [[1, 0.5], [3, 4]]


def test_a_nan_is_no_null():
    for column in (pd.Series([np.nan, 1]), pl.Series([np.nan, 1]), pa.array([np.nan, 1])):
        assert ts.argsort(column).tolist() == [1, 0]


def test_a_list_of_large_integers_stays_exact():
    assert ts.sort([2**63 + 2, 1, 2**63 + 1]).tolist() == [1, 2**63 + 1, 2**63 + 2]
