"""The lognormal distribution: ln y is normal, and its mean is the linear predictor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..compute.arrays import Array
from .abilities import TimeToEvent
from .exponential import Parts
from .gaussian import Gaussian


class LogNormal(Gaussian, TimeToEvent, built_in=True):
    """η = (μ/σ², −1/2σ²) and T = (ln y, ln² y), where μ is the mean of ln y."""

    name = "lognormal"
    links = ("identity",)
    support = "above zero"

    def statistic(self, y: Array) -> Parts:
        return super().statistic(np.log(y))

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return super().log_base(y) - np.log(y)

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return y > 0

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return Gaussian(self.link).log_density(np.log(y), eta, aux) - np.log(y)

    def working(self, y: Array) -> Array:
        return np.log(y)

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return np.exp(self.link.inverse(eta) + 0.5 * aux**2)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        slope = self.mean(eta, aux) * self.link.derivative(eta)
        return lambda change: slope * change

    def response_variance(self, mean: Array, aux: Any = None) -> Array:
        return mean**2 * np.expm1(aux**2)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        with np.errstate(divide="ignore"):
            return super().cdf(np.log(np.maximum(y, 0)), eta, aux)

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        return super().log_tails(np.log(np.maximum(y, 0)), eta, aux)

    def median(self, eta: Array, aux: Any) -> Array:
        return np.exp(self.link.inverse(eta))

    def restricted_mean(self, time: float, eta: Array, aux: Any) -> Array:
        z = (np.log(time) - self.link.inverse(eta)) / aux
        return time * ndtr(-z) + self.mean(eta, aux) * ndtr(z - aux)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.exp(super().random(rng, eta, aux))

    def taylor_kernel(self) -> None:
        """The Gaussian's terms are in y, and not in ln y."""

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.LogNormal, {"mu": self.link.pymc_inverse(eta), "sigma": aux}
