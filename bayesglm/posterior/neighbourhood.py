"""A few rows that hang together, such as a level's, and the posterior of what they determine.

Near a mode b has precision H. Two rows are neighbours if their linear predictors are well correlated under H⁻¹, so
that the fit to one cannot move without the fit to the other. That needs no knowledge of the terms: it finds a level of
a group or of a factor, a stretch of a smooth, or a few rows of great leverage.

A neighbourhood's rows keep their true likelihood, while the priors and all other rows count as the normal distribution
that they give at the mode. That leaves a problem in a few coordinates t, with b = mode + t @ moves, in which many
starts can be climbed at once. θ is held throughout.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..classical.marginal import Mode
from ..compute.arrays import Array
from ..compute.blocks import Block, Blocks, joined
from ..linalg.columns import Symmetric
from .density import Posterior

NEIGHBOURLY = 0.25  # the correlation with a seed above which a row is its neighbour
DETERMINED = 0.1  # the share of a direction's precision that rows must give, for it to be one of their own
MEMBER = 0.25  # the share of a row's variance that must lie in those directions, for it to join the neighbourhood
MOST_DIRECTIONS = 40  # in which a neighbourhood's rows move b
ROUNDING = 1e-10  # beside the greatest eigenvalue

MOST_STEPS, SETTLED = 60, 1e-3  # A climb ends when a step would gain about this much log density.
MOST_WEIGHT = 2.0  # times a row's expected information, which is about the most that a Student's t gives


@dataclass(frozen=True)
class RowFits:
    """How a mode fits each row of a block, in the mean's linear predictor."""

    density: Posterior
    mode: Mode
    block: Block
    eta: Array  # all the linear predictors, shaped (predictors, 1, rows)

    @classmethod
    def of(cls, density: Posterior, mode: Mode, block: Block) -> "RowFits":
        return cls(density, mode, block, density.likelihood.columns.predictor(block, density.gamma(mode.b[None])))

    def _at(self, changes: Array) -> tuple[Array, Array, object, object]:
        """A family's arguments, after changes to the mean's predictor that are shaped (count, rows)."""
        eta = np.repeat(self.eta, len(changes), axis=1)
        eta[0] += changes
        aux = self.density.likelihood.family.as_aux(self.density.layout.extra_values(self.mode.theta))
        return self.block.y, eta, aux, self.block.given

    def log_densities(self, changes: Array) -> Array:
        return self.density.likelihood.family.log_density(*self._at(changes))[0]

    def scores(self, changes: Array) -> Array:
        return self.density.likelihood.family.score(*self._at(changes))[0]

    @cached_property
    def residuals(self) -> Array:
        return self.density.likelihood.family.link.link(self.block.y) - self.eta[0, 0]

    @cached_property
    def irls_weights(self) -> Array:
        """Of one copy of each row, shaped (predictors, predictors, rows)."""
        _, eta, aux, _ = self._at(np.zeros((1, len(self.block))))
        return self.density.likelihood.irls_weights(self.block, eta, aux)[:, :, 0]

    @property
    def information(self) -> Array:
        return self.irls_weights[0, 0]

    def variances(self, covariance: Symmetric) -> Array:
        return self.density.likelihood.columns.predictor_covariances(self.block, covariance)[0, 0]

    def changes(self, moves: Array) -> Array:
        """Those that some moves of b make, shaped (moves, rows)."""
        no_offset = replace(self.block, offset=np.zeros(len(self.block)))
        return self.density.likelihood.columns.predictor(no_offset, self.density.gamma(moves))[0]

    def gradients(self, by_row: Array) -> Array:
        """Those in b of some weighted sums of the rows' predictors. The weights are shaped (count, rows)."""
        of_each_predictor = np.zeros((len(self.eta), *by_row.shape))
        of_each_predictor[0] = by_row
        return self.density.in_b(self.density.likelihood.columns.summed(self.block, of_each_predictor))


@dataclass(frozen=True)
class Neighbourhood:
    rows: RowFits
    moves: Array  # of b, for a unit of each coordinate. Under H⁻¹ the coordinates are standard normal.
    readings: Array  # H times the moves, which read the coordinates from a move of b
    changes: Array  # of the rows' predictors, shaped (coordinates, rows)

    @cached_property
    def _own_precision(self) -> Array:
        return (self.changes * self.rows.information * self.rows.block.weights) @ self.changes.T

    @cached_property
    def _outside_precision(self) -> Array:
        values, vectors = np.linalg.eigh(self._own_precision)
        return (vectors * np.maximum(1 - values, ROUNDING)) @ vectors.T

    @cached_property
    def _outside_gradient(self) -> Array:
        scores = self.rows.scores(np.zeros((1, len(self.rows.block))))[0] * self.rows.block.weights
        return self.moves @ self.rows.mode.conditional.local.gradient - self.changes @ scores

    @cached_property
    def own_moves(self) -> Array:
        """The moves in the directions that its rows do much to determine."""
        values, vectors = np.linalg.eigh(self._own_precision)
        return vectors[:, values > min(DETERMINED, values[-1] / 2)].T @ self.moves

    def correlations(self, row: int) -> Array:
        """Of each row's linear predictor with this row's."""
        unit = self.changes / np.linalg.norm(self.changes, axis=0)
        return unit[:, row] @ unit

    def log_density(self, t: Array) -> Array:
        """Up to a constant, at points shaped (count, coordinates)."""
        of_rows = self.rows.log_densities(t @ self.changes) @ self.rows.block.weights
        return of_rows + t @ self._outside_gradient - 0.5 * np.vecdot(t @ self._outside_precision, t)

    def _precisions(self, weights: Array) -> Array:
        return self._outside_precision + (self.changes * (weights * self.rows.block.weights)[:, None]) @ self.changes.T

    def fitted_to(self, trusted: Array) -> Array:
        """For each row of `trusted`, the least squares fit to the rows that it flags, with the others left out."""
        weights = trusted * self.rows.information
        gradients = (weights * self.rows.block.weights * self.rows.residuals) @ self.changes.T + self._outside_gradient
        return np.linalg.solve(self._precisions(weights), gradients[:, :, None])[:, :, 0]

    def climbed(self, t: Array) -> tuple[Array, Array]:
        """The modes uphill from some starts, by reweighted least squares, and the log of the mass around each."""
        for _ in range(MOST_STEPS):
            changes = t @ self.changes
            scores, information = self.rows.scores(changes), self.rows.information
            weights = scores / (self.rows.residuals - changes)
            # A censored row may pull away from its recorded value.
            precisions = self._precisions(
                np.where(weights > 0, np.fmin(weights, MOST_WEIGHT * information), information)
            )
            gradients = (scores * self.rows.block.weights) @ self.changes.T
            gradients += self._outside_gradient - t @ self._outside_precision
            steps = np.linalg.solve(precisions, gradients[:, :, None])[:, :, 0]
            t = t + steps
            if not np.any(np.vecdot(steps, gradients) > SETTLED):
                break
        return t, self.log_density(t) - np.linalg.slogdet(precisions)[1] / 2


def neighbourhood_of(density: Posterior, mode: Mode, covariance: Symmetric, seed: Array) -> Neighbourhood | None:
    """`seed` is a move of b by one sd. Its neighbours are joined by the rows that lean on what they determine."""
    nearest = _leaning_on(density, mode, covariance, seed[None], NEIGHBOURLY**2)
    return nearest and _leaning_on(density, mode, covariance, nearest.own_moves, MEMBER)


def _leaning_on(
    density: Posterior, mode: Mode, covariance: Symmetric, moves: Array, least_share: float
) -> Neighbourhood | None:
    """The rows that have over `least_share` of their variance along these moves, if there are any."""
    rows = density.likelihood.rows

    def members(fits: RowFits) -> Array:
        return np.sum(fits.changes(moves) ** 2, axis=0) > least_share * fits.variances(covariance)

    def sketch(block: Block) -> Array:
        """Random sums of the members' columns, which span them all if they are few; and the plain sum."""
        fits = RowFits.of(density, mode, block)
        chosen, by_row = members(fits), np.zeros((MOST_DIRECTIONS, len(block)))
        by_row[:, chosen] = np.random.default_rng(0).standard_normal((MOST_DIRECTIONS, chosen.sum()))
        by_row[0, chosen] = 1
        return fits.gradients(by_row * fits.information * block.weights)

    readings = rows.sum(sketch)
    if not readings.any():
        return None
    own_moves = mode.factor.inverse_times(readings)
    values, vectors = np.linalg.eigh(own_moves @ readings.T)
    kept = values > ROUNDING * values[-1]
    whitening = (vectors[:, kept] / np.sqrt(values[kept])).T
    own_moves, readings = whitening @ own_moves, whitening @ readings

    def gathered(block: Block) -> tuple[Block, Array, Array]:
        fits = RowFits.of(density, mode, block)
        chosen = members(fits)
        return block[chosen], fits.eta[..., chosen], fits.changes(own_moves)[:, chosen]

    blocks, etas, changes = zip(*rows.map(gathered), strict=True)
    own_rows = RowFits(density, mode, joined(Blocks(blocks), ""), np.dstack(etas))
    return Neighbourhood(own_rows, own_moves, readings, np.hstack(changes))
