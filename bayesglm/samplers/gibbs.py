"""Least squares with Student priors, where the data are too few for the posterior to be nearly normal."""

import numpy as np

from ..classical.likelihood import LeastSquares
from ..compute.arrays import Array
from ..posterior.density import Density
from .base import Draws, Tick


class Gibbs:
    """A Student prior is a normal one whose precision is a gamma variable.

    Each sweep draws those precisions, moves sigma with the coefficients integrated out, and then draws the
    coefficients. Integrating them out removes the funnel that more columns than rows would make.
    """

    name = "gibbs"

    def __init__(self, density: Density, starts: Array, rng: np.random.Generator) -> None:
        likelihood = density.likelihood
        assert isinstance(likelihood, LeastSquares)
        self.chains, self._density, self._rng = len(starts), density, rng
        self._count, self._squares = likelihood.basis.total_weight, likelihood.residual_squares
        root = np.linalg.cholesky(likelihood.gram, upper=True)
        self._data = root @ np.column_stack([density.to_gamma, likelihood.estimate])
        self._x, self._log_sigma = starts[:, : density.size], np.log(density.aux(starts))
        for _ in range(100):
            self._sweep()

    def _factored(self, log_sigma: Array, prior_rows: Array) -> tuple[Array, Array]:
        """For each chain, the triangle of the ridge problem with its response, and log p(log sigma)."""
        R = np.linalg.qr(np.hstack([self._data * np.exp(-log_sigma)[:, None, None], prior_rows]), mode="r")
        diagonal = np.abs(np.diagonal(R, axis1=1, axis2=2))
        misfit = diagonal[:, -1] ** 2 + self._squares * np.exp(-2 * log_sigma)
        value = -self._count * log_sigma - 0.5 * misfit - np.log(diagonal[:, :-1]).sum(axis=1)
        return R, value + (self._density.aux_prior.log_density(log_sigma) if self._density.aux_prior else 0)

    def _sweep(self) -> Array:
        rng, priors, size = self._rng, self._density.priors, self._density.size
        df, loc, _ = priors.t
        shape = np.where(priors.heavy, (df + 1) / 2, 1)
        mixing = np.where(priors.heavy, rng.gamma(shape, 1 / shape, self._x.shape), 1)
        prior_rows = np.sqrt(mixing * priors.precision(self._x))[:, :, None] * np.column_stack([np.eye(size), loc])
        R, value = self._factored(self._log_sigma, prior_rows)
        # One step suits a sigma that the rows pin down, and one a sigma that they leave free.
        for step in (1.7 / np.sqrt(self._count), 1.5) if self._density.aux_prior else ():
            proposed = self._log_sigma + step * rng.standard_normal(self.chains)
            new_R, new_value = self._factored(proposed, prior_rows)
            moved = new_value + rng.standard_exponential(self.chains) > value
            self._log_sigma[moved], R[moved], value[moved] = proposed[moved], new_R[moved], new_value[moved]
        target = R[:, :-1, -1:] + rng.standard_normal((self.chains, size, 1))
        self._x = np.linalg.solve(R[:, :-1, :-1], target)[:, :, 0]
        return np.column_stack([self._x, self._log_sigma])[:, : self._density.dim]

    def draw(self, count: int, tick: Tick) -> Draws:
        points = np.empty((self.chains, count, self._density.dim))
        for draw in range(count):
            points[:, draw] = self._sweep()
            tick(self.chains)
        lp = self._density.log_density(points.reshape(-1, self._density.dim))
        return Draws(points, {"lp": lp.reshape(self.chains, count)})

    def doubt(self) -> str | None:
        return None
