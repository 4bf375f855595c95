"""Priors that treat the classes of a softmax alike, although the reference has no linear predictor of its own.

Every class, the reference too, is given its own independent effects u. A linear predictor then has the effect
(u_class − u_reference) / √2, so two classes whose own sds are s differ with that same sd, whichever two they are.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..design.axis import Axis, CategoryAxis
from ..design.regression import Regression

LEAST_PIVOT = 1e-150  # keeps a root invertible where one class's sd swamps the others', far out in the prior's tail


def difference_root(predictors: int) -> Array:
    """The Cholesky factor of the linear predictors' covariance, if every class's own sd is 1."""
    return np.linalg.cholesky((np.eye(predictors) + 1) / 2)


def class_root(regression: Regression) -> Array:
    """The same for any model. Competing causes have no reference, and their priors are independent."""
    size = regression.axis.size
    return difference_root(size) if regression.has_reference_class else np.eye(size)


@dataclass(frozen=True)
class Sources:
    """The independent sets of a term's effects: one for each linear predictor, or else one for each class.

    Each source's covariance has a lower triangular root, and `roots` is shaped (..., sources, columns, columns).
    """

    regression: Regression
    symmetric: bool

    @property
    def _predictors(self) -> int:
        return self.regression.axis.size

    @property
    def by_class(self) -> bool:
        """Two classes have one difference, which already treats them alike."""
        return self.symmetric and self.regression.has_reference_class and self._predictors > 1

    @property
    def axis(self) -> Axis:
        return CategoryAxis(self.regression.response.coded, "class") if self.by_class else self.regression.axis

    @property
    def loadings(self) -> Array:
        """Linear predictors by sources."""
        identity = np.eye(self._predictors)
        return np.column_stack([-np.ones(self._predictors), identity]) / np.sqrt(2) if self.by_class else identity

    def wide_root(self, roots: Array) -> Array:
        """Times its transpose, the covariance of all the predictors' effects, those of the first coming first."""
        *leading, count, size, _ = roots.shape
        if count == 1:
            return roots[..., 0, :, :]
        blocks = np.einsum("ps,...sij->...pisj", self.loadings, roots)
        return blocks.reshape(*leading, self._predictors * size, count * size)

    def root(self, roots: Array) -> Array:
        """The lower triangular root of that covariance."""
        return self._factored(roots)[0] if self.by_class else self.wide_root(roots)

    def _factored(self, roots: Array) -> tuple[Array, Array]:
        """The wide root as Λ Qᵀ, which keeps digits that the covariance itself would lose."""
        rest = self.wide_root(roots).copy()
        root, Q = np.zeros_like(rest[..., : rest.shape[-2]]), np.zeros_like(rest.mT)
        for j in range(rest.shape[-2]):  # by the modified method of Gram and Schmidt
            root[..., j, j] = np.sqrt(np.sum(rest[..., j, :] ** 2, axis=-1) + LEAST_PIVOT**2)
            Q[..., j] = rest[..., j, :] / root[..., j, j, None]
            root[..., j + 1 :, j] = np.sum(rest[..., j + 1 :, :] * Q[..., None, :, j], axis=-1)
            rest[..., j + 1 :, :] -= root[..., j + 1 :, j, None] * Q[..., None, :, j]
        return root, Q

    def chain_rule(self, roots: Array, in_root: Array) -> Array:
        """A function's gradient in the sources' roots, from its gradient in `root`."""
        *leading, count, size, _ = roots.shape
        if self.by_class:  # The Cholesky factorisation's derivative, as in Murray, arXiv 1602.07527.
            root, Q = self._factored(roots)
            product = root.mT @ in_root
            in_root = np.linalg.solve(root.mT, np.tril(product) + np.tril(product, -1).mT) @ Q.mT
        blocks = in_root.reshape(*leading, self._predictors, size, count, size)
        return np.einsum("ps,...pisj->...sij", self.loadings, blocks)

    def pymc_wide_root(self, roots: list[Any]) -> Any:
        import pymc as pm

        rows = [[weight * root for weight, root in zip(row, roots, strict=True)] for row in self.loadings]
        return pm.math.concatenate([pm.math.concatenate(row, axis=1) for row in rows])

    def pymc_root(self, roots: list[Any]) -> Any:
        import pytensor.tensor as pt

        wide = self.pymc_wide_root(roots)
        return pt.linalg.cholesky(pt.dot(wide, wide.T)) if self.by_class else wide

    def pymc_each(self, variable: Any) -> list[Any]:
        """Each source's part of a variable whose last dim, if there are several, is theirs."""
        return [variable[..., k] for k in range(self.axis.size)] if self.axis.dims else [variable]
