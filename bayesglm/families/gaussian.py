"""The normal distribution, with unknown or known variance."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import log_ndtr, ndtr

from ..compute.arrays import Array
from .copying import changed
from .curves import Exponential, Power
from .exponential import Family, Parts
from .links import Inverse, Link, Log
from .taylor import Kernel, Subsamplable, Terms, kernel_from

# yμ − μ²/2, under each link but the identity, which needs no subsampling
TAYLOR_TERMS: dict[str, Terms] = {
    "log": lambda y, m: [(y, Exponential(1)), (-0.5, Exponential(2))],
    "inverse": lambda y, m: [(-y, Power(-1)), (1, Power(-2))],
}


class Gaussian(Family, Subsamplable, built_in=True):
    """η = (μ/σ², −1/2σ²) and T = (y, y²)."""

    name = "gaussian"
    links: ClassVar[tuple[str, ...]] = ("identity", "log", "inverse")
    concave_links = ("identity",)
    aux_name = "sigma"
    dispersion_power = 2
    least_tail = 0.0

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return mu / aux**2, -0.5 / aux**2

    def statistic(self, y: Array) -> Parts:
        return y, y**2

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return -(natural[0] ** 2) / (4 * natural[1]) - 0.5 * np.log(-2 * natural[1])

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.asarray(-0.5 * np.log(2 * np.pi))

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return aux**2 * np.ones_like(mu)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        # The same form with the origin moved to the mean, where its terms do not cancel.
        return self.exponential_form(y - self.link.inverse(eta), self.natural(np.zeros(()), aux), aux)

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        return (self.residual(y, eta) / aux) ** 2 - 1

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return (self.residual(y, eta) / aux) ** 2

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return ndtr((y - self.link.inverse(eta)) / aux)

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        z = (y - self.link.inverse(eta)) / aux
        smaller = log_ndtr(-np.abs(z))
        larger = np.log1p(-np.exp(smaller))
        return np.where(z < 0, smaller, larger), np.where(z < 0, larger, smaller)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return rng.normal(self.link.inverse(eta), aux)

    def taylor_kernel(self) -> Kernel | None:
        return kernel_from(self, TAYLOR_TERMS)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Normal, {"mu": self.link.pymc_inverse(eta), "sigma": aux}

    @property
    def least_squares(self) -> bool:
        return self.link.standard == "identity"

    @property
    def plateau(self) -> int | None:
        return -1 if isinstance(self.link, Log) else 0 if isinstance(self.link, Inverse) else None

    def with_known(self, aux: float) -> Family:
        return KnownVarianceGaussian(self.link, sigma=aux) if type(self) is Gaussian else self


class KnownVarianceGaussian(Gaussian, built_in=True):
    """η = μ/σ² and T = y; the y² term moves into b."""

    def __init__(self, link: str | Link | None = None, *, sigma: float = 1.0) -> None:
        super().__init__(link)
        self.sigma = sigma

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return (mu / self.sigma**2,)

    def statistic(self, y: Array) -> Parts:
        return (y,)

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return 0.5 * (self.sigma * natural[0]) ** 2

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return -0.5 * (y / self.sigma) ** 2 - 0.5 * np.log(2 * np.pi * self.sigma**2)

    def with_known(self, aux: float) -> Family:
        return changed(self, sigma=aux)

    def without_known(self) -> Family:
        return Gaussian(self.link) if type(self) is KnownVarianceGaussian else self
