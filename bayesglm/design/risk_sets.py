"""Who was at risk in each of many short periods, and Cox's model of them.

Here the hazard has a free level in every period, which makes the likelihood Cox's in all but name. This fit only shows
what shape a baseline must be able to take, so it leaves out groups and smooths.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Blocks

MOST_PASSES = 12  # Newton's method needs about five.
TOLERANCE = 0.01  # the Newton decrement: a tenth of a standard error
PRIOR_WIDTH = 5.0  # of a standardised coefficient. It keeps finite those of which the risk sets say nothing.
MOST_LOG_RISK = 30.0  # beside the average row's, so that sums over those at risk keep some digits


@dataclass(frozen=True)
class Spells:
    """Some rows. Each is at risk after its entry, and up to its exit."""

    entry: Array
    exit: Array
    event: Array
    weights: Array
    X: Array
    offset: Array

    def exposure(self, edges: Array, values: Array) -> Array:
        """In each period, the sum over the rows of their time at risk times each column of `values`."""
        widths = np.diff(edges)

        def until(times: Array) -> Array:
            period = np.clip(np.searchsorted(edges, times) - 1, 0, len(widths) - 1)
            ending, partly = (
                np.column_stack([np.bincount(period, column * scale, len(widths)) for column in values.T])
                for scale in (1, times - edges[period])
            )
            ending_later = np.cumsum(ending[::-1], axis=0)[::-1] - ending
            return partly + widths[:, None] * ending_later

        return until(self.exit) - until(self.entry)


@dataclass(frozen=True)
class RiskSets:
    edges: Array  # A period includes its later edge.
    events: Array  # in each period, as are the next two
    at_risk: Array  # the sum of the rows' relative risks, averaged over the period
    means: Array  # of the columns among those at risk
    precision: Array  # of the coefficients

    @cached_property
    def errors(self) -> Array:
        return np.sqrt(np.abs(np.diag(np.linalg.inv(self.precision))))

    @property
    def of_time(self) -> Array:
        """Which columns are the same in all who are at risk together, as a period's own term is."""
        return self.errors > PRIOR_WIDTH / 2

    @property
    def hazards(self) -> Array:
        """The steps of Breslow's estimate of the cumulative hazard."""
        return self.per_risk(self.events)

    def per_risk(self, values: Array) -> Array:
        return np.divide(values, self.at_risk, out=np.zeros(len(values)), where=self.at_risk > 0)


def cox(spells: Blocks[Spells], edges: Array, events: Array) -> RiskSets:
    """Newton's method, with step halving. The columns must be standardised."""
    of_events = spells.sum(lambda rows: (rows.weights * rows.event) @ rows.X)

    def over_rows[R](beta: Array, function: Callable[[Spells, Array], R]) -> R:
        def of(rows: Spells) -> R:
            log_risk = np.clip(rows.X @ beta + rows.offset, -MOST_LOG_RISK, MOST_LOG_RISK)
            return function(rows, rows.weights * np.exp(log_risk))

        return spells.sum(of)

    def exposures(rows: Spells, risk: Array) -> tuple[Array, Array]:
        """In each period: the time at risk weighted by the relative risks, and the same times each column."""
        sums = rows.exposure(edges, risk[:, None] * np.column_stack([np.ones(len(risk)), rows.X]))
        return sums[:, 0], sums[:, 1:]

    def risk_sets(beta: Array, exposure: Array, of_columns: Array) -> RiskSets:
        divisor = np.where(exposure > 0, exposure, np.inf)
        means = of_columns / divisor[:, None]
        cumulative_hazard = np.append(0, np.cumsum(events / divisor * np.diff(edges)))

        def squares(rows: Spells, risk: Array) -> Array:
            at_entry, at_exit = (np.interp(times, edges, cumulative_hazard) for times in (rows.entry, rows.exit))
            expected = risk * (at_exit - at_entry)
            return (rows.X.T * expected) @ rows.X

        information = over_rows(beta, squares) - (means.T * events) @ means
        precision = information + np.eye(len(beta)) / PRIOR_WIDTH**2
        return RiskSets(edges, events, np.maximum(exposure, 0) / np.diff(edges), means, precision)

    beta, step, best = np.zeros(len(of_events)), np.zeros(len(of_events)), -np.inf
    for attempt in range(MOST_PASSES):
        exposure, of_columns = over_rows(beta + step, exposures)
        value = of_events @ (beta + step) - events[events > 0] @ np.log(exposure[events > 0])
        value -= np.sum((beta + step) ** 2) / (2 * PRIOR_WIDTH**2)
        if attempt and not best < value < np.inf:
            step = step / 2
            continue
        beta, best = beta + step, value
        found = risk_sets(beta, exposure, of_columns)
        score = of_events - events @ found.means - beta / PRIOR_WIDTH**2
        step = np.linalg.solve(found.precision, score)
        if step @ score < TOLERANCE:
            break
    return found
