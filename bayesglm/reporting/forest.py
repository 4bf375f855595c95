"""The forest plot of a meta-analysis."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri

from ..compute.arrays import Array
from ..design.regression import Regression
from ..errors import InputError
from ..results.fitted import Fitted
from ..results.ratios import ratios
from ..results.summary import tails
from .style import BLUE, GREY, INK, ORANGE, height_of_rows, intervals, label_rows, legend, panels, ratio_axis, text

MOST_STUDIES = 150  # whose labels stay legible
UNSEEN = -1  # the code of a level that the model has not seen
DODGE = 0.18  # of a row's height


def has_a_forest(regression: Regression, frame: pd.DataFrame) -> bool:
    return regression.weighting.kind == "se" and len(frame) <= MOST_STUDIES


def plot_forest(
    fitted: Fitted, frame: pd.DataFrame, exponentiate: bool, prob: float, rng: np.random.Generator, ax: Any = None
) -> Figure:
    """With predictors, the average is over these studies, and the new study is like one of them taken at random."""
    regression = fitted.regression
    if not has_a_forest(regression, frame):
        raise InputError(f"A forest plot needs a model with se=, and up to {MOST_STUDIES} estimates.")
    if exponentiate:
        _refuse_unless_logs(regression)
    block, points, fitted = regression.block(frame), [0.5, *tails(prob)], fitted.seeded(rng)
    shown = np.exp if exponentiate else np.asarray

    def draw(y: Any, values: Array, colour: str, marker: str = "o") -> Any:
        centre, lower, upper = shown(values)
        return intervals(axes, y, centre, lower, upper, colour, marker)

    def means(eta: Array) -> Array:
        return regression.family.mean(eta, fitted.aux)[0]

    summaries = {"average": means(fitted.with_groups(lambda _: False).predictor(block)).mean(axis=1)}
    if regression.groups:
        unseen = replace(block, groups=tuple(replace(g, codes=np.full(len(block), UNSEEN)) for g in block.groups))
        like = rng.integers(len(block), size=fitted.count)
        summaries["a new study"] = means(fitted.predictor(unseen))[np.arange(fitted.count), like]

    figure, (axes,) = panels(1, height=height_of_rows(len(block) + len(summaries), 2), ax=ax)
    y, estimates = np.arange(len(block)), block.y + np.outer(ndtri(points), block.given.precision**-0.5)
    entries = {f"as reported, {prob:.0%}": draw(y - DODGE, estimates, GREY, "s")}
    if regression.predictors:
        pooled = np.quantile(means(fitted.predictor(block)), points, axis=0)
        entries["in the light of the others"] = draw(y + DODGE, pooled, BLUE)
    for row, (draws, colour) in enumerate(zip(summaries.values(), (INK, ORANGE), strict=False), len(block)):
        draw(row, np.quantile(draws, points), colour, "D")
    axes.axhline(len(block) - 0.5, color=GREY, linewidth=0.6)
    label_rows(axes, [*_names(regression, frame, block.groups), *summaries], 1 if exponentiate else 0)
    if exponentiate:
        ratio_axis(axes.xaxis)
    label = regression.response.expression.label
    axes.set_xlabel(text(f"exp({label})" if exponentiate else label))
    legend(figure, entries, ax=ax)
    return figure


def _refuse_unless_logs(regression: Regression) -> None:
    """The plot is of the estimates themselves, so it is they that must be the logs of ratios."""
    ratios(regression)
    if regression.family.link.name != "identity":
        raise InputError(f"Under {regression.family} the estimates are not logs. Leave out exponentiate=True.")


def _names(regression: Regression, frame: pd.DataFrame, memberships: Any) -> list[Any]:
    """Each row's level of the group that has the most, or else its index."""
    if not regression.groups:
        return list(frame.index)
    group, rows = max(zip(regression.groups, memberships, strict=True), key=lambda pair: len(pair[0].levels))
    return [group.labels[code] for code in rows.codes]
