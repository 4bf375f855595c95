"""The penalised log likelihood, log p(y | b, θ) + log p(b | θ), and its maximum over b by penalised IRLS.

b is all the coefficients: the common ones, and then the penalised terms' effects. As it stands here, with no prior
on the common coefficients or on θ, it is the objective of the classical fit. The posterior is this with priors.
"""

from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..compute.caches import PickledWithoutCaches
from ..errors import InputError
from ..linalg.columns import Symmetric
from ..linalg.factor import DenseFactor, Factor
from ..linalg.incomplete import IncompletePrecision, Order
from ..linalg.plan import Plan, plan_for
from ..linalg.precision import Precision, common_whitening
from ..priors.student import StudentPriors
from ..terms.layout import Layout
from ..terms.penalty import Penalty
from .likelihood import LOG_STEP, Likelihood
from .newton import PRECISE, Optimum, Quadratic, maximise

MOST_CROSSED = 4000  # coefficients in the dense corner, beside the common ones; one factor then takes a second

type AnyPrecision = Precision | IncompletePrecision


class PenalisedLikelihood(PickledWithoutCaches):
    def __init__(self, likelihood: Likelihood, layout: Layout, to_gamma: Array, prior: StudentPriors) -> None:
        """`to_gamma` takes b's common coefficients to the orthonormal basis, and `prior` is theirs."""
        self.likelihood, self.layout, self.to_gamma, self.prior = likelihood, layout, to_gamma, prior
        self.n_common = to_gamma.shape[1]
        self.size = self.n_common + layout.n_effects

    @classmethod
    def classical(cls, likelihood: Likelihood, layout: Layout) -> "PenalisedLikelihood":
        """With flat priors, in the orthonormal basis, which leaves out the aliased columns."""
        size = likelihood.columns.n_common
        return PenalisedLikelihood(likelihood, layout, np.eye(size), StudentPriors.none(size))

    def theta_log_prior(self, theta: Array) -> Array:
        return np.zeros(len(theta))

    def theta_prior_gradient(self, theta: Array) -> Array:
        return np.zeros(theta.shape)

    @property
    def conjugate(self) -> bool:
        """Whether b is exactly normal given θ."""
        return self.likelihood.family.least_squares and not self.prior.heavy.any()

    @cached_property
    def plan(self) -> Plan:
        return plan_for(self.likelihood.columns, self.n_common)

    @cached_property
    def order(self) -> Order:
        return Order(self.likelihood.columns, self.n_common)

    @property
    def too_crossed(self) -> bool:
        """Whether an exact factor is out of reach."""
        return len(self.plan.dense) - self.n_common > MOST_CROSSED

    @property
    def factors_exactly(self) -> bool:
        """A classical estimate is an answer in itself, so it needs the exact determinant."""
        return True

    def split(self, b: Array) -> tuple[Array, Array]:
        """The common coefficients and the effects."""
        return b[..., : self.n_common], b[..., self.n_common :]

    def with_zero_effects(self, common: Array) -> Array:
        return np.append(common, np.zeros(self.layout.n_effects))

    def gamma(self, b: Array) -> Array:
        """The coefficients as the likelihood takes them."""
        common, effects = self.split(b)
        return np.concatenate([common @ self.to_gamma.T, effects], axis=-1)

    def in_b(self, in_gamma: Array) -> Array:
        """A gradient in b, from one in `gamma`."""
        rank = len(self.to_gamma)
        return np.concatenate([in_gamma[..., :rank] @ self.to_gamma, in_gamma[..., rank:]], axis=-1)

    def in_theta(self, in_extras: Array) -> Array:
        """A gradient in θ, from one in the logs of the extra parameters."""
        gradient = np.zeros((len(in_extras), self.layout.n_theta))
        gradient[:, : len(self.layout.unknown_extras)] = in_extras[:, self.layout.unknown_extras]
        return gradient

    def log_likelihood(self, theta: Array, b: Array) -> tuple[Array, Array, Array]:
        """At a batch of points: the value, and its gradients in b and in θ."""
        extras, unknown = self.layout.extra_values(theta), len(self.layout.unknown_extras) > 0
        value, in_gamma, in_extras = self.likelihood.value_and_scores(self.gamma(b), extras, unknown)
        return value, self.in_b(in_gamma), self.in_theta(in_extras)

    def response_to_extras(self, theta: Array, b: Array, factor: Factor) -> Array:
        """How b's maximum moves for a unit of each extra parameter's element of θ. `factor` is that at the maximum."""
        steps = LOG_STEP * np.eye(len(self.layout.unknown_extras), len(theta))
        above, below = (self.log_likelihood(theta + side * steps, np.tile(b, (len(steps), 1)))[1] for side in (1, -1))
        return factor.inverse_times((above - below) / (2 * LOG_STEP))

    @property
    def moves_with_extras(self) -> bool:
        """In an exponential family the extra parameters are orthogonal to the mean, so b hardly depends on them."""
        return not self.likelihood.family.exponential and len(self.layout.unknown_extras) > 0

    def log_prior_of_b(self, penalty: Penalty, b: Array) -> tuple[Array, Array]:
        """log p(b | θ) and its gradient in b, at a batch of points."""
        common, effects = self.split(b)
        value, in_effects = penalty.log_density_and_gradient(effects)
        return value + self.prior.log_density(common), np.hstack([self.prior.gradient(common), in_effects])

    def exact_precision(self, information: Symmetric, b: Array) -> Precision:
        plan = self.plan
        if self.too_crossed:
            crossed = ", ".join(self.layout.penalised[term].name for term in plan.crossed)
            raise InputError(
                f"Beside the largest group, the model has {len(plan.dense):,} coefficients ({crossed}), and the "
                f"classical fit's limit is {MOST_CROSSED:,}. fit() has no such limit."
            )
        return Precision(plan, *self._parts_of_precision(information, b))

    def incomplete_precision(self, information: Symmetric, b: Array) -> IncompletePrecision:
        return IncompletePrecision(self.order, *self._parts_of_precision(information, b))

    def precision(self, information: Symmetric, b: Array) -> AnyPrecision:
        return (self.exact_precision if self.factors_exactly else self.incomplete_precision)(information, b)

    def _parts_of_precision(self, information: Symmetric, b: Array) -> tuple[Symmetric, Array, Array, DenseFactor]:
        """A Student prior counts as the normal one that has its gradient at b."""
        penalty = self.prior.precision(self.split(b)[0])
        return information, self.to_gamma, penalty, common_whitening(information, self.to_gamma, penalty)

    def expand(self, theta: Array, b: Array, barrier: float = 0.0) -> tuple[Quadratic[Factor], AnyPrecision]:
        """One pass of penalised IRLS."""
        penalty = Penalty(self.layout, theta[None])
        local = self.likelihood.expansion(self.gamma(b), self.layout.extra_values(theta), barrier=barrier)
        (log_prior,), (prior_gradient,) = self.log_prior_of_b(penalty, b[None])
        precision = self.precision(local.information, b)
        factor = precision.single_factor(penalty.precisions)
        return Quadratic(local.value + log_prior, self.in_b(local.score) + prior_gradient, factor), precision

    def conditional_mode(
        self, theta: Array, start: Array, tolerance: float = PRECISE, barrier: float = 0.0
    ) -> Optimum[Factor]:
        """The maximum over b, with θ held."""
        return maximise(lambda b: self.expand(theta, b, barrier)[0], start, tolerance)
