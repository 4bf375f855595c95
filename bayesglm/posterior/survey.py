"""The linear map that gives a pseudo-posterior the spread of a survey's design (Williams and Savitsky 2021).

Under sampling weights the likelihood is no probability of the data. Its curvature is L, while over repeated surveys its
score has the variance J, so its maximum varies by L⁻¹ J L⁻¹ and not by L⁻¹. The draws are stretched to match.

A prior, whose curvature is P, must be weighed against what the data really know. So where J exceeds L, the score is
multiplied by W = L J⁻¹, and the draws move to where the prior balances that. Their covariance is then

    (W L + P)⁻¹ (W J Wᵀ + P) (W L + P)⁻¹.

That is the sandwich under a flat prior, the prior where the data say nothing, and between them the normal update of the
prior by the sandwich. Where J is under L, W is 1, since few units or no events can make J all but zero by accident.

Clustered errors use the same map. J is corrected for the units' leverage, and for being an estimate itself.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri, stdtrit

from ..classical.row_scores import RowScores
from ..classical.sandwich import ScoreVariance, score_variance
from ..compute.arrays import Array
from ..design.weighting import Weighting
from ..terms.levels import Levels
from .density import Posterior
from .region import Region
from .specification import Specification

STEP = 1e-3  # of central differences, in posterior sds
LEAST_CURVATURE = 1e-3  # in the same units; it keeps the map invertible where the posterior is far from normal
FEW_DF = 15  # With fewer, the design's variance is uncertain by over a third of itself.
LEAST_DF = 3  # the least whole number at which a t distribution has a variance


@dataclass(frozen=True)
class DesignMap:
    matrix: Array  # of the leading coordinates
    shift: Array  # of their mean
    found: ScoreVariance
    score_variance: Array  # J, in the leading coordinates
    of_scores: Array  # from an error in the total score to that in the estimate
    of_priors: Array  # from standard normals to the rest of the estimate's error
    following: Array  # how an absorbed factor's effects move with those coordinates, so that each level keeps its fit
    least_df: float  # in any direction

    @classmethod
    def at(cls, spec: Specification, region: Region) -> "DesignMap":
        """The algebra is in white coordinates, in which L + P is the identity."""
        rows = row_scores_at(spec, region)
        found = score_variance(rows, spec.null.link_scale, corrected=True)
        density = _with_normal_priors(spec.density, region.centre)
        spread = region.spread if rows.effects is not None else _white_spread(density, region)
        identity, to_white = np.eye(len(spread)), np.linalg.inv(spread)
        from_white = block_diag(spec.density.to_gamma, np.eye(spec.layout.n_theta)) @ spread
        widened, least_df = _for_few_units(found, len(from_white))
        of_scores, following = from_white.T @ widened, np.zeros((0, len(spread)))
        if rows.effects is None:
            P = _between_0_and_1(_curvature(partial(_prior_gradient, density), region.centre, spread))
        else:  # θ keeps the model's variance, as do the effects given the slopes.
            assert found.leverage is not None
            (levels,), loadings = spec.layout.penalised, from_white.T @ found.leverage.root
            assert isinstance(levels, Levels)
            P = _between_0_and_1(identity - loadings @ loadings.T)
            of_scores = of_scores @ found.leverage.root @ np.linalg.pinv(found.leverage.root)
            following = np.pad(-rows.level_means @ spec.density.to_gamma / levels.sd, [(0, 0), (0, len(rows.theta))])
        unseen = from_white.T @ found.leverage.unseen_information @ from_white if found.leverage else 0 * identity
        L, J = identity - P, of_scores @ found.matrix @ of_scores.T + unseen
        W = _weight_of_the_data(L, J)
        newton_step = np.linalg.inv(W @ L + P)
        covariance = newton_step @ (W @ J @ W.T + P) @ newton_step.T
        # At the mode, the score and the priors' gradient cancel. Once the score is weighted, they no longer do.
        unbalanced = (identity - W) @ spread.T @ _prior_gradient(density, region.centre[None])[0]
        return cls(
            matrix=spread @ _power(covariance, 0.5, LEAST_CURVATURE**2) @ to_white,
            shift=spread @ newton_step @ unbalanced,
            found=found,
            score_variance=to_white.T @ J @ to_white,
            of_scores=spread @ newton_step @ W @ of_scores,
            of_priors=spread @ newton_step @ _power(W @ unseen @ W.T + P, 0.5, 0),
            following=following,
            least_df=least_df,
        )

    def errors_from(self, scores: Array, rng: np.random.Generator) -> Array:
        """Errors in the estimate, spread as the mapped draws are, from total scores with the design's variance."""
        return scores @ self.of_scores.T + rng.standard_normal((len(scores), len(self.matrix))) @ self.of_priors.T

    def applied(self, points: Array) -> Array:
        return self._mapped(points, self.matrix, self.shift)

    def undone(self, points: Array) -> Array:
        return self._mapped(points, np.linalg.inv(self.matrix), -self.shift)

    def _mapped(self, points: Array, matrix: Array, shift: Array) -> Array:
        leading = points[..., : len(matrix)]
        change = shift + (leading - leading.mean(axis=(0, 1))) @ (matrix - np.eye(len(matrix))).T
        return points + change @ np.vstack([np.eye(len(matrix)), self.following]).T

    def cautions(self, weighting: Weighting) -> Iterator[str]:
        df, size, leverage = self.found.df, len(self.matrix), self.found.leverage
        if weighting.sampling and df < max(FEW_DF, size):
            yield (
                f"The survey's clusters give only {df} degrees of freedom, for {size} parameters. Its "
                "variance is then poorly known, and intervals may be too narrow."
            )
        if not weighting.sampling and self.least_df < LEAST_DF:
            yield (
                f"Some coefficient rests on only a few clusters of {weighting.cluster}, which give it under {LEAST_DF} "
                "degrees of freedom. Its variance is then poorly known, and its interval may be too narrow."
            )
        if weighting.cluster and leverage and leverage.has_a_lone_unit:
            yield (
                f"Some coefficient rests on one cluster of {weighting.cluster} alone, as when only one was treated. "
                "The clusters cannot show its error, so it has the model's, which is too small if rows are related."
            )


def row_scores_at(spec: Specification, region: Region) -> RowScores:
    gamma, effects = spec.density.split(region.mode.b)
    point = spec.density.to_gamma @ gamma, region.mode.theta, effects if spec.regression.absorbed else None
    return RowScores(spec.design, spec.basis, spec.layout, *point)


def _with_normal_priors(density: Posterior, mode: Array) -> Posterior:
    """A heavy-tailed prior counts as the normal one that has its centre, and its slope at the mode.

    Its own curvature is nil in its tail, so a step down its slope could go far past its centre.
    """
    prior = density.prior
    precision = np.where(prior.heavy, prior.precision(mode[: density.n_common]), 1)
    return density.with_prior(prior.made_normal(prior.heavy, precision**-0.5))


def _white_spread(density: Posterior, region: Region) -> Array:
    """The region's own spread leaves out how θ goes with the coefficients."""
    curvature = _curvature(lambda points: density.value_and_gradient(points)[1], region.centre, region.spread)
    return region.spread @ _power(curvature, -0.5, LEAST_CURVATURE)


def _prior_gradient(density: Posterior, points: Array) -> Array:
    scaled, theta, _ = density.layout.split(points)
    return np.hstack([density.prior.gradient(scaled), density.theta_prior_gradient(theta)])


def _curvature(gradient: Callable[[Array], Array], centre: Array, spread: Array) -> Array:
    """In the coordinates of `spread`."""
    above, below = np.split(gradient(centre + STEP * np.vstack([spread.T, -spread.T])), 2)
    differences = (below - above) @ spread / (2 * STEP)
    return (differences + differences.T) / 2


def _weight_of_the_data(L: Array, J: Array) -> Array:
    """W, which divides the score by its design effect in each direction where that is over 1."""
    values, vectors = np.linalg.eigh(L)
    informed = values > LEAST_CURVATURE
    lengths, vectors = np.sqrt(values[informed]), vectors[:, informed]
    root, inverse_root = vectors * lengths, (vectors / lengths).T
    design_effects, directions = np.linalg.eigh(inverse_root @ J @ inverse_root.T)
    lost = 1 - 1 / np.maximum(design_effects, 1)
    return np.eye(len(L)) - (root @ directions * lost) @ directions.T @ inverse_root


def _between_0_and_1(symmetric: Array) -> Array:
    """A prior or a likelihood can curve the wrong way. It then counts as flat."""
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.clip(values, 0, 1)) @ vectors.T


def _for_few_units(found: ScoreVariance, size: int) -> tuple[Array, float]:
    """Return the map that widens scores in each direction as its degrees of freedom ask, and the least of those."""
    overall = np.sqrt(for_an_estimated_variance(found.df))
    if found.leverage is None:
        return overall * np.eye(size), found.df
    directions, dfs = found.leverage.degrees_of_freedom()
    dfs = np.minimum(dfs, found.df)
    further = np.sqrt([for_an_estimated_variance(df) for df in dfs]) - overall
    root = found.leverage.root
    matrix = overall * np.eye(size) + (root @ directions * further) @ directions.T @ np.linalg.pinv(root)
    return matrix, float(dfs.min(initial=found.df))


def for_an_estimated_variance(df: float) -> float:
    """The variance of a t distribution, which is what a normal one becomes when its own variance is estimated.

    Where it has none, or a vast one, that of the normal distribution with the same 95% interval.
    """
    return df / (df - 2) if df >= LEAST_DF else float(stdtrit(max(df, 1), 0.975) / ndtri(0.975)) ** 2


def _power(symmetric: Array, power: float, least: float) -> Array:
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.maximum(values, least) ** power) @ vectors.T
