"""Each smooth on its linear predictor's scale: a curve with its band, or the map of a surface."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from ..compute.arrays import Array
from ..design.smooths import Smooth
from ..results.fitted import Fitted
from ..results.hazard_ratios import log_hazard_ratios
from ..results.smooths import smooth_terms
from ..results.summary import tails
from ..terms.description import Description
from .style import BLUE, GREY, INK, MOST_POINTS, opacity, panels, ratio_axis, text

CURVE_POINTS, MAP_POINTS = 150, 60
TOO_FAR = 0.1  # of the map's sides. Farther than this from every row it is left blank, as in mgcv.
DRAWS = 1000


def plot_smooths(
    description: Description,
    posterior: xr.Dataset,
    frame: pd.DataFrame | None,
    residuals: bool | None,
    prob: float,
    ax: Any,
) -> Figure:
    """Without the rows there are no residuals and no rug."""
    regression = description.regression
    ratios = log_hazard_ratios(description, posterior, frame)
    terms = smooth_terms(description) if regression.smooths or not ratios else []
    count = len(terms) * regression.axis.size + len(ratios)
    figure, grid = panels(count, columns=2, height=3.6 if count == 1 else 2.7, ax=ax)
    rows = None if frame is None else frame.iloc[:: 1 + len(frame) // MOST_POINTS]
    wanted = regression.family.least_squares if residuals is None else residuals
    working = _working_residuals(Fitted.read(description, posterior), rows) if wanted and rows is not None else None
    axes = iter(grid)
    for term in terms:
        smooth, effects = term.smooth, np.concatenate(term.read_effects(posterior))
        own = None if rows is None else smooth.multipliers(rows) != 0
        points = None if rows is None else smooth.points(rows)[own]
        for k, suffix in enumerate(regression.axis.suffixes):
            panel, draws = next(axes), effects[:: 1 + len(effects) // DRAWS, k] / smooth.by_size
            varying = smooth.call.by is not None and smooth.level is None
            if len(smooth.call.arguments) == 2:
                _surface(panel, smooth, draws.mean(axis=0), points)
            else:
                shown = None if working is None or varying or term.formula else working[k][own]
                _curve(panel, smooth, draws, points, shown, prob)
                panel.set_ylabel(text(f"slope of {smooth.call.by.label}") if smooth.call.by and varying else "effect")
            panel.set_xlabel(text(smooth.call.arguments[0].label))
            panel.set_title(text(smooth.name + suffix), fontsize="medium")
    for name, (times, draws) in ratios.items():
        _hazard_ratio(panel := next(axes), times, draws, prob)
        panel.set_xlabel(text(regression.response.expression.label))
        panel.set_title(text(name), fontsize="medium")
    return figure


def _hazard_ratio(axes: Axes, times: Array, logs: Array, prob: float) -> None:
    lower, upper, median = np.exp(np.quantile(logs, [*tails(prob), 0.5], axis=0))
    axes.axhline(1, color=GREY, linewidth=0.6)
    axes.fill_between(times, lower, upper, color=BLUE, alpha=0.3, linewidth=0)
    axes.plot(times, median, color=BLUE)
    axes.set_ylabel("hazard ratio")
    ratio_axis(axes.yaxis)


def _working_residuals(fitted: Fitted, frame: pd.DataFrame) -> Array:
    """Each row's score over its information, at the posterior mean of the linear predictors."""
    few, family = fitted.thinned(DRAWS), fitted.regression.family
    block, aux = fitted.regression.block(frame), family.as_aux(np.median(fitted.extras, axis=0, keepdims=True))
    eta = few.predictor(block).mean(axis=1, keepdims=True)
    information = family.information(eta, aux, block.given).reshape(len(eta), len(eta), -1)
    return family.score(block.y, eta, aux, block.given)[:, 0] / np.einsum("aai->ai", information)


def _curve(
    axes: Axes, smooth: Smooth, draws: Array, points: Array | None, residuals: Array | None, prob: float
) -> None:
    x = np.linspace(smooth.extent[0, 0], smooth.extent[1, 0], CURVE_POINTS)
    lower, upper, median = np.quantile(draws @ smooth.basis.columns(x[:, None]).T, [*tails(prob), 0.5], axis=0)
    if points is not None and residuals is not None:
        partial = smooth.basis.columns(points) @ draws.mean(axis=0) + residuals
        axes.scatter(points, partial, s=7, c=GREY, alpha=opacity(len(points), 0.7), linewidths=0, rasterized=True)
    elif points is not None:
        axes.plot(points, np.full(len(points), 0.015), "|", color=INK, alpha=0.3, transform=axes.get_xaxis_transform())
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.fill_between(x, lower, upper, color=BLUE, alpha=0.3, linewidth=0)
    axes.plot(x, median, color=BLUE)


def _surface(axes: Axes, smooth: Smooth, effects: Array, points: Array | None) -> None:
    across, up = np.meshgrid(*np.linspace(smooth.extent[0], smooth.extent[1], MAP_POINTS).T)
    grid, sides = np.column_stack([across.ravel(), up.ravel()]), np.ptp(smooth.extent, axis=0)
    heights = smooth.basis.columns(grid) @ effects
    if points is not None:
        heights[KDTree(points / sides).query(grid / sides)[0] > TOO_FAR] = np.nan
    reach = np.nanmax(np.abs(heights))
    filled = axes.contourf(across, up, heights.reshape(across.shape), 14, cmap="RdBu_r", vmin=-reach, vmax=reach)
    if points is not None:
        axes.scatter(points[:, 0], points[:, 1], s=1.5, c=INK, alpha=0.4, linewidths=0, rasterized=True)
    axes.figure.colorbar(filled, ax=axes, label="effect")
    axes.set_ylabel(text(smooth.call.arguments[1].label))
