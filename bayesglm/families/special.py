"""Ratios of gamma functions that keep their digits as a shape grows without limit."""

from collections.abc import Callable

import numpy as np
from scipy.special import digamma, gammaln

from ..compute.arrays import Array

# Above this shape, differences of log gammas cancel and Stirling's series is exact to rounding.
# The default prior reaches shapes of 1e10 and more when the counts are Poisson.
STIRLING = 1e4


def log_rising(y: Array, r: Array) -> Array:
    """log(Γ(y + r) / (Γ(r) rʸ))."""
    exact = gammaln(y + r) - gammaln(r) - y * np.log(r)
    if np.all(r < STIRLING):
        return exact
    series = (y + r - 0.5) * np.log1p(y / r) - y + (1 / (y + r) - 1 / r) / 12
    return np.where(r < STIRLING, exact, series)


def log_rising_slope(y: Array, r: Array) -> Array:
    """Its derivative in log r."""
    exact = r * (digamma(y + r) - digamma(r)) - y
    if np.all(r < STIRLING):
        return exact
    series = r * np.log1p(y / r) - y + 0.5 * y / (y + r) + (1 / r - r / (y + r) ** 2) / 12
    return np.where(r < STIRLING, exact, series)


def by_count(function: Callable[[Array, Array], Array], y: Array, r: Array) -> Array:
    """Evaluate a costly function once for each distinct count, when many draws of r share the counts."""
    if np.ndim(y) != 1 or np.shape(r)[-1:] != (1,):
        return function(y, r)
    counts, position = np.unique(y, return_inverse=True)
    return function(counts, r)[..., position]
