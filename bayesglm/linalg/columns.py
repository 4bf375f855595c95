"""The model's columns A = [Q Z], and the products with them that a likelihood needs.

Q is the orthonormal basis of the common columns. Under softmax every linear predictor shares it, and with several
formulas each has a span of it. Z holds the penalised terms' columns, which are zero outside one level. A vector of
coefficients has Q's part for each predictor in turn, and then each term's effects, level by level.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, combinations_with_replacement, pairwise, product

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block

# Costs are in the floating-point operations of a dense product that would take as long, for one row and predictor.
FAMILY_COST = 150  # of the family's own arithmetic
FAMILY_COST_WITH_EFFECTS = 400  # the same, in a model that has penalised terms
SPARSE_ENTRY_COST = 100


@dataclass(frozen=True)
class Symmetric:
    """A symmetric matrix over the coefficients, at the entries where AᵀWA can be other than zero."""

    common: Array  # among the common coefficients
    mixed: Array  # effects by common coefficients
    among_effects: Array = field(default_factory=lambda: np.zeros(0))  # at `Columns.effect_pairs`

    def __add__(self, other: "Symmetric") -> "Symmetric":
        return Symmetric(self.common + other.common, self.mixed + other.mixed, self.among_effects + other.among_effects)


@dataclass(frozen=True)
class LevelColumns:
    """One term's columns. In row i, column j adds values[i, j] × effects[codes[i], j] to predictor `predictors[j]`."""

    codes: Array
    values: Array
    predictors: Array
    levels: int

    @property
    def width(self) -> int:
        return self.values.shape[1]


class Columns:
    """The common columns alone. They are read from each block, so the rows need not be in memory."""

    terms: Sequence[LevelColumns] = ()

    def __init__(self, predictors: int, rank: int, splits: tuple[int, ...] = ()) -> None:
        self.predictors, self.rank, self.copies = predictors, rank, predictors - len(splits)
        self.size = self.n_common = self.copies * rank
        edges = [0, *splits, rank] if splits else [j * rank for j in range(predictors + 1)]
        self._places = [slice(*pair) for pair in pairwise(edges)]  # of each predictor's common coefficients

    def _each(self, block: Block) -> list[Array]:
        """Each linear predictor's common columns."""
        return [block.X[:, span] for span in block.spans] * self.copies

    @property
    def effect_pairs(self) -> tuple[Array, Array]:
        """The positions, among the effects, of each two that share a row."""
        return np.zeros(0, int), np.zeros(0, int)

    @property
    def cost(self) -> float:
        """Roughly, the floating-point operations for one row and predictor."""
        return 2 * self.rank + FAMILY_COST

    def pieces(self, block: Block, height: int) -> Iterator[Block]:
        """The block in pieces of about `height` rows, which the other methods accept."""
        return (block[top : top + height] for top in range(0, len(block), height))

    def predictor(self, block: Block, gamma: Array) -> Array:
        """The linear predictors (predictors, draws, rows), from coefficients shaped (draws, size)."""
        return block.predictor(gamma.reshape(len(gamma), self.copies, self.rank).transpose(1, 0, 2))

    def summed(self, block: Block, by_row: Array) -> Array:
        """Aᵀ times values shaped (predictors, draws, rows). The result is shaped (draws, size)."""
        if block.splits:
            return np.hstack([values @ X for values, X in zip(by_row, self._each(block), strict=True)])
        return (by_row @ block.X).transpose(1, 0, 2).reshape(by_row.shape[1], self.n_common)

    def gram(self, block: Block, weights: Array) -> Symmetric:
        """AᵀWA, for weights shaped (predictors, predictors, rows)."""
        if not block.splits:
            return Symmetric(weighted_gram(block.X, weights), np.zeros((0, self.n_common)))
        common = np.vstack(
            [X.T @ self._weighted(block, row) for X, row in zip(self._each(block), weights, strict=True)]
        )
        return Symmetric(common, np.zeros((0, self.n_common)))

    def _weighted(self, block: Block, weights: Array) -> Array:
        """All the common columns, each times its own predictor's row of weights."""
        return np.hstack([w[:, None] * X for w, X in zip(weights, self._each(block), strict=True)])

    def times_effects(self, matrix: Symmetric, vector: Array) -> Array:
        """The matrix times a vector whose common coefficients are zero."""
        effects, (left, right) = vector[self.n_common :], self.effect_pairs
        mirrored = matrix.among_effects * (left != right)
        among = np.bincount(left, matrix.among_effects * effects[right], len(effects))
        return np.append(effects @ matrix.mixed, among + np.bincount(right, mirrored * effects[left], len(effects)))

    def predictor_covariances(self, block: Block, covariance: Symmetric) -> Array:
        """The covariance of each row's linear predictors, from that of the coefficients."""
        each = list(zip(self._each(block), self._places, strict=True))
        return np.array([[np.vecdot(X @ covariance.common[a, b], other) for other, b in each] for X, a in each])


def weighted_gram(X: Array, weights: Array) -> Array:
    """Σ weights_i ⊗ x_i x_iᵀ, for weights shaped (k, k, rows)."""
    k, p = len(weights), X.shape[1]
    if k == 1 and not (weights < 0).any():
        scaled = X * np.sqrt(weights[0, 0])[:, None]
        return scaled.T @ scaled  # NumPy sees the symmetry, and does half the work
    gram = np.empty((k, p, k, p))
    for a, b in combinations_with_replacement(range(k), 2):
        gram[a, :, b] = gram[b, :, a] = (X.T * weights[a, b]) @ X
    return gram.reshape(k * p, k * p)


@dataclass(frozen=True)
class _ColumnPair:
    """Two columns of Z's terms. Their product is summed within cells: the pairs of levels that occur together."""

    cells: Array  # each row's cell
    values: tuple[Array, Array]
    predictors: tuple[int, int]
    effects: tuple[Array, Array]  # for each cell, the two effects that meet in it
    diagonal: bool  # whether the two columns are the same


@dataclass(frozen=True, eq=False)
class _DenseColumns:
    """Consecutive columns of Z that every row has, as a smooth's are, and that add to the same linear predictor."""

    values: Array
    predictor: int
    effects: Array

    @classmethod
    def of(cls, terms: Sequence[LevelColumns], first: int) -> list["_DenseColumns"]:
        if not terms:
            return []
        values, predictors = np.hstack([term.values for term in terms]), np.hstack([term.predictors for term in terms])
        edges = pairwise([0, *(np.flatnonzero(np.diff(predictors)) + 1), len(predictors)])
        return [cls(np.ascontiguousarray(values[:, a:b]), predictors[a], first + np.arange(a, b)) for a, b in edges]

    def kept(self, later: "_DenseColumns") -> Array:
        """Which of the products with its own or later columns are in the upper triangle."""
        return self.effects[:, None] <= later.effects

    def pairs_with(self, later: "_DenseColumns") -> tuple[Array, Array]:
        left, right = np.nonzero(self.kept(later))
        return self.effects[left], later.effects[right]


class SparseColumns(Columns):
    """The common columns and the penalised terms'. All the rows are one block, for which Z is built once."""

    def __init__(self, predictors: int, rank: int, splits: tuple[int, ...], terms: Sequence[LevelColumns]) -> None:
        from scipy import sparse

        super().__init__(predictors, rank, splits)
        self.terms = terms
        self._firsts = list(accumulate((term.levels * term.width for term in terms), initial=0))
        self.size = self.n_common + self._firsts[-1]

        self._n_sparse = sum(term.levels > 1 for term in terms)  # They come first.
        self._dense = _DenseColumns.of(terms[self._n_sparse :], self._firsts[self._n_sparse])
        # Z has the rows of the first linear predictor, then those of the second, and so on.
        n_rows = len(terms[0].codes)
        terms, none = terms[: self._n_sparse], np.zeros((n_rows, 0), int)
        rows = np.hstack([none, *(term.predictors * n_rows + np.arange(n_rows)[:, None] for term in terms)])
        effects = np.hstack([none, *(self._effects_of(j, term.codes) for j, term in enumerate(terms))])
        values = np.hstack([none.astype(float), *(term.values for term in terms)])
        shape = (predictors * n_rows, self._firsts[-1])
        self.Z = sparse.csr_array((values.ravel(), (rows.ravel(), effects.ravel())), shape)
        self.Zt = self.Z.T.tocsr()

    def _effects_of(self, term: int, levels: Array) -> Array:
        """The positions of some levels' effects, shaped (levels, columns)."""
        width = self.terms[term].width
        return self._firsts[term] + width * levels[:, None] + np.arange(width)

    @cached_property
    def _pairs(self) -> list[_ColumnPair]:
        pairs = []
        for (g, first), (h, second) in combinations_with_replacement(enumerate(self.terms), 2):
            if g >= self._n_sparse:
                break
            occurring, cells = np.unique(first.codes * second.levels + second.codes, return_inverse=True)
            left = self._effects_of(g, occurring // second.levels)
            right = self._effects_of(h, occurring % second.levels)
            for a, b in product(range(first.width), range(second.width)):
                if g < h or a <= b:
                    values = first.values[:, a], second.values[:, b]
                    predictors = first.predictors[a], second.predictors[b]
                    pairs.append(_ColumnPair(cells, values, predictors, (left[:, a], right[:, b]), (g, a) == (h, b)))
        return pairs

    @property
    def _dense_pairs(self) -> list[tuple["_DenseColumns", "_DenseColumns"]]:
        return list(combinations_with_replacement(self._dense, 2))

    @property
    def effect_pairs(self) -> tuple[Array, Array]:
        left, right = np.hstack(
            [*(pair.effects for pair in self._pairs), *(a.pairs_with(b) for a, b in self._dense_pairs)]
        )
        return left, right

    @property
    def cost(self) -> float:
        dense_columns = self.rank + sum(len(own.effects) for own in self._dense)
        return 2 * dense_columns + FAMILY_COST_WITH_EFFECTS + SPARSE_ENTRY_COST * self.Z.nnz / self.Z.shape[0]

    def pieces(self, block: Block, height: int) -> Iterator[Block]:
        yield block

    def predictor(self, block: Block, gamma: Array) -> Array:
        eta = super().predictor(block, gamma[:, : self.n_common])
        effects = gamma[:, self.n_common :]
        if self._n_sparse:
            eta += (self.Z @ effects.T).reshape(self.predictors, len(block), len(gamma)).mT
        for own in self._dense:
            eta[own.predictor] += effects[:, own.effects] @ own.values.T
        return eta

    def summed(self, block: Block, by_row: Array) -> Array:
        in_effects = self.Zt @ by_row.mT.reshape(self.Z.shape[0], -1)
        for own in self._dense:
            in_effects[own.effects] = (by_row[own.predictor] @ own.values).T
        return np.hstack([super().summed(block, by_row), in_effects.T])

    def gram(self, block: Block, weights: Array) -> Symmetric:
        weighted = [self._weighted(block, row) for row in weights]
        mixed = self.Zt @ np.vstack(weighted)
        for own in self._dense:
            mixed[own.effects] = own.values.T @ weighted[own.predictor]
        sums = [np.bincount(p.cells, weights[p.predictors] * p.values[0] * p.values[1]) for p in self._pairs]
        sums += [((a.values.T * weights[a.predictor, b.predictor]) @ b.values)[a.kept(b)] for a, b in self._dense_pairs]
        return Symmetric(super().gram(block, weights).common, mixed, np.concatenate(sums))

    def predictor_covariances(self, block: Block, covariance: Symmetric) -> Array:
        with_common = (self.Z @ covariance.mixed).reshape(self.predictors, len(block), self.n_common)
        for own in self._dense:
            with_common[own.predictor] += own.values @ covariance.mixed[own.effects]
        each = zip(self._each(block), self._places, strict=True)
        mixed = np.stack([np.vecdot(with_common[:, :, places], X) for X, places in each], axis=1)
        total = super().predictor_covariances(block, covariance) + mixed + mixed.transpose(1, 0, 2)
        sizes = [*(len(pair.effects[0]) for pair in self._pairs), *(a.kept(b).sum() for a, b in self._dense_pairs)]
        parts = iter(np.split(covariance.among_effects, np.cumsum(sizes)[:-1]))
        for pair, by_cell in zip(self._pairs, parts, strict=False):
            part = by_cell[pair.cells] * pair.values[0] * pair.values[1]
            total[pair.predictors] += part
            if not pair.diagonal:
                total[pair.predictors[::-1]] += part
        for (a, b), entries in zip(self._dense_pairs, parts, strict=True):
            matrix = np.zeros((len(a.effects), len(b.effects)))
            matrix[a.kept(b)] = entries
            if a is b:  # The diagonal has no mirror image.
                matrix -= np.diag(np.diag(matrix)) / 2
            part = np.vecdot(a.values @ matrix, b.values)
            total[a.predictor, b.predictor] += part
            total[b.predictor, a.predictor] += part
        return total
