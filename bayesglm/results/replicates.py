"""Data sets simulated from a fit, in which every copy of a weighted row has a response of its own.

Where the copies are too many, each simulated response stands for several, and `unsimulated_extreme` says how far the
others would have reached.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.regression import Regression
from ..errors import InputError
from .correlated import Given, conditioned
from .fitted import Fitted
from .weighting import frequencies, reweighted

REPLICATES = 500
MOST_COPIES = 100_000  # that are simulated, beyond one for each row
TAIL_ROWS = 200  # a sample of this size gives the density of a tail to well within the spread of an extreme
TAIL_CELLS = np.geomspace(1e-4, 10, 150)  # their far edges, in ranges of the simulated responses
LARGEST_LOG = 300  # of a positive response in those cells, so that its square is finite


def copies(fitted: Fitted, frame: pd.DataFrame, most: float = np.inf) -> tuple[Fitted, pd.DataFrame]:
    """Each row written out as its copies. If they are over `most`, as fewer rows that share its weight evenly."""
    weights = frequencies(fitted.regression, frame)
    parts = np.ceil(weights * min(most / weights.sum(), 1)).astype(int)
    row = np.repeat(np.arange(len(frame)), parts)
    place = np.arange(len(row)) - (np.cumsum(parts) - parts)[row]
    each, spare = np.divmod(weights[row], parts[row])
    regression, written_out = reweighted(fitted.regression, frame.iloc[row], each + (place < spare))
    return replace(fitted, regression=regression), written_out


def to_simulate(fitted: Fitted, frame: pd.DataFrame) -> tuple[Fitted, pd.DataFrame]:
    """The draws and the rows from which data sets are simulated."""
    refuse_unless_simulable(fitted.regression)
    few = fitted.thinned(REPLICATES)
    return (few, frame) if fitted.regression.weighting.sampling else copies(few, frame, MOST_COPIES)


def refuse_unless_simulable(regression: Regression) -> None:
    if not regression.formula.observed.can_be_simulated:
        raise InputError(
            "Data like these cannot be simulated, since it is not known how other responses would have been censored. "
            "Use plot_residuals(), whose residuals allow for the censoring."
        )


def fills_in_copies(regression: Regression) -> bool:
    """Whether the copies that are not simulated can be allowed for. If not, one response stands for them all."""
    return not (regression.weighting.sampling or regression.formula.observed.partial)


def simulates_every_copy(weights: Array) -> bool:
    return bool(weights.sum() <= MOST_COPIES or weights.max() == 1)


def replicates[R](
    fitted: Fitted,
    frame: pd.DataFrame,
    function: Callable[[Block, Array, Array, np.random.Generator], R],
    rng: np.random.Generator,
) -> Iterator[R]:
    """`function(piece, eta, y, rng)` for each piece, where y[0] is observed and the other rows of y are simulated."""
    source = conditioned(fitted.in_new_series, Given.SIMULATED)

    def of_piece(piece: Block, eta: Array, rng: np.random.Generator) -> R:
        simulated = source.regression.family.random_as_recorded(rng, eta, source.aux, piece.given)[0]
        return function(piece, fitted.predictor(piece) if fitted.errors else eta, np.vstack([piece.y, simulated]), rng)

    return source.map(frame, of_piece, response=True, rng=rng)


def density(fitted: Fitted, piece: Block, eta: Array, y: Array) -> Array:
    """The density or probability of any `y` that broadcasts to (draws, rows). It is zero outside the support."""
    family = fitted.regression.family
    possible = family.in_support(y, piece.trials)
    log_density = family.log_density(np.where(possible, y, piece.y), eta, fitted.aux, piece.given)[0]
    return np.where(possible, np.exp(log_density), 0)


def unsimulated_extreme(
    fitted: Fitted, frame: pd.DataFrame, ends: tuple[Array, Array], side: int, rng: np.random.Generator
) -> Array:
    """Each data set's least (`side` −1) or greatest (+1) response over all copies, from the `ends` of those simulated.

    It is rare for a copy to lie beyond those ends, so the copies that do are a Poisson process. Its rate is the sum of
    their densities, which is integrated over cells that widen outwards.
    """
    family, (low, high) = fitted.regression.family, ends
    start = high if side > 0 else low

    def rate_at_start(piece: Block, eta: Array, _: object) -> Array:
        return (piece.weights - 1) * density(fitted, piece, eta, start[:, None]).mean(axis=0)

    importance = np.concatenate(list(fitted.map(frame, rate_at_start, response=True)))
    if not importance.any():
        return start
    # Rows are sampled by how much they add to the tail, and weighted back.
    expected = TAIL_ROWS * importance / importance.sum()
    rows, times = np.unique(np.searchsorted(np.cumsum(expected), np.arange(TAIL_ROWS) + 0.5), return_counts=True)
    block = fitted.regression.block(frame.iloc[rows])
    eta, others = fitted.predictor(block), (block.weights - 1) * times / expected[rows]

    points, widths = _tail_cells(ends, side, family.discrete, positive=not family.in_support(np.array(-1.0)))
    rates = widths * np.array([density(fitted, block, eta, y[:, None]) @ others for y in points])
    beyond = np.cumsum(rates[::-1], axis=0)[::-1]
    cells_reached = (beyond > rng.exponential(size=len(start))).sum(axis=0)
    return np.vstack([start, points])[cells_reached, np.arange(len(start))]


def _tail_cells(ends: tuple[Array, Array], side: int, discrete: bool, positive: bool) -> tuple[Array, Array]:
    """The middles and widths of cells beyond one end, which broadcast to (cells, draws)."""
    logged = positive and not discrete
    low, high = np.log(np.maximum(ends, np.finfo(float).tiny)) if logged else ends
    start, span = (high if side > 0 else low), np.median(high - low)
    edges = np.append(0, np.unique(np.ceil(TAIL_CELLS * max(span, 1))) if discrete else TAIL_CELLS * span)[:, None]
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges, axis=0)
    points = start + side * (np.ceil(middles) if discrete else middles)
    if not logged:
        return points, widths
    points = np.exp(np.clip(points, -LARGEST_LOG, LARGEST_LOG))
    return points, widths * points
