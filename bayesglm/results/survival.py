"""What the data alone say of survival, and the model's version of the same, among the same rows at risk."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..families.tails import log_survival
from .fitted import Fitted
from .replicates import REPLICATES
from .weighting import quantile

PERIODS = 4  # of follow-up, each with about as many events
WELL_OBSERVED = 0.9  # Few rows are followed past this quantile of the times.


@dataclass(frozen=True)
class FollowUp:
    """Each row is at risk after its entry, and up to its exit."""

    entry: Array
    exit: Array
    event: Array
    weights: Array

    @classmethod
    def of(cls, block: Block) -> "FollowUp":
        return cls(np.maximum(block.given.least, 0), block.y, ~block.given.censored, block.weights)

    def at_risk(self, times: Array) -> Array:
        """The weight at risk just before each time; at zero, just after it."""

        def passed(ends: Array) -> Array:
            order = np.argsort(ends)
            return np.append(0, np.cumsum(self.weights[order]))[
                np.searchsorted(ends[order], np.maximum(times, np.finfo(float).tiny))
            ]

        return passed(self.entry) - passed(self.exit)

    def kaplan_meier(self) -> tuple[Array, Array]:
        """The times at which the curve steps, from zero to the last exit, and its height from each on."""
        times, place = np.unique(self.exit, return_inverse=True)
        hazards = np.bincount(place, self.weights * self.event) / self.at_risk(times)
        return np.append(0, times), np.append(1, np.cumprod(np.maximum(1 - hazards, 0)))


def horizon(fitted: Fitted, frame: pd.DataFrame) -> float:
    """A round time up to which survival is well observed."""
    rows = FollowUp.of(fitted.regression.block(frame))
    time = quantile(rows.exit, rows.weights, WELL_OBSERVED)
    step = 10 ** (np.floor(np.log10(time)) - 1)
    return float(f"{time // step * step:.2g}")


def exposure(fitted: Fitted, frame: pd.DataFrame, edges: Array) -> tuple[Array, Array]:
    """In each period between the edges: the events that each draw expects of those at risk, and their time at risk."""

    def of_piece(piece: Block, eta: Array, _: object) -> Array:
        rows, (family, eta, aux) = FollowUp.of(piece), fitted.regression.family.unwrapped(eta, fitted.aux)
        times = np.clip(edges[:, None], rows.entry, rows.exit)
        so_far = [-log_survival(family, until, eta, aux, 1)[0] @ rows.weights for until in times]
        return np.diff(np.vstack([np.transpose(so_far), times @ rows.weights]))

    sums = sum(fitted.map(frame, of_piece, response=True), np.zeros(()))
    return sums[:-1], sums[-1]


def events_by_period(fitted: Fitted, frame: pd.DataFrame, rng: np.random.Generator) -> tuple[list[str], Array]:
    """The numbers of events: first in the data, and then as Poisson counts with the means that the draws expect."""
    rows = FollowUp.of(fitted.regression.block(frame))
    times, weights = rows.exit[rows.event], rows.weights[rows.event]
    edges = np.unique([0, *quantile(times, weights, np.arange(1, PERIODS) / PERIODS), rows.exit.max()])
    observed = np.bincount(np.searchsorted(edges, times) - 1, weights, len(edges) - 1)
    # Under sampling weights a simulated event counts for a typical event's weight.
    unit = weights @ weights / weights.sum() if fitted.regression.weighting.sampling else 1
    simulated = unit * rng.poisson(exposure(fitted.thinned(REPLICATES), frame, edges)[0] / unit)
    names = [f"number of events from {start:g} to {end:g}" for start, end in pairwise(edges)]
    return names, np.vstack([observed, simulated])
