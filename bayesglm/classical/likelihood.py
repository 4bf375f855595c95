"""The log likelihood in the orthonormal basis, for many coefficient vectors at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, Rows, merge_repeats
from ..families import Family
from ..linalg.qr import Factored

TILE = 65_536  # linear predictors worked on at once: with their temporaries, they stay in a core's cache
THREADED_WORK = 3e6  # floating-point operations, roughly, below which threads cost more than they save


@dataclass(frozen=True)
class Expansion:
    """The log likelihood near a point. Coefficients and aux are orthogonal, so there is no cross term."""

    value: float
    score: Array
    information: Array
    aux_score: float = 0.0  # in log aux, as is the next
    aux_information: float = 0.0


class Likelihood:
    """Coefficients `gamma` are shaped (draws, predictors × rank), and `aux` is (draws,)."""

    def __init__(self, family: Family, basis: Factored, n_rows: int) -> None:
        self.family, self.basis, self.n_rows = family, basis, n_rows
        self.size = family.predictors * basis.rank

    @cached_property
    def _distinct(self) -> tuple[Rows, int]:
        """The rows that a sampler sums over, and their number."""
        if not self.basis.rows.in_memory:
            return self.basis.rows, self.n_rows
        rows = merge_repeats(self.basis.rows)
        return rows, rows.sum(len, threaded=False)

    @property
    def cost(self) -> float:
        """Roughly, the floating-point operations in one value."""
        return self._distinct[1] * self.family.predictors * (2 * self.basis.rank + 150)

    def _tiles(self, block: Block, gamma: Array) -> Iterator[tuple[Block, slice, Array]]:
        """Pieces of the block, each with a slice of the draws and their linear predictors."""
        k = self.family.predictors
        coef = gamma.reshape(len(gamma), k, -1).transpose(1, 0, 2)
        height = max(TILE // (k * min(len(gamma), 64)), 64)
        for top in range(0, len(block), height):
            piece = block[top : top + height]
            width = max(TILE // (k * len(piece)), 1)
            for left in range(0, len(gamma), width):
                draws = slice(left, left + width)
                yield piece, draws, piece.predictor(coef[:, draws])

    def _outside(self, eta: Array) -> Array | bool:
        return self.family.bounded and ~self.family.in_range(eta).all(axis=(0, 2))

    def slack(self, gamma: Array) -> float:
        """The least distance of a linear predictor from its bounds."""
        bounds = np.array(self.family.bounds)
        return min(self.basis.rows.map(lambda block: np.abs(block.predictor(gamma)[:, None] - bounds).min()))

    def value(self, gamma: Array, aux: Array) -> Array:
        """Up to a constant; −inf where a mean is outside the family's range."""

        def of_block(block: Block) -> Array:
            total = np.zeros(len(gamma))
            for piece, draws, eta in self._tiles(block, gamma):
                outside = self._outside(eta)
                total[draws] += np.where(outside, -np.inf, self.family.log_likelihood(piece, eta, aux[draws, None]))
            return total

        return self._distinct[0].sum(of_block, self.cost * len(gamma) > THREADED_WORK)

    def value_and_score(self, gamma: Array, aux: Array, free_aux: bool) -> tuple[Array, Array, Array]:
        """The value, and its gradients in gamma and in log aux."""

        def of_block(block: Block) -> tuple[Array, Array, Array]:
            total, aux_score = np.zeros(len(gamma)), np.zeros(len(gamma))
            score = np.zeros((self.family.predictors, len(gamma), self.basis.rank))
            for piece, draws, eta in self._tiles(block, gamma):
                outside, a = self._outside(eta), aux[draws, None]
                if free_aux:
                    aux_score[draws] += self.family.aux_score(piece.y, eta, a, piece.trials)[0] @ piece.weights
                value, slope = self.family.likelihood_and_score(piece, eta, a)
                total[draws] += np.where(outside, -np.inf, value)
                score[:, draws] += (slope * piece.weights) @ piece.X
            return total, score, aux_score

        total, score, aux_score = self._distinct[0].sum(of_block, 2 * self.cost * len(gamma) > THREADED_WORK)
        return total, score.transpose(1, 0, 2).reshape(len(gamma), -1), aux_score

    def expansion(self, gamma: Array, aux: float, free_aux: bool = False, barrier: float = 0.0) -> Expansion:
        """One IRLS pass. `barrier` adds that multiple of each eta's log distance from its bounds."""
        family, k = self.family, self.family.predictors

        def of_block(block: Block) -> tuple[float, Array, Array, Array]:
            eta, y, w = block.predictor(gamma.reshape(k, 1, -1)), block.y, block.weights
            weight = family.information(eta, aux, block.trials).reshape(k, k, -1)
            around = aux * np.exp([[-1e-4], [1e-4]])
            aux_scores = family.aux_score(y, eta, around, block.trials)[0] @ w if free_aux else np.zeros(2)
            value, slope = family.likelihood_and_score(block, eta.copy(), aux)
            for bound in filter(np.isfinite, family.bounds if barrier else ()):
                gap = eta - bound
                value = value + barrier * np.log(np.abs(gap[0])) @ w
                slope, weight = slope + barrier / gap, weight + barrier / gap**2
            total = -np.inf if np.any(self._outside(eta)) else value[0]
            return total, (slope[:, 0] * w) @ block.X, weighted_gram(block.X, weight * w), aux_scores

        threaded = self.n_rows * (self.size**2 + 300) > THREADED_WORK
        value, score, information, (below, above) = self.basis.rows.sum(of_block, threaded)
        return Expansion(value, score.ravel(), information, (below + above) / 2, (below - above) / 2e-4)


def weighted_gram(X: Array, weight: Array) -> Array:
    """Σ weight_i ⊗ x_i x_iᵀ, for weights shaped (k, k, rows)."""
    k, p = len(weight), X.shape[1]
    if k == 1:
        scaled = X * np.sqrt(weight[0, 0])[:, None]
        return scaled.T @ scaled  # NumPy sees the symmetry, and does half the work
    gram = np.empty((k, p, k, p))
    for a, b in zip(*np.triu_indices(k), strict=True):
        gram[a, :, b] = gram[b, :, a] = (X.T * weight[a, b]) @ X
    return gram.reshape(k * p, k * p)


class LeastSquares(Likelihood):
    """The normal likelihood with the identity link, which needs the rows only to set itself up."""

    @cached_property
    def _solution(self) -> tuple[Array, Array]:
        gram, moment = self.basis.rows.sum(
            lambda b: (weighted_gram(b.X, b.weights[None, None]), (b.weights * self.target(b)) @ b.X)
        )
        return np.linalg.solve(gram, moment), gram

    def target(self, block: Block) -> Array:
        return self.family.working(block.y) - block.offset

    @property
    def estimate(self) -> Array:
        return self._solution[0]

    @property
    def gram(self) -> Array:
        """QᵀQ: the identity, but for rounding."""
        return self._solution[1]

    @cached_property
    def residual_squares(self) -> float:
        estimate = self.estimate
        return float(self.basis.rows.sum(lambda b: b.weights @ (self.target(b) - b.X @ estimate) ** 2))

    @property
    def cost(self) -> float:
        return 2 * self.size**2 + 150

    def value(self, gamma: Array, aux: Array) -> Array:
        return self.value_and_score(gamma, aux, False)[0]

    def value_and_score(self, gamma: Array, aux: Array, free_aux: bool) -> tuple[Array, Array, Array]:
        error, count = self.estimate - gamma, self.basis.total_weight
        pull = error @ self.gram
        squares = (self.residual_squares + np.sum(error * pull, axis=1)) / aux**2
        return -count * np.log(aux) - 0.5 * squares, pull / aux[:, None] ** 2, squares - count

    def expansion(self, gamma: Array, aux: float, free_aux: bool = False, barrier: float = 0.0) -> Expansion:
        (value,), (score,), (aux_score,) = self.value_and_score(gamma[None], np.array([aux]), free_aux)
        expansion = Expansion(value, score, self.gram / aux**2)
        return replace(expansion, aux_score=aux_score, aux_information=2 * (aux_score + self.basis.total_weight))


def likelihood_of(family: Family, basis: Factored, n_rows: int) -> Likelihood:
    return (LeastSquares if family.least_squares else Likelihood)(family, basis, n_rows)
