"""The probability that a response lies between two bounds, to full relative precision however small it is.

A family gives the logs of its two tails. Where a tail has underflowed, it is found from the density instead. So far
out, a density falls almost exponentially, in y or in log y. So the tail is its value at the bound times an integral
that Gauss-Laguerre quadrature gets right, or for counts, times a short sum.
"""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from ..compute.arrays import Array
from ..compute.record import Record
from .general import General
from .hazard import HazardFamily

NODES, WEIGHTS = np.polynomial.laguerre.laggauss(24)
SLOPE_STEP = 1e-6  # relative to the bound. The slope only places the nodes, so it need not be precise.
COUNTS_SUMMED = 64  # The rest are taken to fall off as the last two do.
MOST_ASINH, BISECTIONS = 700.0, 62  # They cover every float, and end within rounding.


def log_between(family: General, lower: Array, upper: Array, eta: Array, aux: Any, given: Any) -> Array:
    """log P(lower ≤ Y ≤ upper), from whichever tail is the smaller."""
    if np.isposinf(upper).all():
        return log_survival(family, lower - family.discrete, eta, aux, given)
    below_upper, above_upper = log_tails(family, upper, eta, aux, given)
    if np.isneginf(lower).all():
        return below_upper
    below_lower, above_lower = log_tails(family, lower - family.discrete, eta, aux, given)
    from_above = above_lower < below_upper
    larger, smaller = np.where(from_above, above_lower, below_upper), np.where(from_above, above_upper, below_lower)
    return np.where(np.isneginf(larger), larger, larger + np.log1p(-np.exp(smaller - larger)))


def log_survival(family: General, y: Array, eta: Array, aux: Any, given: Any) -> Array:
    """log P(Y > y)."""
    if isinstance(family, HazardFamily):
        return -family.cumulative_hazard(y, eta, aux)
    return log_tails(family, y, eta, aux, given)[1]


def log_tails(family: General, y: Array, eta: Array, aux: Any, given: Any) -> tuple[Array, Array]:
    """log P(Y ≤ y) and log P(Y > y), for any y."""
    tails = family.log_tails(np.where(np.isfinite(y), y, 1), eta, aux, given)
    below, above = (
        np.where(np.isfinite(y), tail, np.where(side * y > 0, -np.inf, 0))
        for tail, side in zip(tails, (-1, 1), strict=True)
    )
    for tail, side in ((below, -1), (above, 1)):
        first = y + (family.discrete and side > 0)
        inside = np.isfinite(y) & family.in_support(first, given.trials if isinstance(given, Record) else given)
        if (lost := inside & (tail < np.log(family.distribution.least_tail))).any():
            tail[lost] = _from_the_density(family, side, *elements(lost, first, eta, aux, given))
    return below, above


def elements(where: Array, *arguments: Any) -> list[Any]:
    """The arguments of a family's method at just some draws and rows, as if those were the rows of one draw."""

    def of(values: Any) -> Any:
        if isinstance(values, tuple):
            return Record(*map(of, values)) if isinstance(values, Record) else tuple(map(of, values))
        return np.broadcast_to(values, where.shape)[where]

    return list(map(of, arguments))


def _from_the_density(family: General, side: int, y: Array, eta: Array, aux: Any, given: Any) -> Array:
    """The log of the tail that starts at y, and runs to one side."""
    trials = given.trials if isinstance(given, Record) else given

    def log_density(at: Array) -> Array:
        possible = family.in_support(at, trials)
        return np.where(possible, family.log_density(np.where(possible, at, y), eta, aux, given), -np.inf)

    if family.discrete:
        terms = np.array([log_density(y + side * k) for k in range(COUNTS_SUMMED)])
        ratio = np.exp(np.nan_to_num(terms[-1] - terms[-2], nan=-np.inf))
        terms[-1] -= np.log1p(-np.where(ratio < 1, ratio, 0))
        return logsumexp(terms, axis=0)

    logged = side < 0 and not family.in_support(np.array(-1.0))

    def beyond(distance: Array) -> Array:
        return log_density(y * np.exp(-distance)) + np.log(y) - distance if logged else log_density(y + side * distance)

    step = SLOPE_STEP * (np.ones(len(y)) if logged else np.maximum(np.abs(y), np.abs(family.link.inverse(eta))))
    rate = (beyond(0 * step) - beyond(step)) / step
    at_nodes = [np.log(weight) + node + beyond(node / rate) for node, weight in zip(NODES, WEIGHTS, strict=True)]
    return np.where(rate > 0, logsumexp(at_nodes, axis=0) - np.log(rate), -np.inf)


def random_between(family: General, rng: np.random.Generator, lower: Array, upper: Array, *arguments: Any) -> Array:
    """Draws given that they lie within the bounds, by bisection on the probability from the lower one."""
    wanted = np.log(rng.random(len(lower))) + log_between(family, lower, upper, *arguments)
    low, high = np.clip(np.arcsinh([lower - family.discrete, upper]), -MOST_ASINH, MOST_ASINH)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        y = np.floor(np.sinh(middle)) if family.discrete else np.sinh(middle)
        enough = log_between(family, lower, y, *arguments) >= wanted
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return np.clip(np.round(np.sinh(high)) if family.discrete else np.sinh(high), lower, upper)
