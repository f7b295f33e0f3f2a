import threading
from itertools import pairwise

import ml_dtypes  # noqa: F401
import numpy as np
import pytest
import tensorsort as ts
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from tensorsort import _native
from tensorsort._dtypes import KEYS
from tensorsort_bench.workloads import DISTRIBUTIONS, Workload, make_data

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
def test_sorts_have_the_bits_of_one_machine(case, ways, overfetch_divisor):
    x, lazy, axis, descending, nan, chunk_bytes = case
    options = {"descending": descending, "nan": nan}
    expected = ts.sort_with_indices(x, axis, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_graph, "MAX_WAYS", ways)
        patch.setattr(_graph, "SAMPLES_MERGED_AT_ONCE", ways)
        patch.setattr(_graph, "OVERFETCH_DIVISOR", overfetch_divisor)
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
        (ValueError, "k is -1", lambda: tsd.topk(x[x > 0], -1)),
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


TIES = np.random.default_rng(0).integers(9, size=(60, 6)).astype("f4")
KEPT = (TIES[:, 0] > 2) & (np.arange(60) // 7 % 3 != 0)
FILTERS = {
    "elements": lambda x, kept: x[x > 2],
    "a column": lambda x, kept: x[:, 1][kept],
    "rows": lambda x, kept: x[kept],
    "columns": lambda x, kept: x.T[:, kept],
}


def filtered(name, chunks=(7, 4)):
    lazy = FILTERS[name](da.from_array(TIES, chunks), da.from_array(KEPT, 7))
    return lazy, FILTERS[name](TIES, KEPT)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("axis", [0, -1, None])
@pytest.mark.parametrize("chunk_bytes", [48, None])
@pytest.mark.parametrize("chunks", [(7, 4), (7, 6)])
def test_arrays_of_unknown_chunk_sizes(name, axis, chunk_bytes, chunks):
    lazy, x = filtered(name, chunks)
    found = [
        *tsd.topk(lazy, 5, axis, chunk_bytes=chunk_bytes),
        *tsd.sort_with_indices(lazy, axis, chunk_bytes=chunk_bytes),
    ]
    expected = [*ts.topk(x, 5, axis), *ts.sort_with_indices(x, axis)]
    for ours, theirs in zip(dask.compute(*found, scheduler="sync"), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert np.isnan(lazy.size)


def test_topk_after_a_filter_is_lazy_and_checks_k_when_computed():
    lazy, x = filtered("a column")
    with Callback(start=lambda _: pytest.fail("computed during the call")):
        too_many = tsd.topk(lazy, len(x) + 1)
    with pytest.raises(ValueError, match=f"k is {len(x) + 1} but the axis has {len(x)} elements"):
        too_many.values.compute()
    assert tsd.sort(lazy[lazy > 99]).compute().shape == (0,)


def test_flattening_keeps_chunks_small():
    x = da.from_array(np.arange(40_000).reshape(200, 200), (200, 5))
    sizes = []
    with Callback(posttask=lambda key, result, *_: sizes.append(getattr(result, "size", 0))):
        blocks = tsd.topk(x, 1, None, chunk_bytes=16_000).indices.to_delayed(optimize_graph=False)
        assert blocks[0].compute(optimize_graph=False).tolist() == [39_999]
    assert max(sizes) <= 1000


@pytest.mark.parametrize("shape", [(0, 2**53), (2**53, 0)])
@pytest.mark.parametrize("axis", [0, 1, None])
def test_an_empty_array_with_a_long_axis(shape, axis):
    x = da.empty(shape, chunks=-1)
    for result in dask.compute(tsd.sort(x, axis), tsd.topk(x, 0, axis).indices):
        assert result.size == 0


@pytest.fixture
def thread_counts(monkeypatch):
    """The most threads that each call of a kernel could use, on a machine of eight cores."""
    own, counts = threading.local(), []

    def counted(function):
        def call(*arguments, **options):
            counts.append(getattr(own, "threads", 0) or 8)
            return function(*arguments, **options)

        return call

    monkeypatch.setattr(ts, "get_num_threads", lambda: 8)
    monkeypatch.setattr(_native, "set_own_threads", lambda n: setattr(own, "threads", n))
    for name in ("sort", "argsort", "sort_with_indices", "sort_pairs", "topk", "take_along_axis"):
        monkeypatch.setattr(ts, name, counted(getattr(ts, name)))
    return counts


@pytest.mark.parametrize(
    ("chunks", "scheduler", "most"), [(8, "threads", 1), (2, "threads", 4), (1, "threads", 8), (8, "sync", 8)]
)
def test_tasks_share_the_cores(chunks, scheduler, most, thread_counts):
    x = da.arange(800, chunks=800 // chunks)
    rows = da.ones((chunks, 5), chunks=(1, 5))
    for result in (tsd.argsort(x, chunk_bytes=16 * 800 // chunks), tsd.topk(x, 3).values, tsd.sort(rows)):
        thread_counts.clear()
        result.compute(scheduler=scheduler, num_workers=8)
        assert max(thread_counts) == most


def test_a_task_on_a_worker_has_one_thread_and_gives_up_its_limit(thread_counts):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(processes=False, **options) as client:
        tsd.sort(da.ones(9)).compute()
        client.submit(lambda: ts.sort([1])).result()
    assert thread_counts == [1, 8]


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("sort", (), {"descending": True, "stable": None, "out": None, "backend": "cpu"}),
        ("argsort", (0,), {"index_dtype": np.int32}),
        ("sort_with_indices", (), {"axis": None, "nan": "last", "out": (None, None)}),
        ("topk", (3, 0), {"largest": False, "sorted": True, "lengths": None, "index_dtype": "uint32"}),
        ("topk", (), {"k": 2, "check": True}),
    ],
)
def test_a_call_is_handed_over_lazily(name, arguments, options):
    with Callback(start=lambda _: pytest.fail("computed during the call")):
        found = getattr(ts, name)(da.from_array(TIES, (7, 4)), *arguments, **options)
    expected = getattr(ts, name)(TIES, *arguments, **options)
    assert_same(*((found, expected) if isinstance(found, ts.Sorted) else ([found], [expected])))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("scan", {}),
        ("unique", {}),
        ("sort", {"out": np.ones(4)}),
        ("sort", {"backend": "cuda"}),
        ("topk", {"k": 1, "lengths": 2}),
        ("topk", {"k": 1, "starts": 2}),
        ("topk", {"k": 1, "sorted": False}),
    ],
)
def test_what_cannot_be_handed_over_says_to_compute(name, options):
    with pytest.raises(TypeError, match=r"call \.compute\(\)"):
        getattr(ts, name)(da.ones(4), **options)


@settings(max_examples=120)
@given(cases(), st.sampled_from([0.5, [1, 0, 0.13], np.linspace(0, 1, 40)]), st.data())
def test_quantiles_have_the_bits_of_one_machine(case, q, data):
    x, lazy, axis, keepdims, _, chunk_bytes = case
    assume(x.size > 0)
    options = {
        "method": data.draw(st.sampled_from(["lower", "nearest"] + ["linear"] * (x.dtype.kind != "b"))),
        "nan": data.draw(st.sampled_from(["propagate", "omit"])),
        "keepdims": keepdims,
    }
    found = tsd.quantile(lazy, q, axis, chunk_bytes=chunk_bytes, **options)
    assert_same([found], [ts.quantile(x, q, axis, **options)])


def test_a_median_holds_few_chunks_at_once():
    held = []
    x = da.random.default_rng(0).standard_normal(40_000, chunks=1000)

    def count_chunks(key, result, graph, state, worker):
        held.append(sum(getattr(one, "shape", None) == (1000,) for one in state["cache"].values()))

    with Callback(posttask=count_chunks):
        found = tsd.median(x, chunk_bytes=16_000).compute(scheduler="sync")
    assert found == np.median(x.compute())
    assert max(held) <= 2


def test_dates_are_keys():
    x = np.random.default_rng(0).integers(9999, size=3000).astype("M8[D]")
    x[::7] = "NaT"
    lazy, small = da.from_array(x, 400), {"chunk_bytes": 8000}
    found = [*tsd.sort_with_indices(lazy, **small), *tsd.topk(lazy, 5, nan="last", **small)]
    assert_same(found, [*ts.sort_with_indices(x), *ts.topk(x, 5, nan="last")])
    assert_same([tsd.median(lazy, nan="omit", **small)], [ts.median(x, nan="omit")])
