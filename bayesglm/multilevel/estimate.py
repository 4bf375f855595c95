"""The classical fit with groups: restricted maximum likelihood, by Laplace's approximation where it is not exact."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from ..linalg.qr import inverse_of_triangle
from ..posterior.specification import Specification
from .density import JointDensity
from .marginal import marginal_of
from .surrogate import Mode


@dataclass(frozen=True)
class GroupEstimate:
    """`coef` and `se` are shaped (1, columns). Under separation there is no `mode`, and all is NaN."""

    theta: Array
    coef: Array
    se: Array
    mode: Mode | None
    converged: bool


def coefficients_at(mode: Mode) -> tuple[Array, Array]:
    """The common coefficients, and their standard errors given θ. NaN for an aliased column of a flat fit."""
    density = mode.surrogate.density
    spec, common = density.spec, density.common
    spread = spec.priors.to_beta @ density.to_x @ inverse_of_triangle(mode.factor.corner[0, -common:, -common:])
    values = np.array([spec.priors.to_beta @ density.x(mode.b), np.linalg.norm(spread, axis=1)])
    values[:, spec.basis.aliased if density.flat else []] = np.nan
    return values[:1], values[1:]


def group_estimate(spec: Specification) -> GroupEstimate:
    density = JointDensity(spec, flat=True)
    if spec.estimate.unbounded.size or not density.common:
        nothing = np.full((1, len(spec.regression.terms)), np.nan)
        return GroupEstimate(density.start * np.nan, nothing, nothing, None, False)
    marginal = marginal_of(density)
    # The likelihood is level where an sd is near zero, so a first, tethered search keeps off that plateau.
    theta, reached = marginal.mode(marginal.mode(density.start, 0.1, tether=0.5)[0], 1e-5)
    mode = marginal.coefficients(theta)
    return GroupEstimate(theta, *coefficients_at(mode), mode, reached and mode.converged)
