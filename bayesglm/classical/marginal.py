"""The density of θ with all the coefficients b integrated out, and the search for its mode.

With flat priors it is the restricted likelihood, and its mode is the REML estimate. With the model's priors, its
mode and that of b there say where the posterior is. The joint mode of θ and b would not: it lies in the neck of the
funnel, where some variance is zero.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..compute.threads import in_batches
from ..linalg.factor import DenseFactor, Factor
from .newton import ROUGH, Optimum, Quadratic, cautious_factor, maximise
from .penalised import PenalisedLikelihood
from .working import WorkingModel

CURVATURE_STEP = 1e-3  # of differences between gradients in θ
SAME_CURVATURE, SAME_LOG_CURVATURE = 3.0, 0.1  # Within so many sds, and so far in θ, a rough search reuses it.
BATCH_ENTRIES = 2**17  # in the factors that are worked on at once, so that they stay in a core's cache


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


class Marginal(ABC):
    def __init__(self, objective: PenalisedLikelihood) -> None:
        self.objective, self.dim = objective, objective.layout.n_theta

    @abstractmethod
    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """Of the log density, up to a constant, at a batch of values of θ."""

    @abstractmethod
    def conditional_mode(self, theta: Array) -> Optimum[Factor]: ...

    def mode(self, start: Array, tolerance: float, held: Sequence[int] = ()) -> Mode:
        """Climb by Newton's method. θ is short, so its curvature comes from differences between gradients.

        The `held` elements stay as they start, and are given a curvature of 1.
        """
        if not self.dim:
            conditional = self.conditional_mode(start)
            value = conditional.local.value - conditional.local.factor.log_determinant[0]
            return Mode(Optimum(start, Quadratic(value, start, DenseFactor(np.eye(0))), True), conditional)
        free = np.setdiff1d(np.arange(self.dim), held)
        nudges = CURVATURE_STEP * np.vstack([np.zeros(self.dim), np.eye(self.dim)[free]])

        known: list[Array] = []  # the last θ at which the curvature was found, and that curvature

        def is_near_known(theta: Array) -> bool:
            if not known or tolerance < ROUGH:  # A precise search ends in standard errors, which must be precise too.
                return False
            move, curvature = theta - known[0], known[1]
            return bool(abs(move @ curvature @ move) < SAME_CURVATURE**2 and np.abs(move).max() < SAME_LOG_CURVATURE)

        def expand(theta: Array) -> Quadratic[DenseFactor]:
            near = is_near_known(theta)
            values, gradients = self.value_and_gradient(theta + (nudges[:1] if near else nudges))
            gradient = np.zeros(self.dim)
            gradient[free] = gradients[0, free]
            if not near:
                known[:] = theta, np.eye(self.dim)
                known[1][np.ix_(free, free)] = _symmetric((gradients[0, free] - gradients[1:, free]) / CURVATURE_STEP)
            return Quadratic(values[0], gradient, cautious_factor(known[1], gradient))

        found = maximise(expand, start, tolerance)
        return Mode(found, self.conditional_mode(found.point))


def _symmetric(differences: Array) -> Array:
    """Column j holds the changes in the gradient's element j. Of two mirror entries, the flatter element's is kept.

    As an sd falls to zero its gradient and the errors in that vanish together, while the others' errors would swamp it.
    """
    own = np.abs(np.diag(differences))
    return np.where(own < own[:, None], differences, differences.T)


class ExactMarginal(Marginal):
    """For least squares with normal or flat priors, where the integral has a closed form. It can be sampled."""

    bounded = False

    def __init__(self, objective: PenalisedLikelihood, theta: Array, b: Array) -> None:
        """The arguments need only be near the data, so that sums of squares about them keep their digits."""
        super().__init__(objective)
        self.working_model = WorkingModel.at(objective, theta, objective.split(b)[0])
        self.cost = objective.plan.cost

    @cached_property
    def batch(self) -> int:
        return max(BATCH_ENTRIES // self.objective.plan.n_entries, 1)

    def _at_origin(self, theta: Array) -> tuple[Array, Array]:
        """The log density of y, b and θ at the working model's origin, and its gradient in the extra parameters."""
        objective, common = self.objective, self.objective.split(self.working_model.origin)[0]
        value, _, in_extras = objective.likelihood.without_effects.value_and_scores(
            (objective.to_gamma @ common)[None], objective.layout.extra_values(theta), True
        )
        return value + objective.prior.log_density(common) + objective.theta_log_prior(theta), in_extras

    def log_density(self, points: Array) -> Array:
        gain = in_batches(lambda theta: self.working_model.given(theta).gain, points, self.batch)
        return finite_or_impossible(self._at_origin(points)[0] + gain)

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        def of_batch(theta: Array) -> Array:
            given = self.working_model.given(theta)
            return np.column_stack([given.gain, given.theta_gradient(given.centre, 0.0, [])])

        gain, (value, in_extras) = in_batches(of_batch, points, self.batch), self._at_origin(points)
        gradient = gain[:, 1:] + self.objective.in_theta(in_extras) + self.objective.theta_prior_gradient(points)
        return finite_or_impossible(value + gain[:, 0]), gradient

    def conditional_mode(self, theta: Array) -> Optimum[Factor]:
        given = self.working_model.given(theta[None])
        value = self.log_density(theta[None])[0] + given.factor.log_determinant[0]
        local: Quadratic[Factor] = Quadratic(value, np.zeros(self.objective.size), given.factor)
        return Optimum(given.b(0.0)[0], local, local.finite)
