"""Positive amounts with a constant coefficient of variation, 1/√shape."""

from typing import Any

import numpy as np
from scipy.special import digamma, gammainc, gammaincc, gammaincinv, gammaln

from ..compute.arrays import Array
from .abilities import TimeToEvent
from .curves import Exponential, Power
from .distribution import UNDERFLOW, log_both
from .exponential import Family, Parts
from .special import gamma_tails
from .taylor import Kernel, Subsamplable, Terms, kernel_from

LARGE_SHAPE = 1e4  # From here on, Stirling's series to its first correction is more exact than the direct formulas.

# −y/μ − log μ, under each link
TAYLOR_TERMS: dict[str, Terms] = {
    "log": lambda y, m: [(-y, Exponential(-1))],
    "inverse": lambda y, m: [(1, Power(0))],
    "identity": lambda y, m: [(y, Power(-1)), (-1, Power(0))],
}


def _log_peak(shape: Array) -> Array:
    """k ln k − k − ln Γ(k), which is the log density of ln y at ln μ."""
    stirling = 0.5 * np.log(shape / (2 * np.pi)) - 1 / (12 * shape)
    return np.where(shape < LARGE_SHAPE, shape * (np.log(shape) - 1) - gammaln(shape), stirling)


def _log_peak_slope(shape: Array) -> Array:
    """Its derivative in ln k."""
    return np.where(shape < LARGE_SHAPE, shape * (np.log(shape) - digamma(shape)), 0.5 + 1 / (12 * shape))


class Gamma(Family, TimeToEvent, Subsamplable, built_in=True):
    """η = (−shape/μ, shape) and T = (y, ln y)."""

    name = "gamma"
    links = ("inverse", "log", "identity")
    concave_links = ("inverse", "log")
    support = "above zero"
    means = (0, np.inf)
    aux_name = "shape"
    dispersion_power = -1
    least_tail = UNDERFLOW

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return -aux / mu, aux

    def statistic(self, y: Array) -> Parts:
        return y, np.log(y)

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return gammaln(natural[1]) - natural[1] * np.log(-natural[0])

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return -np.log(y)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu**2 / aux

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return y > 0

    @property
    def _eta_is_log_mu(self) -> bool:
        """Whether to work from log μ, since μ² overflows long before the results do.

        A subclass that has changed the methods from which the general formulas start keeps those formulas.
        """
        return self.keeps_mathematics and self.link.standard == "log"

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """From the deviance, since the exponential form's terms cancel when the shape is large."""
        if not self.keeps_mathematics:
            return super().log_density(y, eta, aux, trials)
        return _log_peak(aux) - 0.5 * self.deviance(y, eta, aux) - np.log(y)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if not self._eta_is_log_mu:
            return super().score(y, eta, aux, trials)
        return aux * (y * np.exp(-eta) - 1)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if not self._eta_is_log_mu:
            return super().information(eta, aux, trials)
        return aux * np.ones_like(eta)

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        return _log_peak_slope(aux) - 0.5 * self.deviance(y, eta, aux)

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if self._eta_is_log_mu:
            log_ratio = np.log(y) - eta
            return 2 * aux * (np.expm1(log_ratio) - log_ratio)
        ratio = y / self.link.inverse(eta)
        return 2 * aux * (ratio - 1 - np.log(ratio))

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return gammainc(aux, aux * np.maximum(y, 0) / self.link.inverse(eta))

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        return log_both(*gamma_tails(aux, aux * np.maximum(y, 0) / self.link.inverse(eta)))

    def median(self, eta: Array, aux: Any) -> Array:
        return self.link.inverse(eta) * (gammaincinv(aux, 0.5) / aux)

    def restricted_mean(self, time: float, eta: Array, aux: Any) -> Array:
        mu = self.link.inverse(eta)
        return time * gammaincc(aux, aux * time / mu) + mu * gammainc(aux + 1, aux * time / mu)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return rng.gamma(aux, self.link.inverse(eta) / aux)

    def taylor_kernel(self) -> Kernel | None:
        return kernel_from(self, TAYLOR_TERMS)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Gamma, {"alpha": aux, "beta": aux / self.link.pymc_inverse(eta)}
