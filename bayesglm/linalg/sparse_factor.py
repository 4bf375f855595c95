"""The Cholesky factor of one sparse matrix, and the entries of its inverse wherever the matrix has some.

With the rows in a `Plan`'s order H = L Lᵀ, and U is Lᵀ. The sparse columns are left to `cholesky.py`, and the dense
corner to LAPACK. Vectors are the rows of an array, in the matrix's own order.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..compute.arrays import Array
from . import cholesky
from .plan import Plan
from .qr import inverse_of_triangle


class Exact:
    """What factors the matrices that have entries between the same places."""

    def __init__(self, plan: Plan, left: Array, right: Array) -> None:
        self.plan, self.slots = plan, plan.slots(left, right)

    def factor(self, values: Array) -> "SparseFactor":
        return SparseFactor(self.plan, self.slots, np.bincount(self.slots, values, self.plan.n_entries).astype(float))


class SparseFactor:
    """If rounding has left the matrix with no factor, every result is NaN."""

    def __init__(self, plan: Plan, slots: Array, entries: Array) -> None:
        """The matrix's `entries` are overwritten."""
        self._plan, self._slots, self._entries = plan, slots, entries
        if plan.head:
            cholesky.factorise(plan.pattern, entries, plan.head)
        self._corner, failed = lapack.dpotrf(self._from(plan.head, entries), overwrite_a=True)
        if failed:
            self._corner[...] = np.nan

    def _from(self, first: int, entries: Array) -> Array:
        """The columns from the `first` on, as the rows of a dense upper triangle."""
        plan, own = self._plan, slice(self._plan.pattern.starts[first], None)
        triangle = np.zeros((plan.size - first, plan.size - first), order="F")
        triangle[plan.columns[own] - first, plan.pattern.rows[own] - first] = entries[own]
        return triangle

    @cached_property
    def log_determinant(self) -> Array:
        reciprocals = self._entries[self._plan.diagonal[: self._plan.head]]
        return np.log(np.diag(self._corner)).sum(keepdims=True) - np.log(reciprocals).sum()

    def _in_the_head(self, step: Callable[..., None], ordered: Array) -> None:
        for vector in ordered if self._plan.head else ():
            step(self._plan.pattern, self._entries, vector, 0, self._plan.head)

    def _in_the_corner(self, ordered: Array, transposed: bool) -> None:
        own = ordered[:, self._plan.head :]
        if own.size:
            own[...] = solve_triangular(self._corner, own.T, trans=int(transposed), check_finite=False).T

    def solve(self, vectors: Array) -> Array:
        ordered = vectors.take(self._plan.order, axis=1)
        self._in_the_corner(ordered, transposed=False)
        self._in_the_head(cholesky.solve_upper, ordered)
        return ordered.take(self._plan.positions, axis=1)

    def solve_transposed(self, vectors: Array) -> Array:
        ordered = vectors.take(self._plan.order, axis=1)
        self._in_the_head(cholesky.solve_lower, ordered)
        self._in_the_corner(ordered, transposed=True)
        return ordered.take(self._plan.positions, axis=1)

    def inverse_times(self, vectors: Array) -> Array:
        return self.solve(self.solve_transposed(vectors))

    def spread_of(self, places: Array) -> Array:
        """Times its transpose, H⁻¹ among some places that are near the end of the order."""
        plan, positions = self._plan, self._plan.positions[places]
        first = positions.min(initial=plan.head)
        U, sparse_columns = self._from(first, self._entries), np.arange(plan.head - first)
        U[sparse_columns, sparse_columns] = 1 / U[sparse_columns, sparse_columns]
        U[len(sparse_columns) :, len(sparse_columns) :] = self._corner
        if not np.all(np.diag(U) > 0):
            return np.full((len(places), len(U)), np.nan)
        return inverse_of_triangle(U)[positions - first]

    def selected_inverse(self) -> Array:
        """H⁻¹ at the entries that were factored. It is the gradient of log det H, so the chain rule gives it."""
        plan, gradient = self._plan, np.zeros(self._plan.n_entries)
        in_head, in_corner = np.split(plan.diagonal, [plan.head])
        gradient[in_head] = self._entries[in_head]
        if len(in_corner):
            gradient[in_corner[0] :] = lapack.dtrttp(lapack.dpotri(self._corner)[0].T, uplo="L")[0]
            gradient[in_corner] /= 2
        if plan.head:
            cholesky.through_factorisation(plan.pattern, self._entries, gradient, plan.head)
        gradient[plan.diagonal] *= 2
        return gradient[self._slots]
