"""The maximum likelihood estimate, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, Rows
from ..linalg.qr import inverse_of_triangle, triangle
from .irls import Optimum, Quadratic, maximise, quadratic, with_aux
from .likelihood import LeastSquares, Likelihood
from .separation import ZERO, ruled_out, unbounded_directions
from .start import NullFit

SHAPE_LIMIT = 1e7  # a shape this many times the mean count is the Poisson limit


@dataclass(frozen=True)
class Estimate:
    likelihood: Likelihood
    gamma: Array  # coefficients in the orthonormal basis; under separation, a point far along the way
    beta: Array  # (predictors, columns), with zeros for aliased columns
    aux: float  # from the Pearson dispersion, or by maximum likelihood, or known
    unscaled_spread: Array  # times its transpose, the inverse information at `aux`
    inflation: float  # of standard errors: 1 unless the fit is exact or saturated, and `aux` a stand-in
    unbounded: Array  # a basis of the directions of separation
    deviance: float
    pearson: float
    converged: bool
    boundary: bool  # the maximum has a mean at the edge of the family's range
    exact: bool  # the fit leaves nothing but rounding
    unlimited_aux: bool  # the likelihood rises with the shape for ever

    @cached_property
    def to_beta(self) -> Array:
        return np.kron(np.eye(self.likelihood.family.predictors), self.likelihood.basis.inverse)

    @cached_property
    def separated(self) -> Array:
        """Which coefficients have no finite estimate."""
        moved = np.linalg.norm(self.to_beta @ self.unbounded, axis=1)
        return (moved > 10 * ZERO * np.linalg.norm(self.to_beta, axis=1)).reshape(self.beta.shape)

    @cached_property
    def estimable(self) -> Array:
        return ~self.separated & np.isin(np.arange(self.beta.shape[1]), self.likelihood.basis.kept)

    @property
    def coef(self) -> Array:
        return np.where(self.estimable, self.beta, np.nan)

    @property
    def se(self) -> Array:
        se = self.inflation * np.linalg.norm(self.to_beta @ self.unscaled_spread, axis=1)
        return np.where(self.estimable, se.reshape(self.beta.shape), np.nan)

    @property
    def residual_df(self) -> float:
        return self.likelihood.basis.total_weight - self.likelihood.size

    @property
    def unit_aux(self) -> float:
        """The aux at which deviances and Pearson residuals are unscaled."""
        return 1.0 if self.likelihood.family.dispersion_power else self.aux

    def predictor(self, block: Block) -> Array:
        return block.predictor(self.gamma.reshape(self.likelihood.family.predictors, -1))


def estimate(likelihood: Likelihood, design: Rows, null: NullFit, start: Array, known: float | None) -> Estimate:
    """`design` has the columns as given; `known` is the value of a fixed aux."""
    family, basis = likelihood.family, likelihood.basis
    power, aux, unlimited = family.dispersion_power, known or null.aux, False
    found, boundary = _climb(likelihood, start, aux)
    if family.aux_name and not power and not known:
        aux, gamma, unlimited = _with_shape(likelihood, found.point, SHAPE_LIMIT * max(null.mean, 1))
        found, boundary = _climb(likelihood, gamma, aux)
    deviance, pearson, exact = _fit_statistics(likelihood, found.point, 1.0 if power else aux)

    df, inflation = basis.total_weight - likelihood.size, 1.0
    if power and not known:
        if df > 0 and not exact:
            # The tolerance is in standard errors, which are only now known.
            aux = (pearson / df) ** (1 / power)
            found, boundary = _climb(likelihood, found.point, aux)
            if not family.least_squares:
                deviance, pearson, exact = _fit_statistics(likelihood, found.point, 1.0)
        inflation = np.sqrt(pearson / df / aux**power) if df > 0 else np.nan

    unbounded = np.zeros((likelihood.size, 0))
    if not family.least_squares and not ruled_out(found.local):
        unbounded = unbounded_directions(basis.rows, family.recession, likelihood.size)
    beta = found.point.reshape(family.predictors, -1) @ basis.inverse.T
    if isinstance(likelihood, LeastSquares):
        beta = _refined(likelihood, design, beta[0])[None]
    return Estimate(
        likelihood,
        gamma=found.point,
        beta=beta,
        aux=aux,
        unscaled_spread=_spread(found.local.root, unbounded),
        inflation=inflation,
        unbounded=unbounded,
        deviance=deviance,
        pearson=pearson,
        converged=found.converged and not unbounded.size,
        boundary=boundary,
        exact=exact,
        unlimited_aux=unlimited,
    )


def _climb(likelihood: Likelihood, start: Array, aux: float) -> tuple[Optimum, bool]:
    """The maximum over the coefficients, and whether it is on the boundary."""

    def climb(point: Array, barrier: float) -> Optimum:
        return maximise(lambda g: quadratic(likelihood.expansion(g, aux, barrier=barrier)), point)

    if isinstance(likelihood, LeastSquares):
        solution = likelihood.estimate
        return Optimum(solution, quadratic(likelihood.expansion(solution, aux)), True), False
    if not likelihood.family.bounded:
        return climb(start, 0), False
    # Halved steps can jam against a bound short of the maximum; a fading log barrier cannot.
    path = [start]
    for barrier in (1e-2, 1e-4, 1e-6, 1e-8, 1e-10):
        found = climb(path[-1], barrier)
        path.append(found.point)
    if likelihood.slack(path[-1]) < 0.5 * likelihood.slack(path[-2]):
        return found, True
    return climb(path[-1], 0), False


def _with_shape(likelihood: Likelihood, gamma: Array, limit: float) -> tuple[float, Array, bool]:
    """Maximise over the coefficients and the log shape together."""

    def expand(point: Array) -> Quadratic:
        expansion = likelihood.expansion(point[:-1], min(np.exp(point[-1]), limit), free_aux=True)
        score = expansion.aux_score if point[-1] < np.log(limit) else min(expansion.aux_score, 0)
        return with_aux(quadratic(expansion), score, expansion.aux_information)

    point = maximise(expand, np.append(gamma, 0.0)).point
    return float(min(np.exp(point[-1]), limit)), point[:-1], bool(point[-1] >= np.log(limit))


def _fit_statistics(likelihood: Likelihood, gamma: Array, aux: float) -> tuple[float, float, bool]:
    """The deviance, Pearson's statistic, and whether a continuous response is fitted to within rounding."""
    family = likelihood.family

    def of_block(block: Block) -> Array:
        eta, y, trials = block.predictor(gamma.reshape(family.predictors, -1)), block.y, block.trials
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
        residual = block.weights * (likelihood.target(block) - block.X @ beta.astype(precision))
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
