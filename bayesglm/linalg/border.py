"""The border: the entries of a matrix between one stage's levels and the coefficients that are factored densely.

Each method takes those entries for many values of θ, along the first axis.
"""

from typing import Any

import numpy as np

from ..compute.arrays import Array


class DenseBorder:
    """Every entry is kept, in an array shaped (θ, dense coefficients, levels)."""

    def pattern(self, levels: int, dense: int) -> tuple[Array, Array]:
        """The level and the dense coefficient of each entry, in the shape of the entries."""
        coefficient, level = np.indices((dense, levels))
        return level, coefficient

    def scaled(self, entries: Array, by_level: Array) -> Array:
        return entries * by_level[:, None]

    def dot_by_level(self, entries: Array, others: Array) -> Array:
        return np.einsum("tdl,tdl->tl", entries, others)

    def gram(self, entries: Array) -> Array:
        return entries @ entries.mT

    def premultiplied(self, matrices: Array, entries: Array) -> Array:
        """A symmetric matrix over the dense coefficients times the border, at the border's own entries."""
        return matrices @ entries

    def to_levels(self, entries: Array, values: Array) -> Array:
        return np.vecmat(values, entries)

    def to_dense(self, entries: Array, by_level: Array) -> Array:
        return np.matvec(entries, by_level)


class SparseBorder(DenseBorder):
    """The entries are those of a sparse matrix of levels by dense coefficients, with something in every row."""

    def __init__(self, levels: Array, coefficients: Array) -> None:
        from scipy import sparse

        self._matrix_class = sparse.csr_array
        self._pattern = sparse.csr_array((np.ones(len(levels)), (levels, coefficients)))
        self.counts = np.diff(self._pattern.indptr)  # of the entries in each level
        self._levels = np.repeat(np.arange(len(self.counts)), self.counts)

    def _matrix(self, entries: Array) -> Any:
        return self._matrix_class((entries, self._pattern.indices, self._pattern.indptr), self._pattern.shape)

    def pattern(self, levels: int, dense: int) -> tuple[Array, Array]:
        return self._levels, self._pattern.indices

    def scaled(self, entries: Array, by_level: Array) -> Array:
        return entries * by_level[:, self._levels]

    def dot_by_level(self, entries: Array, others: Array) -> Array:
        return np.add.reduceat(entries * others, self._pattern.indptr[:-1], axis=1)

    def gram(self, entries: Array) -> Array:
        return np.array([(matrix.T.tocsr() @ matrix).toarray() for matrix in map(self._matrix, entries)])

    def premultiplied(self, matrices: Array, entries: Array) -> Array:
        products = (self._matrix(row) @ matrix for row, matrix in zip(entries, matrices, strict=True))
        return np.array([product[self._levels, self._pattern.indices] for product in products])

    def to_levels(self, entries: Array, values: Array) -> Array:
        return self.dot_by_level(entries, values[:, self._pattern.indices])

    def to_dense(self, entries: Array, by_level: Array) -> Array:
        return np.array([self._matrix(row).sum(axis=0) for row in self.scaled(entries, by_level)])
