"""The log posterior in NumPy, for many points at once.

A point holds the PyMC model's unconstrained variables, as `Layout` orders them. Densities include the Jacobian and
omit constants. Searches work on θ and b instead, where b has each coefficient itself, and not its z.
"""

from copy import copy
from functools import cached_property

import numpy as np

from ..classical.compiled_likelihood import CompiledLikelihood
from ..classical.likelihood import Likelihood
from ..classical.penalised import MOST_STAGE_COST, PenalisedLikelihood
from ..compute.arrays import Array, finite_or_impossible
from ..linalg.incomplete import Incomplete
from ..linalg.sparse_factor import Exact
from ..priors.student import StudentPriors
from ..terms.layout import Layout

MOST_CROSSED_EXACTLY = 800  # effects that crossed groups may link; with more, conjugate gradients are quicker


class Posterior(PenalisedLikelihood):
    """The common coefficients in b are `scaled`, on which their priors are independent.

    `prior` holds those that are fixed, and so is flat for any slope that is shrunk.
    """

    def __init__(self, likelihood: Likelihood, layout: Layout) -> None:
        common = layout.common
        to_gamma = common.from_scaled(likelihood.basis.R)
        super().__init__(likelihood, layout, to_gamma, common.prior.made_normal(layout.is_shrunk, np.inf))
        self.dim, self.cost, self.bounded = layout.dim, likelihood.cost, likelihood.family.bounded

    @property
    def most_fill(self) -> int:
        return MOST_CROSSED_EXACTLY * (MOST_CROSSED_EXACTLY // 2 + self.likelihood.columns.n_common)

    @cached_property
    def factoring(self) -> Exact | Incomplete:
        """The posterior's factors only guide searches and samplers, so they may be incomplete."""
        return self.structure.exact or self.structure.incomplete(MOST_STAGE_COST)

    @property
    def factor_cost(self) -> float:
        """Of the exact factor for one value of θ among many."""
        return self.structure.exact.plan.cost_in_a_pack if self.structure.exact else np.inf

    @cached_property
    def compiled_likelihood(self) -> CompiledLikelihood | None:
        return None if self.layout.errors else CompiledLikelihood.of(self.likelihood, self.layout.penalised)

    def with_prior(self, prior: StudentPriors) -> "Posterior":
        """The same model under other priors for the common coefficients."""
        other = copy(self)
        other.prior, other.structure, other.factoring = prior, self.structure, self.factoring
        return other

    def theta_log_prior(self, theta: Array) -> Array:
        return self.layout.theta_log_prior(theta)

    def theta_prior_gradient(self, theta: Array) -> Array:
        return self.layout.theta_prior_gradient(theta)

    def points(self, theta: Array, b: Array) -> Array:
        scaled, z = self.split(self.layout.penalty.standardised(theta, b))
        return np.hstack([scaled, theta, z])

    def theta_and_b(self, points: Array) -> tuple[Array, Array]:
        """The inverse of `points`."""
        scaled, theta, z = self.layout.split(points)
        return theta, self.layout.penalty.coefficients(theta, np.hstack([scaled, z]))

    def log_prior(self, points: Array) -> Array:
        scaled, theta, z = self.layout.split(points)
        slopes = scaled[:, self.layout.is_shrunk]
        of_standardised = -0.5 * (np.vecdot(slopes, slopes) + np.vecdot(z, z))
        return self.prior.log_density(scaled) + self.theta_log_prior(theta) + of_standardised

    def log_density(self, points: Array) -> Array:
        theta, b = self.theta_and_b(points)
        value = self.likelihood.value(self.gamma(b), self.layout.extra_values(theta))
        return finite_or_impossible(value + self.log_prior(points))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """With a learnt prior these coordinates have a funnel, so the gradient is in `coordinates/transport.py`."""
        assert not self.layout.learnt
        scaled, theta, _ = self.layout.split(points)
        value, in_scaled, in_theta = self.log_likelihood(theta, scaled)
        gradient = np.hstack([in_scaled + self.prior.gradient(scaled), in_theta + self.theta_prior_gradient(theta)])
        return finite_or_impossible(value + self.log_prior(points)), gradient
