"""PyTorch's medians, quantiles, unique and searchsorted give PyTorch's own results when they are routed."""

import pytest

torch = pytest.importorskip("torch")

import tensorsort as ts  # noqa: E402
import tensorsort.torch as tst  # noqa: E402
from tensorsort._torch import routed_statistics  # noqa: E402
from torch_routing import assert_same, each_routing  # noqa: E402

SHAPE = (400, 350)  # Smaller tensors are left to PyTorch.


@pytest.fixture(autouse=True)
def _route_small_gpu_tensors(monkeypatch):
    monkeypatch.setattr(routed_statistics, "_MIN_GPU_ELEMENTS", {"rows": 1, "quantile": 1})


def distinct(device):
    return torch.randperm(SHAPE[0] * SHAPE[1], device=device).reshape(SHAPE) / 7


def with_a_nan_in_some_rows(x):
    x = x.clone()
    x[::3, 5] = torch.nan
    return x


def shares(x):
    return torch.tensor([0.9, 0, 0.3337, 1], dtype=x.dtype, device=x.device)


QUANTILES = [
    torch.median,
    torch.nanmedian,
    lambda x: x.median(1),
    lambda x: x.nanmedian(1, keepdim=True),
    lambda x: x.nan_to_num(-1).nanmedian(0).values,
    lambda x: x.quantile(0.3),
    lambda x: x.nanquantile(0.3, keepdim=True),
    lambda x: x.quantile(shares(x), 1),
    lambda x: x.double().nanquantile(shares(x.double()), 0, True),
    *(
        lambda x, method=method: x.nanquantile(shares(x), -1, interpolation=method)
        for method in ("lower", "higher", "midpoint", "nearest")
    ),
]


@each_routing
@pytest.mark.parametrize("prepare", [torch.clone, with_a_nan_in_some_rows])
def test_quantiles_and_their_gradients(device, calls, routing, prepare):
    def with_gradient(call):
        x = given.clone().requires_grad_()
        found = call(x)
        values = found[0] if isinstance(found, tuple) else found
        return [found, torch.autograd.grad(values.nansum(), x)[0]]

    given = prepare(distinct(device))
    for number, call in enumerate(QUANTILES):
        with routing():
            routed = with_gradient(call)
        assert calls[-1:] == ["quantile"], number
        torch.testing.assert_close(routed, with_gradient(call), rtol=0, atol=0, equal_nan=True)
        calls.clear()


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("unique", torch.unique),
        ("unique", lambda x: x.float().repeat(8, 1).unique(return_inverse=True, return_counts=True)),
        (
            "unique_slices",
            lambda x: (x % 3).reshape(-1, 4).unique(dim=0, return_inverse=True, return_counts=True),
        ),
        (
            "searchsorted",
            lambda x: torch.searchsorted(torch.arange(0, 900, 7, device=x.device), x, right=True),
        ),
        ("quantile", lambda x: x.int().median()),
    ],
)
def test_calls_on_integers(device, calls, name, call):
    x = torch.randint(1000, SHAPE, device=device)
    with tst.route():
        routed = call(x)
    assert (calls[:1] == [name]) == (device == "cpu" or name in ("unique", "quantile"))
    assert_same(routed, call(x))


def test_nans_stay_distinct_and_errors_stay_pytorchs(device):
    x = with_a_nan_in_some_rows(distinct(device))
    with tst.route():
        routed = x.unique(return_counts=True)
        with pytest.raises(RuntimeError, match="range"):
            x.quantile(2)
    assert_same(routed, x.unique(return_counts=True))


def test_pytorchs_own_kernels_return_afterwards(calls):
    x = distinct("cpu").requires_grad_()
    with tst.route():
        routed = x.quantile(0.3)
    calls.clear()
    assert_same(routed, x.quantile(0.3))
    assert not calls


def test_rows_without_a_quantile_get_no_gradient(device):
    x = torch.tensor([[1, 4, 2, 8], [3, torch.nan, 5, 6]], device=device, requires_grad=True)
    assert torch.autograd.grad(ts.median(x, 1).sum(), x)[0].tolist() == [[0, 0.5, 0.5, 0], [0, 0, 0, 0]]
    assert torch.autograd.grad(ts.median(x, 1, nan="omit").sum(), x)[0][1].tolist() == [0, 0, 1, 0]
