"""A distribution's extra parameters: those beside the mean, such as `sigma` and `shape`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    """A positive parameter that is the same in every row.

    If the variance is a dispersion times a function of the mean, and the dispersion is a power of this
    parameter, `dispersion_power` is that power: 2 for `sigma`, and −1 for a gamma's `shape`. Otherwise it is 0.
    """

    name: str
    dispersion_power: int = 0
