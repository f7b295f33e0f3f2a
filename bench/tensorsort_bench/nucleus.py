"""Top-k and top-p sampling as PyTorch programs write it: `sample`'s peer and, in float64, its check."""

from typing import Any

from tensorsort_bench.results import require_equal
from tensorsort_bench.workloads import Logits

# Covers the error in docs/sampling.md twice: once in top-p's cutoff, and once in the draw.
_TOLERANCE = 2e-4


def _kept(logits: Any, workload: Logits, shift: float = 0) -> tuple[Any, Any]:
    """Return the probabilities that stay, likeliest first, and their tokens."""
    values, tokens = (
        logits.topk(workload.top_k) if workload.top_k else logits.sort(descending=True, stable=True)
    )
    shares = values.softmax(-1)
    return shares.masked_fill(shares.cumsum(-1) - shares >= workload.top_p + shift, 0), tokens


def torch_sample(logits: Any, uniform: Any, workload: Logits) -> Any:
    shares, tokens = (
        _kept(logits.float(), workload)
        if workload.top_k or workload.top_p < 1
        else (logits.float().softmax(-1), None)
    )
    running = shares.cumsum(-1)
    place = (
        (running <= uniform[:, None] * running[:, -1:]).sum(-1, keepdim=True).clamp_(max=shares.shape[-1] - 1)
    )
    return place if tokens is None else tokens.gather(-1, place)


def _could_be_drawn(drawn: Any, shares: Any, tokens: Any, uniform: Any) -> Any:
    shares /= shares.sum(-1, keepdim=True)
    before, through = (
        (shares * (tokens < drawn[:, None])).sum(-1),
        (shares * (tokens <= drawn[:, None])).sum(-1),
    )
    return (before - 2 * _TOLERANCE <= uniform) & (uniform <= through + 2 * _TOLERANCE)


def require_drawn(drawn: Any, logits: Any, uniform: Any, workload: Logits) -> None:
    """Accept a token that is right for a slightly lower or higher top-p, to allow for rounding."""
    fewer, more = (
        _could_be_drawn(drawn, *_kept(logits.double(), workload, shift), uniform)
        for shift in (-_TOLERANCE / 2, _TOLERANCE / 2)
    )
    is_right = fewer | more
    require_equal(bool(is_right.all()), f"sample of {workload.name}")
