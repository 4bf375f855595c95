"""A series over its data, with its forecast."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..compute.arrays import Array
from ..design.regression import Regression
from ..design.series_call import SeriesCall
from ..design.spacing import times_in
from ..errors import InputError, check_count, listing
from ..results.fitted import Fitted
from ..results.labels import NewRows
from ..results.prediction import needed_columns, raw_draws
from ..results.summary import tails
from .style import BLUE, GREY, ORANGE, legend, opacity, panels, text

MOST_SERIES, DRAWS = 6, 1000


def timeline(regression: Regression) -> tuple[SeriesCall, float] | None:
    """The model's first series, latent or of errors, and its typical gap."""
    if regression.series:
        return regression.series[0].call, regression.series[0].spacing.step
    schedule = regression.schedule
    return (schedule.call, schedule.step) if schedule and not schedule.visits else None


def plot_series(
    fitted: Fitted,
    frame: pd.DataFrame,
    new: Any,
    ahead: int,
    levels: Any,
    prob: float,
    rng: np.random.Generator,
    ax: Any = None,
) -> Figure:
    regression, outcome = fitted.regression, fitted.regression.outcome
    if (found := timeline(regression)) is None:
        raise InputError("The model has no series: ar1() or rw() in its formula, or errors='ar1(...)'.")
    (call, step), fitted = found, fitted.thinned(DRAWS).seeded(rng)
    names = [*needed_columns(regression, "response"), *(name for own in call.factors for name in own.variables)]
    later = _continued(regression, call, frame, step, ahead) if new is None else NewRows.of(new, names).frame
    chosen = _chosen(regression, call, frame, levels)
    count = len(chosen) * outcome.axis.size
    figure, grid = panels(count, columns=2, height=3.6 if count == 1 else 2.2, ax=ax, sharey=True)

    entries: dict[str, Any] = {}
    for axes, (level, j) in zip(grid, product(chosen, range(outcome.axis.size)), strict=True):
        past, future = (rows[_labels(regression, call, rows) == level] for rows in (frame, later))
        times, block = times_in(call, regression.evaluator, past), regression.block(past)
        y = outcome.totals(block.y)[j] / block.trials
        axes.scatter(times, y, s=9, c=GREY, alpha=opacity(len(y), 0.9), linewidths=0, rasterized=True)
        entries[f"mean, {prob:.0%}"] = _band(axes, times, raw_draws(fitted, past, "mean", rng)[j], BLUE, prob)
        if len(future):
            # Correlated errors are no part of the mean, so what they foretell shows only in the response.
            kind = "mean" if outcome.is_probability or outcome.classes else "response"
            draws = raw_draws(fitted, future, kind, rng)[j if kind == "mean" else 0]
            times = times_in(call, regression.evaluator, future)
            entries[f"forecast of the {kind}, {prob:.0%}"] = _band(axes, times, draws, ORANGE, prob)
        title = [f"{call.by.label} {level}" if call.by else "", str(outcome.titles[j] or "")]
        axes.set_xlabel(text(call.time.label))
        axes.set_title(text(", ".join(filter(None, title))), fontsize="medium")
    for axes in grid[::2]:
        axes.set_ylabel(text(outcome.name))
    held = set(regression.predictors) - {name for own in call.factors for name in own.variables}
    if ahead and held and ax is None:
        figure.suptitle("In the forecast, other predictors keep their last values", fontsize="small", color="#555555")
    legend(figure, entries, ax=ax)
    return figure


def _labels(regression: Regression, call: SeriesCall, frame: pd.DataFrame) -> Array:
    if call.by is None or not len(frame):
        return np.zeros(len(frame), int)
    return np.asarray(regression.evaluator.value(call.by, frame), object)


def _chosen(regression: Regression, call: SeriesCall, frame: pd.DataFrame, levels: Any) -> list[Any]:
    known = sorted(set(_labels(regression, call, frame).tolist()))
    if levels is None:
        return known[:MOST_SERIES]
    levels = list(levels) if pd.api.types.is_list_like(levels) else [levels]
    if call.by is None or not levels or not set(levels) <= set(known):
        choice = f"Choose from {listing(known)}." if call.by else "It has only one."
        raise InputError(f"levels= takes some series of {call.name}, not {listing(levels)}. {choice}")
    return levels


def _continued(regression: Regression, call: SeriesCall, frame: pd.DataFrame, step: float, ahead: int) -> pd.DataFrame:
    """Each series' last row, at so many later steps."""
    check_count("ahead", ahead, 0)
    if not ahead:
        return frame.iloc[:0]
    if not call.time.is_column:
        raise InputError(f"ahead= cannot step along {call.time.label}. Pass the later rows themselves.")
    times = times_in(call, regression.evaluator, frame)
    order = np.argsort(-times, kind="stable")
    lasts = order[np.unique(_labels(regression, call, frame)[order], return_index=True)[1]]
    rows = frame.iloc[np.repeat(lasts, ahead)].copy()
    rows[call.time.variables[0]] = np.add.outer(times[lasts], step * np.arange(1, ahead + 1)).ravel()
    return rows


def _band(axes: Axes, times: Array, draws: Array, colour: str, prob: float) -> Any:
    """Rows that share a time are averaged within each draw."""
    averages = pd.DataFrame(draws.T).groupby(times).mean()
    lower, upper = np.quantile(averages, tails(prob), axis=1)
    axes.fill_between(averages.index, lower, upper, color=colour, alpha=0.25, linewidth=0)
    return axes.plot(averages.index, averages.mean(axis=1), color=colour, linewidth=1.3)[0]
