"""The baseline hazard that suits some times: which are tied, where its knots go, and whether it needs steps."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block, Blocks
from ..compute.record import Record
from ..families.baseline import Baseline
from ..families.competing import of_cause
from ..families.ties import ROUNDING, Ties
from .regression import Regression
from .risk_sets import Spells, cox
from .steps import with_needed_steps

LEAST_TIE = 8  # events. Fewer can share a day by chance, and a smooth curve passes near enough to their step.
TALL_TIE = 1.0  # A tie matters if its step in the curve is over this many of the curve's standard errors.
FEW_TIMES = 12  # With no more tied times than this, each gets a height of its own.
PERIOD = 0.4  # the events in a period, in standard errors of the number so far
MOST_SHARED_ENTRIES = 50  # times at which many rows begin, where the predictors and so the baseline may jump
EVENTS_PER_COLUMN, MOST_COLUMNS = 3, 200  # Beyond these Cox's fit is too noisy or too slow, and has no columns.


def learn_baseline(regression: Regression, frames: Blocks[pd.DataFrame], cause: int = 0) -> Baseline:
    blocks = frames.derive(lambda frame: [_recorded(regression, frame, cause)])
    if regression.weighting.sampling:  # The events then count as they would in a sample of this precision.
        total, squares = blocks.sum(lambda block: (block.weights.sum(), block.weights @ block.weights))
        blocks = blocks.derive(lambda block: [replace(block, weights=block.weights * (total / squares))])

    def summary(block: Block) -> tuple[Array, Array, float, float]:
        record, occurred = block.given, np.isfinite(block.given.upper)
        ends = np.array([block.y, record.lower, record.upper, record.least, record.most])
        time_at_risk = block.weights @ (block.y - np.maximum(record.least, 0))
        return block.y[occurred], block.weights[occurred], ends[np.isfinite(ends)].max(), time_at_risk

    of_times, of_weights, lasts, times_at_risk = zip(*blocks.map(summary), strict=True)
    events, weights, last = np.concatenate(of_times), np.concatenate(of_weights), float(max(lasts))
    start = regression.first_entry
    # At this level a constant hazard gives the events seen.
    smooth = replace(Baseline.placed(events, weights, last), level=weights.sum() / sum(times_at_risk), start=start)
    if regression.formula.observed.parts.keys() - {"event", "entry"}:
        return smooth  # Cox's and Breslow's estimates are of times that are exact, or censored from the right.

    times, place = _distinct(events)
    counts = np.bincount(place, weights)
    ties = _ties(times, np.bincount(place) if regression.weighting.sampling else counts, start)
    few_times = len(ties) == len(times) <= FEW_TIMES
    smooth = replace(smooth, ties=ties, shapes=() if few_times else smooth.shapes)

    edges = np.unique([start, *_period_ends(times, counts, ties), *ties.reached(_shared_entries(blocks)), last])
    edges = edges[np.append(np.diff(edges) > ROUNDING * edges[1:], True)]
    in_periods = np.bincount(np.searchsorted(edges, times) - 1, counts, len(edges) - 1)
    periods = cox(_spells(blocks, ties, counts.sum()), edges, in_periods)

    def has_survivors(block: Block) -> bool:
        """Whether some row is censored at the last time."""
        return bool(np.any(block.given.censored & (ties.reached(block.y) == last)))

    few_ties_among_many_times = len(ties) <= FEW_TIMES < len(times)
    sure_steps = [*ties.starts, *ties.ends] if few_times or few_ties_among_many_times else []
    ends_in_a_tie = len(times) > 1 and ties.ends[-1:] == (last,) and (few_times or counts[-1] >= LEAST_TIE)
    none_left = ends_in_a_tie and not any(blocks.map(has_survivors))
    if none_left:
        sure_steps.append(ties.starts[-1])
    return with_needed_steps(smooth, periods, np.array(sure_steps), none_left)


def _recorded(regression: Regression, frame: pd.DataFrame, cause: int) -> Block:
    block = replace(regression, groups=(), smooths=()).block(frame)
    record = Record.exact(block.y) if block.record is None else block.given
    return replace(block, record=np.array(of_cause(record, cause)).T)


def _distinct(events: Array) -> tuple[Array, Array]:
    """The times that differ by more than rounding, and the place of each event among them."""
    times = np.unique(events)
    times = times[np.append(np.diff(times) > ROUNDING * times[1:], True)]
    return times, np.searchsorted(times, events)


def _ties(times: Array, counts: Array, start: float) -> Ties:
    """If some ties matter and most events are tied, all the times are taken to be rounded."""
    so_far, to_come = np.cumsum(counts), np.cumsum(counts[::-1])[::-1]
    error = np.sqrt(so_far * to_come / counts.sum())  # of the number of events so far, given their total
    tied = (counts >= LEAST_TIE) & (counts > TALL_TIE * error)
    if tied.any() and counts[counts > 1].sum() > counts.sum() / 2:
        tied[:] = True
    return Ties(tuple(np.append(start, times[:-1])[tied].tolist()), tuple(times[tied].tolist()))


def _period_ends(times: Array, counts: Array, ties: Ties) -> Array:
    """Times of events, which are closest at both ends of the curve, where its standard error is least."""
    so_far = np.cumsum(counts)
    from_an_end = np.arange(0, np.sqrt(so_far[-1] / 2), PERIOD / 2) ** 2
    places = np.searchsorted(so_far, np.append(from_an_end, so_far[-1] - from_an_end))
    if len(ties) == len(times) > FEW_TIMES:  # A time with many events is then apart from the one before it.
        return times[np.concatenate([places, np.maximum(places - 1, 0), [-2]])]
    return np.concatenate([times[places], ties.starts, ties.ends])


def _shared_entries(blocks: Blocks[Block]) -> Array:
    def counted(block: Block) -> pd.Series:
        return pd.Series(block.weights).groupby(block.given.least).sum()

    counts = pd.concat(list(blocks.map(counted))).groupby(level=0).sum()
    shared = counts[(counts >= LEAST_TIE) & (counts.index > 0)]
    return shared.nlargest(MOST_SHARED_ENTRIES).index.to_numpy(float)


def _spells(blocks: Blocks[Block], ties: Ties, n_events: float) -> Blocks[Spells]:
    """With standardised columns. As in a life table, a tied event is at risk for half of its period."""

    def sums(block: Block) -> tuple[float, Array, Array]:
        return block.weights.sum(), block.weights @ block.X, block.weights @ block.offset

    total, of_columns, of_offset = blocks.sum(sums)
    centre = of_columns / total
    sds = np.sqrt(blocks.sum(lambda block: block.weights @ (block.X - centre) ** 2) / total)
    used = sds > ROUNDING * np.abs(centre)
    if used.sum() > min(n_events / EVENTS_PER_COLUMN, MOST_COLUMNS):
        used[:] = False

    def of(block: Block) -> list[Spells]:
        event = ~block.given.censored
        entry = ties.reached(np.maximum(block.given.least, 0))
        leaving = np.where(event, np.mean(ties.around(block.y), axis=0), ties.reached(block.y))
        X = (block.X[:, used] - centre[used]) / sds[used]
        return [Spells(entry, leaving, event, block.weights, X, block.offset - of_offset / total)]

    return blocks.derive(of)
