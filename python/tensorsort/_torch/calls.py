"""What the functions of `tensorsort` do with tensors that PyTorch differentiates, transforms or traces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from tensorsort import _arguments, _operations
from tensorsort._adapted import is_python_data, python_data
from tensorsort._libraries.array_likes import to_numpy
from tensorsort._libraries.torch import describe_dtype, refuse_hidden_write
from tensorsort._operations import OPERATIONS, Operation
from tensorsort._torch.operators import OPERATORS, Settings

Tensor = Any


def _as_tensor(value: Any, described: _operations.Input, device: Any) -> Tensor:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if is_python_data(value):
        numbers = tree_map_only(torch.SymInt, int, tree_map_only(torch.SymFloat, float, value))
        return torch.tensor(python_data(numbers, described), device=device)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return torch.from_dlpack(value).clone()
    array = to_numpy(value, described.name)
    return torch.tensor(array.astype(array.dtype.newbyteorder("="), order="C"))


def _checked_out(out: Any, result: _operations.Result) -> Tensor:
    if not isinstance(out, torch.Tensor):
        if result.holds_values or not hasattr(out, "__dlpack__"):
            raise TypeError(
                f"an input requires grad or is traced, so {result.name} must be a PyTorch tensor too"
            )
        return torch.from_dlpack(out)
    refuse_hidden_write(out, result.name)
    return out


def _write(operation: Operation, results: list[Tensor], wanted: list[Any], outs: dict[int, Tensor]) -> None:
    """Copy results to the caller's tensors, once all are known to fit."""
    copies: list[tuple[Tensor, Tensor]] = []
    for result, number in zip(results, wanted, strict=True):
        if (out := outs.get(number)) is None:
            continue
        name = operation.results[number].name
        if out.dtype != result.dtype:
            raise TypeError(f"{name} has type {out.dtype}; it must be {result.dtype}")
        if out.device != result.device:
            raise ValueError(f"{name} is on {out.device}; it must be on {result.device}")
        if operation.name.startswith("unique") and out.ndim == result.ndim == 1:
            out = outs[number] = out[: result.shape[0]]
        if out.shape != result.shape and (operation.works_by_rows or out.numel() != result.numel()):
            raise ValueError(f"{name} has shape {list(out.shape)}; it must be {list(result.shape)}")
        if any(out is other for other, _ in copies):
            raise ValueError(f"{name} overlaps the other result; each needs its own memory")
        copies.append((out, result))
    for out, result in copies:
        out.copy_(result.reshape(out.shape))


def call(
    name: str,
    inputs: Sequence[Any],
    options: Sequence[Any],
    outs: Sequence[Any],
    backend: Any,
    threads: Any,
    check: Any,
) -> tuple[Any, ...]:
    operation = OPERATIONS[name]
    device = next(x.device for x in inputs if isinstance(x, torch.Tensor))
    tensors = [_as_tensor(x, operation.input(i), device) for i, x in enumerate(inputs)]
    plain = [float(value) if isinstance(value, torch.SymFloat) else value for value in options]
    numbers = _arguments.read_options(name, plain, lambda value: isinstance(value, torch.SymInt))
    settings = Settings(*map(_arguments.read_setting, Settings._fields, (check, backend, threads)))
    if any(map(is_python_data, inputs)) and not torch.compiler.is_compiling():
        settings = settings._replace(check=True)

    given = {i: _checked_out(out, operation.results[i]) for i, out in enumerate(outs) if out is not None}
    # A result whose type is free takes that of its `out`.
    for number, out in given.items():
        option = operation.results[number].type_option
        if option is not None and not operation.named(numbers)[option]:
            numbers = list(operation.changed(numbers, **{option: describe_dtype(out.dtype)[1]}))
    results = OPERATORS[name](tensors, numbers, settings)
    if not given and not any(isinstance(x, np.ndarray) for x in inputs):
        return tuple(results)
    wanted = operation.wanted(numbers)
    _write(operation, results, wanted, given)

    def delivered(result: Tensor, number: int) -> Any:
        if number in given:
            return given[number] if isinstance(outs[number], torch.Tensor) else outs[number]
        like = inputs[max(operation.results[number].source, 0)]
        return result.numpy() if isinstance(like, np.ndarray) and not result.requires_grad else result

    return tuple(map(delivered, results, wanted))
