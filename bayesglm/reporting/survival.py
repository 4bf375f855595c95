"""Survival curves over Kaplan and Meier's.

Both curves accumulate the hazard among the rows that are at risk at each time. So they estimate the same thing even
with delayed entry, with predictors that change, and with censoring that depends on the predictors.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..compute.arrays import Array
from ..errors import InputError
from ..results.fitted import Fitted
from ..results.incidence import incidence_of_those_at_risk
from ..results.labels import column_beside
from ..results.strata import refuse_eventless_strata
from ..results.summary import tails
from ..results.survival import FollowUp, survival_of_those_at_risk
from .style import GREY, INK, MOST_CURVES, legend, panels, text

PERIODS = 25  # of equal length, and as many with equal numbers of exits: enough for a curve to look smooth
MOST_DRAWS, FEWEST_DRAWS, WORK = 1000, 200, 5e5  # The last is rows × draws.
LINE = 12  # points from one row of the numbers at risk to the next


def plot_survival(fitted: Fitted, frame: pd.DataFrame, by: Any, prob: float, ax: Any) -> Figure:
    regression, ends = fitted.regression, tails(prob)
    few, title, frames = curves_of(fitted, frame, by)
    figure, (axes,) = panels(1, height=3.8 + 0.17 * len(frames), ax=ax)
    entries, groups = {}, []
    for code, (level, own) in enumerate(frames.items()):
        colour, rows = f"C{code}", FollowUp.of(regression.block(own))
        groups.append(rows)
        if regression.formula.observed.competing:
            edges, incidence = incidence_of_those_at_risk(few, own, edges_of(rows))
            survival = 1 - incidence.sum(axis=0)
        else:
            edges, survival = survival_of_those_at_risk(few, own, edges_of(rows))
        lower, upper, median = np.quantile(survival, [*ends, 0.5], axis=0)
        axes.fill_between(edges, lower, upper, color=colour, alpha=0.2, linewidth=0)
        entries[f"model, {prob:.0%}" if by is None else level] = axes.plot(edges, median, color=colour)[0]
        axes.step(*rows.kaplan_meier(), where="post", color=INK if by is None else colour, linewidth=0.8)
    entries["Kaplan-Meier"] = axes.step([], [], color=INK if by is None else GREY, linewidth=0.8)[0]
    axes.set(xlabel=text(regression.response.expression.label), ylabel="chance of survival", ylim=(0, 1.02))
    if first_entry := regression.first_entry:
        axes.set_ylabel(f"chance of survival from {first_entry:g}")
    axes.set_xlim(first_entry, max(rows.exit.max() for rows in groups))
    _numbers_at_risk(axes, groups, list(frames))
    legend(figure, entries, title, ax)
    return figure


def curves_of(fitted: Fitted, frame: pd.DataFrame, by: Any) -> tuple[Fitted, Any, dict[Any, pd.DataFrame]]:
    """Return the draws to use, the legend's title, and the rows of each curve."""
    if "event" not in fitted.regression.formula.observed:
        raise InputError("Kaplan and Meier's curve needs a response such as Surv(time, event). Use plot_means().")
    labels = pd.Series("all", frame.index) if by is None else column_beside(frame, by, "by")
    codes, levels = pd.factorize(labels, sort=True)
    if len(levels) > MOST_CURVES:
        raise InputError(f"by= has {len(levels)} values, and a plot can tell {MOST_CURVES} apart. Use pd.cut on it.")
    frames = {level: frame[codes == code] for code, level in enumerate(levels)}
    for own in frames.values():
        refuse_eventless_strata(fitted.regression, own, by=())
    few = fitted.thinned(MOST_DRAWS).affordable(len(frame), WORK, FEWEST_DRAWS)
    return few, None if by is None else labels.name, frames


def edges_of(rows: FollowUp) -> Array:
    evenly = np.linspace(rows.entry.min(), rows.exit.max(), PERIODS)
    return np.union1d(evenly, np.quantile(rows.exit, np.linspace(0, 1, PERIODS)))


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
