"""Choosing the draw that imputes the next data set, on the far side of the posterior from the last.

A data set's posterior leans towards the draw that imputed it, so successive data sets are alike. Overrelaxation makes
the chain forget up to twice as fast, so that fewer data sets give the same accuracy.

This is Neal's (1998) ordered overrelaxation in several dimensions. Given the new data set, the last draw is itself a
draw from its posterior, and so is exchangeable with some fresh ones. Each of them is given a different partner, by a
rule that does not know which is the last. The last one's partner is then a draw from that posterior too.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..compute.arrays import Array

CANDIDATES = 63  # Fewer would seldom hold an opposite in several dimensions, and matching takes cubic time.


class Overrelaxation:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._last: Array | None = None
        self._correlations: list[Array] = []

    @property
    def correlations(self) -> Array | float:
        """Between partners, for each parameter. They are near -1 if there are few parameters, and near 0 if many."""
        return np.mean(self._correlations, axis=0) if self._correlations else 0.0

    def choose(self, draws: Array) -> int:
        """Return the position of one of these draws, which are shaped (draws, parameters)."""
        offered = self._rng.permutation(len(draws))[:CANDIDATES]
        if self._last is None:
            chosen = offered[0]
        else:
            chosen = offered[self._partners(np.vstack([draws[offered], self._last]))[-1]]
        self._last = draws[chosen]
        return int(chosen)

    def _partners(self, draws: Array) -> Array:
        """The permutation that makes partners as unlike as they can be. No draw is its own."""
        standardised = np.nan_to_num((draws - draws.mean(axis=0)) / draws.std(axis=0), posinf=0, neginf=0)
        likeness = standardised @ standardised.T
        np.fill_diagonal(likeness, np.inf)
        _, partners = linear_sum_assignment(likeness)
        self._correlations.append(np.mean(standardised * standardised[partners], axis=0))
        return partners
