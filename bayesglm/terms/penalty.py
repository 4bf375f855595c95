"""The normal distribution of all the penalised terms' effects, at a batch of values of θ.

Effects and z are shaped (θ, effects). In names, `in_x` is the gradient of some function with respect to x.
"""

from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from .layout import Layout


class Penalty:
    def __init__(self, layout: Layout, theta: Array) -> None:
        self._layout, self._theta = layout, theta
        self._terms = list(zip(layout.penalised, layout.variance_parts(theta), strict=True))

    @cached_property
    def roots(self) -> list[Array]:
        """Each term's Λ."""
        return [term.root(theta) for term, theta in self._terms]

    @cached_property
    def inverse_roots(self) -> list[Array]:
        return [term.inverse_root(theta) for term, theta in self._terms]

    @cached_property
    def precisions(self) -> list[Array]:
        """Each term's (ΛΛᵀ)⁻¹, the precision of one level's effects."""
        return [inverse.mT @ inverse for inverse in self.inverse_roots]

    @cached_property
    def log_volume(self) -> Array:
        """log det ∂z/∂effects, the normal density's normalising term."""
        total = np.zeros(len(self._theta))
        for term, inverse in zip(self._layout.penalised, self.inverse_roots, strict=True):
            total += term.shape[0] * np.log(inverse.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return total

    def each_level(self, matrices: list[Array], values: Array) -> Array:
        """Multiply each level's values by its term's matrix."""
        products = np.empty(values.shape)
        by_level = self._layout.by_level
        for matrix, given, product in zip(matrices, by_level(values), by_level(products), strict=True):
            product[...] = given * matrix if matrix.shape[-1] == 1 else given @ matrix.mT  # the first is much faster
        return products

    def effects(self, z: Array) -> Array:
        return self.each_level(self.roots, z)

    def standardised(self, effects: Array) -> Array:
        return self.each_level(self.inverse_roots, effects)

    def log_density_and_gradient(self, effects: Array) -> tuple[Array, Array]:
        """Up to a constant. The gradient is in the effects."""
        z = self.standardised(effects)
        gradient = -self.each_level([inverse.mT for inverse in self.inverse_roots], z)
        return self.log_volume - 0.5 * np.vecdot(z, z), gradient

    def cross_products(self, left: Array, right: Array) -> list[Array]:
        """For each term, the sum over its levels of left rightᵀ."""
        return [a.mT @ b for a, b in zip(self._layout.by_level(left), self._layout.by_level(right), strict=True)]

    def through_roots(self, in_roots: list[Array]) -> Array:
        """A function's gradient in θ, from its gradients in each Λ."""
        gradient = np.zeros(self._theta.shape)
        for (term, theta), in_root, own in zip(
            self._terms, in_roots, self._layout.variance_parts(gradient), strict=True
        ):
            own[...] = term.chain_rule(theta, in_root)
        return gradient

    def through_precisions(self, in_precisions: list[Array]) -> Array:
        """The gradient in θ of a function plus `log_volume`, from the function's gradients in each precision."""
        in_roots = []
        for term, inverse, in_precision in zip(self._layout.penalised, self.inverse_roots, in_precisions, strict=True):
            whitened = inverse @ (in_precision + in_precision.mT) @ inverse.mT
            in_roots.append(-inverse.mT @ whitened - term.shape[0] * inverse.mT)
        return self.through_roots(in_roots)
