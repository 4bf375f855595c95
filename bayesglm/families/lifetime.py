"""A stand-in for a family of times to an event, whose "mean" is some other summary of those times.

So predictions, averages and effects can all be about survival, hazards, medians or restricted means.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError, listing
from .base import Family
from .general import General
from .tails import log_survival

KINDS = ("survival", "hazard", "median", "rmst")
STEP = 1e-5  # of central differences in a linear predictor, which is a log


class Lifetime(General):
    def __init__(self, family: Family, kind: str, times: Any) -> None:
        if not family.distribution.is_lifetime:
            raise InputError(
                f"kind={kind!r} is for times to an event, under family='weibull', 'proportional_hazards', 'lognormal' "
                f"or 'gamma', and not {family.name!r}."
            )
        self._family, self.kind, self.times = family, kind, _checked_times(kind, times, family.distribution)
        self.link, self.predictors, self.modelled = family.link, family.predictors, family.modelled
        vars(self).update(name=family.name, means=family.means, as_aux=family.as_aux, in_range=family.in_range)

    @property
    def distribution(self) -> Family:
        return self._family.distribution

    def mean(self, eta: Array, aux: Any = None) -> Array:
        """With the times on the first axis."""
        family, eta, aux = self._family.unwrapped(eta, aux)
        if self.kind == "median":
            return family.median(eta, aux)
        if self.kind == "rmst":
            return np.concatenate([family.restricted_mean(time, eta, aux) for time in self.times])
        times = np.array(self.times, float)[:, None, None]
        log_chance = log_survival(family, times, eta, aux, 1)
        return np.exp(log_chance if self.kind == "survival" else family.log_density(times, eta, aux) - log_chance)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        sizes = STEP * (
            np.ones(eta.shape) if not self.bounded else np.concatenate([np.abs(eta[:1]), np.ones(eta[1:].shape)])
        )
        steps = sizes * np.eye(len(eta))[:, :, None, None]
        slopes = [
            (self.mean(eta + h, aux) - self.mean(eta - h, aux)) / (2 * size)
            for h, size in zip(steps, sizes, strict=True)
        ]
        return lambda change: np.asarray(sum(slope * own for slope, own in zip(slopes, change, strict=True)))

    log_density = variance = random = pymc = General._refuse_exponential_form


def _checked_times(kind: str, times: Any, family: Family) -> list[Any]:
    if kind == "median":
        if times is not None:
            raise InputError("A median time takes no times=.")
        return []
    values = [] if times is None else np.ravel(times).tolist()
    least = "above zero" if kind == "hazard" else "0 or more"
    if not values or not all(
        isinstance(t, Real) and 0 <= float(t) < np.inf and (t or kind != "hazard") for t in values
    ):
        raise InputError(f"kind={kind!r} needs times=, as in times=[180, 365]: finite numbers, {least}.")
    if beyond := [time for time in values if time > family.last_time]:
        raise InputError(
            f"times= has {listing(beyond)}, beyond the last observed time, {family.last_time:g}. The {family.name} "
            "family knows nothing of the hazard there. To extrapolate, use family='weibull' or 'lognormal'."
        )
    return list(dict.fromkeys(values))
