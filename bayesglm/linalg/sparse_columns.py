"""The penalised terms' columns Z beside the common ones. All the rows are one block, for which Z is built once.

Z has the rows of the first linear predictor, then those of the second, and so on. Columns that most rows use, as a
smooth's are, are kept as a dense matrix, and the others as a sparse one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from .columns import FAMILY_COST, Columns, Symmetric
from .entries import Sparse

SPARSE_ENTRY_COST = 30  # in the floating-point operations of a dense product that would take as long
DENSE_SHARE = 0.3  # of a term's entries. With fewer than this in use, a sparse product is quicker.
ORTHOGONAL = 1e-10  # A correlation between two columns that is below this is what rounding has left of a zero.


class TermColumns(Protocol):
    """One term's columns. In row i, slot j adds values[i, j] × effects[places[i, j]] to predictor `predictors[j]`."""

    @property
    def places(self) -> Array: ...

    @property
    def values(self) -> Array: ...

    @property
    def predictors(self) -> Array: ...

    @property
    def size(self) -> int:
        """The number of effects."""


@dataclass(frozen=True)
class SlotColumns:
    """Any such columns, written out."""

    places: Array
    values: Array
    predictors: Array
    size: int


@dataclass(frozen=True)
class LevelColumns:
    """Those of a term whose rows each use the effects of one level. The effects are in order level by level."""

    codes: Array
    values: Array
    predictors: Array
    levels: int

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def size(self) -> int:
        return self.levels * self.width

    @property
    def places(self) -> Array:
        return self.width * self.codes[:, None].astype(np.int64) + np.arange(self.width)


@dataclass(frozen=True)
class DenseColumns:
    """All the dense columns of one linear predictor."""

    predictor: int
    effects: Array
    values: Array


class SparseColumns(Columns):
    def __init__(
        self,
        predictors: int,
        rank: int,
        splits: tuple[int, ...],
        terms: Sequence[TermColumns],
        known_weights: Array | None = None,
    ) -> None:
        """Under least squares the rows' weights are known up to a factor, so orthogonal columns need no link.

        `predictor_covariances` is then right only in its sum under those weights, which is all that least squares asks.
        """
        from scipy import sparse

        super().__init__(predictors, rank, splits)
        self._known_weights = known_weights
        edges = list(accumulate((term.size for term in terms), initial=0))
        self.size, self._n_rows = self.n_common + edges[-1], len(terms[0].values)
        rows_to_a_column = [np.count_nonzero(term.values) / term.size for term in terms]
        self.sparsest_first = [slice(*edges[j : j + 2]) for j in np.argsort(rows_to_a_column, kind="stable")]

        rows = np.hstack([term.predictors * self._n_rows + np.arange(self._n_rows)[:, None] for term in terms])
        effects = np.hstack([first + term.places for first, term in zip(edges, terms, strict=False)])
        values, owners = np.hstack([term.values for term in terms]), np.hstack([term.predictors for term in terms])
        is_dense = np.concatenate([np.full(len(term.predictors), _is_dense(term)) for term in terms])
        self.dense = [
            DenseColumns(k, effects[0, own], np.ascontiguousarray(values[:, own]))
            for k in range(predictors)
            if (own := is_dense & (owners == k)).any()
        ]
        used = ~is_dense & (values != 0)
        self.Z = sparse.csr_array((values[used], (rows[used], effects[used])), (predictors * self._n_rows, edges[-1]))
        self._transposed = self.Z.T.tocsr()

    @property
    def cost(self) -> float:
        dense_columns = self.rank + sum(len(own.effects) for own in self.dense)
        return 2 * dense_columns + FAMILY_COST + SPARSE_ENTRY_COST * self.Z.nnz / self.Z.shape[0]

    def pieces(self, block: Block, height: int) -> Iterator[Block]:
        yield block

    def written_out(self, rows: slice) -> Array:
        """Some rows of the first predictor's Z, with all their zeros."""
        Z = self.Z[rows].toarray()
        for own in self.dense:
            Z[:, own.effects] = own.values[rows]
        return Z

    def as_sparse(self) -> Sparse:
        """The same for all the rows, without the zeros."""
        from scipy import sparse

        identity = sparse.eye_array(self.Z.shape[1], format="csr")
        return sum((sparse.csr_array(own.values) @ identity[own.effects] for own in self.dense), self.Z)

    # Products.

    def _times(self, effects: Array) -> Array:
        """Z times some columns of effects, shaped (predictors, rows, columns)."""
        product = (self.Z @ effects).reshape(self.predictors, self._n_rows, effects.shape[1])
        for own in self.dense:
            product[own.predictor] += own.values @ effects[own.effects]
        return product

    def _transposed_times(self, by_row: Array) -> Array:
        """Zᵀ times values that are shaped likewise."""
        product = self._transposed @ by_row.reshape(self.Z.shape[0], by_row.shape[-1])
        for own in self.dense:
            product[own.effects] = own.values.T @ by_row[own.predictor]
        return product

    def predictor(self, block: Block, gamma: Array) -> Array:
        eta = super().predictor(block, gamma[:, : self.n_common])
        eta += self._times(gamma[:, self.n_common :].T).mT
        return eta

    def summed(self, block: Block, by_row: Array) -> Array:
        return np.hstack([super().summed(block, by_row), self._transposed_times(by_row.mT).T])

    # Pairs of effects that share a row: first those of two sparse columns, and then those with a dense one.

    @cached_property
    def _sparse_pairs(self) -> tuple[Array, Array, Sparse]:
        """The two effects of each pair, and the matrix that takes the rows' weights to its entry of ZᵀWZ."""
        from scipy import sparse

        entries, n_effects = self.Z.tocoo(), self.Z.shape[1]
        by_row = np.argsort(entries.row % self._n_rows, kind="stable")
        predictors, rows = np.divmod(entries.row[by_row].astype(np.int64), self._n_rows)
        effects, values = entries.col[by_row].astype(np.int64), entries.data[by_row]

        # Each entry pairs with itself and with the later ones of its row.
        counts = np.searchsorted(rows, rows, side="right") - np.arange(len(rows))
        first = np.repeat(np.arange(len(rows)), counts)
        second = first + np.arange(len(first)) - np.repeat(np.cumsum(counts) - counts, counts)
        keys = np.minimum(effects[first], effects[second]) * n_effects + np.maximum(effects[first], effects[second])
        occurring, pair = np.unique(keys, return_inverse=True)
        weight = (predictors[first] * self.predictors + predictors[second]) * self._n_rows + rows[first]
        shape = len(occurring), self.predictors**2 * self._n_rows
        return *np.divmod(occurring, n_effects), sparse.csr_array(
            (values[first] * values[second], (pair, weight)), shape
        )

    @cached_property
    def _dense_pairs(self) -> list[tuple[Array, Array]]:
        """For each predictor's dense columns: the effect and the column of each pair, with none listed twice."""
        pairs, absolute = [], abs(self._transposed)
        for j, own in enumerate(self.dense):
            sizes = np.abs(own.values)
            shares_a_row = absolute @ np.tile(sizes, (self.predictors, 1)) > 0
            for earlier in self.dense[:j]:
                shares_a_row[earlier.effects] = np.abs(earlier.values).T @ sizes > 0
            shares_a_row[own.effects] = np.triu(self._are_linked(own.values))
            effects, columns = np.nonzero(shares_a_row)
            pairs.append((effects, columns))
        return pairs

    def _are_linked(self, values: Array) -> Array:
        if self._known_weights is None:
            return np.abs(values).T @ np.abs(values) > 0
        gram = values.T * self._known_weights @ values
        return np.abs(gram) > ORTHOGONAL * np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))

    @cached_property
    def effect_pairs(self) -> tuple[Array, Array]:
        with_dense = [
            (left, own.effects[right]) for own, (left, right) in zip(self.dense, self._dense_pairs, strict=True)
        ]
        left, right = np.hstack([self._sparse_pairs[:2], *with_dense])
        return left, right

    def gram(self, block: Block, weights: Array) -> Symmetric:
        mixed = self._transposed_times(np.array([self._weighted(block, row) for row in weights]))
        sums = [self._sparse_pairs[2] @ weights.ravel()]
        for own, pairs in zip(self.dense, self._dense_pairs, strict=True):
            sums.append(self._transposed_times(weights[:, own.predictor, :, None] * own.values)[pairs])
        return Symmetric(super().gram(block, weights).common, mixed, np.concatenate(sums))

    def predictor_covariances(self, block: Block, covariance: Symmetric) -> Array:
        """Each pair is counted once, with those on the diagonal halved, and then the mirror image is added."""
        with_common, each = self._times(covariance.mixed), zip(self._each(block), self._places, strict=True)
        half = np.stack([np.vecdot(with_common[:, :, places], X) for X, places in each], axis=1)

        left, right = self.effect_pairs
        among_effects = np.where(left == right, 0.5, 1) * covariance.among_effects
        edges = list(accumulate((len(pairs[0]) for pairs in [self._sparse_pairs, *self._dense_pairs]), initial=0))
        of_sparse, *of_dense = (among_effects[start:stop] for start, stop in pairwise(edges))
        half += (of_sparse @ self._sparse_pairs[2]).reshape(half.shape)
        for own, pairs, entries in zip(self.dense, self._dense_pairs, of_dense, strict=True):
            matrix = np.zeros((self.Z.shape[1], len(own.effects)))
            matrix[pairs] = entries
            half[:, own.predictor] += np.vecdot(self._times(matrix), own.values)
        return super().predictor_covariances(block, covariance) + half + half.swapaxes(0, 1)


def _is_dense(term: TermColumns) -> bool:
    """Whether every row has the same effects in its slots, and most of those are in use."""
    if term.size != len(term.predictors) or np.count_nonzero(term.values) < DENSE_SHARE * term.values.size:
        return False
    return bool(np.all(term.places == np.arange(term.size)))
