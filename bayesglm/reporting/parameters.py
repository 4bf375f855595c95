"""Plots of the parameters."""

from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from scipy.special import ndtri

from ..errors import InputError
from ..posterior.specification import Specification
from ..results.fitted import parameters
from ..results.prior import prior_draws
from ..results.summary import describe, tails
from ..terms.description import Description
from .style import BLUE, GREY, ORANGE, WIDTH, intervals, label_rows, legend, panels, text

MOST_PANELS = 24


def plot_coefficients(
    description: Description, spec: Specification | None, posterior: xr.Dataset, standardize: bool, prob: float
) -> Figure:
    regression = description.regression
    k, count = regression.family.predictors, description.layout.n_common
    shown = slice(k if regression.formula.intercept and count > k else 0, count)
    table = describe(*parameters(description, posterior, standardize=standardize), prob).iloc[shown]
    figure, (axes,) = panels(1, height=0.9 + 0.36 * len(table))
    y = np.arange(len(table))
    entries = {f"posterior, {prob:.0%}": intervals(axes, y - 0.12, table["median"], table["lower"], table["upper"])}
    if spec is not None:
        unit = description.sds if standardize else 1
        found = spec.classical
        coef, se = ((values * unit).T.ravel()[shown] for values in (found.coef, found.se))
        reach = ndtri(tails(prob)[1]) * se
        entries["maximum likelihood"] = intervals(axes, y + 0.12, coef, coef - reach, coef + reach, ORANGE, "s")
    label_rows(axes, table.index)
    axes.set_xlabel(f"Coefficient{' per sd of its column' * standardize} ({regression.family.link.name} scale)")
    legend(figure, entries)
    return figure


def _first_few(description: Description, posterior: xr.Dataset) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """Where there are too many to draw, the first coefficients and the last parameters."""
    draws, index = parameters(description, posterior)
    kept = np.arange(len(index))
    kept = kept if len(kept) <= MOST_PANELS else np.r_[kept[: MOST_PANELS - 4], kept[-4:]]
    return draws[..., kept], index[kept], kept


def plot_prior_posterior(spec: Specification, posterior: xr.Dataset, rng: np.random.Generator) -> Figure:
    from arviz_stats.base import array_stats

    draws, index, kept = _first_few(spec.description, posterior)
    prior = None
    with suppress(InputError):  # a flat prior has no density to draw
        prior = parameters(
            spec.description, prior_draws(spec, int(np.clip(1e7 // spec.layout.dim, 2000, 20_000)), rng)
        )[0][0][:, kept]
    figure, grid = panels(len(index), columns=3, height=1.6)
    entries: dict[str, object] = {}
    for j, (axes, label) in enumerate(zip(grid, index, strict=True)):
        x = draws[..., j].ravel()
        low, high = np.quantile(x, [0.002, 0.998 if label != "shape" else 0.95])
        inside = x[(x >= low) & (x <= high)]
        points, density, _ = array_stats.kde(inside)
        entries["posterior"] = axes.fill_between(points, density * len(inside) / len(x), color=BLUE, alpha=0.7)
        if prior is not None:
            reach = np.clip(np.quantile(prior[:, j], [0.05, 0.95]), 6 * low - 5 * high, 6 * high - 5 * low)
            heights, edges = np.histogram(prior[:, j], 25, (min(low, reach[0]), max(high, reach[1])))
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
        figure_kwargs={"figsize": (WIDTH, 0.5 + 1.4 * -(-len(index) // 2)), "layout": "constrained"},
    )
    for j, label in enumerate(index):
        plots.get_viz("plot", f"p{j}").set_title(text(label), fontsize=9)
    return plots.get_viz("figure")
