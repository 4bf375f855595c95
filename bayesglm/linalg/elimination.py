"""The Cholesky factor of a sparse precision matrix, and its derivative, for many values of θ at once.

The elimination follows a `Plan`. Its derivative runs the same steps backwards (Smith 1995, "Differentiation of the
Cholesky algorithm"), so a gradient in all of θ costs about two more factorisations. In names, `in_x` is the gradient
of some function with respect to x.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import solve_triangular

from ..compute.arrays import Array
from .factor import DenseFactor
from .plan import Parts, Plan
from .qr import inverse_of_triangle

SMALL_CORNER = 40  # up to this size, one general solve for all θ costs less than a loop of triangular ones


@dataclass(frozen=True)
class SparseFactor:
    """The matrix was factored with its common coefficients whitened by `common`. The methods hide that."""

    plan: Plan
    entries: Array  # (θ, entries)
    common: DenseFactor

    @classmethod
    def overwriting(cls, plan: Plan, entries: Array, common: DenseFactor) -> "SparseFactor":
        """Factor the matrices whose upper triangles are `entries`, in place."""
        U, border, count = plan.parts(entries), plan.border, len(plan.stages)
        corner = U.corner
        for j in range(count):
            pivot = np.sqrt(U.nested[j, j], out=U.nested[j, j])
            U.borders[j][...] = border.scaled(U.borders[j], 1 / pivot)
            for k in range(j + 1, count):
                U.nested[j, k] /= pivot
                U.borders[k] -= plan.nestings[j, k].summed(border.scaled(U.borders[j], U.nested[j, k]))
            for k, m in combinations_with_replacement(range(j + 1, count), 2):
                U.nested[k, m] -= plan.nestings[j, k].summed(U.nested[j, k] * U.nested[j, m])
            corner -= border.gram(U.borders[j])
        corner[...] = _cholesky(corner)
        return cls(plan, entries, common)

    @cached_property
    def _U(self) -> Parts:
        return self.plan.parts(self.entries)

    @property
    def log_determinant(self) -> Array:
        total = np.log(self._U.corner.diagonal(axis1=1, axis2=2)).sum(axis=1) + self.common.log_determinant
        return sum((np.log(self._U.nested[j, j]).sum(axis=1) for j in range(len(self.plan.stages))), total)

    @property
    def common_spread(self) -> Array:
        where = self.plan.common
        return self.common.common_spread @ inverse_of_triangle(self._U.corner[0, where, where])

    # Products and solves. A vector is taken apart into a piece for each stage, and one for the corner.

    def _apart(self, vectors: Array) -> tuple[list[Array], Array]:
        return [vectors[:, stage.places] for stage in self.plan.stages], vectors[:, self.plan.dense]

    def _together(self, pieces: list[Array], dense: Array) -> Array:
        vectors = np.empty((len(dense), self.plan.size))
        vectors[:, self.plan.dense] = dense
        for stage, piece in zip(self.plan.stages, pieces, strict=True):
            vectors[:, stage.places] = piece
        return vectors

    def _beyond_diagonal(self, j: int, pieces: list[Array], dense: Array) -> Array:
        """Stage j's rows of U times a vector, leaving out the diagonal."""
        total = self.plan.border.to_levels(self._U.borders[j], dense)
        for k in range(j + 1, len(pieces)):
            total += self._U.nested[j, k] * pieces[k][:, self.plan.nestings[j, k].container]
        return total

    def times(self, vectors: Array) -> Array:
        U, (pieces, dense) = self._U, self._apart(vectors)
        dense[:, self.plan.common] = self.common.times(dense[:, self.plan.common])
        products = [U.nested[j, j] * piece + self._beyond_diagonal(j, pieces, dense) for j, piece in enumerate(pieces)]
        return self._together(products, np.matvec(U.corner, dense))

    def solve(self, vectors: Array) -> Array:
        pieces, dense = self._apart(vectors)
        dense = _solve(self._U.corner, dense[:, :, None], lower=False)[:, :, 0]
        for j in reversed(range(len(pieces))):
            pieces[j] = (pieces[j] - self._beyond_diagonal(j, pieces, dense)) / self._U.nested[j, j]
        dense[:, self.plan.common] = dense[:, self.plan.common] @ self.common.common_spread.T
        return self._together(pieces, dense)

    def solve_transposed(self, vectors: Array) -> Array:
        U, plan, (pieces, dense) = self._U, self.plan, self._apart(vectors)
        dense[:, plan.common] = dense[:, plan.common] @ self.common.common_spread
        for j in range(len(pieces)):
            pieces[j] = pieces[j] / U.nested[j, j]
            for k in range(j + 1, len(pieces)):
                pieces[k] = pieces[k] - plan.nestings[j, k].summed(U.nested[j, k] * pieces[j])
            dense = dense - plan.border.to_dense(U.borders[j], pieces[j])
        return self._together(pieces, _solve(U.corner.mT, dense[:, :, None], lower=True)[:, :, 0])

    def inverse_times(self, vectors: Array) -> Array:
        return self.solve(self.solve_transposed(vectors))

    # Derivatives.

    def product_gradient(self, left: Array, right: Array) -> Array:
        """The gradient of leftᵀ U right in U's entries."""
        plan, right = self.plan, right.copy()
        right[:, : plan.n_common] = self.common.times(right[:, : plan.n_common])
        rows, columns = plan.staged
        corner = left[:, plan.dense, None] * right[:, None, plan.dense]
        return np.hstack([left.take(rows, axis=1) * right.take(columns, axis=1), corner.reshape(len(left), -1)])

    def log_determinant_gradient(self) -> Array:
        """The gradient of log det U in U's entries."""
        gradient = np.zeros(self.entries.shape)
        gradient[:, self.plan.diagonal_slots] = 1 / self.entries[:, self.plan.diagonal_slots]
        return gradient

    def chain_rule(self, gradient: Array) -> Array:
        """Turn a gradient in U's entries into the gradient in the factored matrix's entries, in place."""
        plan, border, count = self.plan, self.plan.border, len(self.plan.stages)
        U, in_H = self._U, plan.parts(gradient)
        in_corner = _through_cholesky(U.corner, in_H.corner)
        for j in reversed(range(count)):
            in_border = in_H.borders[j] - 2 * border.premultiplied(in_corner, U.borders[j])
            for k, m in combinations_with_replacement(range(j + 1, count), 2):
                in_update = in_H.nested[k, m][:, plan.nestings[j, k].container]
                in_H.nested[j, k] -= in_update * U.nested[j, m]
                in_H.nested[j, m] -= in_update * U.nested[j, k]
            pivot, in_pivot = U.nested[j, j], in_H.nested[j, j]
            for k in range(j + 1, count):
                in_update = in_H.borders[k][..., plan.nestings[j, k].container]
                in_border -= border.scaled(in_update, U.nested[j, k])
                in_H.nested[j, k] -= border.dot_by_level(in_update, U.borders[j])
                in_H.nested[j, k] /= pivot
                in_pivot -= in_H.nested[j, k] * U.nested[j, k]
            in_H.borders[j][...] = border.scaled(in_border, 1 / pivot)
            in_pivot -= border.dot_by_level(in_H.borders[j], U.borders[j])
            in_pivot /= 2 * pivot
        in_H.corner[...] = 2 * in_corner * _upper_half(len(plan.dense))  # one entry stands for itself and its mirror
        return gradient


def _upper_half(size: int) -> Array:
    """Ones above the diagonal, and halves on it."""
    return np.tri(size).T - np.eye(size) / 2


def _through_cholesky(U: Array, in_U: Array) -> Array:
    """The symmetric gradient in UᵀU, from that in U (Murray 2016, arXiv 1602.07527)."""
    half = (in_U @ U.mT) * _upper_half(U.shape[1])
    return _solve(U, _solve(U, (half + half.mT) / 2, lower=False).mT, lower=False)


def _cholesky(matrices: Array) -> Array:
    """From the upper triangles. NaN for a matrix that rounding has left without a factor."""
    try:
        return np.linalg.cholesky(matrices, upper=True)
    except np.linalg.LinAlgError:
        return np.vstack([_cholesky(m[None]) for m in matrices]) if len(matrices) > 1 else matrices * np.nan


def _solve(triangles: Array, right: Array, lower: bool) -> Array:
    if triangles.shape[1] <= SMALL_CORNER and np.isfinite(triangles).all():
        with suppress(np.linalg.LinAlgError):  # its pivoting can underflow where a triangular solve does not
            return np.linalg.solve(triangles, right)
    pairs = zip(np.broadcast_to(triangles, (len(right), *triangles.shape[1:])), right, strict=True)
    return np.array([solve_triangular(triangle, v, lower=lower, check_finite=False) for triangle, v in pairs])
