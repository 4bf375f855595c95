"""What imputation must know of a column: its scale, the units that share a value, and how it predicts the others."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..compute.arrays import Array
from ..design.completions import raw
from ..design.expression import function_name, with_tree
from ..design.formula import variables_of
from ..design.regression import Regression
from ..errors import InputError
from .scales import MOST_RANGES, Curve, Labels, Scale, Steps

MOST_STEPS = 15  # A column of numbers with more distinct values than this may also take others.
SKEWED = 0.97  # A column whose correlation with its normal scores is lower enters other columns' models in both forms.
MOST_LABELS = 100  # with more, a column's latent values would take far longer than the fits
LEAST_REPEATS = 0.1  # the share of a column's observed values that must repeat a level's, to show that it is constant
MOST_TIED, FEW_TIES = 0.1, 3  # the share and the number of the values that may be one and the same by chance
SAFELY_INSIDE = 1 - 1e-9  # of the room beyond the observed values


@dataclass(frozen=True)
class Grouping:
    codes: Array  # of each row
    group: int | None = None  # its position among the model's groups, if it is one


def groupings_of(regression: Regression, frame: pd.DataFrame) -> list[Grouping]:
    """Every way in which the model says that rows belong together."""
    found = [Grouping(_codes(group.membership(frame).codes), j) for j, group in enumerate(regression.groups)]
    of_series = [variables_of([call.by]) for call in regression.formula.series if call.by]
    design = regression.weighting.design_columns
    for names in filter(None, [regression.cohort.columns, design[:1], design if design[1:] else [], *of_series]):
        found.append(Grouping(frame.groupby(list(names), observed=True).ngroup().to_numpy()))
    return found


def _codes(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def owner_of(values: Array, observed: Array, groupings: Sequence[Grouping]) -> Grouping:
    """The widest grouping within whose levels a column is constant, as a school's size is; or else each row alone."""
    for grouping in sorted(groupings, key=lambda grouping: grouping.codes.max()):
        pairs = pd.DataFrame({"level": grouping.codes[observed], "value": values[observed]}).drop_duplicates()
        if pairs["level"].is_unique and len(pairs) <= (1 - LEAST_REPEATS) * observed.sum():
            return grouping
    return Grouping(np.arange(len(values)))


def scale_of(regression: Regression, frame: pd.DataFrame, name: str, observed: Array) -> Scale:
    """`observed` are the positions of a row of each unit that has a value."""
    column = frame[name]
    known = np.unique(raw(column)[observed])
    is_labels = column.dtype == "category"
    if len(known) > 2 and (is_labels or is_coded_as_labels(regression, name)) and not _has_order(regression, column):
        if len(known) > MOST_LABELS:
            raise InputError(f"{name} has {len(known):,} labels, and at most {MOST_LABELS} can be imputed. Merge some.")
        return Labels(known)
    if is_labels or is_coded_as_labels(regression, name) or len(known) <= MOST_STEPS:
        return Steps()
    values = raw(column)[observed].astype(float)
    least, most = (_limit(regression, frame, name, values, side) for side in (-1, 1))
    is_tied = np.unique(values, return_counts=True)[1].max() > max(MOST_TIED * len(values), FEW_TIES)
    return Curve((least, most), bool(np.all(known % 1 == 0)), is_normal=not is_tied)


def _has_order(regression: Regression, column: pd.Series) -> bool:
    coding = regression.encoder.codings.get(str(column.name))
    return bool(getattr(column.dtype, "ordered", False) or (coding and coding.ordered))


def is_coded_as_labels(regression: Regression, name: str) -> bool:
    """Whether the formula has C(name)."""
    calls = (factor.tree for factor in regression.formula.factors if name in factor.variables)
    arguments = (with_tree(call.args[0]) for call in calls if isinstance(call, ast.Call) and function_name(call) == "C")
    return any(argument.is_column for argument in arguments)


def _limit(regression: Regression, frame: pd.DataFrame, name: str, values: Array, side: int) -> float:
    """How far an imputation may go on one side of the observed values.

    It keeps their sign, and a proportion stays one. It does not pass an end at which values pile up, or beyond which
    the formula has no value, as a spline's basis has none.
    """
    end = float(values.max() if side > 0 else values.min())
    is_smoothed = any(name in variables_of(call.arguments) for call in regression.formula.smooths)
    if is_smoothed or np.count_nonzero(values == end) > FEW_TIES:
        return end
    bounds = [0, 1] if values.min() >= 0 and values.max() <= 1 else [0]
    if np.all(values % 1 == 0) and values.min() > 0:  # Rounding must not reach a zero that never occurs.
        bounds = [1]
    limit = side * min([side * bound for bound in bounds if side * (bound - end) >= 0], default=np.inf)
    far = end + SAFELY_INSIDE * np.clip(limit - end, *np.multiply([-1, 1], MOST_RANGES * np.ptp(values)))
    try:
        if name in regression.predictors:
            regression.block(frame.assign(**{name: far}), response=False)
    except InputError:
        return end
    return float(limit)


class Features(Protocol):
    def __call__(self, values: Array) -> Array:
        """Return a column's part in the others' models, on a new last axis."""


@dataclass(frozen=True)
class Dummies:
    codes: Array

    def __call__(self, values: Array) -> Array:
        return (values[..., None] == self.codes).astype(float)


@dataclass(frozen=True)
class Numbers:
    """The standardised values, and for a skewed column its normal scores too, which are nearer to its log."""

    known: Array  # distinct and rising
    mean: float
    sd: float
    scores: Array | None

    def __call__(self, values: Array) -> Array:
        finite = np.where(np.isfinite(values), values, np.clip(values, self.known[0], self.known[-1]))
        standard = (finite - self.mean) / self.sd
        if self.scores is None:
            return standard[..., None]
        return np.stack([standard, np.interp(finite, self.known, self.scores)], axis=-1)


def features_of(values: Array, is_labels: bool) -> Features:
    """From a column's observed values. The open end of an interval counts as the most extreme of the others."""
    known, places, counts = np.unique(values[np.isfinite(values)], return_inverse=True, return_counts=True)
    if is_labels or len(known) < 2:
        return Dummies(known[1:] if len(known) == 2 else known)
    scores, finite = ndtri((np.cumsum(counts) - counts / 2) / counts.sum()), known[places].astype(float)
    is_skewed = len(known) > 2 and np.corrcoef(finite, scores[places])[0, 1] < SKEWED
    return Numbers(known.astype(float), finite.mean(), finite.std(), scores if is_skewed else None)
