"""The classical fit with learnt priors: restricted maximum likelihood (REML), exact or by Laplace's approximation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..linalg.factor import DenseFactor, Factor
from ..terms.layout import Layout
from .estimate import SEPARATED, Estimate
from .laplace import marginal_of
from .marginal import Mode
from .newton import ROUGH
from .penalised import PenalisedLikelihood

TOLERANCE = 1e-10  # the Newton decrement: a hundred-thousandth of a standard error
UNINFORMED = 100.0  # an error in θ this large means that the likelihood is level there, as it is at an sd of zero


@dataclass(frozen=True)
class RestrictedEstimate:
    """The fields mean what `Estimate`'s do."""

    layout: Layout
    to_beta: Array
    beta: Array
    coef: Array
    se: Array
    effects: Array
    theta: Array
    theta_spread: Array
    factor: Factor | None  # of the coefficients' precision, if they are at their joint mode given θ
    converged: bool
    obstacle: str | None
    joint_spread: Array  # Times its transpose, the covariance of the objective's common coefficients and of θ.
    separated: Array
    aliased: Array
    log_likelihood: float | None = None  # if that is what was maximised

    def beside(self, plain: Estimate) -> "RestrictedEstimate":
        """With NaN for the coefficients that the fit without penalised terms finds to be aliased."""
        coef, se = (np.where(plain.estimable, values, np.nan) for values in (self.coef, self.se))
        return replace(self, coef=coef, se=se, aliased=plain.aliased)


def no_estimate(plain: Estimate) -> RestrictedEstimate:
    """Where the common columns separate the outcome, no penalty on the others can give a maximum."""
    nothing, theta = np.full(plain.beta.shape, np.nan), np.full(plain.layout.n_theta, np.nan)
    return RestrictedEstimate(
        plain.layout,
        plain.to_beta,
        beta=nothing,
        coef=nothing,
        se=nothing,
        effects=np.zeros(0),
        theta=theta,
        theta_spread=np.diag(theta),
        factor=None,
        converged=False,
        obstacle=SEPARATED,
        joint_spread=np.full((len(plain.gamma) + len(theta), 1), np.nan),
        separated=plain.separated,
        aliased=plain.aliased,
    )


def restricted_estimate(
    objective: PenalisedLikelihood, to_beta: Array, theta: Array, common: Array, unit: float
) -> RestrictedEstimate:
    """`to_beta` takes the objective's common coefficients to the data's units. The search starts from them and θ."""
    marginal = marginal_of(objective, theta, objective.with_zero_effects(common), unit, TOLERANCE)
    mode = marginal.precise_mode(theta, TOLERANCE)
    common, effects = objective.split(mode.b)
    beta = (to_beta @ common).reshape(objective.layout.common.shape[0], -1)
    theta_spread = _theta_spread(mode.marginal.local.factor.root)
    joint_spread = _joint_spread(objective, mode, np.nan_to_num(theta_spread))
    return RestrictedEstimate(
        objective.layout,
        to_beta,
        beta=beta,
        coef=beta,
        se=np.linalg.norm(to_beta @ joint_spread[: len(common)], axis=1).reshape(beta.shape),
        effects=effects,
        theta=mode.theta,
        theta_spread=theta_spread,
        joint_spread=joint_spread,
        factor=mode.factor,
        converged=mode.conditional.converged and mode.marginal.local.decrement < ROUGH,
        obstacle=None if mode.conditional.converged else "the maximum is on a boundary, or does not exist",
        separated=np.zeros(beta.shape, bool),
        aliased=np.zeros(0, int),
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
