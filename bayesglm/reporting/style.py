"""What the plots share."""

import math
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from ..errors import InputError

BLUE, ORANGE, GREY, INK = "#2166ac", "#d95f02", "#9a9a9a", "#222222"
WIDTH = 6.4
MOST_POINTS = 3000
MOST_CURVES = 10  # the colours in matplotlib's cycle
WIDE_RANGE = 30  # Positive values that differ by more than this factor get a log axis.
ROOMY_ROW, TIGHT_ROW = 0.36, 0.16  # inches; the second still holds a legible label
ROOMY_HEIGHT, MOST_HEIGHT = 6.0, 30.0  # inches of rows, beyond which they are set tighter, and then thinly labelled
SMALLEST_FONT = 5.0  # points
MOST_TICKS, CHARACTERS_PER_INCH = 14, 11
LINE_SPACING = 1.15  # in font sizes


def text(label: Any) -> str:
    """A user's label, which matplotlib must not read as mathematics."""
    parts = [part for part in label if part != ""] if isinstance(label, tuple) else [label]
    return ", ".join(map(str, parts)).replace("$", r"\$")


def shown_once(figure: Figure) -> Figure:
    """A notebook shows a cell's value, and then every figure that is still open.

    So the figure is made to close when it is shown, as it would have at the end of the cell. It can still be changed,
    saved and shown again.
    """
    figure._repr_mimebundle_ = partial(_close_in_notebook, figure)  # type: ignore[attr-defined]
    return figure


def _close_in_notebook(figure: Figure, **_: Any) -> None:
    if "inline" in plt.get_backend():
        plt.close(figure)


def panels(
    count: int, columns: int = 1, height: float = 3.8, ax: Any = None, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A new figure with `count` axes, each `height` inches high; or else the user's `ax` and its figure."""
    if ax is not None:
        return _given(ax, count)
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    options |= {"figsize": (WIDTH, 0.5 + height * rows), "layout": "constrained"}
    figure, grid = plt.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat[count:]:
        axes.remove()
    for axes in grid.flat[:count]:
        axes.spines[["top", "right"]].set_visible(False)
    return shown_once(figure), list(grid.flat[:count])


def _given(ax: Any, count: int) -> tuple[Figure, list[Axes]]:
    grid = list(np.ravel(ax))
    if not grid or not all(isinstance(axes, Axes) for axes in grid):
        raise InputError(f"ax= takes matplotlib axes, as from figure, ax = plt.subplots(), not {type(ax).__name__}.")
    if len(grid) != count:
        wanted = "one panel" if count == 1 else f"{count} panels"
        raise InputError(f"This plot has {wanted}, and ax= has {len(grid)}. Give axes for each panel, or leave it out.")
    return shown_once(grid[0].get_figure(root=True)), grid


def intervals(axes: Axes, y: Any, centre: Any, lower: Any, upper: Any, colour: str = BLUE, marker: str = "o") -> Any:
    axes.hlines(y, lower, upper, color=colour, linewidth=1.8)
    return axes.plot(centre, y, linestyle="", color=colour, marker=marker, markersize=5)[0]


def opacity(n_points: int, most: float = 0.6) -> float:
    """Return the alpha for a scatter plot, which fades with its points so that a dense cloud still shows its shape."""
    return min(most, 15 / np.sqrt(n_points))


def height_of_rows(count: int, series: int = 1) -> float:
    """The inches for a panel of labelled rows, each of which holds an interval for each series."""
    row = np.clip(ROOMY_HEIGHT / max(count, 1), TIGHT_ROW, ROOMY_ROW) * max(series / 2, 1)
    return 0.9 + min(row * count, MOST_HEIGHT)


def fitting_labels(axis: Axis, labels: Any, pixels: float, **options: Any) -> None:
    """Labels at 0, 1, 2 and so on, side by side in so many pixels. They shrink to fit, and then some are left out."""
    room = 72 * pixels / axis.figure.dpi / max(len(labels), 1) / LINE_SPACING
    every = int(np.ceil(SMALLEST_FONT / room))
    size = min(room * every, plt.rcParams["font.size"])
    axis.set_ticks(np.arange(len(labels))[::every], [text(label) for label in labels][::every], size=size, **options)


def ticks_along(axes: Axes, positions: dict[Any, float]) -> None:
    """A tick at each of a few values. Many numbers are left to matplotlib."""
    are_numbers = all(label == place for label, place in positions.items())
    if are_numbers and len(positions) > MOST_TICKS:
        return
    labels = [f"{label:g}" if isinstance(label, float) else text(label) for label in positions]
    characters = axes.bbox.width / axes.figure.dpi * CHARACTERS_PER_INCH
    slant: Any = {"rotation": 45, "ha": "right"} if len(labels) * max(map(len, labels)) > characters else {}
    axes.set_xticks(list(positions.values()), labels, **slant)


def label_rows(axes: Axes, labels: Any, null: float | None = 0) -> None:
    """Rows from the top down, and a line at the value that means no effect."""
    fitting_labels(axes.yaxis, labels, axes.bbox.height)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    if len(labels) * ROOMY_ROW > ROOMY_HEIGHT:  # The eye needs a rule to get from a label to its interval.
        axes.grid(axis="y", color="#e8e8e8", linewidth=0.6)
        axes.set_axisbelow(True)
    if null is not None:
        axes.axvline(null, color=GREY, linewidth=0.8, zorder=1)


class _RatioTicks(LogLocator):
    """Round numbers, of which fewer are marked in each power of ten as the range widens."""

    EVEN = 3  # Up to this ratio of the axis's ends, it is nearly linear.
    MULTIPLES = ((12, (1, 1.5, 2, 3, 5, 7)), (1000, (1, 2, 5)))  # up to each ratio

    def tick_values(self, vmin: float, vmax: float) -> Any:
        if vmax < self.EVEN * vmin:
            return MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
        multiples = next((multiples for ratio, multiples in self.MULTIPLES if vmax < ratio * vmin), (1,))
        return LogLocator(subs=multiples, numticks=9).tick_values(vmin, vmax)


def ratio_axis(axis: Axis) -> None:
    """A log scale, on which halving is as far from 1 as doubling, labelled with plain numbers."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    axis.set_major_locator(_RatioTicks())
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())


def legend(figure: Figure, entries: dict[Any, Any], title: str | None = None, ax: Any = None, columns: int = 4) -> None:
    """Below the panels; or inside the user's `ax`, since the rest of that figure is not ours."""
    labels, title = [text(label) for label in entries], title and text(title)
    if ax is None:
        options: Any = {"loc": "outside lower center", "ncols": min(len(entries), columns), "frameon": False}
        figure.legend(entries.values(), labels, title=title, **options)
        return
    axes, options = np.ravel(ax)[0], {"title": title, "fontsize": "small", "title_fontsize": "small"}
    if not axes.yaxis_inverted():
        axes.legend(entries.values(), labels, **options)
        return
    # Matplotlib would put it over the intervals of a panel of rows, so it gets a strip of its own above them.
    box = axes.legend(entries.values(), labels, loc="upper center", ncols=min(len(entries), 3), **options)
    share = min(box.get_window_extent().height / axes.bbox.height, 0.5)
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom, bottom + (top - bottom) / (1 - share))
