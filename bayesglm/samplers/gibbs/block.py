"""The move of the variances of groups, smooths and a ridge, and of all the coefficients, given the local scales.

Under a normal likelihood the coefficients are then normal. So the variances take a step of a random walk with the
coefficients integrated out, and those are then drawn together through the sparse factor. A slope and the effects that
could stand in for it therefore move as one.
"""

import numpy as np

from ...compute.arrays import Array, finite_or_impossible
from ...compute.blocks import Block
from ...compute.lanes import LANES, packed, unpacked
from ...linalg import cholesky, transport
from ...linalg.common_basis import CommonColumns
from ...linalg.entries import Penalties
from ...linalg.factor import DenseFactor
from ...linalg.guide import guide_to
from ...linalg.precision import Precision, Structure
from ...posterior.density import Posterior
from .normal_model import NormalModel

MOST_LOCAL = (
    150  # of a horseshoe's slopes in the factor. More would take most of the time, so they are held, as offsets.
)
BEST_STEP = 2.4  # of a random walk, in sds over the root of its dimension (Gelman, Roberts and Gilks 1996)
STEP_FACTORS = np.array([0.3, 1.0, 1.0, 2.0])  # on that, since a log sd's spread varies widely over the posterior
FIRST_SD, FIRST_STATES = 0.5, 4  # The walk's covariance is that of the warm-up, with so many states' worth of this sd.


class BlockMove:
    def __init__(self, posterior: Posterior, block: Block, X: Array, W: Array, theta: Array) -> None:
        """X has the common columns and W the weights, for each linear predictor in turn. θ holds typical states."""
        layout, columns = posterior.layout, posterior.likelihood.columns
        self._layout, self._columns, self._block, self._X, self._W = layout, columns, block, X, W
        self._held = layout.is_shrunk & (len(layout.local_places) > MOST_LOCAL)
        self._locations, self._to_gamma = posterior.prior.loc[~self._held], posterior.to_gamma[:, ~self._held]
        self._build_factor(posterior)

        searched = layout.n_theta - layout.shrinkage.n_theta if layout.shrinkage and layout.has_local_scales else None
        self._variances = slice(len(layout.unknown_extras), searched)
        deviations = (theta - theta.mean(axis=0))[:, self._variances]
        count = deviations.shape[1]
        scatter = deviations.T @ deviations + FIRST_STATES * FIRST_SD**2 * np.eye(count)
        self._step = BEST_STEP * np.linalg.cholesky(scatter / ((len(theta) + FIRST_STATES) * max(count, 1))).T

    def _build_factor(self, posterior: Posterior) -> None:
        """Each common coefficient that moves gets a weight of its own, after θ's, for its prior's precision.

        Local scales range too widely for any whitening but a diagonal one, which Cholesky's method does not need.
        """
        layout, columns, size = self._layout, self._columns, len(self._locations)
        moves = np.append(~self._held, np.ones(layout.n_effects, bool))
        renumbered, learnt = np.cumsum(moves) - 1, layout.penalty.penalties
        left, right, values, which = (part[moves[learnt.left]] for part in learnt)
        own = Penalties.diagonal(learnt.which.max() + 1 + np.arange(size))
        each = zip(Penalties(renumbered[left], renumbered[right], values, which), own, strict=True)

        common = CommonColumns(self._to_gamma, renumbered[layout.ridge_places], np.zeros(0, int))
        structure = Structure(columns, common, Penalties(*map(np.concatenate, each)), most_fill=posterior.size**2)
        assert structure.exact is not None
        weights = np.eye(columns.predictors)[:, :, None] * self._W.reshape(columns.predictors, -1)
        unwhitened, nothing = DenseFactor(np.eye(len(common.fixed))), np.zeros(structure.size)
        precision = Precision(
            structure, structure.exact, columns.gram(self._block, weights), np.zeros(size), unwhitened
        )
        self._guide, self._basis, _ = guide_to(precision, np.zeros(0), nothing, nothing, most_cost=np.inf)

    def __call__(
        self, x: Array, theta: Array, normal: NormalModel, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """One reversible move of every chain, which returns x, the effects and θ. The response is on η's scale."""
        chains, proposed = len(x), theta.copy()
        noise = rng.choice(STEP_FACTORS, (chains, 1)) * rng.standard_normal((chains, len(self._step)))
        proposed[:, self._variances] += noise @ self._step

        # The states and their proposals are factored together.
        both, local = np.vstack([theta, proposed]), normal.precisions[:, ~self._held]
        learnt, score = self._layout.penalty.weights(both), self._basis.in_w(self._score(x, normal, local))
        weights = np.hstack([learnt.values, np.tile(local, (2, 1))])
        gain, w = self._integrated(np.tile(normal.weights, (2, 1)), weights, np.tile(score, (2, 1)), rng)
        here, there = np.split(finite_or_impossible(gain + learnt.log_volume + self._layout.theta_log_prior(both)), 2)
        chosen = np.arange(chains) + chains * (there - here + rng.standard_exponential(chains) > 0)

        x = x.copy()
        x[:, ~self._held], effects = np.split(self._basis.b(w[chosen]), [len(self._locations)], axis=1)
        return x, effects, both[chosen]

    def _integrated(self, tau: Array, weights: Array, score: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """What integrating over the coefficients adds to the log density where they are zero, and a draw of them."""
        pencil, order = self._guide.pencil, self._guide.order
        L, vectors = np.empty((len(pencil.fixed), LANES)), packed(score[:, order])
        gains = np.empty((len(vectors), 1, LANES))
        for own_tau, own_weights, vector, gain in zip(packed(tau), packed(weights), vectors, gains, strict=True):
            transport.factor_pencil(pencil, own_tau, own_weights, L)
            transport.log_determinant(pencil.pattern, L, gain)
            cholesky.solve_lower(pencil.pattern, L, vector, 0, len(order))
            gain[...] = np.sum(vector**2, axis=0) / 2 - gain
            vector += rng.standard_normal(vector.shape)
            cholesky.solve_upper(pencil.pattern, L, vector, 0, len(order))
        w = np.empty(score.shape)
        w[:, order] = unpacked(vectors, len(score))
        return unpacked(gains, len(score))[:, 0], w

    def _score(self, x: Array, normal: NormalModel, local: Array) -> Array:
        """The gradient of the log density where the coefficients that move are zero."""
        response = normal.response - x[:, self._held] @ self._X[:, self._held].T
        by_row = (normal.weights * self._W * response).reshape(len(x), self._columns.predictors, -1)
        in_gamma, in_effects = np.split(
            self._columns.summed(self._block, by_row.swapaxes(0, 1)), [len(self._to_gamma)], 1
        )
        return np.hstack([in_gamma @ self._to_gamma + local * self._locations, in_effects])
