"""Sends a call to whatever can take its arrays: the native path, a framework's operator, or Dask."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from tensorsort import _arguments, _dtypes, _native, _times
from tensorsort._adapted import Call, is_dask_array
from tensorsort._libraries import adapter_for
from tensorsort._libraries.numpy import NumpyArray
from tensorsort._native import call_plain
from tensorsort._operations import OPERATIONS


class _NumpyDtypes(dict[int, Any]):
    def __missing__(self, code: int) -> Any:
        return _dtypes.numpy_dtype(_dtypes.name_of(code))


_codes = {np.dtype(name): code for name, code in _dtypes.KEYS.items() if name in np.sctypeDict}
_native.define_numpy(_codes, _NumpyDtypes({code: dtype for dtype, code in _codes.items()}))
_native.define_readers(_arguments.read_option, _arguments.read_setting)


def call(
    name: str,
    inputs: tuple[Any, ...],
    options: tuple[Any, ...],
    out: Any,
    backend: Any,
    threads: Any,
    check: Any = True,
) -> tuple[Any, ...]:
    """Return the results of an operation, whose description gives the order of `inputs` and `options`."""
    x = inputs[0]
    if (
        type(x) is not np.ndarray
        and hasattr(x, "__torch_function__")
        and sys.modules["torch"].compiler.is_dynamo_compiling()
    ):
        from tensorsort._torch.dynamo import call_in_graph

        return tuple(call_in_graph(name, inputs, options, out, backend, threads, check))
    if out is None and (results := call_plain(name, inputs, options, backend, threads, check)):
        return results
    outs = results_given(name, options, out)
    if is_dask_array(x):
        module = "tensorsort.dask._hand_over"
    else:
        operators = (adapter_for(value).operators_for(value) for value in inputs if value is not None)
        module = next(filter(None, operators), "")
    if module:
        return tuple(import_module(module).call(name, inputs, options, outs, backend, threads, check))

    def run(inputs: tuple[Any, ...], options: tuple[Any, ...], outs: list[Any]) -> tuple[Any, ...]:
        return _native.call_adapted(name, inputs, options, backend, threads, check, outs, Call(name, inputs))

    try:
        return run(inputs, options, outs)
    except _dtypes.TimeTypeError:
        if any(adapter_for(value) is not NumpyArray for value in inputs):
            raise
    return _times.call(run, name, inputs, options, outs)


def results_given(name: str, options: tuple[Any, ...], out: Any) -> list[Any]:
    """Return an array or None for each result in the description. `out` has only those that are asked for."""
    operation = OPERATIONS[name]
    if out is None:
        return [None] * len(operation.results)
    wanted = operation.wanted(options)
    if len(wanted) == 1:
        out = (out,)
    elif not isinstance(out, tuple | list) or len(out) != len(wanted):
        kind = "pair" if len(wanted) == 2 else "tuple"
        fields = ", ".join(operation.results[i].name.removeprefix("out.") for i in wanted)
        raise TypeError(f"out is a {type(out).__name__}; it must be a {kind} of arrays, ({fields})")
    return [out[wanted.index(i)] if i in wanted else None for i in range(len(operation.results))]
