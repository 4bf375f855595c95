"""A row's log density to second order, with a bound on what that leaves out.

A row's *inputs* are its linear predictors, and then the log of the family's extra parameter if it has one. They are
shaped (inputs, rows). Its *kernel* is the part of its log density that involves the linear predictors. By Taylor's
theorem, a move δ in the inputs leaves a remainder of at most a sixth of the kernel's third derivative along δ, at its
greatest on the way. `most_third` bounds that derivative for all moves with each |δ_j| ≤ reach_j.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy.special import expit

from ..compute.arrays import Array
from .curves import SOFTPLUS_THIRD, Curve, Softplus
from .general import General
from .links import softplus

# From y and the trials m, to the multiples of curves that add up to a log density. It is taken at a dispersion of 1,
# and without the terms that are constant or linear in eta.
type Terms = Callable[[Array, Array], list[tuple[Any, Curve]]]


class Kernel(ABC):
    def __init__(self, family: General) -> None:
        self.family = family

    @abstractmethod
    def value(self, y: Array, trials: Any, inputs: Array) -> Array:
        """The kernel of each row."""

    @abstractmethod
    def derivatives(self, y: Array, trials: Array, inputs: Array) -> tuple[Array, Array]:
        """The gradient (inputs, rows) and the Hessian (inputs, inputs, rows)."""

    @abstractmethod
    def most_third(self, y: Array, trials: Array, inputs: Array, reach: Array) -> Array:
        """The bound for each row. It is infinite or NaN where there is none."""

    def tally(self, y: Array, weights: Array) -> tuple[Array, Array]:
        """A few responses with weights, whose `rest` changes with the extra parameter as that of all these does."""
        return np.ones(1), weights.sum(keepdims=True)

    def rest(self, y: Array, log_extras: Array) -> Array:
        """The log density less the kernel, shaped (draws, responses). Any linear predictor gives the same."""
        if not log_extras.shape[1]:
            return np.zeros((len(log_extras), len(y)))
        eta = self.family.link.link(np.ones((len(log_extras), 1)))
        return self.family.log_density(y, eta, np.exp(log_extras)) - self.value(y, 1, np.array([eta, log_extras]))


class OnePredictor(Kernel):
    """The whole log density of a family that has no extra parameter."""

    def __init__(self, family: General, terms: Terms) -> None:
        super().__init__(family)
        self._terms = terms

    def value(self, y: Array, trials: Any, inputs: Array) -> Array:
        return self.family.log_density(y, inputs[0], 1.0, trials)

    def derivatives(self, y: Array, trials: Array, inputs: Array) -> tuple[Array, Array]:
        second = sum(multiple * curve.second(inputs) for multiple, curve in self._terms(y, trials))
        return self.family.score(y, inputs, 1.0, trials), np.array([second])

    def most_third(self, y: Array, trials: Array, inputs: Array, reach: Array) -> Array:
        low, high = inputs[0] - reach[0], inputs[0] + reach[0]
        third = sum(np.abs(multiple) * curve.most_third(low, high) for multiple, curve in self._terms(y, trials))
        return np.where(self.family.in_range(low) & self.family.in_range(high), third * reach[0] ** 3, np.inf)


class Dispersed(Kernel):
    """u(eta) / dispersion, where u is minus half the unit deviance, and 1 / dispersion = exp(rate × log aux)."""

    def __init__(self, family: General, terms: Terms, dispersion_power: int) -> None:
        super().__init__(family)
        self._unit, self._rate = OnePredictor(family, terms), -dispersion_power

    def _u(self, y: Array, eta: Array) -> Array:
        return -0.5 * self.family.deviance(y, eta, 1.0)

    def value(self, y: Array, trials: Any, inputs: Array) -> Array:
        return np.exp(self._rate * inputs[1]) * self._u(y, inputs[0])

    def derivatives(self, y: Array, trials: Array, inputs: Array) -> tuple[Array, Array]:
        (slope,), ((second,),) = self._unit.derivatives(y, trials, inputs[:1])
        u, rate, precision = self._u(y, inputs[0]), self._rate, np.exp(self._rate * inputs[1])
        hessian = np.array([[second, rate * slope], [rate * slope, rate**2 * u]])
        return precision * np.array([slope, rate * u]), precision * hessian

    def most_third(self, y: Array, trials: Array, inputs: Array, reach: Array) -> Array:
        """By Leibniz's rule. On the way, each derivative of u changes by no more than the bound on the next."""
        (slope,), ((curvature,),) = self._unit.derivatives(y, trials, inputs[:1])
        third = self._unit.most_third(y, trials, inputs[:1], reach[:1])
        second = np.abs(curvature) * reach[0] ** 2 + third
        first = np.abs(slope) * reach[0] + second
        size = np.abs(self._u(y, inputs[0])) + first
        step = abs(self._rate) * reach[1]  # in the log of the precision
        return np.exp(self._rate * inputs[1] + step) * (
            third + 3 * step * second + 3 * step**2 * first + step**3 * size
        )


class NegativeBinomialKernel(Kernel):
    """y eta − (y + r) softplus(t), where r is the shape and t = eta − log r."""

    def value(self, y: Array, trials: Any, inputs: Array) -> Array:
        eta, log_r = inputs
        return y * eta - (y + np.exp(log_r)) * softplus(eta - log_r)

    def derivatives(self, y: Array, trials: Array, inputs: Array) -> tuple[Array, Array]:
        t, r = inputs[0] - inputs[1], np.exp(inputs[1])
        height, p, curvature = softplus(t), expit(t), (y + r) * Softplus().second(t)
        gradient = np.array([y - (y + r) * p, (y + r) * p - r * height])
        mixed = curvature - r * p
        return gradient, np.array([[-curvature, mixed], [mixed, r * (2 * p - height) - curvature]])

    def most_third(self, y: Array, trials: Array, inputs: Array, reach: Array) -> Array:
        """By Leibniz's rule. Softplus and its slope p both rise with t, and its curvature is under p and ¼."""
        t, in_t, in_log_r = inputs[0] - inputs[1], reach.sum(axis=0), reach[1]
        r, p = np.exp(inputs[1] + in_log_r), expit(t + in_t)
        third = Softplus().most_third(t - in_t, t + in_t) * in_t**3
        second, first, size = np.minimum(p, 0.25) * in_t**2, p * in_t, softplus(t + in_t)
        return (y + r) * third + r * (3 * in_log_r * second + 3 * in_log_r**2 * first + in_log_r**3 * size)

    def tally(self, y: Array, weights: Array) -> tuple[Array, Array]:
        counts, position = np.unique(y, return_inverse=True)
        return counts, np.bincount(position, weights, len(counts))


class SoftmaxKernel(Kernel):
    """The whole log density of a categorical response."""

    def value(self, y: Array, trials: Any, inputs: Array) -> Array:
        return self.family.log_density(y, inputs)[0]

    def derivatives(self, y: Array, trials: Array, inputs: Array) -> tuple[Array, Array]:
        return self.family.score(y, inputs), -self.family.information(inputs)

    def most_third(self, y: Array, trials: Array, inputs: Array, reach: Array) -> Array:
        """The derivative is the third central moment of the classes' moves, the reference's being zero.

        For a given range, that moment is greatest when two classes have all the probability, as under softplus.
        """
        widest_range = np.sort(reach, axis=0)[-2:].sum(axis=0)
        return SOFTPLUS_THIRD * widest_range**3


def kernel_from(family: General, by_link: Mapping[str, Terms]) -> Kernel | None:
    """The kernel of a family with one linear predictor, if its link is among those that have terms."""
    terms = by_link.get(family.link.standard or "")
    if terms is None:
        return None
    return Dispersed(family, terms, family.dispersion_power) if family.dispersion_power else OnePredictor(family, terms)


@runtime_checkable
class Subsamplable(Protocol):
    """A family that has such a bound, so that an exact sampler need not read every row."""

    @abstractmethod
    def taylor_kernel(self) -> Kernel | None:
        """None if no bound is known under the family's link."""


def kernel_of(family: General) -> Kernel | None:
    """None if there is no known bound: for a wrapped family, or for a subclass that has changed the mathematics."""
    return family.taylor_kernel() if isinstance(family, Subsamplable) and family.keeps_mathematics else None
