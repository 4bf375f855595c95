"""A normal stand-in for the likelihood that suits the whole posterior, and not only its mode.

With few rows to a level the posterior is skewed, and its mode is a poor guide to its mean and spread. So each row's
IRLS weight and score are averaged over the spread of its linear predictors. The averages change that spread in turn,
so they are taken in a few rounds, each of which goes half way.
"""

import numpy as np

from ...classical.marginal import Mode
from ...classical.working import WorkingModel
from ...compute.arrays import Array
from ...compute.blocks import joined
from ...posterior.density import Posterior

ROUNDS, NODES = 6, 7
WIDEST = 1.5  # in units of the link's scale; further out, an exponential's average is all tail
NARROW = (
    0.1  # in the same units. With a smaller mean spread, the averages are within about 1% of the values at the mode.
)
# A weight that grows by more than this, and enough to fix the row's predictors alone, comes from a node that lies
# beyond a steep wall of the likelihood, where the posterior never goes. Such a row is not averaged.
MOST_GROWTH = 10


def smoothed(posterior: Posterior, mode: Mode, link_scale: float) -> WorkingModel:
    if posterior.layout.errors:
        return WorkingModel.about(posterior, mode.theta, mode.b)
    likelihood, origin = posterior.likelihood, posterior.origin_for(mode.b)
    family, columns, block = likelihood.family, likelihood.columns, joined(likelihood.rows, "A group term")
    aux = family.as_aux(posterior.layout.extra_values(mode.theta))

    def predictor(b: Array) -> Array:
        return columns.predictor(block, posterior.gamma(b[None]))

    at_origin = predictor(origin)

    def averaged(eta: Array, shares: Array) -> tuple[Array, Array]:
        """Each row's weights, and the score at the origin of the quadratic that has the average score and weight."""
        weights = shares @ likelihood.irls_weights(block, eta, aux)
        score = shares @ family.score(block.y, eta, aux, block.given)
        return weights, score + np.einsum("abi,bi->ai", weights, shares @ (eta - at_origin))

    def stand_in(weights: Array, score: Array) -> WorkingModel:
        total = columns.summed(block, (score * block.weights)[:, None])[0]
        return WorkingModel(posterior, mode.theta, origin, total, columns.gram(block, weights * block.weights))

    weights, score = averaged(predictor(mode.b), np.ones(1))
    latest = at_the_mode = stand_in(weights, score)
    if posterior.bounded or family.least_squares:
        return at_the_mode
    nodes, shares = _normal_nodes(family.predictors)
    for _ in range(ROUNDS):
        factor, inverse, _ = latest.precision.inverted(posterior.layout.penalty.weights(mode.theta).values)
        mean = origin + factor.inverse_times((latest.score + latest.prior_gradient)[None])[0]
        sds = np.sqrt(np.einsum("aai->ai", columns.predictor_covariances(block, inverse)))
        sds = np.minimum(sds, WIDEST * family.predictor_units(link_scale)[:, None])
        if np.mean(sds / family.predictor_units(link_scale)[:, None]) < NARROW:
            break
        new_weights, new_score = averaged(predictor(mean) + nodes[:, :, None] * sds[:, None], shares)
        if not np.isfinite(new_weights.sum() + new_score.sum()):
            return at_the_mode
        growth = np.einsum("aai,ai->i", new_weights - MOST_GROWTH * weights, sds**2)
        if (beyond_a_wall := growth * block.weights > 1).any():
            weights_at_mean, score_at_mean = averaged(predictor(mean), np.ones(1))
            new_weights = np.where(beyond_a_wall, weights_at_mean, new_weights)
            new_score = np.where(beyond_a_wall, score_at_mean, new_score)
        weights, score = (weights + new_weights) / 2, (score + new_score) / 2
        latest = stand_in(weights, score)
    return latest


def _normal_nodes(dim: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes along each axis, shaped (dim, nodes), with unit covariance; and their shares."""
    nodes, shares = np.polynomial.hermite_e.hermegauss(NODES)
    return np.kron(np.eye(dim), np.sqrt(dim) * nodes), np.tile(shares / shares.sum(), dim) / dim
