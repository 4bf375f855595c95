"""The posterior of a model with penalised terms, in coordinates that leave no funnel.

For each θ, b = origin + U(θ)⁻¹(centre(θ) + u), with the factor and centre of IRLS's working model. If that model were
exact, u would be standard normal and independent of θ. A level with much data is in effect centred, and one with
little is non-centred. The real likelihood and the Jacobian are used, so the working model's error costs only speed.
"""

import numpy as np

from ..classical.marginal import BATCH_ENTRIES, Mode
from ..classical.working import WorkingModel
from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import joined
from ..compute.threads import in_batches
from ..posterior.density import Posterior

FACTORISATIONS = 3  # what a factor and its derivative cost together
THREADED_WORK = 1e8  # operations in a batch of points; on less, threads mostly wait for the interpreter
HEAVY_WORK = 1e9  # operations for one point, above which each is a batch by itself
LEAST_BATCH, MOST_BATCH = 4, 64  # the first gives each of two threads half of the eight chains

SMOOTHING_ROUNDS, SMOOTHING_NODES = 6, 7
WIDEST_SMOOTHING = 1.5  # in units of the link's scale; further out, an exponential's average is all tail


class Transported:
    """A point holds θ and then u."""

    def __init__(self, posterior: Posterior, working_model: WorkingModel) -> None:
        self._posterior, self._working_model, self._n_theta = posterior, working_model, posterior.layout.n_theta
        self.dim, self.bounded = posterior.dim, posterior.bounded
        self.cost = posterior.cost + FACTORISATIONS * posterior.plan.cost
        least = 1 if self.cost > HEAVY_WORK else LEAST_BATCH
        self._gradient_batch = int(np.clip(THREADED_WORK // self.cost, least, MOST_BATCH))
        self._factor_batch = max(BATCH_ENTRIES // posterior.plan.n_entries, 1)

    def log_density(self, points: Array) -> Array:
        return self.value_and_gradient(points)[0]

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        both = in_batches(self._value_beside_gradient, points, self._gradient_batch)
        return finite_or_impossible(both[:, 0]), both[:, 1:]

    def _value_beside_gradient(self, points: Array) -> Array:
        posterior, theta, u = self._posterior, points[:, : self._n_theta], points[:, self._n_theta :]
        given = self._working_model.given(theta)
        b = given.b(u)
        log_likelihood, score, in_theta = posterior.log_likelihood(theta, b)
        log_prior, prior_gradient = posterior.log_prior_of_b(given.penalty, b)
        value = log_likelihood + log_prior + posterior.theta_log_prior(theta) - given.factor.log_determinant

        # θ also moves b, through the centre and through U, and it sets the precision of the effects.
        in_u = given.factor.solve_transposed(score + prior_gradient)
        in_factor = -given.factor.product_gradient(in_u, b - self._working_model.origin)
        effects = posterior.split(b)[1]
        in_precisions = given.penalty.cross_products(-effects / 2, effects)
        in_theta += given.theta_gradient(in_u, in_factor, in_precisions) + posterior.theta_prior_gradient(theta)
        return np.column_stack([value, in_theta, in_u])

    def forward(self, points: Array) -> Array:
        """To the posterior's own points."""

        def of_batch(points: Array) -> Array:
            theta, u = points[:, : self._n_theta], points[:, self._n_theta :]
            return self._posterior.points(theta, self._working_model.given(theta).b(u))

        return in_batches(of_batch, points, self._factor_batch)

    def backward(self, points: Array) -> Array:
        def of_batch(points: Array) -> Array:
            theta, b = self._posterior.theta_and_b(points)
            return np.hstack([theta, self._working_model.given(theta).u(b)])

        return in_batches(of_batch, points, self._factor_batch)


def smoothed_working_model(posterior: Posterior, mode: Mode, link_scale: float) -> WorkingModel:
    """The working model with each row's weight and score averaged over the spread of its linear predictors.

    With few rows to a level the posterior is skewed, and its mode is a poor guide to its mean and spread. The
    averages change that spread in turn, so they are taken in a few rounds, each of which goes half way.
    """
    likelihood, common = posterior.likelihood, posterior.split(mode.b)[0]
    family, columns, block = likelihood.family, likelihood.columns, joined(likelihood.rows, "A group term")
    aux = family.as_aux(posterior.layout.extra_values(mode.theta))

    def predictor(b: Array) -> Array:
        return columns.predictor(block, posterior.gamma(b))

    at_origin = predictor(posterior.with_zero_effects(common)[None])

    def averaged(eta: Array, shares: Array) -> tuple[Array, Array]:
        """Each row's weights, and the score at the origin of the quadratic that has the average score and weight."""
        weights = shares @ likelihood.irls_weights(block, eta, aux)
        score = shares @ family.score(block.y, eta, aux, block.trials)
        return weights, score + np.einsum("abi,bi->ai", weights, shares @ (eta - at_origin))

    def model_of(weights: Array, score: Array) -> WorkingModel:
        total = columns.summed(block, (score * block.weights)[:, None])[0]
        return WorkingModel(posterior, mode.theta, common, total, columns.gram(block, weights * block.weights))

    weights, score = averaged(predictor(mode.b[None]), np.ones(1))
    model = at_the_mode = model_of(weights, score)
    if posterior.bounded or family.least_squares:
        return at_the_mode
    nodes, shares = _normal_nodes(family.predictors)
    for _ in range(SMOOTHING_ROUNDS):
        given = model.given(mode.theta[None])
        inverse = model.precision.inverse(given.factor.chain_rule(given.factor.log_determinant_gradient()))
        sds = np.sqrt(np.einsum("aai->ai", columns.predictor_covariances(block, inverse)))
        sds = np.minimum(sds, WIDEST_SMOOTHING * link_scale)
        new_weights, new_score = averaged(predictor(given.b(0.0)) + nodes[:, :, None] * sds[:, None], shares)
        if not np.isfinite(new_weights.sum() + new_score.sum()):
            return at_the_mode
        weights, score = (weights + new_weights) / 2, (score + new_score) / 2
        model = model_of(weights, score)
    return model


def _normal_nodes(dim: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes along each axis, shaped (dim, nodes), with unit covariance; and their shares."""
    nodes, shares = np.polynomial.hermite_e.hermegauss(SMOOTHING_NODES)
    return np.kron(np.eye(dim), np.sqrt(dim) * nodes), np.tile(shares / shares.sum(), dim) / dim
