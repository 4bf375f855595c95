"""The normal prior of exchangeable levels: each level's effects are Λz, with the same lower triangular Λ(θ).

So Q is block diagonal, and its weights are the entries of one block, (ΛΛᵀ)⁻¹. Under softmax a level holds the effects
of the first linear predictor, then those of the second, and so on. θ holds the covariance of each of their sources.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..linalg.entries import Penalties
from .classes import Sources
from .covariance import Covariance
from .normal import Independent, NormalPrior, Weights


@dataclass(frozen=True)
class Exchangeable(NormalPrior):
    levels: int
    covariance: Covariance  # of one source
    sources: Sources

    @cached_property
    def width(self) -> int:
        return len(self.sources.loadings) * len(self.covariance.sd_priors)

    @cached_property
    def _n_sources(self) -> int:
        return self.sources.axis.size

    def by_source(self, theta: Array) -> Array:
        return theta.reshape(*theta.shape[:-1], self._n_sources, self.covariance.n_theta)

    def root(self, theta: Array) -> Array:
        return self.sources.root(self.covariance.root(self.by_source(theta)))

    def inverse_root(self, theta: Array) -> Array:
        """By forward substitution, which does not pivot, and so cannot round a small diagonal entry to zero."""
        root, identity = self.root(theta), np.eye(self.width)
        inverse = np.zeros_like(root)
        for j in range(self.width):
            earlier = (root[..., j, None, :j] @ inverse[..., :j, :])[..., 0, :]
            inverse[..., j, :] = (identity[j] - earlier) / root[..., j, j, None]
        return inverse

    def simplest(self) -> NormalPrior:
        """The same prior, as an `Independent` one if nothing in it is correlated."""
        if self.covariance.pairs or self.sources.by_class:
            return self
        unknown = np.eye(len(self.covariance.sd_priors))[list(self.covariance.free)]
        known = np.log(self.covariance.sds(np.zeros(len(unknown))))
        which = np.tile(np.arange(self.width), self.levels)
        return Independent(which, np.tile(known, self._n_sources), np.kron(np.eye(self._n_sources), unknown))

    @cached_property
    def _upper(self) -> tuple[Array, ...]:
        return np.triu_indices(self.width)

    @property
    def penalties(self) -> Penalties:
        firsts, count = self.width * np.arange(self.levels)[:, None], len(self._upper[0])
        left, right = ((firsts + side).ravel() for side in self._upper)
        return Penalties(left, right, np.ones(len(left)), np.tile(np.arange(count), self.levels))

    def weights(self, theta: Array) -> Weights:
        inverse, (rows, columns) = self.inverse_root(theta), self._upper

        def chain_rule(in_weights: Array) -> Array:
            in_precision = np.zeros(inverse.shape)
            in_precision[..., rows, columns] = in_weights
            whitened = inverse @ (in_precision + in_precision.mT) @ inverse.mT
            in_root = -inverse.mT @ whitened - self.levels * inverse.mT
            each = self.by_source(theta)
            in_roots = self.sources.chain_rule(self.covariance.root(each), in_root)
            return self.covariance.chain_rule(each, in_roots).reshape(theta.shape)

        log_volume = self.levels * np.log(inverse.diagonal(axis1=-2, axis2=-1)).sum(axis=-1)
        return Weights((inverse.mT @ inverse)[..., rows, columns], log_volume, chain_rule)

    def _each_level(self, matrix: Array, values: Array) -> Array:
        products = values.reshape(*values.shape[:-1], self.levels, self.width) @ matrix.mT.copy()
        return products.reshape(*products.shape[:-2], values.shape[-1])

    def coefficients(self, theta: Array, z: Array) -> Array:
        return self._each_level(self.root(theta), z)

    def standardised(self, theta: Array, coefficients: Array) -> Array:
        return self._each_level(self.inverse_root(theta), coefficients)
