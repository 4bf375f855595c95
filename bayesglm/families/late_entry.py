"""Times to an event among those who survive to some `start`, in any family of such times.

A time is still counted from zero. So survival is 1 up to the start, and a mean or a median is beyond it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..compute.arrays import Array
from .abilities import TimeToEvent
from .general import General
from .proportional_hazards import ProportionalHazards
from .tails import elements, log_survival

LEAST_SURVIVAL = 1e-5  # to the start. Below it, a difference of two restricted means has lost too many digits.
OCTAVES, NODES = 24, 6  # of quadrature in its place, on spans that double from the start onwards
REACH = 1000  # mean waits at the starting hazard, by which nobody is left
MOST_LOG_RATIO, BISECTIONS = 64.0, 48  # of a median to the start; they end within rounding


def hazard(family: General, times: Array, eta: Array, aux: Any) -> Array:
    if isinstance(family, ProportionalHazards):
        return family.hazard(times, eta, aux)
    return np.exp(family.log_density(times, eta, aux) - log_survival(family, times, eta, aux, 1))


def log_survival_since(family: General, start: Any, times: Array, eta: Array, aux: Any) -> Array:
    if not np.any(start):
        return log_survival(family, times, eta, aux, 1)
    at_start = log_survival(family, np.atleast_1d(start), eta, aux, 1)
    return np.minimum(log_survival(family, np.maximum(times, start), eta, aux, 1) - at_start, 0)


def median_since(family: General, start: float, eta: Array, aux: Any) -> Array:
    if isinstance(family, ProportionalHazards):
        return family.given_survival_to(start).median(eta, aux)
    if not start:
        assert isinstance(family, TimeToEvent)
        return family.median(eta, aux)
    wanted = log_survival(family, np.array([start]), eta, aux, 1) - np.log(2)
    low, high = np.zeros(wanted.shape), np.full(wanted.shape, MOST_LOG_RATIO)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        passed = log_survival(family, start * np.exp(middle), eta, aux, 1) < wanted
        low, high = np.where(passed, low, middle), np.where(passed, middle, high)
    return start * np.exp(high)


def restricted_means_since(family: General, start: float, times: Sequence[float], eta: Array, aux: Any) -> Array:
    """E[min(Y, time) | Y > start], with the times on the first axis. An infinite one gives the mean."""
    if isinstance(family, ProportionalHazards):
        return family.given_survival_to(start).restricted_means(times, eta, aux)

    def from_zero(time: float) -> Array:
        assert isinstance(family, TimeToEvent)
        return family.restricted_mean(time, eta, aux) if np.isfinite(time) else family.mean(eta, aux)

    if not start:
        return np.concatenate([from_zero(time) for time in times])
    before, reached = from_zero(start), np.exp(log_survival(family, np.array([start]), eta, aux, 1))

    def from_start(time: float) -> Array:
        if time <= start:
            return np.full(reached.shape, float(time))
        area = (from_zero(time) - before) / np.maximum(reached, LEAST_SURVIVAL)
        if (rare := reached < LEAST_SURVIVAL).any():
            area[rare] = _area(family, start, time, *elements(rare, eta, aux))
        return start + area

    return np.concatenate([from_start(time) for time in times])


def _area(family: General, start: float, time: float, eta: Array, aux: Any) -> Array:
    """Under the survival curve from the start to a time, by Gauss-Legendre quadrature."""
    starts = np.full(len(eta), start)
    span = np.minimum(time - start, REACH / hazard(family, starts, eta, aux))
    edges = np.append(0, 2.0 ** np.arange(-OCTAVES, 1))
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    halves = np.diff(edges)[:, None] / 2
    pairs = zip((edges[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel(), strict=True)
    return span * sum(w * np.exp(log_survival_since(family, starts, start + x * span, eta, aux)) for x, w in pairs)
