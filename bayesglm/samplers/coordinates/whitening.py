"""Whitening: linear coordinates z in which a posterior is close to a standard normal.

    point = centre + scale @ z

The first centre is a mode, and scale @ scaleᵀ is the inverse of the curvature there: the Laplace approximation.
The map is linear, so its Jacobian is constant and leaves every Metropolis ratio as it was. A poor whitening
therefore costs speed, and biases nothing.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...compute.arrays import Array
from ..base import Target

# An eigenvalue below this share of the largest is mostly rounding, and may have come out negative.
LEAST_EIGENVALUE_RATIO = 1e-12

# `refined` averages over at least this many pairs of points. More would cut its noise, at two gradients a pair.
LEAST_PAIRS = 16
# A normal posterior has whitened curvatures of 1. Outside this range it is too far from normal for a Newton step.
LEAST_CURVATURE, MOST_CURVATURE = 0.05, 20

# A standard normal draw's log density lies dim / 2 below the centre's, on average. A start may lie four times as far
# below, plus a margin for few dimensions: that keeps the chains dispersed, but off the steep side of a skewed density.
START_DROP_PER_DIM, START_DROP_MARGIN = 2, 10
MOST_HALVINGS = 60  # By then a start has reached its centre, to within rounding.


@dataclass(frozen=True)
class Whitening:
    """The map between points and whitened coordinates z, in which a point is centre + scale @ z."""

    centre: Array
    scale: Array

    @property
    def log_volume(self) -> float:
        """log |det ∂point/∂z|."""
        return float(np.linalg.slogdet(self.scale)[1])

    def points(self, z: Array) -> Array:
        """Return the points that have the whitened coordinates z."""
        return self.centre + z @ self.scale.T

    def whiten(self, points: Array) -> Array:
        """Return the whitened coordinates of the points."""
        deviations = (points - self.centre).reshape(-1, len(self.centre))
        return np.linalg.solve(self.scale, deviations.T).T.reshape(points.shape)

    def whiten_gradient(self, gradient: Array) -> Array:
        """Turn a gradient in the points into a gradient in z."""
        return gradient @ self.scale

    def log_jacobian(self, z: Array) -> Array:
        """The part of it that is not constant, which a linear map lacks."""
        return np.zeros(z.shape[:-1])

    def chain_rule(self, z: Array, gradient: Array) -> Array:
        """Return the gradient in z of the log density plus that."""
        return self.whiten_gradient(gradient)

    def within(self, centre: Array, scale: Array) -> "Whitening":
        """Return the whitening that has this centre and scale in the present one's coordinates."""
        return replace(self, centre=self.centre + self.scale @ centre, scale=self.scale @ scale)


class DiagonalWhitening(Whitening):
    """One whose scale is a vector."""

    def points(self, z: Array) -> Array:
        return self.centre + z * self.scale

    def whiten(self, points: Array) -> Array:
        return (points - self.centre) / self.scale

    def whiten_gradient(self, gradient: Array) -> Array:
        return gradient * self.scale


def matrix_power(symmetric: Array, power: float) -> Array:
    """Raise a positive semidefinite matrix to a power, through its eigenvalues."""
    values, vectors = np.linalg.eigh(symmetric)
    values = np.maximum(values, LEAST_EIGENVALUE_RATIO * values[-1])
    return (vectors * values**power) @ vectors.T


def refined(target: Target, whitening: Whitening, rng: np.random.Generator) -> Whitening:
    """Move a whitening from the mode and its curvature towards the mean and the average curvature.

    This is one Newton step on the log density averaged over the whitening's normal distribution. With g the gradient
    in z, Stein's identity gives the average curvature as −E[z gᵀ], so no second derivatives are needed. Where the
    step cannot be trusted, the whitening is returned as it was.
    """
    z = _antithetic_points(target.dim, rng)
    value, gradient = target.value_and_gradient(whitening.points(z))
    if not (np.isfinite(value).all() and np.isfinite(gradient).all()):
        return whitening
    gradient = gradient @ whitening.scale
    average_curvature = -(z.T @ gradient + gradient.T @ z) / (2 * len(z))
    curvatures, axes = np.linalg.eigh(average_curvature)
    near_normal = LEAST_CURVATURE < curvatures[0] <= curvatures[-1] < MOST_CURVATURE
    if not near_normal:
        return whitening
    scale = axes / np.sqrt(curvatures)
    newton_step = scale @ (gradient.mean(axis=0) @ scale)
    return whitening.within(newton_step, scale)


def _antithetic_points(dim: int, rng: np.random.Generator) -> Array:
    """Draw pairs of opposite points whose covariance is exactly the identity.

    They share a standard normal's first three moments, so the averages in `refined` are exact for a cubic log density.
    """
    pairs = max(dim, LEAST_PAIRS)
    orthonormal = np.linalg.qr(rng.standard_normal((pairs, dim)))[0]
    z = np.sqrt(pairs) * orthonormal
    return np.vstack([z, -z])


def starts_in(target: Target, whitening: Whitening, chains: int, rng: np.random.Generator) -> Array:
    """Draw a start for each chain from the whitening's normal distribution.

    A start where the density is very low, zero or NaN is moved halfway to the centre, as often as it takes.
    """
    centre = whitening.points(np.zeros((1, target.dim)))
    points = whitening.points(rng.standard_normal((chains, target.dim)))
    least_log_density = target.log_density(centre) - START_DROP_PER_DIM * target.dim - START_DROP_MARGIN
    for _ in range(MOST_HALVINGS):
        plausible = target.log_density(points) > least_log_density
        if plausible.all():
            break
        points = np.where(plausible[:, None], points, (points + centre) / 2)
    return points
