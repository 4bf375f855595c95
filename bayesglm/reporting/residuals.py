"""Quantile residuals as normal scores: a Q-Q plot, or against the fitted values or a column."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..design.outcome import Outcome
from ..results.changes import levels_of
from ..results.fitted import Fitted
from ..results.labels import column_beside
from ..results.residual_checks import QQ, Scores, bins_along, score_at_rank
from ..results.summary import tails
from .style import BLUE, GREY, INK, MOST_POINTS, WIDE_RANGE, legend, opacity, panels, text

SCORE = "residual (normal score)"
QUANTILES = (0.1, 0.5, 0.9)  # The middle one shows a missed curve, and the outer ones a changing spread.
MOST_LABELS = 30  # that fit along the axis


def plot_residuals(
    fitted: Fitted, frame: pd.DataFrame, against: Any, prob: float, rng: np.random.Generator, ax: Any = None
) -> Figure:
    tails(prob)  # refuses what is no probability
    if against is None:
        return plot_qq(QQ(Scores.of(fitted, frame, rng).values), prob, ax)
    if isinstance(against, str) and against == "fitted" and against not in frame:
        return plot_against_fitted(Scores.of(fitted, frame, rng), fitted.regression.outcome, prob, rng, ax)
    column, scores = column_beside(frame, against, "against"), Scores.of(fitted, frame, rng)
    if isinstance(against, str) and levels_of(fitted.regression, frame, against):  # as for groups that are numbered
        column = column.astype("category")
    return plot_against(scores, column.iloc[scores.rows], prob, rng, ax)


def plot_qq(qq: QQ, prob: float, ax: Any = None) -> Figure:
    figure, (axes,) = panels(1, ax=ax)
    band = axes.fill_between(qq.expected, *qq.band(prob), color=BLUE, alpha=0.3, linewidth=0)
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    dots = axes.plot(qq.expected, qq.observed, "o", color=INK, markersize=3)[0]
    axes.set(xlabel="expected under the model", ylabel=SCORE)
    legend(figure, {"observed": dots, f"holds every dot, {prob:.0%}": band}, ax=ax)
    return figure


def plot_against_fitted(
    scores: Scores, outcome: Outcome, prob: float, rng: np.random.Generator, ax: Any = None
) -> Figure:
    name = f"fitted {outcome.name}" + (f": {outcome.titles[0]}" if outcome.titles[0] else "")
    logged = not outcome.is_probability and 0 < WIDE_RANGE * scores.fitted.min() < scores.fitted.max()
    return plot_against(scores, pd.Series(scores.fitted, name=name), prob, rng, ax, logged)


def plot_against(
    scores: Scores, values: pd.Series, prob: float, rng: np.random.Generator, ax: Any = None, logged: bool = False
) -> Figure:
    """The scores, with three of their quantiles in each bin of `values` over the ranges that the model expects."""
    figure, (axes,) = panels(1, ax=ax)
    bins, labelled = bins_along(values), values.dtype.name in ("category", "bool")
    x = bins if labelled else values.to_numpy(float)
    shown = rng.permutation(len(x))[:MOST_POINTS]
    jitter = rng.uniform(-0.25, 0.25, len(shown)) if labelled else 0
    alpha = opacity(len(shown))
    axes.scatter(x[shown] + jitter, scores.values[shown], s=9, c=GREY, alpha=alpha, linewidths=0, rasterized=True)
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)

    counts, centres = np.bincount(bins), pd.Series(x).groupby(bins).median().to_numpy()
    ordered = scores.values[np.lexsort((scores.values, bins))]
    for quantile in QUANTILES:
        ranks = np.ceil(quantile * counts).astype(int)
        lower, upper = (score_at_rank(ranks, counts, tail) for tail in tails(prob))
        band = axes.vlines(centres, lower, upper, color=BLUE, alpha=0.35, linewidth=min(7, 200 / len(counts)))
        observed = ordered[np.cumsum(counts) - counts + ranks - 1]
        line = axes.plot(centres, observed, "o" if labelled else "o-", color=INK, markersize=4, linewidth=0.8)[0]

    axes.set(xlabel=text("" if values.name is None else values.name), ylabel=SCORE)
    if logged:
        axes.set_xscale("log")
    if labelled:
        labels = [text(label) for label in values.iloc[np.unique(bins, return_index=True)[1]]]
        every = math.ceil(len(labels) / MOST_LABELS)
        axes.set_xticks(centres[::every], labels[::every], rotation=90 if len(labels) > 6 else 0)
    legend(figure, {"10th, 50th and 90th percentiles": line, f"expected under the model, {prob:.0%}": band}, ax=ax)
    return figure
