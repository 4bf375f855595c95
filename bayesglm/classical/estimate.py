"""The maximum likelihood estimate of a model without penalised terms, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..compute.blocks import Block, Rows
from ..linalg.factor import DenseFactor
from ..linalg.qr import inverse_of_triangle, triangle
from ..terms.layout import Layout
from .likelihood import LeastSquares, Likelihood
from .newton import Optimum, Quadratic, cautious_factor, maximise
from .separation import ZERO, ruled_out, unbounded_directions
from .start import NullFit

SHAPE_LIMIT = 1e7  # a shape this many times the mean count is the Poisson limit
BARRIERS = (1e-2, 1e-4, 1e-6, 1e-8, 1e-10)  # the last moves an interior maximum by less than IRLS's tolerance

SEPARATED = "the outcome is separated, so the maximum likelihood estimate does not exist"


@dataclass(frozen=True)
class Estimate:
    likelihood: Likelihood
    layout: Layout
    gamma: Array  # coefficients in the orthonormal basis; under separation, a point far along the way
    beta: Array  # (predictors, columns), with zeros for aliased columns
    extras: Array  # the extra parameters: from the Pearson dispersion, or by maximum likelihood, or known
    factor: DenseFactor  # of the information in gamma, at those
    inflation: float  # of standard errors: 1 unless the fit is exact or saturated, and `extras` a stand-in
    unbounded: Array  # a basis of the directions of separation
    deviance: float
    pearson: float
    converged: bool
    boundary: bool  # the maximum has a mean at the edge of the family's range
    exact: bool  # the fit leaves nothing but rounding
    unlimited_shape: bool  # the likelihood rises with the shape for ever

    @cached_property
    def to_beta(self) -> Array:
        return self.layout.common.for_each_predictor(self.likelihood.basis.inverse)

    @cached_property
    def spread(self) -> Array:
        """Times its transpose, the inverse information."""
        return _spread(self.factor.root, self.unbounded)

    @cached_property
    def separated(self) -> Array:
        """Which coefficients have no finite estimate."""
        moved = np.linalg.norm(self.to_beta @ self.unbounded, axis=1)
        return (moved > 10 * ZERO * np.linalg.norm(self.to_beta, axis=1)).reshape(self.beta.shape)

    @property
    def aliased(self) -> Array:
        return self.likelihood.basis.aliased

    @cached_property
    def estimable(self) -> Array:
        return ~self.separated & np.isin(np.arange(self.beta.shape[1]), self.likelihood.basis.kept)

    @property
    def coef(self) -> Array:
        return np.where(self.estimable, self.beta, np.nan)

    @cached_property
    def se(self) -> Array:
        se = self.inflation * np.linalg.norm(self.to_beta @ self.spread, axis=1)
        return np.where(self.estimable, se.reshape(self.beta.shape), np.nan)

    @property
    def effects(self) -> Array:
        return np.zeros(0)

    @property
    def theta(self) -> Array:
        return np.log(self.extras[self.layout.unknown_extras])

    @cached_property
    def theta_spread(self) -> Array:
        """Times its transpose, θ's inverse information. That does not describe a moment estimate, which gets NaN."""
        family, unknown = self.likelihood.family, self.layout.unknown_extras
        by_moments = family.dispersion_power and not family.least_squares
        if by_moments or self.unlimited_shape or not len(unknown):
            return np.full((len(unknown), len(unknown)), np.nan)
        information = self.likelihood.expansion(self.gamma, self.extras, in_extras=True).extra_information
        return DenseFactor.of(information[np.ix_(unknown, unknown)]).common_spread

    @property
    def obstacle(self) -> str | None:
        """Why this is not an ordinary maximum, at which the score is zero."""
        if self.unbounded.size:
            return SEPARATED
        if self.boundary or self.unlimited_shape:
            return "the maximum likelihood estimate is on a boundary"
        return None if self.converged and self.gamma.size else "IRLS found no maximum"

    @property
    def residual_df(self) -> float:
        return self.likelihood.basis.total_weight - self.likelihood.size

    @property
    def aux(self) -> Any:
        return self.likelihood.family.as_aux(self.extras)

    @property
    def unit_aux(self) -> Any:
        return _unit_aux(self.likelihood, self.extras)

    def predictor(self, block: Block) -> Array:
        return block.predictor(self.gamma.reshape(len(self.beta), -1))


def estimate(likelihood: Likelihood, layout: Layout, design: Rows, null: NullFit, start: Array) -> Estimate:
    """`design` has the columns as given. As in R, a dispersion comes from Pearson's statistic."""
    family, basis = likelihood.family, likelihood.basis
    power, unlimited = family.dispersion_power, False
    extras = layout.with_known(null.extras[layout.unknown_extras])
    found, boundary = _climb(likelihood, start, extras)
    if layout.constants and not power:
        extras, gamma, unlimited = _with_extras(
            likelihood, layout, found.point, extras, SHAPE_LIMIT * max(null.mean, 1)
        )
        found, boundary = _climb(likelihood, gamma, extras)
    deviance, pearson, exact = _fit_statistics(likelihood, found.point, extras)

    df, inflation = basis.total_weight - likelihood.size, 1.0
    if layout.constants and power:
        if df > 0 and not exact:
            # The tolerance is in standard errors, which are only now known.
            extras = np.array([pearson / df]) ** (1 / power)
            found, boundary = _climb(likelihood, found.point, extras)
            if not family.least_squares:
                deviance, pearson, exact = _fit_statistics(likelihood, found.point, extras)
        inflation = np.sqrt(pearson / df / extras[0] ** power) if df > 0 else np.nan

    unbounded = np.zeros((likelihood.size, 0))
    if not family.least_squares and not ruled_out(found.local):
        unbounded = unbounded_directions(basis.rows, family.recession, likelihood.size)
    beta = found.point.reshape(family.predictors, -1) @ basis.inverse.T
    if isinstance(likelihood, LeastSquares):
        beta = _refined(likelihood, design, beta[0])[None]
    return Estimate(
        likelihood,
        layout,
        gamma=found.point,
        beta=beta,
        extras=extras,
        factor=found.local.factor,
        inflation=inflation,
        unbounded=unbounded,
        deviance=deviance,
        pearson=pearson,
        converged=found.converged and not unbounded.size,
        boundary=boundary,
        exact=exact,
        unlimited_shape=unlimited,
    )


def _climb(likelihood: Likelihood, start: Array, extras: Array) -> tuple[Optimum[DenseFactor], bool]:
    """The maximum over the coefficients, and whether it is on the boundary."""

    def climb(point: Array, barrier: float) -> Optimum[DenseFactor]:
        return maximise(lambda gamma: likelihood.expansion(gamma, extras, barrier=barrier).quadratic, point)

    if isinstance(likelihood, LeastSquares):
        solution = likelihood.estimate
        return Optimum(solution, likelihood.expansion(solution, extras).quadratic, True), False
    if not likelihood.family.bounded:
        return climb(start, 0), False
    # Halved steps can jam against a bound short of the maximum; a fading log barrier cannot.
    path = [start]
    for barrier in BARRIERS:
        found = climb(path[-1], barrier)
        path.append(found.point)
    still_closing_in = likelihood.slack(path[-1]) < 0.5 * likelihood.slack(path[-2])
    return (found, True) if still_closing_in else (climb(path[-1], 0), False)


def _with_extras(
    likelihood: Likelihood, layout: Layout, gamma: Array, extras: Array, limit: float
) -> tuple[Array, Array, bool]:
    """Maximise over the coefficients and θ together. Returns the extras, gamma, and whether θ met the limit."""
    unknown, log_limit = layout.unknown_extras, np.log(limit)

    def expand(point: Array) -> Quadratic[DenseFactor]:
        gamma, theta = np.split(point, [likelihood.size])
        local = likelihood.expansion(gamma, layout.extra_values(np.minimum(theta, log_limit)), in_extras=True)
        score = local.extra_scores[unknown]
        score = np.where(theta < log_limit, score, np.minimum(score, 0))
        of_theta = cautious_factor(local.extra_information[np.ix_(unknown, unknown)], score)
        root = block_diag(local.quadratic.factor.root, of_theta.root)
        return Quadratic(local.value, np.append(local.score, score), DenseFactor(root))

    gamma, theta = np.split(maximise(expand, np.append(gamma, np.log(extras[unknown]))).point, [likelihood.size])
    return layout.extra_values(np.minimum(theta, log_limit)), gamma, bool(np.any(theta >= log_limit))


def _unit_aux(likelihood: Likelihood, extras: Array) -> Any:
    """The aux at which deviances and Pearson residuals are unscaled."""
    return likelihood.family.as_aux(np.ones(1) if likelihood.family.dispersion_power else extras)


def _fit_statistics(likelihood: Likelihood, gamma: Array, extras: Array) -> tuple[float, float, bool]:
    """The deviance, Pearson's statistic, and whether a continuous response is fitted to within rounding."""
    family, aux = likelihood.family, _unit_aux(likelihood, extras)

    def of_block(block: Block) -> Array:
        eta, y, trials = block.predictor(gamma.reshape(family.predictors, -1)), block.y, block.given
        parts = [family.deviance(y, eta, aux, trials)[0], family.pearson(y, eta, aux, trials)[0] ** 2]
        if not family.discrete:
            parts += [family.residual(y, eta)[0] ** 2, family.working(y) ** 2]
        return np.array(parts) @ block.weights

    deviance, pearson, *squares = likelihood.basis.rows.sum(of_block)
    tolerance = 1e-14 if family.least_squares else 1e-7  # an iteration stops short of the last digits
    return (
        max(float(deviance), 0.0),
        float(pearson),
        bool(squares and squares[0] <= tolerance**2 * squares[1]),
    )


def _refined(likelihood: LeastSquares, design: Rows, beta: Array) -> Array:
    """One step of iterative refinement, with residuals from the columns as given."""
    basis = likelihood.basis
    condition = np.max(np.linalg.norm(basis.R, axis=0) @ np.abs(basis.inverse), initial=0)
    precision = np.longdouble if condition > 1e5 else np.float64  # extended, where the processor has it
    centre: Array = np.where(np.arange(len(beta)) > 0, basis.means, 0).astype(precision)

    def moments(block: Block) -> tuple[Array, float]:
        residual = block.precise_weights * (likelihood.target(block) - block.X @ beta.astype(precision))
        return residual @ (block.X - centre), residual.sum()

    moment, total = design.sum(moments)
    projected = moment @ basis.inverse + total * centre @ basis.inverse
    return beta + basis.inverse @ np.linalg.solve(likelihood.gram, projected.astype(float))


def _spread(root: Array, unbounded: Array) -> Array:
    """A root of the inverse information, within the directions that the likelihood bounds."""
    if not unbounded.size:
        return inverse_of_triangle(root)
    bounded = np.linalg.svd(unbounded)[0][:, unbounded.shape[1] :]
    return bounded @ inverse_of_triangle(triangle(root @ bounded)) if bounded.size else bounded
