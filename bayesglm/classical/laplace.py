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

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import Block
from ..linalg.columns import Symmetric
from ..linalg.factor import Factor
from ..linalg.precision import Precision
from .generalised import GeneralisedLeastSquares
from .likelihood import LOG_STEP, PREDICTOR_STEP
from .marginal import CURVATURE_STEP, ExactMarginal, Local, Marginal, symmetric_differences
from .newton import Optimum, Quadratic, maximise
from .penalised import PenalisedLikelihood

MANY_EXTRAS = 3  # More are cutpoints or a baseline, whose slight effect on D a rough search can leave out.


class RowSums(NamedTuple):
    """What the gradient needs from the rows. Gradients in the coefficients are in the orthonormal basis."""

    determinant_in_gamma: Array  # ∂D/∂b, through the weights
    in_extras: Array  # ∂D/∂θ, for the extra parameters
    observed: Symmetric  # the likelihood's part of J


class LaplaceMarginal(Marginal):
    def __init__(self, objective: PenalisedLikelihood, b: Array, unit: float, tolerance: float, barrier: float) -> None:
        """`unit` is the link's scale. The searches over b start from `b`, and stop at `tolerance`.

        `barrier` is the strength of a log barrier in f, which keeps the means off the ends of the family's range.
        """
        super().__init__(objective)
        self._b, self._unit, self._tolerance, self._barrier = b, unit, tolerance, barrier

    def _climb(self, theta: Array) -> tuple[Optimum[Factor], Precision]:
        """Each search starts where the last one ended."""
        latest: list[Any] = []

        def expand(b: Array) -> Quadratic[Factor]:
            latest[:] = self.objective.expand(theta, b, self._barrier)
            return latest[0]

        found = maximise(expand, self._b, self._tolerance, remembering=not self.objective.likelihood.family.exponential)
        if latest[0] is not found.local:
            expand(found.point)
        if found.converged:
            self._b = found.point
        return found, latest[1]

    def conditional_mode(self, theta: Array) -> Optimum[Factor]:
        return self._climb(theta)[0]

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        each = [self._at(theta, rough=False) for theta in points]
        return np.array([own.value for own in each]), np.array([own.gradient for own in each])

    def local(self, theta: Array) -> Local:
        return self._at(theta, rough=True)

    def _at(self, theta: Array, rough: bool) -> Local:
        objective, (found, precision) = self.objective, self._climb(theta)
        if not found.local.finite:
            return Local(-np.inf, np.zeros(self.dim), lambda free: np.eye(len(free)))
        b, penalty = found.point, objective.penalty
        common, weights = objective.split(b)[0], penalty.weights(theta)

        # With H = UᵀU, D is −log det U. Its gradient in H is −H⁻¹/2, which is needed only where H has entries.
        U, inverse, traces = precision.inverted(weights.values, found.local.factor)
        unknown = objective.layout.unknown_extras
        rows = self._row_sums(theta, b, inverse, unknown[:0] if rough and len(unknown) > MANY_EXTRAS else unknown)

        # In H a Student prior is a normal one whose precision depends on b. In J it has its true curvature.
        determinant_in_b = objective.in_b(rows.determinant_in_gamma)
        if objective.prior.heavy.any():
            variances = np.sum(U.common_spread**2, axis=1)
            determinant_in_b[: objective.n_common] -= 0.5 * variances * objective.prior.precision_slope(common)
        root_of_J: Factor = precision.nearby(rows.observed, objective.prior.curvature(common)).factor(weights.values)
        if not np.isfinite(root_of_J.log_determinant[0]):  # b is short of a maximum, so H must stand in
            root_of_J = U
        gradients = np.array([found.local.gradient, determinant_in_b])
        newton_step, response = root_of_J.inverse_times(gradients)

        gain_over_that_step = newton_step @ (found.local.gradient / 2 + determinant_in_b)
        value = found.local.value - U.log_determinant[0] + gain_over_that_step

        # In a weight cₖ the gradient is −(b/2 + v)ᵀQₖb − tr(H⁻¹Qₖ)/2. The chain rule adds that of ½ log det Q.
        v = newton_step + response
        in_weights = -penalty.penalties.products(b / 2 + v, b) - traces / 2
        gradient = objective.in_theta(rows.in_extras[None])[0] + weights.chain_rule(in_weights)
        gradient += self._in_extras_along(theta, b, v) + objective.theta_prior_gradient(theta[None])[0]
        value = float(finite_or_impossible(value + objective.theta_log_prior(theta[None])[0]))
        return Local(value, gradient, partial(self._rough_curvature, theta, b, precision, root_of_J))

    def _in_extras_along(self, theta: Array, b: Array, v: Array) -> Array:
        """∂f/∂θ + vᵀ ∂²f/∂b∂θ, for the extra parameters. The second part is a difference along v."""
        objective = self.objective
        if not len(objective.layout.unknown_extras):
            return np.zeros(self.dim)
        largest_change = max(objective.likelihood.rows.map(partial(self._largest_change, b, v, theta)))
        step = PREDICTOR_STEP / max(largest_change, PREDICTOR_STEP)
        here, above, below = objective.log_likelihood(np.tile(theta, (3, 1)), b + np.outer([0, step, -step], v))[2]
        return here + (above - below) / (2 * step)

    def _largest_change(self, b: Array, v: Array, theta: Array, block: Block) -> float:
        """That which v makes in any linear predictor, in that predictor's unit."""
        likelihood = self.objective.likelihood
        both = likelihood.columns.predictor(block, self.objective.gamma(np.array([b, b + v])))
        aux = self.objective.layout.aux(theta)
        return float(
            np.max(np.abs(both[:, 1] - both[:, 0]) / likelihood.smooth_distances(block, both[:, :1], aux, self._unit))
        )

    def _rough_curvature(self, theta: Array, b: Array, precision: Precision, J: Factor, free: Array) -> Array:
        """That of f + D with b following θ, if the IRLS weights changed with the dispersion and with nothing else.

        It takes one pass over the rows, where differences of the true gradient would take several for each element.
        """
        objective, layout = self.objective, self.objective.layout
        nudged = theta + CURVATURE_STEP * np.vstack([np.zeros(self.dim), np.eye(self.dim)[free]])
        is_variance = np.append(False, free >= len(layout.unknown_extras))
        weights, each_b = self.objective.penalty.weights(nudged), np.tile(b, (len(nudged), 1))

        # The gradients of f, with b held. A variance leaves the likelihood's as they were.
        in_b, in_theta = objective.log_prior_of_b(nudged, each_b)[1], objective.theta_prior_gradient(nudged)
        if len(layout.unknown_extras):
            _, *of_rows = objective.log_likelihood(nudged[~is_variance], each_b[~is_variance])
            which = np.cumsum(~is_variance) * ~is_variance - ~is_variance
            in_b, in_theta = in_b + of_rows[0][which], in_theta + of_rows[1][which]

        # Those of D. Any other extra parameter leaves them as they were.
        taus, in_weights = np.exp((theta - nudged) @ layout.dispersion_powers), np.empty(weights.values.shape)
        of_b = self.objective.penalty.penalties.products(b, b)
        found: list[tuple[float, Array]] = []
        for j, (own, tau) in enumerate(zip(weights.values, taus, strict=True)):
            is_new = j == 0 or is_variance[j] or tau != 1
            squares = precision.expected_squares(precision.factor(own, tau), 0 * b) if is_new else found[0]
            found.append(squares)
            in_theta[j] += tau * found[j][0] / 2 * layout.dispersion_powers
            in_weights[j] = -(of_b + found[j][1]) / 2
        in_theta += weights.chain_rule(in_weights)

        cross = (in_b[1:] - in_b[0]) / CURVATURE_STEP
        with_b_held = (in_theta[0] - in_theta[1:])[:, free] / CURVATURE_STEP
        return symmetric_differences(with_b_held - J.inverse_times(cross) @ cross.T)

    def _row_sums(self, theta: Array, b: Array, inverse: Symmetric, unknown: Array) -> RowSums:
        likelihood, layout, gamma = self.objective.likelihood, self.objective.layout, self.objective.gamma(b[None])
        family, columns, extras = likelihood.family, likelihood.columns, layout.extra_values(theta)
        aux, barrier = family.as_aux(extras), self._barrier
        sides = np.array([[1.0], [-1.0]])

        def of_block(block: Block) -> tuple[Array, Array, Symmetric]:
            eta, w = columns.predictor(block, gamma), block.weights
            covariance = columns.predictor_covariances(block, inverse)

            def of_determinant(eta: Array, aux: Any, step: Array | float) -> Array:
                """The slope of each row's part of D, from arguments that lie a step to either side."""
                weights = likelihood.irls_weights(block, eta, aux) + likelihood.barrier(eta, barrier)[2]
                return -0.5 * w * np.einsum("abi,abi->i", covariance, weights[:, :, 0] - weights[:, :, 1]) / (2 * step)

            # eta is shaped (predictors, draws, rows), and the two sides of a difference take the place of draws.
            determinant_in_eta, score_in_eta = np.empty(eta.shape), np.empty(covariance.shape)
            for k, step in enumerate(PREDICTOR_STEP * likelihood.smooth_distances(block, eta, aux, self._unit)):
                moved = eta + np.eye(len(eta))[k, :, None, None] * sides * step
                score = family.score(block.y, moved, aux, block.given) + likelihood.barrier(moved, barrier)[1]
                determinant_in_eta[k] = of_determinant(moved, aux, step)
                score_in_eta[k] = w * (score[:, 0] - score[:, 1]) / (2 * step)

            in_extras = np.zeros(len(extras))
            for j in unknown:
                around = family.as_aux(extras * np.exp(LOG_STEP * sides * np.eye(len(extras))[j]))
                in_extras[j] = of_determinant(np.repeat(eta, 2, axis=1), around, LOG_STEP).sum()
            return columns.summed(block, determinant_in_eta)[0], in_extras, columns.gram(block, -score_in_eta)

        return RowSums(*likelihood.rows.sum(of_block, likelihood.threaded_gram))


class GeneralisedMarginal(LaplaceMarginal):
    """Under correlated errors the information does not depend on b, so with normal priors nothing is approximated."""

    def _row_sums(self, theta: Array, b: Array, inverse: Symmetric, unknown: Array) -> RowSums:
        likelihood, extras = self.objective.likelihood, self.objective.layout.extra_values(theta)
        assert isinstance(likelihood, GeneralisedLeastSquares)
        in_extras = likelihood.determinant_in_extras(extras, inverse)
        return RowSums(np.zeros(likelihood.size), in_extras, likelihood.information(extras))


def marginal_of(
    objective: PenalisedLikelihood, theta: Array, b: Array, unit: float, tolerance: float, barrier: float = 0.0
) -> Marginal:
    """The closed form where there is one, and otherwise Laplace's approximation. Both start from θ and b."""
    if objective.layout.errors:
        return GeneralisedMarginal(objective, b, unit, tolerance, barrier)
    if objective.conjugate:
        return ExactMarginal(objective, theta, b)
    return LaplaceMarginal(objective, b, unit, tolerance, barrier)
