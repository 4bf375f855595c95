"""Survival curves over Kaplan and Meier's.

Both curves accumulate the hazard among the rows that are at risk at each time. So they estimate the same thing even
with delayed entry, with predictors that change, and with censoring that depends on the predictors.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import InputError
from ..results.fitted import Fitted
from ..results.labels import column_beside
from ..results.summary import tails
from ..results.survival import FollowUp, survival_of_those_at_risk
from .style import GREY, INK, MOST_CURVES, legend, panels, text

PERIODS = 25  # of equal length, and as many with equal numbers of exits: enough for a curve to look smooth
MOST_DRAWS, FEWEST_DRAWS, WORK = 1000, 200, 5e5  # The last is rows × draws.
LINE = 12  # points from one row of the numbers at risk to the next


def plot_survival(fitted: Fitted, frame: pd.DataFrame, by: Any, prob: float, ax: Any) -> Figure:
    regression, ends = fitted.regression, tails(prob)
    if "event" not in regression.formula.observed:
        raise InputError("Kaplan and Meier's curve needs a response such as Surv(time, event). Use plot_means().")
    labels = pd.Series("all", frame.index) if by is None else column_beside(frame, by, "by")
    codes, levels = pd.factorize(labels, sort=True)
    if len(levels) > MOST_CURVES:
        raise InputError(f"by= has {len(levels)} values, and a plot can tell {MOST_CURVES} apart. Use pd.cut on it.")
    figure, (axes,) = panels(1, height=3.8 + 0.17 * len(levels), ax=ax)
    entries, groups, few = {}, [], fitted.thinned(MOST_DRAWS).affordable(len(frame), WORK, FEWEST_DRAWS)
    for code, level in enumerate(levels):
        own, colour = frame[codes == code], f"C{code}"
        groups.append(rows := FollowUp.of(regression.block(own)))
        edges = np.unique(
            [
                *np.linspace(rows.entry.min(), rows.exit.max(), PERIODS),
                *np.quantile(rows.exit, np.linspace(0, 1, PERIODS)),
            ]
        )
        edges, survival = survival_of_those_at_risk(few, own, edges)
        lower, upper, median = np.quantile(survival, [*ends, 0.5], axis=0)
        axes.fill_between(edges, lower, upper, color=colour, alpha=0.2, linewidth=0)
        entries[f"model, {prob:.0%}" if by is None else level] = axes.plot(edges, median, color=colour)[0]
        axes.step(*rows.kaplan_meier(), where="post", color=INK if by is None else colour, linewidth=0.8)
    entries["Kaplan-Meier"] = axes.step([], [], color=INK if by is None else GREY, linewidth=0.8)[0]
    axes.set(xlabel=text(regression.response.expression.label), ylabel="chance of survival", ylim=(0, 1.02))
    if first_entry := regression.first_entry:
        axes.set_ylabel(f"chance of survival from {first_entry:g}")
    axes.set_xlim(first_entry, max(rows.exit.max() for rows in groups))
    _numbers_at_risk(axes, groups, list(levels))
    legend(figure, entries, None if by is None else labels.name, ax)
    return figure


def _numbers_at_risk(axes: Axes, groups: list[FollowUp], levels: list[Any]) -> None:
    """Under the axis's label, a row for each curve."""
    left, right = axes.get_xlim()
    ticks = np.array([tick for tick in axes.get_xticks() if left <= tick <= right])

    def write(words: str, time: float, line: int, shift: float = 0, **style: Any) -> None:
        place: Any = {"xycoords": axes.get_xaxis_transform(), "xytext": (shift, -LINE * (3.5 + line))}
        axes.annotate(words, (time, 0), **place, textcoords="offset points", fontsize="small", **style)

    write("At risk", left, 0, -1.5 * LINE, ha="right")
    for code, (rows, level) in enumerate(zip(groups, levels, strict=True)):
        write(text(level), left, code + 1, -1.5 * LINE, ha="right", color=f"C{code}")
        for time, count in zip(ticks, rows.at_risk(ticks), strict=True):
            write(f"{abs(count):,.0f}", time, code + 1, ha="center", color=f"C{code}")
