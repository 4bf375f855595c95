"""Average marginal effects on the scale of the outcome, and Bayesian R²."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..compute.arrays import Array
from ..compute.blocks import Block, Blocks, add
from ..compute.threads import parallel_map
from ..design.build import Regression
from ..design.formula import variables_of
from ..design.frames import select
from ..errors import InputError, rows_named, suggestion
from .changes import Change, Extent, changes_of, with_value
from .fitted import Fitted
from .labels import NewRows
from .slopes import slopes
from .summary import describe
from .weighting import cases, uncounted

MOST_GROUPS = 200
CHUNK = 2**22  # numbers held in the changed designs at once

# By group: the effects' totals, shaped (settings, changes, the outcome's axis, draws), and the rows' total weight.
type Sums = dict[Any, tuple[Array, float]]


def names_in(value: Any) -> list[str]:
    return [] if value is None else [value] if not is_list_like(value) else list(value)


def columns_to_average(regression: Regression, by: Sequence[Any], present: Sequence[str], own_rows: bool) -> list[str]:
    """The columns that an average reads, from those `present` in the model's own rows or in the user's."""
    for name in by:
        if not isinstance(name, str):
            raise InputError(f"by= takes the names of columns, as in by='sex', not {name!r}.")
        if name not in present:
            where = "a column that the model uses" if own_rows else "a column of data="
            remedy = " To group by another column, pass its frame as data=." if own_rows else ""
            raise InputError(f"by= names {name!r}, which is not {where}. {suggestion(name, present)}{remedy}")
    counters = [name for name in (regression.weights, regression.trials) if name and name in present]
    return [*regression.predictors, *by, *counters]


def rows_to_average(regression: Regression, parts: Blocks[Any], names: Sequence[str]) -> Blocks[pd.DataFrame]:
    """The complete rows that count for something."""

    def counted(part: Any) -> list[pd.DataFrame]:
        frame = NewRows.of(part, names).frame
        counts = cases(regression, frame) > 0
        return [frame if counts.all() else frame[counts]] if counts.any() else []

    return parts.derive(counted)


def chosen_changes(
    regression: Regression,
    frames: Blocks[pd.DataFrame],
    variables: Any,
    by: Sequence[str] = (),
    at: Sequence[str] = (),
) -> tuple[list[Change], list[Extent]]:
    """With the extents of `by`, which the same pass finds."""
    known = variables_of(regression.formula.factors)
    for name in names_in(variables):
        if name not in known:
            raise InputError(f"{name!r} is not a predictor of the model. {suggestion(name, known)}")
    names = names_in(variables) or known

    def extents_in(frame: pd.DataFrame) -> tuple[Extent, ...]:
        weights = cases(regression, frame)
        return tuple(Extent.of(frame[name], weights) for name in [*names, *by])

    if not (parts := list(frames.map(extents_in))):
        raise InputError("There are no rows to average over: each is incomplete, or has no weight or no trials.")
    extents = reduce(add, parts)
    changes = [
        change
        for name, extent in zip(names, extents, strict=False)
        for change in changes_of(regression, frames, name, extent, is_set=name in at)
    ]
    return changes, list(extents[len(names) :])


def effects(
    fitted: Fitted, frames: Blocks[pd.DataFrame], variables: Any, by: Sequence[str], at: Any, prob: float
) -> pd.DataFrame:
    regression, at = fitted.regression, {} if at is None else at
    settings = _settings(regression, at)
    changes, extents = chosen_changes(regression, frames, variables, by, list(at))

    def of_frame(frame: pd.DataFrame) -> Sums:
        groups = frame.groupby([frame[name].values for name in by], observed=True) if by else [((), frame)]
        _check_groups(len(groups))
        return {key: _sums(fitted, rows, changes, list(at), settings) for key, rows in groups}

    def merge(a: Sums, b: Sums) -> Sums:
        _check_groups(len(a | b))
        return a | {key: add(a[key], b[key]) if key in a else b[key] for key in b}

    sums, orders = frames.reduce(of_frame, merge, threaded=False), [extent.levels for extent in extents]
    groups = sorted(sums, key=lambda key: [o.index(v) if o else v for v, o in zip(key, orders, strict=True)])
    draws = np.array([sums[key][0] / sums[key][1] for key in groups])
    labels = [(change.label, *values, *key) for change in changes for values in settings for key in groups]
    if by or at:
        index: pd.Index = pd.MultiIndex.from_tuples(labels, names=["term", *at, *by]) if labels else pd.Index([])
    else:
        index = pd.Index([label for (label,) in labels], name="term")
    in_index_order = np.einsum("gscod->dcsgo", draws)  # draw, change, setting, group, outcome
    return describe(in_index_order, regression.outcome.axis.crossed(index), prob)


def _settings(regression: Regression, at: Any) -> list[tuple[Any, ...]]:
    """Each combination of the chosen values."""
    if not isinstance(at, Mapping):
        raise InputError("at= is a dict of values, as in at={'age': [30, 60]}.")
    for name, values in at.items():
        if name not in regression.predictors:
            raise InputError(f"at= names {name!r}, which is not a predictor. {suggestion(name, regression.predictors)}")
        if not names_in(values) or pd.isna(names_in(values)).any():
            raise InputError(f"at= needs some values for {name!r}, and none missing.")
    return list(product(*map(names_in, at.values())))


def _check_groups(count: int) -> None:
    if count > MOST_GROUPS:
        raise InputError(f"by= makes {count:,} groups, and the limit is {MOST_GROUPS}. For a number, use at=.")


def _sums(
    fitted: Fitted, frame: pd.DataFrame, changes: list[Change], names: list[str], settings: list[tuple[Any, ...]]
) -> tuple[Array, float]:
    totals, size = [], max(CHUNK // (2 * len(fitted.regression.terms) * max(len(changes), 1)), fitted.height)
    weights = cases(fitted.regression, frame)  # before any change, since weights or trials may be predictors too
    chunks = [slice(top, top + size) for top in range(0, len(frame), size)]
    for values in settings:
        for name, value in zip(names, values, strict=True):
            frame = with_value(frame, name, select({name: [value]}, [name])[name].iloc[0])
        totals.append(sum(_total(fitted, frame.iloc[rows], weights[rows], changes) for rows in chunks))
    return np.array(totals), weights.sum()


def _designs(
    regression: Regression, frame: pd.DataFrame, block: Block, changes: list[Change]
) -> list[tuple[Block, ...]]:
    """The rows before and after each change; or, for a derivative, only the slope of the design's columns."""

    @cache  # A variable's changes share their baseline.
    def at(name: str, value: Any) -> Block:
        return regression.block(with_value(frame, name, value), response=False).in_levels_of(block)

    return [
        (_slope(regression, frame, c),) if c.before is None else (at(c.variable, c.before), at(c.variable, c.after))
        for c in changes
    ]


def _slope(regression: Regression, frame: pd.DataFrame, change: Change) -> Block:
    found = slopes(regression, frame, change.variable, change.ends)
    if found.infinite.any():
        raise InputError(
            f"The slope along {change.variable} is infinite in {rows_named(frame.index[found.infinite])}, as that of "
            f"a root is at zero. Choose other values of {change.variable} with at=."
        )
    return found.block


def _total(fitted: Fitted, frame: pd.DataFrame, weights: Array, changes: list[Change]) -> Array:
    """The weighted total of each change's effect over the rows, shaped (changes, the outcome's axis, draws)."""
    regression, family, outcome = uncounted(fitted.regression), fitted.regression.family, fitted.regression.outcome
    block = regression.block(frame, response=False)
    pairs, shape = _designs(regression, frame, block, changes), (len(changes), outcome.axis.size, fitted.count)
    any_slope = any(len(pair) == 1 for pair in pairs)
    if family.mean_is_linear and not family.bounded:
        return np.array([outcome.arranged(_linear_total(fitted, pair, weights)) for pair in pairs]).reshape(shape)

    def checked(eta: Array, rows: slice) -> Array:
        if family.bounded and (outside := ~family.in_range(eta).all(axis=(0, 1))).any():
            raise InputError(
                f"Changing a predictor takes the mean outside the range of {family} in "
                f"{rows_named(frame.index[rows][outside])}. Use a link that covers the range, or choose variables."
            )
        return eta

    def of_piece(top: int) -> Array:
        rows = slice(top, top + fitted.height)
        piece, totals = block[rows], np.zeros(shape)
        of_effects = fitted.effects_predictor(piece)

        def predictor(changed: Block) -> Array:
            """Most changes leave the columns of the groups as they were."""
            same = all(np.array_equal(a.values, b.values) for a, b in zip(changed.groups, piece.groups, strict=True))
            eta = fitted.common_predictor(changed)
            eta += of_effects if same else fitted.effects_predictor(changed)
            return checked(eta, rows)

        slope = family.mean_derivative(predictor(piece), fitted.aux) if any_slope or family.bounded else None
        baseline, before = None, np.zeros(())
        for j, pair in enumerate(pairs):
            if slope and len(pair) == 1:
                totals[j] = outcome.arranged(slope(fitted.predictor(pair[0][rows])) @ weights[rows])
                continue
            if pair[0] is not baseline:
                baseline, before = pair[0], family.mean(predictor(pair[0][rows]), fitted.aux)
            after = family.mean(predictor(pair[1][rows]), fitted.aux)
            totals[j] = outcome.arranged((after - before) @ weights[rows])
        return totals

    return sum(parallel_map(of_piece, range(0, len(block), fitted.height)), np.zeros(()))


def _linear_total(fitted: Fitted, pair: tuple[Block, ...], weights: Array) -> Array:
    """Where the mean is the linear predictor, rows can be summed before they meet the draws."""
    change = pair[0] if len(pair) == 1 else pair[1].slope_from(pair[0], np.ones(len(weights)))
    total = fitted.beta @ (weights @ change.X) + weights @ change.offset
    if any(group.values.any() for group in change.groups):
        for top in range(0, len(change), fitted.height):
            rows = slice(top, top + fitted.height)
            total += fitted.effects_predictor(change[rows]) @ weights[rows]
    return total


def r_squared(fitted: Fitted, frame: pd.DataFrame, prob: float) -> pd.Series:
    """For each draw, the variance of the means over that plus the mean variance (Gelman et al. 2019).

    It is of single trials, so a table of counts gives what its cases give one to a row.
    """
    family = fitted.regression.family
    # Means are measured from the first row's, so that their squares keep their digits.
    first_row = fitted.regression.block(frame.iloc[:1])
    origin = family.mean(fitted.predictor(first_row), fitted.aux)

    def sums(piece: Block, eta: Array, _: object) -> tuple[Array, ...]:
        mean, w = family.mean(eta, fitted.aux), piece.weights * piece.trials
        noise = family.response_variance(mean, fitted.aux) @ w
        return w.sum(), (mean - origin) @ w, (mean - origin) ** 2 @ w, noise

    count, first, second, noise = reduce(add, fitted.map(frame, sums))
    signal = np.sum(second - first**2 / count, axis=0) / max(count - 1, 1)
    return describe(signal / (signal + noise.sum(axis=0) / count), pd.Index(["r2"]), prob).iloc[0]
