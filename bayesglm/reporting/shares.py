"""The classes of a rating as stacked shares. They are posterior means, which add up to one."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..compute.arrays import Array
from ..design.outcome import Outcome
from .arrangement import MOST_PANELS, Arrangement, in_words, keys_of, title_of
from .style import INK, height_of_rows, label_rows, legend, panels, text, ticks_along

MOST_BARS = 12  # along an axis. More values make a stack of curves.
MOST_WRITTEN_BARS, LEAST_WRITTEN = 18, 0.06  # With more bars in all, or a smaller share, a percentage has no room.
DARK = 0.5  # A colour with a lower luminance takes white text.


def plot_shares(shares: Array, layout: Arrangement, outcome: Outcome, whom: str | None, ax: Any) -> Figure:
    """`shares` has a column for each class. Those take the colours, so any other variable makes rows or panels."""
    along, rows, apart = layout.along, [*layout.rows, *layout.colours], layout.panels
    if layout.along is not None:
        apart, rows = [*rows, *apart], []
        if len(keys_of(apart, len(shares))[1]) > (MOST_PANELS if ax is None else np.size(ax)):
            along, rows, apart = None, [layout.along, *apart], []
    (panel_of, titles), (row_of, labels) = keys_of(apart, len(shares)), keys_of(rows, len(shares))
    height = height_of_rows(len(labels)) if along is None else 3.2
    figure, grid = panels(len(titles), columns=2 if len(titles) == 4 else 3, height=height, ax=ax, sharey=True)
    colours = colormaps["viridis_r"](np.linspace(0.03, 0.92, shares.shape[1]))

    for number, (axes, title) in enumerate(zip(grid, titles, strict=True)):
        own = panel_of == number
        if along is None:
            parts = _bars(axes, row_of[own], shares[own], colours, "barh", len(titles))
            label_rows(axes, labels, None)
        else:
            positions = along.positions
            x = np.array([positions[label] for label in along.labels])[own]
            if len(x) > MOST_BARS:
                parts = axes.stackplot(np.sort(x), shares[own][np.argsort(x)].T, colors=colours)
                axes.margins(x=0)
            else:
                parts = _bars(axes, np.argsort(np.argsort(x)), shares[own], colours, "bar", len(titles))
                ticks_along(
                    axes, {label: place for place, label in enumerate(sorted(positions, key=positions.__getitem__))}
                )
            axes.set_xlabel(text(along.name))
        axis = axes.xaxis if along is None else axes.yaxis
        axis.set_major_formatter(PercentFormatter(1))
        axes.set(**{f"{axis.axis_name}lim": (0, 1)})
        common = in_words(layout.constant, tuple(part.labels[0] for part in layout.constant))
        axes.set_title(text((*common, *in_words(apart, title))), fontsize="medium")

    quantity = text(f"share of {outcome.label}") + (f"\n({text(whom)})" if whom else "")
    if along is None:
        grid[0].set(xlabel=quantity, ylabel=text(title_of(rows)))
    else:
        grid[0].set_ylabel(quantity)
    classes = [f"{level:g}" if isinstance(level, float) else level for level in outcome.classes]
    legend(figure, dict(zip(classes, parts, strict=True)), outcome.label, ax, columns=7)
    return figure


def _bars(axes: Axes, places: Array, shares: Array, colours: Array, kind: str, n_panels: int) -> list[Any]:
    parts, starts = [], np.cumsum(shares, axis=1) - shares
    has_room = n_panels == 1 if kind == "barh" else len(places) * min(n_panels, 3) <= MOST_WRITTEN_BARS
    for own, start, colour in zip(shares.T, starts.T, colours, strict=True):
        parts.append(bars := getattr(axes, kind)(places, own, 0.8, start, color=colour, edgecolor="white", lw=0.5))
        words = [f"{100 * share:.0f}" if has_room and share >= LEAST_WRITTEN else "" for share in own]
        is_dark = colour[:3] @ [0.3, 0.59, 0.11] < DARK
        axes.bar_label(bars, words, label_type="center", fontsize="small", color="white" if is_dark else INK)
    return parts
