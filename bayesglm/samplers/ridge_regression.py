"""Least squares under a `Ridge`, where the coefficients can be integrated out exactly.

That leaves τ and sigma, whose posterior bends sharply when there are more columns than rows. So the
independence sampler proposes them from a grid, and the coefficients are then drawn directly.
"""

import numpy as np

from ..classical.likelihood import LeastSquares
from ..compute.arrays import Array, finite_or_impossible
from ..compute.threads import in_batches
from ..posterior.shrunk import ShrunkPosterior
from .base import Sampler
from .choice import BATCH, CHAINS
from .coordinates import Completed
from .grid import Grid
from .independence import Independence
from .normal_model import NormalModel
from .pilot import FIRST_SIZE_IF_CHEAP, run_pilot
from .ridge import RidgeMoves

POINTS_AT_ONCE = 256
MOST_LOG = 150  # so that the square of a scale's square is finite


class RidgeMarginal:
    """A point holds θ, which is log sigma unless that is known, and then log τ."""

    bounded = False

    def __init__(self, posterior: ShrunkPosterior) -> None:
        spec, likelihood = posterior.spec, posterior.spec.likelihood
        assert isinstance(likelihood, LeastSquares)
        self._posterior, self._layout, self.dim = posterior, spec.layout, spec.layout.n_theta + 1
        root = np.linalg.cholesky(likelihood.gram, upper=True)
        self._moves = RidgeMoves(root @ spec.density.to_gamma, posterior.shrinkage, spec.density.prior.loc)
        self._t, self._squares = (root @ likelihood.estimate)[None], likelihood.residual_squares
        self._df, self.cost = spec.basis.total_weight - len(root), 10.0 * len(root)

    def _normal_model(self, points: Array) -> NormalModel:
        weights = self._layout.extra_values(points[:, :-1])[:, :1] ** -2
        return NormalModel(self._t, weights, self._posterior.spec.density.prior.scale[None] ** -2)

    def log_density(self, points: Array) -> Array:
        def of_batch(points: Array) -> Array:
            normal = self._normal_model(points)
            of_residuals = (self._df * np.log(normal.weights) - normal.weights * self._squares)[:, 0] / 2
            of_sigma = of_residuals + self._layout.theta_log_prior(points[:, :-1])
            return of_sigma + self._moves.log_density(normal, points[:, -1:])

        values = in_batches(of_batch, np.clip(points, -MOST_LOG, MOST_LOG), POINTS_AT_ONCE)
        return np.where(np.abs(points).max(axis=1) <= MOST_LOG + 1, finite_or_impossible(values), -np.inf)

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        raise NotImplementedError("The independence sampler needs no gradient.")

    def completed(self, points: Array, rng: np.random.Generator) -> Array:
        x = self._moves.coefficients(self._normal_model(points), points[:, -1:], rng)
        return self._posterior.joined(np.hstack([x, points[:, :-1]]), points[:, -1:])


def collapsed_ridge(posterior: ShrunkPosterior, chains: int | None, rng: np.random.Generator) -> Sampler:
    target = RidgeMarginal(posterior)
    grid = Grid.around(target, posterior.start[-target.dim :], MOST_LOG)
    pilot = run_pilot(target, grid, FIRST_SIZE_IF_CHEAP, rng)
    sampler = Independence(target, pilot, chains or CHAINS, rng, BATCH)
    return Completed(sampler, lambda points: target.completed(points, rng), "collapsed independence")
