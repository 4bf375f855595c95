"""The plot of imputed values beside observed ones."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..compute.arrays import Array
from ..design.completions import Completions, raw
from ..errors import InputError, check_choice
from .style import BLUE, ORANGE, WIDE_RANGE, legend, panels, text, ticks_along

MOST_SETS_DRAWN = 20
MOST_BARS = 12  # A column of numbers with no more values than this is drawn as labels are.
LONG_TAIL = 10  # times the median. With such a largest value, a linear axis crowds the rest against its edge.


def plot_imputed(completions: Completions, names: list[str], ax: Any) -> Figure:
    for name in names:
        check_choice("imputed column", name, completions.rows)
    if not (names := names or list(completions.rows)):
        raise InputError("The completed data sets are all the same, so it is not known which values were imputed.")
    figure, grid = panels(len(names), 2, 2.6, ax)
    for name, axes in zip(names, grid, strict=True):
        column, rows = completions.shared[name], completions.rows[name]
        observed, imputed = np.delete(raw(column), rows), completions.values[name][:MOST_SETS_DRAWN]
        values = np.unique(np.append(observed, imputed))
        if column.dtype == "category" or len(values) <= MOST_BARS:
            _shares(axes, column, values, observed, imputed)
        else:
            _distributions(axes, observed, imputed)
            _suit_the_scale(axes, values)
        axes.set_xlabel(text(f"{name} ({len(rows):,} of {len(column):,} imputed)"))
    handles = [grid[0].plot([], [], color=colour, linewidth=2)[0] for colour in (BLUE, ORANGE)]
    legend(figure, dict(zip(["observed", "imputed, in each data set"], handles, strict=True)), ax=ax)
    return figure


def _shares(axes: Axes, column: pd.Series, values: Array, observed: Array, imputed: Array) -> None:
    places = np.arange(len(values))
    axes.bar(places - 0.2, np.sum(observed[:, None] == values, axis=0) / max(len(observed), 1), 0.36, color=BLUE)
    shares = np.mean(imputed[..., None] == values, axis=1)
    axes.bar(places + 0.2, shares.mean(axis=0), 0.36, color=ORANGE, alpha=0.35)
    axes.plot(np.tile(places + 0.2, len(shares)), shares.ravel(), "_", color=ORANGE, markersize=9)
    labels = column.cat.categories[values] if column.dtype == "category" else values
    ticks_along(axes, dict(zip(labels.tolist(), places.tolist(), strict=True)))
    axes.set_ylabel("share")


def _distributions(axes: Axes, observed: Array, imputed: Array) -> None:
    """Cumulative shares need no bins or bandwidth, and so are fair to a handful of values."""
    for values in imputed:
        axes.ecdf(values, color=ORANGE, alpha=0.4, linewidth=0.8)
    if len(observed):
        axes.ecdf(observed, color=BLUE, linewidth=2)
    axes.set_ylabel("share at or below")


def _suit_the_scale(axes: Axes, values: Array) -> None:
    """The values are distinct and in order. An amount such as an income may be zero in some rows."""
    if values[0] > 0 and values[-1] > WIDE_RANGE * values[0]:
        axes.set_xscale("log")
    elif values[0] == 0 and values[-1] > LONG_TAIL * np.median(values):
        axes.set_xscale("symlog", linthresh=np.quantile(values, 1 / LONG_TAIL))
