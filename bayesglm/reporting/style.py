"""What the plots share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import InputError

BLUE, ORANGE, GREY, INK = "#2166ac", "#d95f02", "#9a9a9a", "#222222"
WIDTH = 6.4
MOST_POINTS = 3000


def text(label: Any) -> str:
    """A user's label, which matplotlib must not read as mathematics."""
    parts = [part for part in label if part != ""] if isinstance(label, tuple) else [label]
    return ", ".join(map(str, parts)).replace("$", r"\$")


class Plot(Figure):
    """A figure that a notebook shows once.

    A notebook shows a cell's value, and then every figure that is still open. So this one closes when it is shown,
    as it would have at the end of the cell. It can still be changed, saved and shown again.
    """

    def _repr_mimebundle_(self, **_: Any) -> None:
        if "inline" in plt.get_backend():
            plt.close(self)


def panels(
    count: int, columns: int = 1, height: float = 3.8, ax: Any = None, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A new figure with `count` axes, each `height` inches high; or else the user's `ax` and its figure."""
    if ax is not None:
        return _given(ax, count)
    columns = min(columns, count)
    rows = -(-count // columns)
    options |= {"figsize": (WIDTH, 0.5 + height * rows), "layout": "constrained", "FigureClass": Plot}
    figure, grid = plt.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat[count:]:
        axes.remove()
    for axes in grid.flat[:count]:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.flat[:count])


def _given(ax: Any, count: int) -> tuple[Figure, list[Axes]]:
    grid = list(np.ravel(ax))
    if not grid or not all(isinstance(axes, Axes) for axes in grid):
        raise InputError(f"ax= takes matplotlib axes, as from figure, ax = plt.subplots(), not {type(ax).__name__}.")
    if len(grid) != count:
        wanted = "one panel" if count == 1 else f"{count} panels"
        raise InputError(f"This plot has {wanted}, and ax= has {len(grid)}. Give axes for each panel, or leave it out.")
    return grid[0].get_figure(root=True), grid


def intervals(axes: Axes, y: Any, centre: Any, lower: Any, upper: Any, colour: str = BLUE, marker: str = "o") -> Any:
    axes.hlines(y, lower, upper, color=colour, linewidth=1.8)
    return axes.plot(centre, y, linestyle="", color=colour, marker=marker, markersize=5)[0]


def label_rows(axes: Axes, labels: Any) -> None:
    axes.set_yticks(np.arange(len(labels)), [text(label) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)


def legend(figure: Figure, entries: dict[Any, Any], title: str | None = None, ax: Any = None) -> None:
    """Below the panels; or inside the user's `ax`, since the rest of that figure is not ours."""
    labels, title = [text(label) for label in entries], title and text(title)
    if ax is None:
        options: Any = {"loc": "outside lower center", "ncols": min(len(entries), 4), "frameon": False}
        figure.legend(entries.values(), labels, title=title, **options)
    else:
        np.ravel(ax)[0].legend(entries.values(), labels, title=title, fontsize="small", title_fontsize="small")
