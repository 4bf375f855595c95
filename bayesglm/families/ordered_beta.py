"""Proportions that may be exactly 0 or 1 (Kubinec 2023).

One linear predictor does two jobs. Against two cutpoints, as in an ordinal model, it says whether a row is 0, is
between, or is 1. And a row that is between has a beta distribution with mean μ = expit(η).

The cutpoints are given by two probabilities, at η = 0: `zero` is that of a 0, and `one` that of a 1 among the rest.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..priors import distributions as priors
from .abilities import MassAtZero
from .beta import Beta, pymc_a_and_b
from .custom_pymc import CustomDistribution
from .general import General, Summary
from .links import softplus
from .parameter import Parameter, all_in_rows

EACH_KIND = np.array([0.0]), np.array([0.5]), np.array([1.0])  # of response
LEAST_FIRST_SHARE = 0.02  # of ones, for a search to start from


def _cutpoints(aux: tuple[Array, ...]) -> tuple[Array, Array]:
    """The lower one, and the gap to the upper."""
    _, zero, one = aux
    return np.log(zero), np.log1p((1 + 1 / zero) / one)


def _is_between(y: Array) -> Array:
    return (y > 0) & (y < 1)


def _inside(y: Array) -> Array:
    """With a stand-in for each 0 and 1, where the beta's terms are not used."""
    return np.where(_is_between(y), y, 0.5)


class OrderedBeta(General, MassAtZero, built_in=True):
    name = "ordered_beta"
    links = ("logit",)
    support = "from 0 to 1 (divide a percentage by 100)"
    means = (0, 1)
    atoms = (0.0, 1.0)

    @cached_property
    def _beta(self) -> Beta:
        return Beta(self.link)

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return Parameter("shape", -1), Parameter("zero", limits=(0, 1)), Parameter("one", limits=(0, 1))

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return (y >= 0) & (y <= 1)

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> priors.Positive:
        """The three shares are then uniform on the simplex, so that y and 1 − y have the same priors."""
        of_shares = {"zero": priors.Beta(1, 2), "one": priors.Uniform(0, 1)}
        return of_shares.get(parameter.name) or self._beta.default_prior(parameter, mean, sd)

    def first_guess(self, summary: Summary) -> Array:
        odds = np.exp(summary.intercept[0])
        zero, one = summary.zeros / (1 - summary.zeros) * odds, max(summary.zeros, LEAST_FIRST_SHARE) / odds
        return np.append(np.maximum(self._beta.first_guess(summary), 1), [zero, one])

    # The likelihood.

    def _log_chance(self, y: Array, eta: Array, aux: Any) -> Array:
        """That of the response's kind: 0, between, or 1."""
        lower, gap = _cutpoints(aux)
        past_lower, past_upper = eta - lower, eta - lower - gap
        of_lower = softplus(np.where(y > 0, -past_lower, past_lower))
        of_upper = softplus(np.where(y < 1, past_upper, -past_upper))
        return _is_between(y) * np.log(-np.expm1(-gap)) - (y < 1) * of_lower - (y > 0) * of_upper

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        of_beta = self._beta.log_density(_inside(y), eta, aux[0])
        return self._log_chance(y, eta, aux) + np.where(_is_between(y), of_beta, 0)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        """The beta's costly terms are found only for its own rows."""
        y, w, rows = block.y, block.weights, _is_between(block.y)
        of_beta = self._beta.log_density(y[rows], eta[..., rows], all_in_rows(aux[0], rows))[0] @ w[rows]
        return self._log_chance(y, eta, aux)[0] @ w + of_beta

    def _chance_scores(self, y: Array, eta: Array, aux: Any) -> tuple[Array, Array, Array]:
        """Those of `_log_chance`, in the linear predictor and in the log odds of `zero` and `one`."""
        (lower, gap), (_, zero, one) = _cutpoints(aux), aux
        in_lower = (y < 1) * (expit(eta - lower) - (y > 0)) - _is_between(y) / np.expm1(gap)
        in_upper = (y > 0) * (expit(eta - lower - gap) - (y == 1)) + _is_between(y) / np.expm1(gap)
        total = zero * one + 1 + zero  # The upper cutpoint is the log of this over `one`.
        return -(in_lower + in_upper), in_lower + in_upper * (1 - 1 / total), -in_upper * (1 + zero) / total

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self._chance_scores(y, eta, aux)[0] + _is_between(y) * self._beta.score(_inside(y), eta, aux[0])

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        return _is_between(y) * self._beta.aux_score(_inside(y), eta, aux[0]), *self._chance_scores(y, eta, aux)[1:]

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        chances = self._chances(eta, aux)[:, 0]
        scores = np.array([self._chance_scores(y, eta, aux) for y in EACH_KIND])[:, :, 0]
        scores = np.insert(scores, 1, 0, axis=1)  # The kind says nothing of the shape.
        information = np.einsum("k...,ka...,kb...->ab...", chances, scores, scores)
        information[:2, :2] += chances[1] * self._beta.joint_information(eta, aux[0])
        return information

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.joint_information(eta, aux)[0, :1]

    # Predictions.

    def _chances(self, eta: Array, aux: Any) -> Array:
        """Of a 0, of being between, and of a 1, along a new first axis."""
        lower, gap = _cutpoints(aux)
        between = -np.expm1(-gap) * expit(eta - lower) * expit(lower + gap - eta)
        return np.array(np.broadcast_arrays(expit(lower - eta), between, expit(eta - lower - gap)))

    def mean(self, eta: Array, aux: Any = None) -> Array:
        _, between, one = self._chances(eta, aux)
        return one + between * expit(eta)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        (zero, between, one), mu = self._chances(eta, aux), expit(eta)
        slope = (1 - mu) * one * (1 - one) + mu * zero * (1 - zero) + between * mu * (1 - mu)
        return lambda change: slope * change

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        (zero, between, one), mu, mean = self._chances(eta, aux), expit(eta), self.mean(eta, aux)
        return zero * mean**2 + one * (1 - mean) ** 2 + between * (self._beta.variance(mu, aux[0]) + (mu - mean) ** 2)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return self.outcome_variance(self.link.link(mu), aux)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        zero, between, one = self._chances(eta, aux)
        return (y >= 0) * zero + between * self._beta.cdf(y, eta, aux[0]) + (y >= 1) * one

    def cdf_below(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        zero, between, _ = self._chances(eta, aux)
        return (y > 0) * zero + between * self._beta.cdf(y, eta, aux[0])

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        zero, _, one = self._chances(eta, aux)
        u, between = rng.random(zero.shape), self._beta.random(rng, np.broadcast_to(eta, zero.shape), aux[0])
        return np.select([u < zero, u > 1 - one], [0.0, 1.0], between)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        def logp(y: Any, eta: Any, shape: Any, zero: Any, one: Any) -> Any:
            lower, upper = pm.math.logit(zero), -pm.math.logit((1 - zero) * one)
            inside = pm.math.switch((y > 0) & (y < 1), y, 0.5)
            between = pm.math.log1mexp(lower - upper) - pm.math.log1pexp(lower - eta) - pm.math.log1pexp(eta - upper)
            between += pm.logp(pm.Beta.dist(**pymc_a_and_b(self.link, eta, shape)), inside)
            above_zero = pm.math.switch(y < 1, between, -pm.math.log1pexp(upper - eta))
            return pm.math.switch(y > 0, above_zero, -pm.math.log1pexp(eta - lower))

        def random(rng: np.random.Generator, eta: Array, *values: Array) -> Array:
            pairs = zip(self.extra_parameters, values, strict=True)
            return self.random(rng, eta, tuple(parameter.positive(value) for parameter, value in pairs))

        return CustomDistribution(logp, random, False), dict(
            zip(("eta", "shape", "zero", "one"), (eta, *aux), strict=True)
        )
