"""The first-order autoregression, in which values that are some gap apart have the correlation ρ^gap.

Given the value before it, each is normal with the mean φ × that value and the variance sd² (1 − φ²), where φ = ρ^gap.
So the precision is tridiagonal, and has two weights for each distinct gap.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.compiling import compiled
from ..design.spacing import Spacing
from ..linalg.entries import Penalties
from ..priors import Prior, Uniform
from .hyperparameters import Hyperparameter, bounded_prior
from .process import Process

ALL_BUT_ZERO = 1e-40  # added to a squared correlation, so that it has a log
FIRST_CORRELATION = 0.5  # as a logit


def rho_prior(given: Any, alternates: bool) -> Prior:
    least = -1 if alternates else 0
    return Uniform(least, 1) if given is None else bounded_prior(given, "rho", least)


def rho(label: str, variable: str, prior: Any, step: float) -> Hyperparameter:
    return Hyperparameter(label, variable, prior, FIRST_CORRELATION, step=step)


def carried(xp: Any, correlation: Any, steps: Any, is_odd: Any) -> tuple[Any, Any]:
    """φ and 1 − φ², over so many steps, from the correlation over one. It keeps its sign if the gap is odd."""
    squared = correlation * correlation + ALL_BUT_ZERO
    log_squares = steps * xp.log(squared)
    signs = 1 + is_odd * (correlation / xp.sqrt(squared) - 1)
    return signs * xp.exp(log_squares / 2), -xp.expm1(log_squares)


def is_odd(start: Any, end: Any) -> Array:
    """Between times that are not whole, the sign is that between the nearest whole ones."""
    return (np.floor(end + 0.5) - np.floor(start + 0.5)) % 2


@dataclass(frozen=True)
class Autoregression(Process):
    """Its hyperparameters are the sd, and the correlation between times that are a `step` apart."""

    spacing: Spacing
    step: float

    @property
    def size(self) -> int:
        return len(self.spacing.is_first)

    def _by_gap(self, xp: Any, correlation: Any) -> tuple[Any, Any]:
        gaps = self.spacing.distinct[0]
        return carried(xp, correlation, gaps / self.step, is_odd(0, gaps))

    def given_the_last(self, xp: Any, correlation: Any) -> tuple[Any, Any]:
        """For each time: φ, and the sd given the time before, as a share of the whole sd."""
        (phi, rest), first = self._by_gap(xp, correlation), self.spacing.is_first
        kinds = np.where(first, 0, self.spacing.distinct[1])
        return xp.take(phi, kinds, axis=-1) * ~first, xp.take(xp.sqrt(rest), kinds, axis=-1) * ~first + first

    @cached_property
    def penalties(self) -> Penalties:
        (gaps, kinds), later = self.spacing.distinct, np.flatnonzero(~self.spacing.is_first)
        squares, products, ones = 1 + kinds[later], 1 + len(gaps) + kinds[later], np.ones(len(later))
        parts = [
            Penalties.diagonal(np.zeros(self.size, int)),
            Penalties(later, later, ones, squares),
            Penalties(later - 1, later - 1, ones, squares),
            Penalties(later - 1, later, -ones, products),
        ]
        return Penalties(*map(np.concatenate, zip(*parts, strict=True)))

    def weights(self, *values: Array) -> tuple[Array, Array]:
        (sd, correlation), (gaps, kinds) = values, self.spacing.distinct
        phi, rest = self._by_gap(np, correlation)
        counts, ratios = np.bincount(kinds)[: len(gaps), None].astype(float), phi / rest
        weights = np.concatenate([np.ones(sd.shape), phi * ratios, ratios], axis=-1) * (1 / (sd * sd))
        return weights, -self.size * np.log(sd) - np.log(rest) @ counts / 2

    def coefficients(self, xp: Any, z: Any, *values: Any) -> Any:
        sd, correlation = values
        phi, spread = self.given_the_last(xp, correlation)
        total = sd * spread * z
        if xp is np:
            total, phi = np.ascontiguousarray(total), np.ascontiguousarray(np.broadcast_to(phi, total.shape))
            _carry_on(phi.reshape(-1), total.reshape(-1))
            return total
        # Each round doubles how far back the sums reach, so PyTensor needs no loop over the times.
        longest = np.diff(np.flatnonzero(np.append(self.spacing.is_first, True))).max()
        for lag in (2 ** np.arange(np.ceil(np.log2(longest)), dtype=int)).tolist():
            total = xp.concatenate([total[..., :lag], total[..., lag:] + phi[lag:] * total[..., :-lag]], axis=-1)
            phi = xp.concatenate([phi[:lag], phi[lag:] * phi[:-lag]])
        return total

    def standardised(self, coefficients: Array, *values: Array) -> Array:
        sd, correlation = values
        phi, spread = self.given_the_last(np, correlation)
        return (coefficients - phi * np.roll(coefficients, 1, axis=-1)) / (sd * spread)

    # For times that the model has not seen. A state is shaped (draws, 1).

    def first_root(self, sd: Array, correlation: Array) -> Array:
        return sd[..., None]

    def transition(self, start: float, end: float, sd: Array, correlation: Array) -> tuple[Array, Array]:
        """The matrix that carries a state from one time to another, and the root of the variance that is added."""
        phi, rest = carried(np, correlation, abs(end - start) / self.step, is_odd(start, end))
        return phi[..., None], (sd * np.sqrt(rest))[..., None]


@compiled
def _carry_on(phi: Array, total: Array) -> None:
    for j in range(1, len(total)):
        if phi[j] != 0:  # A draw that has overflowed must not spoil the next.
            total[j] += phi[j] * total[j - 1]
