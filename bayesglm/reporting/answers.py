"""Plots of averaged predictions and of effects: a median and an interval for each row of their table."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..design.formula import variables_of
from ..design.outcome import OrderedClasses
from ..design.regression import Regression
from ..errors import InputError
from ..results.changes import coded_levels
from .arrangement import Arrangement, Part, in_words, keys_of, title_of
from .shares import plot_shares
from .style import BLUE, GREY, INK, height_of_rows, intervals, label_rows, legend, panels, ratio_axis, text, ticks_along

MARKERS = "os^DvP*X<>"  # one for each colour, so that they can be told apart in grey
FEWEST_ON_A_CURVE = 5  # Straight lines between fewer values would misstate the shape.
SPREAD = 0.6  # the part of a row's height that its series take up
DODGE = 0.012  # of the axis's length, between the points of two colours
LABEL_WIDTH = 48  # characters in a line that runs up an axis
COMPARISONS = {"difference": ("Difference in", 0), "ratio": ("Ratio of", 1), "odds_ratio": ("Odds ratio for", 1)}


@dataclass(frozen=True)
class Choices:
    """The user's."""

    options: Mapping[str, Any]  # the arguments that made the table
    x: Any = None
    sort: bool = False
    ax: Any = None


def plot_means(table: pd.DataFrame, regression: Regression, choices: Choices, stacked: bool | None) -> Figure:
    outcome = regression.outcome
    if stacked and "category" not in table.index.names:
        raise InputError(f"stacked=True is for the shares of several classes, and this is {outcome.phrase()}.")
    if not (isinstance(outcome, OrderedClasses) if stacked is None else stacked):
        return _plot(table, regression, outcome.name, None, choices)
    shares = table["mean"].to_numpy().reshape(-1, outcome.axis.size)
    index = table.index[:: outcome.axis.size].droplevel("category")
    return plot_shares(shares, _arranged(index, regression, choices), outcome, table.columns.name, choices.ax)


def plot_effects(table: pd.DataFrame, regression: Regression, choices: Choices) -> Figure:
    if table.empty:
        raise InputError("The model has no predictors, and so no effects to plot.")
    words, null = COMPARISONS[choices.options.get("scale", "difference")]
    if choices.x is not False and not choices.sort:
        table = _by_level(table, regression, null)
    return _plot(table, regression, f"{words} {regression.outcome.phrase()}", null, choices)


def plot_event_study(table: pd.DataFrame, regression: Regression, ratio: str | None, prob: float, ax: Any) -> Figure:
    """`ratio` is what the effects are, if they have been exponentiated."""
    scale = "" if regression.family.link.name == "identity" else f" ({regression.family.link.name} scale)"
    (reference, *_), null = table.index[table["sd"] == 0], 1 if ratio else 0
    quantity = f"{ratio or f'Effect on {regression.response.expression.label}{scale}'}, against {reference}"
    return _plot(table, regression, quantity, null, Choices({"prob": prob}, x=table.index.name, ax=ax))


def _by_level(table: pd.DataFrame, regression: Regression, null: float) -> pd.DataFrame:
    """The effects of one factor whose levels are numbers, as a function of those, with its reference at no effect."""
    terms = list(dict.fromkeys(table.index.get_level_values("term")))
    name = terms[0].partition("[")[0]
    base, *levels = coded_levels(regression, name) or [None]
    is_ordered = len(levels) > 1 and all(isinstance(level, Real) for level in levels)
    if not is_ordered or name in table.index.names or terms != [f"{name}[T.{level}]" for level in levels]:
        return table
    first = table.iloc[: len(table) // len(levels)]
    reference = (0 * first + null).assign(sd=0.0).rename({terms[0]: base}, level="term")
    both = pd.concat([reference, table.rename(dict(zip(terms, levels, strict=True)), level="term")])
    return both.rename_axis([name, *table.index.names[1:]]).rename_axis(columns=table.columns.name)


def _arranged(index: pd.Index, regression: Regression, choices: Choices) -> Arrangement:
    x = False if choices.sort and choices.x is None else choices.x
    has_panels = choices.ax is None or np.size(choices.ax) > 1
    unordered = set(variables_of(regression.formula.groupers)) - set(variables_of(regression.formula.factors))
    return Arrangement.of(index, x, list(choices.options.get("at") or ()), unordered, has_panels)


def _plot(table: pd.DataFrame, regression: Regression, quantity: str, null: float | None, choices: Choices) -> Figure:
    """`null` is the value that means no effect, if there is one."""
    layout, ax = _arranged(table.index, regression, choices), choices.ax
    (panel_of, titles), (colour_of, colours) = (keys_of(own, len(table)) for own in (layout.panels, layout.colours))
    row_of, rows = _rows(table, layout.rows, choices.sort)
    if layout.along is None:
        size = {"height": height_of_rows(len(rows), len(colours)), "sharey": True, "sharex": True}
    else:
        has_one_unit = not any(part.name == "term" for part in layout.panels)
        size = {"height": 3.8 if len(titles) == 1 else 3.0, "sharey": has_one_unit}
    figure, grid = panels(len(titles), columns=2 if len(titles) == 4 else 3, ax=ax, **size)

    entries = {}
    for number, (axes, title) in enumerate(zip(grid, titles, strict=True)):
        for place, label in enumerate(colours):
            own, offset = (panel_of == number) & (colour_of == place), place - (len(colours) - 1) / 2
            style = f"C{place}" if layout.colours else BLUE, MARKERS[place]
            if layout.along is None:
                y = row_of[own] + SPREAD * offset / len(colours)
                entries[label] = intervals(
                    axes, y, table["median"][own], table["lower"][own], table["upper"][own], *style
                )
            else:
                is_curve = _is_a_curve(layout.along, regression, choices)
                entries[label] = _along(axes, table[own], layout.along, own, is_curve, offset, *style)
        _frame(axes, layout, rows, null)
        axes.set_title(text(in_words(layout.panels, title)), fontsize="medium")
        if null == 1 and (table["lower"].dropna() > 0).all():  # The ratio of means that differ in sign has no log.
            ratio_axis(axes.xaxis if layout.along is None else axes.yaxis)

    summary = f"median and {100 * choices.options.get('prob', 0.95):g}% interval"
    _name(figure, grid, layout, quantity, ", ".join(filter(None, [summary, table.columns.name])), ax)
    if layout.colours:
        legend(figure, entries, title_of(layout.colours) or None, ax)
    return figure


def _rows(table: pd.DataFrame, parts: list[Part], sort: bool) -> tuple[Any, list[Any]]:
    row_of, rows = keys_of(parts, len(table))
    if not sort:
        return row_of, rows
    order = np.argsort(-np.bincount(row_of, table["median"]) / np.bincount(row_of), kind="stable")
    return np.argsort(order)[row_of], [rows[j] for j in order]


def _is_a_curve(along: Part, regression: Regression, choices: Choices) -> bool:
    """Whether the table samples a continuous function, so that a band between its values is true."""
    is_set = along.name in (*(choices.options.get("at") or ()), "time") and not coded_levels(regression, along.name)
    return is_set and along.is_numeric and len(along.values) >= FEWEST_ON_A_CURVE


def _along(
    axes: Axes, table: pd.DataFrame, along: Part, own: Any, is_curve: bool, offset: float, colour: str, marker: str
) -> Any:
    positions = along.positions
    table = table.set_axis(np.array([positions[label] for label in along.labels])[own]).sort_index()
    if is_curve:
        axes.fill_between(table.index, table["lower"], table["upper"], color=colour, alpha=0.25, linewidth=0)
        return axes.plot(table.index, table["median"], color=colour)[0]
    x, is_reference = table.index + offset * DODGE * np.ptp(list(positions.values())), table["sd"].to_numpy() == 0
    axes.vlines(x, table["lower"], table["upper"], color=colour, linewidth=1.6)
    (line,) = axes.plot(x, table["median"], color=colour, marker=marker, markersize=5, linewidth=0.9)
    if is_reference.any():
        axes.plot(x[is_reference], table["median"][is_reference], marker, color=INK, markerfacecolor="white")
    ticks_along(axes, positions)
    return line


def _frame(axes: Axes, layout: Arrangement, rows: list[Any], null: float | None) -> None:
    if layout.along is None:
        label_rows(axes, rows, null)
        return
    axes.set_xlabel(text(layout.along.name))
    if null is not None:
        axes.axhline(null, color=GREY, linewidth=0.8, zorder=0)


def _name(figure: Figure, grid: list[Axes], layout: Arrangement, quantity: str, summary: str, ax: Any) -> None:
    """What every row has in common is said once."""
    first, is_shared = grid[0], len(grid) > 1 and ax is None
    common = text(in_words(layout.constant, tuple(part.labels[0] for part in layout.constant)))
    if common and is_shared:
        figure.suptitle(common, fontsize="medium")
    elif common:
        first.set_title(", ".join(filter(None, [common, first.get_title()])), fontsize="medium")
    if layout.along is not None:
        label = "\n".join(textwrap.fill(text(line), LABEL_WIDTH) for line in (quantity, f"({summary})"))
        figure.supylabel(label, fontsize="medium", ma="center") if is_shared else first.set_ylabel(label)
        return
    first.set_ylabel(text(title_of(layout.rows)))
    grid[-1 if len(grid) < 3 else -2].set_xlabel(f"{text(quantity)}\n({text(summary)})")
