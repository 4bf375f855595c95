"""The functions of the linear predictor that make up log densities, each with a bound on its third derivative."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, exprel

from ..compute.arrays import Array

# The greatest size of a third derivative over the whole line, rounded up. Each vanishes in both tails.
SOFTPLUS_THIRD = 0.0963  # p(1 − p)(1 − 2p) reaches 1/(6√3)
LOG_PROBIT_THIRD = 0.3  # found on a grid
LOG_CLOGLOG_THIRD = 0.43  # found on a grid


class Curve(ABC):
    @abstractmethod
    def second(self, eta: Array) -> Array:
        """The second derivative."""

    @abstractmethod
    def most_third(self, low: Array, high: Array) -> Array | float:
        """A size that the third derivative does not exceed anywhere from `low` to `high`."""


@dataclass(frozen=True)
class Exponential(Curve):
    """exp(rate × eta)."""

    rate: float

    def second(self, eta: Array) -> Array:
        return self.rate**2 * np.exp(self.rate * eta)

    def most_third(self, low: Array, high: Array) -> Array:
        return abs(self.rate) ** 3 * np.exp(self.rate * (high if self.rate > 0 else low))


@dataclass(frozen=True)
class Power(Curve):
    """eta^power / power, for a power of 2 or less. A power of 0 stands for log eta."""

    power: float

    def second(self, eta: Array) -> Array:
        return (self.power - 1) * eta ** (self.power - 2)

    def most_third(self, low: Array, high: Array) -> Array:
        return abs((self.power - 1) * (self.power - 2)) * _distance_from_zero(low, high) ** (self.power - 3)


class Softplus(Curve):
    """log(1 + e^eta). With p its slope, the third derivative is smaller than p(1 − p), and so than e^−|eta|."""

    def second(self, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def most_third(self, low: Array, high: Array) -> Array:
        return np.minimum(np.exp(-_distance_from_zero(low, high)), SOFTPLUS_THIRD)


@dataclass(frozen=True)
class LogProbit(Curve):
    """log Φ(sign × eta)."""

    sign: int

    def second(self, eta: Array) -> Array:
        hazard = np.sqrt(2 / np.pi) / erfcx(-self.sign * eta / np.sqrt(2))
        return -hazard * (self.sign * eta + hazard)

    def most_third(self, low: Array, high: Array) -> float:
        return LOG_PROBIT_THIRD


class LogCLogLog(Curve):
    """log(1 − exp(−e^eta))."""

    def second(self, eta: Array) -> Array:
        slope = 1 / exprel(np.exp(eta))
        return slope * (1 - np.exp(eta) - slope)

    def most_third(self, low: Array, high: Array) -> float:
        return LOG_CLOGLOG_THIRD


class LogComplement(Curve):
    """log(1 − e^eta), for a negative eta. Its derivatives grow in size towards zero."""

    def second(self, eta: Array) -> Array:
        return -np.exp(eta) / np.expm1(eta) ** 2

    def most_third(self, low: Array, high: Array) -> Array:
        return np.where(high < 0, np.exp(high) * (1 + np.exp(high)) / -(np.expm1(high) ** 3), np.inf)


def _distance_from_zero(low: Array, high: Array) -> Array:
    return np.maximum(np.maximum(low, -high), 0)
