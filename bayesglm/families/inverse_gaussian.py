"""Positive, strongly skewed amounts, with variance μ³/shape."""

from typing import Any

import numpy as np
from scipy.special import erfcx, ndtr

from ..compute.arrays import Array
from ..priors.distributions import ExponentialCV, Positive
from .curves import Exponential, Power
from .exponential import Family, Parts
from .links import Identity, Log
from .parameter import Parameter
from .taylor import Kernel, Subsamplable, Terms, kernel_from

# −y/2μ² + 1/μ, under each link
TAYLOR_TERMS: dict[str, Terms] = {
    "inverse_squared": lambda y, m: [(0.5, Power(0.5))],
    "log": lambda y, m: [(-y / 2, Exponential(-2)), (1, Exponential(-1))],
    "inverse": lambda y, m: [(-y, Power(2))],
    "identity": lambda y, m: [(y, Power(-2)), (-1, Power(-1))],
}


class InverseGaussian(Family, Subsamplable, built_in=True):
    """η = (−λ/2μ², −λ/2) and T = (y, 1/y), where λ is the shape."""

    name = "inverse_gaussian"
    links = ("inverse_squared", "log", "inverse", "identity")
    concave_links = ("inverse_squared", "inverse")
    support = "above zero"
    means = (0, np.inf)
    aux_name = "shape"
    dispersion_power = -1

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return -0.5 * aux / mu**2, -0.5 * aux

    def statistic(self, y: Array) -> Parts:
        return y, 1 / y

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return -2 * np.sqrt(natural[0] * natural[1]) - 0.5 * np.log(-2 * natural[1])

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return -0.5 * np.log(2 * np.pi) - 1.5 * np.log(y)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu**3 / aux

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return y > 0

    @property
    def _eta_is_log_mu(self) -> bool:
        """Whether to work from log μ, since μ³ overflows long before the results do.

        A subclass that has changed the methods from which the general formulas start keeps those formulas.
        """
        return self.keeps_mathematics and self.link.standard == "log"

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """From the deviance, since the exponential form's terms cancel when the shape is large."""
        if not self.keeps_mathematics:
            return super().log_density(y, eta, aux, trials)
        return 0.5 * (np.log(aux) - self.deviance(y, eta, aux)) + self.log_base(y)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if not self._eta_is_log_mu:
            return super().score(y, eta, aux, trials)
        reciprocal = np.exp(-eta)
        return aux * reciprocal * (y * reciprocal - 1)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if not self._eta_is_log_mu:
            return super().information(eta, aux, trials)
        return aux * np.exp(-eta)

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        return 0.5 - 0.5 * self.deviance(y, eta, aux)

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return aux * (y / self.link.inverse(eta) - 1) ** 2 / y

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """Φ(z(y/μ − 1)) + e^(2λ/μ) Φ(−z(y/μ + 1)), with z = √(λ/y).

        The second term's factors overflow and underflow, so their exponents are cancelled first.
        """
        ratio = y / self.link.inverse(eta)
        with np.errstate(divide="ignore"):
            z = np.sqrt(aux / np.maximum(y, 0))
        near, far = z * (ratio - 1), z * (np.abs(ratio) + 1)
        return np.where(y > 0, ndtr(near) + 0.5 * np.exp(-0.5 * near**2) * erfcx(far / np.sqrt(2)), 0)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return rng.wald(self.link.inverse(eta), aux)

    def taylor_kernel(self) -> Kernel | None:
        return kernel_from(self, TAYLOR_TERMS)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Wald, {"mu": self.link.pymc_inverse(eta), "lam": aux}

    @property
    def plateau(self) -> int | None:
        """As μ grows the density tends to Lévy's, not to zero."""
        return 1 if isinstance(self.link, Log | Identity) else None

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        """The squared coefficient of variation is μ/shape."""
        return ExponentialCV(1, mean)
