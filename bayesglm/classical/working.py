"""IRLS's working model: a normal likelihood that stands in for the real one, so that b given θ is normal too.

About an origin whose effects are zero, its log likelihood in δ = b − origin is τ × (scoreᵀδ − δᵀ information δ / 2).
τ is 1 at the θ where it was made, and is inversely proportional to the dispersion. For least squares this is the
real likelihood. Otherwise samplers use it only to choose their coordinates.

In names, `in_x` is the gradient of some function with respect to x.
"""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from ..linalg.columns import Symmetric
from ..linalg.elimination import SparseFactor
from ..terms.penalty import Penalty
from .penalised import PenalisedLikelihood


class WorkingModel:
    def __init__(
        self, objective: PenalisedLikelihood, theta: Array, common: Array, score: Array, information: Symmetric
    ) -> None:
        """`common` gives the origin. The score and information there are in the orthonormal basis."""
        self.objective, self.theta, self.origin = objective, theta, objective.with_zero_effects(common)
        self.score = objective.in_b(score)
        self.precision = objective.exact_precision(information, self.origin)
        self._prior_gradient = objective.with_zero_effects(objective.prior.gradient(common))

    @classmethod
    def at(cls, objective: PenalisedLikelihood, theta: Array, common: Array) -> "WorkingModel":
        """The one that matches the likelihood at its origin."""
        gamma = objective.gamma(objective.with_zero_effects(common))
        local = objective.likelihood.expansion(gamma, objective.layout.extra_values(theta))
        return cls(objective, theta, common, local.score, local.information)

    @classmethod
    def about(cls, objective: PenalisedLikelihood, theta: Array, b: Array) -> "WorkingModel":
        """The one that matches the likelihood at b, whose effects need not be zero."""
        likelihood, common, gamma = objective.likelihood, objective.split(b)[0], objective.gamma(b)
        local = likelihood.expansion(gamma, objective.layout.extra_values(theta))
        from_effects = gamma - objective.gamma(objective.with_zero_effects(common))
        score = local.score + likelihood.columns.times_effects(local.information, from_effects)
        return cls(objective, theta, common, score, local.information)

    def given(self, theta: Array) -> "Conditional":
        """For a batch of values of θ."""
        penalty = Penalty(self.objective.layout, theta)
        tau = np.exp((self.theta - theta) @ self.objective.layout.dispersion_powers)
        factor = self.precision.factor(tau, penalty.precisions)
        centre = factor.solve_transposed(tau[:, None] * self.score + self._prior_gradient)
        return Conditional(self, penalty, tau, factor, centre)


@dataclass(frozen=True)
class Conditional:
    """The normal distribution of b given θ: b = origin + U⁻¹(centre + u), where u is standard normal."""

    model: WorkingModel
    penalty: Penalty
    tau: Array
    factor: SparseFactor  # U
    centre: Array

    @property
    def gain(self) -> Array:
        """What integrating over b adds to the log density at the origin."""
        return 0.5 * np.vecdot(self.centre, self.centre) - self.factor.log_determinant + self.penalty.log_volume

    def b(self, u: Array | float) -> Array:
        return self.model.origin + self.factor.solve(self.centre + u)

    def u(self, b: Array) -> Array:
        return self.factor.times(b - self.model.origin) - self.centre

    def theta_gradient(self, in_centre: Array, in_factor: Array | float, in_precisions: list[Array]) -> Array:
        """The gradient in θ of f − log det U + the penalty's log volume.

        The arguments are f's gradients in the centre, in U's entries, and in each term's precision, if it has any.
        """
        factor, model = self.factor, self.model
        in_score = factor.solve(in_centre)
        in_factor = in_factor - factor.product_gradient(self.centre, in_score) - factor.log_determinant_gradient()
        in_tau, in_penalties = model.precision.chain_rule(factor.chain_rule(in_factor))
        for total, direct in zip(in_penalties, in_precisions, strict=False):
            total += direct
        in_log_tau = self.tau * (in_tau + in_score @ model.score)
        through_tau = -np.outer(in_log_tau, model.objective.layout.dispersion_powers)
        return through_tau + self.penalty.through_precisions(in_penalties)
