"""AᵀRA, where the precision of the rows is R = Σ cₖ Rₖ. Each AᵀRₖA is formed once, so no later step reads the rows."""

from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from .entries import Penalties, Products, Sparse, copies

DENSE_SHARE = 0.1  # of a matrix's entries. With more in use, a dense product is quicker.


class Grams:
    def __init__(self, columns: Sparse, rows: Penalties) -> None:
        """`left` and `right` are the entries on one side of the diagonal, and `by_weight` has each Rₖ's there."""
        from scipy import sparse

        self.size = size = columns.shape[1]
        halved = sparse.diags_array(rows.values * copies(rows.left, rows.right) / 2)
        first = (halved @ columns[rows.left]).tocoo()
        keys, position = np.unique(rows.which[first.row] * size + first.col, return_inverse=True)
        by_key = sparse.csr_array((first.data, (position, first.row)), (len(keys), len(rows.left)))
        products = (by_key @ columns[rows.right]).tocoo()

        which, a, b = *np.divmod(keys[products.row], size), products.col.astype(np.int64)
        pairs, pair = np.unique(np.minimum(a, b) * size + np.maximum(a, b), return_inverse=True)
        self.left, self.right = np.divmod(pairs, size)
        values = 2 * products.data / copies(a, b)
        self.by_weight = sparse.csr_array((values, (which, pair)), (rows.which.max() + 1, len(pairs)))

    @cached_property
    def matrix(self) -> Array | Sparse:
        return for_products(self.by_weight)

    @cached_property
    def _products(self) -> Products:
        return Products(self.left, self.right, self.size)

    def squares(self, vectors: Array) -> Array:
        """vᵀAᵀRₖAv, shaped (vectors, weights)."""
        return (vectors[:, self.left] * vectors[:, self.right] * copies(self.left, self.right)) @ self.matrix.T

    def times(self, weights: Array, vectors: Array) -> Array:
        """AᵀRAv, for a batch of weights and of vectors."""
        return self._products.times(weights @ self.matrix, vectors)


def for_products(matrix: Sparse) -> Array | Sparse:
    return matrix.toarray() if matrix.nnz > DENSE_SHARE * np.prod(matrix.shape) else matrix
