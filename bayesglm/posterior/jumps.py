"""Moves of b to other modes, each of which refits a few rows and leaves θ about where it was.

If k levels have two modes each, the posterior has 2ᵏ, which are too many to list. But the moves add up, so only k need
be known. Moves that refit the same rows exclude one another, and make one site. A state says which jumps have been
made, with at most one for each site. Every b lies in the cell of exactly one state: that of the nearest modes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array

RIVALS = 0.5  # the cosine between two moves, under H, above which they refit much the same rows
DEPENDENT = 1e-3  # an eigenvalue of those cosines below which a move is only a combination of others


@dataclass(frozen=True)
class Jumps:
    origin: Array  # b at the mode from which they start
    moves: Array  # (jumps, size)
    readings: Array  # H times the moves, where H is b's precision
    log_odds: Array  # roughly, of each mode against the origin

    def __len__(self) -> int:
        return len(self.moves)

    @cached_property
    def _products(self) -> Array:
        products = self.moves @ self.readings.T
        return (products + products.T) / 2

    @cached_property
    def _lengths(self) -> Array:
        return np.sqrt(np.diag(self._products))

    @cached_property
    def _cosines(self) -> Array:
        return self._products / np.outer(self._lengths, self._lengths)

    @cached_property
    def sites(self) -> list[Array]:
        """The positions of each site's jumps."""
        from scipy.sparse.csgraph import connected_components

        count, labels = connected_components(np.abs(self._cosines) > RIVALS)
        return [np.flatnonzero(labels == site) for site in range(count)]

    @cached_property
    def _to_progress(self) -> Array:
        """It regresses a move of b on all the jumps, and gives the product of each jump with its own site's part."""
        inverse = np.linalg.pinv(self._cosines, DEPENDENT, hermitian=True) / np.outer(self._lengths, self._lengths)
        within_sites = np.zeros(self._products.shape)
        for site in self.sites:
            within_sites[np.ix_(site, site)] = self._products[np.ix_(site, site)]
        return within_sites @ inverse @ self.readings

    def states(self, b: Array) -> Array:
        """The cell of each b, as flags shaped (points, jumps)."""
        # This is half of what a jump takes off the squared distance to b.
        nearness = (b - self.origin) @ self._to_progress.T - self._lengths**2 / 2
        made = np.zeros(nearness.shape, bool)
        for site in self.sites:
            nearest = site[np.argmax(nearness[:, site], axis=1)]
            made[np.arange(len(b)), nearest] = nearness[:, site].max(axis=1) > 0
        return made

    def undone(self, b: Array) -> Array:
        """Each b, brought back to the origin's cell."""
        return b - self.states(b) @ self.moves
