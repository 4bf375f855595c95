"""Cumulative incidence over Aalen and Johansen's. Like the survival plot, both are among the rows that are at risk."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..results.fitted import Fitted
from ..results.incidence import aalen_johansen, incidence_of_those_at_risk
from ..results.summary import tails
from ..results.survival import FollowUp
from .style import GREY, INK, legend, panels, text
from .survival import curves_of, edges_of


def plot_incidence(fitted: Fitted, frame: pd.DataFrame, by: Any, prob: float, ax: Any) -> Figure:
    regression, ends = fitted.regression, tails(prob)
    few, title, groups = curves_of(fitted, frame, by)
    causes = regression.formula.observed.causes or [""]
    figure, grid = panels(len(causes), columns=2, height=3.8 if len(causes) == 1 else 3.0, ax=ax)
    entries = {}
    for code, (level, own) in enumerate(groups.items()):
        colour, block = f"C{code}", regression.block(own)
        edges, model = incidence_of_those_at_risk(few, own, edges_of(FollowUp.of(block)))
        times, seen = aalen_johansen(block, len(causes))
        for axes, draws, steps in zip(grid, model, seen, strict=True):
            lower, upper, median = np.quantile(draws, [*ends, 0.5], axis=0)
            axes.fill_between(edges, lower, upper, color=colour, alpha=0.2, linewidth=0)
            entries[f"model, {prob:.0%}" if by is None else level] = axes.plot(edges, median, color=colour)[0]
            axes.step(times, steps, where="post", color=INK if by is None else colour, linewidth=0.8)
    entries["Aalen-Johansen"] = grid[0].step([], [], color=INK if by is None else GREY, linewidth=0.8)[0]
    for axes, cause in zip(grid, causes, strict=True):
        axes.set(xlabel=text(regression.response.expression.label), ylabel="cumulative incidence")
        axes.set_title(text(cause), fontsize="medium")
        axes.set_xlim(left=regression.first_entry)
        axes.set_ylim(bottom=0)
    legend(figure, entries, title, ax)
    return figure
