"""Laplace's approximation to θ's marginal density, and its gradient. It guides searches, and is never sampled.

With f the penalised log likelihood, b̂(θ) its maximum and H the expected information there plus the penalty,

    log p(θ) ≈ f(θ, b̂) + D(θ, b̂),  where D = −½ log det H.

D depends on b̂ through the IRLS weights, and db̂/dθ = J⁻¹ ∂²f/∂b∂θ, where J is f's observed curvature. So one solve,
v = J⁻¹ ∂(f + D)/∂b, gives the whole gradient: ∂(f + D)/∂θ + vᵀ ∂²f/∂b∂θ (Wood 2011, JRSS B 73, 3-36). ∂f/∂b would be
zero at an exact maximum; keeping it cancels most of the error of a rough one. Under a link that is not canonical H
differs from J; using H in the determinant is lme4's variant of the approximation.

A family gives no derivative of its weights, so those come from central differences within each row. In names, `in_x` is
a gradient with respect to x. `gamma` is b with its common part in the orthonormal basis, and `extras` are the family's
extra parameters, whose logs are in θ.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import Block
from ..linalg.columns import Symmetric
from ..linalg.factor import Factor
from ..terms.penalty import Penalty
from .likelihood import LOG_STEP
from .marginal import ExactMarginal, Marginal
from .newton import Optimum, Quadratic, maximise
from .penalised import AnyPrecision, PenalisedLikelihood

PREDICTOR_STEP = 1e-4  # in units of the link's scale, or of the distance to a bound if that is less


class RowSums(NamedTuple):
    """What the gradient needs from the rows. Gradients in the coefficients are in the orthonormal basis."""

    determinant_in_gamma: Array  # ∂D/∂b, through the weights
    in_extras: Array  # ∂(f + D)/∂θ, for the extra parameters
    score_in_extras: Array  # ∂²f/∂b∂θ, with a row for each extra parameter
    observed: Symmetric  # the likelihood's part of J


class LaplaceMarginal(Marginal):
    def __init__(self, objective: PenalisedLikelihood, b: Array, unit: float, tolerance: float, barrier: float) -> None:
        """`unit` is the link's scale. The searches over b start from `b`, and stop at `tolerance`.

        `barrier` is the strength of a log barrier in f, which keeps the means off the ends of the family's range.
        """
        super().__init__(objective)
        self._b, self._unit, self._tolerance, self._barrier = b, unit, tolerance, barrier

    def _climb(self, theta: Array) -> tuple[Optimum[Factor], AnyPrecision]:
        """Each search starts where the last one ended."""
        latest: list[Any] = []

        def expand(b: Array) -> Quadratic[Factor]:
            latest[:] = self.objective.expand(theta, b, self._barrier)
            return latest[0]

        found = maximise(expand, self._b, self._tolerance)
        if latest[0] is not found.local:
            expand(found.point)
        if found.converged:
            self._b = found.point
        return found, latest[1]

    def conditional_mode(self, theta: Array) -> Optimum[Factor]:
        return self._climb(theta)[0]

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        values, gradients = (np.array(part) for part in zip(*map(self._at, points), strict=True))
        values += self.objective.theta_log_prior(points)
        return finite_or_impossible(values), gradients + self.objective.theta_prior_gradient(points)

    def _at(self, theta: Array) -> tuple[float, Array]:
        objective, (found, precision) = self.objective, self._climb(theta)
        if not found.local.finite:
            return -np.inf, np.zeros(self.dim)
        (common, effects), penalty = objective.split(found.point[None]), Penalty(objective.layout, theta[None])

        # With H = UᵀU, D is −log det U. Its gradient in H is −H⁻¹/2, which is needed only where H has entries.
        U, inverse, traces = precision.inverted(penalty.precisions, found.local.factor)
        rows = self._row_sums(theta, found.point, inverse)

        # In H a Student prior is a normal one whose precision depends on b. In J it has its true curvature.
        determinant_in_b = objective.in_b(rows.determinant_in_gamma)
        variances = np.sum(U.common_spread**2, axis=1)
        determinant_in_b[: objective.n_common] -= 0.5 * variances * objective.prior.precision_slope(common[0])
        curvature = objective.prior.curvature(common[0])
        root_of_J = U if objective.conjugate else precision.factor_with(rows.observed, curvature, penalty.precisions)
        if not np.isfinite(root_of_J.log_determinant[0]):  # b is short of a maximum, so H must stand in
            root_of_J = U
        gradients = np.array([found.local.gradient, determinant_in_b])
        newton_step, response = root_of_J.inverse_times(gradients)

        gain_over_that_step = newton_step @ (found.local.gradient / 2 + determinant_in_b)
        value = found.local.value - U.log_determinant[0] + gain_over_that_step

        # In a term's precision P, the gradient sums −(effects/2 + v) effectsᵀ − H⁻¹/2 over its levels. The penalty
        # adds that of the normalising term, ½ log det P for each level.
        v = (newton_step + response)[None]
        squares = penalty.cross_products(effects / 2 + objective.split(v)[1], effects)
        in_precisions = [-square - trace for square, trace in zip(squares, traces, strict=True)]
        in_extras = rows.in_extras + objective.gamma(v) @ rows.score_in_extras.T
        return value, (objective.in_theta(in_extras) + penalty.through_precisions(in_precisions))[0]

    def _row_sums(self, theta: Array, b: Array, inverse: Symmetric) -> RowSums:
        likelihood, layout, gamma = self.objective.likelihood, self.objective.layout, self.objective.gamma(b[None])
        family, columns, extras = likelihood.family, likelihood.columns, layout.extra_values(theta)
        aux, unit, barrier = family.as_aux(extras), self._unit, self._barrier
        unknown, sides = layout.unknown_extras, np.array([[1.0], [-1.0]])

        def of_block(block: Block) -> tuple[Array, Array, Array, Symmetric]:
            eta, w = columns.predictor(block, gamma), block.weights
            covariance = columns.predictor_covariances(block, inverse)

            def slopes(eta: Array, aux: Any, step: Array | float) -> tuple[Array, Array]:
                """Of each row's score and part of D, from arguments that lie a step to either side."""
                _, barrier_slope, barrier_curvature = likelihood.barrier(eta, barrier)
                score = family.score(block.y, eta, aux, block.given) + barrier_slope
                weights = likelihood.irls_weights(block, eta, aux) + barrier_curvature
                part = -0.5 * np.einsum("abi,abi->i", covariance, weights[:, :, 0] - weights[:, :, 1])
                return w * (score[:, 0] - score[:, 1]) / (2 * step), w * part / (2 * step)

            # eta is shaped (predictors, draws, rows), and the two sides of a difference take the place of draws.
            steps = PREDICTOR_STEP * np.repeat(family.predictor_units(unit)[:, None], len(block), axis=1)
            steps[0] = np.minimum(steps[0], PREDICTOR_STEP * likelihood.gaps(eta)[0, 0])
            if family.outliers_make_modes:  # They can make the link's scale vast beside the other rows' spread.
                steps[0] = np.fmin(steps[0], PREDICTOR_STEP * likelihood.irls_weights(block, eta, aux)[0, 0, 0] ** -0.5)
            axes = np.eye(len(eta))[:, :, None, None]
            in_eta = [slopes(eta + axis * sides * step, aux, step) for axis, step in zip(axes, steps, strict=True)]
            score_in_eta, determinant_in_eta = (np.array(part) for part in zip(*in_eta, strict=True))

            in_extras, score_in_extras = np.zeros(len(extras)), np.zeros((len(extras), columns.size))
            if len(unknown):
                in_extras += likelihood.extra_scores(block, eta, aux)[0]
            for j in unknown:
                around = family.as_aux(extras * np.exp(LOG_STEP * sides * np.eye(len(extras))[j]))
                of_score, of_determinant = slopes(np.repeat(eta, 2, axis=1), around, LOG_STEP)
                in_extras[j] += of_determinant.sum()
                score_in_extras[j] = columns.summed(block, of_score[:, None])[0]
            in_gamma = columns.summed(block, determinant_in_eta[:, None])[0]
            return in_gamma, in_extras, score_in_extras, columns.gram(block, -score_in_eta)

        return RowSums(*likelihood.rows.sum(of_block, likelihood.threaded_gram))


def marginal_of(
    objective: PenalisedLikelihood, theta: Array, b: Array, unit: float, tolerance: float, barrier: float = 0.0
) -> Marginal:
    """The closed form where there is one, and otherwise Laplace's approximation. Both start from θ and b."""
    if objective.conjugate and objective.factors_exactly:
        return ExactMarginal(objective, theta, b)
    return LaplaceMarginal(objective, b, unit, tolerance, barrier)
