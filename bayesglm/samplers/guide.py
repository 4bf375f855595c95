"""Partially non-centred coordinates for a model with penalised terms, which need no factorisation as θ moves.

The coefficients are made one after another, each from an approximation to its posterior given those before it: first
the terms with few levels, then the common coefficients, and then the terms with many levels. A term is taken a column
at a time, such as a group's intercepts and then its slopes.

Under the prior, a column's effects are m + λz with z standard normal. The sd λ is the column's diagonal entry of Λ(θ),
and the mean m comes from the term's earlier columns. `column_likelihood.py` gives a normal approximation to their
likelihood, as a score and an information. By Bayes' rule for normals, z then has about

    variance  v = 1 / (1 + information × λ²),
    mean      λ v (score − information × m).

The sampler's coordinate is u = (z − mean) / √v, which is about standard normal whatever θ is. So a level with much data
is in effect centred, and one with little is non-centred. The approximate likelihood is found once, at the mode of θ,
while the prior follows θ exactly. It only guides the choice of coordinates: the density is the exact posterior's times
the Jacobian, so an error in it costs only speed.

The gradient comes from the chain rule, taken through the same steps in reverse. In names, `in_x` is the gradient of the
log density with respect to x, and x holds all the coefficients in the factor's order of elimination.
"""

from typing import Any, NamedTuple

import numpy as np

from ..classical.marginal import BATCH_ENTRIES
from ..compute.arrays import Array, finite_or_impossible
from ..compute.threads import in_batches
from ..linalg.incomplete import IncompleteFactor, TermColumn
from ..terms.penalty import Penalty
from .column_likelihood import ColumnLikelihood, of_few_levels, of_many_levels
from .smoothing import StandIn

# On smaller batches of points than these, threads mostly wait for the interpreter.
THREADED_WORK = 2e7  # operations in their likelihood
THREADED_COORDINATES = 12_000
LEAST_BATCH = 4  # It gives each of two threads half of the eight chains.


class Guided:
    """The posterior as a density of points that hold θ and then u."""

    def __init__(self, stand_in: StandIn) -> None:
        posterior = stand_in.posterior
        self.dim, self.cost, self.bounded = posterior.dim, posterior.cost, posterior.bounded
        self._posterior = posterior
        self._n_theta = posterior.layout.n_theta
        self._gradient_batch = max(THREADED_COORDINATES // self.dim, LEAST_BATCH)
        self._likelihood_batch = max(int(THREADED_WORK // self.cost), LEAST_BATCH)
        self._mapping_batch = max(BATCH_ENTRIES // self.dim, 1)

        precision = posterior.incomplete_precision(stand_in.information, stand_in.origin)
        factor = precision.single_factor(stand_in.penalties)
        self._order = factor.order
        self._b_to_x = factor.ordered
        self._to_scaled = factor.whitening.common_spread.T  # In x the common coefficients are whitened.

        # The coefficients are made in the reverse of the order in which they were eliminated.
        (mean,) = factor.ordered(stand_in.mean(factor)[None])
        inverse_roots = [inverse for (inverse,) in Penalty(posterior.layout, stand_in.theta[None]).inverse_roots]
        self._few_levels = [
            of_few_levels(factor, column, inverse_roots[column.term], mean)
            for column in reversed(factor.order.dense_set)
        ]
        self._common = _CommonRegression(factor, mean)
        self._many_levels = [
            of_many_levels(factor, column, inverse_roots[column.term], mean)
            for column in reversed(factor.order.sparse_set)
        ]

    def log_density(self, points: Array) -> Array:
        return self.value_and_gradient(points)[0]

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        both = in_batches(self._value_beside_gradient, points, self._gradient_batch)
        return finite_or_impossible(both[:, 0]), both[:, 1:]

    def forward(self, points: Array) -> Array:
        """Map these points to the posterior's own, which hold the scaled common coefficients, θ and z."""
        return in_batches(self._forward, points, self._mapping_batch)

    def backward(self, points: Array) -> Array:
        """Map the posterior's own points to these."""
        return in_batches(self._backward, points, self._mapping_batch)

    def _forward(self, points: Array) -> Array:
        order, theta = self._order, points[:, : self._n_theta]
        coefficients = self._coefficients(points)
        scaled = coefficients.x[:, order.common] @ self._to_scaled
        z = coefficients.z.take(order.positions[order.n_common :], axis=1)
        return np.hstack([scaled, theta, z])

    def _backward(self, points: Array) -> Array:
        order, layout = self._order, self._posterior.layout
        scaled, theta, z = layout.split(points)
        penalty = Penalty(layout, theta)
        x = self._b_to_x(np.hstack([scaled, penalty.effects(z)]))
        z = np.hstack([np.zeros(scaled.shape), z])[:, order.places]  # in the order of x

        u = np.empty(x.shape)
        u[:, order.common] = self._common.standardised(x)
        for likelihood in self._few_levels + self._many_levels:
            where = likelihood.column.where
            conditional = _conditional(likelihood, penalty, x, z)
            u[:, where] = (likelihood.along_axes(z[:, where]) - conditional.mean) / conditional.sd
        return np.hstack([theta, u[:, order.positions]])

    def _coefficients(self, points: Array) -> "_Coefficients":
        theta = points[:, : self._n_theta]
        u = points.take(self._n_theta + self._order.places, axis=1)
        coefficients = _Coefficients(Penalty(self._posterior.layout, theta), u)
        for likelihood in self._few_levels:
            coefficients.make_column(likelihood)
        coefficients.make_common(self._common)
        for likelihood in self._many_levels:
            coefficients.make_column(likelihood)
        return coefficients

    def _value_beside_gradient(self, points: Array) -> Array:
        """Return the log density as a first column, and then its gradient, since `in_batches` joins single arrays."""
        posterior, order = self._posterior, self._order
        theta, common = points[:, : self._n_theta], slice(order.n_common)
        coefficients = self._coefficients(points)
        b = coefficients.x.take(order.positions, axis=1)
        scaled = b[:, common] @ self._to_scaled
        b[:, common] = scaled

        log_likelihood, in_b, in_theta = self._log_likelihood(theta, b)
        log_prior = posterior.prior.log_density(scaled) + posterior.theta_log_prior(theta)
        log_prior_of_z = -0.5 * np.vecdot(coefficients.z, coefficients.z)
        value = log_likelihood + log_prior + log_prior_of_z + coefficients.log_jacobian

        in_scaled = in_b[:, common] + posterior.prior.gradient(scaled)
        in_b[:, common] = in_scaled @ self._to_scaled.T
        gradient = _ChainRule(coefficients, in_x=in_b.take(order.places, axis=1))
        for likelihood in reversed(self._many_levels):
            gradient.through_column(likelihood)
        gradient.through_common(self._common)
        for likelihood in reversed(self._few_levels):
            gradient.through_column(likelihood)
        in_theta += coefficients.penalty.through_roots(gradient.in_roots) + posterior.theta_prior_gradient(theta)
        return np.column_stack([value, in_theta, gradient.in_u.take(order.positions, axis=1)])

    def _log_likelihood(self, theta: Array, b: Array) -> tuple[Array, Array, Array]:
        """Return the exact log likelihood and its gradients in b and in θ, with the points shared among threads."""
        n_theta = self._n_theta

        def of_batch(theta_and_b: Array) -> Array:
            value, in_b, in_theta = self._posterior.log_likelihood(theta_and_b[:, :n_theta], theta_and_b[:, n_theta:])
            return np.concatenate([value[:, None], in_theta, in_b], axis=1)

        joined = in_batches(of_batch, np.hstack([theta, b]), self._likelihood_batch)
        value, gradient = joined[:, 0], joined[:, 1:]
        return value, gradient[:, n_theta:], gradient[:, :n_theta]


class _CommonRegression:
    """The common coefficients' normal regression on the effects of the terms with few levels.

    It treats their prior as normal, and does not follow θ, so its Jacobian is constant.
    """

    def __init__(self, factor: IncompleteFactor, mean: Array) -> None:
        n_common = factor.order.n_common
        self.where = factor.order.common
        self.given = slice(self.where.stop, None)
        self.precision_root = factor.dense.root[:n_common, :n_common]
        self.covariance_root = factor.dense.common_spread[:n_common, :n_common].T
        self.slopes = -(factor.dense.root[:n_common, n_common:].T @ self.covariance_root)
        self.intercept = mean[self.where] - mean[self.given] @ self.slopes

    def mean(self, x: Array) -> Array:
        return self.intercept + x[:, self.given] @ self.slopes

    def standardised(self, x: Array) -> Array:
        return (x[:, self.where] - self.mean(x)) @ self.precision_root.T


class _Conditional(NamedTuple):
    """A column's prior, and the approximate posterior of its z along its likelihood's axes."""

    prior_mean: Any  # m, which is the number 0 for a term's first column
    prior_sd: Array  # λ
    mean: Array
    mean_over_prior_sd: Array  # The gradient needs it, and cannot divide by a λ that may have underflowed.
    sd: Array  # √v


def _conditional(likelihood: ColumnLikelihood, penalty: Penalty, x: Array, z: Array) -> _Conditional:
    """Combine a column's prior at θ with its approximate likelihood, given the coefficients that come before it."""
    column = likelihood.column
    root_row = penalty.roots[column.term][:, column.index]
    prior_sd = root_row[:, column.index, None]
    prior_mean = sum(root_row[:, earlier.index, None] * z[:, earlier.where] for earlier in column.earlier)

    score = likelihood.score(x)
    if column.earlier:  # The score is wanted at the prior's mean, which is otherwise zero.
        score = score - likelihood.information * likelihood.along_axes(np.asarray(prior_mean))
    variance = 1 / (1 + likelihood.information * prior_sd**2)
    mean_over_prior_sd = variance * score
    return _Conditional(prior_mean, prior_sd, prior_sd * mean_over_prior_sd, mean_over_prior_sd, np.sqrt(variance))


class _Coefficients:
    """The coefficients x and their z, as they are made from u. The common coefficients' z stays zero."""

    def __init__(self, penalty: Penalty, u: Array) -> None:
        self.penalty, self.u = penalty, u
        self.x, self.z = np.zeros(u.shape), np.zeros(u.shape)
        self.log_jacobian = np.zeros(len(u))  # log det ∂z/∂u, up to a constant
        self.conditionals: dict[TermColumn, _Conditional] = {}

    def make_column(self, likelihood: ColumnLikelihood) -> None:
        where = likelihood.column.where
        conditional = _conditional(likelihood, self.penalty, self.x, self.z)
        z = likelihood.by_level(conditional.mean + conditional.sd * self.u[:, where])
        self.z[:, where] = z
        self.x[:, where] = conditional.prior_mean + conditional.prior_sd * z
        self.log_jacobian += np.log(conditional.sd).sum(axis=1)
        self.conditionals[likelihood.column] = conditional

    def make_common(self, common: _CommonRegression) -> None:
        self.x[:, common.where] = common.mean(self.x) + self.u[:, common.where] @ common.covariance_root


class _ChainRule:
    """The log density's gradients in u and in each Λ, found by undoing the steps of `_Coefficients`, last one first.

    `in_x` starts as the gradient of the likelihood and the common coefficients' prior, and `in_z` as that of z's prior.
    Each step adds to them what the coefficients before it do through it.
    """

    def __init__(self, coefficients: _Coefficients, in_x: Array) -> None:
        self._coefficients = coefficients
        self.in_x = in_x
        self.in_z = -coefficients.z
        self.in_u = np.empty(in_x.shape)
        self.in_roots = [np.zeros(root.shape) for root in coefficients.penalty.roots]

    def through_common(self, common: _CommonRegression) -> None:
        in_common = self.in_x[:, common.where]
        self.in_u[:, common.where] = in_common @ common.covariance_root.T
        self.in_x[:, common.given] += in_common @ common.slopes.T

    def through_column(self, likelihood: ColumnLikelihood) -> None:
        column, where = likelihood.column, likelihood.column.where
        z, u = self._coefficients.z, self._coefficients.u
        conditional = self._coefficients.conditionals[column]
        prior_sd, variance = conditional.prior_sd, conditional.sd * conditional.sd
        root_row = self._coefficients.penalty.roots[column.term][:, column.index]
        in_root_row = self.in_roots[column.term][:, column.index]

        # The effects are m + λz, and z is its mean plus √v u.
        in_effects = self.in_x[:, where]
        in_z = likelihood.along_axes(self.in_z[:, where] + prior_sd * in_effects)
        self.in_u[:, where] = conditional.sd * in_z

        # λ is a factor of the effects, and of z's mean.
        with_variance_fixed = np.vecdot(in_effects, z[:, where]) + np.vecdot(in_z, conditional.mean_over_prior_sd)

        # λ also sets v, with ∂ log √v / ∂λ = −λ v × information. z's mean is proportional to v, the rest of z to √v,
        # and the log Jacobian is the sum of log √v.
        in_log_sd = in_z * (2 * conditional.mean + conditional.sd * u[:, where]) + 1
        through_variance = -prior_sd[:, 0] * ((in_log_sd * variance) @ likelihood.information)
        in_root_row[:, column.index] = with_variance_fixed + through_variance

        # z's mean is λ v times the score, which is linear in the coefficients that were given.
        in_score = prior_sd * variance * in_z
        for cross in likelihood.cross_information:
            self.in_x[:, cross.given] -= cross.chain_rule(in_score)

        # m shifts the effects and lowers the score. It is the rest of Λ's row times the earlier columns' z.
        if column.earlier:
            in_prior_mean = in_effects - likelihood.by_level(likelihood.information * in_score)
            for earlier in column.earlier:
                in_root_row[:, earlier.index] = np.vecdot(in_prior_mean, z[:, earlier.where])
                self.in_z[:, earlier.where] += root_row[:, earlier.index, None] * in_prior_mean
