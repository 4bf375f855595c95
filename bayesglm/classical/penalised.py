"""The penalised log likelihood, log p(y | b, θ) + log p(b | θ), and its maximum over b by penalised IRLS.

b is all the coefficients: the common ones, and then the penalised terms' effects. As it stands here, with no prior
on the common coefficients or on θ, it is the objective of the classical fit. The posterior is this with priors.
"""

from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..compute.caches import PickledWithoutCaches
from ..compute.limits import free_memory
from ..errors import InputError
from ..linalg.columns import Symmetric
from ..linalg.common_basis import CommonColumns
from ..linalg.factor import Factor
from ..linalg.incomplete import Incomplete
from ..linalg.precision import Precision, Structure
from ..linalg.sparse_factor import Exact
from ..priors.student import StudentPriors
from ..terms.layout import Layout
from ..terms.normal import Weights
from .likelihood import LOG_STEP, Likelihood
from .newton import PRECISE, Optimum, Quadratic, maximise

ENTRY_BYTES = 100  # for each entry of an exact factor, with its indices, its inverse and their temporaries
MOST_STAGE_COST = 1e8  # of terms that an incomplete factor takes together


class PenalisedLikelihood(PickledWithoutCaches):
    def __init__(self, likelihood: Likelihood, layout: Layout, to_gamma: Array, prior: StudentPriors) -> None:
        """`to_gamma` takes b's common coefficients to the orthonormal basis, and `prior` is theirs."""
        self.likelihood, self.layout, self.to_gamma, self.prior = likelihood, layout, to_gamma, prior
        self.n_common = to_gamma.shape[1]
        self.size = self.n_common + layout.n_effects
        self.penalty = layout.penalty if self.n_common == layout.n_common else layout.penalty_after(self.n_common)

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

    @property
    def most_fill(self) -> int:
        """The entries that crossed groups may add to an exact factor."""
        return int(free_memory() // ENTRY_BYTES)

    @cached_property
    def structure(self) -> Structure:
        common = CommonColumns(self.to_gamma, self.layout.ridge_places, self.layout.local_places)
        most_fill = self.most_fill + len(common.active) ** 2 // 2
        return Structure(self.likelihood.columns, common, self.penalty.penalties, most_fill)

    @cached_property
    def factoring(self) -> Exact | Incomplete:
        return exact_factoring(self.structure)

    def split(self, b: Array) -> tuple[Array, Array]:
        """The common coefficients and the effects."""
        return b[..., : self.n_common], b[..., self.n_common :]

    def with_zero_effects(self, common: Array) -> Array:
        return np.append(common, np.zeros(self.layout.n_effects))

    def origin_for(self, b: Array) -> Array:
        """b with zeros for the coefficients whose priors are learnt."""
        return np.where(self.penalty.is_covered, 0, b)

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

    def log_prior_of_b(self, theta: Array, b: Array) -> tuple[Array, Array]:
        """log p(b | θ) and its gradient in b, at a batch of points."""
        return self._log_prior_of_b(self.penalty.weights(theta), b)

    def _log_prior_of_b(self, weights: Weights, b: Array) -> tuple[Array, Array]:
        common, gradient = self.split(b)[0], -self.penalty.times(weights.values, b)
        value = weights.log_volume + np.vecdot(b, gradient) / 2 + self.prior.log_density(common)
        gradient[:, : self.n_common] += self.prior.gradient(common)
        return value, gradient

    def precision(self, information: Symmetric, b: Array) -> Precision:
        """A Student prior counts as the normal one that has its gradient at b."""
        fixed = self.prior.precision(self.split(b)[0])
        whitening = self.structure.common.whitening(information.common, fixed)
        return Precision(self.structure, self.factoring, information, fixed, whitening)

    def covariance(self, theta: Array, b: Array, information: Symmetric) -> Symmetric:
        """That of the coefficients given θ, wherever two of them share a row, if the rows gave this information."""
        return self.precision(information, b).inverted(self.penalty.weights(theta).values)[1]

    def expand(self, theta: Array, b: Array, barrier: float = 0.0) -> tuple[Quadratic[Factor], Precision]:
        """One pass of penalised IRLS."""
        weights = self.penalty.weights(theta[None])
        local = self.likelihood.expansion(self.gamma(b), self.layout.extra_values(theta), barrier=barrier)
        (log_prior,), (prior_gradient,) = self._log_prior_of_b(weights, b[None])
        precision = self.precision(local.information, b)
        factor = precision.quickest_factor(weights.values[0])
        return Quadratic(local.value + log_prior, self.in_b(local.score) + prior_gradient, factor), precision

    def conditional_mode(
        self, theta: Array, start: Array, tolerance: float = PRECISE, barrier: float = 0.0
    ) -> Optimum[Factor]:
        """The maximum over b, with θ held."""
        return maximise(lambda b: self.expand(theta, b, barrier)[0], start, tolerance)


def exact_factoring(structure: Structure) -> Exact:
    """A classical estimate is an answer in itself, so it needs the exact determinant."""
    if structure.exact is None:
        raise InputError(
            "The crossed groups are too large for the classical fit, whose factor would not fit in memory. fit() has "
            "no such limit."
        )
    return structure.exact
