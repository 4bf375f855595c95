"""IRLS's working model: a normal likelihood that stands in for the real one, so that b given θ is normal too.

Its origin has zeros for the coefficients whose priors are learnt. In δ = b − origin, its log likelihood is
τ × (scoreᵀδ − δᵀ information δ / 2). τ is 1 at the θ where it was made, and is inversely proportional to the
dispersion. For least squares this is the real likelihood. Otherwise samplers use it only to choose their coordinates.
"""

import numpy as np

from ..compute.arrays import Array
from ..linalg.columns import Symmetric
from .penalised import PenalisedLikelihood


class WorkingModel:
    def __init__(
        self, objective: PenalisedLikelihood, theta: Array, origin: Array, score: Array, information: Symmetric
    ) -> None:
        """The score and information at the origin are in the orthonormal basis."""
        self.objective, self.theta, self.origin = objective, theta, origin
        self.score = objective.in_b(score)
        self.precision = objective.precision(information, origin)
        self.prior_gradient = objective.with_zero_effects(objective.prior.gradient(objective.split(origin)[0]))

    @classmethod
    def about(cls, objective: PenalisedLikelihood, theta: Array, b: Array) -> "WorkingModel":
        """The one that matches the likelihood at b."""
        likelihood, origin = objective.likelihood, objective.origin_for(b)
        local = likelihood.expansion(objective.gamma(b), objective.layout.extra_values(theta))
        score = local.score + likelihood.columns.times(local.information, objective.gamma(b - origin))
        return cls(objective, theta, origin, score, local.information)

    def tau(self, theta: Array) -> Array:
        return np.exp((self.theta - theta) @ self.objective.layout.dispersion_powers)

    def at_origin(self, theta: Array) -> tuple[Array, Array]:
        """The real log density of y, θ and the fixed priors' coefficients there, and its gradient in θ."""
        objective, common = self.objective, self.objective.split(self.origin)[0]
        value, _, in_extras = objective.likelihood.without_effects.value_and_scores(
            (objective.to_gamma @ common)[None], objective.layout.extra_values(theta), True
        )
        gradient = objective.in_theta(in_extras) + objective.theta_prior_gradient(theta)
        return value + objective.prior.log_density(common) + objective.theta_log_prior(theta), gradient
