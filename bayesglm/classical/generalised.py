"""Generalised least squares: the normal likelihood of rows whose errors are correlated (`terms/errors.py`).

Its `extras` are sigma, and then the exponentials of the errors' part of θ. The residuals are A v, where A holds the
model's columns and then the residuals of ordinary least squares, and v = (that fit's gamma − gamma, 1).
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import joined
from ..compute.threads import in_batches
from ..families import General
from ..linalg.columns import Columns, Symmetric
from ..linalg.entries import Sparse, copies
from ..linalg.grams import Grams
from ..linalg.qr import Factored
from ..linalg.sparse_columns import SparseColumns
from ..terms.base import Penalised
from ..terms.errors import RowPrecision
from ..terms.normal import Weights
from .likelihood import Expansion, LeastSquares, Likelihood

NUMBERS_AT_ONCE = 500_000  # entries and weights, of all the points in a batch
WEIGHT_COST, ENTRY_COST = 200, 40  # in the floating-point operations of a dense product that would take as long


class LinkedColumns(Columns):
    """The same columns as others, whose effects are linked wherever their rows' errors are."""

    def __init__(self, columns: Columns, pairs: tuple[Array, Array]) -> None:
        super().__init__(1, columns.rank)
        self.size, self.sparsest_first, self._pairs = columns.size, columns.sparsest_first, pairs
        vars(self).update(predictor=columns.predictor, summed=columns.summed)

    @property
    def effect_pairs(self) -> tuple[Array, Array]:
        return self._pairs


class GeneralisedLeastSquares(Likelihood):
    def __init__(
        self, family: General, basis: Factored, n_rows: int, terms: Sequence[Penalised], errors: RowPrecision
    ) -> None:
        from scipy import sparse

        super().__init__(family, basis, n_rows, tuple(terms))
        self.errors, plain, block = errors, LeastSquares(family, basis, n_rows), joined(basis.rows, "errors=")
        self.without_effects, self.X, self.target = plain, block.X, plain.target(block)
        self.Z = self.columns.as_sparse() if isinstance(self.columns, SparseColumns) else sparse.csr_array((n_rows, 0))
        self._origin = np.append(plain.estimate, np.zeros(self.Z.shape[1]))
        self._grams = self.grams_of(block.X, self.target - block.X @ plain.estimate)

        left, right, rank = self._grams.left, self._grams.right, basis.rank
        self._is_common, self._is_mixed = right < rank, (left < rank) & (rank <= right) & (right < self.size)
        self._is_of_effects = (left >= rank) & (right < self.size)
        self.columns = LinkedColumns(
            self.columns, (left[self._is_of_effects] - rank, right[self._is_of_effects] - rank)
        )

    def grams_of(self, common: Array, residuals: Array) -> Grams:
        from scipy import sparse

        columns: Sparse = sparse.hstack([sparse.csr_array(common), self.Z, sparse.csr_array(residuals[:, None])])
        return Grams(sparse.csr_array(columns), self.errors.penalties)

    @cached_property
    def cost(self) -> float:
        n_weights, n_entries = self._grams.by_weight.shape
        return WEIGHT_COST * n_weights + ENTRY_COST * n_entries + 2 * self._grams.by_weight.nnz

    def weights(self, extras: Array) -> Weights:
        """Those of the errors' precision, with sigma. The chain rule gives the gradient in the logs of the extras."""
        sigma, own = extras[:, :1], self.errors.weights(np.log(extras[:, 1:]))
        values = own.values / sigma**2

        def chain_rule(in_weights: Array) -> Array:
            in_log_sigma = -2 * np.vecdot(values, in_weights) - self.n_rows
            return np.column_stack([in_log_sigma, own.chain_rule(in_weights / sigma**2)])

        return Weights(values, own.log_volume - self.n_rows * np.log(sigma[:, 0]), chain_rule)

    def _vectors(self, gamma: Array) -> Array:
        return np.column_stack([self._origin - gamma, np.ones(len(gamma))])

    def value(self, gamma: Array, extras: Array) -> Array:
        def of_batch(points: Array) -> Array:
            weights = self.weights(extras[points])
            squares = self._grams.squares(self._vectors(gamma[points]))
            return weights.log_volume - np.vecdot(weights.values, squares) / 2

        return in_batches(of_batch, np.arange(len(gamma)), self._batch)

    @property
    def _batch(self) -> int:
        return 1 + NUMBERS_AT_ONCE // sum(self._grams.by_weight.shape)

    def value_and_scores(self, gamma: Array, extras: Array, in_extras: bool) -> tuple[Array, Array, Array]:
        def of_batch(points: Array) -> Array:
            weights, vectors = self.weights(extras[points]), self._vectors(gamma[points])
            products = self._grams.times(weights.values, vectors)
            value = weights.log_volume - np.vecdot(vectors, products) / 2
            of_extras = weights.chain_rule(-self._grams.squares(vectors) / 2) if in_extras else 0 * extras[points]
            return np.column_stack([value, products[:, :-1], of_extras])

        value, score, of_extras = np.hsplit(
            in_batches(of_batch, np.arange(len(gamma)), self._batch), [1, 1 + self.size]
        )
        return value[:, 0], score, of_extras

    def information(self, extras: Array) -> Symmetric:
        (entries,), grams, rank = self.weights(extras[None]).values @ self._grams.matrix, self._grams, self.basis.rank
        with_common = np.zeros((self.size, rank))
        has_common = self._is_common | self._is_mixed
        with_common[grams.right[has_common], grams.left[has_common]] = entries[has_common]
        common, mixed = np.vsplit(with_common, [rank])
        return Symmetric(common + np.tril(common, -1).T, mixed, entries[self._is_of_effects])

    def expansion(self, gamma: Array, extras: Array, in_extras: bool = False, barrier: float = 0.0) -> Expansion:
        assert not in_extras
        (value,), (score,), (of_extras,) = self.value_and_scores(gamma[None], extras[None], False)
        return Expansion(value, score, self.information(extras), of_extras, np.diag(of_extras))

    def determinant_in_extras(self, extras: Array, inverse: Symmetric) -> Array:
        """The gradient of −½ log det H in the logs of the extras, from H⁻¹."""
        grams, at_entries = self._grams, np.zeros(len(self._grams.left))
        has_common = self._is_common | self._is_mixed
        with_common = np.vstack([inverse.common, inverse.mixed])
        at_entries[has_common] = with_common[grams.right[has_common], grams.left[has_common]]
        at_entries[self._is_of_effects] = inverse.among_effects
        traces = grams.matrix @ (copies(grams.left, grams.right) * at_entries)
        both = self.weights(np.array([extras, extras])).chain_rule(np.array([-traces / 2, 0 * traces]))
        return both[0] - both[1]  # The chain rule adds the gradient of the log volume to each.
