"""The classes on the discriminant axes."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..compute.arrays import Array
from ..design.response import Response
from .style import MOST_CURVES, MOST_POINTS, legend, panels

MARKERS = "o^sDvP*X"


def plot_discriminants(
    scores: Array, shares: Array, y: Array, weights: Array, response: Response, ax: Any = None
) -> Figure:
    figure, (axes,) = panels(1, height=4.2, ax=ax)
    edges = np.histogram_bin_edges(scores[:, 0], 30)
    entries: dict[object, object] = {}
    for k, label in enumerate(response.classes):
        rows, colour = np.flatnonzero(y == k), f"C{k % MOST_CURVES}"
        if len(shares) == 1:
            heights = np.histogram(scores[rows, 0], edges, weights=weights[rows])[0]
            entries[label] = axes.stairs(heights, edges, fill=True, color=colour, alpha=0.5)
        else:
            first, second = scores[rows[:: 1 + len(y) // MOST_POINTS], :2].T
            entries[label] = axes.scatter(
                first, second, 16, color=colour, marker=MARKERS[k % len(MARKERS)], alpha=0.7, linewidths=0
            )
    labels = [f"LD{j + 1}: {share:.0%} of the variance between classes" for j, share in enumerate(shares[:2])]
    axes.set(xlabel=labels[0], ylabel=labels[1] if len(labels) > 1 else "Rows")
    legend(figure, entries, response.expression.label, ax)
    return figure
