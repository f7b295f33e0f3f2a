"""Streams, graphs and allocators, on a real GPU."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import c_abi
import numpy as np
import pytest
import tensorsort as ts

pytestmark = pytest.mark.skipif("cuda" not in ts.backends(), reason="no CUDA device")
torch = pytest.importorskip("torch")
SHAPES = pytest.mark.parametrize("shape", [(100_000, 4), (600, 5000), (3, 100_000)])
BUSY_CYCLES = 400_000_000
HERE = Path(__file__).parent


def assert_sorted(result, x):
    expected = torch.sort(x, stable=True)
    assert torch.equal(result.values, expected.values)
    assert torch.equal(result.indices, expected.indices)


@SHAPES
def test_side_stream_without_waiting(shape):
    source = torch.randn(shape, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x = torch.zeros_like(source)
        ts.take_along_axis(x, ts.sort_with_indices(x).indices).clone()  # Loads the kernels.
        torch.cuda._sleep(BUSY_CYCLES)
        x.copy_(source)
        result = ts.sort_with_indices(x)
        consumed = ts.take_along_axis(x, result.indices, check=False)
        assert not side.query()
    side.synchronize()
    assert_sorted(result, source)
    assert torch.equal(consumed, result.values)


@SHAPES
def test_graph_replays_on_new_data(shape):
    x = torch.zeros(shape, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = ts.sort_with_indices(x)
        taken = ts.take_along_axis(x, result.indices)
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert_sorted(result, x)
        assert torch.equal(taken, result.values)


@pytest.mark.parametrize("shape", [(3000, 256), (2, 151_936), (300, 50_257)])
def test_selection_and_sampling_replay_on_new_data(shape):
    x, shares = torch.zeros(shape, device="cuda"), torch.zeros(shape[0], device="cuda")

    def work(x, shares):
        top = ts.topk(x, 8)
        return (
            *top,
            *ts.topk(x, shape[1] // 20),
            *ts.group_by(top.indices, 256),
            ts.searchsorted(ts.sort(x[0]), top.values),
            ts.lexsort(top),
            ts.sample(x, shares, top_p=0.9),
            ts.filter_logits(x, top_k=50, top_p=shares),
        )

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = work(x, shares)
    for scale in (0.1, 3):
        x.normal_(std=scale)
        shares.uniform_()
        graph.replay()
        for result, expected in zip(results, work(x.cpu(), shares.cpu()), strict=True):
            assert torch.equal(result.cpu(), expected)


@pytest.mark.parametrize("count", [100_000, 3_000_000])
def test_segments_pairs_and_scans_replay_on_new_data(count):
    x = torch.zeros(count, device="cuda")
    offsets = torch.zeros(100_001, dtype=torch.int32, device="cuda")

    def work(x, offsets):
        values, indices = ts.segmented_sort(x, offsets)
        return values, indices, *ts.sort_pairs(x, indices), ts.scan(indices), ts.diag(values[:99], 1)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = work(x, offsets)
    for power in (1, 500_000):
        x.normal_()
        offsets.copy_(torch.linspace(0, 1, len(offsets), dtype=torch.float64) ** power * count)
        graph.replay()
        for result, expected in zip(results, work(x.cpu(), offsets.cpu()), strict=True):
            assert torch.equal(result.cpu(), expected)


def test_segments_do_not_wait_for_their_offsets():
    x, offsets = torch.randn(50_000, device="cuda"), torch.zeros(2, dtype=torch.int64, device="cuda")
    whole = torch.tensor([0, len(x)], device="cuda")
    ts.segmented_sort(x, whole)  # Loads the kernels.
    torch.cuda._sleep(BUSY_CYCLES)
    offsets.copy_(whole)
    result = ts.segmented_sort(x, offsets)
    assert not torch.cuda.current_stream().query()
    assert_sorted(result, x)


def test_the_first_call_ever_can_be_captured():
    code = """
import c_abi, torch, tensorsort as ts
xs = [torch.zeros(shape, device="cuda") for shape in [(600, 8000), (3, 100_000)]]
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    results = [ts.argsort(x) for x in xs]
    results.append(c_abi.argsort_from_the_pool(xs[1]))
for x in xs:
    x.normal_()
graph.replay()
print([torch.equal(r, x.argsort(stable=True)) for r, x in zip(results, xs + xs[1:])])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=HERE)
    assert done.stdout == "[True, True, True]\n", done.stderr


def calls_that_need_workspace(x, shares):
    return (
        *ts.sort_with_indices(x),
        *ts.topk(x, 300),
        ts.sample(x, shares, top_p=0.9),
        ts.scan(x.view(torch.int32).ravel()),
        c_abi.argsort_from_the_pool(x) if x.is_cuda else ts.argsort(x),
    )


def test_sixteen_threads_on_their_own_streams():
    def is_right(seed):
        x = torch.randn(3, 50_000 + seed, generator=torch.Generator().manual_seed(seed))
        inputs = (x, torch.full((3,), 0.5))
        with torch.cuda.stream(torch.cuda.Stream()):
            on_device = [tensor.cuda() for tensor in inputs]
            rounds = [calls_that_need_workspace(*on_device) for _ in range(20)]
            found = [[result.cpu() for result in results] for results in rounds]
        expected = calls_that_need_workspace(*inputs)
        return all(all(map(torch.equal, results, expected)) for results in found)

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(is_right, range(16)))


def test_many_calls_leave_no_device_memory_behind():
    """The device's free memory counts other processes too, so run this alone."""
    inputs = (torch.randn(2, 20_000, device="cuda"), torch.full((2,), 0.5, device="cuda"))

    def free_after(rounds):
        for _ in range(rounds):
            calls_that_need_workspace(*inputs)
        torch.cuda.synchronize()
        return torch.cuda.mem_get_info()[0]

    before = free_after(1000)
    assert free_after(25_000) >= before


def test_the_interpreter_exits_with_work_queued():
    code = f"""
import c_abi, torch
x = torch.randn(3, 100_000, device="cuda")
c_abi.argsort_from_the_pool(x)
torch.cuda._sleep({BUSY_CYCLES})
c_abi.argsort_from_the_pool(x)
print(torch.cuda.current_stream().query())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=100, cwd=HERE)
    assert (done.returncode, done.stdout) == (0, "False\n"), done.stderr


def test_workspace_comes_from_the_inputs_allocator():
    x = torch.randn(8, 1 << 20, device="cuda")
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    ts.sort(x, out=x)
    assert x.nbytes <= torch.cuda.max_memory_allocated() - before <= 2 * x.nbytes
    assert torch.cuda.memory_allocated() == before


def test_host_data_goes_there_and_back():
    x = np.random.default_rng(0).standard_normal((256, 50_257), "f4")
    indices = ts.argsort(x, backend="cuda")
    assert np.array_equal(indices, np.argsort(x, kind="stable"))


def test_bad_indices_and_devices():
    x, indices = torch.tensor([5.0, 6], device="cuda"), torch.tensor([1, 2], device="cuda")
    assert ts.take_along_axis(x, indices, check=False).tolist() == [6, 0]
    with pytest.raises(IndexError, match="indices holds 2"):
        ts.take_along_axis(x, indices)
    with pytest.raises(ValueError, match="indices is on cpu; it must be on cuda:0"):
        ts.take_along_axis(x, np.array([0]))
    with pytest.raises(ValueError, match="values is on cpu; it must be on cuda:0"):
        ts.sort_pairs(x, np.array([0, 1]))
    assert ts.segmented_sort(x, indices * 2, descending=True, check=False).values.tolist() == [5, 6]
    with pytest.raises(ValueError, match=r"offsets\[1\] is 4"):
        ts.segmented_sort(x, indices * 2)
    with pytest.raises(ValueError, match="lengths is 3"):
        ts.topk(x, 1, lengths=indices.sum())
    with pytest.raises(ValueError, match="move the data to the host"):
        ts.sort(x, backend="cpu")


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        ("take_along_axis(x, n)", "indices"),
        ("segmented_sort(x, n)", "offsets"),
        ("topk(x, 1, lengths=n[1])", "lengths"),
    ],
)
def test_a_bad_number_in_a_graph_fails_an_assertion_that_names_it(call, argument):
    code = f"""
import torch, tensorsort as ts
x, n = torch.ones(4, device="cuda"), torch.tensor([0, 3], device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    ts.{call}
graph.replay()
torch.cuda.synchronize()
print("good numbers pass", flush=True)
n[1] = 9
graph.replay()
torch.cuda.synchronize()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.startswith("good numbers pass")
    assert f"tensorsort: {argument} must" in done.stderr
    assert "device-side assert" in done.stderr


def test_python_numbers_go_beside_a_gpu_tensor():
    x = torch.tensor([0.1, 0.7], device="cuda")
    assert ts.searchsorted(x, 0.7).item() == 2
    assert ts.searchsorted(x, [[0, 2**70], [0.5, -(2**63) - 1]]).tolist() == [[0, 2], [1, 0]]
    assert ts.sample(x[None], [0.1], top_k=[1]).tolist() == [1]
    with pytest.raises(ValueError, match="top_p is 2"):
        ts.sample(x[None], [0.1], top_p=[2])


def test_two_libraries_streams_are_ordered():
    cupy = pytest.importorskip("cupy")
    keys, ours, theirs = torch.arange(9, -1, -1, device="cuda"), torch.cuda.Stream(), torch.cuda.Stream()
    values, late = cupy.zeros(10, "i8"), torch.arange(10, device="cuda")
    int(ts.sort_pairs(keys, values).values.sum())  # Loads the kernels.
    torch.cuda.synchronize()
    for slow in (theirs, ours):
        with torch.cuda.stream(slow):
            torch.cuda._sleep(BUSY_CYCLES)
        with torch.cuda.stream(theirs):
            torch.as_tensor(values, device="cuda").copy_(late.add_(1))
        with torch.cuda.stream(ours), cupy.cuda.ExternalStream(theirs.cuda_stream):
            moved = ts.sort_pairs(keys, values).values.get()
        torch.cuda.synchronize()
        assert moved.tolist() == late.tolist()[::-1]


def test_a_foreign_result_does_not_keep_its_input():
    class Foreign:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

        __dlpack__ = None

    before = torch.cuda.memory_allocated()
    result = ts.sort(Foreign(torch.arange(10**6, 0, -1, device="cuda")))
    assert torch.cuda.memory_allocated() == before
    assert np.from_dlpack(result, device="cpu")[:2].tolist() == [1, 2]
    assert torch.from_dlpack(result.__dlpack__(copy=True))[:2].tolist() == [1, 2]


def test_one_row_of_more_than_32_bits():
    length = 2**32 + 100_000
    if torch.cuda.mem_get_info()[0] < 18.5 * length:
        pytest.skip("needs 80 GB of free GPU memory")
    x = torch.ones(length, dtype=torch.uint8, device="cuda")
    x[-1], x[0] = 0, 2
    indices = ts.argsort(x)
    assert indices[:2].tolist() == [length - 1, 1]
    assert indices[-2:].tolist() == [length - 2, 0]
    assert torch.equal(indices[1:-1:65_537], torch.arange(1, length - 1, 65_537, device="cuda"))
    del x, indices
    torch.cuda.empty_cache()
