"""A normal approximation to the likelihood of one column of a term's effects, given the coefficients before it.

In `(1 + x | g)` the intercepts are one column and the slopes another. For each of a column's effects,

    log likelihood ≈ score × effect − information × effect² / 2.

The information is fixed. The score is taken where the effect is zero, and is linear in the coefficients that are given.
Both are read off the Cholesky factor of the posterior's precision at the mode of θ, less the prior's part of it.

Here x holds all the coefficients in the factor's order of elimination, with a row for each point. A column is given
those that are eliminated after it, and those that are eliminated before it are integrated out.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..linalg.incomplete import IncompleteFactor, TermColumn

SMALL_MATRIX = 10_000  # entries; with fewer, a dense product is quicker than the call of a sparse one
SPARSE_SHARE = 0.1  # of the entries; with more than this in use, a dense product is quicker too
ROUNDING = 1e-10  # of the largest entry; a smaller one is what elimination has left of a zero


class CrossInformation:
    """The information between the coefficients `given` and a column's effects: how fast its score falls with each."""

    def __init__(self, given: slice, matrix: Any) -> None:
        from scipy import sparse

        matrix = sparse.csc_array(matrix)
        largest = np.abs(matrix.data).max(initial=0)
        matrix.data[np.abs(matrix.data) < ROUNDING * largest] = 0
        matrix.eliminate_zeros()

        n_entries = np.prod(matrix.shape)
        self.given = given
        self._is_sparse = n_entries > SMALL_MATRIX and matrix.nnz < SPARSE_SHARE * n_entries
        self._matrix = matrix if self._is_sparse else matrix.toarray()
        self._transposed = self._matrix.T  # SciPy is slow to transpose.

    def times(self, x: Array) -> Array:
        if self._is_sparse:
            return np.ascontiguousarray((self._transposed @ x[:, self.given].T).T)
        return x[:, self.given] @ self._matrix

    def chain_rule(self, in_product: Array) -> Array:
        """Turn a gradient with respect to the result of `times` into one with respect to the given coefficients."""
        if self._is_sparse:
            return (self._matrix @ in_product.T).T
        return in_product @ self._transposed


@dataclass(frozen=True)
class ColumnLikelihood:
    """The score and information are along `axes`, on which the column's effects are independent.

    For a term with few levels those are the eigenvectors of its information. A term with many has None: its levels are
    taken to be independent as they are.
    """

    column: TermColumn
    axes: Array | None
    information: Array
    score_at_zero: Array  # where the given coefficients are zero too
    cross_information: list[CrossInformation]

    def score(self, x: Array) -> Array:
        score = self.score_at_zero
        for cross in self.cross_information:
            score = score - cross.times(x)
        return score

    def along_axes(self, by_level: Array) -> Array:
        return by_level if self.axes is None else by_level @ self.axes

    def by_level(self, along_axes: Array) -> Array:
        return along_axes if self.axes is None else along_axes @ self.axes.T


def of_few_levels(factor: IncompleteFactor, column: TermColumn, inverse_root: Array, mean: Array) -> ColumnLikelihood:
    """Read a column of the factor's dense set. `inverse_root` is its term's Λ⁻¹, and `mean` is the posterior's x."""
    first = column.where.start - factor.order.n_sparse
    last = first + column.levels
    own_root = factor.dense.root[first:last, first:last]
    given_root = factor.dense.root[first:last, last:]

    precisions, axes = np.linalg.eigh(own_root.T @ own_root)
    from_prior = _prior_cross_precision(column, inverse_root, n_given=given_root.shape[1])
    cross = (given_root.T @ own_root - from_prior) @ axes
    cross_information = _cross_information([(slice(column.where.stop, None), cross)])
    return _matching_the_mean(column, axes, precisions, cross_information, inverse_root, mean)


def of_many_levels(factor: IncompleteFactor, column: TermColumn, inverse_root: Array, mean: Array) -> ColumnLikelihood:
    """Read a column of the factor's sparse set. It is given the rest of that set, and all of the dense set."""
    place = factor.order.sparse_set.index(column)
    precisions, multipliers = factor.pivots[place], factor.multipliers[place]
    rest_of_sparse_set = slice(column.where.stop, factor.order.n_sparse)
    dense_set = slice(factor.order.n_sparse, None)

    slopes_on_dense = factor.regression[column.where] + multipliers @ factor.regression[rest_of_sparse_set]
    with_dense = slopes_on_dense.T * precisions
    from_prior = _prior_cross_precision(column, inverse_root, n_given=multipliers.shape[1])
    with_sparse = multipliers.T.multiply(precisions) - from_prior
    cross_information = _cross_information([(dense_set, with_dense), (rest_of_sparse_set, with_sparse.tocsc())])
    return _matching_the_mean(column, None, precisions, cross_information, inverse_root, mean)


def _cross_information(matrices: list[tuple[slice, Any]]) -> list[CrossInformation]:
    return [CrossInformation(given, matrix) for given, matrix in matrices if matrix.size]


def _prior_cross_precision(column: TermColumn, inverse_root: Array, n_given: int) -> Any:
    """Return the precision between the given coefficients and a column that is due to the column's own prior.

    That prior ties each effect to the same level's effects in the term's earlier columns, and to nothing else.
    """
    from scipy import sparse

    row = inverse_root[column.index]
    precision = sparse.csr_array((n_given, column.levels))
    for earlier in column.earlier:
        same_level = sparse.eye_array(n_given, column.levels, k=column.where.stop - earlier.where.start)
        precision += row[column.index] * row[earlier.index] * same_level
    return precision


def _matching_the_mean(
    column: TermColumn,
    axes: Array | None,
    precisions: Array,
    cross_information: list[CrossInformation],
    inverse_root: Array,
    mean: Array,
) -> ColumnLikelihood:
    """Take the prior out of the posterior's precisions, and choose the score that gives the posterior's mean."""
    row = inverse_root[column.index]
    inverse_prior_sd = row[column.index]
    information = np.maximum(precisions - inverse_prior_sd**2, 0)
    slopes_only = ColumnLikelihood(column, axes, information, np.zeros(column.levels), cross_information)

    # At the mean, the gradients of the log likelihood and of the log prior cancel.
    z = np.asarray(sum(row[each.index] * mean[each.where] for each in [column, *column.earlier]))
    effects = mean[column.where]
    score_at_mean = inverse_prior_sd * slopes_only.along_axes(z) + information * slopes_only.along_axes(effects)
    return replace(slopes_only, score_at_zero=score_at_mean - slopes_only.score(mean[None]).ravel())
