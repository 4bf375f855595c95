"""Related levels that each have several effects: Q = Q of the levels ⊗ Q of one level's effects.

The effects are in order level by level. θ holds the part of one level's effects, and then that of the levels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..linalg.entries import Penalties
from .normal import NormalPrior, Weights


@dataclass(frozen=True)
class Kronecker(NormalPrior):
    within: NormalPrior
    between: NormalPrior
    shape: tuple[int, int]  # the numbers of levels and of each one's effects
    n_within: int  # elements of θ

    @cached_property
    def penalties(self) -> Penalties:
        outer, inner, width = self.between.penalties, self.within.penalties, self.shape[1]
        i, j, value, k = (part[:, None] for part in outer)
        values, which = value * inner.values, k * (inner.which.max() + 1) + inner.which
        direct = Penalties(width * i + inner.left, width * j + inner.right, values, which)
        crossed = Penalties(width * i + inner.right, width * j + inner.left, values, which)
        is_another = (i != j) & (inner.left != inner.right)
        return Penalties(*(np.append(first, second[is_another]) for first, second in zip(direct, crossed, strict=True)))

    def weights(self, theta: Array) -> Weights:
        (levels, width), of_within, of_between = self.shape, *np.split(theta, [self.n_within], axis=-1)
        inner, outer = self.within.weights(of_within), self.between.weights(of_between)
        products = outer.values[..., :, None] * inner.values[..., None, :]

        def chain_rule(in_weights: Array) -> Array:
            """Each part's rule adds its log volume once, where the whole has it for every copy."""
            in_products = in_weights.reshape(products.shape)
            in_within = levels * inner.chain_rule(np.vecmat(outer.values, in_products) / levels)
            in_between = width * outer.chain_rule(np.matvec(in_products, inner.values) / width)
            return np.concatenate([in_within, in_between], axis=-1)

        flat = products.reshape(*theta.shape[:-1], outer.values.shape[-1] * inner.values.shape[-1])
        return Weights(flat, levels * inner.log_volume + width * outer.log_volume, chain_rule)

    def coefficients(self, theta: Array, z: Array) -> Array:
        of_within, of_between = np.split(theta[..., None, :], [self.n_within], axis=-1)
        related = self.between.coefficients(of_between, z.reshape(*z.shape[:-1], *self.shape).mT)
        return self.within.coefficients(of_within, related.mT).reshape(z.shape)

    def standardised(self, theta: Array, coefficients: Array) -> Array:
        of_within, of_between = np.split(theta[..., None, :], [self.n_within], axis=-1)
        related = self.within.standardised(of_within, coefficients.reshape(*coefficients.shape[:-1], *self.shape))
        return self.between.standardised(of_between, related.mT).mT.reshape(coefficients.shape)
