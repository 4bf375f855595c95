"""Plots of the parameters."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from scipy.special import ndtri

from ..compute.arrays import Array
from ..design.regression import Regression
from ..errors import InputError
from ..posterior.specification import Specification
from ..results.choosing import chosen_rows
from ..results.fitted import parameters
from ..results.prior import prior_draws
from ..results.ratios import Ratio, ratios
from ..results.summary import describe, tails
from ..terms.description import Description
from .style import (
    BLUE,
    GREY,
    ORANGE,
    WIDTH,
    height_of_rows,
    intervals,
    label_rows,
    legend,
    panels,
    ratio_axis,
    shown_once,
    text,
)

MOST_PANELS = 24
LAST_PANELS = 4  # of those, which are kept for the last parameters, such as sigma
PRIOR_NUMBERS = 2e6  # in all the prior's draws, unless that leaves too few or needlessly many of them
FEWEST_PRIOR_DRAWS, MOST_PRIOR_DRAWS = 2000, 20_000
PRIOR_REACH = 5  # widths of the posterior. A prior is drawn no further beyond it, or the posterior would be a spike.
MOST_LOG_RATIO = 200  # A log axis overflows not far beyond this.


def plot_coefficients(
    description: Description,
    spec: Specification | None,
    posterior: xr.Dataset,
    standardize: bool,
    exponentiate: bool,
    prob: float,
    terms: Any = None,
    ax: Any = None,
) -> Figure:
    regression = description.regression
    scale = "each parameter's link" if regression.family.modelled else regression.family.link.name
    title = ratio_name(regression) if exponentiate else f"Coefficient ({scale} scale)"
    k, is_intercept = regression.axis.size, regression.is_intercept
    if not len(is_intercept):
        raise InputError("The model has cutpoints and no coefficients, so there is nothing to plot.")
    shown = np.flatnonzero(np.repeat(~is_intercept | is_intercept.all(), k))
    draws, index = parameters(description, posterior)
    if terms is None:
        index = index[shown]
    else:
        shown, index = chosen_rows(regression, index[: k * len(is_intercept)], terms)
    per_sd = np.repeat(standardize & ~_dummies(regression), k)[shown]
    units = np.where(per_sd, np.repeat(description.sds, k)[shown], 1)
    table = describe(draws[..., shown], index, prob)

    def drawn(*coefficients: Any) -> Array:
        values = np.array(coefficients) * units
        return np.exp(values.clip(-MOST_LOG_RATIO, MOST_LOG_RATIO)) if exponentiate else values

    spec = None if spec is None or spec.lacks_classical_fit else spec
    figure, (axes,) = panels(1, height=height_of_rows(len(table), 2), ax=ax)
    y, dodge = np.arange(len(table)), 0 if spec is None else 0.17
    found = drawn(table["median"], table["lower"], table["upper"])
    entries = {f"posterior, {100 * prob:g}%": intervals(axes, y - dodge, *found)}
    if spec is not None:
        coef, se = (values.T.ravel()[shown] for values in (spec.classical.coef, spec.classical.se))
        reach = ndtri(tails(prob)[1]) * se
        centre, lower, upper = drawn(coef, coef - reach, coef + reach)
        entries["maximum likelihood"] = intervals(axes, y + dodge, centre, lower, upper, ORANGE, "s")
    labels = [_per_sd(label) if scaled else label for label, scaled in zip(table.index, per_sd, strict=True)]
    label_rows(axes, labels, 1 if exponentiate else 0)
    if exponentiate:
        ratio_axis(axes.xaxis)
    axes.set_xlabel(title)
    legend(figure, entries, ax=ax)
    return figure


def _dummies(regression: Regression) -> Array:
    """Whether each column codes labels or a yes and no, so that its own unit is the one to read it in."""
    codings = regression.encoder.codings
    columns = (column for own in regression.linear_predictors for column in own.columns)
    return np.array([c.gap == 1 or all(codings[f.label].levels for f in c.term) for c in columns])


def _per_sd(label: Any) -> tuple[Any, ...]:
    term, *others = label if isinstance(label, tuple) else [label]
    return f"{term} (per sd)", *others


def ratio_name(regression: Regression) -> str:
    """What the exponents of the coefficients are called: a line for each formula."""
    (_, of_mean), *others = ratios(regression).items()
    title = "Rate ratio" if of_mean == Ratio("means") and regression.family.discrete else of_mean.title
    return "\n".join([text(title), *(text(f"{name}[...]: ratio of {ratio}") for name, ratio in others)])


def _first_few(description: Description, posterior: xr.Dataset) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """Where there are too many to draw, the first coefficients and the last parameters."""
    draws, index = parameters(description, posterior)
    kept = np.arange(len(index))
    kept = kept if len(kept) <= MOST_PANELS else np.r_[kept[: MOST_PANELS - LAST_PANELS], kept[-LAST_PANELS:]]
    return draws[..., kept], index[kept], kept


def plot_prior_posterior(spec: Specification, posterior: xr.Dataset, rng: np.random.Generator) -> Figure:
    from arviz_stats.base import array_stats

    draws, index, kept = _first_few(spec.description, posterior)
    prior = None
    with suppress(InputError):  # a flat prior has no density to draw
        count = int(np.clip(PRIOR_NUMBERS // spec.layout.dim, FEWEST_PRIOR_DRAWS, MOST_PRIOR_DRAWS))
        (one_chain,), _ = parameters(spec.description, prior_draws(spec, count, rng))
        prior = one_chain[:, kept]
    figure, grid = panels(len(index), columns=3, height=1.6)
    entries: dict[str, object] = {}
    for j, (axes, label) in enumerate(zip(grid, index, strict=True)):
        x = draws[..., j].ravel()
        low, high = np.quantile(x, [0.002, 0.998 if label != "shape" else 0.95])
        inside = x[(x >= low) & (x <= high)]
        points, density, _ = array_stats.kde(inside)
        entries["posterior"] = axes.fill_between(points, density * len(inside) / len(x), color=BLUE, alpha=0.7)
        if prior is not None:
            reach = PRIOR_REACH * (high - low)
            left, right = np.clip(np.quantile(prior[:, j], [0.05, 0.95]), low - reach, high + reach)
            heights, edges = np.histogram(prior[:, j], 25, (min(low, left), max(high, right)))
            entries["prior"] = axes.plot(
                (edges[1:] + edges[:-1]) / 2, heights / len(prior) / np.diff(edges), color=GREY
            )[0]
        axes.set_title(text(label), fontsize=9)
        axes.set(yticks=[], ylim=(0, None))
        axes.locator_params(axis="x", nbins=3)
        axes.spines["left"].set_visible(False)
    legend(figure, entries)
    return figure


def plot_trace(description: Description, posterior: xr.Dataset) -> Figure:
    import arviz_plots

    draws, index, _ = _first_few(description, posterior)
    coords = {"chain": posterior["chain"], "draw": posterior["draw"]}
    dataset = xr.Dataset({f"p{j}": (("chain", "draw"), draws[..., j]) for j in range(len(index))}, coords)
    plots = arviz_plots.plot_trace(
        xr.DataTree.from_dict({"posterior": dataset}),
        backend="matplotlib",
        col_wrap=2,
        visuals={"trace": {"linewidth": 0.4, "alpha": 0.8}, "title": False},
        figure_kwargs={"figsize": (WIDTH, 0.5 + 1.4 * math.ceil(len(index) / 2)), "layout": "constrained"},
    )
    for j, label in enumerate(index):
        plots.get_viz("plot", f"p{j}").set_title(text(label), fontsize=9)
    return shown_once(plots.get_viz("figure"))
