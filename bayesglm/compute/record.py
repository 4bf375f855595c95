"""How each row's response was recorded, where that was not simply as one value of the family's."""

from typing import Any, NamedTuple

import numpy as np

from .arrays import Array


class Record(NamedTuple):
    """A value of each field for each row. Every bound is inclusive, and infinite if there is none."""

    trials: Array
    precision: Array  # by which the row's dispersion is divided
    lower: Array  # The response lies between this and the next, which are equal if it is known exactly.
    upper: Array
    least: Array  # The row would not have been recorded had its response been outside this and the next.
    most: Array
    floor: Array  # Any response beyond this or the next would have been recorded as that limit.
    ceiling: Array
    cause: Array  # of an event, as its position among some that compete

    @classmethod
    def exact(cls, y: Array, trials: Any = 1) -> "Record":
        ones = np.ones(np.shape(y))
        lowest, highest = -np.inf * ones, np.inf * ones
        return cls(trials * ones, ones, y, y, lowest, highest, lowest, highest, cause=0 * ones)

    def rows(self, rows: Array) -> "Record":
        return Record(*(values[rows] for values in self))

    @property
    def censored(self) -> Array:
        return self.lower != self.upper

    @property
    def truncated(self) -> Array:
        return np.isfinite(self.least) | np.isfinite(self.most)
