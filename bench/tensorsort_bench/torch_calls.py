"""What a call from PyTorch costs when its kernel is trivial: the wall time of each call in a loop.

Each row is compared with PyTorch's own call, outside `route()`. The two take turns, and each counts its best
batch.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import tensorsort as ts
import tensorsort.torch as tst
import torch

from tensorsort_bench import nucleus
from tensorsort_bench.results import OURS, Result, Target, require_equal
from tensorsort_bench.workloads import Logits, TorchCall, make_data

Work = Callable[[], Any]

_BATCHES, _CALLS_IN_BATCH = 21, 1000
_TOPK: dict[str, Callable[..., Any]] = {
    "ts.topk": ts.topk,
    "tensorsort.torch.topk": tst.topk,
    "torch.topk": torch.topk,
}


def _batch_time(work: Work, device: str, context: AbstractContextManager[None]) -> float:
    """Return µs for each call. Entering the context is not timed; waiting for the GPU at the end is."""
    wait = getattr(torch, device).synchronize
    with context:
        work()
        wait()
        start = time.perf_counter()
        for _ in range(_CALLS_IN_BATCH):
            work()
        wait()
        return (time.perf_counter() - start) / _CALLS_IN_BATCH * 1e6


def _sample_with_row_parameters(logits: Any) -> Work:
    """As a server calls it: each parameter is a tensor with an element for each request."""
    rows, filters = len(logits), Logits(logits.shape, top_k=50)
    uniform = torch.rand(rows, generator=torch.Generator().manual_seed(0)).to(logits.device)
    values = {"temperature": 1.0, "top_k": filters.top_k, "top_p": filters.top_p}
    parameters = {name: torch.full((rows,), value, device=logits.device) for name, value in values.items()}
    work = partial(ts.sample, logits, uniform, **parameters)
    nucleus.require_drawn(work(), logits, uniform, filters)
    return work


def _contenders(row: TorchCall, x: Any) -> tuple[Work, Work]:
    """Return our call, checked, and the call of PyTorch's that it is compared with."""
    k = row.workload.k
    if row.function == "torch.add":
        return partial(torch.add, x, x), partial(torch.add, x, x)
    if row.function == "ts.sample":
        return _sample_with_row_parameters(x), partial(torch.topk, x, k)
    ours = partial(_TOPK[row.function], x, k)
    expected = [whole[..., :k] for whole in x.sort(descending=True, stable=True)]
    with tst.route() if row.is_routed else nullcontext():
        require_equal(all(map(torch.equal, ours(), expected)), row.name)
    return ours, partial(torch.topk, x, k)


def measure(row: TorchCall) -> Iterator[Result]:
    ours, theirs = _contenders(row, torch.from_numpy(make_data(row.workload)).to(row.device))
    context = tst.route if row.is_routed else nullcontext
    batches = [
        (_batch_time(ours, row.device, context()), _batch_time(theirs, row.device, nullcontext()))
        for _ in range(_BATCHES)
    ]
    times = dict(zip((OURS, "PyTorch"), map(min, zip(*batches, strict=True)), strict=True))
    target = Target("PyTorch's time", times[OURS] / times["PyTorch"], at_most=row.max_over_pytorch)
    yield Result("Cost of a call", row.name, "µs", times, [target])
