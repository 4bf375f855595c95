"""The test of the draws under a horseshoe, whose posterior has funnels in any fixed coordinates.

Stein's identities (`against_draws.py`) hold for each block given the others. So the coefficients are tested given θ, in
units of their conditional sds, and θ given the coefficients. Each of those conditionals is well behaved.
"""

import numpy as np

from ..compute.arrays import Array
from ..posterior.density import Posterior
from .against_draws import LEAST_DRAWS, identities_row
from .result import Row, compared, not_applicable

TESTED = 32  # of the largest slopes, and as many evenly spaced coordinates


def conditional_draws_row(density: Posterior, points: Array) -> Row:
    layout, (theta, b) = density.layout, density.theta_and_b(points.reshape(-1, density.dim))
    value, of_data, in_theta = density.log_likelihood(theta, b)
    if not np.isfinite(value).all():
        return compared(np.inf, 0, "draws where the posterior density is zero")
    if points.shape[1] < LEAST_DRAWS or density.bounded:
        return not_applicable("the support has a boundary" if density.bounded else "the chains are too short")

    weights, penalties = layout.penalty.weights(theta), layout.penalty.penalties
    in_weights = np.array([-penalties.products(draw, draw) / 2 for draw in b])
    in_theta += weights.chain_rule(in_weights) + density.theta_prior_gradient(theta)
    in_b = of_data + density.log_prior_of_b(theta, b)[1]

    # Any function of θ will do as a coefficient's unit. This one is near its conditional sd.
    tested = np.union1d(_evenly_spaced(density.size), _largest(b, layout.local_places))
    on_diagonal = np.flatnonzero((penalties.left == penalties.right) & np.isin(penalties.left, tested))
    of_priors = penalties.weighted(weights.values)[:, on_diagonal] @ (penalties.left[on_diagonal, None] == tested)
    is_learnt = layout.penalty.is_covered[tested]
    units = (of_priors + np.where(is_learnt, of_data[:, tested].var(axis=0), 1)) ** -0.5
    deviations = b[:, tested] - np.where(is_learnt, 0, b[:, tested].mean(axis=0))
    damping = np.where(is_learnt, units**2 * of_priors, 1)

    scales = range(layout.n_theta - len(layout.local_places) // layout.common.shape[0])
    of_theta = in_theta[:, np.union1d(scales, _evenly_spaced(layout.n_theta))]
    terms = np.hstack([units * in_b[:, tested], damping * (deviations * in_b[:, tested] + 1), of_theta])
    return identities_row(terms.reshape(*points.shape[:2], -1), "the density's gradient")


def _evenly_spaced(count: int) -> Array:
    return np.arange(0, count, 1 + count // TESTED)


def _largest(b: Array, places: Array) -> Array:
    return places[np.argsort(-np.abs(b[:, places].mean(axis=0)))[:TESTED]]
