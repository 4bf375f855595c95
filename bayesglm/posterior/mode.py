"""Climbing to a mode of the posterior, and the directions in which only the prior holds it."""

from collections.abc import Sequence

import numpy as np

from ..classical.laplace import marginal_of
from ..classical.marginal import Mode
from ..classical.newton import ROUGH
from ..compute.arrays import Array
from .density import Posterior
from .specification import Specification

THETA_TOLERANCE = 1e-2  # the Newton decrement: a tenth of a posterior sd, since samplers refine their centres
WIDEST_THETA = 1.5  # the most spread that curvature is trusted to give: a log sd has a long, straight left tail


def starting_point(spec: Specification) -> tuple[Array, Array]:
    """θ and b near the data."""
    theta, gamma = spec.start
    common = spec.layout.common
    beta = gamma.reshape(common.shape[0], -1) @ spec.basis.inverse.T
    return theta, spec.density.with_zero_effects(common.scaled(beta))


def with_scales(spec: Specification, theta: Array, b: Array) -> Array:
    """From θ at a mode of `spec.searched`, add any local scales that would give slopes of b's size."""
    shrinkage = spec.layout.shrinkage
    if shrinkage is None or not shrinkage.sparse:
        return theta
    return np.append(theta, shrinkage.scales_for(b[shrinkage.places], shrinkage.global_prior.scale))


def climb(spec: Specification, density: Posterior, theta: Array, b: Array, held: Sequence[int] = ()) -> Mode:
    """The mode uphill from a start, with the `held` elements of θ, and any horseshoe's scales, left as they are.

    A bounded family's mode is kept off the boundary, where no sampler could be centred.
    """
    if spec.layout.shrinkage and spec.layout.has_local_scales:
        held = [*held, *range(spec.layout.n_theta)[spec.layout.theta_slice(spec.layout.shrinkage)]]
    barrier = 1 / np.sqrt(spec.basis.total_weight) if density.bounded else 0.0
    return marginal_of(density, theta, b, spec.null.link_scale, ROUGH, barrier).rough_mode(theta, THETA_TOLERANCE, held)


def mode_at_median(spec: Specification, points: Array) -> Mode:
    """That of the coefficients, with θ held at the median of some draws."""
    theta, b = (np.median(part, axis=0) for part in spec.density.theta_and_b(points.reshape(-1, spec.layout.dim)))
    return climb(spec, spec.density, theta, b, held=range(len(theta)))


def theta_spread(mode: Mode) -> Array:
    """Times its transpose, the covariance of θ's normal approximation."""
    root = mode.marginal.local.factor.root
    values, vectors = np.linalg.eigh(root.T @ root)
    return vectors / np.sqrt(np.maximum(values, WIDEST_THETA**-2))


def open_directions(spec: Specification) -> Array:
    """Columns that span the directions, among the common coefficients, that the likelihood does not bound."""
    if spec.layout.shrinkage:  # It has no classical estimate to tell.
        return np.zeros((spec.layout.n_common, 0))
    found, common = spec.estimate, spec.layout.common
    in_beta = np.hstack([common.for_each_predictor(spec.basis.null_space), found.to_beta @ found.unbounded])
    return common.to_scaled(np.eye(len(common.to_beta))) @ in_beta
