"""The rows for what an inference server does in each step, besides the model."""

from dataclasses import dataclass

VOCABULARY = 151_936


@dataclass(frozen=True)
class Step:
    job: str  # A key of `serving.JOBS`.
    device: str
    rows: int
    logits: str = "normal"  # Or "peaked", or "bfloat16", which are normal too.
    # In µs on an H100: the best of FlashInfer 0.7.8, SGLang 1.0.1 and DeepSelect, and a further goal.
    specialist: float | None = None
    goal: float | None = None

    @property
    def name(self) -> str:
        rows = f"{self.rows:,} row{'s' * (self.rows > 1)}"
        return f"{self.job}, {rows}" + f", {self.logits}" * (self.logits != "normal")


_BATCHES, _TOKENS = (1, 32, 256), (1, 4096, 16_384)
_NONE = (None,) * 3
# For each of _BATCHES: the specialists' times, and the goals.
_SAMPLING: dict[str, tuple[tuple[float | None, ...], ...]] = {
    "no filter": ((33, 34, 71), (12, None, None)),
    "top-p": ((32, 65, 296), (20, 40, 105)),
    "top-k and top-p": ((27, 51, 174), (15, 28, 75)),
    "temperature by row": (_NONE, _NONE),
    "top-p by row": (_NONE, _NONE),
    "parameters by row": (_NONE, _NONE),
    "mixed parameters": (_NONE, _NONE),
    "seed, mask and top 20": (_NONE, _NONE),
    "8 draws": (_NONE, _NONE),
}
# By the number of rows, the specialists' times.
_OTHERS: dict[str, dict[int, float | None]] = {
    "filter_logits": {1: None, 32: None, 256: 322},
    "penalize": dict.fromkeys(_BATCHES),
    "top 50 of 151,936": {1: 8.6, 8: 11.1, 64: 26.6, 256: 69.2},
    "top 1,024 of 151,936": {1: 9.7, 8: 13.0},
    "top 2,048 of 65,536": {1: 8.4, 64: 25.9},
    "top 1,024 of 262,144": {256: 114},
    "indices of a window's top 2048": dict.fromkeys(_BATCHES),
    "softmax router": dict(zip(_TOKENS, (4.5, 8.0, 14.1), strict=True)),
    "grouped sigmoid router": dict(zip(_TOKENS, (4.6, 8.4, 17.8), strict=True)),
    "padded group_by": dict(zip(_TOKENS, (4.2, 27.3, 91), strict=True)),
}
# For filter_logits, 1.5 times the memory floor.
_GOALS = {("filter_logits", 256): 156, ("padded group_by", 16_384): 20}

CUDA_STEPS = [
    *(
        Step(job, "cuda", rows, logits, specialist, goal)
        for job, (specialists, goals) in _SAMPLING.items()
        for rows, specialist, goal in zip(_BATCHES, specialists, goals, strict=True)
        for logits in ("normal", "peaked")
    ),
    *(Step(job, "cuda", rows, "bfloat16") for job in ("top-p", "top-k and top-p") for rows in _BATCHES),
    *(
        Step(job, "cuda", rows, specialist=specialist, goal=_GOALS.get((job, rows)))
        for job, specialists in _OTHERS.items()
        for rows, specialist in specialists.items()
    ),
]
CPU_STEPS = [
    *(
        Step(job, "cpu", rows, logits)
        for job in ("top-p", "parameters by row", "seed, mask and top 20", "8 draws")
        for rows in (1, 32)
        for logits in ("normal", "peaked")
    ),
    *(Step(job, "cpu", rows) for job in ("penalize", "indices of a window's top 2048") for rows in (1, 32)),
    *(Step(job, "cpu", 4096) for job in ("softmax router", "grouped sigmoid router", "padded group_by")),
]
