"""A prediction band over the data."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..compute.arrays import Array
from ..design.build import Regression
from ..design.formula import variables_of
from ..errors import InputError, suggestion
from ..results.changes import frequencies, levels_of, quantile, with_value
from ..results.fitted import Fitted
from ..results.labels import NewRows
from ..results.prediction import natural_order, predict
from .style import GREY, MOST_POINTS, legend, panels, text

MOST_CURVES = 10


def outcome_name(regression: Regression) -> str:
    response = regression.response
    if regression.categories:
        return f"probability of {response.expression.label}"
    if response.classes:
        return f"probability that {response.expression.label} is {response.coded[1]}"
    return f"{response.expression.label} / {regression.trials}" if regression.trials else response.expression.label


def _typical_row(regression: Regression, frame: pd.DataFrame) -> pd.DataFrame:
    """The median of each number, and the commonest of each label."""
    row, weights = frame.iloc[:1].reset_index(drop=True), frequencies(regression, frame)
    for name in regression.predictors:
        if levels_of(regression, frame, name) or frame[name].dtype == bool:
            value = pd.Series(weights).groupby(frame[name].array, observed=True).sum().idxmax()
        else:
            value = quantile(frame[name].to_numpy(float), weights, 0.5)
        row = with_value(row, name, value)
    return row


def _few_values(regression: Regression, frame: pd.DataFrame, name: str, most: int) -> list[Any] | None:
    values = levels_of(regression, frame, name)
    return values or (sorted(frame[name].unique().tolist()) if frame[name].nunique() <= most else None)


def plot_prediction(
    fitted: Fitted, frame: pd.DataFrame, x: str, by: str | None, prob: float, rng: np.random.Generator
) -> Figure:
    whole = fitted.regression
    for name in (x, by or x):
        if name not in whole.predictors:
            raise InputError(f"{name!r} is not a predictor of the model. {suggestion(name, whole.predictors)}")
    fitted = fitted.with_groups(lambda group: set(variables_of(group.bars[0].by)) <= {x, by})
    regression = fitted.regression
    ticks = _few_values(regression, frame, x, 2)
    grid = np.arange(len(ticks)) if ticks else np.linspace(frame[x].min(), frame[x].max(), 100)
    rows = _typical_row(regression, frame).iloc[[0] * len(grid)].reset_index(drop=True)
    rows[x] = pd.Categorical(ticks) if ticks and isinstance(ticks[0], str) else ticks or grid
    curves: list[Any] = [None]
    if by is not None:
        curves = (
            _few_values(regression, frame, by, 4)
            or np.unique(quantile(frame[by].to_numpy(float), frequencies(regression, frame), [0.1, 0.5, 0.9])).tolist()
        )
    if len(curves) > MOST_CURVES:
        raise InputError(f"{by} has {len(curves)} levels, and a plot can tell {MOST_CURVES} apart.")

    sample = frame.iloc[np.sort(rng.permutation(len(frame))[:MOST_POINTS])]
    block, classes = regression.block(sample), list(regression.response.classes) if regression.categories else [None]
    across = (
        pd.Index(ticks).get_indexer(sample[x].to_numpy()) + rng.uniform(-0.2, 0.2, len(sample)) if ticks else sample[x]
    )
    colours: Any = GREY
    if by is not None and _few_values(regression, frame, by, 4):
        colours = [f"C{j}" for j in pd.Index(curves).get_indexer(sample[by].to_numpy())]
    figure, grid_axes = panels(len(classes), columns=2, height=3.8 if len(classes) == 1 else 2.4, sharey=True)
    for j, axes in enumerate(grid_axes):
        y = (block.y == natural_order(regression)[j]) * 1.0 if regression.categories else block.y / block.trials
        y = y + rng.uniform(-0.025, 0.025, len(y)) * bool(regression.response.classes)
        axes.scatter(across, y, s=9, c=colours, alpha=min(0.6, 15 / np.sqrt(len(y))), linewidths=0, rasterized=True)
        axes.set(xlabel=text(x), title=text(classes[j] if regression.categories else ""))
        if ticks:
            axes.set_xticks(grid, [text(tick) for tick in ticks], rotation=45 * (len(ticks) > 5))

    entries = {}
    for number, value in enumerate(curves):
        new = NewRows.of(rows if by is None else with_value(rows, by, value), regression.predictors)
        place = grid + (0.4 * (number + 0.5) / len(curves) - 0.2 if ticks else 0)
        mean = predict(fitted, new, "mean", prob, rng).to_numpy().reshape(len(grid), len(classes), -1)
        for j, axes in enumerate(grid_axes):
            line = _band(axes, place, mean[:, j], f"C{number}", bool(ticks), 0.35)
        entries[f"mean, {prob:.0%}" if by is None else f"{value:.4g}" if isinstance(value, float) else value] = line
        if by is None and not (regression.response.classes or regression.trials or ticks):
            table = predict(fitted, new, "response", prob, rng)
            band = axes.fill_between(grid, table["lower"], table["upper"], color="C0", alpha=0.12, linewidth=0)
            entries[f"a new observation, {prob:.0%}"] = band
    figure.supylabel(text(outcome_name(regression)), fontsize="medium")
    notes = ["Other predictors at their median or commonest value"] * bool(set(regression.predictors) - {x, by})
    if average := [group.name for group in whole.groups if group.bars not in [g.bars for g in regression.groups]]:
        notes.append(f"For an average {' and '.join(average)}")
    if notes:
        figure.suptitle(text(". ".join(notes)), fontsize="small", color="#555555")
    legend(figure, entries, by)
    return figure


def _band(axes: Axes, x: Array, table: Array, colour: str, separate: bool, alpha: float) -> Any:
    if separate:
        axes.vlines(x, table[:, 2], table[:, 3], color=colour, linewidth=2.5)
        return axes.plot(x, table[:, 0], "o", color=colour, markeredgecolor="black")[0]
    axes.fill_between(x, table[:, 2], table[:, 3], color=colour, alpha=alpha, linewidth=0)
    return axes.plot(x, table[:, 0], color=colour)[0]
