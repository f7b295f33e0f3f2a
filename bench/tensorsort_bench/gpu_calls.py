"""Our call for each GPU row of the benchmark, and its inputs on the device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorsort as ts
import torch

from tensorsort_bench.device import device_data, device_inputs, device_logits
from tensorsort_bench.workloads import Composed, Logits, Row, TopK, WholeArray, Workload, pareto_offsets


def call_of(row: Row, distribution: str) -> tuple[Callable[..., Any], list[Any]]:
    workload = row.workload
    if row.operation == "segmented_sort":
        offsets = torch.from_numpy(pareto_offsets(workload.count)).cuda()
        x = device_data(Workload((int(offsets[-1]),), workload.dtype), distribution)
        return partial(ts.segmented_sort, index_dtype="int32"), [x, offsets]
    if isinstance(workload, Composed):
        options = {"num_groups": workload.size} if row.operation == "group_by" else {}
        return partial(getattr(ts, row.operation), index_dtype="int32", **options), device_inputs(workload)
    if isinstance(workload, Logits):
        inputs = [*device_logits(workload, distribution)]
        return partial(ts.sample, top_k=workload.top_k, top_p=workload.top_p), inputs
    x = device_data(workload, distribution)
    if isinstance(workload, TopK):
        return partial(ts.topk, k=workload.k, index_dtype="int32"), [x]
    if isinstance(workload, WholeArray):
        values = [torch.arange(len(x), dtype=torch.int32, device="cuda")] * workload.payload
        return partial(getattr(ts, row.operation), end_bit=workload.end_bit), [x, *values]
    if row.operation == "sort_with_indices":
        return partial(ts.sort_with_indices, axis=workload.axis, index_dtype="int32"), [x]
    if row.operation == "scan":
        return partial(ts.scan, axis=workload.axis, dtype=x.dtype), [x]
    return getattr(ts, row.operation), [x, ts.argsort(x)] if row.operation == "take_along_axis" else [x]
