"""Where the posterior is: its modes, by penalised IRLS, and the directions in which only the prior holds it."""

from collections.abc import Callable

import numpy as np

from ..classical.irls import Optimum, Quadratic, maximise
from ..compute.arrays import Array
from ..linalg.qr import triangle
from .specification import Specification

ROUGH = 1e-4  # the Newton decrement at which a mode is good enough to build a proposal on


def starting_point(spec: Specification) -> Array:
    """The maximum likelihood estimate where it is an ordinary one; else the intercept-only fit."""
    found = spec.estimate
    if found.converged and not found.boundary and not found.unlimited_aux:
        return spec.density.point(found.beta, found.aux)
    return spec.density.point(spec.start.reshape(len(found.beta), -1) @ spec.basis.inverse.T, spec.null.aux)


def conditional_mode(spec: Specification, aux: float, start: Array) -> Optimum:
    """The mode of the coefficients when sigma or shape is held at `aux`."""
    return maximise(lambda x: spec.density.expand(x, aux), start[: spec.density.size])


def modes(spec: Specification) -> list[Optimum]:
    """Centres for a sampler, the heaviest first. A bounded family's are kept off the boundary.

    Where a prior disagrees with the data, heavy tails or an unknown dispersion can leave one mode near each.
    """
    density, priors = spec.density, spec.priors
    barrier = density.bounded / np.sqrt(spec.basis.total_weight)

    def expand(point: Array) -> Quadratic:
        return density.expand(point, barrier=barrier)

    start = starting_point(spec)
    found = [maximise(expand, start, ROUGH)]
    chosen = np.flatnonzero(np.tile(~priors.default, priors.predictors) & ~priors.flat)
    if len(chosen) and (priors.heavy.any() or density.aux_prior is not None):
        start = found[0].point.copy()
        start[chosen] = priors.t[1][chosen]
        other = maximise(expand, _best_of_the_rest(expand, start, chosen), ROUGH)
        if other.converged and np.linalg.norm(found[0].local.root @ (other.point - found[0].point)) > 1:
            found = sorted([*found, other], key=log_mass, reverse=True)
    return [mode for mode in found if not log_mass(mode) < log_mass(found[0]) - 15]


def _best_of_the_rest(expand: Callable[[Array], Quadratic], point: Array, held: Array) -> Array:
    """The point with every coordinate but those `held` at its best."""
    free = np.delete(np.eye(len(point)), held, axis=1)

    def restricted(move: Array) -> Quadratic:
        local = expand(point + free @ move)
        return Quadratic(local.value, local.gradient @ free, triangle(local.root @ free))

    return point + free @ maximise(restricted, np.zeros(free.shape[1]), ROUGH).point


def log_mass(mode: Optimum) -> float:
    """By Laplace's approximation."""
    return mode.local.value - np.log(np.abs(np.diag(mode.local.root))).sum()


def open_directions(spec: Specification) -> Array:
    """Columns that span the directions, among points, that the likelihood does not bound."""
    found, each = spec.estimate, np.eye(spec.priors.predictors)
    in_beta = np.hstack([np.kron(each, spec.basis.null_space), found.to_beta @ found.unbounded])
    directions = np.kron(each, spec.priors.from_beta) @ in_beta
    return np.vstack([directions, np.zeros((spec.density.dim - len(directions), directions.shape[1]))])
