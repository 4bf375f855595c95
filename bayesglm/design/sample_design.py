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
from .evaluation import numbers_in
from .labels import plain
from .weighting import Weighting

WHOLE = "all"  # the label of the one stratum of a survey that has no others
LEAST_CLUSTERS = 5  # With fewer, the standard error is uncertain by nearly half of itself.


def learn_design(
    weighting: Weighting, given: Blocks[pd.DataFrame], used: Blocks[pd.DataFrame], n_used: int
) -> Weighting:
    """`given` has every row, and `used` those that the model fits."""
    if not weighting.sampling:
        _refuse_few_clusters(weighting, count_units(weighting, used).total())
        return weighting
    assert weighting.column is not None
    weighting = replace(weighting, scale=n_used / used.sum(lambda frame: float(frame[weighting.column].sum())))
    if weighting.replicates:
        (frame,) = given.gather("replicates=", "Pass a pandas frame, such as data.compute().")
        return replace(weighting, replicates=weighting.replicates.learnt(frame, weighting.column or ""))
    drawn, fitted = count_units(weighting, given), count_units(weighting, used)
    weighting = replace(weighting, drawn=tuple(drawn.items()), shares_drawn=_shares_drawn(weighting, given, drawn))
    refuse_lone_units(weighting, {stratum: drawn[stratum] for stratum in fitted})
    if fitted.total() < 2:
        raise InputError(
            f"The rows used have only one {_unit(weighting)}, which cannot show how an estimate varies between "
            "surveys. Fit a larger part of the survey."
        )
    return weighting


def _refuse_few_clusters(weighting: Weighting, count: int) -> None:
    if count < LEAST_CLUSTERS:
        raise InputError(
            f"{weighting.cluster} has {count} clusters, and it takes {LEAST_CLUSTERS} to show how an estimate varies "
            f"between them. Use (1 | {weighting.cluster}) in the formula, or cluster at a finer level."
        )


def _shares_drawn(
    weighting: Weighting, given: Blocks[pd.DataFrame], drawn: Counter[Any]
) -> tuple[tuple[Any, float], ...]:
    """As in R, a column that is nowhere above 1 holds the sampling fractions themselves."""
    if (name := weighting.fpc) is None:
        return ()

    def distinct(frame: pd.DataFrame) -> set[tuple[Any, float]]:
        frame = frame[list(dict.fromkeys([name, *weighting.design_columns]))].dropna()
        codes, labels = strata_in(weighting, frame)
        pairs = np.unique(np.column_stack([codes, numbers_in(frame, name)]), axis=0)
        return {(labels[int(code)], float(value)) for code, value in pairs}

    pairs = set().union(*given.map(distinct))
    if uneven := [stratum for stratum, count in Counter(stratum for stratum, _ in pairs).items() if count > 1]:
        raise InputError(f"fpc= is the size of a stratum's population, but {name} varies{_within(weighting, uneven)}.")
    sizes = {stratum: size for stratum in drawn if (size := dict(pairs).get(stratum)) is not None}
    if all(0 < size <= 1 for size in sizes.values()):
        return tuple(sizes.items())
    if small := [stratum for stratum, size in sizes.items() if size < drawn[stratum]]:
        raise InputError(
            f"A population cannot be smaller than its sample, but{_within(weighting, small[:1])} {name} is "
            f"{sizes[small[0]]:g}, and {drawn[small[0]]:,} were drawn. A unit is a {_unit(weighting)}."
        )
    return tuple((stratum, drawn[stratum] / size) for stratum, size in sizes.items())


def _within(weighting: Weighting, strata: list[Any]) -> str:
    return f" within {weighting.strata} = {listing(strata)}" if weighting.strata else ""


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
    if lone := [stratum for stratum, count in counts.items() if count < 2 and weighting.share_undrawn(stratum)]:
        where = f"in each of {weighting.strata} = {listing(lone)}" if weighting.strata else "in all"
        remedy = " Merge such a stratum with a similar one." if weighting.strata else ""
        raise InputError(
            f"The survey has only one {_unit(weighting)} {where}, and a design's variance needs two in every "
            f"stratum.{remedy} If the data is part of a survey, pass all of it, and choose the part with subset=."
        )


def _unit(weighting: Weighting) -> str:
    return f"cluster of {weighting.cluster}" if weighting.cluster else "row"
