"""The rows that test the draws themselves."""

import numpy as np
from scipy.special import ndtri

from ..compute.arrays import Array
from ..samplers.base import Target, Whitening
from ..samplers.diagnostics import LEAST_ESS, MOST_R_HAT, diagnose, mean_error
from .result import Row, compared, not_applicable

FALSE_ALARMS = 1e-4  # nominal, for all coordinates together; skewed averages make the true rate higher


def draws_row(target: Target, points: Array, whitening: Whitening, walled: bool, rng: np.random.Generator) -> Row:
    """Integration by parts gives E[∂log p/∂z] = 0 and E[(z − m) ∂log p/∂z] = −1 for any coordinate z."""
    flat = points.reshape(-1, target.dim)
    value, gradient = target.value_and_gradient(flat)
    if not np.isfinite(value).all():
        return compared(np.inf, 0, "draws where the posterior density is zero")
    if points.shape[1] < 20:
        return not_applicable("the chains are too short")
    if walled and _touches_a_wall(target, flat, value, whitening, rng):
        return not_applicable("posterior mass lies against a boundary")
    # Of thousands of group effects, some stand for the rest.
    tested = np.r_[: len(whitening.centre), len(whitening.centre) : target.dim : 1 + target.dim // 64]
    z, gradient = whitening.whiten(flat)[:, tested], whitening.whiten_gradient(gradient)[:, tested]
    terms = np.hstack([gradient, (z - z.mean(axis=0)) * gradient + 1])
    return identities_row(terms.reshape(*points.shape[:2], -1), "the density's gradient")


def identities_row(terms: Array, against: str) -> Row:
    """Test that each of the terms, shaped (chains, draws, count), has mean zero."""
    flat = terms.reshape(-1, terms.shape[-1])
    error = mean_error(terms)
    t = flat.mean(axis=0) / error
    # A sample that misses a long tail has both a low mean and a low error. Hall's (1992) cubic removes that.
    sd = flat.std(axis=0)
    lean = np.mean(((flat - flat.mean(axis=0)) / sd) ** 3, axis=0) * error / sd
    t = t + lean * t**2 / 3 + lean**2 * t**3 / 27 + lean / 6
    limit = -ndtri(FALSE_ALARMS / (2 * len(t)))
    return compared(np.max(np.abs(t)), limit, f"Monte Carlo errors between the draws and {against}")


def _touches_a_wall(
    target: Target, points: Array, value: Array, whitening: Whitening, rng: np.random.Generator
) -> bool:
    """Whether the density collapses within a small fraction of the draws' spread from some draw."""
    z = whitening.whiten(points)
    step = whitening.points(z + 0.05 * z.std(axis=0) * rng.choice([-1, 1], points.shape)) - points
    bend = target.log_density(points + step) + target.log_density(points - step) - 2 * value
    return bool(np.min(bend) < -5 - 0.05 * target.dim)


def convergence_row(parameters: Array, divergences: int) -> Row:
    """The value is the worst of the three as a share of its limit."""
    diagnostics = diagnose(parameters)
    r_hat, ess = diagnostics.r_hat.max(), diagnostics.least_ess
    worst = np.max([(r_hat - 1) / (MOST_R_HAT - 1), LEAST_ESS / ess, 2 * divergences])
    return compared(worst, 1, f"R-hat {r_hat:.3f}, ESS {ess:,.0f}, {divergences} divergences")
