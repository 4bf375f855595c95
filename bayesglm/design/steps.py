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
LEAST_INFORMATION = 0.3  # about a coefficient, for it to be an unknown. A stretch with one event has nearly 1.
LEAST_SHARE = 0.02  # of a smooth shape, that the shapes before it must leave unexplained
ALIASED = 1e-8  # a singular value, beside the greatest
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


def with_needed_steps(smooth: Baseline, periods: RiskSets, sure: Array, none_left: bool) -> Baseline:
    """It has steps at the `sure` times in any case. If it has any, its coefficients are zero at the fit found here.

    With `none_left`, all who reach the last tied time fail there. Its hazard then has no finite estimate, so it is no
    unknown, and is set the higher the more of them there are.
    """
    if not periods.events[-1]:
        periods = replace(periods, events=np.append(periods.events[:-1], NO_EVENT))
    kept: list[int] = []
    for place in np.flatnonzero(np.isin(periods.edges[1:], sure))[:MOST_STEPS].tolist():
        kept += [place] if _open_places(periods, kept)[place] else []
    if not smooth.ties and _fitted(smooth, periods, []).error <= BENEFIT_OF_DOUBT:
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
    stepped, n_smooth = _stepped(smooth, periods, trial.steps), len(smooth.shapes)
    heights = trial.heights
    if none_left:
        in_last = stepped.first_knots >= periods.edges[-2]
        heights = np.where(in_last, heights * (1 + periods.events[-1]), heights)
        periods = replace(periods, events=np.append(periods.events[:-1], 0))
    first_steps = range(n_smooth, len(stepped.shapes))[: MOST_UNKNOWNS - n_smooth]
    unknown = _identified(stepped, periods, [*first_steps, *range(n_smooth)])
    of_steps = sorted((j for j in unknown if j >= n_smooth), key=lambda j: trial.steps[j - n_smooth])
    shapes = tuple(stepped.shapes[j] for j in [*(j for j in unknown if j < n_smooth), *of_steps])
    return replace(stepped, shapes=shapes, n_steps=len(of_steps), level=tuple(heights.tolist()))


def _open_places(periods: RiskSets, steps: list[int]) -> Array:
    """The periods after which a step would leave some events on each side, before the next step or the end."""
    so_far = np.cumsum(periods.events)
    return ~np.isin(so_far, [0, *so_far[steps], so_far[-1]])


def _identified(baseline: Baseline, periods: RiskSets, candidates: list[int]) -> list[int]:
    """The shapes that the events can tell from those before them, and from any terms of the model for periods."""
    with_events = (periods.events > 0) & (periods.events != NO_EVENT)
    areas = np.diff(baseline.integrals(periods.edges), axis=0)[with_events]
    shapes, roots = areas @ baseline.shape_matrix.T / areas.sum(axis=1)[:, None], np.sqrt(periods.events[with_events])
    columns = roots[:, None] * np.column_stack([np.ones(len(roots)), periods.means[with_events][:, periods.of_time]])
    kept = []
    for j in candidates:
        column = roots * shapes[:, j]
        information = np.sum((column - columns @ np.linalg.lstsq(columns, column, ALIASED)[0]) ** 2)
        is_step = j >= len(baseline.shapes) - baseline.n_steps
        if information > LEAST_INFORMATION and (is_step or information > LEAST_SHARE * periods.events.sum()):
            columns = np.column_stack([columns, column])
            kept.append(j)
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
