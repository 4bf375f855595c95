"""The density of θ with all the coefficients b integrated out, and the search for its mode.

With flat priors it is the restricted likelihood, and its mode is the REML estimate. With the model's priors, its
mode and that of b there say where the posterior is. The joint mode of θ and b would not: it lies in the neck of the
funnel, where some variance is zero.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..linalg.factor import DenseFactor, Factor
from ..linalg.precision import CoefficientFactor
from .newton import Optimum, Quadratic, cautious_factor, maximise, with_secant
from .penalised import PenalisedLikelihood
from .working import WorkingModel

CURVATURE_STEP = 1e-3  # of differences between gradients in θ
NEAR = 1.0  # the Newton decrement within which a step is judged by the gradient that it leaves, and not by its value
MOST_ROUGH_STEPS, MOST_ROUGH_HALVINGS = 100, 12
SHORT_STEP, MOST_SHORT_STEPS = 0.3, 2  # a share of Newton's step, which takes two halvings; one such may be chance


@dataclass(frozen=True)
class Mode:
    """A maximum of θ's marginal density, and the maximum over b there."""

    marginal: Optimum[DenseFactor]
    conditional: Optimum[Factor]

    @property
    def theta(self) -> Array:
        return self.marginal.point

    @property
    def b(self) -> Array:
        return self.conditional.point

    @property
    def factor(self) -> Factor:
        """That of b's precision given θ."""
        return self.conditional.local.factor


class Local(NamedTuple):
    """θ's log density at one point, up to a constant. The curvature is worked out only if it is asked for."""

    value: float
    gradient: Array
    curvature: Callable[[Array], Array]  # among some elements of θ; it may be rough


class Marginal(ABC):
    def __init__(self, objective: PenalisedLikelihood) -> None:
        self.objective, self.dim = objective, objective.layout.n_theta

    @abstractmethod
    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """Of the log density, up to a constant, at a batch of values of θ."""

    @abstractmethod
    def conditional_mode(self, theta: Array) -> Optimum[Factor]: ...

    def local(self, theta: Array) -> Local:
        (value,), (gradient,) = self.value_and_gradient(theta[None])
        return Local(value, gradient, partial(self._differences, self._gradient, theta, gradient))

    def _gradient(self, theta: Array) -> Array:
        return self.value_and_gradient(theta[None])[1][0]

    def _differences(self, slope: Callable[[Array], Array], theta: Array, gradient: Array, free: Array) -> Array:
        """θ is short, so its curvature can come from differences between gradients."""
        nudged = np.array([slope(theta + step) for step in CURVATURE_STEP * np.eye(self.dim)[free]])
        return symmetric_differences((gradient - nudged)[:, free] / CURVATURE_STEP)

    def precise_mode(self, start: Array, tolerance: float) -> Mode:
        """By Newton's method. It ends in standard errors, so the curvature must be precise too."""

        def expand(theta: Array) -> Quadratic[DenseFactor]:
            (value,), (gradient,) = self.value_and_gradient(theta[None])
            curvature = self._differences(self._gradient, theta, gradient, np.arange(self.dim))
            return Quadratic(value, gradient, cautious_factor(curvature, gradient))

        rough = self.rough_mode(start, NEAR)
        if not self.dim:
            return rough
        found = maximise(expand, rough.theta, tolerance, noisy=True)
        return Mode(found, self.conditional_mode(found.point))

    def rough_mode(self, start: Array, tolerance: float, held: Sequence[int] = ()) -> Mode:
        """By Newton's method with a rough curvature, which the change in the gradient over the last step corrects.

        Once steps fall far short of Newton's, that curvature has failed, and differences take its place.
        The `held` elements stay as they start, and are given a curvature of 1.
        """
        if not self.dim:
            conditional = self.conditional_mode(start)
            value = conditional.local.value - conditional.local.factor.log_determinant[0]
            return Mode(Optimum(start, Quadratic(value, start, DenseFactor(np.eye(0))), True), conditional)
        is_free = ~np.isin(np.arange(self.dim), held)

        free, short_steps = np.flatnonzero(is_free), 0

        def expanded(theta: Array, local: Local, step: Array, change: Array) -> Quadratic[DenseFactor]:
            curvature, gradient = np.eye(self.dim), local.gradient * is_free
            of_free = local.curvature
            if short_steps >= MOST_SHORT_STEPS:
                of_free = partial(self._differences, lambda near: self.local(near).gradient, theta, local.gradient)
            if np.isfinite(local.value) and len(free):
                curvature[np.ix_(free, free)] = of_free(free)
            return Quadratic(local.value, gradient, cautious_factor(with_secant(curvature, step, change), gradient))

        theta, here = start, expanded(start, self.local(start), np.zeros(self.dim), np.zeros(self.dim))
        for _ in range(MOST_ROUGH_STEPS):
            if not here.finite or here.decrement < tolerance or not (taken := self._step_from(theta, here)):
                break
            step, there = taken
            short_steps += int(step @ here.gradient <= SHORT_STEP * here.decrement)
            theta = theta + step
            here = expanded(theta, there, step, here.gradient - there.gradient * is_free)
        return Mode(Optimum(theta, here, here.finite and here.decrement < NEAR), self.conditional_mode(theta))

    def _step_from(self, theta: Array, here: Quadratic[DenseFactor]) -> tuple[Array, Local] | None:
        """Newton's step, halved until it gains."""
        step = here.step
        for _ in range(MOST_ROUGH_HALVINGS):
            there = self.local(theta + step)
            is_nearer = abs(there.gradient @ step) < here.gradient @ step and there.value > here.value - NEAR
            if np.isfinite(there.gradient.sum()) and (
                there.value > here.value or (here.decrement < NEAR and is_nearer)
            ):
                return step, there
            step = step / 2
        return None


def symmetric_differences(differences: Array) -> Array:
    """Column j holds the changes in the gradient's element j. Of two mirror entries, the flatter element's is kept.

    As an sd falls to zero its gradient and the errors in that vanish together, while the others' errors would swamp it.
    """
    own = np.abs(np.diag(differences))
    return np.where(own < own[:, None], differences, differences.T)


class ExactMarginal(Marginal):
    """For least squares with normal or flat priors, where the integral has a closed form."""

    def __init__(self, objective: PenalisedLikelihood, theta: Array, b: Array) -> None:
        """The arguments need only be near the data, so that sums of squares about them keep their digits."""
        super().__init__(objective)
        self._model = WorkingModel.about(objective, theta, objective.origin_for(b))

    def _given(self, theta: Array, weights: Array) -> tuple[CoefficientFactor, Array, float]:
        """The factor of b's precision, the move from the origin to b's mean, and the log density that it gains."""
        model, tau = self._model, float(self._model.tau(theta))
        factor, gradient = model.precision.factor(weights, tau), tau * model.score + model.prior_gradient
        (move,) = factor.inverse_times(gradient[None])
        return factor, move, move @ gradient / 2

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """The gradient is the mean, over b given θ, of the gradient of their joint log density."""
        model, weights = self._model, self.objective.penalty.weights(points)
        values, gradients = model.at_origin(points)
        in_weights = np.empty(weights.values.shape)
        for i, theta in enumerate(points):
            factor, move, gain = self._given(theta, weights.values[i])
            of_information, of_penalties = model.precision.expected_squares(factor, move)
            in_log_tau = model.tau(theta) * (model.score @ move - of_information / 2)
            values[i] += gain - factor.log_determinant[0]
            gradients[i] -= in_log_tau * self.objective.layout.dispersion_powers
            in_weights[i] = -of_penalties / 2
        return finite_or_impossible(values + weights.log_volume), gradients + weights.chain_rule(in_weights)

    def conditional_mode(self, theta: Array) -> Optimum[Factor]:
        weights = self.objective.penalty.weights(theta)
        factor, move, gain = self._given(theta, weights.values)
        value = self._model.at_origin(theta[None])[0][0] + gain + weights.log_volume
        local: Quadratic[Factor] = Quadratic(value, np.zeros(self.objective.size), factor)
        return Optimum(self._model.origin + move, local, local.finite)
