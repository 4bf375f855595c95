"""Times that many events share, as when times are in whole years.

An event at a tied time is only known to have happened since the time of the event before it. So the hazard of that
whole period falls at its end, and the survival curve steps there, as Kaplan and Meier's does. Under proportional
hazards that is Prentice and Gloeckler's (1978) model of grouped times, in which a ratio is not attenuated.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..compute.arrays import Array

ROUNDING = 1e-12  # Times that differ by less than this share are one, as 0.1 + 0.2 and 0.3 are.


@dataclass(frozen=True)
class Ties:
    starts: tuple[float, ...] = ()  # Each period begins just after its start,
    ends: tuple[float, ...] = ()  # and includes its end, which is the tied time.

    def __len__(self) -> int:
        return len(self.ends)

    @cached_property
    def _periods(self) -> Array:
        """The starts and the ends, with a last period that no time is in."""
        return np.array([[*self.starts, np.inf], [*self.ends, np.inf]])

    def around(self, times: Array) -> tuple[Array, Array]:
        """The start and the end of the period that each time is in. Both are the time itself if it is in none."""
        start, end = self._periods[:, np.searchsorted(self._periods[1, :-1] * (1 + ROUNDING), times)]
        inside = times > start
        return np.where(inside, start, times), np.where(inside, end, times)

    def hold(self, times: Array) -> Array:
        """Whether each time is in a period."""
        start, end = self.around(times)
        return start < end

    def reached(self, times: Array) -> Array:
        """The time up to which the hazard has fallen: the start of a period, until its end comes."""
        start, end = self.around(times)
        return np.where(times >= end * (1 - ROUNDING), end, start)

    def pymc_around(self, times: Any) -> tuple[Any, Any]:
        import pytensor.tensor as pt

        place = pt.searchsorted(self._periods[1, :-1] * (1 + ROUNDING), times)
        start, end = (pt.as_tensor(edges)[place] for edges in self._periods)
        return pt.where(times > start, start, times), pt.where(times > start, end, times)

    def pymc_reached(self, times: Any) -> Any:
        import pytensor.tensor as pt

        start, end = self.pymc_around(times)
        return pt.where(times >= end * (1 - ROUNDING), end, start)
