"""filter_logits and sample."""

import numbers
from typing import Any

from tensorsort import _arguments, _native
from tensorsort._call import Call, gradients
from tensorsort._libraries.base import Operand


def _parameter(call: Call, argument: str, value: Any) -> float | Operand:
    is_count = argument == "top_k"
    if is_count and value is None:
        return 0
    if is_count and isinstance(value, list | tuple):
        value = [0 if count is None else count for count in value]
    if value is None or isinstance(value, bool | str):
        raise TypeError(f"{argument} is {value!r}; it must be a number, or an array of one for each row")
    if isinstance(value, numbers.Real):
        return _arguments.integer(argument, value, ValueError, 63) if is_count else float(value)
    return call.numbers(value, argument, "int64" if is_count else "float64").operand


def _parameters(call: Call, **values: Any) -> list[float | Operand]:
    return [_parameter(call, argument, value) for argument, value in values.items()]


def filter_logits(
    logits: Any,
    *,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    out: Any = None,
    check: bool = False,
    backend: str | None = None,
) -> Any:
    """Return `logits` with the dropped tokens as -inf. The others keep their bits: they are not divided.

    The filters apply in the order below. Each is a number, or a list or an array on the same device that
    broadcasts against the rows.

    Args:
        logits: Floats, with the tokens on the last axis. NaN counts as -inf.
        temperature: 0 or more; 0 keeps only the first maximum.
        top_k: Keep exactly this many tokens, the earlier of equal ones. 0, -1 and None are off.
        top_p: Keep the fewest of the likeliest tokens whose share of what top-k kept reaches this.
        min_p: Drop the tokens that are less than this times as likely as the likeliest.
        out: Where to write the result. It may be `logits` itself.
        check: For parameters on a GPU: wait for it, and raise ValueError if one is out of range. Otherwise
            its row keeps no token. Parameters on the host are always checked.
        backend: As for `sort`.
    """
    backend, check = _arguments.backend_name(backend), _arguments.flag("check", check)
    call = Call(logits, "logits")
    filters = _parameters(call, temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p)
    result = call.result(out, "out", call.x.shape)
    _native.sample(call, call.x.operand, None, result.operand, filters, backend, check or call.has_uploaded)
    kept = call.finish(result)
    if call.x.needs_gradient():
        gradients().filtered(kept, logits)
    return kept


def sample(
    logits: Any,
    uniform: Any,
    *,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    index_dtype: Any = None,
    out: Any = None,
    check: bool = False,
    backend: str | None = None,
) -> Any:
    """Draw one token for each row, from those that `filter_logits` keeps; -1 if it keeps none.

    `uniform` holds one float32 or float64 in [0, 1) for each row, on the same device. A row's token depends
    on nothing but its own numbers. `index_dtype` is as for `argsort`, and the rest as for `filter_logits`.
    """
    backend, check = _arguments.backend_name(backend), _arguments.flag("check", check)
    call = Call(logits, "logits")
    shares = call.numbers(uniform, "uniform", "float64")
    filters = _parameters(call, temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p)
    tokens = call.indices(out, "out", call.x.shape[:-1], index_dtype)
    _native.sample(
        call, call.x.operand, shares.operand, tokens.operand, filters, backend, check or call.has_uploaded
    )
    return call.finish(tokens)
