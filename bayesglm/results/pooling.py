"""Draws that come from several completed data sets, one to a chain.

The chains are meant to differ, so R-hat across them would give false alarms. Each data set was judged when it was
fitted, before its draws were thinned.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import MOST_ROWS, Block
from ..design.completions import Completions
from ..samplers.diagnostics import Diagnostics, diagnose, mean_error
from .fitted import Fitted

POSITION = "position among the rows"  # the name of a column that follows rows wherever they are taken


def missing_share(draws: Array) -> Array:
    """The share of each variance that lies between the data sets, for draws shaped (data sets, draws, quantities)."""
    return share_between(draws.mean(axis=1), draws.var(axis=1, ddof=1), draws.shape[1])


def share_between(means: Array, variances: Array, draws: int) -> Array:
    """The same from each data set's moments. The noise that its mean has from so few `draws` is taken out."""
    within = variances.mean(axis=0)
    between = np.maximum(means.var(axis=0, ddof=1) - within / draws, 0)
    return between / (within + between)


def within_sets(draws: Array) -> Diagnostics:
    """Diagnose the draws with each data set's own location and scale taken out."""
    lower, median, upper = np.quantile(draws, [0.25, 0.5, 0.75], axis=1, keepdims=True)
    return diagnose((draws - median) / (upper - lower))


def pooled_columns(draws: Array) -> dict[str, Array]:
    """A summary's diagnostics. The Monte Carlo error includes that of having only so many data sets."""
    found, means = within_sets(draws), draws.mean(axis=1)
    of_independent_sets = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    mcse = np.fmax(mean_error(means[None]), of_independent_sets)
    return {"mcse": mcse, **vars(found), "missing_share": missing_share(draws)}


def by_set(fitted: Fitted) -> Iterator[tuple[int, Array]]:
    """Each data set that has draws, with their positions."""
    assert fitted.sets is not None
    return ((int(number), np.flatnonzero(fitted.sets == number)) for number in np.unique(fitted.sets))


def with_positions(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{POSITION: np.arange(len(frame))})


def paired(fitted: Fitted, completions: Completions) -> Fitted:
    """The fit whose draws each see their own data set. It takes the model's rows `with_positions`, or some of them."""
    return _Paired(**{field.name: getattr(fitted, field.name) for field in fields(fitted)}, completions=completions)


@dataclass(frozen=True, kw_only=True)
class _Paired(Fitted):
    completions: Completions

    def map[R](
        self,
        frame: pd.DataFrame,
        function: Callable[[Block, Array, np.random.Generator], R],
        response: bool = False,
        rng: np.random.Generator | None = None,
    ) -> Iterator[R]:
        key, sets = 0 if rng is None else int(rng.integers(2**63)), dict(by_set(self))
        each = {number: self.only(draws) for number, draws in sets.items()}
        size = max(MOST_ROWS * 4 // len(sets), self.height)  # The blocks of all the data sets are held at once.
        for start in range(0, max(len(frame), 1), size):
            rows = frame[POSITION].to_numpy()[start : start + size]
            blocks = {j: self.regression.block(self.completions.frame(j).iloc[rows], response) for j in sets}
            for top in range(0, max(len(rows), 1), self.height):
                pieces = {number: block[top : top + self.height] for number, block in blocks.items()}
                eta = np.concatenate([each[number].predictor(piece) for number, piece in pieces.items()], axis=1)
                yield function(next(iter(pieces.values())), eta, np.random.default_rng([key, start + top]))
