"""The plot of a power analysis."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .style import BLUE, GREY, panels, text, ticks_along

USUAL_POWER = 0.8  # which protocols commonly ask for


def plot_power(table: pd.DataFrame, term: Any, prob: float, ax: Any) -> Figure:
    """Axes of the user's get the power alone."""
    table = table.sort_index()
    figure, grid = panels(2 if ax is None else 1, 2, 3.0, ax)
    size = "rows" if table.index.name == "rows" else f"levels of {table.index.name}"
    labels = {"power": f"power to find {text(term)}", "width": f"width of its {100 * prob:g}% interval"}
    for (name, label), axes in zip(labels.items(), grid, strict=False):
        axes.errorbar(table.index, table[name], 2 * table[f"{name}_mcse"], color=BLUE, marker="o", markersize=4)
        axes.set(xlabel=text(size), ylabel=label)
        axes.set_ylim(0, 1.02 if name == "power" else 1.05 * axes.get_ylim()[1])
        ticks_along(axes, {size: size for size in table.index})
    grid[0].axhline(USUAL_POWER, color=GREY, linewidth=0.8, zorder=1)
    grid[0].yaxis.set_major_formatter(PercentFormatter(1))
    return figure
