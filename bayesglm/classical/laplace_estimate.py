"""The classical fit of a model with groups, outside least squares: the maximum of `integrated.py`'s likelihood.

The climb is BFGS, in units in which a step of 1 moves a typical row's linear predictor by the link's scale, or moves a
log by 1. It ends with the curvature from differences of the gradient, which gives the standard errors. Where there is
no maximum, as under separation or when an sd runs to zero, it ends where the likelihood is level.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..compute.threads import parallel_map
from ..linalg.factor import DenseFactor
from .estimate import SEPARATED, Estimate
from .integrated import Integrated, IntegratedLikelihood
from .marginal import symmetric_differences
from .newton import ROUGH, Quadratic, cautious_factor, maximise, with_secant
from .penalised import PenalisedLikelihood
from .restricted import UNINFORMED, RestrictedEstimate, no_estimate

TOLERANCE = 1e-6  # the Newton decrement: a thousandth of a standard error
MOST_ROUNDS = 4  # of climbing, each with a fresh curvature
DIFFERENCE_STEP = 1e-3  # in standard errors
WIDEST_STEP = 30.0  # the most that a standard error counts for in that step, where the likelihood is level
LEAST_SHARE = 0.03  # of a level direction. A coordinate with less is in it only by the errors of those differences.


class _Climb:
    def __init__(self, likelihood: IntegratedLikelihood, units: Array, n_common: int, start: Array) -> None:
        self._likelihood, self._units, self._n_common = likelihood, units, n_common
        self.here = likelihood.at(start)
        self.curvature = np.eye(len(units))

    def _gradient_at(self, move: Array) -> Array:
        return self._units * self._likelihood.at(self.here.point + self._units * move, self.here).gradient

    def _differences(self, moves: Array) -> Array:
        """The curvature times each of some moves."""
        nudged = np.array(list(parallel_map(self._gradient_at, list(DIFFERENCE_STEP * moves))))
        return (self._units * self.here.gradient - nudged.reshape(moves.shape)) / DIFFERENCE_STEP

    @property
    def _among_common(self) -> Array:
        units = self._units[: self._n_common]
        return np.outer(units, units) * self.here.common_curvature

    def guess_curvature(self) -> None:
        """Only θ is differenced, since the coefficients may be many."""
        with_theta = self._differences(np.eye(len(self._units))[self._n_common :])
        mixed, among_theta = np.hsplit(with_theta, [self._n_common])
        self.curvature = np.block([[self._among_common, mixed.T], [mixed, symmetric_differences(among_theta)]])

    def measure_curvature(self) -> None:
        """Along axes that are about a standard error long, so that each gets as many digits as the others."""
        guess = block_diag(self._among_common, self.curvature[self._n_common :, self._n_common :])
        values, vectors = np.linalg.eigh(guess)
        lengths = np.maximum(np.abs(values), WIDEST_STEP**-2) ** -0.5
        whitened = symmetric_differences(self._differences((vectors * lengths).T) @ (vectors * lengths))
        self.curvature = (vectors / lengths) @ whitened @ (vectors / lengths).T

    def _quadratic(self, found: Integrated, curvature: Array) -> Quadratic[DenseFactor]:
        gradient = self._units * found.gradient
        return Quadratic(found.value, gradient, cautious_factor(curvature, gradient))

    @property
    def local(self) -> Quadratic[DenseFactor]:
        return self._quadratic(self.here, self.curvature)

    def ascend(self) -> None:
        def expand(point: Array) -> Quadratic[DenseFactor]:
            step = point - self.here.point / self._units
            if not step.any():
                return self.local
            there, root = self._likelihood.at(self._units * point, self.here), self.local.factor.root
            curvature = with_secant(root.T @ root, step, self._units * (self.here.gradient - there.gradient), np.inf)
            if there.value > self.here.value:
                self.here, self.curvature = there, curvature
            return self._quadratic(there, curvature)

        maximise(expand, self.here.point / self._units, TOLERANCE, noisy=True)


def laplace_estimate(
    objective: PenalisedLikelihood, plain: Estimate, theta: Array, common: Array, link_scale: float
) -> RestrictedEstimate:
    """`plain` is the fit without effects. The search starts from θ and some common coefficients."""
    basis, n_common = objective.likelihood.basis, objective.n_common
    units = np.append(np.full(n_common, link_scale / basis.unit * np.sqrt(basis.total_weight)), np.ones(len(theta)))
    climb = _Climb(IntegratedLikelihood(objective, link_scale), units, n_common, np.append(common, theta))
    if not np.isfinite(climb.here.value):
        return replace(no_estimate(plain), obstacle="Laplace's approximation does not exist at the start")
    climb.guess_curvature()
    for _ in range(MOST_ROUNDS):
        climb.ascend()
        climb.measure_curvature()
        if climb.local.decrement < ROUGH:
            break

    # Level directions get no error, and nor does whatever has a share in them.
    values, vectors = np.linalg.eigh(climb.curvature)
    is_level = ~(values > UNINFORMED**-2)
    level, spread = vectors[:, is_level], units[:, None] * vectors[:, ~is_level] / np.sqrt(values[~is_level])
    to_beta, shape = plain.to_beta, plain.beta.shape
    moved = np.linalg.norm(to_beta @ level[:n_common], axis=1)
    separated = (moved > LEAST_SHARE * np.linalg.norm(to_beta, axis=1)).reshape(shape)
    level_theta = np.linalg.norm(level[n_common:], axis=1) > LEAST_SHARE

    common, theta = np.split(climb.here.point, [n_common])
    beta, se = (to_beta @ common).reshape(shape), np.linalg.norm(to_beta @ spread[:n_common], axis=1).reshape(shape)
    is_known = ~separated & np.isin(np.arange(shape[1]), basis.kept)
    converged = climb.local.decrement < ROUGH and not separated.any()
    return RestrictedEstimate(
        objective.layout,
        to_beta,
        beta=beta,
        coef=np.where(is_known, beta, np.nan),
        se=np.where(is_known, se, np.nan),
        effects=climb.here.effects,
        theta=theta,
        theta_spread=np.where(level_theta[:, None], np.nan, spread[n_common:]),
        joint_spread=spread,
        factor=None,
        converged=converged,
        obstacle=SEPARATED if separated.any() else None if converged else "the search found no maximum",
        separated=separated,
        aliased=plain.aliased,
        log_likelihood=climb.here.value,
    )
