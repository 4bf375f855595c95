"""The classical fit with penalised terms: restricted maximum likelihood (REML), exact or by Laplace's approximation."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..linalg.factor import DenseFactor, Factor
from .estimate import SEPARATED, Estimate
from .laplace import marginal_of
from .marginal import Mode
from .newton import ROUGH
from .penalised import PenalisedLikelihood

TOLERANCE = 1e-10  # the Newton decrement: a hundred-thousandth of a standard error
UNINFORMED = 100.0  # an error in θ this large means that the likelihood is level there, as it is at an sd of zero


@dataclass(frozen=True)
class RestrictedEstimate:
    """The fields mean what `Estimate`'s do. The coefficients' errors take the variances as known."""

    beta: Array
    coef: Array
    se: Array
    effects: Array
    theta: Array
    theta_spread: Array
    factor: Factor
    converged: bool
    obstacle: str | None
    joint_spread: Array  # Times its transpose, the covariance of the common coefficients, as `gamma`, and of θ.


def restricted_estimate(
    objective: PenalisedLikelihood, plain: Estimate, theta: Array, gamma: Array, unit: float
) -> RestrictedEstimate:
    """`plain` is the fit without the penalised terms, and the search starts from θ and gamma."""
    layout, basis = objective.layout, objective.likelihood.basis
    if plain.unbounded.size or not (objective.n_common or layout.cutpoints):
        nothing, theta = np.full(plain.beta.shape, np.nan), np.full(layout.n_theta, np.nan)
        empty = DenseFactor(np.eye(0))
        spreads = np.diag(theta), empty, False, SEPARATED, np.full((objective.n_common + len(theta), 1), np.nan)
        return RestrictedEstimate(nothing, nothing, nothing, theta[:0], theta, *spreads)

    marginal = marginal_of(objective, theta, objective.with_zero_effects(gamma), unit, TOLERANCE)
    mode = marginal.mode(theta, TOLERANCE)
    gamma, effects = objective.split(mode.b)
    beta = gamma.reshape(len(plain.beta), -1) @ basis.inverse.T
    theta_spread = _theta_spread(mode.marginal.local.factor.root)
    joint_spread = _joint_spread(objective, mode, np.nan_to_num(theta_spread))
    se = np.linalg.norm(plain.to_beta @ joint_spread[: len(gamma)], axis=1).reshape(beta.shape)
    return RestrictedEstimate(
        beta=beta,
        coef=np.where(plain.estimable, beta, np.nan),
        se=np.where(plain.estimable, se, np.nan),
        effects=effects,
        theta=mode.theta,
        theta_spread=theta_spread,
        joint_spread=joint_spread,
        factor=mode.factor,
        converged=mode.conditional.converged and mode.marginal.local.decrement < ROUGH,
        obstacle=None if mode.conditional.converged else "the maximum is on a boundary, or does not exist",
    )


def _joint_spread(objective: PenalisedLikelihood, mode: Mode, theta_spread: Array) -> Array:
    """Coefficients that move with the cutpoints, or with `zero`, take on their uncertainty."""
    n_common, spread = objective.n_common, block_diag(mode.factor.common_spread, theta_spread)
    if objective.moves_with_extras:
        slopes = objective.response_to_extras(mode.theta, mode.b, mode.factor)[:, :n_common]
        spread[:n_common, n_common:] = slopes.T @ theta_spread[: len(slopes)]
    return spread


def _theta_spread(root: Array) -> Array:
    """Elements that the likelihood is level in get NaN, and count as known, lest their noise swamp the others."""
    informed = np.linalg.norm(root, axis=0) > 1 / UNINFORMED
    spread = np.zeros(root.shape)
    spread[np.ix_(informed, informed)] = DenseFactor.of(root[:, informed].T @ root[:, informed]).common_spread
    spread[~informed | (np.linalg.norm(spread, axis=1) > UNINFORMED)] = np.nan
    return spread
