"""Folding a posterior's regions onto one another, so that any sampler sees a single hump.

Split the posterior p into parts p r_k, whose shares r_k add up to one. Give each part whitened coordinates of its own,
x = T_k(z), in which it is near a multiple of the standard normal. The sampler's target is their sum,

    f(z) = Σ_k p(T_k z) r_k(T_k z) |det T_k′(z)|.

For each z that it draws, choose k in proportion to these terms. Then T_k z is an exact draw from p, whatever the shares
and the maps are. This is the warp-U transformation of Wang, Jones and Meng (2022, "Warp bridge sampling").
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from ...compute.arrays import Array, finite_or_impossible
from ..base import Target
from .approximation import Partition
from .whitening import Whitening


@dataclass(frozen=True)
class Location:
    """How a target's points give the leading coordinates, on which the shares depend.

    Some of those, `theirs`, are also coordinates of the target, its `own`. The gradient of r_k is taken through them
    alone. Where regions differ otherwise r_k is nearly constant, and an error in a gradient costs only rejections.
    """

    of: Callable[[Array], Array]
    own: slice
    theirs: slice
    theta_only: bool = False


class Part:
    """The density p r_k."""

    def __init__(self, target: Target, partition: Partition, k: int, location: Location) -> None:
        self._target, self._partition, self._k, self._location = target, partition, k, location
        self.dim, self.cost, self.bounded = target.dim, target.cost, target.bounded

    def log_density(self, points: Array) -> Array:
        log_shares, _ = self._partition.log_shares_and_gradients(self._location.of(points))
        return finite_or_impossible(self._target.log_density(points) + log_shares[self._k])

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        value, gradient = self._target.value_and_gradient(points)
        log_shares, gradients = self._partition.log_shares_and_gradients(self._location.of(points))
        gradient[:, self._location.own] += gradients[self._k][:, self._location.theirs]
        return finite_or_impossible(value + log_shares[self._k]), gradient


class Folded:
    """The density f, from each part's density and whitening."""

    def __init__(self, parts: list[Target], whitenings: list[Whitening]) -> None:
        self._parts = list(zip(parts, whitenings, strict=True))
        self._log_volumes = np.array([[whitening.log_volume] for whitening in whitenings])
        self.dim, self.cost, self.bounded = parts[0].dim, sum(part.cost for part in parts), parts[0].bounded

    def _log_terms(self, z: Array) -> Array:
        return np.array([part.log_density(whitening.points(z)) for part, whitening in self._parts]) + self._log_volumes

    def log_density(self, points: Array) -> Array:
        return logsumexp(self._log_terms(points), axis=0)

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        values, gradients = [], []
        for part, whitening in self._parts:
            value, gradient = part.value_and_gradient(whitening.points(points))
            values.append(value)
            gradients.append(whitening.whiten_gradient(gradient))
        log_terms = values + self._log_volumes
        weights = softmax(log_terms, axis=0)[:, :, None]
        return logsumexp(log_terms, axis=0), np.sum(weights * gradients, axis=0, where=weights > 0)

    def chosen_parts(self, z: Array, rng: np.random.Generator) -> Array:
        """Choose k for each z. The largest of some logs, each plus a Gumbel variate, has the right probabilities."""
        log_terms = self._log_terms(z)
        return np.argmax(log_terms + rng.gumbel(size=log_terms.shape), axis=0)
