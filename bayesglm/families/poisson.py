"""Counts whose variance equals their mean."""

from typing import Any

import numpy as np
from scipy.special import gammaln, pdtr, xlogy

from ..compute.arrays import Array
from ..compute.blocks import Block
from .abilities import CountFromZero
from .curves import Exponential, Power
from .distribution import UNDERFLOW, is_count, log_both
from .exponential import LARGE_TOTAL, Family, Parts
from .special import gamma_tails
from .taylor import Kernel, Subsamplable, Terms, kernel_from

# y log μ − μ, under each link
TAYLOR_TERMS: dict[str, Terms] = {
    "log": lambda y, m: [(-1, Exponential(1))],
    "identity": lambda y, m: [(y, Power(0))],
    "sqrt": lambda y, m: [(2 * y, Power(0)), (-2, Power(2))],
}


class Poisson(Family, CountFromZero, Subsamplable, built_in=True):
    """η = log μ, T = y and a = e^η."""

    name = "poisson"
    links = ("log", "identity", "sqrt")
    concave_links = links
    support = "whole numbers, 0 or more (for a rate, model the count with offset(log(exposure)))"
    means = (0, np.inf)
    discrete = True
    least_tail = UNDERFLOW
    overdispersion_remedy = "Use family='negative_binomial'."

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return (np.log(mu),)

    def statistic(self, y: Array) -> Parts:
        return (y,)

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return np.exp(natural[0])

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return -gammaln(y + 1)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return is_count(y)

    @property
    def _canonical(self) -> bool:
        return self.link.standard == "log"

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.exponential_form(y, (eta,) if self._canonical else self.natural(self.link.inverse(eta)))

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        if self._canonical and block.y.sum() < LARGE_TOTAL:
            return eta[0] @ (block.weights * block.y) - np.exp(eta[0]) @ block.weights
        return -0.5 * self.deviance(block.y, eta)[0] @ block.weights

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return y - np.exp(eta) if self._canonical else super().score(y, eta)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.exp(eta) if self._canonical else super().information(eta)

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        mu = self.link.inverse(eta)
        # log1p keeps the digits of y log(y/μ) when both are huge. Far apart, μ may have underflowed while eta has not.
        with np.errstate(divide="ignore", invalid="ignore"):
            excess = np.where(y > 0, (y - mu) / mu, 0)
            y_log_mu = y * eta if self._canonical else xlogy(y, mu)
            log_ratio = np.where(np.abs(excess) < 0.5, y * np.log1p(excess), xlogy(y, y) - y_log_mu)
        return 2 * (log_ratio - (y - mu))

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.where(y < 0, 0, pdtr(np.maximum(y, 0), self.link.inverse(eta)))

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        if not np.any(y):  # as when zeros are truncated
            return tails_of_zero(self.log_zero(eta, aux) + y)
        above, below = gamma_tails(np.floor(np.maximum(y, 0)) + 1, self.link.inverse(eta))
        return log_both(np.where(y < 0, 0, below), np.where(y < 0, 1, above))

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return random_counts(rng, self.link.inverse(eta))

    def log_zero(self, eta: Array, aux: Any) -> Array:
        return -self.link.inverse(eta)

    def random_positive(self, rng: np.random.Generator, eta: Array, aux: Any) -> Array:
        """Given that y > 0: the first event, and those in the time that it leaves."""
        mu = self.link.inverse(eta)
        return 1 + random_counts(rng, mu * (1 - first_arrival(rng, mu)))

    def taylor_kernel(self) -> Kernel | None:
        return kernel_from(self, TAYLOR_TERMS)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Poisson, {"mu": self.link.pymc_inverse(eta)}


def tails_of_zero(log_zero: Array) -> tuple[Array, Array]:
    return log_zero, np.log(-np.expm1(log_zero))


def random_counts(rng: np.random.Generator, mu: Array) -> Array:
    """Poisson draws as floats. Past NumPy's limit of 9e18, a draw equals its mean to nine digits."""
    return np.where(mu < 1e18, rng.poisson(np.minimum(mu, 1e18)), mu)


def first_arrival(rng: np.random.Generator, rate: Array) -> Array:
    """The time of a Poisson process's first event, given that it comes before time 1."""
    rate = np.maximum(rate, np.finfo(float).eps)
    return np.minimum(-np.log1p(rng.random(rate.shape) * np.expm1(-rate)) / rate, 1)
