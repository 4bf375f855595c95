"""Random walks in continuous time, so that gaps count: Brownian motion, and for order 2 its integral.

Time is measured in spans of a series. Over one span, the mean square of a walk about its own mean is 1/6 of its rate,
and that of the integral about its own line is 1/420 of it. The rate is set so that this is sd².

A walk starts from zero one step before its first time, so the intercept is its level there. Of order 2, a state is a
level and a slope. Each series then also has a straight line, under the wide prior of any slope. The lines' coefficients
come after the states, and are kept apart from them so that a tiny sd does not leave the precision ill conditioned.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..design.spacing import Spacing
from ..linalg.entries import Penalties, Sparse
from .process import Process

RATES = {1: 6.0, 2: 420.0}  # by order, where the sd is 1


@dataclass(frozen=True)
class Walk(Process):
    """Its one hyperparameter is the sd."""

    spacing: Spacing
    order: int
    slope_sd: float  # per span

    @property
    def n_lines(self) -> int:
        return int(self.spacing.is_first.sum()) * (self.order - 1)

    @property
    def _n_values(self) -> int:
        """Of all the states."""
        return self.order * len(self.spacing.is_first)

    @property
    def size(self) -> int:
        return self._n_values + self.n_lines

    @cached_property
    def _gaps(self) -> Array:
        gaps = np.full(len(self.spacing.is_first), self.spacing.step)
        gaps[~self.spacing.is_first] = self.spacing.gaps
        return gaps / self.spacing.span

    @cached_property
    def _innovations(self) -> Sparse:
        """The matrix that takes the states to their innovations, which are independent."""
        from scipy import sparse

        is_later = 1.0 * ~self.spacing.is_first
        same, before = sparse.eye_array(len(is_later)), sparse.diags_array(is_later[1:], offsets=-1)
        if self.order == 1:
            return sparse.csr_array(same - before)
        by_the_slopes = sparse.diags_array(is_later * self._gaps / 2) @ (same + before)
        return sparse.csr_array(sparse.kron(same - before, np.eye(2)) - sparse.kron(by_the_slopes, [[0, 1], [0, 0]]))

    @cached_property
    def _spreads(self) -> Array:
        """The innovations' sds where the walk's is 1. A first slope has had a whole span in which to wander."""
        of_slopes = np.where(self.spacing.is_first, 1, self._gaps)
        variances = self._gaps if self.order == 1 else np.column_stack([self._gaps**3 / 12, of_slopes]).ravel()
        return np.sqrt(RATES[self.order] * variances)

    @cached_property
    def elapsed(self) -> Array:
        """For each state, since the first of its series."""
        return self._summed(np, self._gaps * ~self.spacing.is_first)

    @cached_property
    def penalties(self) -> Penalties:
        from scipy import sparse

        scaled = sparse.diags_array(1 / self._spreads) @ self._innovations
        of_lines = sparse.diags_array(1.0 * (np.arange(self.size) >= self._n_values), format="csr")
        return Penalties.of([scaled.T @ scaled, of_lines][: self.order])

    def weights(self, *values: Array) -> tuple[Array, Array]:
        (sd,) = values
        weights = [1 / (sd * sd), np.full(sd.shape, self.slope_sd**-2)]
        return np.concatenate(weights[: self.order], axis=-1), -self._n_values * np.log(sd)

    def _summed(self, xp: Any, changes: Any) -> Any:
        """From the start of each series."""
        total, is_first = xp.cumsum(changes, axis=-1), self.spacing.is_first
        if not is_first[1:].any():
            return total
        return total - (total - changes)[..., np.flatnonzero(is_first)[np.cumsum(is_first) - 1]]

    def coefficients(self, xp: Any, z: Any, *values: Any) -> Any:
        innovations = z[..., : self._n_values] * self._spreads * values[0]
        if self.order == 1:
            return self._summed(xp, innovations)
        of_levels, of_slopes = innovations[..., ::2], innovations[..., 1::2]
        slopes = self._summed(xp, of_slopes)
        levels = self._summed(xp, of_levels + self._gaps * ~self.spacing.is_first * (slopes - of_slopes / 2))
        states = xp.concatenate([levels, slopes], axis=-1)[..., np.arange(self._n_values).reshape(2, -1).T.ravel()]
        return xp.concatenate([states, self.slope_sd * z[..., self._n_values :]], axis=-1)

    def standardised(self, coefficients: Array, *values: Array) -> Array:
        states, lines = np.split(coefficients, [self._n_values], axis=-1)
        innovations = (states.reshape(-1, self._n_values) @ self._innovations.T).reshape(states.shape)
        return np.concatenate([innovations / (self._spreads * values[0]), lines / self.slope_sd], axis=-1)

    def with_lines(self, coefficients: Array) -> Array:
        """The states with their series' lines added, shaped (..., states, order)."""
        states, lines = np.split(coefficients, [self._n_values], axis=-1)
        states = states.reshape(*states.shape[:-1], -1, self.order)
        if not self.n_lines:
            return states
        slopes = lines[..., np.cumsum(self.spacing.is_first) - 1]
        return states + np.stack([slopes * self.elapsed, slopes], axis=-1)

    # For times that the model has not seen. A state is shaped (draws, order).

    def first_root(self, sd: Array) -> Array:
        sds = np.hstack([self._spreads[0] * sd, np.sqrt(self.slope_sd**2 + RATES[2] * sd**2)])[:, : self.order]
        return sds[..., None] * np.eye(self.order)

    def transition(self, start: float, end: float, sd: Array) -> tuple[Array, Array]:
        """The matrix that carries a state from one time to another, and the root of the variance that is added."""
        gap = (end - start) / self.spacing.span
        size = np.sqrt(RATES[self.order] * abs(gap)) * sd[..., None]
        if self.order == 1:
            return np.ones((1, 1, 1)), size
        return np.array([[[1, gap], [0, 1]]]), size * np.array([[gap / np.sqrt(12), gap / 2], [0, 1]])
