"""Least squares with Student priors, where the data are too few for the posterior to be nearly normal.

A Student prior is a normal one whose precision is a gamma variable. Each sweep draws those precisions, moves sigma
by Metropolis with the coefficients integrated out, and then draws the coefficients. Integrating them out removes the
funnel that more columns than rows would make.
"""

import numpy as np

from ...classical.likelihood import LeastSquares
from ...compute.arrays import Array
from ...posterior.density import Posterior
from ..base import Draws, Tick

WARM_UP = 100  # sweeps
# Log sigma takes two steps. The first is 2.4 of its sds, 1/√(2 × rows), and suits a sigma that the rows pin down.
NARROW_STEP, WIDE_STEP = 1.7, 1.5


class StudentGibbs:
    name = "gibbs"

    def __init__(self, posterior: Posterior, starts: Array, rng: np.random.Generator) -> None:
        likelihood = posterior.likelihood
        assert isinstance(likelihood, LeastSquares)
        self.chains, self._posterior, self._rng = len(starts), posterior, rng
        self._count, self._squares = likelihood.basis.total_weight, likelihood.residual_squares
        root = np.linalg.cholesky(likelihood.gram, upper=True)
        self._data_rows = root @ np.column_stack([posterior.to_gamma, likelihood.estimate])
        self._steps = (NARROW_STEP / np.sqrt(self._count), WIDE_STEP) if posterior.layout.constants else ()
        self._scaled, self._theta, _ = posterior.layout.split(starts.copy())
        for _ in range(WARM_UP):
            self._sweep()

    def _prior_rows(self) -> Array:
        """Draw each prior's precision. Return, for each chain, the rows that the priors add to least squares."""
        prior = self._posterior.prior
        roots = np.sqrt(prior.random_precision(self._rng, self._scaled))
        return roots[:, :, None] * np.column_stack([np.eye(len(prior.loc)), prior.loc])

    def _factored(self, theta: Array, prior_rows: Array) -> tuple[Array, Array]:
        """For each chain, the triangle of the ridge problem with its response, and the log density of θ."""
        sigma = self._posterior.likelihood.family.as_aux(self._posterior.layout.extra_values(theta))[:, 0]
        R = np.linalg.qr(np.hstack([self._data_rows / sigma[:, None, None], prior_rows]), mode="r")
        diagonal = np.abs(np.diagonal(R, axis1=1, axis2=2))
        misfit = diagonal[:, -1] ** 2 + self._squares / sigma**2
        value = -self._count * np.log(sigma) - 0.5 * misfit - np.log(diagonal[:, :-1]).sum(axis=1)
        return R, value + self._posterior.theta_log_prior(theta)

    def _sweep(self) -> Array:
        rng, prior_rows = self._rng, self._prior_rows()
        R, value = self._factored(self._theta, prior_rows)
        for step in self._steps:
            proposed = self._theta + step * rng.standard_normal(self._theta.shape)
            new_R, new_value = self._factored(proposed, prior_rows)
            moved = new_value + rng.standard_exponential(self.chains) > value
            self._theta[moved], R[moved], value[moved] = proposed[moved], new_R[moved], new_value[moved]
        response = R[:, :-1, -1:] + rng.standard_normal((*self._scaled.shape, 1))
        self._scaled = np.linalg.solve(R[:, :-1, :-1], response)[:, :, 0]
        return np.hstack([self._scaled, self._theta])

    def draw(self, count: int, tick: Tick) -> Draws:
        points = np.empty((self.chains, count, self._posterior.dim))
        for draw in range(count):
            points[:, draw] = self._sweep()
            tick(self.chains)
        lp = self._posterior.log_density(points.reshape(-1, self._posterior.dim))
        return Draws(points, {"lp": lp.reshape(self.chains, count)})

    def doubt(self) -> str | None:
        return None
