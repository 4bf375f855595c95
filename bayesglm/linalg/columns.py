"""The model's columns A = [Q Z], and the products with them that a likelihood needs.

Q is the orthonormal basis of the common columns. Under softmax every linear predictor shares it, and with several
formulas each has a span of it. Z holds the penalised terms' columns (`sparse_columns.py`). A vector of coefficients has
Q's part for each predictor in turn, and then each term's effects.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement, pairwise

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block

# Costs are in the floating-point operations of a dense product that would take as long, for one row and predictor.
FAMILY_COST = 150  # of the family's own arithmetic


@dataclass(frozen=True)
class Symmetric:
    """A symmetric matrix over the coefficients, at the entries where AᵀWA can be other than zero."""

    common: Array  # among the common coefficients
    mixed: Array  # effects by common coefficients
    among_effects: Array = field(default_factory=lambda: np.zeros(0))  # at `Columns.effect_pairs`

    def __add__(self, other: "Symmetric") -> "Symmetric":
        return Symmetric(self.common + other.common, self.mixed + other.mixed, self.among_effects + other.among_effects)


class Columns:
    """The common columns alone. They are read from each block, so the rows need not be in memory."""

    sparsest_first: Sequence[slice] = ()  # each penalised term's effects

    def __init__(self, predictors: int, rank: int, splits: tuple[int, ...] = ()) -> None:
        self.predictors, self.rank, self.copies = predictors, rank, predictors - len(splits)
        self.size = self.n_common = self.copies * rank
        edges = [0, *splits, rank] if splits else [j * rank for j in range(predictors + 1)]
        self._places = [slice(*pair) for pair in pairwise(edges)]  # of each predictor's common coefficients

    def _each(self, block: Block) -> list[Array]:
        """Each linear predictor's common columns."""
        return [block.X[:, span] for span in block.spans] * self.copies

    def common_columns(self, block: Block, predictor: int) -> tuple[Array, Array]:
        """One linear predictor's, and the places of their coefficients."""
        return self._each(block)[predictor], np.arange(self.n_common)[self._places[predictor]]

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

    def times(self, matrix: Symmetric, vector: Array) -> Array:
        (common, effects), (left, right) = np.split(vector, [self.n_common]), self.effect_pairs
        mirrored = matrix.among_effects * (left != right)
        among = np.bincount(left, matrix.among_effects * effects[right], len(effects))
        among = among + np.bincount(right, mirrored * effects[left], len(effects))
        return np.append(matrix.common @ common + effects @ matrix.mixed, matrix.mixed @ common + among)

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
