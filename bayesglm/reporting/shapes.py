"""Where a number enters the model as a curve, the stretches in which to describe it.

An average slope says nothing of a curve that rises and then falls. So the curve is cut where it clearly turns, or else
in the middle, and each stretch is a comparison of its two ends.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..errors import InputError
from ..results.changes import has_steps, levels_of
from ..results.fitted import Fitted
from ..results.scenarios import Set
from ..results.totals import totals
from ..results.weighting import cases, quantile, uncounted

BULK = (0.025, 0.975)  # Beyond these quantiles of the number, a curve rests on few rows.
GRID_POINTS = 60  # at most; enough to place a turn within 2% to 5% of the range
SAMPLED_ROWS, SAMPLED_DRAWS = 200, 1000  # over which a curve is averaged to find its turns
STRAIGHT = 1e-7  # A predictor that leaves its chord by no more than this share of its change is a line, with rounding.
CLEAR = 0.975  # the probability of one sign at which a 95% range excludes zero


@dataclass(frozen=True)
class Curve:
    grid: Array
    values: Array  # the average prediction, shaped (grid, the outcome's axis, draws)

    @property
    def cuts(self) -> list[float]:
        """The ends of the stretches. The curves of several classes turn in different places, and share the middle."""
        turns = _clear_turns(self.values[:, 0]) if self.values.shape[1] == 1 else []
        middle = 1 + int(np.argmin(np.abs(self.grid[1:-1] - self.grid[[0, -1]].mean())))
        return self.grid[[0, *(turns or [middle]), -1]].tolist()

    def extreme(self, place: int, sign: int) -> Array:
        """Where the curve is highest (`sign` 1) or lowest: the median, and a 95% range widened by the grid's cells."""
        found = np.argmax(sign * self.values[:, place], axis=0)
        lower, centre, upper = np.quantile(found, [0.025, 0.5, 0.975], method="inverted_cdf")
        return np.interp([centre, lower - 0.5, upper + 0.5], np.arange(len(self.grid)), self.grid)


def direction(change: Array) -> int:
    """1 if the draws are clearly above zero, −1 if clearly below, and otherwise 0."""
    if np.mean(change > 0) > CLEAR:
        return 1
    return -1 if np.mean(change < 0) > CLEAR else 0


def curve_along(fitted: Fitted, frame: pd.DataFrame, name: str, rng: np.random.Generator) -> Curve | None:
    """None for labels, steps, and a number that the linear predictor follows in a straight line."""
    regression = fitted.regression
    if levels_of(regression, frame, name) or has_steps(regression, name):
        return None
    counts = cases(regression, frame)
    grid = _round_values(frame[name].to_numpy(float), counts)
    if len(grid) < 3:
        return None
    rows = frame.iloc[rng.choice(len(frame), SAMPLED_ROWS, p=counts / counts.sum())]
    try:
        if _is_straight(fitted, rows, name, grid):
            return None
        settings, one_group = [Set(name, value) for value in grid], np.zeros(len(rows), int)
        shares = np.full(len(rows), 1 / len(rows))
        return Curve(grid, totals(fitted.thinned(SAMPLED_DRAWS), rows, shares, one_group, settings)[0])
    except InputError:  # Some rows cannot take every value, as under a link that does not cover the mean's range.
        return None


def _round_values(x: Array, counts: Array) -> Array:
    """Values across the bulk of the data, which are short to write, and whole if the data are."""
    low, high = quantile(x, counts, BULK)
    low, high = (low, high) if low < high else (x.min(), x.max())
    occurring = np.unique(x[(x >= low) & (x <= high)])
    if len(occurring) < 3 or (np.all(occurring % 1 == 0) and high - low <= GRID_POINTS):
        return occurring
    digits = -int(np.floor(np.log10((high - low) / GRID_POINTS)))
    step = next(s for s in 10.0**-digits * np.array([1, 2, 5, 10]) if (high - low) / s <= GRID_POINTS)
    grid = np.round(step * np.arange(np.ceil(low / step), np.floor(high / step) + 1), digits)
    return np.clip(grid, low, high)


def _is_straight(fitted: Fitted, rows: pd.DataFrame, name: str, grid: Array) -> bool:
    regression, one_draw = uncounted(fitted.regression), fitted.thinned(1)
    given, probes = regression.block(rows, response=False), np.unique([grid[0], grid[1], np.median(grid), grid[-1]])
    eta = np.array([one_draw.predictor(Set(name, value).block(regression, rows, given)) for value in probes])
    chord = np.multiply.outer((probes - probes[0]) / np.ptp(probes), eta[-1] - eta[0])
    return bool(np.abs(eta - eta[0] - chord).max() <= STRAIGHT * np.abs(eta - eta[0]).max())


def _clear_turns(values: Array) -> list[int]:
    """The places where the median curve turns, less those beside a stretch whose direction is in doubt."""
    rising = np.diff(np.median(values, axis=1)) > 0
    turns = (1 + np.flatnonzero(rising[1:] != rising[:-1])).tolist()
    while turns:
        rises = np.mean(np.diff(values[[0, *turns, -1]], axis=0) > 0, axis=1)
        certainty = np.maximum(rises, 1 - rises)
        if certainty[weakest := int(certainty.argmin())] > CLEAR:
            break
        del turns[max(weakest - 1, 0) : weakest + 1]
    return turns
