"""Another family, the base, with more zeros than it would give. `zero` is a probability, which methods take as odds.

Under zero inflation a row is a structural zero with probability `zero`, and otherwise comes from the base, which may
give a zero too (Lambert 1992). Under a hurdle `zero` is all of P(y = 0), and the other rows come from the base given
that they are positive (Mullahy 1986). Either way the linear predictor is the base's.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..priors.distributions import Positive, Uniform
from .abilities import CountFromZero, MassAtZero
from .custom_pymc import CustomDistribution
from .distribution import UNDERFLOW, diagonal
from .gamma import Gamma
from .general import General, Summary
from .links import softplus
from .lognormal import LogNormal
from .negative_binomial import NegativeBinomial
from .parameter import Parameter, in_rows, is_constant
from .poisson import Poisson

ZERO = np.zeros(1)  # as the response of every row
LEAST_FIRST_SHARE = 0.02  # of structural zeros, for a search to start from


class ExtraZeros(General, MassAtZero, built_in=True):
    """The base's parameters come first, and `zero` last."""

    base_class: ClassVar[type[General]]
    links: ClassVar[tuple[str, ...]] = ("log",)
    support: ClassVar[str] = Poisson.support
    means: ClassVar[tuple[float, float]] = (0, np.inf)
    discrete: ClassVar[bool] = True
    least_tail = UNDERFLOW

    @cached_property
    def base(self) -> General:
        return self.base_class(self.link)

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return (y == 0) | self.base.in_support(y)

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        return Uniform(0, 1) if parameter.name == "zero" else self.base.default_prior(parameter, mean, sd)

    def _split(self, aux: Any) -> tuple[Any, Any]:
        """The base's `aux`, and the odds of `zero`."""
        return (aux[0], aux[1]) if isinstance(aux, tuple) else (np.ones(1), aux)

    def _base_scores(self, y: Array, eta: Array, aux: Any) -> tuple[Array, ...]:
        return self.base.parameter_scores(y, eta, aux) if self.base.extra_parameters else ()

    def _base_log_zero(self, eta: Array, aux: Any) -> Array:
        """The log of the base's own probability of a zero."""
        if isinstance(self.base, CountFromZero):
            return self.base.log_zero(eta, aux)
        return np.full(eta.shape, -np.inf)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        """The zeros and the other rows are summed apart, so that each pays only for its own formula."""
        (base_aux, odds), zeros, w = self._split(aux), block.y == 0, block.weights
        total = -np.log1p(odds) @ (w.sum(keepdims=True) if is_constant(odds) else w)
        of_zeros = self._log_odds_of_zeros(eta[..., zeros], in_rows(base_aux, zeros), in_rows(odds, zeros))
        total += np.sum(of_zeros * w[zeros], axis=-1).ravel()
        return total + self._of_positive_rows(block[~zeros], eta[..., ~zeros], in_rows(base_aux, ~zeros))

    @abstractmethod
    def _log_odds_of_zeros(self, eta: Array, aux: Any, odds: Array) -> Array:
        """The log of P(y = 0) / (1 − zero)."""

    def _of_positive_rows(self, block: Block, eta: Array, aux: Any) -> Array:
        """Their log likelihood, but for the factor 1 − zero of each."""
        if is_constant(aux):
            return self.base.log_likelihood(block, eta, aux)
        return self.base.log_density(block.y, eta, aux)[0] @ block.weights

    def _with_other_parameters(self, eta: Array, aux: Any, of_mean: Array, of_zero: Array, cross: Any) -> Array:
        """The joint information, from that of the linear predictor and `zero`. The base's parameter stands apart."""
        base_aux, odds = self._split(aux)
        of_base = self.base.joint_information(eta, base_aux)
        matrix = diagonal(of_mean, *(of_base[j, j] / (1 + odds) for j in range(1, len(of_base))), of_zero)
        matrix[0, -1] = matrix[-1, 0] = cross
        return matrix

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.joint_information(eta, aux)[0, :1]

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return self.base.variance(mu, self._split(aux)[0])

    @abstractmethod
    def _positive_weight(self, eta: Array, aux: Any) -> Array:
        """The density of any positive response, over the base's."""

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return self._positive_weight(eta, aux) * self.base.mean(eta, self._split(aux)[0])

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        base_aux, weight = self._split(aux)[0], self._positive_weight(eta, aux)
        return weight * (self.base.outcome_variance(eta, base_aux) + (1 - weight) * self.base.mean(eta, base_aux) ** 2)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        above = self._positive_weight(eta, aux) * (1 - self.base.cdf(y, eta, self._split(aux)[0]))
        return np.where(y < 0, 0, np.maximum(1 - above, 0))

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        of_base = self.base.log_tails(y, eta, self._split(aux)[0])[1]
        above = np.where(y < 0, 0, np.minimum(np.log(self._positive_weight(eta, aux)) + of_base, 0))
        return np.log(-np.expm1(above)), above

    def cdf_below(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.where(y > 0, super().cdf_below(y, eta, aux), 0)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        base_aux, odds = self._split(aux)
        y = self._random_from_base(rng, eta, base_aux)
        return np.where(rng.random(y.shape) < odds / (1 + odds), 0.0, y)

    def _random_from_base(self, rng: np.random.Generator, eta: Array, aux: Any) -> Array:
        return self.base.random(rng, eta, aux)

    @abstractmethod
    def _pymc_log_density(self, y: Any, zero: Any, of_base: Callable[[Any], Any]) -> Any: ...

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        def logp(y: Any, eta: Any, *values: Any) -> Any:
            distribution, arguments = self.base.pymc(eta, values[0], None)
            return self._pymc_log_density(y, values[-1], lambda y: pm.logp(distribution.dist(**arguments), y))

        def random(rng: np.random.Generator, eta: Array, *values: Array) -> Array:
            positive = tuple(p.positive(value) for p, value in zip(self.extra_parameters, values, strict=True))
            return self.random(rng, eta, positive if len(positive) > 1 else positive[0])

        values = zip(self.extra_parameters, aux if isinstance(aux, tuple) else [aux], strict=True)
        return CustomDistribution(logp, random, self.discrete), {"eta": eta} | {p.name: value for p, value in values}


class ZeroInflated(ExtraZeros, built_in=True):
    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return *self.base.extra_parameters, Parameter("zero", limits=(0, 1), levels_off=True)

    def first_guess(self, summary: Summary) -> Array:
        share = max(summary.zeros / 2, LEAST_FIRST_SHARE)
        return np.append(self.base.first_guess(summary), share / (1 - share))

    def _positive_weight(self, eta: Array, aux: Any) -> Array:
        return 1 / (1 + self._split(aux)[1])

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        base_aux, odds = self._split(aux)
        values, log_odds = self.base.log_density(y, eta, base_aux), np.log(odds)
        return np.where(y == 0, log_odds + softplus(values - log_odds), values) - np.log1p(odds)

    def _log_odds_of_zeros(self, eta: Array, aux: Any, odds: Array) -> Array:
        return np.log(odds + np.exp(self._base_log_zero(eta, aux)))

    def _from_base(self, y: Array, eta: Array, aux: Any) -> Array:
        """The probability that a row came from the base, given its response."""
        base_aux, odds = self._split(aux)
        return np.where(y == 0, expit(self._base_log_zero(eta, base_aux) - np.log(odds)), 1)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self._from_base(y, eta, aux) * self.base.score(y, eta, self._split(aux)[0])

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        (base_aux, odds), from_base = self._split(aux), self._from_base(y, eta, aux)
        return *(from_base * score for score in self._base_scores(y, eta, base_aux)), 1 / (1 + odds) - from_base

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """What it would be if the source of each zero were known, less what is lost because it is not."""
        base_aux, odds = self._split(aux)
        lost, score = odds / (1 + odds) * self._from_base(ZERO, eta, aux), self.base.score(ZERO, eta, base_aux)
        of_mean = self.base.information(eta, base_aux) / (1 + odds) - lost * score * score
        return self._with_other_parameters(eta, aux, of_mean, odds / (1 + odds) ** 2 - lost, (lost * score)[0])

    def _pymc_log_density(self, y: Any, zero: Any, of_base: Callable[[Any], Any]) -> Any:
        import pymc as pm

        from_base = pm.math.log(1 - zero) + of_base(y)
        return pm.math.switch(pm.math.eq(y, 0), pm.math.logaddexp(pm.math.log(zero), from_base), from_base)


class Hurdle(ExtraZeros, built_in=True):
    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return *self.base.extra_parameters, Parameter("zero", limits=(0, 1))

    def informs_mean(self, y: Array) -> Array:
        return y > 0

    def working(self, y: Array) -> Array:
        return self.base.working(y)

    def first_guess(self, summary: Summary) -> Array:
        return np.append(self.base.first_guess(summary), summary.zeros / (1 - summary.zeros))

    def _positive_weight(self, eta: Array, aux: Any) -> Array:
        base_aux, odds = self._split(aux)
        return -1 / ((1 + odds) * np.expm1(self._base_log_zero(eta, base_aux)))

    def _odds_of_base_zero(self, eta: Array, aux: Any) -> Array:
        return 1 / np.expm1(-self._base_log_zero(eta, aux))

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        base_aux, odds = self._split(aux)
        values = self.base.log_density(np.where(y > 0, y, 1), eta, base_aux)
        if self.discrete:
            values -= np.log(-np.expm1(self._base_log_zero(eta, base_aux)))
        return np.where(y > 0, values, np.log(odds)) - np.log1p(odds)

    def _log_odds_of_zeros(self, eta: Array, aux: Any, odds: Array) -> Array:
        return np.log(odds)

    def _of_positive_rows(self, block: Block, eta: Array, aux: Any) -> Array:
        log_positive = np.log(-np.expm1(self._base_log_zero(eta, aux)))[0] @ block.weights if self.discrete else 0
        return super()._of_positive_rows(block, eta, aux) - log_positive

    def _truncated(self, scores: Callable[[Array], Any], y: Array, eta: Array, aux: Any) -> Array:
        """The base's scores, given that its response is positive. A zero says nothing of the base."""
        values = np.asarray(scores(np.where(y > 0, y, 1)))
        if self.discrete:
            values = values + self._odds_of_base_zero(eta, aux) * np.asarray(scores(ZERO))
        return np.where(y > 0, values, 0)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        base_aux = self._split(aux)[0]
        return self._truncated(lambda y: self.base.score(y, eta, base_aux), y, eta, base_aux)

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        base_aux, odds = self._split(aux)
        of_zero = np.where(y > 0, -odds, 1) / (1 + odds) + np.zeros(eta.shape)
        if not self.base.extra_parameters:
            return (of_zero,)
        return *self._truncated(lambda y: self._base_scores(y, eta, base_aux), y, eta, base_aux), of_zero

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        base_aux, odds = self._split(aux)
        of_mean = self.base.information(eta, base_aux)
        if self.discrete:  # the variance of the base's score among positive responses
            base_odds, score = self._odds_of_base_zero(eta, base_aux), self.base.score(ZERO, eta, base_aux)
            of_mean = np.maximum((1 + base_odds) * (of_mean - base_odds * score * score), 0)
        return self._with_other_parameters(eta, aux, of_mean / (1 + odds), odds / (1 + odds) ** 2, 0)

    def _random_from_base(self, rng: np.random.Generator, eta: Array, aux: Any) -> Array:
        if isinstance(self.base, CountFromZero):
            return self.base.random_positive(rng, eta, aux)
        return self.base.random(rng, eta, aux)

    def _pymc_log_density(self, y: Any, zero: Any, of_base: Callable[[Any], Any]) -> Any:
        import pymc as pm

        positive = pm.math.log(1 - zero) + of_base(pm.math.switch(y > 0, y, 1))
        if self.discrete:
            positive -= pm.math.log1mexp(of_base(pm.math.zeros_like(y)))
        return pm.math.switch(y > 0, positive, pm.math.log(zero))


class ZeroInflatedPoisson(ZeroInflated, built_in=True):
    name = "zero_inflated_poisson"
    base_class = Poisson


class ZeroInflatedNegativeBinomial(ZeroInflated, built_in=True):
    name = "zero_inflated_negative_binomial"
    base_class = NegativeBinomial


class HurdlePoisson(Hurdle, built_in=True):
    name = "hurdle_poisson"
    base_class = Poisson


class HurdleNegativeBinomial(Hurdle, built_in=True):
    name = "hurdle_negative_binomial"
    base_class = NegativeBinomial


class HurdleGamma(Hurdle, built_in=True):
    name = "hurdle_gamma"
    base_class = Gamma
    support = "0 or more"
    discrete = False


class HurdleLogNormal(Hurdle, built_in=True):
    name = "hurdle_lognormal"
    base_class = LogNormal
    links = ("identity",)
    support = "0 or more"
    means = (-np.inf, np.inf)
    discrete = False
