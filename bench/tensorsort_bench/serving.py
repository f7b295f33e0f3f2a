"""Sampling, penalties and routing, beside the same steps in PyTorch, on one CPU thread or on CUDA."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import tensorsort as ts
import torch

from tensorsort_bench import host, nucleus
from tensorsort_bench.results import OURS, Result, Target, require_equal
from tensorsort_bench.serving_rows import VOCABULARY, Step
from tensorsort_bench.workloads import LOGIT_SCALE, Logits

_EXPERTS, _CHOSEN, _GROUPS, _TOP_GROUPS, _BLOCK, _HISTORY = 256, 8, 8, 4, 64, 2048
_PLAIN = "plain sample"
_NO_FILTER, _TOP_P = Logits((1, VOCABULARY), top_p=1), Logits((1, VOCABULARY))
_BOTH_FILTERS = Logits((1, VOCABULARY), top_k=50)
# In µs. Where a specialist is this close to an empty launch, we need only be nearly as fast.
_EMPTY_LAUNCH, _CLOSE, _NEARLY = 3.6, 2, 0.5


class Job(NamedTuple):
    ours: Callable[[], Any]
    pytorch: Callable[[], Any]
    # A plain `ts.sample`, and how many times as long as that this job may take.
    plain: tuple[Callable[[], Any], float] | None = None
    flashinfer: Callable[[Any], Any] | None = None  # Takes that module.


def _logits(step: Step) -> Any:
    """Peaked ones follow Zipf's law with an exponent of 2, so that a few tokens hold most of the mass."""
    if step.logits == "peaked":
        return -2 * (torch.rand(step.rows, VOCABULARY).argsort() + 1).log()
    normal = torch.randn(step.rows, VOCABULARY) * LOGIT_SCALE
    return normal.bfloat16() if step.logits == "bfloat16" else normal


def _sampling(step: Step, filters: Logits) -> tuple[Any, Any, Job]:
    logits, uniform = _logits(step), torch.rand(step.rows)
    ours = partial(ts.sample, logits, uniform, top_k=filters.top_k, top_p=filters.top_p)
    nucleus.require_drawn(ours(), logits, uniform, filters)
    return logits, uniform, Job(ours, partial(nucleus.torch_sample, logits, uniform, filters))


def _shared(step: Step, filters: Logits) -> Job:
    logits, _, job = _sampling(step, filters)
    # With its random numbers' state as tensors, FlashInfer can be captured in a graph.
    state = {"seed": torch.ones(1, dtype=torch.int64), "offset": torch.zeros(1, dtype=torch.int64)}

    def flashinfer(module: Any) -> Any:
        sampling = module.sampling
        if filters.top_k:
            return sampling.top_k_top_p_sampling_from_logits(logits, filters.top_k, filters.top_p, **state)
        if filters.top_p < 1:
            return sampling.top_p_sampling_from_probs(sampling.softmax(logits), filters.top_p, **state)
        return sampling.sampling_from_logits(logits, **state)

    return job._replace(flashinfer=flashinfer)


def _by_row(step: Step, filters: Logits) -> Job:
    logits, uniform, plain = _sampling(step, filters)
    numbers = {"temperature": 1.0, "top_k": filters.top_k, "top_p": float(filters.top_p)}
    ours = partial(
        ts.sample, logits, uniform, **{name: torch.full((step.rows,), one) for name, one in numbers.items()}
    )
    require_equal(torch.equal(ours(), plain.ours()), step.name)
    return Job(ours, plain.pytorch, (plain.ours, 1.15))


def _mixed(step: Step) -> Job:
    """Top-p, greedy and top-k rows in turn, beside the same number of the dearest kind, which is top-p."""
    logits, uniform, plain = _sampling(step, _TOP_P)
    kind = torch.arange(step.rows) % 3
    numbers = {"temperature": (kind != 1).float(), "top_k": (kind == 2) * _BOTH_FILTERS.top_k}
    ours = partial(ts.sample, logits, uniform, top_p=torch.full((step.rows,), _TOP_P.top_p), **numbers)
    with_top_k = ts.sample(logits, uniform, top_k=_BOTH_FILTERS.top_k, top_p=_TOP_P.top_p)
    expected = torch.stack([plain.ours(), logits.argmax(-1), with_top_k]).gather(0, kind[None])[0]
    require_equal(torch.equal(ours(), expected), step.name)
    return Job(ours, plain.pytorch, (plain.ours, 1.15))


def _filter_logits(step: Step) -> Job:
    logits, k = _logits(step), _BOTH_FILTERS.top_k
    ours = partial(ts.filter_logits, logits, top_k=k)

    def pytorch() -> Any:
        return logits.masked_fill(logits < logits.topk(k).values[:, -1:], -torch.inf)

    require_equal(torch.equal(ours().topk(k).values, pytorch().topk(k).values), step.name)
    require_equal(bool((ours().isfinite().sum(-1) == k).all()), step.name)
    return Job(ours, pytorch, flashinfer=lambda module: module.sampling.top_k_mask_logits(logits, k))


def _top(step: Step, k: int, columns: int) -> Job:
    """Indices alone and in any order, as the specialists give them."""
    scores = torch.randn(step.rows, columns)
    ours = partial(ts.topk, scores, k, sorted=False, values=False, index_dtype="int32")
    found = scores.gather(1, ours().indices.long()).sort(descending=True).values
    require_equal(torch.equal(found, scores.topk(k).values), step.name)
    return Job(ours, partial(scores.topk, k, sorted=False), flashinfer=lambda module: module.top_k(scores, k))


def _whole_step(step: Step) -> Job:
    logits, uniform, plain = _sampling(step, _BOTH_FILTERS)
    allowed = torch.randint(-(2**31), 2**31, (step.rows, VOCABULARY // 32), dtype=torch.int32)
    seeds, bits = torch.arange(step.rows), torch.arange(32, dtype=torch.int32)
    ours = partial(
        ts.sample_with_logprobs,
        logits,
        seed=seeds,
        allowed=allowed,
        top=20,
        top_k=_BOTH_FILTERS.top_k,
        top_p=_BOTH_FILTERS.top_p,
    )

    def pytorch() -> Any:
        masked = logits.masked_fill((allowed[..., None] >> bits & 1).flatten(1) == 0, -torch.inf)
        logprobs = logits.log_softmax(-1)
        drawn = logprobs.gather(1, nucleus.torch_sample(masked, uniform, _BOTH_FILTERS))
        return drawn, (logprobs >= drawn).sum(-1), logprobs.topk(20).values

    require_equal(torch.allclose(ours().top_logprobs, pytorch()[2], atol=1e-4), step.name)
    return Job(ours, pytorch, (plain.ours, 1.4))


def _several_draws(step: Step) -> Job:
    logits, uniform, plain = _sampling(step, _NO_FILTER)
    uniforms = torch.cat([uniform[:, None], torch.rand(step.rows, 7)], 1)
    ours = partial(ts.sample, logits, uniforms, n=8)
    require_equal(torch.equal(ours()[:, 0], plain.ours()), step.name)
    return Job(ours, lambda: torch.searchsorted(logits.softmax(-1).cumsum(-1), uniforms), (plain.ours, 1.4))


def _penalize(step: Step) -> Job:
    logits = _logits(step)
    history = (torch.rand(step.rows, _HISTORY) ** 4 * VOCABULARY).long()

    def ours(x: Any) -> Any:
        return ts.penalize(x, history, repetition=1.01, presence=0.5, frequency=0.1, out=x)

    def pytorch(x: Any) -> Any:
        seen = x.gather(1, history)
        counts = torch.zeros_like(x).scatter_add_(1, history, torch.ones_like(seen)).gather(1, history)
        return x.scatter_(1, history, torch.where(seen > 0, seen / 1.01, seen * 1.01) - 0.5 - 0.1 * counts)

    require_equal(torch.allclose(ours(logits.clone()), pytorch(logits.clone()), atol=1e-4), step.name)
    return Job(partial(ours, logits), partial(pytorch, logits))


def _window(step: Step) -> Job:
    scores, columns = torch.randn(step.rows, 65_536), torch.arange(65_536)
    starts = torch.randint(1000, (step.rows,))
    ours = partial(ts.topk, scores, 2048, sorted=False, values=False, starts=starts, index_dtype="int32")

    def pytorch() -> Any:
        return scores.masked_fill(columns < starts[:, None], -torch.inf).topk(2048, sorted=False).indices

    found, expected = (scores.gather(1, one.long()).sort().values for one in (ours().indices, pytorch()))
    require_equal(torch.equal(found, expected), step.name)
    return Job(ours, pytorch)


def _router(step: Step, is_grouped: bool) -> Job:
    logits, bias = torch.randn(step.rows, _EXPERTS), torch.randn(_EXPERTS) / 10
    options = (
        {"score": "sigmoid", "bias": bias, "groups": _GROUPS, "top_groups": _TOP_GROUPS} if is_grouped else {}
    )
    ours = partial(ts.route_experts, logits, _CHOSEN, index_dtype="int32", **options)

    def pytorch() -> Any:
        scores = choice = logits.sigmoid() if is_grouped else logits.softmax(-1)
        if is_grouped:
            groups = (scores + bias).view(step.rows, _GROUPS, -1)
            sums = groups.topk(2).values.sum(-1, keepdim=True)
            choice = groups.masked_fill(sums < sums.topk(_TOP_GROUPS, 1).values[:, -1:], -torch.inf).flatten(
                1
            )
        weights = scores.gather(1, choice.topk(_CHOSEN).indices)
        return weights / weights.sum(-1, keepdim=True)

    # Scores that differ in their last bit may be chosen either way.
    require_equal(torch.isclose(ours().weights, pytorch()).all(-1).float().mean() > 0.999, step.name)
    return Job(ours, pytorch)


def _padded_groups(step: Step) -> Job:
    ids = torch.rand(step.rows, _EXPERTS).topk(_CHOSEN).indices.flatten()
    count, places = len(ids), torch.arange(len(ids))
    ours = partial(ts.group_by, ids.int(), _EXPERTS, pad_to=_BLOCK, return_inverse=True, index_dtype="int32")

    def pytorch() -> Any:
        sorted_ids, order = ids.sort(stable=True)
        padding = -ids.new_zeros(_EXPERTS).index_add_(0, ids, torch.ones_like(ids)) % _BLOCK
        slots = places + (padding.cumsum(0) - padding)[sorted_ids]
        padded = ids.new_full((count + min(count, _EXPERTS) * (_BLOCK - 1),), count).scatter_(0, slots, order)
        return padded, torch.empty_like(ids).scatter_(0, order, slots)

    found = ours()
    require_equal(
        torch.equal(torch.cat([found.order, found.inverse]).long(), torch.cat(pytorch())), step.name
    )
    return Job(ours, pytorch)


JOBS: dict[str, Callable[[Step], Job]] = {
    "no filter": partial(_shared, filters=_NO_FILTER),
    "top-p": partial(_shared, filters=_TOP_P),
    "top-k and top-p": partial(_shared, filters=_BOTH_FILTERS),
    "temperature by row": partial(_by_row, filters=_NO_FILTER),
    "top-p by row": partial(_by_row, filters=_TOP_P),
    "parameters by row": partial(_by_row, filters=_BOTH_FILTERS),
    "mixed parameters": _mixed,
    "seed, mask and top 20": _whole_step,
    "8 draws": _several_draws,
    "filter_logits": _filter_logits,
    "penalize": _penalize,
    "top 50 of 151,936": partial(_top, k=50, columns=VOCABULARY),
    "top 1,024 of 151,936": partial(_top, k=1024, columns=VOCABULARY),
    "top 2,048 of 65,536": partial(_top, k=2048, columns=65_536),
    "top 1,024 of 262,144": partial(_top, k=1024, columns=262_144),
    "indices of a window's top 2048": _window,
    "softmax router": partial(_router, is_grouped=False),
    "grouped sigmoid router": partial(_router, is_grouped=True),
    "padded group_by": _padded_groups,
}


def _h100_targets(step: Step, time: float) -> Iterator[Target]:
    if step.specialist:
        is_close = step.specialist <= _EMPTY_LAUNCH + _CLOSE
        least = round(step.specialist / (step.specialist + _NEARLY), 2) if is_close else 1.1
        yield Target("the specialists' record", step.specialist / time, at_least=least)
    if step.goal:
        yield Target(f"our goal, {step.goal} µs", time / step.goal, at_most=1)


def measure(step: Step) -> Iterator[Result]:
    with torch.random.fork_rng(), torch.device(step.device):
        torch.manual_seed(0)
        job = JOBS[step.job](step)
    contenders = {OURS: job.ours, "PyTorch": job.pytorch, **({_PLAIN: job.plain[0]} if job.plain else {})}
    if step.device == "cpu":
        with host.threads(1):
            times = {who: host.best_times({OURS: work}, 1000, {})[OURS] for who, work in contenders.items()}
    else:
        if job.flashinfer and find_spec("flashinfer"):
            contenders["FlashInfer"] = partial(job.flashinfer, import_module("flashinfer"))
        times = {
            who: import_module("tensorsort_bench.device").device_time(work)
            for who, work in contenders.items()
        }
    targets = [Target("PyTorch", times["PyTorch"] / times[OURS], at_least=1)]
    if job.plain:
        bound = job.plain[1] if step.device == "cuda" else None
        targets.append(Target("a plain sample", times[OURS] / times[_PLAIN], at_most=bound))
    if "FlashInfer" in times:
        targets.append(Target("FlashInfer", times["FlashInfer"] / times[OURS], at_least=1.1))
    if step.device == "cuda" and "H100" in torch.cuda.get_device_name():
        targets += _h100_targets(step, times[OURS])
    yield Result(
        "CPU serving, one thread" if step.device == "cpu" else "CUDA serving", step.name, "µs", times, targets
    )
