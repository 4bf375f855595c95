"""The algebra of a term: the normal prior of its coefficients given θ, whose precision is Q(θ) = Σ cₖ(θ) Qₖ.

The sparse matrices Qₖ are fixed, and only their weights c follow θ. That is all that the searches and the samplers know
of a group, a smooth or a ridge. θ and the coefficients are on the last axis. In names, `in_x` is the gradient of some
function with respect to x.

The samplers record `weights` on a tape, so it must keep to the operations of `compute/tracing.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..compute.arrays import Array
from ..linalg.entries import Penalties

# A vague prior can send a shape up, or a group's sd down, beyond what a float holds. No likelihood changes once the log
# is past this size, so such a value is used and recorded as if it were there. Its prior still sees the true log.
MOST_LOG = 300.0


class Weights(NamedTuple):
    """A prior at some values of θ."""

    values: Array  # c
    log_volume: Array  # ½ log det Q, the density's normalising term, up to a constant
    chain_rule: Callable[[Array], Array]  # from a function's gradient in c, to that of it plus `log_volume` in θ


class NormalPrior(ABC):
    """In the PyMC model the coefficients are a linear map of z, which is standard normal."""

    @property
    @abstractmethod
    def penalties(self) -> Penalties:
        """The Qₖ, of which the last has some entry."""

    @abstractmethod
    def weights(self, theta: Array) -> Weights: ...

    @abstractmethod
    def coefficients(self, theta: Array, z: Array) -> Array: ...

    @abstractmethod
    def standardised(self, theta: Array, coefficients: Array) -> Array:
        """The inverse of `coefficients`."""


@dataclass(frozen=True)
class Independent(NormalPrior):
    """Each coefficient has one of a few sds, whose logs are `known` + θ @ `loadings`."""

    which: Array
    known: Array
    loadings: Array

    @property
    def penalties(self) -> Penalties:
        return Penalties.diagonal(self.which)

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self.which).astype(float)

    def _log_sds(self, theta: Array) -> Array:
        return np.maximum(self.known + theta @ self.loadings, -MOST_LOG)

    def weights(self, theta: Array) -> Weights:
        log_sds = self._log_sds(theta)
        precisions = np.exp(-2 * log_sds)

        def chain_rule(in_precisions: Array) -> Array:
            return ((-2 * precisions * in_precisions - self._counts) * (log_sds > -MOST_LOG)) @ self.loadings.T

        return Weights(precisions, -log_sds @ self._counts, chain_rule)

    def _sds(self, theta: Array) -> Array:
        sds = np.exp(self._log_sds(theta))
        return sds if sds.shape[-1] == 1 else sds.take(self.which, axis=-1)

    def coefficients(self, theta: Array, z: Array) -> Array:
        return z * self._sds(theta)

    def standardised(self, theta: Array, coefficients: Array) -> Array:
        return coefficients / self._sds(theta)
