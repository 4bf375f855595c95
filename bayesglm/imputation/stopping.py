"""How many completed data sets are enough.

A chain that stops as soon as its data sets look alike enough keeps the runs in which they happen to differ too little,
so its intervals are too narrow. The number is therefore planned from the gaps alone. It is raised only if the data sets
then show that it is too small.
"""

import math
from collections.abc import Iterable

import numpy as np

from ..compute.arrays import Array
from ..results.pooling import share_between

FEWEST_SETS, MOST_PLANNED, MOST_SETS = 20, 60, 200
SETS_PER_CENT = 1.5  # of incomplete rows. The usual rule is one, but that is for independent data sets.
MOST_ERROR = 0.125  # of a posterior mean, in posterior sds, that may come from having few data sets
MOST_CORRELATION = 0.99  # It keeps the number that is needed finite.
ASTRAY = 3  # sds of the data sets' means


def planned_sets(incomplete_share: float) -> int:
    return min(max(math.ceil(SETS_PER_CENT * 100 * incomplete_share), FEWEST_SETS), MOST_PLANNED)


class Tally:
    """The posterior mean and variance of each parameter in each data set, in the order of the chain."""

    def __init__(self) -> None:
        self._means: list[Array] = []
        self._variances: list[Array] = []
        self._draws = 0

    @classmethod
    def of(cls, each: Iterable[Array]) -> "Tally":
        tally = cls()
        for draws in each:
            tally.add(draws)
        return tally

    def __len__(self) -> int:
        return len(self._means)

    def add(self, draws: Array) -> None:
        self._means.append(draws.mean(axis=0))
        self._variances.append(draws.var(axis=0, ddof=1))
        self._draws = len(draws)

    def drop_first(self) -> None:
        del self._means[0], self._variances[0]

    @property
    def shares(self) -> Array:
        """Of each parameter's variance, that are due to the gaps."""
        return np.nan_to_num(share_between(np.array(self._means), np.array(self._variances), self._draws))

    def starts_astray(self) -> bool:
        """Tell whether the first data set still shows where the chain began, beside the later half."""
        later = np.array(self._means[len(self) // 2 :])
        sds = np.maximum(later.std(axis=0, ddof=1), np.sqrt(self._variances[-1]) / 2)
        return bool(np.any(np.abs(self._means[0] - later.mean(axis=0)) > ASTRAY * sds))

    def sets_needed(self, overrelaxed: Array | float) -> int:
        """The number that holds every Monte Carlo error to MOST_ERROR.

        If a share λ of a variance is due to the gaps, successive data sets' means have a correlation of λ. A chain that
        is slow hides some of that share, so the correlation that is seen counts if it is clearly higher. At each
        further lag it is multiplied by λ + α(1 − λ), where α is the correlation that overrelaxation gives its draws.
        """
        shares, means = self.shares, np.array(self._means) - np.mean(self._means, axis=0)
        seen = np.nan_to_num(np.sum(means[1:] * means[:-1], axis=0) / np.sum(means**2, axis=0))
        first = np.minimum(np.maximum(shares, seen - 1 / np.sqrt(len(self))), MOST_CORRELATION)
        decay = first + overrelaxed * (1 - first)
        autocorrelation_time = 1 + 2 * first / (1 - decay)
        return math.ceil(np.max(shares * autocorrelation_time, initial=0) / MOST_ERROR**2)
