"""The gaps between the times of one or more series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..errors import InputError
from .evaluation import Evaluator
from .series_call import SeriesCall

GAP_DIGITS = 30  # in binary. Gaps that agree so far differ only by rounding, as months do in decimal years.
ROUNDING = 1e-13  # of the largest time. Times that are nearer than this are the same.


@dataclass(frozen=True)
class Spacing:
    """Of times that are in order, series by series."""

    is_first: Array  # in its series
    gaps: Array  # since the time before, for those that are not first

    @classmethod
    def of(cls, owners: Array, times: Array) -> "Spacing":
        is_first = np.diff(owners, prepend=-1) != 0
        mantissas, exponents = np.frexp(np.diff(times)[~is_first[1:]])
        return cls(is_first, np.ldexp(np.round(np.ldexp(mantissas, GAP_DIGITS)), exponents - GAP_DIGITS))

    @classmethod
    def of_rows(cls, call: SeriesCall, owners: Array, times: Array) -> "Spacing":
        """From rows in any order, of which several may share a time."""
        order = np.lexsort((times, owners))
        kept = order[~repeats(owners[order], times[order])]
        if not len((spacing := cls.of(owners[kept], times[kept])).gaps):
            where = f" in each level of {call.by.label}" if call.by else ""
            raise InputError(f"{call.name} needs two times or more, and {call.time.label} has only one{where}.")
        return spacing

    @cached_property
    def step(self) -> float:
        """The typical gap."""
        return float(np.quantile(self.gaps, 0.5, method="lower"))

    @cached_property
    def span(self) -> float:
        """The mean length of the series that have any."""
        return float(self.gaps.sum() / np.sum(self.is_first[:-1] & ~self.is_first[1:]))

    @property
    def alternates(self) -> bool:
        """Whether a negative correlation has a meaning: its powers must be real, and some must show its sign."""
        return bool(np.all(self.gaps % 1 == 0) and np.any(self.gaps % 2 == 1))

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The distinct gaps, and the position among them of each time's. A first time has the position after them."""
        gaps, positions = np.unique(self.gaps, return_inverse=True)
        kinds = np.full(len(self.is_first), len(gaps))
        kinds[~self.is_first] = positions
        return gaps, kinds


def repeats(owners: Array, times: Array) -> Array:
    """Which of some times that are in order are the same as the one before."""
    return np.append(False, (np.diff(owners) == 0) & (np.diff(times) <= ROUNDING * np.abs(times).max()))


def times_in(call: SeriesCall, evaluator: Evaluator, frame: pd.DataFrame) -> Array:
    values = evaluator.value(call.time, frame)
    if isinstance(values, pd.Categorical) and len(values):
        if not pd.api.types.is_numeric_dtype(values.categories):
            name = call.time.variables[0]
            raise InputError(
                f"In {call.name}, {call.time.label} must be a number, since the gaps count, and it holds labels such "
                f"as {values[0]!r}. For dates, use (pd.to_datetime(data[{name!r}]) - pd.Timestamp('2000')).dt.days."
            )
        return np.asarray(values, float)
    return evaluator.numbers(call.time, frame) if len(frame) else np.zeros(0)
