"""The linear map that gives a pseudo-posterior the spread of a survey's design (Williams and Savitsky 2021).

Under sampling weights the likelihood is no probability of the data, and its posterior has about the covariance H⁻¹,
where H is its curvature. Over repeated surveys its centre varies by H⁻¹ J H⁻¹, where J is the design-based variance of
the score. So the draws are stretched about their mean to have that covariance. The priors' own curvature is added to J,
so that a coefficient on which the data say nothing keeps its prior, and so that J = the information changes nothing.

Clustered errors use the same map. J is corrected for the units' leverage, and for being an estimate itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri, stdtrit

from ..classical.row_scores import RowScores
from ..classical.sandwich import ScoreVariance, score_variance
from ..compute.arrays import Array
from ..design.weighting import Weighting
from ..terms.levels import Levels
from .region import Region
from .specification import Specification

STEP = 1e-3  # of central differences, in posterior sds
LEAST_CURVATURE = (
    1e-3  # in the same units; it keeps the map finite and invertible where the posterior is far from normal
)
FEW_DF = 15  # With fewer, the design's variance is uncertain by over a third of itself.
LEAST_DF = 3  # the least whole number at which a t distribution has a variance


@dataclass(frozen=True)
class DesignMap:
    matrix: Array  # of the leading coordinates
    found: ScoreVariance
    of_scores: Array  # from an error in the total score to that in the estimate
    of_priors: Array  # from standard normals to the rest of the estimate's error
    following: Array  # how an absorbed factor's effects move with those coordinates, so that each level keeps its fit
    least_df: float  # in any direction

    @classmethod
    def at(cls, spec: Specification, region: Region) -> "DesignMap":
        """Curvatures are found in the region's whitened coordinates, where they are near 1."""
        rows, spread = row_scores_at(spec, region), region.spread
        found = score_variance(rows, spec.null.link_scale, corrected=True)
        from_white = block_diag(spec.density.to_gamma, np.eye(spec.layout.n_theta)) @ spread
        widened, least_df = _for_few_units(found, len(from_white))
        of_scores, following = from_white.T @ widened, np.zeros((0, len(spread)))
        if rows.effects is None:
            whole, of_priors = _curvatures(spec, region)
        else:  # θ keeps the model's variance, as do the effects given the slopes.
            assert found.leverage is not None
            (levels,), loadings = spec.layout.penalised, from_white.T @ found.leverage.root
            assert isinstance(levels, Levels)
            whole, of_priors = np.eye(len(spread)), np.eye(len(spread)) - loadings @ loadings.T
            of_scores = of_scores @ found.leverage.root @ np.linalg.pinv(found.leverage.root)
            following = np.pad(-rows.level_means @ spec.density.to_gamma / levels.sd, [(0, 0), (0, len(rows.theta))])
        if found.leverage:
            of_priors = of_priors + from_white.T @ found.leverage.unseen_information @ from_white
        variance = of_scores @ found.matrix @ of_scores.T + _power(of_priors, 1, 0)
        narrowing, widening = _power(whole, -0.5, LEAST_CURVATURE), _power(whole, 0.5, LEAST_CURVATURE)
        white_map = narrowing @ _power(narrowing @ variance @ narrowing, 0.5, LEAST_CURVATURE**2) @ widening
        newton_step = spread @ narrowing @ narrowing
        return cls(
            matrix=spread @ white_map @ np.linalg.inv(spread),
            found=found,
            of_scores=newton_step @ of_scores,
            of_priors=newton_step @ _power(of_priors, 0.5, LEAST_CURVATURE**2),
            following=following,
            least_df=least_df,
        )

    def errors_from(self, scores: Array, rng: np.random.Generator) -> Array:
        """Errors in the estimate, spread as the mapped draws are, from total scores with the design's variance."""
        return scores @ self.of_scores.T + rng.standard_normal((len(scores), len(self.matrix))) @ self.of_priors.T

    def applied(self, points: Array) -> Array:
        return self._about_their_mean(points, self.matrix)

    def undone(self, points: Array) -> Array:
        return self._about_their_mean(points, np.linalg.inv(self.matrix))

    def _about_their_mean(self, points: Array, matrix: Array) -> Array:
        leading = points[..., : len(matrix)]
        change = (leading - leading.mean(axis=(0, 1))) @ (matrix - np.eye(len(matrix))).T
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


def _curvatures(spec: Specification, region: Region) -> tuple[Array, Array]:
    """Of the whole log posterior, and of the priors alone."""
    density, spread = spec.density, region.spread
    points = region.centre + STEP * np.vstack([spread.T, -spread.T])
    scaled, theta, _ = spec.layout.split(points)

    def curvature(gradients: Array) -> Array:
        above, below = np.split(gradients, 2)
        differences = (below - above) @ spread / (2 * STEP)
        return (differences + differences.T) / 2

    of_priors = np.hstack([density.prior.gradient(scaled), density.theta_prior_gradient(theta)])
    return curvature(density.value_and_gradient(points)[1]), curvature(of_priors)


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
