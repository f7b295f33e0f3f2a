"""Realistic data, made by applying what models do to standard normal numbers.

A recipe is text, such as "tanh 5, add_to_some 0.5 -10000": steps with their parameters, applied in order. It
runs on NumPy arrays, or on PyTorch tensors so that a GPU can make its own data.
"""

import math
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

import ml_dtypes
import numpy as np


class Maker:
    """The steps. Each takes float64 rows and its parameters, and returns new rows."""

    def __init__(self, xp: Any, shape: tuple[int, int], seed: int, **placement: Any) -> None:
        """`xp` is `numpy` or `torch`, for which `placement` names the device."""
        self._xp, self._length = xp, shape[1]
        self._columns = xp.arange(shape[1], dtype=xp.float64, **placement)
        self._normal: Callable[[], Any]
        self._uniform: Callable[[], Any]
        if xp is np:
            generator = np.random.default_rng(seed)
            self._normal = partial(generator.standard_normal, shape)
            self._uniform = partial(generator.random, shape)
        else:
            generator = xp.Generator(**placement).manual_seed(seed)
            self._normal = partial(xp.randn, shape, generator=generator, dtype=xp.float64, **placement)
            self._uniform = partial(xp.rand, shape, generator=generator, dtype=xp.float64, **placement)

    def make(self, recipe: str, dtype: str) -> Any:
        x = self._normal()
        with np.errstate(all="ignore"):
            for step in filter(None, recipe.split(", ")):
                name, *parameters = step.split()
                x = getattr(self, name)(x, *map(float, parameters))
            return self._as_type(x, dtype)

    def _as_type(self, x: Any, dtype: str) -> Any:
        """Integers saturate, and NaN becomes 0."""
        xp = self._xp
        if "int" in dtype:
            limits = np.iinfo(dtype)
            x = xp.clip(xp.nan_to_num(xp.round(x)), float(limits.min), math.nextafter(limits.max + 1, 0))
        return x.astype(getattr(ml_dtypes, dtype, dtype)) if xp is np else x.to(getattr(xp, dtype))

    def scale(self, x: Any, factor: float) -> Any:
        return x * factor

    def offset(self, x: Any, amount: float) -> Any:
        return x + amount

    def tanh(self, x: Any, gain: float) -> Any:
        return self._xp.tanh(gain * x)

    def sigmoid(self, x: Any, gain: float) -> Any:
        return 1 / (1 + self._xp.exp(-gain * x))

    def exp(self, x: Any, gain: float) -> Any:
        return self._xp.exp(gain * x)

    def softmax(self, x: Any, gain: float) -> Any:
        masses = self._xp.exp(gain * (x - self._xp.amax(self._xp.nan_to_num(x), -1)[:, None]))
        return masses / self._xp.nansum(masses, -1)[:, None]

    def relu(self, x: Any) -> Any:
        return self._xp.where(x < 0, 0.0, x)

    def grid(self, x: Any, steps_per_unit: float) -> Any:
        """Rounding keeps the sign of a zero."""
        return self._xp.round(x * steps_per_unit) / steps_per_unit

    def prune(self, x: Any, share: float) -> Any:
        """Multiplying by a mask gives both -0.0 and +0.0."""
        return x * (self._uniform() >= share)

    def add_to_some(self, x: Any, share: float, amount: float) -> Any:
        return self._xp.where(self._uniform() < share, x + amount, x)

    def add_to_tail(self, x: Any, share: float, amount: float) -> Any:
        """As an attention mask over padding."""
        return self._xp.where(self._columns >= (1 - share) * self._length, x + amount, x)

    def nans(self, x: Any, share: float) -> Any:
        return self._xp.where(self._uniform() < share, math.nan, x)

    def clusters(self, x: Any, count: float, distance: float) -> Any:
        return x + distance * (self._xp.floor(self._uniform() * count) - (count - 1) / 2)

    def classes(self, x: Any, count: float, distance: float) -> Any:
        """Each stretch of columns has an offset of its own."""
        return x + distance * self._xp.sin(1 + 5 * self._xp.floor(self._columns * count / self._length))

    def ramp(self, x: Any, slope: float) -> Any:
        """Nearly in order, or nearly reversed."""
        return x + slope * self._columns

    def sawtooth(self, x: Any, period: float, slope: float) -> Any:
        return x + slope * (self._columns % period)


def _magnitude(low: float, high: float) -> Callable[[Random], float]:
    return lambda random: math.exp(random.uniform(math.log(low), math.log(high)))


def _signed(draw: Callable[[Random], float]) -> Callable[[Random], float]:
    return lambda random: random.choice((-1, 1)) * draw(random)


def _one_of(*choices: float) -> Callable[[Random], float]:
    return lambda random: random.choice(choices)


_SHARE = _one_of(0.001, 0.01, 0.1, 0.2, 0.5, 0.5, 0.9, 0.99)
_MASK = _one_of(-1e4, -1e9, -math.inf)
_PARAMETERS: dict[str, list[Callable[[Random], float]]] = {
    "scale": [_magnitude(1e-6, 1e6)],
    "offset": [_signed(_magnitude(0.1, 1e6))],
    "tanh": [_magnitude(0.5, 20)],
    "sigmoid": [_magnitude(0.5, 20)],
    "exp": [_magnitude(0.5, 10)],
    "softmax": [_magnitude(0.5, 30)],
    "relu": [],
    "grid": [_one_of(1, 1, 2, 4, 16, 32, 127, 1000)],
    "prune": [_SHARE],
    "add_to_some": [_SHARE, _MASK],
    "add_to_tail": [_SHARE, _MASK],
    "nans": [_SHARE],
    "clusters": [_one_of(2, 2, 3, 8, 50), _magnitude(5, 1e6)],
    "classes": [_one_of(2, 4, 10, 100), _magnitude(1, 1e4)],
    "ramp": [_signed(_magnitude(0.01, 10))],
    "sawtooth": [_one_of(2, 7, 16, 100, 1024, 5000), _signed(_magnitude(0.1, 100))],
}


def draw_recipe(random: Random, dtype: str) -> str:
    """One to three steps. For integers, a last one spreads the numbers over some of the type's bits."""
    names = random.sample(sorted(_PARAMETERS), random.choice((1, 1, 2, 2, 3)))
    steps = [" ".join([name, *(f"{draw(random):.3g}" for draw in _PARAMETERS[name])]) for name in names]
    if "int" in dtype:
        bits = np.iinfo(dtype).bits
        steps.append(f"scale {2 ** random.uniform(1, bits - 4):.3g}")
        steps += [f"offset {2.0 ** (bits - 1):.3g}"] * (dtype.startswith("u") and random.random() < 0.5)
    return ", ".join(steps)
