"""The plots of a meta-analysis: the forest, the bubble plot and the funnel."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.special import ndtri

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.formula import variables_of
from ..design.regression import Regression
from ..errors import InputError, suggestion
from ..linalg.entries import Sparse
from ..linalg.small import lower_roots
from ..results.changes import has_steps, levels_of
from ..results.fitted import Fitted
from ..results.ratios import ratios
from ..results.scenarios import with_value
from ..results.summary import tails
from ..terms.effects import GroupEffects
from .style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    height_of_rows,
    intervals,
    label_rows,
    legend,
    panels,
    ratio_axis,
    text,
    ticks_along,
)

MOST_STUDIES = 150  # whose labels stay legible
UNSEEN = -1  # the code of a level that the model has not seen
DODGE = 0.18  # of a row's height
LARGEST_MARK, LARGEST_BUBBLE = 70, 700  # square points, for the study with the most weight
GRID_POINTS = 60


def has_a_forest(regression: Regression, frame: pd.DataFrame) -> bool:
    return regression.weighting.kind == "se" and len(frame) <= MOST_STUDIES


def _studies(fitted: Fitted, frame: pd.DataFrame, exponentiate: bool) -> Block:
    if fitted.regression.weighting.kind != "se":
        raise InputError("This plot is for a meta-analysis, and needs a model with se=.")
    if exponentiate:
        _refuse_unless_logs(fitted.regression)
    return fitted.regression.block(frame)


def _between_studies(fitted: Fitted, block: Block) -> Sparse:
    """A root of the covariance that the groups give to the estimates, at the posterior median of each variance."""
    parts = [sparse.csr_array((len(block), 0))]
    for group in (own for own in fitted.effects if isinstance(own, GroupEffects)):
        rows, covariances = block.groups[group.position], group.root @ group.root.mT
        variances, mean = np.median(covariances, axis=0).diagonal(), covariances.mean(axis=0)
        root = np.sqrt(variances / mean.diagonal())[:, None] * lower_roots(mean)
        for values in (rows.values @ root).T:
            parts.append(sparse.csr_array((values, (np.arange(len(block)), rows.codes))))
    return sparse.hstack(parts, format="csr")


def study_weights(fitted: Fitted, block: Block) -> Array:
    """Each estimate's share in their generalised least-squares average. With one row to a study it is 1/(se² + τ²)."""
    root = _between_studies(fitted, block)
    covariance = root @ root.T + sparse.diags_array(1 / block.given.precision)
    weights = np.atleast_1d(spsolve(covariance.tocsc(), np.ones(len(block))))
    return weights / weights.sum()


def _averages(fitted: Fitted, block: Block) -> Array:
    """Draws of the mean of each row, over all studies like it."""
    return fitted.regression.family.mean(fitted.with_groups(lambda _: False).predictor(block), fitted.aux)[0]


def _name_the_axis(axis: Axis, regression: Regression, exponentiate: bool, more: str = "") -> None:
    label = regression.response.expression.label
    axis.set_label_text(text(f"exp({label})" if exponentiate else label) + more)
    if exponentiate:
        ratio_axis(axis)


def plot_forest(
    fitted: Fitted, frame: pd.DataFrame, exponentiate: bool, prob: float, rng: np.random.Generator, ax: Any = None
) -> Figure:
    """With predictors, the average is over these studies, and the new study is like one of them taken at random."""
    regression = fitted.regression
    if not has_a_forest(regression, frame):
        raise InputError(f"A forest plot needs a model with se=, and up to {MOST_STUDIES} estimates.")
    block, points, fitted = _studies(fitted, frame, exponentiate), [0.5, *tails(prob)], fitted.seeded(rng)
    shown, weights = np.exp if exponentiate else np.asarray, study_weights(fitted, block)

    def draw(y: Any, values: Array, colour: str, marker: str = "o") -> Any:
        centre, lower, upper = values
        return intervals(axes, y, centre, lower, upper, colour, marker)

    def means(eta: Array) -> Array:
        return regression.family.mean(eta, fitted.aux)[0]

    summaries = {"average": _averages(fitted, block).mean(axis=1)}
    if regression.groups:
        unseen = replace(block, groups=tuple(replace(g, codes=np.full(len(block), UNSEEN)) for g in block.groups))
        like = rng.integers(len(block), size=fitted.count)
        summaries["a new study"] = means(fitted.predictor(unseen))[np.arange(fitted.count), like]
    estimates = shown(block.y + np.outer(ndtri(points), block.given.precision**-0.5))
    overall = shown(np.quantile(list(summaries.values()), points, axis=1))

    figure, (axes,) = panels(1, height=height_of_rows(len(block) + len(summaries), 2), ax=ax)
    y = np.arange(len(block)) - DODGE * bool(regression.predictors)
    draw(y, estimates, GREY, "")
    squares = axes.scatter(estimates[0], y, LARGEST_MARK * weights.clip(0) / weights.max(), INK, marker="s", zorder=3)
    entries: dict[str, Any] = {f"as reported, {prob:.0%}": squares}
    if regression.predictors:
        pooled = shown(np.quantile(means(fitted.predictor(block)), points, axis=0))
        entries["in the light of the others"] = draw(y + 2 * DODGE, pooled, BLUE)
    for row, (values, colour) in enumerate(zip(overall.T, (INK, ORANGE), strict=False), len(block)):
        draw(row, values, colour, "D")
    axes.axhline(len(block) - 0.5, color=GREY, linewidth=0.6)
    label_rows(axes, [*_names(regression, frame, block.groups), *summaries], 1 if exponentiate else 0)
    _name_the_axis(axes.xaxis, regression, exponentiate)

    digits = 2 if exponentiate else max(1 - int(np.floor(np.log10(np.ptp(overall[1:, 0]) / 2))), 0)
    cells = ["{} [{}, {}]".format(*(f"{v:z.{digits}f}" for v in own)) for own in np.hstack([estimates, overall]).T]
    _columns(axes, {f"Estimate [{prob:.0%}]": cells, "Weight": [f"{own:.1%}" for own in [*weights, 1]]})
    legend(figure, entries, ax=ax)
    return figure


def _columns(axes: Axes, columns: dict[str, list[str]]) -> None:
    """To the right of the rows that have labels, and in their size."""
    size, right = min(float(axes.get_yticklabels()[0].get_fontsize()), 9), 0.0
    for heading, cells in columns.items():
        right += size * (1 + 0.58 * max(map(len, [heading, *cells])))  # points, at the usual width of a digit
        place: Any = {"xytext": (right, 0), "textcoords": "offset points", "ha": "right", "fontsize": size}
        axes.annotate(heading, (1, 1), xycoords="axes fraction", va="bottom", fontweight="bold", **place)
        for row in (int(tick) for tick in axes.get_yticks() if tick < len(cells)):
            axes.annotate(cells[row], (1, row), xycoords=axes.get_yaxis_transform(), va="center", **place)


def plot_bubble(fitted: Fitted, frame: pd.DataFrame, name: str, exponentiate: bool, prob: float, ax: Any) -> Figure:
    """Any other moderators are averaged over the studies."""
    regression, block = fitted.regression, _studies(fitted, frame, exponentiate)
    if name not in (moderators := variables_of(regression.formula.factors)):
        hint = suggestion(name, moderators) if moderators else "The model has none."
        raise InputError(f"{name!r} is not a moderator of the model. {hint}")
    shown, levels = np.exp if exponentiate else np.asarray, levels_of(regression, frame, name)
    x = pd.Index(levels).get_indexer(frame[name]) if levels else frame[name].to_numpy(float)
    grid = levels or (np.unique(x) if has_steps(regression, name) else np.linspace(x.min(), x.max(), GRID_POINTS))
    each = [_averages(fitted, regression.block(with_value(frame, name, value))).mean(axis=1) for value in grid]
    centre, lower, upper = shown(np.quantile(each, [0.5, *tails(prob)], axis=1))

    figure, (axes,) = panels(1, ax=ax)
    if levels:
        x = x + np.random.default_rng(0).uniform(-0.15, 0.15, len(x))
        axes.vlines(np.arange(len(levels)) + 0.3, lower, upper, color=BLUE, linewidth=2)
        (line,) = axes.plot(np.arange(len(levels)) + 0.3, centre, "D", color=BLUE)
        ticks_along(axes, {level: place for place, level in enumerate(levels)})
    else:
        axes.fill_between(grid, lower, upper, color=BLUE, alpha=0.2, linewidth=0)
        (line,) = axes.plot(grid, centre, color=BLUE)
    weights = study_weights(fitted, block).clip(0)
    areas = LARGEST_BUBBLE * weights / weights.max() * min(1, 15 / len(block)) ** 0.5
    axes.scatter(x, shown(block.y), areas, GREY, alpha=0.5, edgecolors=INK, linewidths=0.7)
    axes.axhline(1 if exponentiate else 0, color=GREY, linewidth=0.8, zorder=0)
    axes.set_xlabel(text(name))
    _name_the_axis(axes.yaxis, regression, exponentiate)
    (circle,) = axes.plot([], [], "o", color=GREY, markeredgecolor=INK)
    legend(figure, {f"average, {prob:.0%}": line, "a study, by its weight": circle}, ax=ax)
    return figure


def plot_funnel(fitted: Fitted, frame: pd.DataFrame, exponentiate: bool, prob: float, ax: Any) -> Figure:
    regression, block = fitted.regression, _studies(fitted, frame, exponentiate)
    shown, errors = np.exp if exponentiate else np.asarray, block.given.precision**-0.5
    expected = np.median(_averages(fitted, block), axis=0)
    centre, reach = expected.mean(), ndtri(tails(prob)[1])

    figure, (axes,) = panels(1, ax=ax)
    heights = np.linspace(0, 1.08 * errors.max(), GRID_POINTS)
    sides = shown(centre + reach * np.outer([-1, 1], heights))
    entries: dict[str, Any] = {
        f"sampling error alone, {prob:.0%}": axes.fill_betweenx(heights, *sides, color=BLUE, alpha=0.15, lw=0)
    }
    if regression.groups:
        variance = _between_studies(fitted, block).power(2).sum() / len(block)
        sides = shown(centre + reach * np.outer(np.sqrt(heights**2 + variance), [-1, 1]))
        entries["and differences between studies"] = axes.plot(sides, heights, "--", color=BLUE, linewidth=0.9)[0]
    axes.axvline(float(shown(centre)), color=BLUE, linewidth=0.9)
    axes.plot(shown(block.y - expected + centre), errors, "o", color=INK, markersize=4.5)
    axes.set(ylabel="standard error", ylim=(heights[-1], 0))
    _name_the_axis(
        axes.xaxis, regression, exponentiate, ", adjusted for the moderators" * bool(regression.formula.factors)
    )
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
