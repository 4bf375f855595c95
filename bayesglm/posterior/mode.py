"""Where the posterior is: its modes, and the directions in which only the prior holds it."""

import numpy as np

from ..classical.laplace import marginal_of
from ..classical.marginal import Mode
from ..classical.newton import ROUGH
from ..compute.arrays import Array
from .density import Posterior
from .specification import Specification

THETA_TOLERANCE = 1e-2  # the Newton decrement: a tenth of a posterior sd, since samplers refine their centres
WIDEST_THETA = 1.5  # the most spread that curvature is trusted to give: a log sd has a long, straight left tail
NEGLIGIBLE = 15.0  # a mode with this much less log mass than the heaviest would not get one draw in a million
PINNED = 1e-3  # the width, beside its own prior's, of a prior that holds a coefficient in place


def starting_point(spec: Specification) -> tuple[Array, Array]:
    """θ and b near the data."""
    theta, gamma = spec.start
    common = spec.layout.common
    beta = gamma.reshape(common.shape[0], -1) @ spec.basis.inverse.T
    return theta, spec.density.with_zero_effects(common.scaled(beta))


def climb(spec: Specification, density: Posterior, theta: Array, b: Array) -> Mode:
    """The mode uphill from a start. A bounded family's is kept off the boundary, where no sampler could be centred."""
    barrier = 1 / np.sqrt(spec.basis.total_weight) if density.bounded else 0.0
    return marginal_of(density, theta, b, spec.null.link_scale, ROUGH, barrier).mode(theta, THETA_TOLERANCE)


def modes(spec: Specification) -> list[Mode]:
    """Centres for a sampler, the heaviest first.

    Where a prior disagrees with the data, heavy tails or an unknown dispersion can leave one mode near each.
    """
    density, prior = spec.density, spec.density.prior
    found = [climb(spec, density, *starting_point(spec))]
    chosen = ~spec.layout.common.has_default_prior & ~prior.flat
    if chosen.any() and (prior.heavy.any() or spec.layout.constants) and not spec.layout.penalised:
        pinned = density.with_prior(prior.made_normal(chosen, PINNED * prior.scale))
        at_the_priors = climb(spec, pinned, found[0].theta, found[0].b)
        other = climb(spec, density, at_the_priors.theta, at_the_priors.b)
        if other.conditional.converged and distance(found[0], other) > 1:
            found = sorted([*found, other], key=log_mass, reverse=True)
    return [mode for mode in found if not log_mass(mode) < log_mass(found[0]) - NEGLIGIBLE]


def theta_spread(mode: Mode) -> Array:
    """Times its transpose, the covariance of θ's normal approximation."""
    root = mode.marginal.local.factor.root
    values, vectors = np.linalg.eigh(root.T @ root)
    return vectors / np.sqrt(np.maximum(values, WIDEST_THETA**-2))


def distance(mode: Mode, other: Mode) -> float:
    """In the first mode's standard deviations."""
    in_theta = np.linalg.solve(theta_spread(mode), other.theta - mode.theta)
    return float(np.linalg.norm(np.append(in_theta, mode.factor.times((other.b - mode.b)[None]))))


def log_mass(mode: Mode) -> float:
    """By Laplace's approximation."""
    return mode.marginal.local.value + np.linalg.slogdet(theta_spread(mode))[1]


def open_directions(spec: Specification) -> Array:
    """Columns that span the directions, among points, that the likelihood does not bound."""
    found, common = spec.estimate, spec.layout.common
    in_beta = np.hstack([common.for_each_predictor(spec.basis.null_space), found.to_beta @ found.unbounded])
    directions = common.for_each_predictor(common.from_beta) @ in_beta
    return np.vstack([directions, np.zeros((spec.layout.dim - len(directions), directions.shape[1]))])
