"""Calls that cover every operation, for tests that run each of them in another setting."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytest
import tensorsort as ts


@dataclass(frozen=True)
class Case:
    operation: str
    function: Any  # Takes the arrays, and any of `out`, `backend` and `threads`.
    makers: tuple[Any, ...]  # Each takes a generator, and returns one array.
    is_linear: bool = True  # Near these inputs, and in every float input.

    def arrays(self, seed=0):
        generator = np.random.default_rng(seed)
        return [make(generator) for make in self.makers]

    def batch(self, size):
        """Return examples, and the same stacked along a new first axis."""
        examples = [self.arrays(seed) for seed in range(size)]
        return examples, [np.stack(parts) for parts in zip(*examples, strict=True)]

    def __call__(self, *arrays, **settings):
        results = self.function(*arrays, **settings)
        return tuple(results) if isinstance(results, tuple) else (results,)


def floats(*shape):
    """Distinct, and small multiples of 1/8, so that sums are exact in any order."""
    return lambda generator: (generator.permutation(np.prod(shape)).reshape(shape) / 8 - 1).astype("f4")


def integers(high, *shape):
    return lambda generator: generator.integers(high, size=shape, dtype="i4")


def positive(*shape):
    return lambda generator: floats(*shape)(generator) + 2


def bools(*shape):
    return lambda generator: generator.random(shape) < 0.7


def ascending(make):
    return lambda generator: np.sort(make(generator))


def uniform(*shape):
    return lambda generator: generator.random(shape, "f4")


def case(operation, makers, *options, **keywords):
    def function(*arrays, **settings):
        return getattr(ts, operation)(*arrays, *options, **keywords, **settings)

    return Case(operation, function, makers)


X = floats(4, 6)
CASES = {
    "sort": case("sort", (X,), 0, descending=True),
    "sort-flattened": case("sort", (X,), None),
    "argsort": case("argsort", (X,)),
    "sort_with_indices": case("sort_with_indices", (X,), index_dtype="int32"),
    "take_along_axis": case("take_along_axis", (X, integers(6, 4, 3))),
    "take_along_axis-broadcast": case("take_along_axis", (X, integers(4, 5, 1)), 0),
    "sort_keys": case("sort_keys", (X,)),
    "sort_pairs": case("sort_pairs", (X, floats(24)), descending=True),
    "segmented_sort": case("segmented_sort", (floats(20), ascending(integers(21, 4)))),
    "topk": case("topk", (X,), 3, 0, largest=False),
    "topk-lengths": Case("topk", lambda x, n, **more: ts.topk(x, 2, lengths=n, **more), (X, integers(7, 4))),
    "topk-indices": Case(
        "topk_indices",
        lambda x, s, **more: ts.topk(x, 2, values=False, starts=s, **more).indices,
        (X, integers(7, 4)),
    ),
    "topk-mask": Case(
        "topk", lambda x, m, **more: ts.topk(x, 2, mask=m, by="abs", **more), (positive(4, 6), bools(6))
    ),
    "kthvalue": case("kthvalue", (X,), 2),
    "kthvalue-several": case("kthvalue", (X,), [3, 1, 3], 0, descending=True),
    "quantile": case("quantile", (X,), 0.25, 1),
    "quantile-several": case("quantile", (floats(4, 3, 3),), [0.75, 0, 0.125], (1, 2), keepdims=True),
    "quantile-picked": case("quantile", (X,), [0.3, 0.9], 0, method="nearest", nan="omit"),
    "quantile-by-array": replace(case("quantile", (X, uniform(3)), -1), is_linear=False),
    "rank": replace(case("rank", (integers(3, 4, 6),), 0), is_linear=False),
    "rank-dense": case("rank", (X,), method="dense", descending=True),
    "isin": case("isin", (integers(9, 4, 6), integers(9, 5))),
    "filter_logits": case("filter_logits", (X,), top_k=4, top_p=0.8),
    "sample": case("sample", (X, uniform(4)), temperature=0.7),
    "sample-by-row": Case(
        "sample",
        lambda x, u, k, p, **more: ts.sample(x, u, top_k=k, top_p=p, **more),
        (X, uniform(4), integers(5, 4), uniform(1)),
    ),
    "sample-one-seed": Case(
        "sample", lambda x, step, **more: ts.sample(x, seed=2**63 + 5, step=step, **more), (X, integers(9, 4))
    ),
    "sample-seeds": Case(
        "sample",
        lambda x, s, mask, **more: ts.sample(x, seed=s, step=3, n=2, allowed=mask, **more),
        (X, integers(99, 4), integers(64, 1)),
    ),
    "sample_with_logprobs": case("sample_with_logprobs", (X, uniform(4, 3)), n=3, top=2, top_k=4),
    "penalize": replace(
        case("penalize", (X, integers(6, 4, 5)), repetition=1.5, frequency=0.25), is_linear=False
    ),
    "route_experts": Case(
        "route_experts",
        lambda x, bias, **more: ts.route_experts(
            x, 2, score="sigmoid", bias=bias, groups=3, top_groups=2, **more
        ),
        (X, uniform(6)),
        is_linear=False,
    ),
    "searchsorted": case("searchsorted", (ascending(X), floats(4, 3)), side="right"),
    "searchsorted-one-row": case("searchsorted", (ascending(floats(9)), X)),
    "unique": case("unique", (X,), size=20),
    "unique-counts": case("unique", (integers(5, 4, 6),), return_inverse=True, return_counts=True, size=8),
    "unique-rows": replace(
        case("unique", (integers(2, 7, 2),), axis=0, return_counts=True, size=5), operation="unique_slices"
    ),
    "lexsort-mixed": Case(
        "lexsort",
        lambda a, b, **more: ts.lexsort([a, b], descending=[False, True], **more),
        (X, integers(2, 4, 6)),
    ),
    "lexsort": Case("lexsort", lambda a, b, **more: ts.lexsort([a, b], **more), (X, integers(2, 4, 6))),
    "group_by": case("group_by", (integers(6, 4, 6),), 5),
    "group_by-padded": case("group_by", (integers(6, 4, 6),), 5, pad_to=4, return_inverse=True),
    "scan": case("scan", (X,), 0, exclusive=True),
    "scan-max": case("scan", (X,), op="max"),
    "scan-integers": case("scan", (integers(9, 4, 6),)),
    "diag-of-a-vector": case("diag", (floats(4),), 1),
    "diag-of-a-matrix": case("diag", (X,), -1),
    "diag_embed": case("diag_embed", (X,), -2),
    "diagonal": case("diagonal", (floats(4, 3, 5),), 1),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def on_host(array):
    return np.asarray(array.detach().cpu() if hasattr(array, "detach") else array)


def assert_equal(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        result, wanted = on_host(result), on_host(wanted)
        assert (result.shape, result.dtype.kind) == (wanted.shape, wanted.dtype.kind)
        np.testing.assert_array_equal(result, wanted)


def stacked(results_of_examples):
    return [np.stack(parts) for parts in zip(*results_of_examples, strict=True)]


def weights_for(result):
    return (np.arange(np.prod(result.shape)).reshape(result.shape) % 5 + 1).astype("f4")


def gradients_by_differences(case, arrays):
    """Return the gradient of the weighted sum of finite float results, for each float input.

    The operations are linear near these inputs, so a small step gives it exactly.
    """

    def loss(arrays):
        floats = [one for one in case(*arrays) if one.dtype.kind == "f"]
        return sum((np.where(np.isfinite(one), one, 0) * weights_for(one)).sum(dtype="f8") for one in floats)

    def slope(number, place):
        moved = [array.copy() for array in arrays]
        moved[number][place] += 1 / 1024
        return (loss(moved) - loss(arrays)) * 1024

    return {
        number: np.reshape([slope(number, place) for place in np.ndindex(x.shape)], x.shape).astype("f4")
        for number, x in enumerate(arrays)
        if x.dtype.kind == "f"
    }


WITH_VALUES = {
    name: one for name, one in CASES.items() if one.is_linear and one(*one.arrays())[0].dtype.kind == "f"
}
each_case_with_values = pytest.mark.parametrize("case", WITH_VALUES.values(), ids=WITH_VALUES)
