"""The families that have several parameters, written with SciPy alone, for calibration and for tests.

Each takes the linear predictor under its default link, and its other parameters by name and on their own scales.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

TRIALS = 8
TWEEDIE_TERMS = 400  # enough for a mean of about 250 amounts


def inverse_link(name, eta):
    return {"zero": special.expit(eta), "power": 1 + special.expit(eta)}.get(name, np.exp(eta))


def log_density(distribution, y):
    return distribution.logpmf(y) if hasattr(distribution, "logpmf") else distribution.logpdf(y)


@dataclass(frozen=True)
class Law:
    of: Callable  # gives a SciPy distribution
    typical: dict  # a value for each parameter

    def log_density(self, y, eta, **parameters):
        return log_density(self.of(eta, **parameters), y)

    def cdf(self, y, eta, **parameters):
        return self.of(eta, **parameters).cdf(y)

    def mean(self, eta, **parameters):
        return self.of(eta, **parameters).mean()

    def draw(self, rng, eta, **parameters):
        return self.of(eta, **parameters).rvs(random_state=rng)

    def possible(self, y):
        return np.isfinite(self.log_density(y, np.zeros(len(y)), **self.typical))


class ZeroInflated(Law):
    def positive_weight(self, base, zero):
        return 1 - zero

    def log_density(self, y, eta, zero, **parameters):
        base = self.of(eta, **parameters)
        weight = self.positive_weight(base, zero)
        return np.where(y == 0, np.log(1 - weight * base.sf(0)), np.log(weight) + log_density(base, y + (y == 0)))

    def cdf(self, y, eta, zero, **parameters):
        base = self.of(eta, **parameters)
        return 1 - self.positive_weight(base, zero) * base.sf(y)

    def mean(self, eta, zero, **parameters):
        base = self.of(eta, **parameters)
        return self.positive_weight(base, zero) * base.mean()

    def draw(self, rng, eta, zero, **parameters):
        base = self.of(eta, **parameters)
        above = rng.random(len(eta)) / self.positive_weight(base, zero)
        return np.where(above < base.sf(0), base.isf(np.minimum(above, 0.999999999)), 0)


class Hurdle(ZeroInflated):
    def positive_weight(self, base, zero):
        return (1 - zero) / base.sf(0)


class Tweedie(Law):
    """A Poisson number of gamma amounts."""

    def _parts(self, eta, shape, power):
        mu = np.exp(eta)
        count = stats.poisson(shape * mu ** (2 - power) / (2 - power))
        return count, (2 - power) / (power - 1), (power - 1) * mu ** (power - 1) / shape

    def log_density(self, y, eta, **parameters):
        (count, alpha, scale), j = self._parts(eta, **parameters), np.arange(1, TWEEDIE_TERMS)[:, None]
        terms = count.logpmf(j) + stats.gamma.logpdf(y + (y == 0), j * alpha, scale=scale)
        return np.where(y == 0, count.logpmf(0), special.logsumexp(terms, axis=0))

    def cdf(self, y, eta, **parameters):
        (count, alpha, scale), j = self._parts(eta, **parameters), np.arange(1, TWEEDIE_TERMS)[:, None]
        return count.pmf(0) + np.sum(count.pmf(j) * stats.gamma.cdf(y, j * alpha, scale=scale), axis=0)

    def mean(self, eta, **parameters):
        count, alpha, scale = self._parts(eta, **parameters)
        return count.mean() * alpha * scale

    def draw(self, rng, eta, **parameters):
        count, alpha, scale = self._parts(eta, **parameters)
        return rng.gamma(count.rvs(random_state=rng) * alpha, scale)


def poisson(eta):
    return stats.poisson(np.exp(eta))


def negative_binomial(eta, shape):
    return stats.nbinom(shape, shape / (shape + np.exp(eta)))


def beta_arguments(eta, shape):
    return shape * special.expit(eta), shape * special.expit(-eta)


LAWS = {
    "gaussian": Law(lambda eta, sigma: stats.norm(eta, sigma), {"sigma": 0.7}),
    "negative_binomial": Law(negative_binomial, {"shape": 1.5}),
    "student_t": Law(lambda eta, sigma, nu: stats.t(nu, eta, sigma), {"nu": 4, "sigma": 0.7}),
    "beta": Law(lambda eta, shape: stats.beta(*beta_arguments(eta, shape)), {"shape": 12}),
    "beta_binomial": Law(lambda eta, shape: stats.betabinom(TRIALS, *beta_arguments(eta, shape)), {"shape": 3}),
    "weibull": Law(lambda eta, shape: stats.weibull_min(shape, scale=np.exp(eta)), {"shape": 1.6}),
    "tweedie": Tweedie(None, {"power": 1.4, "shape": 0.7}),
    "zero_inflated_poisson": ZeroInflated(poisson, {"zero": 0.3}),
    "zero_inflated_negative_binomial": ZeroInflated(negative_binomial, {"shape": 4, "zero": 0.3}),
    "hurdle_poisson": Hurdle(poisson, {"zero": 0.3}),
    "hurdle_negative_binomial": Hurdle(negative_binomial, {"shape": 2, "zero": 0.3}),
    "hurdle_gamma": Hurdle(lambda eta, shape: stats.gamma(shape, scale=np.exp(eta) / shape), {"shape": 2, "zero": 0.3}),
    "hurdle_lognormal": Hurdle(lambda eta, sigma: stats.lognorm(sigma, scale=np.exp(eta)), {"sigma": 0.7, "zero": 0.3}),
}
