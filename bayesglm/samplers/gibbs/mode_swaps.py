"""Proposals that carry a chain from one mode to the matching point of another.

A chain picks an ordered pair of modes at random. Its common coefficients and θ go through the affine map that takes the
first mode's normal approximation to the second's, and its effects are shifted likewise. The reverse pair undoes that
and is as likely, so Metropolis's rule needs only the map's Jacobian.
"""

import numpy as np

from ...compute.arrays import Array
from ...posterior.region import Region


class ModeSwaps:
    def __init__(self, regions: list[Region], n_common: int) -> None:
        self._centres = np.array([region.centre for region in regions])
        self._effects = np.array([region.mode.b[n_common:] for region in regions])
        self._spreads = np.array([region.spread for region in regions])
        self._inverses, self._log_volumes = np.linalg.inv(self._spreads), np.linalg.slogdet(self._spreads)[1]

    def propose(self, leading: Array, effects: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The new common coefficients with θ, the new effects, and the log Jacobian."""
        count = len(self._centres)
        start = rng.integers(count, size=len(leading))
        end = (start + rng.integers(1, count, size=len(leading))) % count
        white = np.matvec(self._inverses[start], leading - self._centres[start])
        return (
            self._centres[end] + np.matvec(self._spreads[end], white),
            effects + self._effects[end] - self._effects[start],
            self._log_volumes[end] - self._log_volumes[start],
        )
