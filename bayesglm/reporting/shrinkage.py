"""How far pooling moves each level of a group."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from ..compute.arrays import Array
from ..compute.blocks import joined
from ..posterior.specification import Specification
from ..results.groups import chosen_groups
from ..results.summary import tails
from ..terms.group import GroupTerm
from .style import GREY, ORANGE, intervals, label_rows, legend, panels, text

MOST_LEVELS = 60  # whose labels stay legible on one page
MOST_NUMBERS, MOST_THINNING = 500_000, 8  # of the draws that are read for a posterior mean


def unpooled(spec: Specification, posterior: xr.Dataset, term: GroupTerm) -> Array:
    """Each level's effects from its own rows, with all else at its posterior mean; NaN if they are too few.

    This is one IRLS step: exact for least squares, and finite even for a level whose outcomes are all alike.
    """
    layout, likelihood, family = spec.layout, spec.likelihood, spec.regression.family
    every = max(posterior.sizes["chain"] * posterior.sizes["draw"] * layout.dim // MOST_NUMBERS, 1)
    points = layout.read(posterior.isel(draw=slice(None, None, min(every, MOST_THINNING))))
    theta, b = spec.density.theta_and_b(points.reshape(-1, layout.dim))
    b, aux = b.mean(axis=0), layout.aux(np.median(theta, axis=0))
    block = joined(likelihood.rows, "This plot")
    eta, columns = likelihood.columns.predictor(block, spec.density.gamma(b[None])), term.columns(block)
    pooled = term.by_level(b[layout.places(term)])

    size = np.maximum(np.abs(columns.values).max(axis=0), np.finfo(float).tiny)  # the test of rank needs equal sizes
    Z, own = columns.values / size, columns.predictors
    row_scores = (block.weights * family.score(block.y, eta, aux, block.given))[own, 0].T
    row_weights = (block.weights * likelihood.irls_weights(block, eta, aux))[own[:, None], own, 0].T
    score, information = np.zeros(pooled.shape), np.zeros((*pooled.shape, columns.width))
    np.add.at(score, columns.codes, Z * row_scores)
    np.add.at(information, columns.codes, row_weights * Z[:, :, None] * Z[:, None])
    alone = pooled + np.matvec(np.linalg.pinv(information), score) / size
    return np.where(np.linalg.matrix_rank(information)[:, None] == columns.width, alone, np.nan)


def plot_shrinkage(spec: Specification, posterior: xr.Dataset, name: str | None, prob: float, ax: Any = None) -> Figure:
    term = chosen_groups(spec.description, name)[0]
    group, effects = term.group, term.read_effects(posterior)
    order = np.argsort(-effects[:, :, 0, :, 0].mean(axis=(0, 1)))
    shown = order[np.unique(np.linspace(0, len(order) - 1, MOST_LEVELS).round().astype(int))]
    own = term.as_reported(unpooled(spec, posterior, term)[shown])
    lower, upper, median = np.quantile(effects[:, :, :, shown], [*tails(prob), 0.5], axis=(0, 1))

    titles = spec.regression.axis.crossed(pd.Index(group.terms))
    figure, grid = panels(len(titles), columns=3, height=1.1 + 0.17 * len(shown), ax=ax, sharey=True)
    y, labels = np.arange(len(shown)), group.labels
    for axes, title, (j, k) in zip(grid, titles, product(range(len(group.terms)), range(len(median))), strict=True):
        axes.hlines(y, own[:, k, j], median[k, :, j], color=GREY, linewidth=0.7, linestyle=":")
        pooled = intervals(axes, y, median[k, :, j], lower[k, :, j], upper[k, :, j])
        alone = axes.plot(own[:, k, j], y, "o", color=ORANGE, markerfacecolor="none", markersize=5)[0]
        label_rows(axes, [labels[level] for level in shown])
        axes.set_xlabel(f"{text(title)}: difference from the average", fontsize="small")
    some = f": {len(shown)} of {len(order):,} levels, evenly spaced by rank" if len(shown) < len(order) else ""
    entitle = figure.suptitle if ax is None else grid[0].set_title
    entitle(text(group.name + some), fontsize="medium")
    roughly = "" if spec.regression.family.least_squares else "roughly, "
    legend(figure, {f"pooled, {prob:.0%}": pooled, f"{roughly}from its own rows alone": alone}, ax=ax)
    return figure
