"""Links: the maps between a mean `mu` and a linear predictor `eta`."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy import special

from ..compute.arrays import Array
from .inheritance import BuiltIn, built_in_parent, withdraw

STEP = 1e-5  # near ε^⅓, where a central difference has its least error


def softplus(x: Array) -> Array:
    """log(1 + eˣ), to full relative precision in both tails."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


class Link(BuiltIn, ABC, built_in=True):
    """A link g. A subclass gives g, its inverse, and the inverse's derivative."""

    name: ClassVar[str]
    unitless: ClassVar[bool] = False  # whether one unit of eta means the same whatever the units of y
    means: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # where g is defined
    standard: ClassVar[str | None] = None  # the name of the built-in link whose function this is, if there is one

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.standard = getattr(built_in_parent(cls), "name", None) if cls.keeps_mathematics else None

    @classmethod
    def _withdraw_closed_forms(cls) -> None:
        changes = cls.written_by_user
        if changes & {"inverse", "derivative"}:
            withdraw(cls, ["log_probabilities", "hazards", "log_derivative"], Link)
        if "pymc_inverse" in changes:
            withdraw(cls, ["pymc_log_odds", "pymc_log_derivative"], Link)

    @abstractmethod
    def link(self, mu: Array) -> Array:
        """eta = g(mu)."""

    @abstractmethod
    def inverse(self, eta: Array) -> Array:
        """mu."""

    @abstractmethod
    def derivative(self, eta: Array) -> Array:
        """d mu / d eta."""

    def pymc_inverse(self, eta: Any) -> Any:
        """mu as a PyTensor expression. Plain arithmetic in `inverse` needs no second version."""
        return self.inverse(eta)

    # Links for probabilities override the next three, so that 1 − mu is never formed by subtraction.

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        """log mu and log(1 − mu)."""
        mu = self.inverse(eta)
        return np.log(mu), np.log1p(-mu)

    def hazards(self, eta: Array) -> tuple[Array, Array]:
        """mu′/mu and mu′/(1 − mu)."""
        mu, slope = self.inverse(eta), self.derivative(eta)
        return slope / mu, slope / (1 - mu)

    def pymc_log_odds(self, eta: Any) -> Any:
        from pymc import math

        return math.logit(self.pymc_inverse(eta))

    # An ordinal model takes the inverse link as a distribution function, and needs the log of its density.

    def log_derivative(self, eta: Array) -> Array:
        return np.log(self.derivative(eta))

    def log_derivative_slope(self, eta: Array) -> Array:
        return (self.log_derivative(eta + STEP) - self.log_derivative(eta - STEP)) / (2 * STEP)

    def pymc_log_derivative(self, eta: Any) -> Any:
        import pytensor.tensor as pt

        return pt.log(pt.grad(self.pymc_inverse(eta).sum(), eta))

    def __repr__(self) -> str:
        return self.name


class Identity(Link, built_in=True):
    name = "identity"

    def link(self, mu: Array) -> Array:
        return mu

    def inverse(self, eta: Array) -> Array:
        return eta

    def derivative(self, eta: Array) -> Array:
        return np.ones_like(eta)


class Log(Link, built_in=True):
    name = "log"
    unitless = True
    means = (0, np.inf)

    def link(self, mu: Array) -> Array:
        return np.log(mu)

    def inverse(self, eta: Array) -> Array:
        return np.exp(eta)

    def derivative(self, eta: Array) -> Array:
        return np.exp(eta)

    def pymc_inverse(self, eta: Any) -> Any:
        return eta.exp()

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        # Each form of log(1 − mu) keeps its digits on one side of mu = ½.
        return eta, np.where(eta < -np.log(2), np.log1p(-np.exp(eta)), np.log(-np.expm1(eta)))

    def hazards(self, eta: Array) -> tuple[Array, Array]:
        return np.ones_like(eta), 1 / np.expm1(-eta)


class Inverse(Link, built_in=True):
    name = "inverse"

    def link(self, mu: Array) -> Array:
        return np.divide(1.0, mu)

    def inverse(self, eta: Array) -> Array:
        return 1 / eta

    def derivative(self, eta: Array) -> Array:
        return -1 / eta**2


class InverseSquared(Link, built_in=True):
    name = "inverse_squared"
    means = (0, np.inf)

    def link(self, mu: Array) -> Array:
        return np.power(mu, -2.0)

    def inverse(self, eta: Array) -> Array:
        return eta**-0.5

    def derivative(self, eta: Array) -> Array:
        return -0.5 * eta**-1.5


class Sqrt(Link, built_in=True):
    name = "sqrt"
    means = (0, np.inf)

    def link(self, mu: Array) -> Array:
        return np.sqrt(mu)

    def inverse(self, eta: Array) -> Array:
        return eta * abs(eta)  # signed, so that a negative eta is outside the range and not a mirror image

    def derivative(self, eta: Array) -> Array:
        return 2 * np.abs(eta)


class Logit(Link, built_in=True):
    name = "logit"
    unitless = True
    means = (0, 1)

    def link(self, mu: Array) -> Array:
        return special.logit(mu)

    def inverse(self, eta: Array) -> Array:
        return special.expit(eta)

    def derivative(self, eta: Array) -> Array:
        return special.expit(eta) * special.expit(-eta)

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        shared = np.log1p(np.exp(-np.abs(eta)))
        return np.minimum(eta, 0) - shared, -np.maximum(eta, 0) - shared

    def hazards(self, eta: Array) -> tuple[Array, Array]:
        odds = np.exp(eta)
        return 1 / (1 + odds), 1 / (1 + 1 / odds)

    def log_derivative(self, eta: Array) -> Array:
        return -np.abs(eta) - 2 * np.log1p(np.exp(-np.abs(eta)))

    def pymc_log_derivative(self, eta: Any) -> Any:
        import pymc as pm

        return pm.logp(pm.Logistic.dist(0, 1), eta)

    def pymc_log_odds(self, eta: Any) -> Any:
        return eta


class Probit(Link, built_in=True):
    name = "probit"
    unitless = True
    means = (0, 1)

    def link(self, mu: Array) -> Array:
        return special.ndtri(mu)

    def inverse(self, eta: Array) -> Array:
        return special.ndtr(eta)

    def derivative(self, eta: Array) -> Array:
        return np.exp(-0.5 * eta**2) / np.sqrt(2 * np.pi)

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        small = special.log_ndtr(-np.abs(eta))
        large = np.log1p(-np.exp(small))
        return np.where(eta < 0, small, large), np.where(eta < 0, large, small)

    def hazards(self, eta: Array) -> tuple[Array, Array]:
        t = eta / np.sqrt(2)
        return np.sqrt(2 / np.pi) / special.erfcx(-t), np.sqrt(2 / np.pi) / special.erfcx(t)

    def log_derivative(self, eta: Array) -> Array:
        return -0.5 * (eta**2 + np.log(2 * np.pi))

    def pymc_log_derivative(self, eta: Any) -> Any:
        import pymc as pm

        return pm.logp(pm.Normal.dist(), eta)

    def pymc_log_odds(self, eta: Any) -> Any:
        import pymc as pm

        return pm.logcdf(pm.Normal.dist(), eta) - pm.logcdf(pm.Normal.dist(), -eta)


class CLogLog(Link, built_in=True):
    name = "cloglog"
    unitless = True
    means = (0, 1)

    def link(self, mu: Array) -> Array:
        return np.log(-np.log1p(-mu))

    def inverse(self, eta: Array) -> Array:
        return -np.expm1(-np.exp(eta))

    def derivative(self, eta: Array) -> Array:
        return np.exp(eta - np.exp(eta))

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        rate = np.exp(eta)
        return np.where(eta < -40, eta, np.log(-np.expm1(-rate))), -rate

    def hazards(self, eta: Array) -> tuple[Array, Array]:
        rate = np.exp(eta)
        return 1 / special.exprel(rate), rate

    def log_derivative(self, eta: Array) -> Array:
        return eta - np.exp(eta)

    def pymc_log_derivative(self, eta: Any) -> Any:
        return eta - eta.exp()

    def pymc_log_odds(self, eta: Any) -> Any:
        from pymc import math

        return math.log1mexp(-eta.exp()) + eta.exp()


class Softmax(Link, built_in=True):
    """Probabilities of the levels other than the reference, along the first axis."""

    name = "softmax"
    unitless = True

    def link(self, mu: Array) -> Array:
        return np.log(mu) - np.log1p(-np.sum(mu, axis=0))

    def inverse(self, eta: Array) -> Array:
        return np.exp(eta - self.log_normaliser(eta))

    def derivative(self, eta: Array) -> Array:
        """The Jacobian diag(mu) − mu muᵀ, on the first two axes."""
        mu = self.inverse(eta)
        jacobian = -mu[:, None] * mu[None, :]
        jacobian[np.diag_indices(len(mu))] += mu
        return jacobian

    @staticmethod
    def log_normaliser(eta: Array) -> Array:
        """log(1 + Σ exp eta)."""
        if np.max(eta, initial=0) < 700:
            return np.log(1 + np.exp(eta).sum(axis=0))
        top = np.maximum(eta.max(axis=0), 0)
        return top + np.log(np.exp(-top) + np.exp(eta - top).sum(axis=0))


LINKS: dict[str, Link] = {
    link.name: link
    for link in (
        Identity(), Log(), Inverse(), InverseSquared(), Sqrt(), Logit(), Probit(), CLogLog(), Softmax()
    )
}  # fmt: skip
