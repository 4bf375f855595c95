"""The data against simulations from the fit, in the form that suits the family."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d
from scipy.stats import binom

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.build import Regression
from ..results.fitted import Fitted
from ..results.prediction import means
from ..results.replicates import replicates, simulates_every_copy, to_simulate
from ..results.weighting import quantile
from .style import BLUE, GREY, INK, legend, panels, text

CALIBRATION_DRAWS = 500  # enough for a mean probability that is only used to bin the rows
TRIALS_PER_BIN = 15  # With fewer, the observed share says little.
FEWEST_BINS, MOST_BINS = 3, 10  # enough to show a trend, and few enough to read


def form_of(regression: Regression) -> str:
    if regression.outcome.is_probability:
        return "calibration"
    return "rootogram" if regression.family.discrete else "density"


def plot_predictive_check(fitted: Fitted, frame: pd.DataFrame, rng: np.random.Generator) -> Figure:
    observed = fitted.thinned(1).map(frame, lambda piece, *_: np.array([piece.y, piece.trials, piece.weights]), True)
    y, trials, weights = np.hstack(list(observed))
    if (form := form_of(fitted.regression)) == "calibration":
        return _calibration(fitted, frame, y, trials, weights)
    return (_rootogram if form == "rootogram" else _density)(fitted, frame, y, weights, rng)


def _band_label(weights: Array) -> str:
    """Where one simulated response stands for several copies, the counts vary more than they should."""
    return "simulated from the model, 90%" + ("" if simulates_every_copy(weights) else " or more")


def _histograms(fitted: Fitted, frame: pd.DataFrame, edges: Array, rng: np.random.Generator) -> Array:
    """Counts in each bin: a first row for the data, and one for each simulation."""

    def count(piece: Block, _: Array, y: Array, __: object) -> Array:
        bins = np.searchsorted(edges, y, side="right") + (len(edges) + 1) * np.arange(len(y))[:, None]
        counts = np.bincount(bins.ravel(), np.tile(piece.weights, len(y)), len(y) * (len(edges) + 1))
        return counts.reshape(len(y), -1)[:, 1:-1]

    return sum(replicates(*to_simulate(fitted, frame), count, rng), np.zeros(()))


def _density(fitted: Fitted, frame: pd.DataFrame, y: Array, weights: Array, rng: np.random.Generator) -> Figure:
    positive = not fitted.regression.family.in_support(np.array(-1.0))
    logged = positive and y.max() > 30 * y.min()
    scale = np.log(y) if logged else y
    low, first, third, high = quantile(scale, weights, [0.002, 0.25, 0.75, 0.998])
    span = high - low or 1
    edges = np.linspace(max(low - 0.25 * span, 0 if positive and not logged else -np.inf), high + 0.25 * span, 301)
    width = max(0.7 * ((third - first) or span / 4) * weights.sum() ** -0.2 / (edges[1] - edges[0]), 2)  # Silverman's
    counts = _histograms(fitted, frame, np.exp(edges) if logged else edges, rng)
    density = gaussian_filter1d(counts, width, axis=1, mode="nearest") / weights.sum() / np.diff(edges)
    x = (edges[1:] + edges[:-1]) / 2
    x = np.exp(x) if logged else x
    figure, (axes,) = panels(1)
    band = axes.fill_between(x, *np.quantile(density[1:], [0.05, 0.95], axis=0), color=BLUE, alpha=0.3, linewidth=0)
    legend(figure, {"observed": axes.plot(x, density[0], color=INK)[0], _band_label(weights): band})
    axes.set(
        xlabel=text(fitted.regression.outcome.name), ylabel="density", yticks=[], xscale="log" if logged else "linear"
    )
    return figure


def _rootogram(fitted: Fitted, frame: pd.DataFrame, y: Array, weights: Array, rng: np.random.Generator) -> Figure:
    low, high = y.min(), quantile(y, weights, 0.995)
    low, step = (0 if low < high - low + 5 else low), np.ceil((high - low + 3) / 40)
    edges = np.arange(low, high + 3 * step, step)
    counts, x = _histograms(fitted, frame, edges, rng), edges[:-1] + (step - 1) / 2
    figure, (axes,) = panels(1)
    bottom, top = np.quantile(counts[1:], [0.05, 0.95], axis=0)
    band = axes.bar(x, top - bottom, 0.8 * step, bottom, color=BLUE, alpha=0.3)
    legend(
        figure,
        {
            "observed": axes.plot(x, counts[0], "o", color=INK, markersize=4, clip_on=False)[0],
            _band_label(weights): band,
        },
    )
    axes.set_yscale("function", functions=(lambda v: np.sign(v) * np.sqrt(np.abs(v)), lambda v: v * np.abs(v)))
    axes.set(xlabel=text(fitted.regression.outcome.name), ylabel="rows (square-root scale)", ylim=(0, None))
    axes.locator_params(axis="x", integer=True)
    return figure


def _calibration(fitted: Fitted, frame: pd.DataFrame, y: Array, trials: Array, weights: Array) -> Figure:
    """Rows are binned by their predicted probability; in each bin the outcome should be about that frequent."""
    outcome, few = fitted.regression.outcome, fitted.thinned(CALIBRATION_DRAWS)
    predicted = np.hstack(list(few.map(frame, lambda _, eta, __: means(few, eta).mean(axis=1))))
    figure, grid = panels(outcome.axis.size, columns=2, height=4.2 if outcome.axis.size == 1 else 2.8)
    size = weights * trials
    bin_count = int(np.clip(size.sum() // TRIALS_PER_BIN, FEWEST_BINS, MOST_BINS))
    for axes, title, p, hits in zip(grid, outcome.titles, predicted, weights * outcome.totals(y), strict=True):
        cuts = quantile(p, size, np.linspace(0, 1, bin_count + 1)[1:-1])
        bins = np.unique(np.searchsorted(cuts, p), return_inverse=True)[1]
        count = np.bincount(bins, size)
        mean, share = np.bincount(bins, size * p) / count, np.bincount(bins, hits) / count
        axes.axline((mean[0], mean[0]), slope=1, color=GREY, linewidth=0.8)
        band = axes.vlines(mean, *binom.ppf([[0.05], [0.95]], count, mean) / count, color=BLUE, alpha=0.35, linewidth=7)
        dots = axes.plot(mean, share, "o", color=INK, markersize=5)[0]
        axes.set(xlabel="predicted probability", ylabel="observed share")
        axes.set_title(text(title or outcome.name), fontsize="medium")
    legend(figure, {"observed": dots, "expected under the model, 90%": band})
    return figure
