"""Checks of a survey's design, and of weights that look like a survey's although the user has not said so."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..compute.blocks import Blocks
from ..errors import InputError, listing
from .weighting import MEANINGS, Weighting

LARGE_WEIGHT = 100  # Survey weights are seldom below this, and most cells of a long table of counts are.
LEAST_ROWS = 30  # Fewer would be a table of counts, since no survey is so small.
NEARLY_COMPLETE = 0.75  # the share of all combinations of its columns that a table has; two would be half of a sample's


def learn_weighting(
    weighting: Weighting, given: Blocks[pd.DataFrame], used: Blocks[pd.DataFrame], n_used: int
) -> Weighting:
    """What the rows say of the weights. `given` has every row, and `used` those that the model fits."""
    if not weighting.sampling:
        return weighting
    refuse_lone_clusters(weighting, used)
    return replace(weighting, scale=n_used / used.sum(lambda frame: float(frame[weighting.column].sum())))


def refuse_lone_clusters(weighting: Weighting, frames: Blocks[pd.DataFrame]) -> None:
    def units(frame: pd.DataFrame) -> pd.DataFrame:
        """Up to two of each stratum's clusters. Rows that are their own clusters have none."""
        strata = frame[weighting.strata].to_numpy() if weighting.strata else 0
        found = pd.DataFrame({"stratum": strata, "cluster": frame[weighting.cluster or weighting.column].to_numpy()})
        return (found.drop_duplicates() if weighting.cluster else found).groupby("stratum", sort=False).head(2)

    found = pd.concat(frames.map(units))
    counts = (found.drop_duplicates() if weighting.cluster else found)["stratum"].value_counts(sort=False)
    if lone := counts.index[counts < 2].tolist():
        unit = f"cluster of {weighting.cluster}" if weighting.cluster else "row"
        where = f"in each of {weighting.strata} = {listing(lone)}" if weighting.strata else "in all"
        raise InputError(
            f"The rows used have only one {unit} {where}, and a design's variance needs two in every stratum. Merge "
            "such a stratum with a similar one."
        )


def unstated_survey(name: str, frames: Blocks[pd.DataFrame], n_rows: int, total: float) -> str | None:
    """A caution if frequencies are all large, and their rows are not the cells of a table."""
    if n_rows < LEAST_ROWS or total < LARGE_WEIGHT * n_rows:
        return None
    rows = pd.concat(frames.map(lambda frame: frame.head(100_000 // (1 if frames.in_memory else 100))))
    if rows[name].quantile(0.25) < LARGE_WEIGHT or _is_a_table(rows.drop(columns=name)):
        return None
    return (
        f"The weights in {name} are taken as frequencies, so the {n_rows:,} rows stand for {total:,.0f} observations. "
        f"If they are survey weights, that makes intervals about {np.sqrt(total / n_rows):,.0f} times too narrow."
    ) + MEANINGS


def _is_a_table(rows: pd.DataFrame) -> bool:
    """A table has nearly every combination of its columns, each equally often: once, but for columns left unused."""
    repeats = rows.groupby(list(rows), observed=True).size()
    return repeats.nunique() == 1 and len(repeats) >= NEARLY_COMPLETE * rows.nunique().astype(float).prod()
