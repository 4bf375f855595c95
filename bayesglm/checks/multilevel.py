"""The rows of `fit.check()` for a model with groups. Modes are over all coefficients, with the variances held."""

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..multilevel.density import JointDensity
from ..multilevel.estimate import GroupEstimate, coefficients_at, group_estimate
from ..multilevel.surrogate import Mode
from ..posterior.group_variables import GroupDraws
from ..posterior.pymc_density import PymcDensity
from ..posterior.specification import Specification
from ..samplers.multilevel import centre_of
from ..samplers.stretch import stretched
from .against_draws import draws_row
from .against_pymc import density_row, mode_row
from .result import Row, not_applicable

DRAWS_WORK = 1e12  # spent on the gradients at the draws, which are thinned to fit, but to no fewer than 200


def group_points(density: JointDensity, plain: Array, posterior: xr.Dataset) -> Array:
    """The PyMC model's points, from the variables that users read. `plain` holds x and log aux."""
    draws = [GroupDraws(c, posterior) for c in density.covariances]
    head = np.dstack([plain, *(d.covariance.theta_from(d.sds, d.correlations) for d in draws)])
    head = head.reshape(-1, head.shape[-1])
    effects = np.hstack([d.effects.reshape(len(head), -1) for d in draws])
    z = density.each_level(density.inverse_roots(head[:, len(density.origin) :]), effects)
    return np.hstack([head, z]).reshape(*plain.shape[:2], -1)


def group_rows(
    spec: Specification, pymc: PymcDensity, plain: Array, posterior: xr.Dataset, rng: np.random.Generator
) -> tuple[dict[str, Row], GroupEstimate, Array]:
    """The rows, the classical estimate, and the coefficients' mode."""
    centre, found = centre_of(spec), group_estimate(spec)
    density = centre.marginal.density
    points = group_points(density, plain, posterior)
    flat = points.reshape(-1, density.dim)
    median = np.median(flat[:, len(density.origin) : len(density.origin) + len(centre.theta)], axis=0)
    mode = centre.marginal.coefficients(median)

    joint, whitening = centre.transported(rng)
    target = stretched(joint, centre.floor)
    some = points[:, :: max(int(len(flat) // max(DRAWS_WORK / target.cost, 200, 20 * len(points))), 1)]
    transported = centre.floor.backward(joint.backward(some.reshape(-1, density.dim))).reshape(*some.shape[:2], -1)
    if found.mode is None:
        flat_mode = not_applicable("the outcome is separated, so the classical estimate does not exist")
    else:
        flat_mode = _mode_row(pymc, found.theta, found.mode, rng)
    rows = {
        "density": density_row(density.log_density, pymc.log_density, flat, rng),
        "flat-prior mode": flat_mode,
        "mode": _mode_row(pymc, median, mode, rng),
        "draws": draws_row(target, transported, whitening, density.bounded or bool(spec.estimate.unbounded.size), rng),
    }
    return rows, found, coefficients_at(mode)[0]


def _mode_row(pymc: PymcDensity, theta: Array, mode: Mode, rng: np.random.Generator) -> Row:
    density = mode.surrogate.density
    if not mode.converged and (density.bounded or density.flat):
        return not_applicable("the maximum is on a boundary, or does not exist")
    roots, first = density.inverse_roots(theta[None]), len(density.origin) + len(theta)

    def in_standard_errors(z: Array) -> tuple[Array, Array]:
        points = density.points(theta[None], mode.b + mode.factor.solve(z))
        value, gradient = pymc.value_and_gradient(points, density.flat)
        in_effects = density.each_level([root.mT for root in roots], gradient[:, first:])
        in_b = np.hstack([gradient[:, : len(density.origin)] @ density.to_x, in_effects])
        return value, mode.factor.solve_transposed(in_b)

    against = "the mixed model equations" if density.family.least_squares else "penalised IRLS"
    return mode_row(in_standard_errors, density.size, against, rng)
