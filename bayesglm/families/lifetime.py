"""A stand-in for a family of times to an event, whose "mean" is some other summary of those times.

So predictions, averages and effects can all be about survival, hazards, medians or restricted means. Each is given
survival to the first entry, since the data say nothing of the time before it, or else to a later time that is `given`.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError, listing
from .abilities import TimeToEvent
from .competing import CompetingRisks
from .general import General
from .late_entry import hazard, log_survival_since, median_since, restricted_means_since
from .proportional_hazards import last_time_of, ties_of
from .stand_in import StandIn

KINDS = ("survival", "hazard", "median", "rmst", "incidence")
STEP = 1e-5  # of central differences in a linear predictor, which is a log
MOST_TIMES = 5000  # With 4,000 draws, those of one row then take 160 MB.


class Lifetime(StandIn):
    def __init__(self, family: General, kind: str, times: Any, start: float = 0.0) -> None:
        """`kind` may also be "mean"."""
        if not isinstance(family.distribution, TimeToEvent | CompetingRisks):
            raise InputError(
                f"kind={kind!r} is for times to an event, under family='weibull', 'proportional_hazards', 'lognormal' "
                f"or 'gamma', and not {family.name!r}."
            )
        super().__init__(family)
        self.kind, self.times = kind, _checked_times(kind, times, family.distribution)
        self.start = start
        if kind == "hazard" and (early := [time for time in self.times if time < start]):
            raise InputError(
                f"times= has {listing(early)}, before the first entry or given=, {start:g}, when nobody was at risk."
            )

    def unwrapped(self, eta: Array, aux: Any) -> tuple[General, Array, Any]:
        return self._family.unwrapped(eta, aux)

    def mean(self, eta: Array, aux: Any = None) -> Array:
        """With the times on the first axis."""
        family, eta, aux = self._family.unwrapped(eta, aux)
        if self.kind == "median":
            return median_since(family, self.start, eta, aux)
        if self.kind in ("rmst", "mean"):
            return restricted_means_since(family, self.start, self.times or [np.inf], eta, aux)
        times = np.array(self.times, float)[:, None, None]
        if self.kind == "hazard":
            return hazard(family, times, eta, aux)
        return np.exp(log_survival_since(family, self.start, times, eta, aux))

    def along(self, start: Array, stop: Array, begins: Array, eta: Array, aux: Any) -> Array:
        """`mean` for subjects whose rows follow one another in time. `begins` has the place of each one's first row."""
        family, *arguments = self._family.unwrapped(eta, aux)

        def lost_by(time: float) -> Array:
            return log_survival_since(family, start, np.clip(time, start, stop), *arguments)

        def of_subjects(values: Array) -> Array:
            return np.add.reduceat(values, begins, axis=-1)

        if self.kind == "survival":
            return np.exp(np.concatenate([of_subjects(lost_by(time)) for time in self.times]))
        if self.kind == "hazard":
            times = np.array(self.times, float)[:, None, None]
            since = np.where(np.isin(np.arange(len(start)), begins), -np.inf, start)
            return of_subjects(np.where((since < times) & (times <= stop), hazard(family, times, *arguments), 0))

        # Each row adds the time that is spent in it, times the chance of reaching it.
        lost, spent = lost_by(max(self.times)), np.zeros((len(self.times), *eta.shape[1:]))
        reached = np.concatenate([np.cumsum(own, axis=-1) - own for own in np.split(lost, begins[1:], axis=-1)], -1)
        for since, until in np.unique(np.column_stack([start, stop]), axis=0):
            rows = (start == since) & (stop == until)
            own = self._family.unwrapped(eta[..., rows], aux)[1:]
            spent[..., rows] = (
                restricted_means_since(family, since, np.clip(self.times, since, until).tolist(), *own) - since
            )
        return np.minimum(self.times, self.start)[:, None, None] + of_subjects(np.exp(reached) * spent)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        if self.kind == "median" and ties_of(self):
            raise InputError(
                "With tied times a median moves in steps, and has no slope. Give change=, or use kind='rmst'."
            )
        sizes = STEP * (
            np.ones(eta.shape) if not self.bounded else np.concatenate([np.abs(eta[:1]), np.ones(eta[1:].shape)])
        )
        steps = sizes * np.eye(len(eta))[:, :, None, None]
        slopes = [
            (self.mean(eta + h, aux) - self.mean(eta - h, aux)) / (2 * size)
            for h, size in zip(steps, sizes, strict=True)
        ]
        return lambda change: np.asarray(sum(slope * own for slope, own in zip(slopes, change, strict=True)))


def _listed(times: Any) -> list[Any]:
    """They are counted before they are copied, since a range or a generator may have no end."""
    if isinstance(times, range | Iterator | list | tuple):
        times = list(islice(times, MOST_TIMES + 1))
    try:
        count = np.size(times)
    except ValueError:
        raise InputError("times= takes a flat list of numbers, as in times=[180, 365].") from None
    if count > MOST_TIMES:
        raise InputError(f"times= has more than {MOST_TIMES:,} values, which is the limit. A curve needs about 100.")
    return np.ravel(times).tolist()


def _checked_times(kind: str, times: Any, family: General) -> list[Any]:
    if kind in ("median", "mean"):
        if times is not None:
            raise InputError(f"A {kind} time takes no times=.")
        return []
    values = [] if times is None else _listed(times)
    least = "above zero" if kind == "hazard" else "0 or more"
    if not values or not all(
        isinstance(t, Real) and 0 <= float(t) < np.inf and (t or kind != "hazard") for t in values
    ):
        raise InputError(f"kind={kind!r} needs times=, as in times=[180, 365]: finite numbers, {least}.")
    if beyond := [time for time in values if time > last_time_of(family)]:
        raise InputError(
            f"times= has {listing(beyond)}, beyond the last observed time, {last_time_of(family):g}. The {family.name} "
            "family knows nothing of the hazard there. To extrapolate, use family='weibull' or 'lognormal'."
        )
    return list(dict.fromkeys(values))


def checked_given(given: Any, family: General) -> float:
    if not isinstance(given, Real) or not 0 <= float(given) < np.inf:
        raise InputError(f"given= is the one time that has been survived already, as in given=365, and not {given!r}.")
    if float(given) >= last_time_of(family):
        raise InputError(f"given={given!r} is not before the last observed time, {last_time_of(family):g}.")
    return float(given)
