"""Ordered classes without equal spread or parallel lines: P(Y ≤ j) = F((cut_j − η − δ_j) / scale).

The log of the scale has a linear predictor, after `scale ~ x` (McCullagh 1980). Each δ_j has one after `per_class(x)`
(Peterson and Harrell 1990). Lines that are not parallel cross somewhere, and there a class would have a negative
probability. So each row's gaps between its cutpoints are kept above zero, by a floor that leaves wide gaps as they are.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from .custom_pymc import CustomDistribution
from .general import General
from .ordinal import FAR, Cuts, Ordinal, pymc_log_mass
from .parameter import Parameter

SCALE = "scale"
NARROW = 1e-3  # what a gap of zero becomes. A gap of 0.1 is then wider by a ten-thousandth of itself.
MOST_LOG_SCALE = 100.0  # so that an edge over the scale is finite


def floored(gaps: Any) -> Any:
    """Smoothly, and for arrays of NumPy or PyTensor. A gap far below zero becomes NARROW² / |gap|."""
    size = abs(gaps)
    return (gaps + size) / 2 + 2 * NARROW**2 / ((gaps**2 + 4 * NARROW**2) ** 0.5 + size)


def _floor_slopes(gaps: Array) -> Array:
    return floored(gaps) / np.sqrt(gaps**2 + 4 * NARROW**2)


class UnequalOrdinal(Ordinal, built_in=True):
    """The linear predictors are η, then the log of any scale, and then any δ for each cutpoint."""

    concave_links = ()

    def __init__(self, base: Ordinal, modelled: Sequence[str]) -> None:
        super().__init__(base.link, classes=base.n_cuts + 1, anchor=base.anchor)
        self.modelled, self.predictors = tuple(Parameter(name) for name in modelled), 1 + len(modelled)
        self._has_scale = SCALE in modelled
        self._has_shifts = len(modelled) > self._has_scale

    @property
    def plain(self) -> Ordinal:
        return Ordinal(self.link, classes=self.n_cuts + 1, anchor=self.anchor)

    def without_known(self) -> General:
        return Ordinal(self.link)

    def from_plain(self, intercept: Array, extras: Array) -> tuple[Array, Array]:
        return np.append(intercept, np.zeros(len(self.modelled))), extras

    # Each row's cutpoints, which lie along the first axis.

    def _scale(self, eta: Array) -> Any:
        return np.exp(np.clip(eta[1], -MOST_LOG_SCALE, MOST_LOG_SCALE)) if self._has_scale else 1.0

    def _shifted(self, eta: Array, aux: Cuts) -> Array:
        """They may be out of order."""
        cuts = np.atleast_2d(aux.edges).T[1:-1, :, None]
        return cuts - eta[-self.n_cuts :] if self._has_shifts else cuts

    def _from_gaps(self, anchor: Array, gaps: Array) -> Array:
        return np.tensordot(self.steps.T, np.insert(gaps, self.anchor, anchor, axis=0), 1)

    def _in_order(self, eta: Array, aux: Cuts) -> Array:
        """With one more edge at each end."""
        cuts = self._shifted(eta, aux)
        if self._has_shifts:
            cuts = self._from_gaps(cuts[self.anchor], floored(np.diff(cuts, axis=0)))
        end = np.full((1, *cuts.shape[1:]), FAR)
        return np.concatenate([-end, cuts, end])

    def _edges(self, eta: Array, aux: Cuts) -> Array:
        return self._standardised(self._in_order(eta, aux), eta)

    def _standardised(self, edges: Array, eta: Array) -> Array:
        return np.clip((edges - eta[0]) / self._scale(eta), -FAR, FAR)

    def _around(self, y: Array, eta: Array, aux: Cuts) -> tuple[Array, Array]:
        """The standardised edges below and above each response."""
        edges, codes = self._in_order(eta, aux), np.array(y, int, ndmin=3)
        lower, upper = (self._standardised(np.take_along_axis(edges, own, 0), eta) for own in (codes, codes + 1))
        return lower, upper

    # The likelihood.

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self._log_between(*self._around(y, eta, aux))

    def _scores(self, y: Array, eta: Array, aux: Cuts) -> tuple[Array, Array]:
        """In the linear predictors, and in the cutpoints."""
        lower, upper = self._around(y, eta, aux)
        log_density = self._log_between(lower, upper)
        of_lower, of_upper = (np.exp(self.link.log_derivative(edge) - log_density) for edge in (lower, upper))
        cuts = np.arange(self.n_cuts)[:, None, None]
        in_cuts = ((cuts == y) * of_upper - (cuts == y - 1) * of_lower) / self._scale(eta)
        in_eta = [(of_lower - of_upper) / self._scale(eta)]
        if self._has_scale:
            in_eta.append(of_lower * lower - of_upper * upper)
        if self._has_shifts:
            in_cuts = self._before_the_floor(in_cuts, self._shifted(eta, aux))
            in_eta.append(-in_cuts)
        return np.concatenate(in_eta), in_cuts

    def _before_the_floor(self, in_cuts: Array, shifted: Array) -> Array:
        """The chain rule, from the ordered cutpoints to the shifted ones."""
        gaps, in_steps = np.diff(shifted, axis=0), np.tensordot(self.steps, in_cuts, 1)
        in_gaps = np.delete(in_steps, self.anchor, axis=0) * _floor_slopes(gaps)
        result = -np.diff(in_gaps, axis=0, prepend=0, append=0)
        result[self.anchor] += in_steps[self.anchor]
        return result

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self._scores(y, eta, aux)[0]

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        slopes = np.atleast_2d(self.cutpoint_slopes(aux.positive)).T[..., None]
        return tuple((slopes * np.tensordot(self.steps, self._scores(y, eta, aux)[1], 1))[:, None])

    def likelihood_and_all_scores(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array, Array]:
        in_eta, in_cuts = self._scores(block.y, eta, aux)
        in_logs = (in_cuts @ block.weights).T @ self.steps.T * self.cutpoint_slopes(aux.positive)
        return self.log_likelihood(block, eta, aux), in_eta, in_logs

    def _class_scores(self, eta: Array, aux: Cuts) -> Array:
        """What `score` would be for each class, along a new first axis. That of a class with no chance is zero."""
        scores = np.array([self.score(np.array([code]), eta, aux) for code in range(self.n_cuts + 1)])
        return np.where(np.isfinite(scores), scores, 0)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        scores = self._class_scores(eta, aux)
        return np.einsum("c...,ca...,cb...->ab...", self.mean(eta, aux), scores, scores)

    # Predictions.

    def mean(self, eta: Array, aux: Any = None) -> Array:
        edges = self._edges(eta, aux)
        return np.exp(self._log_between(edges[:-1], edges[1:]))

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        edges = self._edges(eta, aux)[1:-1]
        densities = np.exp(self.link.log_derivative(edges))
        of_gaps = _floor_slopes(np.diff(self._shifted(eta, aux), axis=0))

        def applied(change: Array) -> Array:
            falls = change[:1]  # of the cutpoints less η
            if self._has_shifts:
                shifts = np.broadcast_to(change[-self.n_cuts :], edges.shape)
                falls = falls + self._from_gaps(shifts[self.anchor], of_gaps * np.diff(shifts, axis=0))
            falls = falls / self._scale(eta) + (edges * change[1] if self._has_scale else 0)
            return -np.diff(densities * falls, axis=0, prepend=0, append=0)

        return applied

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.where(y < 0, 0, self.link.inverse(self._around(np.clip(y, 0, self.n_cuts), eta, aux)[1]))

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        """`eta` is a list of the linear predictors."""
        import pymc as pm

        cuts = [aux[j] for j in range(self.n_cuts)]
        if self._has_shifts:
            cuts = [cut - shift for cut, shift in zip(cuts, eta[-self.n_cuts :], strict=True)]
            steps = [floored(cuts[j + 1] - cuts[j]) for j in range(self.n_cuts - 1)]
            steps.insert(self.anchor, cuts[self.anchor])
            cuts = [sum(sign * step for sign, step in zip(signs, steps, strict=True) if sign) for signs in self.steps.T]
        scale = pm.math.exp(eta[1]) if self._has_scale else 1

        def random(rng: np.random.Generator, *edges: Array) -> Array:
            return np.sum(self.link.link(rng.random(edges[0].shape)) > np.array(edges), axis=0)

        distribution = CustomDistribution(lambda y, *edges: pymc_log_mass(self.link, y, edges), random, True)
        return distribution, {f"edge{j}": (cut - eta[0]) / scale for j, cut in enumerate(cuts)}
