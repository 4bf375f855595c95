"""Average marginal effects on the scale of the outcome, and Bayesian R²."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..arrays import Array
from ..blocks import Block, add
from ..design.build import Recipe, counts
from ..design.formula import variables_of
from ..design.frames import select
from ..errors import InputError, rows_named, suggestion
from ..threads import parallel_map
from .changes import Change, changes_of, with_value
from .fitted import Fitted
from .labels import crossed
from .prediction import categories, natural_order
from .summary import describe

MOST_GROUPS = 200
CHUNK = 2**22  # numbers held in the changed designs at once


def frequencies(recipe: Recipe, frame: pd.DataFrame) -> Array:
    return counts(frame, recipe.weights, "weights") if recipe.weights in frame else np.ones(len(frame))


def names_in(value: Any) -> list[str]:
    return [] if value is None else [value] if not is_list_like(value) else list(value)


def chosen_changes(recipe: Recipe, frame: pd.DataFrame, variables: Any) -> list[Change]:
    known = variables_of(recipe.formula.factors)
    for name in names_in(variables):
        if name not in known:
            raise InputError(f"{name!r} is not a predictor of the model. {suggestion(name, known)}")
    weights = frequencies(recipe, frame)
    return [change for name in names_in(variables) or known for change in changes_of(recipe, frame, weights, name)]


def effects(
    fitted: Fitted, frame: pd.DataFrame, variables: Any, by: Sequence[str], at: Any, prob: float
) -> pd.DataFrame:
    recipe, at = fitted.recipe, {} if at is None else at
    if not len(frame):
        raise InputError("There are no complete rows to average over.")
    changes = chosen_changes(recipe, frame, variables)
    keys, draws = zip(
        *((key, _average(fitted, rows, changes)) for key, rows in _scenarios(recipe, frame, by, at)), strict=True
    )
    labels = [(change.label, *key) for change in changes for key in keys]
    if by or at:
        index: pd.Index = pd.MultiIndex.from_tuples(labels, names=["term", *at, *by]) if labels else pd.Index([])
    else:
        index = pd.Index([label for (label,) in labels], name="term")
    return describe(np.transpose(draws, (3, 1, 0, 2)), crossed(index, categories(recipe, "mean")), prob)


def _scenarios(recipe: Recipe, frame: pd.DataFrame, by: Sequence[str], at: Any) -> Iterator[tuple[Any, pd.DataFrame]]:
    """The rows to average over for each combination of chosen values and each group."""
    if not isinstance(at, Mapping):
        raise InputError("at= is a dict of values, as in at={'age': [30, 60]}.")
    for name, values in at.items():
        if name not in recipe.predictors:
            raise InputError(f"at= names {name!r}, which is not a predictor. {suggestion(name, recipe.predictors)}")
        if not names_in(values) or pd.isna(names_in(values)).any():
            raise InputError(f"at= needs some values for {name!r}, and none missing.")
    groups = list(frame.groupby([frame[name].array for name in by], observed=True)) if by else [((), frame)]
    if len(groups) > MOST_GROUPS:
        raise InputError(f"by= makes {len(groups):,} groups, and the limit is {MOST_GROUPS}. For a number, use at=.")
    for values in product(*map(names_in, at.values())):
        for key, rows in groups:
            for name, value in zip(at, values, strict=True):
                rows = with_value(rows, name, select({name: [value]}, [name])[name].iloc[0])
            yield (*values, *key), rows


def _average(fitted: Fitted, frame: pd.DataFrame, changes: list[Change]) -> Array:
    """Shaped (changes, categories, draws)."""
    recipe = fitted.recipe
    size = max(CHUNK // (2 * len(recipe.terms) * max(len(changes), 1)), fitted.height)
    total = sum(_total(fitted, frame.iloc[top : top + size], changes) for top in range(0, len(frame), size))
    average = total / frequencies(recipe, frame).sum()
    return average if recipe.categories is None else average[:, natural_order(recipe)]


def _total(fitted: Fitted, frame: pd.DataFrame, changes: list[Change]) -> Array:
    recipe, family = fitted.recipe, fitted.recipe.family
    block, pairs = recipe.block(frame, response=False), []
    for change in changes:
        values = change.values(frame)
        changed = (recipe.block(with_value(frame, change.variable, v), response=False) for v in values)
        before, after = (side.in_levels_of(block) for side in changed)
        pairs.append(
            (before, after) if change.before is not None else (after.slope_from(before, values[1] - values[0]),)
        )

    def predictor(piece: Block, rows: slice) -> Array:
        eta = fitted.predictor(piece)
        if family.bounded and (outside := ~family.in_range(eta).all(axis=(0, 1))).any():
            raise InputError(
                f"Changing a predictor takes the mean outside the range of {family} in "
                f"{rows_named(frame.index[rows][outside])}. Use a link that covers the range, or choose variables."
            )
        return eta

    def of_piece(top: int) -> Array:
        rows = slice(top, top + fitted.height)
        slope = family.mean_derivative(predictor(block[rows], rows), fitted.aux)
        totals = np.zeros((len(changes), len(recipe.response.classes) if recipe.categories else 1, fitted.count))
        for j, pair in enumerate(pairs):
            if len(pair) == 1:
                totals[j] = slope(fitted.predictor(pair[0][rows])) @ block.weights[rows]
            else:
                before, after = (family.mean(predictor(side[rows], rows), fitted.aux) for side in pair)
                totals[j] = (after - before) @ block.weights[rows]
        return totals

    return sum(parallel_map(of_piece, range(0, len(block), fitted.height)), np.zeros(()))


def r_squared(fitted: Fitted, frame: pd.DataFrame, prob: float) -> pd.Series:
    """For each draw, the variance of the means over that plus the mean variance (Gelman et al. 2019)."""
    family = fitted.recipe.family
    origin = family.mean(fitted.predictor(fitted.recipe.block(frame.iloc[:1])), fitted.aux)  # so squares keep digits

    def sums(piece: Block, eta: Array, _: object) -> tuple[Array, ...]:
        mean, w = family.mean(eta, fitted.aux), piece.weights
        noise = family.response_variance(mean, fitted.aux) @ (w / piece.trials)
        return w.sum(), (mean - origin) @ w, (mean - origin) ** 2 @ w, noise

    count, first, second, noise = reduce(add, fitted.map(frame, sums))
    signal = np.sum(second - first**2 / count, axis=0) / max(count - 1, 1)
    return describe(signal / (signal + noise.sum(axis=0) / count), pd.Index(["r2"]), prob).iloc[0]
