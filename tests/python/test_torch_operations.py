"""Every operation under PyTorch's transforms and compilers, beside the same call on NumPy arrays."""

import io

import numpy as np
import pytest
import tensorsort as ts
from every_operation import (
    CASES,
    assert_equal,
    each_case,
    each_case_with_values,
    gradients_by_differences,
    stacked,
    weights_for,
)

torch = pytest.importorskip("torch")

from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    torch._dynamo.reset()
    return request.param


def tensors(arrays, device):
    return [torch.tensor(array, device=device) for array in arrays]


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arrays):
        return self.function(*arrays)


@each_case
@pytest.mark.parametrize("dynamic", [False, True])
def test_compile(case, device, dynamic):
    compiled = torch.compile(lambda *xs: case(*xs), fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for seed in range(2):
        assert_equal(compiled(*tensors(case.arrays(seed), device)), case(*case.arrays(seed)))


def test_inductor_compiles_them_all_in_one_graph(device):
    def run_all(inputs):
        return [case(*arrays) for case, arrays in zip(CASES.values(), inputs, strict=True)]

    inputs = [case.arrays() for case in CASES.values()]
    compiled = torch.compile(run_all, fullgraph=True)([tensors(arrays, device) for arrays in inputs])
    for results, expected in zip(compiled, run_all(inputs), strict=True):
        assert_equal(results, expected)


@each_case
@pytest.mark.parametrize("strict", [False, True])
def test_export(case, device, strict):
    program = torch.export.export(Module(case), tuple(tensors(case.arrays(), device)), strict=strict)
    assert f"tensorsort.{case.operation}" in str(program.graph)
    torch.export.save(program, saved := io.BytesIO())
    loaded = torch.export.load(saved).module()
    assert_equal(loaded(*tensors(case.arrays(1), device)), case(*case.arrays(1)))


@each_case
@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_a_trace_of_real_tensors_holds_the_call_and_not_its_results(case, pre_dispatch):
    traced = make_fx(lambda *xs: case(*xs), pre_dispatch=pre_dispatch)(*tensors(case.arrays(), "cpu"))
    assert_equal(traced(*tensors(case.arrays(1), "cpu")), case(*case.arrays(1)))


def test_an_exported_program_takes_other_sizes():
    def route(scores):
        best = ts.topk(scores, scores.shape[1] // 2)
        return best.values, *ts.group_by(best.indices, scores.shape[1])

    shapes = torch.export.ShapesCollection()
    shapes[x := torch.randn(5, 8)] = (torch.export.Dim.DYNAMIC, torch.export.Dim.DYNAMIC)
    program = torch.export.export(Module(route), (x,), dynamic_shapes=shapes)
    x = torch.randn(9, 20)
    assert_equal(program.module()(x), route(x.numpy()))


def test_the_size_of_unique_is_dynamic(device):
    def function(x):
        values, counts = ts.unique(x, return_counts=True)
        return (values * counts,)

    x, other = torch.tensor([[3, 1, 3, 3], [2, 5, 4, 2]], device=device)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
        assert [compiled(one)[0].tolist() for one in (x, other)] == [[1, 9], [4, 4, 5]]
    assert torch.export.export(Module(function), (x,)).module()(other)[0].tolist() == [4, 4, 5]
    with pytest.raises(RuntimeError, match="under vmap, unique needs size="):
        torch.vmap(ts.unique)(x[None])


@each_case
def test_vmap(case, device):
    examples, batch = case.batch(3)
    expected = stacked(case(*arrays) for arrays in examples)
    assert_equal(torch.vmap(case)(*tensors(batch, device)), expected)
    last = [x.movedim(0, -1) for x in tensors(batch, device)]
    assert_equal(torch.vmap(case, in_dims=-1)(*last), expected)


@each_case
def test_vmap_over_one_input(case, device):
    examples, batch = case.batch(3)
    for mapped in range(len(batch)):

        def mixed(own, mapped=mapped):
            return [own[i] if i == mapped else shared for i, shared in enumerate(examples[0])]

        axes = tuple(0 if i == mapped else None for i in range(len(batch)))
        results = torch.vmap(case, in_dims=axes)(*tensors(mixed(batch), device))
        assert_equal(results, stacked(case(*mixed(arrays)) for arrays in examples))


@each_case_with_values
@pytest.mark.parametrize("way", ["eager", "compiled", "vmap"])
def test_gradients(case, device, way):
    expected = gradients_by_differences(case, case.arrays())
    weights = tensors(map(weights_for, case(*case.arrays())), device)

    def loss(*xs):
        pairs = zip(case(*xs), weights, strict=True)
        return sum((one.where(one.isfinite(), 0) * w).sum() for one, w in pairs if one.is_floating_point())

    xs = tensors(case.arrays(), device)
    if way == "vmap":
        batched = torch.vmap(torch.func.grad(loss, tuple(expected)))(*(torch.stack([x, x]) for x in xs))
        gradients = [one[1] for one in batched]
    else:
        leaves = [xs[i].requires_grad_() for i in expected]
        run = loss if way == "eager" else torch.compile(loss, fullgraph=True, backend="aot_eager")
        gradients = torch.autograd.grad(run(*xs), leaves)
    assert_equal(gradients, expected.values())


@each_case
def test_opcheck(case, device):
    calls = []

    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            calls.append((operator, args))
            return operator(*args, **(kwargs or {}))

    xs = tensors(case.arrays(), device)
    with Record():
        case(*xs)
    operator, arguments = next(call for call in calls if call[0].namespace == "tensorsort")
    # opcheck adds all results to the first in place, which fails if that holds integers and others floats.
    xs[0].requires_grad_(xs[0].is_floating_point() and case.operation != "sample_with_logprobs")
    assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


# These wait for the GPU, to count their results or to copy a list there.
WAITING = ("unique", "kthvalue-several", "quantile-several", "quantile-picked")


@needs_cuda
@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(WAITING)])
def test_cuda_graph(name):
    case = CASES[name]
    xs = tensors(case.arrays(), "cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = case(*xs)
    for x, array in zip(xs, case.arrays(1), strict=True):
        x.copy_(torch.from_numpy(np.array(array)))
    graph.replay()
    assert_equal(results, case(*case.arrays(1)))
