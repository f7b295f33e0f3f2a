"""The steps from logits to tokens: penalize, filter_logits, sample and sample_with_logprobs."""

from typing import Any, NamedTuple, SupportsIndex

from tensorsort._arguments import integer
from tensorsort._call import call

_SEQUENCES = (list, tuple)
_NO_FILTERS = (1.0, 0, 1.0, 0.0)
_NO_PENALTIES = (1.0, 0.0, 0.0)

# The inputs and the options of a call.
_Parts = tuple[tuple[Any, ...], tuple[Any, ...]]


class Sampled(NamedTuple):
    """The first three have one element for each draw, and the last two `top` for each row."""

    tokens: Any
    logprobs: Any
    ranks: Any
    top_tokens: Any
    top_logprobs: Any


def _is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__") or (hasattr(value, "__len__") and not isinstance(value, str))


def _split(shared: list[Any], neutral: tuple[Any, ...]) -> _Parts:
    """Return the parameters that vary by row, as inputs, and those that all rows share, as options."""
    by_row: list[Any] = [None] * len(shared)
    for i, value in enumerate(shared):
        if type(value) is not float and type(value) is not int and _is_array(value):
            by_row[i], shared[i] = value, neutral[i]
    return tuple(by_row), tuple(shared)


def _filters(temperature: Any, top_k: Any, top_p: Any, min_p: Any) -> _Parts:
    if isinstance(top_k, _SEQUENCES):
        top_k = [0 if count is None else count for count in top_k]
    return _split([temperature, 0 if top_k is None else top_k, top_p, min_p], _NO_FILTERS)


def _signed_seed(seed: Any) -> int:
    """Seeds count modulo 2^64, so that signed and unsigned ones may be mixed."""
    return (integer("seed", seed, ValueError, 64) + 2**63) % 2**64 - 2**63


def _signed_seeds(seeds: Any) -> Any:
    if isinstance(seeds, _SEQUENCES):
        return [_signed_seeds(one) for one in seeds]
    return seeds if _is_array(seeds) else _signed_seed(seeds)


def _randomness(uniform: Any, seed: Any, step: Any, n: Any) -> _Parts:
    uniforms = (uniform, None) if n is None else (None, uniform)
    if seed is None:
        (steps,), (step,) = _split([step], (0,))
        return (*uniforms, None, steps), (n, False, 0, 0, step)
    (seeds, steps), (seed, step) = _split([seed, step], (0, 0))
    if isinstance(seeds, _SEQUENCES):
        seeds = _signed_seeds(seeds)
    high, low = divmod(_signed_seed(seed) % 2**64, 2**32)
    return (*uniforms, seeds, steps), (n, seeds is None or getattr(seeds, "ndim", 1) == 0, low, high, step)


def penalize(
    logits: Any,
    history: Any,
    *,
    repetition: Any = 1.0,
    presence: Any = 0.0,
    frequency: Any = 0.0,
    out: Any = None,
    check: bool = True,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return `logits` with lower values for the tokens in each row's `history`.

    Each penalty is a number, or a list or an array on the same device that broadcasts against the rows.

    Args:
        logits: Floats, with the tokens on the last axis.
        history: `[rows, length]` token ids on the same device, padded with -1.
        repetition: Positive. A token that was seen has its logit divided by this if it is positive, and
            otherwise multiplied.
        presence: Is then subtracted from it.
        frequency: Is subtracted too, once for each time that the token was seen.
        out: Where to write the result. If it is `logits` itself, no other token is touched.
        check: For ids and penalties on a GPU: wait for it, and raise IndexError for an id past the
            vocabulary, or ValueError for a bad penalty. In a CUDA graph, a bad id fails an assertion on the
            device instead. With False nothing waits, and a bad id is skipped. A bad penalty that is not
            checked makes those logits NaN.
        backend: As for `sort`.
        threads: The same.
    """
    by_row, shared = _split([repetition, presence, frequency], _NO_PENALTIES)
    return call("penalize", (logits, history, *by_row), shared, out, backend, threads, check)[0]


def filter_logits(
    logits: Any,
    *,
    allowed: Any = None,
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

    The filters apply in the order below. Each after `allowed` is a number, or a list or an array on the same
    device that broadcasts against the rows.

    Args:
        logits: Floats, with the tokens on the last axis. NaN counts as -inf.
        allowed: A grammar's int32 bitmask, `[rows, ceil(tokens / 32)]`. Token t may stay if bit `t % 32` of
            word `t // 32` is set.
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
    by_row, shared = _filters(temperature, top_k, top_p, min_p)
    return call("filter_logits", (logits, *by_row, allowed), shared, out, backend, threads, check)[0]


def sample(
    logits: Any,
    uniform: Any = None,
    *,
    seed: Any = None,
    step: Any = 0,
    n: SupportsIndex | None = None,
    allowed: Any = None,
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
    """Draw a token for each row, from those that `filter_logits` keeps; -1 if it keeps none.

    Exactly one of `uniform` and `seed` is given. `index_dtype` is as for `argsort`, and the arguments that
    are not below as for `filter_logits`.

    Args:
        uniform: One float32 or float64 in [0, 1) for each draw, on the same device.
        seed: An integer of up to 64 bits for each row, so that its tokens depend on nothing but its own
            numbers. Or one for all rows, which then draw independently.
        step: With `seed`, an integer from 0, or one for each row. Each step gives other random numbers.
        n: Draw this many tokens for each row, with replacement, along one more axis.
    """
    by_row, shared = _filters(temperature, top_k, top_p, min_p)
    numbers, drawing = _randomness(uniform, seed, step, n)
    inputs, options = (logits, *by_row, allowed, *numbers), (*shared, *drawing, index_dtype)
    return call("sample", inputs, options, out, backend, threads, check)[0]


def sample_with_logprobs(
    logits: Any,
    uniform: Any = None,
    *,
    top: SupportsIndex = 0,
    seed: Any = None,
    step: Any = 0,
    n: SupportsIndex | None = None,
    allowed: Any = None,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    index_dtype: Any = None,
    out: tuple[Any, ...] | None = None,
    check: bool = False,
    backend: str | None = None,
    threads: int | None = None,
) -> Sampled:
    """Return the tokens of `sample`, their log-probabilities and ranks, and each row's likeliest `top`.

    Log-probabilities are the float32 `log_softmax` of the logits as given, before the temperature, the mask
    and the filters. Ranks count from 1, in the order of `topk`, with NaNs last. A token of -1 has a rank
    of -1 and a log-probability of -inf.
    """
    by_row, shared = _filters(temperature, top_k, top_p, min_p)
    numbers, drawing = _randomness(uniform, seed, step, n)
    inputs, options = (logits, *by_row, allowed, *numbers), (*shared, *drawing, index_dtype, top)
    return Sampled(*call("sample_with_logprobs", inputs, options, out, backend, threads, check))
