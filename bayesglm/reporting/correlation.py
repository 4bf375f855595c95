"""The fitted correlation: against the gap for an autoregression or a Gaussian process, and as a table of visits."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..compute.arrays import Array
from ..design.matern import Matern, correlation
from ..errors import InputError
from ..results.summary import tails
from ..terms.autoregression import Autoregression, carried, is_odd
from ..terms.errors import SerialErrors
from ..terms.layout import Layout
from ..terms.series import SeriesTerm
from ..terms.surface import SurfaceTerm
from ..terms.unstructured import UnstructuredErrors
from .style import BLUE, GREY, panels, text

POINTS, FEWEST_STEPS = 100, 5
FADED = 0.03  # A curve is drawn until its median is this small.
LENGTHS = 3.1  # at which a Matérn correlation has so faded
MOST_NUMBERED = 10  # visits, whose correlations can be written in their cells

type Panel = Callable[[Axes, float], None]


def panels_of(layout: Layout, posterior: xr.Dataset) -> Iterator[tuple[str, Panel]]:
    errors = layout.errors
    if isinstance(errors, UnstructuredErrors):
        yield "errors", partial(_visits, errors, posterior)
    if isinstance(errors, SerialErrors):
        (rho,), schedule = errors.values(np.concatenate(errors.read_theta(posterior))), errors.schedule
        yield "errors", partial(_gaps, rho, errors.step, schedule.step, schedule.alternates, schedule.call.time.label)
    for term in layout.penalised:
        if isinstance(term, SeriesTerm) and isinstance(term.process, Autoregression):
            rho, spacing = term.values(np.concatenate(term.read_theta(posterior)))[1], term.series.spacing
            yield (
                term.name,
                partial(_gaps, rho, term.step, spacing.step, spacing.alternates, term.series.call.time.label),
            )
        if isinstance(term, SurfaceTerm) and isinstance(term.smooth.basis, Matern):
            yield term.name, partial(_distances, term.values(np.concatenate(term.read_theta(posterior)))[1])


def plot_correlation(layout: Layout, posterior: xr.Dataset, prob: float, ax: Any = None) -> Figure:
    if not (each := list(panels_of(layout, posterior))):
        raise InputError("The model has no correlation to draw: errors=, or ar1() or gp() in its formula.")
    figure, grid = panels(len(each), columns=2, height=3.4, ax=ax)
    for axes, (name, draw) in zip(grid, each, strict=True):
        draw(axes, prob)
        axes.set_title(text(name), fontsize="medium")
    return figure


def _gaps(rho: Array, step: float, typical: float, alternates: bool, label: str, axes: Axes, prob: float) -> None:
    reach = max(step * np.log(FADED) / np.log(np.median(np.abs(rho))), FEWEST_STEPS * typical)
    gaps = np.linspace(0, reach, POINTS)
    gaps = np.unique(np.round(gaps)) if alternates else gaps
    _curve(axes, gaps, carried(np, rho, gaps / step, is_odd(0, gaps))[0], prob)
    axes.set_xlabel(text(f"gap in {label}"))


def _distances(lengths: Array, axes: Axes, prob: float) -> None:
    distances = np.linspace(0, LENGTHS * np.median(lengths), POINTS)
    _curve(axes, distances, correlation(distances, lengths), prob)
    axes.set_xlabel("distance")


def _curve(axes: Axes, x: Array, draws: Array, prob: float) -> None:
    lower, upper, median = np.quantile(draws, [*tails(prob), 0.5], axis=0)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.fill_between(x, lower, upper, color=BLUE, alpha=0.3, linewidth=0)
    axes.plot(x, median, color=BLUE)
    axes.set_ylabel(f"correlation, {prob:.0%}")


def _visits(errors: UnstructuredErrors, posterior: xr.Dataset, axes: Axes, prob: float) -> None:
    """Each cell has the median and its interval. The diagonal has each visit's sigma."""
    covariances, visits = errors.matrices(np.concatenate(errors.read(posterior)[1])), errors.schedule.visits
    sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    lower, upper, median = np.quantile(covariances / (sds[:, None] * sds[..., None]), [*tails(prob), 0.5], axis=0)
    is_shown = np.tri(len(visits), k=-1, dtype=bool)
    image = axes.imshow(np.where(is_shown, median, np.nan), cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for i, j in np.argwhere(np.tri(len(visits))) if len(visits) <= MOST_NUMBERED else ():
        interval = f"\n{lower[i, j]:.2f} to {upper[i, j]:.2f}" * (len(visits) <= MOST_NUMBERED / 2)
        words = f"sigma {np.median(sds[:, i]):.3g}" if i == j else f"{median[i, j]:.2f}{interval}"
        colour = "white" if i != j and abs(median[i, j]) > 0.6 else "black"
        axes.text(j, i, words, ha="center", va="center", color=colour, fontsize="small")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(range(len(visits)), list(map(text, visits)))
        axis.set_label_text(text(errors.schedule.call.time.label))
    axes.figure.colorbar(image, ax=axes, label="correlation")
