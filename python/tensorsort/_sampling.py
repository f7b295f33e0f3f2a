"""filter_logits and sample."""

from typing import Any

from tensorsort._call import call

_SEQUENCES = (list, tuple)
_NEUTRAL = (1.0, 0, 1.0, 0.0)


def _split(temperature: Any, top_k: Any, top_p: Any, min_p: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return the parameters that vary by row, as inputs, and those that all rows share, as options."""
    if isinstance(top_k, _SEQUENCES):
        top_k = [0 if count is None else count for count in top_k]
    by_row: list[Any] = [None] * 4
    shared = [temperature, 0 if top_k is None else top_k, top_p, min_p]
    for i, value in enumerate(shared):
        if type(value) is not float and type(value) is not int and _is_array(value):
            by_row[i], shared[i] = value, _NEUTRAL[i]
    return tuple(by_row), tuple(shared)


def _is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__") or (hasattr(value, "__len__") and not isinstance(value, str))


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
    threads: int | None = None,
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
        threads: The same.
    """
    by_row, shared = _split(temperature, top_k, top_p, min_p)
    return call("filter_logits", (logits, *by_row), shared, out, backend, threads, check)[0]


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
    threads: int | None = None,
) -> Any:
    """Draw one token for each row, from those that `filter_logits` keeps; -1 if it keeps none.

    `uniform` holds one float32 or float64 in [0, 1) for each row, on the same device. A row's token depends
    on nothing but its own numbers. `index_dtype` is as for `argsort`, and the rest as for `filter_logits`.
    """
    by_row, shared = _split(temperature, top_k, top_p, min_p)
    return call("sample", (logits, uniform, *by_row), (*shared, index_dtype), out, backend, threads, check)[0]
