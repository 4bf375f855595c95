"""Plots of averaged predictions and of effects: a median and an interval for each row of their table."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..design.outcome import Outcome
from ..errors import InputError
from .style import BLUE, GREY, MOST_CURVES, height_of_rows, intervals, label_rows, legend, panels, ratio_axis, text

MARKERS = "os^Dv"  # one for each series that shares a row, so that they can be told apart in grey
FEWEST_ON_A_CURVE = 5  # Straight lines between fewer values would misstate the shape.
SPREAD = 0.6  # the part of a row's height that its series take up
COMPARISONS = {"difference": ("Difference in", 0), "ratio": ("Ratio of", 1), "odds_ratio": ("Odds ratio for", 1)}


class Part(NamedTuple):
    """One level of a table's index."""

    name: Any
    labels: list[Any]  # one for each row


def plot_means(table: pd.DataFrame, outcome: Outcome, options: Mapping[str, Any], sort: bool, ax: Any) -> Figure:
    """`options` are the arguments that made the table."""
    return _plot(table, outcome.name, None, options, sort, ax)


def plot_effects(table: pd.DataFrame, outcome: Outcome, options: Mapping[str, Any], sort: bool, ax: Any) -> Figure:
    if table.empty:
        raise InputError("The model has no predictors, and so no effects to plot.")
    words, null = COMPARISONS[options.get("scale", "difference")]
    return _plot(table, f"{words} {outcome.phrase()}", null, options, sort, ax)


def _plot(
    table: pd.DataFrame, quantity: str, null: float | None, options: Mapping[str, Any], sort: bool, ax: Any
) -> Figure:
    """`null` is the value that means no effect, if there is one."""
    at, prob = list(options.get("at") or ()), options.get("prob", 0.95)
    labels = [list(table.index.get_level_values(j)) for j in range(table.index.nlevels)]
    parts = list(map(Part, table.index.names, labels))
    varying = [part for part in parts if len(set(part.labels)) > 1] or parts[:1]
    constant, parts = [part for part in parts if part not in varying], varying
    along = _curve_part(parts, at)
    if along is None:
        figure, axes = _forest(table, parts, sort, ax, null)
    else:
        figure, axes = _curves(table, parts, along, ax, null)
    if constant:  # What every row has in common is said once.
        said = [labels[0] if name == "term" else f"{name} = {labels[0]}" for name, labels in constant]
        axes.set_title(text(tuple(said)), fontsize="medium")
    values = axes.xaxis if along is None else axes.yaxis
    values.set_label_text(f"{text(quantity)}\n(median and {100 * prob:g}% interval)")
    if null == 1 and (table["lower"].dropna() > 0).all():  # The ratio of means that differ in sign has no log.
        ratio_axis(values)
    return figure


def _keys(parts: list[Part], count: int) -> list[tuple[Any, ...]]:
    return [tuple(labels[row] for _, labels in parts) for row in range(count)]


def _title(parts: list[Part]) -> str:
    return ", ".join(str(name) for name, _ in parts if name not in (None, "term"))


def _curve_part(parts: list[Part], at: list[str]) -> int | None:
    """The first column of `at` that has enough numbers for a curve, unless there would be too many curves."""
    for j, (name, labels) in enumerate(parts):
        numeric = name in (*at, "time") and all(isinstance(label, Real) for label in labels)
        curves = set(_keys(parts[:j] + parts[j + 1 :], len(labels)))
        if numeric and len(set(labels)) >= FEWEST_ON_A_CURVE and len(curves) <= MOST_CURVES:
            return j
    return None


def _curves(table: pd.DataFrame, parts: list[Part], along: int, ax: Any, null: float | None) -> tuple[Figure, Any]:
    figure, (axes,) = panels(1, ax=ax)
    (name, x), others = parts[along], parts[:along] + parts[along + 1 :]
    keys, entries = _keys(others, len(table)), {}
    for number, curve in enumerate(dict.fromkeys(keys)):
        own = table.set_axis(x)[[key == curve for key in keys]].sort_index()
        axes.fill_between(own.index, own["lower"], own["upper"], color=f"C{number}", alpha=0.25, linewidth=0)
        entries[curve] = axes.plot(own.index, own["median"], color=f"C{number}")[0]
    if null is not None:
        axes.axhline(null, color=GREY, linewidth=0.8, zorder=0)
    axes.set_xlabel(text(name))
    if others:
        legend(figure, entries, _title(others) or None, ax)
    return figure, axes


def _forest(table: pd.DataFrame, parts: list[Part], sort: bool, ax: Any, null: float | None) -> tuple[Figure, Any]:
    """A row for each label. If the last part of the labels has few values, they share a row in different colours."""
    shared = len(parts) > 1 and len(set(parts[-1].labels)) <= len(MARKERS)
    row_parts, series_parts = (parts[:-1], parts[-1:]) if shared else (parts, [])
    row_of, rows = pd.factorize(pd.Series(_keys(row_parts, len(table))))
    series_of, series = pd.factorize(pd.Series(_keys(series_parts, len(table))))
    if sort:
        order = np.argsort(-np.bincount(row_of, table["median"]) / np.bincount(row_of), kind="stable")
        row_of, rows = np.argsort(order)[row_of], rows[order]

    figure, (axes,) = panels(1, height=height_of_rows(len(rows), len(series)), ax=ax)
    entries = {}
    for number, label in enumerate(series):
        own, colour = table[series_of == number], f"C{number}" if shared else BLUE
        y = row_of[series_of == number] + SPREAD * ((number + 0.5) / len(series) - 0.5)
        entries[label] = intervals(axes, y, own["median"], own["lower"], own["upper"], colour, MARKERS[number])
    label_rows(axes, list(rows), null)
    axes.set_ylabel(text(_title(row_parts)))
    if shared:
        legend(figure, entries, _title(series_parts), ax)
    return figure, axes
