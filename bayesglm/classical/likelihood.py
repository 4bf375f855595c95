"""The log likelihood and its derivatives, for many coefficient vectors at once.

`gamma` holds the common coefficients in the orthonormal basis, and then the penalised terms' effects, if any.
`extras` holds the values of the family's extra parameters. Derivatives in those are with respect to their logs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import MOST_ROWS, Block, Blocks, Rows, joined, merge_repeats
from ..compute.caches import PickledWithoutCaches
from ..families import General
from ..linalg.columns import Columns, Symmetric, weighted_gram
from ..linalg.entries import symmetric
from ..linalg.factor import DenseFactor
from ..linalg.qr import Factored
from ..linalg.sparse_columns import SparseColumns
from ..terms.base import Penalised
from .newton import Quadratic

TILE = 65_536  # linear predictors worked on at once: with their temporaries, they stay in a core's cache
TILE_DRAWS = 64  # a tile with this many draws, and as many rows, is square enough for a fast matrix product
THREADED_WORK = 3e6  # floating-point operations, roughly, below which threads cost more than they save
LOG_STEP = 1e-4  # of central differences in the log of an extra parameter
PREDICTOR_STEP = 1e-4  # of those in a linear predictor, in units of `smooth_distances`


@dataclass(frozen=True)
class Expansion:
    """The log likelihood near a point, as one pass of IRLS finds it."""

    value: float
    score: Array
    information: Symmetric  # the expected information
    extra_scores: Array
    extra_information: Array  # the observed information of the extra parameters, given the coefficients

    @property
    def quadratic(self) -> Quadratic[DenseFactor]:
        """In the coefficients, where there are no effects."""
        return Quadratic(self.value, self.score, DenseFactor.of(self.information.common))


class Likelihood(PickledWithoutCaches):
    def __init__(self, family: General, basis: Factored, n_rows: int, terms: tuple[Penalised, ...] = ()) -> None:
        self.family, self.basis, self.n_rows = family, basis, n_rows
        self.rows, self.columns = basis.rows, Columns(family.predictors, basis.rank, basis.splits)
        if basis.rows.in_memory and n_rows <= MOST_ROWS:  # One point's work on so few rows is too little to share.
            self.rows = Blocks([joined(basis.rows, "")])
        if terms:
            block = joined(basis.rows, "A group term")
            self.rows = Blocks([block])
            of_terms, weights = [term.columns(block) for term in terms], block.precise_weights
            gains = family.least_squares and any(term.has_orthogonal_columns for term in terms)
            known_weights = weights if gains else None
            self.columns = SparseColumns(family.predictors, basis.rank, basis.splits, of_terms, known_weights)
        self.size, self.has_effects = self.columns.size, bool(terms)

    @cached_property
    def without_effects(self) -> "Likelihood":
        """The likelihood of the common coefficients, with every effect at zero."""
        return likelihood_of(self.family, self.basis, self.n_rows) if self.has_effects else self

    def with_dense_columns(self) -> "Likelihood":
        """The same function of gamma, whose blocks hold the effects' columns too. There must be one predictor."""
        if not isinstance(self.columns, SparseColumns):
            return self
        (block,), other, blocks = self.rows.gather(""), Likelihood(self.family, self.basis, self.n_rows), []
        for top in range(0, len(block), MOST_ROWS):
            rows = slice(top, min(top + MOST_ROWS, len(block)))
            blocks.append(replace(block[rows], X=np.hstack([block.X[rows], self.columns.written_out(rows)]), groups=()))
        other.size, other.columns = self.size, Columns(1, self.size)
        other.rows, other.distinct = Blocks(blocks), (Blocks(blocks), len(block))
        return other

    @cached_property
    def distinct(self) -> tuple[Rows, int]:
        """The rows that a sampler sums over, and their number."""
        if self.has_effects or not self.rows.in_memory:
            return self.rows, self.n_rows
        rows = merge_repeats(self.basis.rows)
        return rows, rows.sum(len, threaded=False)

    @cached_property
    def cost(self) -> float:
        """Roughly, the floating-point operations in one value."""
        return self.distinct[1] * self.family.predictors * self.columns.cost

    def _tiles(self, block: Block, gamma: Array) -> Iterator[tuple[Block, slice, Array]]:
        """Pieces of the block, each with a slice of the draws and their linear predictors."""
        k = self.family.predictors
        height = max(TILE // (k * min(len(gamma), TILE_DRAWS)), TILE_DRAWS)
        for piece in self.columns.pieces(block, height):
            width = max(TILE // (k * len(piece)), 1)
            for left in range(0, len(gamma), width):
                draws = slice(left, left + width)
                yield piece, draws, self.columns.predictor(piece, gamma[draws])

    def _outside(self, eta: Array) -> Array | bool:
        """Which draws have some mean outside the family's range."""
        return self.family.bounded and ~self.family.in_range(eta).all(axis=(0, 2))

    def slack(self, gamma: Array) -> float:
        """The least distance of a linear predictor from its bounds."""
        return min(self.rows.map(lambda block: self.gaps(self.columns.predictor(block, gamma[None])).min()))

    def gaps(self, eta: Array) -> Array:
        """The distance of the first linear predictor, the only one that can have bounds, from the nearer of them."""
        low, high = self.family.bounds
        return np.minimum(np.abs(eta[:1] - low), np.abs(high - eta[:1]))

    def value(self, gamma: Array, extras: Array) -> Array:
        """Up to a constant; −inf where a mean is outside the family's range."""
        threaded = self.cost * len(gamma) > THREADED_WORK
        return self.distinct[0].sum(lambda block: self.block_value(block, gamma, extras), threaded)

    def block_value(self, block: Block, gamma: Array, extras: Array) -> Array:
        """One block's part of `value`. There may be no rows, or no draws."""
        total = np.zeros(len(gamma))
        for piece, draws, eta in self._tiles(block, gamma) if len(gamma) else ():
            outside, aux = self._outside(eta), self.family.as_aux(extras[draws])
            total[draws] += np.where(outside, -np.inf, self.family.log_likelihood(piece, eta, aux))
        return total

    def value_and_scores(self, gamma: Array, extras: Array, in_extras: bool) -> tuple[Array, Array, Array]:
        """The value, its gradient in gamma, and, if that is asked for, its gradient in the extra parameters."""

        def of_block(block: Block) -> tuple[Array, Array, Array]:
            total, score, extra_scores = np.zeros(len(gamma)), np.zeros(gamma.shape), np.zeros(extras.shape)
            for piece, draws, eta in self._tiles(block, gamma):
                outside, aux = self._outside(eta), self.family.as_aux(extras[draws])
                if in_extras:
                    value, slope, of_extras = self.family.likelihood_and_all_scores(piece, eta, aux)
                    extra_scores[draws] += of_extras
                else:
                    value, slope = self.family.likelihood_and_score(piece, eta, aux)
                total[draws] += np.where(outside, -np.inf, value)
                score[draws] += self.columns.summed(piece, slope * piece.weights)
            return total, score, extra_scores

        return self.distinct[0].sum(of_block, 2 * self.cost * len(gamma) > THREADED_WORK)

    def extra_scores(self, block: Block, eta: Array, aux: Any) -> Array:
        """Of one block, shaped (draws, extra parameters)."""
        scores = self.family.parameter_scores(block.y, eta, aux, block.given)
        return np.column_stack([score[0] @ block.weights for score in scores])

    def irls_weights(self, block: Block, eta: Array, aux: Any) -> Array:
        """Each row's expected information in its linear predictors, shaped (predictors, predictors, draws, rows)."""
        k = self.family.predictors
        return self.family.information(eta, aux, block.given).reshape(k, k, -1, len(block))

    def smooth_distances(self, block: Block, eta: Array, aux: Any, link_scale: float) -> Array:
        """For each predictor and row of one draw, a distance over which its log density is smooth."""
        units = np.repeat(self.family.predictor_units(link_scale)[:, None], len(block), axis=1)
        units[0] = np.minimum(units[0], self.gaps(eta)[0, 0])
        if self.family.outliers_make_modes:  # They can make the link's scale vast beside the other rows' spread.
            units[0] = np.fmin(units[0], self.irls_weights(block, eta, aux)[0, 0, 0] ** -0.5)
        return units

    def observed_weights(self, block: Block, eta: Array, aux: Any, link_scale: float) -> Array:
        """Each row's observed information in one draw's linear predictors, shaped (predictors, predictors, rows)."""
        steps = PREDICTOR_STEP * self.smooth_distances(block, eta, aux, link_scale)
        moves = np.eye(len(eta))[:, :, None] * steps
        above, below = np.hsplit(self.family.score(block.y, eta + np.hstack([moves, -moves]), aux, block.given), 2)
        weights = (below - above) / (2 * steps)
        return (weights + weights.swapaxes(0, 1)) / 2

    def barrier(self, eta: Array, strength: float) -> tuple[Any, Any, Any]:
        """A multiple of each linear predictor's log distance from its bounds, with its slope and curvature."""
        gaps = [eta[:1] - bound for bound in self.family.bounds if strength and np.isfinite(bound)]
        if not gaps:
            return 0, 0, 0
        first = np.eye(len(eta))[0, :, None, None]
        return (
            sum(strength * np.log(np.abs(gap)) for gap in gaps),
            first * sum(strength / gap for gap in gaps),
            first[:, None] * first * sum(strength / gap**2 for gap in gaps),
        )

    def expansion(self, gamma: Array, extras: Array, in_extras: bool = False, barrier: float = 0.0) -> Expansion:
        """One pass of IRLS, at one point. `barrier` is the strength of a log barrier at the bounds."""
        aux, count = self.family.as_aux(extras), len(extras)
        around = self.family.as_aux(extras * np.exp(LOG_STEP * np.vstack([np.eye(count), -np.eye(count)])))

        def of_block(block: Block) -> tuple[float, Array, Symmetric, Array]:
            eta, w = self.columns.predictor(block, gamma[None]), block.weights
            weights = self.irls_weights(block, eta, aux)
            extra_scores = self.extra_scores(block, eta, around) if in_extras else np.zeros((2 * count, count))
            (value,), slope = self.family.likelihood_and_score(block, eta.copy(), aux)
            if barrier:
                height, barrier_slope, curvature = self.barrier(eta, barrier)
                value, slope, weights = value + np.sum(height * w), slope + barrier_slope, weights + curvature
            value = -np.inf if np.any(self._outside(eta)) else value
            information = self.columns.gram(block, weights[:, :, 0] * w)
            return value, self.columns.summed(block, slope * w)[0], information, extra_scores

        value, score, information, extra_scores = self.rows.sum(of_block, self.threaded_gram)
        above, below = np.split(extra_scores, 2)
        return Expansion(value, score, information, np.diag(above + below) / 2, (below - above) / (2 * LOG_STEP))

    @property
    def threaded_gram(self) -> bool:
        """Whether a pass that forms the information is long enough for threads. A row's family costs about 300."""
        return self.n_rows * (self.columns.n_common**2 + 300) > THREADED_WORK


class LeastSquares(Likelihood):
    """The normal likelihood with the identity link and no effects, which needs the rows only to set itself up."""

    @cached_property
    def _solution(self) -> tuple[Array, Array]:
        gram, moment = self.rows.sum(
            lambda b: (weighted_gram(b.X, b.precise_weights[None, None]), (b.precise_weights * self.target(b)) @ b.X)
        )
        return np.linalg.solve(gram, moment), gram

    def target(self, block: Block) -> Array:
        return self.family.working(block.y) - block.offset

    @property
    def estimate(self) -> Array:
        return self._solution[0]

    @property
    def gram(self) -> Array:
        """QᵀQ: the identity, but for rounding and any precisions."""
        return self._solution[1]

    @cached_property
    def residual_squares(self) -> float:
        estimate = self.estimate
        return float(self.rows.sum(lambda b: b.precise_weights @ (self.target(b) - b.X @ estimate) ** 2))

    @cached_property
    def cost(self) -> float:
        return 2 * self.size**2 + 150

    def value(self, gamma: Array, extras: Array) -> Array:
        return self.value_and_scores(gamma, extras, False)[0]

    def value_and_scores(self, gamma: Array, extras: Array, in_extras: bool) -> tuple[Array, Array, Array]:
        sigma, count = self.family.as_aux(extras), self.basis.total_weight
        error = self.estimate - gamma
        moment = error @ self.gram
        squares = (self.residual_squares + np.sum(error * moment, axis=1, keepdims=True)) / sigma**2
        return (-count * np.log(sigma) - 0.5 * squares)[:, 0], moment / sigma**2, squares - count

    def expansion(self, gamma: Array, extras: Array, in_extras: bool = False, barrier: float = 0.0) -> Expansion:
        (value,), (score,), (sigma_score,) = self.value_and_scores(gamma[None], extras[None], in_extras)
        information = Symmetric(self.gram / self.family.as_aux(extras) ** 2, np.zeros((0, self.size)))
        return Expansion(value, score, information, sigma_score, 2 * (sigma_score + self.basis.total_weight)[None])


class GroupedLeastSquares(Likelihood):
    """The same with effects. A sampler's gradient is then one sparse product, and no pass over the rows."""

    @cached_property
    def _about_least_squares(self) -> tuple[Array, float, Array, Symmetric, Any]:
        """The fit without effects, and there the residuals' sum of squares, Aᵀ residuals, AᵀA, and ZᵀZ as a matrix."""
        plain, block = self.without_effects, joined(self.rows, "A group term")
        assert isinstance(plain, LeastSquares)
        origin = np.append(plain.estimate, np.zeros(self.size - plain.size))
        residuals = plain.target(block) - block.X @ plain.estimate
        moment = self.columns.summed(block, (block.precise_weights * residuals)[None, None])[0]
        gram = self.columns.gram(block, block.precise_weights[None, None])
        among_effects = symmetric(*self.columns.effect_pairs, gram.among_effects, len(gram.mixed))
        return origin, plain.residual_squares, moment, gram, among_effects

    def value_and_scores(self, gamma: Array, extras: Array, in_extras: bool) -> tuple[Array, Array, Array]:
        origin, squares_at_origin, moment, gram, among_effects = self._about_least_squares
        sigma, count, change = self.family.as_aux(extras), self.basis.total_weight, gamma - origin
        common, effects = np.split(change, [self.columns.n_common], axis=1)
        of_common = common @ gram.common + effects @ gram.mixed
        remaining = moment - np.hstack([of_common, common @ gram.mixed.T + (among_effects @ effects.T).T])
        squares = (squares_at_origin - np.vecdot(change, moment + remaining)[:, None]) / sigma**2
        return (-count * np.log(sigma) - 0.5 * squares)[:, 0], remaining / sigma**2, squares - count


def likelihood_of(family: General, basis: Factored, n_rows: int, terms: tuple[Penalised, ...] = ()) -> Likelihood:
    if terms:
        return (GroupedLeastSquares if family.least_squares else Likelihood)(family, basis, n_rows, terms)
    return (LeastSquares if family.least_squares else Likelihood)(family, basis, n_rows)
