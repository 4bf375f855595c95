"""Gamma functions in forms that keep their digits, as a shape grows without limit or far out in a tail."""

from collections.abc import Callable

import numpy as np
from scipy.special import digamma, gammainc, gammaincc, gammaln

from ..compute.arrays import Array

# Above this shape, differences of log gammas cancel and Stirling's series is exact to rounding.
# The default prior reaches shapes of 1e10 and more when the counts are Poisson.
STIRLING = 1e4
SUBTRACTED_UP_TO = 0.9  # A complement of less than this loses at most one digit.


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


def gamma_tails(shape: Array, x: Array) -> tuple[Array, Array]:
    """P(shape, x) and its complement. Each is slow, so the second is worked out only where 1 − P would lose digits."""
    shape, x = np.broadcast_arrays(shape, x)
    below = gammainc(shape, x)
    above, small = 1 - below, below > SUBTRACTED_UP_TO
    above[small] = gammaincc(shape[small], x[small])
    return below, above


def by_count(function: Callable[[Array, Array], Array], y: Array, r: Array) -> Array:
    """Evaluate a costly function once for each distinct count, when many draws of r share the counts."""
    if np.ndim(y) != 1 or np.shape(r)[-1:] != (1,):
        return function(y, r)
    counts, position = np.unique(y, return_inverse=True)
    return function(counts, r)[..., position]


def trigamma(x: Array) -> Array:
    """To about 1e-8, by its series at x + 6. SciPy's `polygamma` goes through the zeta function, and is far slower."""
    t = 1 / (x + 6)
    series = t * (1 + t / 2 + t * t * (1 / 6 - t * t * (1 / 30 - t * t / 42)))
    return series + sum(1 / (x + k) ** 2 for k in range(6))
