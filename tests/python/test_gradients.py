"""Results that hold the values of a PyTorch tensor carry its gradient."""

import numpy as np
import pytest
import tensorsort as ts

torch = pytest.importorskip("torch")

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"))
each_device = pytest.mark.parametrize("device", ["cpu", CUDA])


def finite(x):
    return x.where(x.isfinite(), 0)


CALLS = {
    "sort": lambda x: ts.sort(x, 0, descending=True),
    "sort, flattened": lambda x: ts.sort(x, None),
    "sort, 0-d": lambda x: ts.sort(x[0, 0]),
    "sort, into out": lambda x: ts.sort(x, out=x.new_empty(3, 10)[:, ::2]),
    "sort_with_indices": lambda x: ts.sort_with_indices(x, index_dtype="uint32").values,
    "topk": lambda x: ts.topk(x, 2, 0, sorted=False).values,
    "topk, none": lambda x: ts.topk(x, 0).values.sum() + x.sum(),
    "topk, lengths": lambda x: finite(ts.topk(x, 3, lengths=[5, 1, 0], index_dtype="uint32").values),
    "topk, starts": lambda x: finite(ts.topk(x, 3, starts=[0, 3, 5]).values),
    "kthvalue": lambda x: ts.kthvalue(x, 2, 0).values,
    "kthvalue, flattened": lambda x: ts.kthvalue(x, 7, None).values,
    "take_along_axis": lambda x: ts.take_along_axis(x, [[-1, 0, 0, 2]]),
    "take_along_axis, broadcast": lambda x: ts.take_along_axis(x[:1], [[1], [1], [-2]]),
    "take_along_axis, flattened": lambda x: ts.take_along_axis(x.T, [14, 1, 1], None),
    "sort_keys": lambda x: ts.sort_keys(x.T, descending=True),
    "sort_pairs": lambda x: tuple(ts.sort_pairs(x, x.T * 2)),
    "sort_pairs, counted": lambda x: tuple(part[:9] for part in ts.sort_pairs(x, x.T * 2, count=9)),
    "sort_pairs, values alone": lambda x: ts.sort_pairs(-torch.arange(15, device=x.device), x).values,
    "segmented_sort": lambda x: ts.segmented_sort(x.flatten(), [1, 6, 13]).values,
    "unique": ts.unique,
    "unique, with counts": lambda x: ts.unique(x, return_counts=True)[0],
    "filter_logits": lambda x: finite(ts.filter_logits(x, top_k=3, temperature=0.5)),
    "penalize": lambda x: ts.penalize(
        x - 1.1, [[0, 2, 2], [4, 1, -1], [3, 0, 1]], repetition=[2.0, 1.5, 0.5], frequency=0.3
    ),
    "sum": lambda x: ts.scan(x, 0),
    "sum, exclusive": lambda x: ts.scan(x.T, None, exclusive=True),
    "max": lambda x: ts.scan(x, op="max"),
    "min, exclusive": lambda x: finite(ts.scan(x, 0, op="min", exclusive=True)),
    "diag of a vector": lambda x: ts.diag(x[0], 1, order="F"),
    "diag of a matrix": lambda x: ts.diag(x, -1),
    "diag_embed": lambda x: ts.diag_embed(x, -2),
    "diagonal": lambda x: ts.diagonal(x, -1, 1, 0),
}


def weights(device, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return (torch.randperm(15, generator=generator) / 4).reshape(3, 5).to(device, dtype).requires_grad_()


@each_device
@pytest.mark.parametrize("name", CALLS)
def test_derivatives_agree_with_finite_differences(name, device):
    x = weights(device)
    assert torch.autograd.gradcheck(CALLS[name], x, check_forward_ad=True, nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(CALLS[name], x, nondet_tol=1e-12)


@each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_selected_value_adds_to_the_other_gradients(dtype, device):
    w = torch.tensor([1.0, 3, 2], dtype=dtype, device=device, requires_grad=True)
    (ts.topk(w, 1).values.sum() + 0.25 * w.sum()).backward()
    assert w.grad.tolist() == [0.25, 1.25, 0.25]


def test_of_equal_elements_the_one_that_was_chosen_gets_the_gradient():
    for call, expected in [
        (lambda x: ts.topk(x, 2).values, [1, 1, 0]),
        (ts.unique, [1, 0, 0]),
        (lambda x: ts.scan(x, op="max"), [3, 0, 0]),
    ]:
        x = torch.ones(3, requires_grad=True)
        call(x).sum().backward()
        assert x.grad.tolist() == expected


def test_the_input_may_change_before_the_backward_pass():
    w = torch.tensor([1.0, 3, 2], requires_grad=True)
    scores = w * 2
    best = ts.topk(scores, 1).values
    scores.zero_()
    best.sum().backward()
    assert w.grad.tolist() == [0, 2, 0]


def test_a_sum_in_another_type_has_a_gradient_in_the_inputs():
    x = weights("cpu", torch.float8_e4m3fn)
    ts.scan(x).sum().backward()
    assert x.grad.dtype == x.dtype
    assert x.grad.float().tolist() == [[5, 4, 3, 2, 1]] * 3


def test_a_result_that_cannot_carry_the_gradient_is_refused():
    x, out = weights("cpu"), np.zeros((3, 5))
    with pytest.raises(TypeError, match="requires grad or is traced, so out must be a PyTorch tensor"):
        ts.sort(x, out=out)
    assert not out.any()
    with torch.no_grad():
        assert ts.sort(x, out=out) is out
        assert not ts.sort(x).requires_grad
