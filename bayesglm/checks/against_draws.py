"""The rows of `fit.check()` that test the draws themselves.

If a density p vanishes at the edges of its support, integration by parts gives Stein's identities: for any coordinate
z and any constant m,

    E[∂log p/∂z] = 0    and    E[(z − m) ∂log p/∂z] = −1.

They hold exactly whatever the posterior's shape, so they need no reference sampler. Shifted draws break the first, and
draws that are too narrow or too wide break the second. Each average is judged against its Monte Carlo error.
"""

import numpy as np
from scipy.special import ndtri

from ..compute.arrays import Array
from ..samplers.base import Target
from ..samplers.coordinates.whitening import Whitening
from ..samplers.diagnostics import LEAST_ESS, MOST_R_HAT, diagnose, mean_error
from .result import Row, compared, not_applicable

FALSE_ALARMS = 1e-4  # the nominal rate, for all coordinates together; skewed averages make the true rate higher
LEAST_DRAWS = 20  # in a chain; with fewer, the Monte Carlo errors are themselves too uncertain
MOST_TESTED_EFFECTS = 64  # Group effects may number thousands. A few stand for the rest, which saves time and power.

# A boundary is sought this many posterior sds from each draw: near enough that a smooth density hardly bends.
PROBE_STEP = 0.05
# Over that step a normal log density has a second difference of 0.0025 a dimension. One far beyond it is a boundary.
BOUNDARY_DROP, BOUNDARY_DROP_PER_DIM = 5, 0.05

DIVERGENCE_SCORE = 2  # The convergence row's limit is 1, so a single divergence fails it.


def draws_row(target: Target, points: Array, whitening: Whitening, walled: bool, rng: np.random.Generator) -> Row:
    """Test Stein's identities, in whitened coordinates, on draws shaped (chains, draws, dim).

    `walled` says that the support may have a boundary. If the posterior has mass against it, the identities fail.
    """
    chains, length = points.shape[:2]
    pooled = points.reshape(-1, target.dim)
    log_density, gradient = target.value_and_gradient(pooled)
    if not np.isfinite(log_density).all():
        return compared(np.inf, 0, "draws where the posterior density is zero")
    if length < LEAST_DRAWS:
        return not_applicable("the chains are too short")
    if walled and _reaches_a_boundary(target, pooled, log_density, whitening, rng):
        return not_applicable("posterior mass lies against a boundary")
    tested = _tested_coordinates(len(whitening.centre), target.dim)
    z = whitening.whiten(pooled)[:, tested]
    gradient = whitening.whiten_gradient(gradient)[:, tested]
    terms = np.hstack([gradient, (z - z.mean(axis=0)) * gradient + 1])
    return identities_row(terms.reshape(chains, length, -1), "the density's gradient")


def identities_row(terms: Array, against: str) -> Row:
    """Test that each of the terms, shaped (chains, draws, count), has mean zero, by two-sided Bonferroni tests."""
    t = _skew_corrected_t(terms)
    limit = -ndtri(FALSE_ALARMS / (2 * len(t)))
    return compared(np.max(np.abs(t)), limit, f"Monte Carlo errors between the draws and {against}")


def convergence_row(parameters: Array, divergences: int) -> Row:
    """Report the worst of R-hat, the effective sample size and the divergences, each as a share of its limit."""
    diagnostics = diagnose(parameters)
    r_hat, ess = diagnostics.r_hat.max(), diagnostics.least_ess
    shares = [(r_hat - 1) / (MOST_R_HAT - 1), LEAST_ESS / ess, DIVERGENCE_SCORE * divergences]
    return compared(np.max(shares), 1, f"R-hat {r_hat:.3f}, ESS {ess:,.0f}, {divergences} divergences")


def _tested_coordinates(leading: int, dim: int) -> Array:
    """Choose all the leading coordinates, which the whitening covers, and evenly spaced group effects after them."""
    stride = 1 + dim // MOST_TESTED_EFFECTS
    return np.concatenate([np.arange(leading), np.arange(leading, dim, stride)])


def _skew_corrected_t(terms: Array) -> Array:
    """Return each term's mean in Monte Carlo errors, after Hall's (1992) cubic transformation.

    A sample that misses a long tail has both a low mean and a low error, which skews t. The cubic removes that skew.
    """
    pooled = terms.reshape(-1, terms.shape[-1])
    mean, sd = pooled.mean(axis=0), pooled.std(axis=0)
    error = mean_error(terms)
    t = mean / error
    skewness = np.mean(((pooled - mean) / sd) ** 3, axis=0)
    skewness_of_mean = skewness * error / sd  # since error / sd = 1 / √ESS
    return t + skewness_of_mean * t**2 / 3 + skewness_of_mean**2 * t**3 / 27 + skewness_of_mean / 6


def _reaches_a_boundary(
    target: Target, points: Array, log_density: Array, whitening: Whitening, rng: np.random.Generator
) -> bool:
    """Tell whether the density collapses within a short step, in a random direction, from some draw."""
    z = whitening.whiten(points)
    signs = rng.choice([-1, 1], points.shape)
    step = whitening.points(z + PROBE_STEP * z.std(axis=0) * signs) - points
    second_difference = target.log_density(points + step) + target.log_density(points - step) - 2 * log_density
    return bool(np.min(second_difference) < -BOUNDARY_DROP - BOUNDARY_DROP_PER_DIM * target.dim)
