"""Measurements, their targets, and their text and JSON forms."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from tensorsort import _files

from tensorsort_bench.workloads import USUAL

Contenders = dict[str, Callable[[], Any]]

OURS = "tensorsort"
TITLES = {"cuda": "CUDA", "vulkan": "Vulkan", "webgpu": "WebGPU", "dask": "Dask"}
MAX_SLOWDOWN_BY_DISTRIBUTION = 3
MAX_SLOWDOWN_BY_LENGTH = 2


@dataclass(frozen=True)
class Target:
    """A ratio within one run. Only one of the bounds is set, or neither for a figure without a target."""

    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.value <= (self.at_most or float("inf"))

    def __str__(self) -> str:
        bound = (
            f" (>= {self.at_least:g})" if self.at_least else f" (<= {self.at_most:g})" if self.at_most else ""
        )
        return f"{self.value:.2f}x {self.name}{bound}" + ("" if self.met else " MISSED")


@dataclass(frozen=True)
class Result:
    section: str
    workload: str
    unit: str
    times: dict[str, float]
    targets: list[Target] = field(default_factory=list)
    distribution: str = USUAL
    curve: dict[int, float] = field(default_factory=dict)  # By length, the best peer's time over ours.

    def with_targets(self, *targets: Target) -> "Result":
        return replace(self, targets=[*self.targets, *targets])

    def __str__(self) -> str:
        name = self.workload + ("" if self.distribution == USUAL else f", {self.distribution}")
        times = ", ".join(f"{who} {figure(time)}" for who, time in self.times.items())
        return f"  {name:30} {'; '.join(map(str, self.targets))}" + (
            f"  | {self.unit}: {times}" if times else ""
        )


def save(path: str, machine: dict[str, str], results: list[Result]) -> None:
    rows = ",\n".join(json.dumps(asdict(result)) for result in results)
    text = f'{{"machine": {json.dumps(machine)}, "results": [\n{rows}\n]}}\n'
    _files.write_whole(path, lambda file: file.write(text.encode()))


def load(path: Path) -> tuple[dict[str, str], list[Result]]:
    saved = json.loads(path.read_text())
    for row in saved["results"]:
        row["targets"] = [Target(**target) for target in row["targets"]]
        row["curve"] = {int(length): ratio for length, ratio in row["curve"].items()}
    return saved["machine"], [Result(**row) for row in saved["results"]]


def summary(results: list[Result]) -> str:
    targets = [target for result in results for target in result.targets if target.at_least or target.at_most]
    return f"{sum(target.met for target in targets)} of {len(targets)} targets met"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def require_equal(equal: bool, what: str) -> None:
    if not equal:
        raise RuntimeError(f"{what} differs from the reference, so it was not timed")


def against_usual(results: Iterable[Result]) -> Iterator[Result]:
    """Take one workload's results, the usual data first. Yield the others, with a target for the slowdown."""
    usual: dict[str, float] = {}
    for result in results:
        base = usual.setdefault(result.section, result.times[OURS])
        if result.distribution != USUAL:
            yield result.with_targets(
                Target("time on usual data", result.times[OURS] / base, at_most=MAX_SLOWDOWN_BY_DISTRIBUTION)
            )


def length_step(section: str, length: int, unit: str, at_length: float, one_longer: float) -> Result:
    times = {str(length): at_length, str(length + 1): one_longer}
    target = Target("time per element", one_longer / at_length, at_most=MAX_SLOWDOWN_BY_LENGTH)
    return Result(section, f"length {length + 1}", unit, times, [target])
