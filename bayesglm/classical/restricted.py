"""The classical fit with penalised terms: restricted maximum likelihood (REML), exact or by Laplace's approximation."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from ..linalg.factor import DenseFactor, Factor
from .estimate import SEPARATED, Estimate
from .laplace import marginal_of
from .newton import ROUGH
from .penalised import PenalisedLikelihood

TOLERANCE = 1e-10  # the Newton decrement: a hundred-thousandth of a standard error
UNINFORMED = 100.0  # an error in θ this large means that the likelihood is level there, as it is at an sd of zero


@dataclass(frozen=True)
class RestrictedEstimate:
    """The fields mean what `Estimate`'s do. The coefficients' errors take θ as known."""

    beta: Array
    coef: Array
    se: Array
    effects: Array
    theta: Array
    theta_spread: Array
    factor: Factor
    converged: bool
    obstacle: str | None


def restricted_estimate(
    objective: PenalisedLikelihood, plain: Estimate, theta: Array, gamma: Array, unit: float
) -> RestrictedEstimate:
    """`plain` is the fit without the penalised terms, and the search starts from θ and gamma."""
    layout, basis = objective.layout, objective.likelihood.basis
    if plain.unbounded.size or not (objective.n_common or layout.cutpoints):
        nothing, theta = np.full(plain.beta.shape, np.nan), np.full(layout.n_theta, np.nan)
        empty = DenseFactor(np.eye(0))
        return RestrictedEstimate(nothing, nothing, nothing, theta[:0], theta, np.diag(theta), empty, False, SEPARATED)

    marginal = marginal_of(objective, theta, objective.with_zero_effects(gamma), unit, TOLERANCE)
    mode = marginal.mode(theta, TOLERANCE)
    gamma, effects = objective.split(mode.b)
    beta = gamma.reshape(len(plain.beta), -1) @ basis.inverse.T
    se = np.linalg.norm(plain.to_beta @ mode.factor.common_spread, axis=1).reshape(beta.shape)
    return RestrictedEstimate(
        beta=beta,
        coef=np.where(plain.estimable, beta, np.nan),
        se=np.where(plain.estimable, se, np.nan),
        effects=effects,
        theta=mode.theta,
        theta_spread=_theta_spread(mode.marginal.local.factor.root),
        factor=mode.factor,
        converged=mode.conditional.converged and mode.marginal.local.decrement < ROUGH,
        obstacle=None if mode.conditional.converged else "the maximum is on a boundary, or does not exist",
    )


def _theta_spread(root: Array) -> Array:
    """Elements that the likelihood is level in get NaN, and count as known, lest their noise swamp the others."""
    informed = np.linalg.norm(root, axis=0) > 1 / UNINFORMED
    spread = np.zeros(root.shape)
    spread[np.ix_(informed, informed)] = DenseFactor.of(root[:, informed].T @ root[:, informed]).common_spread
    spread[~informed | (np.linalg.norm(spread, axis=1) > UNINFORMED)] = np.nan
    return spread
