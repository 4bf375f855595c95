"""Student's t distribution, whose heavy tails let a few rows lie far from the rest without pulling on the fit."""

from typing import Any

import numpy as np
from scipy.special import polygamma, stdtr

from ..compute.arrays import Array
from ..priors.distributions import Gamma, Positive
from .abilities import HeavyTailed
from .distribution import UNDERFLOW, diagonal, log_both
from .general import General, Summary
from .parameter import Parameter
from .special import log_rising, log_rising_slope

FIRST_NU = 5.0
LARGE_NU = 100  # Above it the trigammas in ν's information cancel, and its first term in 1/ν is near enough.


class StudentT(General, HeavyTailed, built_in=True):
    """y = μ + sigma × t, where t has `nu` degrees of freedom. μ is the median, and the mean too if nu is over 1."""

    name = "student_t"
    links = ("identity",)
    outliers_make_modes = True
    least_tail = UNDERFLOW
    no_general_formula = ("information",)  # That one needs a finite variance.

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return Parameter("sigma", 2), Parameter("nu", levels_off=True)

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        """That of nu is from Juárez and Steel (2010). It allows both heavy tails and nearly normal ones."""
        return Gamma(2, 0.1) if parameter.name == "nu" else super().default_prior(parameter, mean, sd)

    def first_guess(self, summary: Summary) -> Array:
        return np.array([summary.sd, FIRST_NU])

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        sigma, nu = aux
        peak = log_rising(np.asarray(0.5), nu / 2) - np.log(np.sqrt(2 * np.pi) * sigma)
        return peak - (nu + 1) / 2 * np.log1p((y - self.link.inverse(eta)) ** 2 / (nu * sigma**2))

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        (sigma, nu), residual = aux, y - self.link.inverse(eta)
        return (nu + 1) * residual / (nu * sigma**2 + residual**2) * self.link.derivative(eta)

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        sigma, nu = aux
        squares = (y - self.link.inverse(eta)) ** 2 / (nu * sigma**2)
        pull = (nu + 1) * squares / (1 + squares)
        return pull - 1, log_rising_slope(np.asarray(0.5), nu / 2) + (pull - nu * np.log1p(squares)) / 2

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        sigma, nu = aux
        return (nu + 1) / (nu + 3) * (self.link.derivative(eta) / sigma) ** 2

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """From Lange, Little and Taylor (1989), without the entry between sigma and nu."""
        nu = aux[1]
        trigammas = (polygamma(1, nu / 2) - polygamma(1, (nu + 1) / 2)) / 4
        of_nu = np.where(nu < LARGE_NU, nu**2 * trigammas - nu * (nu + 5) / (2 * (nu + 1) * (nu + 3)), 3.5 / nu**2)
        return diagonal(self.information(eta, aux), 2 * nu / (nu + 3), of_nu)

    def has_mean(self, aux: Any) -> Array:
        return aux[1] > 1

    def variance(self, mu: Array, aux: Any = None) -> Array:
        sigma, nu = aux
        return np.where(nu > 2, sigma**2 * nu / np.where(nu > 2, nu - 2, 1), np.inf) * np.ones_like(mu)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return stdtr(aux[1], (y - self.link.inverse(eta)) / aux[0])

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        t = (y - self.link.inverse(eta)) / aux[0]
        smaller = stdtr(aux[1], -np.abs(t))
        return log_both(np.where(t < 0, smaller, 1 - smaller), np.where(t < 0, 1 - smaller, smaller))

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        mu, sigma, nu = np.broadcast_arrays(self.link.inverse(eta), *aux)
        return mu + sigma * rng.standard_t(nu)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.StudentT, {"nu": aux[1], "mu": self.link.pymc_inverse(eta), "sigma": aux[0]}
