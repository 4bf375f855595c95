"""How a column's values follow from normal latent values.

A column of many values is first taken to be normal, given the other columns, either as it is or after a root or a log.
If its residuals refute that, it is an unknown rising function of a normal value (Kowal and Wu 2025). That gives it any
skew and ties, but learns less about a tail in which most values are missing. For a column of a few ordered values the
function is a staircase, which makes an ordered probit model.

A column of unordered labels has a latent value for each, and takes the label of the greatest.

Latent values are shaped (..., units, width).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from ..compute.arrays import Array

POWERS = (1.0, 0.5, 0.0)
NOT_NORMAL = 13.8  # which chi-squared on two degrees of freedom passes once in a thousand times
MOST_RANGES = 2  # of the observed values, by which an imputation may pass them
ROUNDING = 1e-12
TAIL_SHARE = 0.2  # of the observed values, over which the function's slope at each end is measured
TAIL_POINTS = np.linspace(0, 4, 33)[1:]  # in units of the room, of which tanh(4) leaves under a thousandth
LEAST_MASS = 1e-300  # beyond a bound, so that a normal quantile is finite

type Function = Callable[[Array], Array]


class Scale(Protocol):
    @property
    def width(self) -> int: ...

    def latent(self, values: Array, z: Array, mean: Array, rng: np.random.Generator) -> Array:
        """Draw latent values that give these values. `z` are the last that were drawn."""

    def function(self, z: Array, values: Array, observed: Array) -> tuple[Function, Array]:
        """Return what gives the value of any latent values, and those at which it gives the units' own `values`."""


@dataclass(frozen=True)
class Steps:
    """A column that can take only the values that were observed."""

    width = 1

    def latent(self, values: Array, z: Array, mean: Array, rng: np.random.Generator) -> Array:
        """The thresholds are those that cut a simulated sample into classes of the same sizes as these."""
        _, classes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        centre = mean[:, 0]
        simulated, ends = np.sort(centre + rng.standard_normal(len(centre))), np.cumsum(sizes)[:-1]
        thresholds = np.concatenate([[-np.inf], (simulated[ends - 1] + simulated[ends]) / 2, [np.inf]])
        return truncated_normal(centre, thresholds[classes], thresholds[classes + 1], rng)[:, None]

    def function(self, z: Array, values: Array, observed: Array) -> tuple[Function, Array]:
        latent, ordered = np.sort(z[:, 0]), np.sort(values)
        return lambda new: ordered[np.searchsorted((latent[1:] + latent[:-1]) / 2, new[..., 0])], z


@dataclass(frozen=True)
class Curve(Steps):
    """A column that can also take values between the observed ones, and some way beyond them.

    Beyond them its `power` goes on straight, and then bends to stay within the limits.
    """

    limits: tuple[float, float]
    is_whole: bool
    power: float = 1.0  # where 0 stands for the log
    is_normal: bool = True  # whether that power of it is

    def powered(self, values: Array) -> Array:
        return np.log(values) if self.power == 0 else np.asarray(values, float) ** self.power

    def with_likeliest_power(self, values: Array, residuals: Function) -> "Curve":
        """By Box and Cox's (1964) profile likelihood. `residuals` are those of the regression on the other columns."""
        if self.limits[0] < 0 or values.min() <= 0:
            return self

        def deviance(curve: Curve) -> float:
            mean_log_slope = np.log(curve.power or 1) + (curve.power - 1) * np.log(values).mean()
            return float(np.log(residuals(curve.powered(values)).std()) - mean_log_slope)

        return min((replace(self, power=power) for power in POWERS), key=deviance)

    def tested(self, residuals: Array) -> "Curve":
        """By Jarque and Bera's statistic, from the skewness and the kurtosis."""
        standard = (residuals - residuals.mean()) / residuals.std()
        statistic = residuals.size * (np.mean(standard**3) ** 2 / 6 + (np.mean(standard**4) - 3) ** 2 / 24)
        return replace(self, is_normal=False) if statistic > NOT_NORMAL else self

    def latent(self, values: Array, z: Array, mean: Array, rng: np.random.Generator) -> Array:
        if not self.is_normal:
            return super().latent(values, z, mean, rng)
        powered = self.powered(values)[:, None]
        return (powered - powered.mean()) / powered.std() * (z.std() or 1)

    def function(self, z: Array, values: Array, observed: Array) -> tuple[Function, Array]:
        latent, known = np.sort(z[observed, 0]), np.sort(self.powered(values[observed]))
        least, most = self.powered(np.array(self.limits))
        outer, span = max(int(TAIL_SHARE * len(known)), 2), MOST_RANGES * np.ptp(known)
        lower = _tail(latent[outer::-1], known[outer::-1], max(least - known[0], -span))
        upper = _tail(latent[-outer - 1 :], known[-outer - 1 :], min(most - known[-1], span))
        latent, known = np.hstack([lower[:, ::-1], [latent, known], upper])

        def value(new: Array) -> Array:
            powered = np.interp(new[..., 0], latent, known)
            between = np.clip(np.exp(powered) if self.power == 0 else powered ** (1 / self.power), *self.limits)
            return np.round(between) if self.is_whole else between

        is_there = np.isclose(value(z), values, rtol=ROUNDING, atol=0)[:, None]
        return value, np.where(is_there | observed[:, None], z, np.interp(self.powered(values), known, latent)[:, None])


def _tail(latent: Array, known: Array, room: float) -> Array:
    """Points that continue some others outwards from the last. `room` has the sign of that direction."""
    slope = known.std() / latent.std()
    if not room or not slope:
        return np.zeros((2, 0))
    return np.array([latent[-1] + room / slope * TAIL_POINTS, known[-1] + room * np.tanh(TAIL_POINTS)])


@dataclass(frozen=True)
class Labels:
    """Its values are codes, each of which occurs."""

    codes: Array

    @property
    def width(self) -> int:
        return len(self.codes)

    def latent(self, values: Array, z: Array, mean: Array, rng: np.random.Generator) -> Array:
        is_chosen = values[:, None] == self.codes
        best_other = np.where(is_chosen, -np.inf, z).max(axis=1)
        chosen = truncated_normal(mean[is_chosen], best_other, np.inf, rng)[:, None]
        return np.where(is_chosen, chosen, truncated_normal(mean, -np.inf, chosen, rng))

    def function(self, z: Array, values: Array, observed: Array) -> tuple[Function, Array]:
        return lambda new: self.codes[new.argmax(axis=-1)], z


def truncated_normal(mean: Array, lower: Array | float, upper: Array | float, rng: np.random.Generator) -> Array:
    """With an sd of 1. An interval above the mean is mirrored, since only the lower tail keeps its digits."""
    side = np.where(lower > mean, -1, 1)
    first, second = ndtr(side * (lower - mean)), ndtr(side * (upper - mean))
    mass = np.maximum(first + rng.random(mean.shape) * (second - first), LEAST_MASS)
    return np.clip(mean + side * ndtri(mass), lower, upper)
