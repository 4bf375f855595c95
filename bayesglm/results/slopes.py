"""The derivative of each row of the design with respect to one variable.

No one step suits every row: log(x) at 1e-5 needs a tiny one, at which a spline beside it would be all rounding. So
each entry of the design takes ever smaller differences, until two agree or only rounding sets them apart.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.regression import Regression
from ..errors import InputError
from .weighting import uncounted

FIRST_STEP = 1e-4  # of the variable's range; most smooth columns settle at the next step
SHRINKAGE = 10  # from one step to the next
AGREEMENT = 1e-6  # between two differences; the finer is then ten to a hundred times nearer still
ROUNDING = 4 * np.finfo(float).eps  # the relative error of a column's value
FEWEST_FLOATS = 16  # in a step, below which it is too coarse a number to divide by
LEAST_AT_ZERO = 1e-20  # of the first step, since floats are spaced ever more finely towards zero
GROWTH = 1.01  # A difference that grows by this much at every step has no finite limit.


@dataclass(frozen=True)
class Slopes:
    block: Block  # whose linear predictor is the derivative of the rows' own
    infinite: Array  # whether a row has no finite derivative, as sqrt(x) has none at zero


def slopes(regression: Regression, frame: pd.DataFrame, name: str, ends: tuple[float, float]) -> Slopes:
    """Differences reach no further than `ends` or the row's own value, where the transforms are known to be defined."""
    regression, x = uncounted(regression), frame[name].to_numpy(float)
    low, high = np.minimum(x, ends[0]), np.maximum(x, ends[1])
    scale = np.where(low < high, high - low, np.where(x == 0, 1, np.abs(x)))
    least = np.where(x == 0, LEAST_AT_ZERO * FIRST_STEP * scale, FEWEST_FLOATS * np.spacing(np.abs(x)))
    step = np.maximum(FIRST_STEP * scale, least)

    def moved(rows: Array, by: Array) -> tuple[Array, Block]:
        inside = np.clip(x[rows] + by, low[rows], high[rows])
        values = np.where(low[rows] < high[rows], inside, x[rows] + by)
        try:
            return values, _block_at(regression, frame.iloc[rows], name, values)
        except InputError:  # A variable with just one value shows no range, and may be at the edge of a transform's.
            return inside, _block_at(regression, frame.iloc[rows], name, inside)

    def difference(rows: Array) -> tuple[Array, Array]:
        """The slopes at the present step, and the most that rounding can have added to them."""
        (left, before), (right, after) = moved(rows, -step[rows]), moved(rows, step[rows])
        slope = _entries(after.slope_from(before, right - left))
        return slope, ROUNDING * np.abs(_entries(after)) / (right - left)[:, None]

    rows = np.arange(len(x))
    previous = difference(rows)[0]
    best, least_change = previous.copy(), np.full(previous.shape, np.inf)
    unsettled, growing = np.ones(previous.shape, bool), np.ones(previous.shape, bool)
    infinite = np.zeros(len(x), bool)
    while (going := unsettled.any(axis=1) & (step[rows] >= SHRINKAGE * least[rows])).any():
        rows, previous, least_change, unsettled, growing = (
            values[going] for values in (rows, previous, least_change, unsettled, growing)
        )
        step[rows] /= SHRINKAGE
        slope, rounding = difference(rows)
        change = np.abs(slope - previous)
        only_rounding = change <= rounding
        # Arithmetic on x itself rounds too, which limits the agreement to be had far from zero.
        agreement = AGREEMENT + ROUNDING * np.abs(x[rows]) / step[rows]
        settled = only_rounding | (change <= agreement[:, None] * np.abs(slope))
        better = unsettled & (settled | (change < least_change))
        best[rows] = np.where(better, np.where(only_rounding, previous, slope), best[rows])
        unsettled &= ~settled
        growing &= np.abs(slope) > GROWTH * np.abs(previous)
        infinite[rows] = (unsettled & growing).any(axis=1)
        previous, least_change = slope, np.minimum(change, least_change)
    return Slopes(_with_entries(regression.block(frame, response=False), best), infinite)


def _block_at(regression: Regression, frame: pd.DataFrame, name: str, values: Array) -> Block:
    changed = frame.copy(deep=False)
    changed[name] = values
    return regression.block(changed, response=False)


def _entries(block: Block) -> Array:
    """All that the linear predictor is linear in, side by side."""
    return np.column_stack([block.X, block.offset, *(group.values for group in block.groups)])


def _with_entries(block: Block, entries: Array) -> Block:
    widths = [block.X.shape[1], 1, *(group.values.shape[1] for group in block.groups)]
    X, offset, *values = np.split(entries, np.cumsum(widths)[:-1], axis=1)
    groups = tuple(replace(group, values=v) for group, v in zip(block.groups, values, strict=True))
    return replace(block, X=X, offset=offset[:, 0], groups=groups)
