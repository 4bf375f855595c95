"""Least squares under a `Ridge`, where the coefficients can be integrated out exactly.

That leaves τ and sigma, whose posterior bends sharply when there are more columns than rows. So a grid finds it, the
independence sampler fits a mixture to it, and the coefficients are then drawn directly.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from ..classical.likelihood import LeastSquares
from ..compute.arrays import Array, finite_or_impossible
from ..compute.threads import in_batches
from ..posterior.shrunk import ShrunkPosterior
from .base import Sampler
from .choice import BATCH, CHAINS
from .coordinates import Coordinates
from .fold import Location
from .independence import Independence
from .pilot import first_pilot, improved
from .ridge import RidgeMoves
from .stretch import Stretch
from .whitening import Whitening, matrix_power

FIRST_RANGE, GRID_POINTS, ZOOMS = 8.0, 41, 3  # The grid spans this much of each log to either side, and then narrows.
ZOOMED_SDS = 6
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
        self._moves = RidgeMoves(root @ spec.density.to_gamma, posterior.shrinkage, spec.density.prior)
        self._t, self._squares = (root @ likelihood.estimate)[None], likelihood.residual_squares
        self._df, self.cost = spec.basis.total_weight - len(root), 10.0 * len(root)

    def _precision(self, points: Array) -> Array:
        return self._layout.extra_values(points[:, :-1])[:, 0] ** -2

    def log_density(self, points: Array) -> Array:
        def of_batch(points: Array) -> Array:
            k = self._precision(points)
            of_residuals = (self._df * np.log(k) - k * self._squares) / 2
            return (
                self._moves.log_density(self._t, k, points[:, -1:])
                + of_residuals
                + self._layout.theta_log_prior(points[:, :-1])
            )

        values = in_batches(of_batch, np.clip(points, -MOST_LOG, MOST_LOG), POINTS_AT_ONCE)
        return np.where(np.abs(points).max(axis=1) < MOST_LOG, finite_or_impossible(values), -np.inf)

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        raise NotImplementedError("The independence sampler needs no gradient.")

    def completed(self, points: Array, rng: np.random.Generator) -> Array:
        x = self._moves.coefficients(self._t, self._precision(points), points[:, -1:], rng)
        return self._posterior.joined(np.hstack([x, points[:, :-1]]), points[:, -1:])


def collapsed_ridge(
    posterior: ShrunkPosterior, start: Array, chains: int | None, rng: np.random.Generator
) -> Iterator[Sampler]:
    """`start` is a point of the whole posterior."""
    target = RidgeMarginal(posterior)
    whitening = _by_a_grid(target, start[-target.dim :])
    location = Location(lambda points: points, slice(None), slice(None))
    found = Coordinates(
        target, Stretch.none(target.dim), whitening, location, lambda points: target.completed(points, rng)
    )
    pilot = first_pilot(target, whitening, rng, skewed=True)
    for thorough in (False, True):
        pilot = improved(target, pilot, rng, thorough)
        yield found.of_the_posterior(
            Independence(target, pilot, chains or CHAINS, rng, BATCH), "collapsed independence"
        )


def _by_a_grid(target: RidgeMarginal, centre: Array) -> Whitening:
    """The posterior's mean and covariance. Each cell counts with its own width, in case one holds it all."""
    offsets = np.stack(np.meshgrid(*[np.linspace(-1, 1, GRID_POINTS)] * target.dim), axis=-1).reshape(-1, target.dim)
    reach = np.full(target.dim, FIRST_RANGE)
    for _ in range(ZOOMS):
        points = centre + reach * offsets
        shares = softmax(target.log_density(points))
        centre = shares @ points
        covariance = ((points - centre).T * shares) @ (points - centre) + np.diag((reach / GRID_POINTS) ** 2)
        reach = ZOOMED_SDS * np.sqrt(np.diag(covariance))
    return Whitening(centre, matrix_power(covariance, 0.5))
