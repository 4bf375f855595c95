"""The move of the groups' and smooths' variances, and of all the coefficients, in a Gibbs sampler on local scales.

Under a normal likelihood, and given the local scales, the coefficients are normal. So the variances take a step of a
random walk with the coefficients integrated out, and those are then drawn together through the sparse factor. A slope
and the effects that could stand in for it therefore move as one.
"""

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..linalg.factor import DenseFactor
from ..linalg.plan import plan_for
from ..linalg.precision import Precision
from ..posterior.shrunk import ShrunkPosterior
from ..terms.penalty import Penalty
from .normal_model import NormalModel

MOST_SHRUNK = 150  # slopes in the factor. With more it would take most of the time, so they are held, as offsets.
BEST_STEP = 2.4  # of a random walk, in sds over the root of its dimension (Gelman, Roberts and Gilks 1996)
STEP_FACTORS = np.array([0.3, 1.0, 1.0, 2.0])  # on that, since a log sd's spread varies widely over the posterior
FIRST_SD, FIRST_STATES = 0.5, 4  # The walk's covariance is that of the warm-up, with so many states' worth of this sd.


class VarianceMove:
    def __init__(self, posterior: ShrunkPosterior, X: Array, W: Array, theta: Array) -> None:
        """X has the common columns and W the weights, for each linear predictor in turn. θ holds typical states."""
        density, is_shrunk = posterior.spec.density, posterior.shrinkage.is_shrunk
        self._layout, self._columns, self._block = posterior.layout, density.likelihood.columns, posterior.block
        self._held = is_shrunk & (is_shrunk.sum() > MOST_SHRUNK)
        self._X, self._W, self._locations = X, W, density.prior.loc[~self._held]
        self._to_gamma, predictors = density.to_gamma[:, ~self._held], self._columns.predictors
        information = self._columns.gram(self._block, np.eye(predictors)[:, :, None] * W.reshape(predictors, -1))
        # Local scales range too widely for any whitening but a diagonal one, which Cholesky's method does not need.
        size = len(self._locations)
        plan, unwhitened = plan_for(self._columns, size), DenseFactor(np.eye(size))
        self._precision = Precision(plan, information, self._to_gamma, np.zeros(size), unwhitened)

        self._variances = slice(len(self._layout.unknown_extras), None)
        deviations = (theta - theta.mean(axis=0))[:, self._variances]
        count = deviations.shape[1]
        scatter = deviations.T @ deviations + FIRST_STATES * FIRST_SD**2 * np.eye(count)
        self._step = BEST_STEP * np.linalg.cholesky(scatter / ((len(theta) + FIRST_STATES) * max(count, 1))).T

    def __call__(
        self, x: Array, theta: Array, normal: NormalModel, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """One reversible move of every chain, which returns x, the effects and θ. The response is on η's scale."""
        chains, proposed = len(x), theta.copy()
        noise = rng.choice(STEP_FACTORS, (chains, 1)) * rng.standard_normal((chains, len(self._step)))
        proposed[:, self._variances] += noise @ self._step

        # The states and their proposals are factored together.
        both, local = np.vstack([theta, proposed]), normal.precisions[:, ~self._held]
        penalty = Penalty(self._layout, both)
        factor = self._precision.factor(np.tile(normal.weights[:, 0], 2), penalty.precisions, np.tile(local, (2, 1)))
        centre = factor.solve_transposed(np.tile(self._score(x, normal, local), (2, 1)))
        integral = np.vecdot(centre, centre) / 2 - factor.log_determinant + penalty.log_volume
        here, there = np.split(finite_or_impossible(integral + self._layout.theta_log_prior(both)), 2)
        chosen = np.arange(chains) + chains * (there - here + rng.standard_exponential(chains) > 0)

        b = factor.solve(centre + rng.standard_normal(centre.shape))[chosen]
        x = x.copy()
        x[:, ~self._held], effects = np.split(b, [len(self._locations)], axis=1)
        return x, effects, both[chosen]

    def _score(self, x: Array, normal: NormalModel, local: Array) -> Array:
        """The gradient of the log density where the coefficients that move are zero."""
        response = normal.response - x[:, self._held] @ self._X[:, self._held].T
        by_row = (normal.weights * self._W * response).reshape(len(x), self._columns.predictors, -1)
        in_gamma, in_effects = np.split(
            self._columns.summed(self._block, by_row.swapaxes(0, 1)), [len(self._to_gamma)], 1
        )
        return np.hstack([in_gamma @ self._to_gamma + local * self._locations, in_effects])
