"""A prediction band over the data."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..compute.arrays import Array
from ..design.formula import variables_of
from ..design.regression import Regression
from ..errors import InputError, suggestion
from ..results.changes import has_steps, levels_of
from ..results.estimable import rows_not_estimable
from ..results.fitted import Fitted
from ..results.labels import NewRows
from ..results.prediction import predict
from ..results.scenarios import with_value
from ..results.subjects import refuse_changing_predictors
from ..results.weighting import cases, quantile
from .style import GREY, MOST_CURVES, MOST_POINTS, fitting_labels, legend, opacity, panels, text

FEW_VALUES = 4  # A number with no more values than this gets a curve for each, and not for three quantiles.
MOST_LEVEL_LABELS = 5  # that fit side by side without being turned
SHARE_IN_VIEW, LONG_TAIL = 0.95, 3  # The highest points are left out if they would triple the height of the plot.
MARGIN = 0.05  # matplotlib's own
GRID_POINTS = 100  # enough for a curve to look smooth


def _typical_row(regression: Regression, frame: pd.DataFrame) -> pd.DataFrame:
    """The median of each number, and the commonest of each label."""
    row, weights = frame.iloc[:1].reset_index(drop=True), cases(regression, frame)
    for name in regression.predictors:
        if levels_of(regression, frame, name) or frame[name].dtype == bool:
            codes, values = pd.factorize(frame[name], sort=True)
            value = values[np.bincount(codes, weights).argmax()]
        else:
            value = quantile(frame[name].to_numpy(float), weights, 0.5)
        row = with_value(row, name, value)
    return row


def _few_values(regression: Regression, frame: pd.DataFrame, name: str, most: int) -> list[Any] | None:
    values = levels_of(regression, frame, name)
    return values or (sorted(frame[name].unique().tolist()) if frame[name].nunique() <= most else None)


def _grid(regression: Regression, frame: pd.DataFrame, name: str) -> Array:
    """Values along a number. If it enters by steps they are values that occur, since others may be unseen levels."""
    values = np.unique(frame[name].to_numpy(float))
    even = np.linspace(values[0], values[-1], GRID_POINTS)
    is_a_time = name in variables_of([call.time for call in regression.formula.series])
    return values[np.unique(np.searchsorted(values, even))] if is_a_time or has_steps(regression, name) else even


def plot_prediction(
    fitted: Fitted, frame: pd.DataFrame, x: str, by: str | None, prob: float, rng: np.random.Generator, ax: Any = None
) -> Figure:
    """The mean against `x`, with a curve for each value of `by` and a panel for each place on the outcome's axis."""
    whole = fitted.regression
    refuse_changing_predictors(whole, "plot_prediction()")
    for option, name in (("x", x), ("by", x if by is None else by)):
        if not isinstance(name, str):
            raise InputError(f"{option}= takes the name of one predictor, not a {type(name).__name__}.")
        if name not in whole.predictors:
            hint = suggestion(name, whole.predictors)
            raise InputError(f"{option}= names {name!r}, which is not a predictor of the model. {hint}")
    by = None if by == x else by  # The axis already sets its values apart.
    fitted = fitted.in_new_series.with_groups(lambda group: set(variables_of(group.bars[0].by)) <= {x, by})
    regression, outcome = fitted.regression, fitted.regression.outcome
    ticks = _few_values(regression, frame, x, 2)
    grid = np.arange(len(ticks)) if ticks else _grid(regression, frame, x)
    rows = _typical_row(regression, frame).iloc[[0] * len(grid)].reset_index(drop=True)
    rows[x] = pd.Categorical(ticks) if ticks and isinstance(ticks[0], str) else ticks or grid
    curves = _curves(regression, frame, by)

    sample = frame.iloc[np.sort(rng.permutation(len(frame))[:MOST_POINTS])]
    across = sample[x].to_numpy()
    if ticks:
        across = pd.Index(ticks).get_indexer(across) + rng.uniform(-0.2, 0.2, len(sample))
    colours: Any = GREY
    if by is not None and _few_values(regression, frame, by, FEW_VALUES):
        colours = [f"C{j}" for j in pd.Index(curves).get_indexer(sample[by].to_numpy())]
    count = outcome.axis.size
    figure, grid_axes = panels(count, columns=2, height=3.8 if count == 1 else 2.4, ax=ax, sharey=True)
    block = regression.block(sample)
    censored = block.given.censored if regression.formula.observed.partial else np.zeros(len(block), bool)
    for axes, title, y in zip(grid_axes, outcome.titles, outcome.totals(block.y) / block.trials, strict=True):
        jitter = rng.uniform(-0.025, 0.025, len(y))
        if outcome.classes:  # Points that are all 0 or 1 would hide each other.
            y = y + jitter
        axes.scatter(across, y, s=9, c=colours, alpha=opacity(len(y)), linewidths=0, rasterized=True)
        if censored.any():
            crosses = axes.plot(across[censored], y[censored], "+", color=GREY, markersize=6, markeredgewidth=0.6)[0]
        axes.set(xlabel=text(x), title=text(title))
        if ticks:
            fitting_labels(axes.xaxis, ticks, axes.bbox.width, rotation=90 if len(ticks) > MOST_LEVEL_LABELS else 0)
            axes.set_xlim(-0.6, len(ticks) - 0.4)

    entries: dict[Any, Any] = {"censored": crosses} if censored.any() else {}
    highest_band, has_gaps = -np.inf, False
    has_own_spread = regression.weighting.sets_precision or (regression.schedule and regression.schedule.visits)
    for number, value in enumerate(curves):
        new = NewRows.of(rows if by is None else with_value(rows, by, value), regression.predictors)
        place = grid + (0.4 * (number + 0.5) / len(curves) - 0.2 if ticks else 0)
        means = predict(fitted.of_kind("mean", None), new, "mean", prob, rng)
        unknown = rows_not_estimable(fitted, new.frame)
        mean, lower, upper = (
            np.where(unknown[:, None], np.nan, means[name].to_numpy().reshape(len(grid), count))
            for name in ("mean", "lower", "upper")
        )
        has_gaps |= bool(unknown.any())
        highest_band = np.fmax.reduce(upper, axis=None, initial=highest_band)
        for j, axes in enumerate(grid_axes):
            line = _band(axes, place, mean[:, j], lower[:, j], upper[:, j], f"C{number}", separate=bool(ticks))
        entries[f"mean, {prob:.0%}" if by is None else _curve_label(value, curves)] = line
        if by is None and not ticks and not outcome.is_probability and not has_own_spread:
            table = predict(fitted, new, "response", prob, rng)
            table.loc[unknown] = np.nan
            band = axes.fill_between(grid, table["lower"], table["upper"], color="C0", alpha=0.12, linewidth=0)
            entries[f"a new observation, {prob:.0%}"] = band
            highest_band = np.fmax.reduce(table["upper"].to_numpy(), initial=highest_band)
    notes = _held_fixed(whole, regression, {x, by})
    if has_gaps:
        notes.append("Nothing is drawn where the data are silent")
    if not outcome.is_probability and (hidden := _crop_long_tail(grid_axes[0], block.y, highest_band)):
        notes.append(f"Points above the plot: {hidden:,}")
    note = text(". ".join(notes))
    if ax is None:
        figure.supylabel(text(outcome.name), fontsize="medium")
        if note:
            figure.suptitle(note, fontsize="small", color="#555555")
    else:  # The rest of the figure is the user's.
        grid_axes[0].set_ylabel(text(outcome.name))
        if note and count == 1:
            grid_axes[0].set_title(note.replace(". ", ".\n"), fontsize="x-small", color="#555555")
    legend(figure, entries, by, ax)
    return figure


def _curves(regression: Regression, frame: pd.DataFrame, by: str | None) -> list[Any]:
    """The values of `by` that get a curve: each of a few, or else a low, a middle and a high one."""
    if by is None:
        return [None]
    values = _few_values(regression, frame, by, FEW_VALUES)
    if not values:
        spread = quantile(frame[by].to_numpy(float), cases(regression, frame), [0.1, 0.5, 0.9])
        return np.unique(spread).tolist()
    if len(values) > MOST_CURVES:
        raise InputError(f"{by} has {len(values)} levels, and a plot can tell {MOST_CURVES} apart.")
    return values


def _curve_label(value: Any, curves: list[Any]) -> Any:
    """A number is rounded, unless that would make two curves' labels the same, as it can for years and times."""
    if not isinstance(value, float):
        return value
    return f"{value:.4g}" if len({f"{other:.4g}" for other in curves}) == len(curves) else f"{value:.15g}"


def _held_fixed(whole: Regression, plotted: Regression, varied: set[str | None]) -> list[str]:
    """Notes on the predictors and groups that the plot does not vary."""
    notes = []
    if set(plotted.predictors) - varied:
        notes.append("Other predictors at their median or commonest value")
    shown = [group.bars for group in plotted.groups]
    if average := [group.name for group in whole.groups if group.bars not in shown]:
        notes.append(f"For an average {' and '.join(average)}")
    return notes


def _crop_long_tail(axes: Axes, y: Array, highest_band: float) -> int:
    """If a few high points would flatten the curves, leave them out of view. Return their number."""
    bottom = min(y.min(), axes.dataLim.y0)
    height = max(np.quantile(y, SHARE_IN_VIEW), highest_band) - bottom
    if height <= 0 or y.max() - bottom < LONG_TAIL * height:
        return 0
    axes.set_ylim(bottom - MARGIN * height, top := bottom + (1 + MARGIN) * height)
    return int(np.sum(y > top))


def _band(axes: Axes, x: Array, mean: Array, lower: Array, upper: Array, colour: str, separate: bool) -> Any:
    if separate:
        axes.vlines(x, lower, upper, color=colour, linewidth=2.5)
        return axes.plot(x, mean, "o", color=colour, markeredgecolor="black")[0]
    axes.fill_between(x, lower, upper, color=colour, alpha=0.35, linewidth=0)
    return axes.plot(x, mean, color=colour)[0]
