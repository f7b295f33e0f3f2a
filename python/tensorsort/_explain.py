"""explain."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from tensorsort import _native
from tensorsort._libraries.base import CPU, CUDA

_METHOD, _LAUNCH = 0, 1


class Launch(NamedTuple):
    """A kernel launch or a shader dispatch."""

    kernel: str
    groups: int
    threads: int


class Step(NamedTuple):
    """One primitive, such as "sort_rows", with the method that it chose."""

    primitive: str
    method: str
    launches: list[Launch]


class Explanation(NamedTuple):
    """How a call would run. `workspace` is the device memory that it needs beside its arrays, in bytes."""

    operation: str
    backend: str
    steps: list[Step]
    workspace: int

    @property
    def method(self) -> str:
        """The methods of all steps, in order."""
        return " + ".join(step.method for step in self.steps)

    @property
    def launches(self) -> list[Launch]:
        return [launch for step in self.steps for launch in step.launches]

    def __str__(self) -> str:
        lines = [f"{self.operation} on {self.backend}, with {self.workspace:,} bytes of workspace"]
        for step in self.steps:
            lines.append(f"  {step.primitive}: {step.method}")
            lines += (f"    {one.kernel}: {one.groups:,} x {one.threads} threads" for one in step.launches)
        return "\n".join(lines)


class _Explained(BaseException):
    """Leaves the function before it can use results that were never written."""


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Return how `function(*args, **kwargs)` would run, for a function of tensorsort.

    The arguments are checked as for the call itself, but nothing runs or is written. So it cannot show a
    fallback that only the data would cause.
    """
    found: list[Explanation] = []

    def record(name: str, backend: str | None, device: int, events: list[Any], workspace: int) -> NoReturn:
        steps: list[Step] = []
        for kind, primitive, *fields in events:
            if kind == _METHOD:
                steps.append(Step(primitive, fields[0], []))
            elif kind == _LAUNCH:
                steps[-1].launches.append(Launch(*fields))
        found.append(
            Explanation(name, backend or {CPU: "cpu", CUDA: "cuda"}.get(device, "hip"), steps, workspace)
        )
        raise _Explained

    _native.set_explainer(record)
    try:
        function(*args, **kwargs)
    except _Explained:
        return found[0]
    finally:
        _native.set_explainer(None)
    raise TypeError(
        "explain takes a function of tensorsort, and arrays that are neither lazy, traced nor sharded"
    )
