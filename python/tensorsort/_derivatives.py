"""The derivative of each operation that values flow through, for PyTorch and JAX alike.

Once its indices are known, an operation is linear in the values. `linear_map` names that map, from the first
input to the first result, and each framework supplies the maps in its own operations. An operation that does
not return the indices it needs is first `rewritten` with one that does. The few that are not linear have
`formulas` instead, which the framework differentiates itself.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from tensorsort._operations import OPERATIONS, UNSET

_SUM, _MAX = 0, 2
_SIGMOID = 1
_FAR = 1e30  # Stands for infinity in the formulas, whose derivatives would otherwise be NaN.


class Framework(Protocol):
    xp: Any  # `torch` or `jax.numpy`

    def run(self, name: str, inputs: Sequence[Any], options: Sequence[Any], check: bool = False) -> list[Any]:
        """Call an operation. Its indices are checked only with `check`, and if the caller's are."""

    def detached(self, x: Any) -> Any: ...

    def as_integers(self, x: Any) -> Any:
        """Convert to the type that the framework indexes with."""

    def widened(self, x: Any) -> Any:
        """Convert floats to a type that the framework has all kernels for."""

    def at_least_float32(self, x: Any) -> Any: ...

    def apply(self, linear: "LinearMap", x: Any) -> Any: ...

    def log_softmax(self, x: Any) -> Any:
        """Along the last axis."""

    def log_sigmoid(self, x: Any) -> Any: ...

    def positions(self, count: Any, beside: Any) -> Any:
        """Return 0, 1, 2, ... on the device of `beside`."""


class Gather(NamedTuple):
    """The elements at `indices` along an axis, or zero where `valid` is false. The other axes broadcast."""

    axis: int | None  # None flattens the input.
    repeats: bool  # Whether an index may be in a row twice.
    indices: Any
    valid: Any = None


class Blend(NamedTuple):
    """Weighted sums of two elements of each row, with the sums' axis first.

    The input's axes are put in `order`, and the last few become one row. `indices` and `weights` have the
    other axes, and then the lower elements of all sums, followed by the upper ones.
    """

    order: tuple[int, ...]
    indices: Any
    weights: Any


class Mask(NamedTuple):
    valid: Any


class Scale(NamedTuple):
    factors: Any


class CumulativeSum(NamedTuple):
    axis: int | None
    exclusive: bool


class DiagEmbed(NamedTuple):
    k: int


class Diagonal(NamedTuple):
    k: int
    axis1: int
    axis2: int


LinearMap = Gather | Blend | Mask | Scale | CumulativeSum | DiagEmbed | Diagonal


def rewritten(
    framework: Framework, name: str, inputs: Sequence[Any], options: Sequence[Any]
) -> list[Any] | None:
    """Return the results by way of other operations, or None if this one has a linear map."""
    if name == "sort":
        return framework.run("sort_with_indices", inputs, (*options, 0))[:1]
    if name == "unique" and not options[0]:
        values, _, *others = framework.run(name, inputs, (True, *options[1:]))
        return [values, *others]
    if name == "quantile" and not OPERATIONS[name].named(options)["return_weight"]:
        operation = OPERATIONS[name]
        neighbors = operation.changed(options, return_lower=True, return_upper=True, return_weight=True)
        results = framework.run(name, inputs, neighbors)
        return [results[number] for number in operation.wanted(options)]
    if name in ("sort_keys", "sort_pairs"):
        *moved, count = inputs
        keys = framework.detached(inputs[0])
        positions = framework.positions(math.prod(keys.shape), keys)
        _, order = framework.run("sort_pairs", (keys, positions, count), options, check=True)
        if count is not None:
            order = framework.xp.where(positions < framework.as_integers(count).reshape(()), order, positions)
        taken = [framework.run("take_along_axis", (x, order), (UNSET,))[0] for x in moved]
        return [one if x.ndim else one.reshape(()) for x, one in zip(moved, taken, strict=True)]
    return None


def linear_map(
    framework: Framework, name: str, inputs: Sequence[Any], options: Sequence[Any], results: Sequence[Any]
) -> LinearMap:
    x, named = inputs[0], OPERATIONS[name].named(options)
    axis = None if x.ndim == 0 or named.get("axis", UNSET) == UNSET else named["axis"] % x.ndim

    def gather(indices: Any, repeats: bool = False, may_miss: bool = False, wraps: bool = False) -> Gather:
        """With `may_miss`, an index may be out of range. With `wraps`, a negative one counts from the end."""
        indices = framework.as_integers(indices)
        if axis is None:
            indices = indices.reshape(-1)
        elif indices.ndim < x.ndim:
            indices = indices.reshape((*indices.shape[:axis], 1, *indices.shape[axis:]))
        if not may_miss:
            return Gather(axis, repeats, indices)
        length = math.prod(x.shape) if axis is None else x.shape[axis]
        if wraps:
            indices = framework.xp.where(indices < 0, indices + length, indices)
        valid = (indices >= 0) & (indices < length)
        return Gather(axis, True, indices * valid, valid)

    if name in ("sort_with_indices", "segmented_sort"):
        return gather(results[1])
    if name == "kthvalue":
        return gather(results[1], repeats=any(ranks is not None for ranks in inputs[1:]))
    if name == "quantile":
        return _blend(framework, x, OPERATIONS[name].axes(options), *results[1:])
    if name == "topk":
        return gather(results[1], may_miss=any(other is not None for other in inputs[1:]))
    if name == "unique":
        return gather(results[1], repeats=named["size"] != UNSET)
    if name == "take_along_axis":
        return gather(inputs[1], may_miss=True, wraps="uint" not in str(inputs[1].dtype))
    if name == "filter_logits":
        return Mask(framework.widened(results[0]) > -math.inf)
    if name == "penalize":
        # What the repetition penalty makes of +1 or -1 is its factor for logits of that sign.
        wide = framework.detached(framework.at_least_float32(x))
        ones = framework.xp.ones_like(wide)
        signs = framework.xp.where(wide > 0, ones, -ones)
        _, history, repetition, *_ = (one if one is None else framework.detached(one) for one in inputs)
        (scaled,) = framework.run(name, (signs, history, repetition, None, None), (options[0], 0.0, 0.0))
        return Scale(scaled * signs)
    if name == "scan" and named["op"] == _SUM:
        return CumulativeSum(axis, bool(named["exclusive"]))
    if name == "scan":
        places = _last_changes(framework, results[0], axis) - int(named["exclusive"])
        return gather(places, repeats=True, may_miss=bool(named["exclusive"]))
    if name == "diag_embed" or (name == "diag" and x.ndim == 1):
        return DiagEmbed(named["k"])
    if name in ("diag", "diagonal"):
        return Diagonal(named["k"], named.get("axis1", 0) % x.ndim, named.get("axis2", 1) % x.ndim)
    raise NotImplementedError(f"{name} has no derivative")


def _blend(framework: Framework, x: Any, axes: list[int], lower: Any, upper: Any, weight: Any) -> Blend:
    """A row that has no quantile has indices of -1, and passes on no derivative."""
    xp = framework.xp
    reduced = range(x.ndim) if axes == [UNSET] or x.ndim == 0 else [axis % x.ndim for axis in axes]
    kept = [axis for axis in range(x.ndim) if axis not in reduced]
    rows = [x.shape[axis] for axis in kept]

    def side_by_side(*sides: Any) -> Any:
        sums = math.prod(lower.shape) // max(math.prod(rows), 1)
        return xp.moveaxis(xp.concatenate([side.reshape((sums, *rows)) for side in sides]), (0,), (-1,))

    indices, weight = framework.as_integers(side_by_side(lower, upper)), framework.at_least_float32(weight)
    weights = xp.where(indices >= 0, side_by_side(1 - weight, weight), 0)
    return Blend((*kept, *reduced), indices * (indices >= 0), framework.detached(weights))


def blended(xp: Any, linear: Blend, x: Any, take: Any) -> Any:
    """Apply the map. `take(rows, indices, axis)` is the framework's `take_along_axis`."""
    order, indices, weights = linear
    moved = xp.moveaxis(x, order, tuple(range(x.ndim)))
    rows = moved.reshape((*indices.shape[:-1], math.prod(moved.shape[indices.ndim - 1 :])))
    terms, sums = take(rows, indices, indices.ndim - 1) * weights, indices.shape[-1] // 2
    return xp.moveaxis(terms[..., :sums] + terms[..., sums:], (-1,), (0,))


NONLINEAR = ("route_experts", "sample_with_logprobs")


def formulas(
    framework: Framework, name: str, x: Any, options: Sequence[Any], results: Sequence[Any]
) -> dict[int, Any]:
    """Return the float results of a `NONLINEAR` operation by number, as functions of its first input."""
    xp, last = framework.xp, x.ndim - 1
    x = framework.at_least_float32(x)
    x = xp.where(xp.isfinite(x), x, xp.where(x > 0, _FAR, -_FAR))

    def take(source: Any, indices: Any, valid: Any = None) -> Any:
        indices = framework.as_integers(indices)
        return framework.apply(
            Gather(last, True, indices if valid is None else indices * valid, valid), source
        )

    if name == "sample_with_logprobs":
        logprobs = framework.log_softmax(x)

        def at(tokens: Any, exact: Any) -> Any:
            shape = exact.shape if exact.ndim == x.ndim else (*exact.shape, 1)
            return take(logprobs, tokens.reshape(shape), xp.isfinite(exact).reshape(shape)).reshape(
                exact.shape
            )

        return {1: at(results[0], results[1]), 4: at(results[3], results[4])}
    named, experts = OPERATIONS[name].named(options), results[1]
    if named["score"] == _SIGMOID:
        logs = framework.log_sigmoid(take(x, experts))
    else:
        logs = take(x if named["renormalize"] else framework.log_softmax(x), experts)
    return {0: xp.exp(framework.log_softmax(logs) if named["renormalize"] else logs) * named["scale"]}


def _last_changes(framework: Framework, extremes: Any, axis: int | None) -> Any:
    """A running minimum or maximum is the element at which it last changed."""
    xp = framework.xp
    wide = framework.widened(extremes)
    rows = wide.reshape(-1) if axis is None else xp.swapaxes(wide, axis, -1)
    earlier = xp.roll(rows, 1, -1)
    changes = (rows != earlier) & ~xp.isnan(earlier)
    (places,) = framework.run(
        "scan", (changes * framework.positions(rows.shape[-1], rows),), (-1, _MAX, False, 0)
    )
    return xp.swapaxes(places, -1, axis or 0)
