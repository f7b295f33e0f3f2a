from itertools import pairwise

import ml_dtypes  # noqa: F401
import numpy as np
import pytest
import tensorsort as ts
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorsort._dtypes import KEYS
from tensorsort.bench.workloads import DISTRIBUTIONS, Workload, make_data

dask = pytest.importorskip("dask")

import dask.array as da  # noqa: E402
import tensorsort.dask as tsd  # noqa: E402
from dask.callbacks import Callback  # noqa: E402
from tensorsort.dask import _graph, _runs  # noqa: E402


def assert_same(lazy, expected):
    """Block by block, since Dask would put blocks of a wrong size together all the same."""
    for ours, theirs in zip(lazy, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    blocks = dask.compute(
        [list(ours.to_delayed(optimize_graph=False).flat) for ours in lazy], scheduler="sync"
    )[0]
    for ours, found, theirs in zip(lazy, blocks, expected, strict=True):
        for block, place in zip(found, da.core.slices_from_chunks(ours.chunks), strict=True):
            assert np.shape(block) == theirs[place].shape
            assert np.asarray(block, theirs.dtype).tobytes() == theirs[(*place, ...)].tobytes()


@st.composite
def cases(draw):
    shape = draw(st.lists(st.integers(0, 3), max_size=2))
    axis = draw(st.integers(0, len(shape)))
    shape.insert(axis, draw(st.sampled_from([0, 1, 5, 64, 700, 5001])))
    dtype = np.dtype(draw(st.sampled_from(list(KEYS))))
    random = np.random.default_rng(draw(st.integers(0, 999)))
    # Few bytes make ties, zeros of both signs, and NaNs with payloads.
    choices = (
        [0, 1] if dtype.kind == "b" else draw(st.sampled_from([range(256), [0, 128], [0, 127, 128, 255]]))
    )
    x = random.choice(np.uint8(choices), (*shape, dtype.itemsize)).view(dtype)[..., 0]
    chunks = [
        tuple(np.diff([0, *sorted(random.integers(size + 1, size=2)), size]).tolist()) for size in shape
    ]
    chunk_bytes = (dtype.itemsize + 8) * max(x.size // draw(st.sampled_from([1, 2, 7, 19])), 1)
    axis = draw(st.sampled_from([axis, axis - len(shape), None]))
    nan = draw(st.sampled_from(["largest", "last", "total"]))
    return x, da.from_array(x, chunks), axis, draw(st.booleans()), nan, chunk_bytes


@settings(max_examples=120)
@given(cases(), st.sampled_from([2, 3, 64]), st.sampled_from([1, 32]))
def test_sorts_have_the_bits_of_one_machine(case, ways, spare_share):
    x, lazy, axis, descending, nan, chunk_bytes = case
    options = {"descending": descending, "nan": nan}
    expected = ts.sort_with_indices(x, axis, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_graph, "MAX_WAYS", ways)
        patch.setattr(_graph, "SAMPLES_MERGED_AT_ONCE", ways)
        patch.setattr(_graph, "SPARE_SHARE", spare_share)
        results = [call(lazy, axis, chunk_bytes=chunk_bytes, **options) for call in (tsd.sort, tsd.argsort)]
        results += tsd.sort_with_indices(lazy, axis, chunk_bytes=chunk_bytes, **options)
    assert_same(results, 2 * expected)


@settings(max_examples=120)
@given(cases(), st.sampled_from([0, 0.002, 0.05, 0.5, 1]))
def test_topk_has_the_bits_of_one_machine(case, share):
    x, lazy, axis, largest, nan, chunk_bytes = case
    k = round(share * (x.size if axis is None else x.shape[axis]))
    options = {"largest": largest, "nan": nan}
    assert_same(tsd.topk(lazy, k, axis, chunk_bytes=chunk_bytes, **options), ts.topk(x, k, axis, **options))


def test_topk_through_several_levels_reads_ties_in_order():
    x = np.random.default_rng(0).integers(3, size=(2, 3000))
    assert_same(tsd.topk(da.from_array(x, (1, 10)), 5), ts.topk(x, 5))


def test_no_axes_and_another_byte_order():
    for x in (np.array(3.0), np.array([3, 1, 2, 1], ">i4")):
        lazy = da.from_array(x, 1)
        assert_same(tsd.sort_with_indices(lazy, chunk_bytes=24), ts.sort_with_indices(x))
        assert_same(tsd.topk(lazy, 1), ts.topk(x, 1))


@pytest.mark.parametrize("distribution", [*DISTRIBUTIONS, "periodic"])
def test_no_data_unbalances_a_task(distribution, monkeypatch):
    chunk, chunks = 20_000, 36
    if distribution == "periodic":
        x = np.arange(chunk * chunks, dtype=np.float32) % (6 * chunk)
    else:
        x = make_data(Workload((chunk * chunks,)), distribution)
    merged, joined, merge = [], [], _runs.merge
    monkeypatch.setattr(_graph, "MAX_WAYS", 6)
    monkeypatch.setattr(
        _runs,
        "merge",
        lambda parts, *rest: (merged.append(sum(len(p.keys) for p in parts)), merge(parts, *rest))[1],
    )
    with Callback(posttask=lambda key, result, *_: "join" in key[0] and joined.append(len(result.keys))):
        result = tsd.sort(da.from_array(x, chunk), chunk_bytes=4 * chunk).compute()
    assert result.tobytes() == ts.sort(x).tobytes()
    assert len(merged) == len(joined) == chunks
    assert max(merged) <= chunk * (1 + 2 / 32)
    assert max(joined) <= chunk * (4.1 if distribution == "periodic" else 2.1)


def test_nothing_is_computed_early_and_a_slice_merges_only_its_chunk(monkeypatch):
    x = da.random.default_rng(0).random(80_000, chunks=10_000)
    ran, merges, merge = [], [], _runs.merge
    monkeypatch.setattr(_runs, "merge", lambda *arguments: (merges.append(1), merge(*arguments))[1])
    with Callback(pretask=lambda key, *_: ran.append(key[0])):
        result = tsd.sort(x, chunk_bytes="80kB")
        assert not ran
        assert result[:3].compute().tolist() == sorted(x.compute())[:3]
    assert len(merges) == 1


def test_bad_calls_fail_at_once():
    x = da.ones((4, 5), chunks=2)
    for error, message, call in [
        (TypeError, "x is a ndarray; it must be a Dask array", lambda: tsd.sort(np.ones(3))),
        (TypeError, "chunks of type MaskedArray", lambda: tsd.sort(da.ma.masked_equal(x, 0))),
        (TypeError, "complex128", lambda: tsd.argsort(x + 1j)),
        (ValueError, "compute_chunk_sizes", lambda: tsd.sort(x[0][x[0] > 0])),
        (IndexError, "axis is 2 but x has 2 axes", lambda: tsd.sort(x, 2)),
        (ValueError, "k is 6 but the axis has 5", lambda: tsd.topk(x, 6)),
        (ValueError, "nan is 'first'", lambda: tsd.sort(x, nan="first")),
        (ValueError, "chunk_bytes is 'lots'", lambda: tsd.sort(x, chunk_bytes="lots")),
        (ValueError, "chunk_bytes is 0", lambda: tsd.topk(x, 1, chunk_bytes=0)),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_each_run_is_cut_up_at_once():
    """Dask's order decides whether a spilled run is read once, or once for each chunk of the result."""
    result = tsd.sort(da.random.default_rng(0).random(20_000, chunks=1000), chunk_bytes=8000)
    graph = dict(result.dask)
    priorities = dask.order.order(graph)
    cuts = sorted(
        (key for key in graph if getattr(graph[key], "func", None) is _runs.cut), key=priorities.get
    )
    runs = [graph[key].args[0].key for key in cuts]
    assert len(runs) == 20 * 20
    assert sum(one != following for one, following in pairwise(runs)) < 2 * 20
