"""A default prior for a Tweedie's shape that no change in the response's units moves.

The variance is μ^power / shape, so the shape has the units of μ^(power − 2). The family states its default for a power
of 1.5. At any other, the log of the shape is greater by (power − 1.5) log ȳ.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..design.regression import Regression
from ..families.parameter import Parameter
from ..families.tweedie import MIDDLE_POWER, Tweedie
from ..priors import Fixed, LogNormal
from .constant import parameter_values
from .requested import Request, extra_priors

# Where a prior cannot follow the power, its sd covers the shift so many times. No power then gains over 3% from it.
COVER = 4


@dataclass(frozen=True)
class ShapeUnits:
    """How the default for the log of the shape, or for its formula's intercept, departs from the family's."""

    shift: float = 0.0
    extra_sd: float = 0.0
    per_power: float = 0.0  # its further shift for each unit of an unknown power

    @classmethod
    def of(cls, regression: Regression, request: Request, mean: float) -> "ShapeUnits":
        family = regression.family
        if not isinstance(family.distribution, Tweedie):
            return cls()
        names, log_mean = (parameter.name for parameter in family.extra_parameters), float(np.log(mean or 1))
        constants = dict(zip(names, extra_priors(request, regression), strict=True))
        if isinstance(power := constants.get("power"), Fixed):
            return cls(shift=(power.value - MIDDLE_POWER) * log_mean)
        if family.modelled:
            return cls(extra_sd=COVER * abs(log_mean) / 2)
        return cls(per_power=0.0 if constants["shape"] else log_mean)

    def applied(self, prior: LogNormal) -> LogNormal:
        return LogNormal(prior.loc + self.shift, np.hypot(prior.scale, self.extra_sd))


@dataclass(frozen=True)
class ShapeGivenPower:
    """The shape's prior is conditional on the power. θ begins with the shape, and then the power."""

    power: Parameter
    per_power: float

    def _shift(self, theta: Array) -> Array:
        shift = np.zeros_like(theta)
        shift[..., 0] = self.per_power * (self.power.value(parameter_values(theta[..., 1])) - MIDDLE_POWER)
        return shift

    def independent(self, theta: Array) -> Array:
        """θ with the shape that it would have at the middle power. The priors are independent there."""
        return theta - self._shift(theta)

    def from_independent(self, theta: Array) -> Array:
        return theta + self._shift(theta)

    def chain_rule(self, theta: Array, in_independent: Array) -> Array:
        gradient = in_independent.copy()
        gradient[..., 1] -= gradient[..., 0] * self.per_power * self.power.slope(parameter_values(theta[..., 1]))
        return gradient

    def pymc(self, prior: LogNormal, power: Any) -> Any:
        import pymc as pm

        return pm.LogNormal("shape", prior.loc + self.per_power * (power - MIDDLE_POWER), prior.scale)
