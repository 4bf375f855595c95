"""The entries of the precision matrix between one term's levels and the coefficients that are factored densely.

Each function takes those entries for many values of θ, along the first axis.
"""

import numpy as np
from scipy import sparse

from ..compute.arrays import Array


class DenseBorder:
    """Entries are shaped (..., dense coefficients, levels)."""

    def read(self, matrix: sparse.csr_array, levels: Array, dense: Array) -> Array:
        return np.ascontiguousarray(matrix[levels][:, dense].toarray().T)

    def scaled(self, entries: Array, by_level: Array) -> Array:
        return entries * by_level[:, None]

    def gram(self, entries: Array) -> Array:
        return entries @ entries.mT

    def to_levels(self, entries: Array, values: Array) -> Array:
        return np.vecmat(values, entries)

    def to_dense(self, entries: Array, by_level: Array) -> Array:
        return np.matvec(entries, by_level)


class SparseBorder(DenseBorder):
    """Entries are those of `pattern`, a matrix of levels by dense coefficients with something in every row."""

    def __init__(self, pattern: sparse.csr_array) -> None:
        self._pattern = pattern
        self._levels = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))

    def _matrix(self, entries: Array) -> sparse.csr_array:
        return sparse.csr_array((entries, self._pattern.indices, self._pattern.indptr), self._pattern.shape)

    def read(self, matrix: sparse.csr_array, levels: Array, dense: Array) -> Array:
        return matrix[levels[self._levels], dense[self._pattern.indices]]

    def scaled(self, entries: Array, by_level: Array) -> Array:
        return entries * by_level[:, self._levels]

    def gram(self, entries: Array) -> Array:
        return np.array([(matrix.T.tocsr() @ matrix).toarray() for matrix in map(self._matrix, entries)])

    def to_levels(self, entries: Array, values: Array) -> Array:
        return np.add.reduceat(entries * values[:, self._pattern.indices], self._pattern.indptr[:-1], axis=1)

    def to_dense(self, entries: Array, by_level: Array) -> Array:
        return np.array([self._matrix(row).sum(axis=0) for row in self.scaled(entries, by_level)])
