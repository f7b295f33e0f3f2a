"""Lets `torch.compile` take our functions. This imports the compiler, so it is imported on demand."""

from typing import Any

import torch

from tensorsort._call import results_given
from tensorsort._torch.calls import call


# Dynamo records the call without reading its Python. The next stage traces it down to our operator.
@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_in_graph(name: str, inputs: Any, options: Any, out: Any, *settings: Any) -> tuple[Any, ...]:
    return call(name, inputs, options, results_given(name, options, out), *settings)
