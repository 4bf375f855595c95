"""Direct draws for the normal linear model with normal or flat priors: sigma, and then the coefficients given it.

Given sigma, the log density is a least-squares problem with a row for each direction of the data and one for each
prior, in which the data's rows count τ = (σ₀/σ)² times. One basis makes both parts diagonal, so no draw needs a
factorisation. Sigma is proposed from a fine step function over its marginal density, and a Metropolis pass, which
accepts nearly all, removes the error of the steps.
"""

from collections.abc import Callable

import numpy as np

from ..classical.likelihood import LeastSquares
from ..compute.arrays import Array, finite_or_impossible
from ..linalg.qr import inverse_of_triangle
from ..posterior.density import Posterior
from .base import Draws, Tick
from .independence import accept_in_turn

REACH, FIRST_CELLS = 80, 400  # the step function covers log σ₀ ± REACH, which is 35 orders of magnitude each way
NEGLIGIBLE = 30  # a cell this far below the top in log density is left coarse
FINE = 0.05  # the width of a finished cell, in posterior sds of log sigma
ENOUGH_CELLS, MOST_ROUNDS = 1000, 12  # each round cuts a cell in four


class Direct:
    name = "direct"

    def __init__(self, posterior: Posterior, theta: Array, chains: int, rng: np.random.Generator) -> None:
        """σ₀ is sigma's value at θ."""
        likelihood, prior = posterior.likelihood, posterior.prior
        assert isinstance(likelihood, LeastSquares)
        self.chains, self._rng, self._posterior = chains, rng, posterior
        self._sigma = sigma = likelihood.family.as_aux(posterior.layout.extra_values(theta))[0]
        self._count, self._squares = likelihood.basis.total_weight, likelihood.residual_squares / sigma**2

        root = np.linalg.cholesky(likelihood.gram, upper=True) / sigma
        self._data_rows = rank = len(root)
        Q, R = np.linalg.qr(np.vstack([root @ posterior.to_gamma, np.diag(1 / prior.scale)]))
        response = np.concatenate([root @ likelihood.estimate, prior.loc / prior.scale])
        rotation = np.linalg.eigh(Q[:rank].T @ Q[:rank])[1]
        self._columns, self._to_scaled = Q @ rotation, inverse_of_triangle(R) @ rotation
        self._solution = response @ self._columns
        self._residual = response - self._columns @ self._solution
        self._data_precision, self._prior_precision = (np.sum(c**2, axis=0) for c in np.split(self._columns, [rank]))
        self._data_score = self._residual[:rank] @ self._columns[:rank]
        if posterior.layout.constants:
            self._edges, self._heights = _step_function(self._log_marginal, np.log(sigma), self._count)
            self._state = self._propose(chains)

    def _conditional(self, log_sigma: Array) -> tuple[Array, Array, Array]:
        """τ, and the mean and precision of the coefficients about their solution at σ₀."""
        tau = np.exp(2 * (np.log(self._sigma) - log_sigma))[..., None]
        precision = tau * self._data_precision + self._prior_precision
        return tau[..., 0], (tau - 1) * self._data_score / precision, precision

    def _log_marginal(self, log_sigma: Array) -> Array:
        tau, mean, precision = self._conditional(log_sigma)
        of_data, of_priors = np.split((self._residual - mean @ self._columns.T) ** 2, [self._data_rows], axis=1)
        misfit = tau * (self._squares + of_data.sum(axis=1)) + of_priors.sum(axis=1)
        value = -self._count * log_sigma - 0.5 * (misfit + np.log(precision).sum(axis=1))
        return finite_or_impossible(value + self._posterior.theta_log_prior(log_sigma[:, None]))

    def _propose(self, count: int) -> tuple[Array, Array]:
        """Values of log sigma from the step function, and their log importance ratios."""
        mass = np.exp(self._heights - self._heights.max()) * np.diff(self._edges)
        cell = self._rng.choice(len(mass), count, p=mass / mass.sum())
        values = self._rng.uniform(self._edges[cell], self._edges[cell + 1])
        return values, self._log_marginal(values) - self._heights[cell]

    def _draw_log_sigma(self, count: int) -> Array:
        proposed = (part.reshape(self.chains, count) for part in self._propose(self.chains * count))
        values, log_ratios = (np.column_stack(pair) for pair in zip(self._state, proposed, strict=True))
        held = accept_in_turn(log_ratios, self._rng)
        values, log_ratios = np.take_along_axis(values, held, 1), np.take_along_axis(log_ratios, held, 1)
        self._state = values[:, -1], log_ratios[:, -1]
        return values

    def draw(self, count: int, tick: Tick) -> Draws:
        unknown = bool(self._posterior.layout.constants)
        log_sigma = self._draw_log_sigma(count) if unknown else np.full((self.chains, count), np.log(self._sigma))
        _, mean, precision = self._conditional(log_sigma)
        noise = self._rng.standard_normal(mean.shape) / np.sqrt(precision)
        scaled = (self._solution + mean + noise) @ self._to_scaled.T
        points = np.dstack([scaled, log_sigma]) if unknown else scaled
        tick(self.chains * count)
        lp = self._posterior.log_density(points.reshape(-1, self._posterior.dim))
        return Draws(points, {"lp": lp.reshape(self.chains, count)})

    def doubt(self) -> str | None:
        return None


def _step_function(log_density: Callable[[Array], Array], centre: float, count: float) -> tuple[Array, Array]:
    """The edges and log heights of a step function that covers every mode of the density of log sigma."""
    edges = np.linspace(centre - REACH, centre + REACH, FIRST_CELLS + 1)
    for _ in range(MOST_ROUNDS):
        middles, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        heights = log_density(middles)
        # The curvature at a mode is about 2 × rows at most, which bounds how far a cell can miss its peak.
        live = heights + count * width**2 > heights.max() - NEGLIGIBLE
        live |= np.roll(live, 1) | np.roll(live, -1)
        coarse = live & (width * np.sqrt(2 * count) > FINE) & (width > width[live].sum() / ENOUGH_CELLS)
        if not coarse.any():
            return edges, heights
        edges = np.union1d(edges, np.linspace(edges[:-1][coarse], edges[1:][coarse], 5)[1:-1])
    return edges, log_density((edges[1:] + edges[:-1]) / 2)
