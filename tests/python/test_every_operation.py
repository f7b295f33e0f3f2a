"""What all operations take: `out`, `backend`, `threads`, and `explain`."""

import numpy as np
import pytest
import tensorsort as ts
from every_operation import CASES, assert_equal, each_case
from tensorsort._operations import OPERATIONS


def test_the_cases_cover_every_operation():
    assert {case.operation for case in CASES.values()} == set(OPERATIONS)
    assert set(OPERATIONS) - set(ts.__all__) == {"topk_indices", "unique_slices"}


def as_out(arrays):
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@each_case
def test_results_go_to_out(case):
    expected = case(*case.arrays())
    out = [np.full((*one.shape, 2), 99, one.dtype)[..., 0] for one in expected]
    results = case(*case.arrays(), out=as_out(out))
    assert_equal(out, expected)
    assert all(np.shares_memory(result, given) for result, given in zip(results, out, strict=True))


@each_case
def test_an_out_that_is_too_small_is_refused_before_anything_is_written(case):
    out = [np.full(one.shape, 99, one.dtype) for one in case(*case.arrays())]
    with pytest.raises(ValueError, match="out"):
        case(*case.arrays(), out=as_out([*out[:-1], out[-1][1:]]))
    assert all((one == one.dtype.type(99)).all() for one in out)


@each_case
def test_backend_and_threads_change_no_result(case):
    expected = case(*case.arrays())
    assert_equal(case(*case.arrays(), backend="cpu", threads=3), expected)
    with pytest.raises(ValueError, match="threads is 0"):
        case(*case.arrays(), threads=0)
    with pytest.raises(ValueError, match="abacus"):
        case(*case.arrays(), backend="abacus")


def test_unique_has_the_size_that_is_asked_for():
    x = np.array([7, 3, 7, 5, 3, 7])
    flags = {"return_index": True, "return_inverse": True, "return_counts": True}
    inverse = [2, 0, 2, 1, 0, 2]
    padded = [[3, 5, 7, 3, 3], [1, 3, 0, 1, 1], inverse, [2, 1, 3, 0, 0]]
    assert [one.tolist() for one in ts.unique(x, size=5, **flags)] == padded
    assert [one.tolist() for one in ts.unique(x, size=2, **flags)] == [[3, 5], [1, 3], inverse, [2, 1]]
    with pytest.raises(ValueError, match="size is -1"):
        ts.unique(x, size=-1)


@each_case
@pytest.mark.parametrize("backend", ["cpu", "cuda", "vulkan"])
def test_explain_names_the_methods_and_writes_nothing(case, backend):
    if backend not in ts.backends():
        pytest.skip(f"{backend} cannot run here")
    out = [np.full(one.shape, 99, one.dtype) for one in case(*case.arrays())]
    plan = ts.explain(case, *case.arrays(), out=as_out(out), backend=backend)
    assert (plan.operation, plan.backend) == (case.operation, backend)
    assert plan.steps[0].method in plan.method
    assert plan.steps[0].method in str(plan)
    assert bool(plan.launches) == (backend != "cpu")
    assert all((one == one.dtype.type(99)).all() for one in out)


def test_explain_follows_the_shape():
    def method(length):
        return ts.explain(ts.argsort, np.zeros(length, np.float32), threads=1).method

    assert [method(100), method(10**4), method(10**6)] == ["sorting_network", "quicksort", "bucket_sort"]


def test_explain_gives_the_launches_and_the_workspace_of_a_gpu():
    if "vulkan" not in ts.backends():
        pytest.skip("vulkan cannot run here")
    short, long = (ts.explain(ts.argsort, np.zeros(n, np.float32), backend="vulkan") for n in (100, 10**6))
    assert len(short.launches) == 1 < len(long.launches)
    assert short.launches[0].groups == 1 <= short.launches[0].threads


def test_explain_refuses_what_the_call_would_and_leaves_later_calls_alone():
    with pytest.raises(ValueError, match="k is 4"):
        ts.explain(ts.topk, [1, 2], 4)
    with pytest.raises(TypeError, match="explain takes a function of tensorsort"):
        ts.explain(sorted, [1, 2])
    assert ts.sort([2, 1]).tolist() == [1, 2]
