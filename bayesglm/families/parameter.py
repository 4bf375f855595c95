"""A distribution's extra parameters: those beside the mean, such as `sigma`, `shape` and `zero`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute.arrays import Array


@dataclass(frozen=True)
class Parameter:
    """A parameter that is positive, or else lies between two limits.

    A family's methods take every parameter in a positive form, whose log is its link: the parameter itself, or its
    odds (value − lower) / (upper − value).

    If the variance is a dispersion times a function of the mean, and the dispersion is a power of this
    parameter, `dispersion_power` is that power: 2 for `sigma`, and −1 for a gamma's `shape`. Otherwise it is 0.
    """

    name: str
    dispersion_power: int = 0
    limits: tuple[float, float] = (0, np.inf)
    default_limits: tuple[float, float] | None = None  # those of its default prior, if they are narrower
    levels_off: bool = False  # whether the likelihood tends to a positive limit at an end of the range
    prior_width: float | None = None  # the sd of its log's default prior, if a formula is to keep that

    @property
    def has_limits(self) -> bool:
        return bool(np.isfinite(self.limits[1]))

    @property
    def link_name(self) -> str:
        return "logit" if self.has_limits else "log"

    def value(self, positive: Array) -> Array:
        lower, upper = self.limits
        return lower + (upper - lower) / (1 + 1 / positive) if self.has_limits else positive

    def positive(self, value: Any) -> Any:
        """The inverse of `value`. One that has rounded to its upper limit is taken to be just under it."""
        lower, upper = self.limits
        return (value - lower) / np.maximum(upper - value, np.spacing(upper) / 2) if self.has_limits else value

    def slope(self, positive: Array) -> Array:
        """The derivative of the value in the log of the positive form."""
        lower, upper = self.limits
        return (upper - lower) / (positive + 2 + 1 / positive) if self.has_limits else positive

    def pymc_value(self, eta: Any) -> Any:
        import pymc as pm

        lower, upper = self.limits
        if not self.has_limits:
            return pm.math.exp(eta)
        return pm.math.sigmoid(eta) if self.limits == (0, 1) else lower + (upper - lower) * pm.math.sigmoid(eta)


def is_constant(values: Array) -> bool:
    """Whether a parameter, as a family's methods take it, is the same in every row."""
    return np.shape(values)[-1:] in ((), (1,))


def in_rows(values: Array, rows: Array) -> Array:
    """A parameter in some of the rows. One that is constant stays so, which saves most of the work on it."""
    return values if is_constant(values) else values[..., rows]


def all_in_rows(aux: Any, rows: Array) -> Any:
    """The same for a family's `aux`, which is one parameter or a tuple."""
    return tuple(in_rows(values, rows) for values in aux) if isinstance(aux, tuple) else in_rows(aux, rows)
