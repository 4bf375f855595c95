"""Proportions strictly between 0 and 1, with variance μ(1 − μ)/(1 + shape)."""

from typing import Any

import numpy as np
from scipy.special import betainc, digamma, gammaln

from ..compute.arrays import Array
from .distribution import UNDERFLOW, log_both
from .general import General, Summary
from .links import Link
from .parameter import Parameter
from .special import trigamma


def shares(link: Link, eta: Array) -> tuple[Array, Array]:
    """μ and 1 − μ, each to full relative precision."""
    success, failure = link.log_probabilities(eta)
    return np.exp(success), np.exp(failure)


class Beta(General, built_in=True):
    """Beta(a, b), with a = μ × shape and b = (1 − μ) × shape (Ferrari and Cribari-Neto 2004)."""

    name = "beta"
    links = ("logit", "probit", "cloglog")
    support = (
        "strictly between 0 and 1 (divide a percentage by 100; for counts out of a total, use family='beta_binomial' "
        "with trials=; for proportions that can be exactly 0 or 1, use family='ordered_beta')"
    )
    means = (0, 1)
    least_tail = UNDERFLOW

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("shape", -1),)

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return (y > 0) & (y < 1)

    def first_guess(self, summary: Summary) -> Array:
        return np.array([max(summary.mean * (1 - summary.mean) / summary.sd**2 - 1, 0.1)])

    def _a_and_b(self, eta: Array, shape: Array) -> tuple[Array, Array]:
        mu, rest = shares(self.link, eta)
        return mu * shape, rest * shape

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        a, b = self._a_and_b(eta, aux)
        return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) + gammaln(aux) - gammaln(a) - gammaln(b)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        a, b = self._a_and_b(eta, aux)
        return aux * self.link.derivative(eta) * (np.log(y) - np.log1p(-y) - digamma(a) + digamma(b))

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        a, b = self._a_and_b(eta, aux)
        return a * (np.log(y) - digamma(a)) + b * (np.log1p(-y) - digamma(b)) + aux * digamma(aux)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.joint_information(eta, aux)[0, :1]

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        a, b = self._a_and_b(eta[0], aux)
        of_a, of_b, slope = trigamma(a), trigamma(b), aux * self.link.derivative(eta[0])
        cross = slope * (a * of_a - b * of_b)
        of_shape = a**2 * of_a + b**2 * of_b - aux**2 * trigamma(aux)
        return np.array([[slope**2 * (of_a + of_b), cross], [cross, of_shape]])

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu * (1 - mu) / (1 + aux)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return betainc(*self._a_and_b(eta, aux), np.clip(y, 0, 1))

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        (a, b), y = self._a_and_b(eta, aux), np.clip(y, 0, 1)
        return log_both(betainc(a, b, y), betainc(b, a, 1 - y))

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """A draw that rounds to 0 or 1 is moved just inside."""
        tiny = np.finfo(float).tiny
        return np.clip(rng.beta(*np.maximum(self._a_and_b(eta, aux), tiny)), tiny, np.nextafter(1, 0))

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Beta, pymc_a_and_b(self.link, eta, aux)


def pymc_a_and_b(link: Link, eta: Any, shape: Any) -> dict[str, Any]:
    import pymc as pm

    log_odds = link.pymc_log_odds(eta)
    return {"alpha": shape * pm.math.sigmoid(log_odds), "beta": shape * pm.math.sigmoid(-log_odds)}
