"""Where a smooth baseline needs steps, if its curves and ratios are to agree with Breslow's and Cox's.

The baseline is fitted to the events in each short period. While its cumulative hazard is anywhere too far from
Breslow's, it gets a step at the worst place. The same goes for a misfit that would move a coefficient from Cox's.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..families.baseline import Baseline
from .risk_sets import RiskSets

CURVE_TOLERANCE, RATIO_TOLERANCE = 0.9, 0.3  # in standard errors
BENEFIT_OF_DOUBT = 1.5  # A smooth baseline may miss by this many tolerances, as a true one often does by chance.
# Breslow's curve jumps at each event, and its first and last hundredths are mostly noise. So a gap of some events is
# allowed too: this many, or this many times the root of their number.
LEAST_SLACK, SLACK = 1.5, 0.15
MOST_STEPS = 80  # Each adds three narrow splines.
MOST_UNKNOWNS = 12  # The work grows as their square. Any further steps keep the size that is found here.
ALIASED = 1e-6  # a singular value, of columns whose values are near 1
NO_EVENT = 0.25  # stands for the events after the last one, so that the hazard there is small and not zero
SIZE_WIDTH = 100.0  # of a prior for the level and the steps that only keeps them finite
MOST_ITERATIONS, LONGEST_MOVE, TOLERANCE = 60, 2.0, 1e-3  # of Fisher scoring; a move is in the log of a height


@dataclass(frozen=True)
class Trial:
    """A baseline with some steps, at its best fit to the periods."""

    steps: list[int]  # by the period after which each comes
    heights: Array  # of the narrow splines
    curve_errors: Array  # at the end of each period, in units of the tolerance
    ratio_error: float  # the greatest, in the same units
    gains: Array  # the score statistic for a step after each period

    @property
    def error(self) -> float:
        return float(max(self.curve_errors.max(), self.ratio_error))


def with_needed_steps(smooth: Baseline, periods: RiskSets, sure: Array) -> Baseline:
    """It has steps at the `sure` times in any case. If it has any, its coefficients are zero at the fit found here."""
    with_events = np.flatnonzero(periods.events)
    if with_events[-1] < len(periods.events) - 1:
        periods = replace(periods, events=np.append(periods.events[:-1], NO_EVENT))
    kept: list[int] = []
    for place in np.flatnonzero(np.isin(periods.edges[1:], sure))[:MOST_STEPS].tolist():
        kept += [place] if _open_places(periods, kept)[place] else []
    if not kept and _fitted(smooth, periods, []).error <= BENEFIT_OF_DOUBT:
        return smooth

    def fitted(steps: list[int]) -> Trial:
        return _fitted(_stepped(smooth, periods, steps), periods, steps)

    trial = fitted(kept)
    while trial.error > 1 and len(trial.steps) < MOST_STEPS and (places := _open_places(periods, trial.steps)).any():
        misfit = np.where(places, trial.curve_errors, 0)
        worst = np.argmax(misfit if misfit.max() > 1 else np.where(places, trial.gains, -1))
        trial = fitted([*trial.steps, int(worst)])
    if trial.error <= 1:  # A later step can make an earlier one needless.
        for step in trial.steps[len(kept) : -1]:
            fewer = fitted([other for other in trial.steps if other != step])
            trial = fewer if fewer.error <= 1 else trial
    stepped = _stepped(smooth, periods, trial.steps)
    chosen = _identified(periods, [step for step in trial.steps if step < with_events[-1]])
    unknown = [trial.steps.index(step) for step in sorted(chosen[: MOST_UNKNOWNS - len(smooth.shapes)])]
    of_steps = stepped.shapes[len(smooth.shapes) :]
    shapes = stepped.shapes[: len(smooth.shapes)] + tuple(of_steps[j] for j in unknown)
    return replace(stepped, shapes=shapes, n_steps=len(unknown), level=tuple(trial.heights.tolist()))


def _open_places(periods: RiskSets, steps: list[int]) -> Array:
    """The periods after which a step would leave some events on each side, before the next step or the end."""
    so_far = np.cumsum(periods.events)
    return ~np.isin(so_far, [0, *so_far[steps], so_far[-1]])


def _identified(periods: RiskSets, steps: list[int]) -> list[int]:
    """Those that the model's own columns do not already make, as a term for the period would."""
    with_events = np.flatnonzero(periods.events)
    columns = np.column_stack([np.ones(len(with_events)), periods.means[with_events][:, periods.of_time]])
    kept: list[int] = []
    for step in steps:
        more = np.column_stack([columns, with_events > step])
        if np.linalg.matrix_rank(more, ALIASED) > np.linalg.matrix_rank(columns, ALIASED):
            columns, kept = more, [*kept, step]
    return kept


def _stepped(smooth: Baseline, periods: RiskSets, steps: list[int]) -> Baseline:
    """A period between two steps has a height of its own, so its events are no guide to the smooth shapes."""
    alone = np.isin(np.arange(len(periods.events)), np.intersect1d(steps, np.add([-1, *steps], 1)))
    events = np.where(alone, np.minimum(periods.events, 1), periods.events)
    return smooth.with_steps(periods.edges[1:][steps], periods.edges, np.append(0, np.cumsum(events)) / events.sum())


def _fitted(baseline: Baseline, periods: RiskSets, steps: list[int]) -> Trial:
    """A period's events are a Poisson count. The smooth coefficients have their default priors.

    The model's coefficients may shift from Cox's, at the price that Cox's likelihood sets. A shift multiplies the risk
    in a period as it would that of the average row there.
    """
    events, n_smooth = periods.events, len(baseline.shapes) - len(steps)
    areas = np.maximum(np.diff(baseline.integrals(periods.edges), axis=0), 0)
    shapes = np.vstack([baseline.shape_matrix, np.ones(baseline.size)])
    widths = np.append(baseline.prior_widths[:n_smooth], np.full(len(steps) + 1, SIZE_WIDTH))
    precision = block_diag(np.diag(widths**-2.0), periods.precision)

    # The climb starts with the right number of events between each two steps.
    stretch = np.searchsorted(np.sort(steps), np.arange(len(events)))
    rates = np.bincount(stretch, events) / np.bincount(stretch, periods.at_risk * np.diff(periods.edges))
    start = rates[stretch][areas.argmax(axis=0)]
    point = np.zeros(len(precision))
    for _ in range(MOST_ITERATIONS):
        coefficients, shifts = np.split(point, [len(shapes)])
        heights = start * np.exp(coefficients @ shapes)
        parts = areas * heights
        slopes = np.hstack([parts @ shapes.T / np.maximum(parts.sum(axis=1), 1e-300)[:, None], periods.means])
        hazards = parts.sum(axis=1) * np.exp(periods.means @ shifts)
        expected = periods.at_risk * hazards
        score = (events - expected) @ slopes - precision @ point
        covariance = np.linalg.inv((slopes.T * expected) @ slopes + precision)
        move = covariance @ score
        if move @ score < TOLERANCE:
            break
        point = point + move * min(1, LONGEST_MOVE / np.abs(slopes @ move).max())

    residuals, explained = events - expected, np.cumsum(slopes * expected[:, None], axis=0)
    unexplained = np.cumsum(expected) - np.vecdot(explained @ covariance, explained)
    gains = np.cumsum(residuals) ** 2 / (np.maximum(unexplained, 0) + LEAST_SLACK**2)
    ratio_error = np.max(np.abs(shifts / periods.errors)[~periods.of_time], initial=0) / RATIO_TOLERANCE
    return Trial(steps, heights, _curve_errors(periods, hazards), float(ratio_error), gains)


def _curve_errors(periods: RiskSets, hazards: Array) -> Array:
    one_event = periods.per_risk(np.ones(len(hazards)))
    variance = np.cumsum(periods.hazards * one_event)
    slack = max(LEAST_SLACK, SLACK * np.sqrt(periods.events.sum()))
    allowed = np.maximum(CURVE_TOLERANCE * np.sqrt(variance), slack * one_event)
    gaps = np.abs(np.cumsum(np.where(periods.at_risk > 0, periods.hazards - hazards, 0)))
    return np.divide(gaps, allowed, out=np.zeros(len(gaps)), where=allowed > 0)
