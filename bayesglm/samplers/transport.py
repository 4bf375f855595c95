"""The posterior of a model with penalised terms, in coordinates that leave no funnel.

For each θ, b = origin + U(θ)⁻¹(centre(θ) + u), with the factor and centre of IRLS's working model. If that model were
exact, u would be standard normal and independent of θ. A level with much data is in effect centred, and one with
little is non-centred. The real likelihood and the Jacobian are used, so the working model's error costs only speed.
"""

import numpy as np

from ..classical.marginal import BATCH_ENTRIES
from ..classical.working import WorkingModel
from ..compute.arrays import Array, finite_or_impossible
from ..compute.threads import in_batches
from ..posterior.density import Posterior

FACTORISATIONS = 3  # what a factor and its derivative cost together
THREADED_WORK = 1e8  # operations in a batch of points; on less, threads mostly wait for the interpreter
HEAVY_WORK = 1e9  # operations for one point, above which each is a batch by itself
LEAST_BATCH, MOST_BATCH = 4, 64  # the first gives each of two threads half of the eight chains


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
        def of_batch(points: Array) -> Array:
            posterior, theta = self._posterior, points[:, : self._n_theta]
            given = self._working_model.given(theta)
            b = given.b(points[:, self._n_theta :])
            value = posterior.likelihood.value(posterior.gamma(b), posterior.layout.extra_values(theta))
            log_prior = posterior.log_prior_of_b(given.penalty, b)[0] + posterior.theta_log_prior(theta)
            return value + log_prior - given.factor.log_determinant

        return finite_or_impossible(in_batches(of_batch, points, self._factor_batch))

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
