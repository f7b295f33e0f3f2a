"""`count`, which limits sort_keys and sort_pairs to their leading elements."""

import numpy as np
import pytest
import tensorsort as ts
from numpy.testing import assert_array_equal

KEYS = np.random.default_rng(0).integers(50, size=30_000).astype("f4")


def expected_order(count):
    return np.concatenate([np.argsort(KEYS[:count], kind="stable"), np.arange(count, KEYS.size)])


@pytest.mark.parametrize("count", [0, 1, 777, np.uint16(9000), np.array([30_000])])
def test_in_place_the_rest_stays(count):
    keys, values = KEYS.copy(), np.arange(KEYS.size)
    ts.sort_pairs(keys, values, count=count, out=(keys, values))
    assert_array_equal(values, expected_order(np.asarray(count).item()))
    assert_array_equal(keys, KEYS[values])


def test_dates_in_place_keep_their_rest():
    dates = np.array(["2003", "NaT", "2001", "1999"], "M8[Y]")
    ts.sort_keys(dates, count=3, out=dates)
    assert dates.astype(str).tolist() == ["2001", "2003", "NaT", "1999"]


@pytest.mark.parametrize(
    ("error", "message", "count"),
    [
        (ValueError, "count is 30001 but keys has 30000 elements", 30_001),
        (ValueError, "count is -1", -1),
        (ValueError, "it must hold one integer", [1, 2]),
        (TypeError, "count has type float64", 1.5),
    ],
)
def test_a_bad_count_is_refused(error, message, count):
    keys = KEYS.copy()
    with pytest.raises(error, match=message):
        ts.sort_keys(keys, count=count, out=keys)
    assert_array_equal(keys, KEYS)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_one_compiled_pytorch_graph_serves_every_count(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    keys = torch.from_numpy(KEYS).to(device)
    positions = torch.arange(KEYS.size, device=device)
    order = torch.compile(
        lambda count: ts.sort_pairs(keys, positions, count=count).values, backend="aot_eager", fullgraph=True
    )
    for count in (5, 20_000):
        assert_array_equal(
            order(torch.tensor(count, device=device))[:count].cpu(), expected_order(count)[:count]
        )
    with pytest.raises(ValueError, match="count is 40000"):
        ts.sort_keys(keys.requires_grad_(), count=torch.tensor(40_000, device=device))


def test_jax_traces_batches_and_differentiates_a_count():
    jax = pytest.importorskip("jax")
    keys = jax.numpy.array([3.0, 1.0, 2.0, 0.0])

    def least(keys, count):
        return ts.sort_keys(keys, count=count)[0]

    counts = jax.numpy.array([1, 3, 4])
    assert jax.jit(jax.vmap(least, (None, 0)))(keys, counts).tolist() == [3, 1, 0]
    assert jax.jit(jax.grad(least))(keys, 3).tolist() == [0, 1, 0, 0]
