"""The linear map that gives a pseudo-posterior the spread of a survey's design (Williams and Savitsky 2021).

Under sampling weights the likelihood is no probability of the data, and its posterior has about the covariance H⁻¹,
where H is its curvature. Over repeated surveys its centre varies by H⁻¹ J H⁻¹, where J is the design-based variance of
the score. So the draws are stretched about their mean to have that covariance. The priors' own curvature is added to J,
so that a coefficient on which the data say nothing keeps its prior, and so that J = the information changes nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri, stdtrit

from ..classical.sandwich import score_variance
from ..compute.arrays import Array
from .region import Region
from .specification import Specification

STEP = 1e-3  # of central differences, in posterior sds
LEAST_CURVATURE = (
    1e-3  # in the same units; it keeps the map finite and invertible where the posterior is far from normal
)
FEW_DF = 15  # With fewer, the design's variance is uncertain by over a third of itself.
LEAST_DF = 3  # at which a t distribution has a variance


@dataclass(frozen=True)
class DesignMap:
    matrix: Array
    df: int
    of_scores: Array  # from an error in the total score to that in the estimate
    of_priors: Array  # from standard normals to the rest of the estimate's error

    @classmethod
    def at(cls, spec: Specification, region: Region) -> "DesignMap":
        """Curvatures are found in the region's whitened coordinates, where they are near 1."""
        density, spread, dim = spec.density, region.spread, spec.layout.dim
        points = region.centre + STEP * np.vstack([spread.T, -spread.T])
        scaled, theta, _ = spec.layout.split(points)

        def curvature(gradients: Array) -> Array:
            differences = (gradients[dim:] - gradients[:dim]) @ spread / (2 * STEP)
            return (differences + differences.T) / 2

        whole = curvature(density.value_and_gradient(points)[1])
        of_priors = curvature(np.hstack([density.prior.gradient(scaled), density.theta_prior_gradient(theta)]))
        found = score_variance(spec.design, spec.basis, spec.layout, density.gamma(region.mode.b), region.mode.theta)
        from_white = block_diag(density.to_gamma, np.eye(spec.layout.n_theta)) @ spread
        of_scores = from_white.T * np.sqrt(for_an_estimated_variance(found.df))
        variance = of_scores @ found.matrix @ of_scores.T + _power(of_priors, 1, 0)
        narrowing, widening = _power(whole, -0.5, LEAST_CURVATURE), _power(whole, 0.5, LEAST_CURVATURE)
        white_map = narrowing @ _power(narrowing @ variance @ narrowing, 0.5, LEAST_CURVATURE**2) @ widening
        newton_step = spread @ narrowing @ narrowing
        return cls(
            matrix=spread @ white_map @ np.linalg.inv(spread),
            df=found.df,
            of_scores=newton_step @ of_scores,
            of_priors=newton_step @ _power(of_priors, 0.5, LEAST_CURVATURE**2),
        )

    def errors_from(self, scores: Array, rng: np.random.Generator) -> Array:
        """Errors in the estimate, spread as the mapped draws are, from total scores with the design's variance."""
        return scores @ self.of_scores.T + rng.standard_normal((len(scores), len(self.matrix))) @ self.of_priors.T

    def applied(self, points: Array) -> Array:
        return _about_their_mean(points, self.matrix)

    def undone(self, points: Array) -> Array:
        return _about_their_mean(points, np.linalg.inv(self.matrix))

    @property
    def cautions(self) -> list[str]:
        if self.df >= max(FEW_DF, len(self.matrix)):
            return []
        return [
            f"The survey's clusters give only {self.df} degrees of freedom, for {len(self.matrix)} parameters. Its "
            "variance is then poorly known, and intervals may be too narrow."
        ]


def for_an_estimated_variance(df: int) -> float:
    """The variance of a t distribution, which is what a normal one becomes when its own variance is estimated.

    Where it has none, that of the normal distribution with the same 95% interval.
    """
    return df / (df - 2) if df >= LEAST_DF else float(stdtrit(max(df, 1), 0.975) / ndtri(0.975)) ** 2


def _about_their_mean(points: Array, matrix: Array) -> Array:
    mean = points.mean(axis=(0, 1))
    return mean + (points - mean) @ matrix.T


def _power(symmetric: Array, power: float, least: float) -> Array:
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.maximum(values, least) ** power) @ vectors.T
