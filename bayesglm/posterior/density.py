"""The log posterior in NumPy, for many points at once.

A point holds the PyMC model's unconstrained variables, as `Layout` orders them. Densities include the Jacobian and
omit constants. Searches work on θ and b instead, where b has each effect itself in place of its z.
"""

from copy import copy

import numpy as np

from ..classical.likelihood import Likelihood
from ..classical.penalised import PenalisedLikelihood
from ..compute.arrays import Array, finite_or_impossible
from ..priors.student import StudentPriors
from ..terms.layout import Layout
from ..terms.penalty import Penalty

MOST_CROSSED_EXACTLY = 300  # effects in an exact factor's dense corner; with more, an incomplete one is quicker


class Posterior(PenalisedLikelihood):
    """The common coefficients in b are `scaled`, on which their priors are independent."""

    def __init__(self, likelihood: Likelihood, layout: Layout) -> None:
        common = layout.common
        to_gamma = common.from_scaled(likelihood.basis.R)
        super().__init__(likelihood, layout, to_gamma, common.prior)
        self.dim, self.cost, self.bounded = layout.dim, likelihood.cost, likelihood.family.bounded

    @property
    def factors_exactly(self) -> bool:
        """The posterior's factors only guide searches and samplers, so they may be incomplete."""
        of_smooths = sum(term.width for term in self.likelihood.columns.terms if term.levels == 1)
        return len(self.plan.dense) - self.n_common - of_smooths <= MOST_CROSSED_EXACTLY

    def with_prior(self, prior: StudentPriors) -> "Posterior":
        """The same model under other priors for the common coefficients."""
        other = copy(self)
        other.prior = prior
        return other

    def theta_log_prior(self, theta: Array) -> Array:
        return self.layout.theta_log_prior(theta)

    def theta_prior_gradient(self, theta: Array) -> Array:
        return self.layout.theta_prior_gradient(theta)

    def points(self, theta: Array, b: Array) -> Array:
        scaled, effects = self.split(b)
        return np.hstack([scaled, theta, Penalty(self.layout, theta).standardised(effects)])

    def theta_and_b(self, points: Array) -> tuple[Array, Array]:
        """The inverse of `points`."""
        scaled, theta, z = self.layout.split(points)
        return theta, np.hstack([scaled, Penalty(self.layout, theta).effects(z)])

    def log_prior(self, points: Array) -> Array:
        scaled, theta, z = self.layout.split(points)
        return self.prior.log_density(scaled) + self.theta_log_prior(theta) - 0.5 * np.vecdot(z, z)

    def log_density(self, points: Array) -> Array:
        theta, b = self.theta_and_b(points)
        value = self.likelihood.value(self.gamma(b), self.layout.extra_values(theta))
        return finite_or_impossible(value + self.log_prior(points))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        scaled, theta, z = self.layout.split(points)
        penalty = Penalty(self.layout, theta)
        value, in_b, in_theta = self.log_likelihood(theta, np.hstack([scaled, penalty.effects(z)]))
        in_scaled, in_effects = self.split(in_b)
        in_theta += self.theta_prior_gradient(theta) + penalty.through_roots(penalty.cross_products(in_effects, z))
        in_z = penalty.each_level([root.mT for root in penalty.roots], in_effects) - z
        gradient = np.hstack([in_scaled + self.prior.gradient(scaled), in_theta, in_z])
        return finite_or_impossible(value + self.log_prior(points)), gradient
