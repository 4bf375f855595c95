"""Method 1: the normal linear model with normal or flat priors, drawn directly."""

from collections.abc import Callable

import numpy as np

from ..classical.likelihood import LeastSquares
from ..compute.arrays import Array
from ..linalg.qr import inverse_of_triangle
from ..posterior.density import Density
from .base import Draws, Tick
from .independence import accept_in_turn


class Direct:
    """Sigma from its marginal, then the coefficients given sigma.

    Given sigma, the log density is a least-squares problem in which the data's rows count τ = (σ₀/σ)² times.
    One basis makes both its data part and its prior part diagonal, so no draw needs a factorisation.
    """

    name = "direct"

    def __init__(self, density: Density, sigma: float, chains: int, rng: np.random.Generator) -> None:
        likelihood = density.likelihood
        assert isinstance(likelihood, LeastSquares)
        self.chains, self._rng, self._density, self._sigma = chains, rng, density, sigma
        self._count, self._squares = likelihood.basis.total_weight, likelihood.residual_squares / sigma**2

        _, loc, scale = density.priors.t
        root = np.linalg.cholesky(likelihood.gram, upper=True) / sigma
        Q, R = np.linalg.qr(np.vstack([root @ density.to_gamma, np.diag(1 / scale)]))
        targets, self._split = np.concatenate([root @ likelihood.estimate, loc / scale]), len(root)
        V = np.linalg.eigh(Q[: len(root)].T @ Q[: len(root)])[1]
        self._columns, self._to_point = Q @ V, inverse_of_triangle(R) @ V
        self._centre = targets @ self._columns
        self._residual = targets - self._columns @ self._centre
        self._data_part, self._prior_part = (np.sum(c**2, axis=0) for c in np.split(self._columns, [len(root)]))
        self._pull = self._residual[: len(root)] @ self._columns[: len(root)]
        if density.aux_prior is not None:
            self._edges, self._heights = _envelope(self._log_marginal, np.log(sigma), self._count)
            self._state = self._propose(chains)

    def _conditional(self, log_sigma: Array) -> tuple[Array, Array, Array]:
        """τ, and the mean and precision of the coefficients about their solution at σ₀."""
        tau = np.exp(2 * (np.log(self._sigma) - log_sigma))[..., None]
        precision = tau * self._data_part + self._prior_part
        return tau[..., 0], (tau - 1) * self._pull / precision, precision

    def _log_marginal(self, log_sigma: Array) -> Array:
        assert self._density.aux_prior is not None
        tau, mean, precision = self._conditional(log_sigma)
        squares = (self._residual - mean @ self._columns.T) ** 2
        misfit = tau * (self._squares + squares[:, : self._split].sum(axis=1)) + squares[:, self._split :].sum(axis=1)
        value = -self._count * log_sigma - 0.5 * (misfit + np.log(precision).sum(axis=1))
        return np.nan_to_num(value + self._density.aux_prior.log_density(log_sigma), nan=-np.inf, neginf=-np.inf)

    def _propose(self, count: int) -> tuple[Array, Array]:
        """Values of log sigma from the step function, and their log importance ratios."""
        mass = np.exp(self._heights - self._heights.max()) * np.diff(self._edges)
        cell = self._rng.choice(len(mass), count, p=mass / mass.sum())
        values = self._rng.uniform(self._edges[cell], self._edges[cell + 1])
        return values, self._log_marginal(values) - self._heights[cell]

    def draw(self, count: int, tick: Tick) -> Draws:
        log_sigma = np.full((self.chains, count), np.log(self._sigma))
        if self._density.aux_prior is not None:
            # A Metropolis pass, which accepts nearly all, removes the error of the step function.
            proposed = (part.reshape(self.chains, count) for part in self._propose(self.chains * count))
            values, ratios = (np.column_stack(pair) for pair in zip(self._state, proposed, strict=True))
            held = accept_in_turn(ratios, self._rng)
            log_sigma, ratios = np.take_along_axis(values, held, 1), np.take_along_axis(ratios, held, 1)
            self._state = log_sigma[:, -1], ratios[:, -1]
        _, mean, precision = self._conditional(log_sigma)
        noise = self._rng.standard_normal(mean.shape) / np.sqrt(precision)
        points = (self._centre + mean + noise) @ self._to_point.T
        if self._density.aux_prior is not None:
            points = np.dstack([points, log_sigma])
        tick(self.chains * count)
        lp = self._density.log_density(points.reshape(-1, self._density.dim))
        return Draws(points, {"lp": lp.reshape(self.chains, count)})

    def doubt(self) -> str | None:
        return None


def _envelope(log_density: Callable[[Array], Array], centre: float, count: float) -> tuple[Array, Array]:
    """The edges and log heights of a fine step function that covers every mode of the density of log sigma."""
    edges = np.linspace(centre - 80, centre + 80, 401)
    for _ in range(12):
        middles, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        heights = log_density(middles)
        # The curvature at a mode is about 2 × rows at most, which bounds how far a cell can miss its peak.
        live = heights + count * width**2 > heights.max() - 30
        live |= np.roll(live, 1) | np.roll(live, -1)
        coarse = live & (width * np.sqrt(2 * count) > 0.05) & (width > width[live].sum() / 1000)
        if not coarse.any():
            return edges, heights
        edges = np.union1d(edges, np.linspace(edges[:-1][coarse], edges[1:][coarse], 5)[1:-1])
    return edges, log_density((edges[1:] + edges[:-1]) / 2)
