"""The likelihood with the effects integrated out by Laplace's approximation, as glmer and glmmTMB have it.

Its argument ψ holds the common coefficients, in the orthonormal basis, and then θ. With f the penalised log likelihood,
û its maximum over the effects and H = ZᵀWZ + Q its observed curvature there,

    log L(ψ) = f(ψ, û) + D(ψ, û),  where D = −½ log det H.

û moves with ψ, which adds vᵀ ∂²f/∂u∂ψ to the gradient, where v = H⁻¹ ∂D/∂u. D depends on a row through its weights W,
which are second derivatives of its log density. So with C the covariance of its linear predictors under H⁻¹, the
gradient of D is half the second difference of the row's own gradient along the columns of a root of C.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import joined
from ..linalg.columns import Symmetric
from ..linalg.common_basis import CommonColumns
from ..linalg.factor import DenseFactor, Factor
from ..linalg.precision import Precision, Structure
from ..linalg.small import lower_roots
from .likelihood import PREDICTOR_STEP
from .newton import Quadratic, maximise
from .penalised import MOST_STAGE_COST, PenalisedLikelihood, exact_factoring

TOLERANCE = 1e-12  # the Newton decrement for û. Gradients are differenced, so they must be this precise.
SPREAD_STEP = 0.02  # of a second difference, in a row's own sds. Its error is then a few parts in 100,000.


@dataclass(frozen=True)
class Integrated:
    """The log likelihood at one ψ, with its constant."""

    point: Array
    value: float
    gradient: Array
    effects: Array  # û
    response: Array  # how û moves with each of the common coefficients
    common_curvature: Array  # that of f among those, with û following them


class IntegratedLikelihood:
    def __init__(self, objective: PenalisedLikelihood, link_scale: float) -> None:
        self._objective, self._likelihood, self._layout = objective, objective.likelihood, objective.layout
        self._block, self._link_scale = joined(objective.likelihood.rows, "A group term"), link_scale

        # The common coefficients are held, so the factor has none.
        first, penalties, none = self._layout.n_common, self._layout.penalty.penalties, np.zeros(0, int)
        self._penalties = penalties._replace(left=penalties.left - first, right=penalties.right - first)
        held = CommonColumns(np.zeros((objective.n_common, 0)), none, none)
        self._structure = Structure(self._likelihood.columns, held, self._penalties, objective.most_fill)
        self._exact = exact_factoring(self._structure)
        is_cheap = self._exact.plan.cost < MOST_STAGE_COST
        self._for_steps = self._exact if is_cheap else self._structure.incomplete(MOST_STAGE_COST)

    def at(self, point: Array, near: Integrated | None = None) -> Integrated:
        """The search for û starts from that of a point that is `near`."""
        (common, theta), n_common = np.split(point, [self._objective.n_common]), self._objective.n_common
        start = np.zeros(self._layout.n_effects)
        if near is not None:
            start = near.effects + (common - near.point[:n_common]) @ near.response
        effects, information = self._best_effects(common, theta, start)
        weights = self._layout.penalty.weights(theta)
        factor, inverse, traces = self._precision(information, self._exact).inverted(weights.values)

        gamma, aux = np.append(common, effects), self._aux(theta)
        eta = self._likelihood.columns.predictor(self._block, gamma[None])
        of_rows = self._likelihood.family.log_density(self._block.y, eta, aux, self._block.given)[0, 0]
        of_effects = weights.log_volume - weights.values @ self._penalties.products(effects, effects) / 2
        value = of_rows @ self._block.weights + of_effects - factor.log_determinant[0]
        if not np.isfinite(value) or not self._likelihood.family.in_range(eta).all():
            return Integrated(point, -np.inf, np.zeros(len(point)), start, 0 * information.mixed.T, np.eye(n_common))

        # The rows' gradients hold the coefficients, and then the extra parameters.
        roots = lower_roots(self._likelihood.columns.predictor_covariances(self._block, inverse))
        steps = SPREAD_STEP * roots
        here, *around = self._row_gradients(eta + np.hstack([0 * eta, steps, -steps]), theta)
        of_determinant = np.sum(around - here, axis=0) / (2 * SPREAD_STEP**2)
        (v,) = factor.inverse_times(of_determinant[None, n_common : len(gamma)])
        of_rows = here + of_determinant + self._along(eta, gamma, v, theta)

        in_weights = -self._penalties.products(effects / 2 + v, effects) - traces / 2
        in_theta = self._objective.in_theta(of_rows[None, len(gamma) :])[0] + weights.chain_rule(in_weights)
        response = -factor.inverse_times(information.mixed.T)
        curvature = information.common + response @ information.mixed
        return Integrated(point, float(value), np.append(of_rows[:n_common], in_theta), effects, response, curvature)

    def _aux(self, theta: Array) -> Any:
        return self._likelihood.family.as_aux(self._layout.extra_values(theta))

    def _precision(self, information: Symmetric, method: Any) -> Precision:
        return Precision(self._structure, method, information, np.zeros(0), DenseFactor(np.zeros((0, 0))))

    def _best_effects(self, common: Array, theta: Array, start: Array) -> tuple[Array, Symmetric]:
        """û by Newton's method, and the observed information there. Away from û the expected one may stand in."""
        likelihood, block, aux = self._likelihood, self._block, self._aux(theta)
        columns, weights = likelihood.columns, self._layout.penalty.weights(theta[None]).values
        found: dict[bytes, Symmetric] = {}

        def expand(effects: Array) -> Quadratic[Factor]:
            eta = columns.predictor(block, np.append(common, effects)[None])
            observed = likelihood.observed_weights(block, eta, aux, self._link_scale)
            found[effects.tobytes()] = information = columns.gram(block, observed * block.weights)
            factor = self._precision(information, self._for_steps).factor(weights[0])
            if not np.isfinite(factor.log_determinant[0]):
                expected = columns.gram(block, likelihood.irls_weights(block, eta, aux)[:, :, 0] * block.weights)
                factor = self._precision(expected, self._for_steps).factor(weights[0])

            is_inside = likelihood.family.in_range(eta).all()
            (value,), score = likelihood.family.likelihood_and_score(block, eta, aux)
            padded = np.append(np.zeros(self._layout.n_common), effects)[None]
            pull = self._layout.penalty.times(weights, padded)[0, self._layout.n_common :]
            gradient = columns.summed(block, score * block.weights)[0, len(common) :] - pull
            return Quadratic(value - effects @ pull / 2 if is_inside else -np.inf, gradient, factor)

        best = maximise(expand, start, TOLERANCE)
        if not best.local.finite:
            best = maximise(expand, np.zeros(len(start)), TOLERANCE)
        return best.point, found[best.point.tobytes()]

    def _row_gradients(self, eta: Array, theta: Array) -> Array:
        """The log likelihood's, for each of several sets of linear predictors."""
        family, block = self._likelihood.family, self._block
        extras = np.tile(self._layout.extra_values(theta), (eta.shape[1], 1))
        if len(self._layout.unknown_extras):
            _, score, in_extras = family.likelihood_and_all_scores(block, eta, family.as_aux(extras))
        else:
            score, in_extras = family.score(block.y, eta, family.as_aux(extras), block.given), 0 * extras
        return np.hstack([self._likelihood.columns.summed(block, score * block.weights), in_extras])

    def _along(self, eta: Array, gamma: Array, v: Array, theta: Array) -> Array:
        """The change in those gradients as the effects move by v."""
        likelihood, block = self._likelihood, self._block
        change = likelihood.columns.predictor(block, (gamma + np.pad(v, (len(gamma) - len(v), 0)))[None]) - eta
        units = likelihood.smooth_distances(block, eta, self._aux(theta), self._link_scale)
        step = PREDICTOR_STEP / max(np.max(np.abs(change[:, 0]) / units), PREDICTOR_STEP)
        above, below = self._row_gradients(eta + step * np.hstack([change, -change]), theta)
        return (above - below) / (2 * step)
