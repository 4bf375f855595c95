"""The data against simulations from the fit, in the form that suits the family."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d
from scipy.stats import binom

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.partitions import schema
from ..design.frames import column_names
from ..design.regression import Regression, used_columns
from ..design.usable import checked_blocks
from ..errors import InputError, warn
from ..families.abilities import atoms_of
from ..results.fitted import Fitted
from ..results.labels import NewRows
from ..results.prediction import means
from ..results.replicates import replicates, simulates_every_copy, to_simulate
from ..results.weighting import cases, quantile
from .incidence import plot_incidence
from .style import BLUE, GREY, INK, WIDE_RANGE, legend, panels, text
from .survival import plot_survival

CALIBRATION_WORK, CALIBRATION_DRAWS = (
    5e5,
    100,
)  # rows × draws, and the fewest draws: enough for each row's mean probability
TRIALS_PER_BIN = 15  # With fewer, the observed share says little.
LEAST_POSITIVE = np.finfo(float).tiny
MOST_BARS = 40  # of a rootogram; beyond that, neighbouring counts share a bar
TAIL_GAP = 2  # bars
FEWEST_BINS, MOST_BINS = 3, 10  # enough to show a trend, and few enough to read
BAND = (0.05, 0.95)  # the quantiles of the simulations that are shaded
DENSITY_BINS = 300  # narrow enough that their histogram, once smoothed, is a kernel density
DENSITY_RANGE = (0.002, 0.998)  # the quantiles between which it is drawn, with a margin
DENSITY_MARGIN = 0.25  # of that range, on each side
BELOW_ONE = 1 - 1e-12  # the edge between the proportions that are exactly 1 and the others
LEAST_BANDWIDTH = 2  # bins


def form_of(regression: Regression) -> str:
    if not regression.formula.observed.can_be_simulated:
        return "survival" if "event" in regression.formula.observed else "residuals"
    if regression.outcome.is_probability and not regression.formula.observed.partial:
        return "calibration"
    return "rootogram" if regression.family.discrete else "density"


def plot_predictive_check(fitted: Fitted, frame: pd.DataFrame, rng: np.random.Generator, ax: Any = None) -> Figure:
    if (form := form_of(fitted.regression)) == "calibration":
        return plot_calibration(fitted, frame, ax)
    if form == "survival":
        plot = plot_incidence if fitted.regression.formula.observed.competing else plot_survival
        return plot(fitted, frame, None, 0.9, ax)
    y, _, weights = fitted.observed(frame)
    return (_rootogram if form == "rootogram" else _density)(fitted, frame, y, weights, rng, ax)


def held_out(regression: Regression, new: Any) -> pd.DataFrame:
    """The complete rows of a table that has the response too. It need not have the weights."""
    weights = regression.weights if regression.weights in column_names(schema(new)) else None
    names = used_columns(regression.formula, *regression.trial_columns, weights)
    (part,) = checked_blocks(new, names).gather("This plot", "Pass a pandas sample.")
    rows = NewRows.of(part, names)
    frame = rows.frame[cases(regression, rows.frame) > 0]
    if not len(frame):
        raise InputError("There are no rows to plot: each is incomplete, or has no weight or no trials.")
    if incomplete := len(rows.index) - len(rows.frame):
        warn(f"The plot leaves out {incomplete:,} of the rows, which have missing values.")
    return frame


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


def _note_on_an_atom(name: str, shares: Array) -> str:
    least, most = np.quantile(shares[1:], BAND)
    return f"{name}: {shares[0]:.0%} observed; {least:.0%} to {most:.0%} simulated"


def _density(
    fitted: Fitted, frame: pd.DataFrame, y: Array, weights: Array, rng: np.random.Generator, ax: Any
) -> Figure:
    """Where zero has a probability of its own, the curves are of the other responses, and a note gives the zeros."""
    family, total, label = fitted.regression.family, weights.sum(), _band_label(weights)
    positive = not family.in_support(np.array(-1.0))
    atoms = atoms_of(family.distribution)
    is_between, has_ones = ~np.isin(y, atoms), 1 in atoms
    has_atom = bool(atoms) and is_between.any()
    if has_atom:
        y, weights = y[is_between], weights[is_between]
    logged = positive and not has_ones and y.max() > WIDE_RANGE * y.min()
    scale = np.log(y) if logged else y
    low, high, first_quartile, third_quartile = quantile(scale, weights, [*DENSITY_RANGE, 0.25, 0.75])
    span, least_possible = high - low or 1, 0 if positive and not logged else -np.inf
    left, right = max(low - DENSITY_MARGIN * span, least_possible), high + DENSITY_MARGIN * span
    edges = np.linspace(left, min(right, BELOW_ONE) if has_ones else right, DENSITY_BINS + 1)
    iqr = (third_quartile - first_quartile) or span / 4
    bandwidth = 0.7 * iqr * weights.sum() ** -0.2  # Silverman's rule
    width = max(bandwidth / (edges[1] - edges[0]), LEAST_BANDWIDTH)
    bins = np.exp(edges) if logged else edges
    if has_atom:
        of_ones = [BELOW_ONE, 2] if has_ones else []
        counts = _histograms(
            fitted, frame, np.array([0, LEAST_POSITIVE, *np.maximum(bins, LEAST_POSITIVE), *of_ones]), rng
        )
        shares = {"Zeros": counts[:, 0] / total} | ({"Ones": counts[:, -1] / total} if has_ones else {})
        counts = counts[:, 2 : 2 + DENSITY_BINS]
    else:
        counts = _histograms(fitted, frame, bins, rng)
    density = gaussian_filter1d(counts, width, axis=1, mode="nearest") / total / np.diff(edges)
    x = (edges[1:] + edges[:-1]) / 2
    x = np.exp(x) if logged else x
    figure, (axes,) = panels(1, ax=ax)
    band = axes.fill_between(x, *np.quantile(density[1:], BAND, axis=0), color=BLUE, alpha=0.3, linewidth=0)
    legend(figure, {"observed": axes.plot(x, density[0], color=INK)[0], label: band}, ax=ax)
    if has_atom:
        axes.set_title("\n".join(_note_on_an_atom(*pair) for pair in shares.items()), fontsize="small")
    axes.set(
        xlabel=text(fitted.regression.outcome.name), ylabel="density", yticks=[], xscale="log" if logged else "linear"
    )
    return figure


def _rootogram(
    fitted: Fitted, frame: pd.DataFrame, y: Array, weights: Array, rng: np.random.Generator, ax: Any
) -> Figure:
    low, high = y.min(), quantile(y, weights, 0.995)
    low = 0 if low < high - low + 5 else low  # Zero is shown unless the counts are far from it.
    step = np.ceil((high - low + 3) / MOST_BARS)
    edges = np.arange(low, high + 3 * step, step)
    x = edges[:-1] + (step - 1) / 2
    if zero_apart := low == 0 and step > 1:  # Too many zeros are the commonest misfit, and a wide bar would hide them.
        edges, x = np.r_[0, edges + 1], np.r_[-step, x + 1]
    if has_tail := y.max() >= edges[-1]:  # One last bar, a little apart, holds all the larger counts.
        edges, x = np.r_[edges, np.inf], np.r_[x, x[-1] + TAIL_GAP * step]
    counts = _histograms(fitted, frame, edges, rng)

    figure, (axes,) = panels(1, ax=ax)
    bottom, top = np.quantile(counts[1:], BAND, axis=0)
    band = axes.bar(x, top - bottom, 0.8 * step, bottom, color=BLUE, alpha=0.3)
    dots = axes.plot(x, counts[0], "o", color=INK, markersize=4, clip_on=False)[0]
    legend(figure, {"observed": dots, _band_label(weights): band}, ax=ax)
    axes.set_yscale("function", functions=(lambda v: np.sign(v) * np.sqrt(np.abs(v)), lambda v: v * np.abs(v)))
    axes.use_sticky_edges = False  # or the tallest point can sit on the frame
    name = text(fitted.regression.outcome.name) + (f", in bins of {step:,.0f}" if step > 1 else "")
    axes.set(xlabel=name + (" after zero" if zero_apart else ""), ylabel="rows (square-root scale)", ylim=(0, None))
    axes.locator_params(axis="x", integer=True)
    if zero_apart or has_tail:
        first = edges[1] if zero_apart else edges[0]
        last = edges[-2] - step if has_tail else edges[-1]
        ticks = {tick: f"{tick:g}" for tick in axes.get_xticks() if first <= tick <= last}
        if zero_apart:
            ticks = {x[0]: "0"} | ticks
        if has_tail:
            ticks[x[-1]] = f"{edges[-2]:g}+"
        axes.set_xticks(list(ticks), list(ticks.values()))
    return figure


def plot_calibration(fitted: Fitted, frame: pd.DataFrame, ax: Any = None) -> Figure:
    """Rows are binned by their predicted probability; in each bin the outcome should be about that frequent."""
    outcome, few = fitted.regression.outcome, fitted.affordable(len(frame), CALIBRATION_WORK, CALIBRATION_DRAWS)
    if not outcome.is_probability:
        raise InputError(
            f"Calibration compares probabilities with outcomes, and under family={fitted.regression.family.name!r} "
            f"{outcome.phrase()} is not a probability. Use plot_predictive_check()."
        )
    y, trials, weights = fitted.observed(frame)
    predicted = np.hstack(list(few.map(frame, lambda _, eta, __: means(few, eta).mean(axis=1))))
    figure, grid = panels(outcome.axis.size, columns=2, height=4.2 if outcome.axis.size == 1 else 2.8, ax=ax)
    size = weights * trials
    bin_count = int(np.clip(size.sum() // TRIALS_PER_BIN, FEWEST_BINS, MOST_BINS))
    for axes, title, p, hits in zip(grid, outcome.titles, predicted, weights * outcome.totals(y), strict=True):
        cuts = quantile(p, size, np.linspace(0, 1, bin_count + 1)[1:-1])
        bins = np.unique(np.searchsorted(cuts, p), return_inverse=True)[1]
        count = np.bincount(bins, size)
        mean, share = np.bincount(bins, size * p) / count, np.bincount(bins, hits) / count
        axes.axline((mean[0], mean[0]), slope=1, color=GREY, linewidth=0.8)
        lower, upper = (binom.ppf(end, np.ceil(count), mean) / np.ceil(count) for end in BAND)
        band = axes.vlines(mean, lower, upper, color=BLUE, alpha=0.35, linewidth=7)
        dots = axes.plot(mean, share, "o", color=INK, markersize=5)[0]
        axes.set(xlabel="predicted probability", ylabel="observed share")
        axes.set_title(text(title or outcome.name), fontsize="medium")
    legend(figure, {"observed": dots, "expected under the model, 90%": band}, ax=ax)
    return figure
