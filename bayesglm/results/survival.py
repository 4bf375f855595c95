"""What the data alone say of survival, and the model's version of the same, among the same rows at risk."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.regression import Regression
from ..families.tails import log_survival
from .fitted import Fitted
from .replicates import REPLICATES
from .weighting import quantile

PERIODS = 4  # of follow-up, each with about as many events
WELL_OBSERVED = 0.9  # Few rows are followed past this quantile of the times.
TREND = "correlation of event time with "
RECURRING_SUBJECTS = (
    "Many rows begin where another ends. If a subject has several, it counts that many times in this average, which "
    "favours those who survive."
)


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


def subjects_seem_to_recur(regression: Regression, frame: pd.DataFrame) -> bool:
    """Whether most rows that enter late begin where a censored one ends, as start-stop rows do."""
    if "entry" not in regression.formula.observed:
        return False
    rows = FollowUp.of(regression.block(frame))
    starts, stops = Counter(rows.entry[rows.entry > 0]), Counter(rows.exit[~rows.event])
    return (starts & stops).total() > starts.total() / 2


def _in_each_period(fitted: Fitted, piece: Block, eta: Array, edges: Array) -> tuple[Array, Array]:
    """Each row's expected events while at risk, shaped (periods, draws, rows); and its time at risk."""
    rows, (family, eta, aux) = FollowUp.of(piece), fitted.regression.family.unwrapped(eta, fitted.aux)
    times = np.clip(edges[:, None], rows.entry, rows.exit)
    so_far = [-log_survival(family, until, eta, aux, 1)[0] for until in times]
    return np.diff(so_far, axis=0), np.diff(times, axis=0)


def exposure(fitted: Fitted, frame: pd.DataFrame, edges: Array) -> tuple[Array, Array]:
    """In each period between the edges: the events that each draw expects of those at risk, and their time at risk."""

    def of_piece(piece: Block, eta: Array, _: object) -> Array:
        events, time_at_risk = _in_each_period(fitted, piece, eta, edges)
        return np.vstack([(events @ piece.weights).T, time_at_risk @ piece.weights])

    sums = sum(fitted.map(frame, of_piece, response=True), np.zeros(()))
    return sums[:-1], sums[-1]


def event_statistics(fitted: Fitted, frame: pd.DataFrame, rng: np.random.Generator) -> tuple[list[str], Array]:
    """The number of events in each period, and each column's trend: first in the data, and then for each draw.

    A draw's events are Poisson counts, with the means that it expects of the rows at risk.
    """
    block, few = fitted.regression.block(frame), fitted.thinned(REPLICATES)
    rows = FollowUp.of(block)
    times, weights = rows.exit[rows.event], rows.weights[rows.event]
    edges = np.unique([0, *quantile(times, weights, np.arange(1, PERIODS) / PERIODS), rows.exit.max()])
    periods = np.searchsorted(edges, times) - 1
    # Under sampling weights a simulated event counts for a typical event's weight.
    unit = weights @ weights / weights.sum() if fitted.regression.weighting.sampling else 1
    simulated = unit * rng.poisson(exposure(few, frame, edges)[0] / unit)
    counts = np.vstack([np.bincount(periods, weights, len(edges) - 1), simulated])
    names = [f"number of events from {start:g} to {end:g}" for start, end in pairwise(edges)]
    if not np.ptp(periods):
        return names, counts
    terms, trends = _trends(few, frame, block[rows.event], edges, unit, rng)
    return [*names, *(TREND + term for term in terms)], np.hstack([counts, trends])


def _trends(
    fitted: Fitted, frame: pd.DataFrame, events: Block, edges: Array, unit: float, rng: np.random.Generator
) -> tuple[list[str], Array]:
    """The correlation, over the events, of each column with the period. It is off if an effect fades or grows.

    Like Schoenfeld's test, this compares who has the events with who was expected to. A draw's sum over Poisson counts
    is taken to be normal, and is standardised as the data's is.
    """
    shares, periods = events.weights / events.weights.sum(), np.searchsorted(edges, events.y) - 1
    varies = np.flatnonzero(np.ptp(events.X, axis=0))

    def standardiser(values: Array) -> Callable[[Array], Array]:
        centre = shares @ values
        sd = np.sqrt(shares @ (values - centre) ** 2)
        return lambda others: (others - centre) / sd

    columns, lateness = standardiser(events.X[:, varies]), standardiser(periods)(np.arange(len(edges) - 1))

    def moments(piece: Block, eta: Array, _: object) -> Array:
        expected, x = _in_each_period(fitted, piece, eta, edges)[0] * piece.weights, columns(piece.X[:, varies])
        return np.array([np.tensordot(lateness**power, expected, 1) @ x**power for power in (1, 2)])

    mean, variance = sum(fitted.map(frame, moments, response=True), np.zeros(()))
    simulated = rng.normal(mean, np.sqrt(unit * np.maximum(variance, 0))) / events.weights.sum()
    observed = shares * lateness[periods] @ columns(events.X[:, varies])
    return [fitted.regression.terms[j] for j in varies], np.vstack([observed, simulated])
