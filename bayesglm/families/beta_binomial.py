"""Overdispersed successes out of known trials: each row's chance of success is itself drawn from a beta."""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from .beta import pymc_a_and_b, shares
from .binomial import Binomial
from .distribution import diagonal
from .general import General, Summary
from .parameter import Parameter
from .special import by_count, log_rising, log_rising_slope

FIRST_SHAPE = 10.0


class BetaBinomial(General, built_in=True):
    """The chance is Beta(μ × shape, (1 − μ) × shape). As the shape grows, this tends to the binomial."""

    name = "beta_binomial"
    links = ("logit", "probit", "cloglog")
    support = Binomial.support
    means = (0, 1)
    discrete = True
    has_trials = True

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("shape", levels_off=True),)

    @property
    def _binomial(self) -> Binomial:
        return Binomial(self.link)

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return self._binomial.in_support(y, trials)

    def first_guess(self, summary: Summary) -> Array:
        return np.array([FIRST_SHAPE])

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The binomial's, with each power of a probability corrected to a rising factorial."""
        mu, rest = shares(self.link, eta)
        correction = log_rising(y, mu * aux) + log_rising(trials - y, rest * aux) - by_count(log_rising, trials, aux)
        return self._binomial.log_density(y, eta, aux, trials) + correction

    def _slopes(self, y: Array, eta: Array, aux: Any, trials: Any) -> tuple[Array, Array]:
        mu, rest = shares(self.link, eta)
        return log_rising_slope(y, mu * aux), log_rising_slope(trials - y, rest * aux)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        (of_successes, of_failures), (success, failure) = self._slopes(y, eta, aux, trials), self.link.hazards(eta)
        return (y + of_successes) * success - (trials - y + of_failures) * failure

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        return np.add(*self._slopes(y, eta, aux, trials)) - by_count(log_rising_slope, trials, aux)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """That of quasi-likelihood, which is a little less than the true one."""
        return self._binomial.information(eta, aux, trials) * (1 + aux) / (trials + aux)

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """The shape's is that of a normal variable with the same variance."""
        slope_of_log_variance = aux * (1 - trials) / ((trials + aux) * (1 + aux))
        return diagonal(self.information(eta, aux, trials), slope_of_log_variance**2 / 2)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu * (1 - mu)

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return super().outcome_variance(eta, aux, trials) * (trials + aux) / (1 + aux)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """A sum from zero, in which each probability follows from the one before it."""
        mu, rest = shares(self.link, eta)
        a, b = mu * aux, rest * aux
        log_term, total = self.log_density(np.zeros(()), eta, aux, trials), np.zeros(np.broadcast(y, a).shape)
        for k in range(int(np.max(np.minimum(y, trials), initial=-1)) + 1):
            total += np.where(k <= np.minimum(y, trials), np.exp(log_term), 0)
            failures = np.maximum(trials - k, 1)
            log_term = log_term + np.log(failures / (k + 1) * (k + a) / (failures - 1 + b))
        return np.minimum(total, 1)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        chance = rng.beta(*np.maximum([share * aux for share in shares(self.link, eta)], np.finfo(float).tiny))
        return np.asarray(rng.binomial(np.asarray(trials, np.int64), chance))

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.BetaBinomial, {"n": trials} | pymc_a_and_b(self.link, eta, aux)
