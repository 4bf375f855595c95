"""What the plots share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY, INK = "#2166ac", "#d95f02", "#9a9a9a", "#222222"
WIDTH = 6.4
MOST_POINTS = 3000


def text(label: Any) -> str:
    """A user's label, which matplotlib must not read as mathematics."""
    parts = [part for part in label if part != ""] if isinstance(label, tuple) else [label]
    return ", ".join(map(str, parts)).replace("$", r"\$")


def panels(count: int, columns: int = 1, height: float = 3.8, **options: Any) -> tuple[Figure, list[Axes]]:
    """A figure with `count` axes, each `height` inches high."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure, grid = plt.subplots(
        rows, columns, figsize=(WIDTH, 0.5 + height * rows), layout="constrained", squeeze=False, **options
    )
    for axes in grid.flat[count:]:
        axes.remove()
    for axes in grid.flat[:count]:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.flat[:count])


def intervals(axes: Axes, y: Any, centre: Any, lower: Any, upper: Any, colour: str = BLUE, marker: str = "o") -> Any:
    axes.hlines(y, lower, upper, color=colour, linewidth=1.8)
    return axes.plot(centre, y, linestyle="", color=colour, marker=marker, markersize=5)[0]


def label_rows(axes: Axes, labels: Any) -> None:
    axes.set_yticks(np.arange(len(labels)), [text(label) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)


def legend(figure: Figure, entries: dict[Any, Any], title: str | None = None) -> None:
    labels = [text(label) for label in entries]
    options: Any = {"loc": "outside lower center", "ncols": min(len(entries), 4), "frameon": False}
    figure.legend(entries.values(), labels, title=title and text(title), **options)
