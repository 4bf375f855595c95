"""How far pooling moves each level of a group."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from ..compute.arrays import Array
from ..posterior.group_variables import GroupDraws
from ..posterior.specification import Specification
from ..results.fitted import Fitted
from ..results.groups import Effects, chosen_groups
from ..results.summary import tails
from .style import GREY, ORANGE, intervals, label_rows, legend, panels, text

MOST_LEVELS = 40


def unpooled(fitted: Fitted, frame: pd.DataFrame, index: int) -> Array:
    """Each level's effects from its own rows, with all else at its posterior mean; NaN if they are too few.

    This is one IRLS step: exact for least squares, and finite even for a level whose outcomes are all alike.
    """
    family, block, aux = fitted.regression.family, fitted.regression.block(frame), np.median(fitted.aux)
    means = [Effects(g.known.mean(axis=0, keepdims=True), g.root[:1], g.key) for g in fitted.groups]
    eta = block.predictor(fitted.beta.mean(axis=1))
    eta = (eta + sum(effects.predictor(rows) for effects, rows in zip(means, block.groups, strict=True)))[0]
    rows, pooled = block.groups[index], means[index].known[0]
    Z = rows.values / np.maximum(size := np.abs(rows.values).max(axis=0), 1e-300)
    score, information = np.zeros(pooled.shape), np.zeros((*pooled.shape, pooled.shape[1]))
    np.add.at(score, rows.codes, Z * (block.weights * family.score(block.y, eta, aux, block.trials))[:, None])
    weight = block.weights * family.information(eta, aux, block.trials)
    np.add.at(information, rows.codes, weight[:, None, None] * Z[:, :, None] * Z[:, None])
    own = pooled + np.matvec(np.linalg.pinv(information), score) / size
    return np.where(np.linalg.matrix_rank(information)[:, None] == Z.shape[1], own, np.nan)


def plot_shrinkage(
    spec: Specification, frame: pd.DataFrame, posterior: xr.Dataset, name: str | None, prob: float
) -> Figure:
    covariance = chosen_groups(spec.description, name)[0]
    group, effects = covariance.group, GroupDraws(covariance, posterior).effects
    order = np.argsort(-effects[..., 0].mean(axis=(0, 1)))
    shown = order[np.unique(np.linspace(0, len(order) - 1, MOST_LEVELS).round().astype(int))]
    index = [other.name for other in spec.regression.groups].index(group.name)
    own = unpooled(Fitted.read(spec.description, posterior), frame, index)[shown]
    lower, upper, median = np.quantile(effects[:, :, shown], [*tails(prob), 0.5], axis=(0, 1))

    figure, grid = panels(len(group.terms), columns=3, height=1.1 + 0.17 * len(shown), sharey=True)
    y, labels = np.arange(len(shown)), group.labels
    for j, axes in enumerate(grid):
        axes.hlines(y, own[:, j], median[:, j], color=GREY, linewidth=0.7, linestyle=":")
        pooled = intervals(axes, y, median[:, j], lower[:, j], upper[:, j])
        alone = axes.plot(own[:, j], y, "o", color=ORANGE, markerfacecolor="none", markersize=5)[0]
        label_rows(axes, [labels[level] for level in shown])
        axes.tick_params(axis="y", labelsize="small")
        axes.set_xlabel(text(f"{group.terms[j]}: difference from the average"), fontsize="small")
    some = f": {len(shown)} of {len(order):,} levels, evenly spaced by rank" * (len(shown) < len(order))
    figure.suptitle(text(group.name + some), fontsize="medium")
    legend(figure, {f"pooled, {prob:.0%}": pooled, "from its own rows alone": alone})
    return figure
