"""A survey's design: how many units were drawn from each stratum. A unit is a cluster, or else a row.

A row that the model does not use was still drawn. It might have been one that the model does use, so it is part of how
an estimate varies from one survey to the next.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..errors import InputError, listing
from .labels import plain
from .weighting import Weighting

WHOLE = "all"  # the label of the one stratum of a survey that has no others


def learn_design(
    weighting: Weighting, given: Blocks[pd.DataFrame], used: Blocks[pd.DataFrame], n_used: int
) -> Weighting:
    """`given` has every row, and `used` those that the model fits."""
    drawn, fitted = count_units(weighting, given), count_units(weighting, used)
    refuse_lone_units(weighting, {stratum: drawn[stratum] for stratum in fitted})
    if fitted.total() < 2:
        raise InputError(
            f"The rows used have only one {_unit(weighting)}, which cannot show how an estimate varies between "
            "surveys. Fit a larger part of the survey."
        )
    total = used.sum(lambda frame: float(frame[weighting.column].sum()))
    return replace(weighting, scale=n_used / total, drawn=tuple(drawn.items()))


def strata_in(weighting: Weighting, frame: pd.DataFrame) -> tuple[Array, list[Any]]:
    """Each row's position in a list of strata."""
    if weighting.strata is None:
        return np.zeros(len(frame), int), [WHOLE]
    codes, labels = pd.factorize(frame[weighting.strata])
    return codes, [plain(label) for label in labels.tolist()]


def count_units(weighting: Weighting, frames: Blocks[pd.DataFrame]) -> Counter[Any]:
    """By stratum. A row whose stratum or cluster is missing has no place in the design."""

    def placed(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[weighting.design_columns].dropna()

    def rows_by_stratum(frame: pd.DataFrame) -> Counter[Any]:
        codes, labels = strata_in(weighting, frame)
        return Counter(dict(zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True)))

    if weighting.cluster is None:
        return frames.sum(lambda frame: rows_by_stratum(placed(frame)))
    clusters = pd.concat(frames.map(lambda frame: placed(frame).drop_duplicates().astype(object)))
    return rows_by_stratum(clusters.drop_duplicates())


def refuse_lone_units(weighting: Weighting, counts: dict[Any, int]) -> None:
    if lone := [stratum for stratum, count in counts.items() if count < 2]:
        where = f"in each of {weighting.strata} = {listing(lone)}" if weighting.strata else "in all"
        remedy = " Merge such a stratum with a similar one." if weighting.strata else ""
        raise InputError(
            f"The survey has only one {_unit(weighting)} {where}, and a design's variance needs two in every "
            f"stratum.{remedy} If the data is part of a survey, pass all of it, with a weight of zero for the rest."
        )


def _unit(weighting: Weighting) -> str:
    return f"cluster of {weighting.cluster}" if weighting.cluster else "row"
