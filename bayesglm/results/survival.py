"""What the data alone say of survival, and the model's version of the same, among the same rows at risk."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import exprel

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..families import General
from ..families.competing import CompetingRisks, OneCause, of_cause
from ..families.incidence import JUST_BEFORE
from ..families.proportional_hazards import ties_of
from ..families.tails import log_survival
from .fitted import Fitted
from .replicates import REPLICATES
from .subjects import Subjects
from .weighting import quantile

PERIODS = 4  # of follow-up, each with about as many events
WELL_OBSERVED = 0.9  # Few rows are followed past this quantile of the times.
MOST_STEPS_DRAWN = 100  # Any more tied times than this are too close for their steps to show.


@dataclass(frozen=True)
class FollowUp:
    """Each row is at risk after its entry, and up to its exit."""

    entry: Array
    exit: Array
    event: Array
    weights: Array

    @classmethod
    def of(cls, block: Block, family: General | None = None) -> "FollowUp":
        """Any cause is an event, unless the `family` stands for one of them."""
        record = of_cause(block.given, family.cause) if isinstance(family, OneCause) else block.given
        return cls(np.maximum(record.least, 0), block.y, ~record.censored, block.weights)

    def at_risk(self, times: Array) -> Array:
        """The weight at risk just before each time; at the first entry, just after it."""
        times = np.where(times == self.entry.min(), np.nextafter(times, np.inf), times)

        def passed(ends: Array) -> Array:
            order = np.argsort(ends)
            cumulative_weight = np.append(0, np.cumsum(self.weights[order]))
            return cumulative_weight[np.searchsorted(ends[order], times)]

        return passed(self.entry) - passed(self.exit)

    def kaplan_meier(self) -> tuple[Array, Array]:
        """The times at which the curve steps, from the first entry to the last exit, and its height from each on."""
        times, place = np.unique(self.exit, return_inverse=True)
        hazards = np.bincount(place, self.weights * self.event) / self.at_risk(times)
        return np.append(self.entry.min(), times), np.append(1, np.cumprod(np.maximum(1 - hazards, 0)))


def horizon(fitted: Fitted, frame: pd.DataFrame) -> float:
    """A round time up to which survival is well observed."""
    regression, start = fitted.regression, fitted.regression.first_entry
    rows = FollowUp.of(regression.block(frame))
    lasts = pd.Series(rows.exit).groupby(Subjects.of(regression, frame).codes).idxmax().to_numpy()
    time = quantile(rows.exit[lasts], rows.weights[lasts], WELL_OBSERVED)
    step = 10 ** (np.floor(np.log10(time - start)) - 1)
    return min(float(f"{np.floor(time / step + 1e-9) * step:.12g}"), float(time))


def each_cause(fitted: Fitted) -> dict[Any, Fitted]:
    """By its label, the fit of each cause's own hazard. A model with one cause is its own, under no label."""
    regression, family = fitted.regression, fitted.regression.family
    if not isinstance(family, CompetingRisks):
        return {None: fitted}
    return {
        label: replace(fitted, regression=replace(regression, family=OneCause(family, cause)))
        for cause, label in enumerate(regression.formula.observed.causes)
    }


def in_each_period(fitted: Fitted, piece: Block, eta: Array, edges: Array) -> Array:
    """Each row's expected events while at risk, shaped (periods, draws, rows)."""
    rows, (family, eta, aux) = (
        FollowUp.of(piece, fitted.regression.family),
        fitted.regression.family.unwrapped(eta, fitted.aux),
    )
    times = np.clip(edges[:, None], rows.entry, rows.exit)
    so_far = [-log_survival(family, until, eta, aux, 1)[0] for until in times]
    if ties := ties_of(family):
        # A tied event came at some time in its period. This is the part of the period's hazard that it escaped.
        start, end = ties.around(rows.exit)
        at_once = (log_survival(family, start, eta, aux, 1) - log_survival(family, end, eta, aux, 1))[0]
        escaped = rows.event * (at_once - 1 + 1 / exprel(at_once))
        so_far = [total - escaped * (until >= rows.exit) for total, until in zip(so_far, times, strict=True)]
    return np.diff(so_far, axis=0)


def expected_events(fitted: Fitted, frame: pd.DataFrame, edges: Array) -> Array:
    """In each period between the edges, the events that each draw expects of those at risk."""

    def of_piece(piece: Block, eta: Array, _: object) -> Array:
        return (in_each_period(fitted, piece, eta, edges) @ piece.weights).T

    return sum(fitted.map(frame, of_piece, response=True), np.zeros(()))


def survival_of_those_at_risk(fitted: Fitted, frame: pd.DataFrame, edges: Array) -> tuple[Array, Array]:
    """The model's version of Kaplan and Meier's curve: the edges, with any tied times, and each draw's heights."""
    ties = ties_of(fitted.regression.family)
    tied = np.array(ties.ends if len(ties) <= MOST_STEPS_DRAWN else ())
    tied = tied[(tied > edges[0]) & (tied <= edges[-1])]
    edges = np.unique([*edges, *tied, *(JUST_BEFORE * tied)])
    is_step = np.isin(edges[1:], tied)

    def of_piece(piece: Block, eta: Array, _: object) -> Array:
        rows, (family, eta, aux) = FollowUp.of(piece), fitted.regression.family.unwrapped(eta, fitted.aux)
        times = np.clip(edges[:, None], rows.entry, rows.exit)
        events, before = np.zeros((fitted.count, len(is_step))), log_survival(family, times[0], eta, aux, 1)[0]
        for period in np.flatnonzero(np.diff(times, axis=0).any(axis=1)):
            after = log_survival(family, times[period + 1], eta, aux, 1)[0]
            events[:, period] = (-np.expm1(after - before) if is_step[period] else before - after) @ piece.weights
            before = after
        return np.vstack([events, np.diff(times, axis=0) @ piece.weights])

    by_exit = frame.iloc[np.argsort(fitted.observed(frame)[0])]  # A piece then has no part in the later periods.
    sums = sum(fitted.map(by_exit, of_piece, response=True), np.zeros(()))
    events, at_risk = sums[:-1], sums[-1] / np.diff(edges)
    shares = np.divide(events, at_risk, out=np.zeros(events.shape), where=at_risk > 0)
    passing = np.where(is_step, np.maximum(1 - shares, 0), np.exp(-shares))
    return edges, np.cumprod(np.pad(passing, [(0, 0), (1, 0)], constant_values=1), axis=1)


def event_counts(fitted: Fitted, frame: pd.DataFrame, rng: np.random.Generator) -> tuple[list[str], Array]:
    """The number of events in each period: first in the data, and then for each draw.

    A draw's events are Poisson counts, with the means that it expects of the rows at risk.
    """
    block, few = fitted.regression.block(frame), fitted.thinned(REPLICATES)
    rows = FollowUp.of(block, fitted.regression.family)
    times, weights = rows.exit[rows.event], rows.weights[rows.event]
    edges = np.unique([rows.entry.min(), *quantile(times, weights, np.arange(1, PERIODS) / PERIODS), rows.exit.max()])
    periods = np.searchsorted(edges, times) - 1
    # Under sampling weights a simulated event counts for a typical event's weight.
    unit = weights @ weights / weights.sum() if fitted.regression.weighting.sampling else 1
    simulated = unit * rng.poisson(expected_events(few, frame, edges) / unit)
    counts = np.vstack([np.bincount(periods, weights, len(edges) - 1), simulated])
    names = [f"number of events from {start:g} to {end:g}" for start, end in pairwise(edges)]
    return names, counts
