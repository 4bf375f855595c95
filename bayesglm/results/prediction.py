"""Predictions: the linear predictor, the mean, or a new response."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.limits import check_memory
from ..compute.partitions import schema
from ..compute.record import Record
from ..design.axis import Axis
from ..design.formula import variables_of
from ..design.frames import column_names
from ..design.outcome import Classes
from ..design.regression import Regression
from ..errors import InputError, check_choice, rows_named, warn
from ..families.lifetime import KINDS as LIFETIME_KINDS
from ..families.lifetime import Lifetime
from ..families.one_parameter import OneParameter
from ..families.proportional_hazards import last_time_of
from . import moments
from .correlated import Given, conditioned
from .fitted import Fitted
from .labels import NewRows
from .smooths import warn_outside_smooths
from .strata import refuse_eventless_strata
from .summary import BY_ROW, by_row, tails
from .weighting import uncounted

MOST_SURVIVING = {"median": 0.5, "mean": 0.01}  # at the last observed time, for each to be known from the data
EXTRAPOLATION_DRAWS = 40  # The most extreme of these is near the end of a 95% interval.
TABLE_COPIES = 3  # that are held at once: its pieces, the whole, and its index


def needed_columns(regression: Regression, kind: str) -> list[str]:
    check_choice("kind", kind, ("linear", "mean", "response", "score", *LIFETIME_KINDS))
    if kind != "response":
        return list(regression.predictors)
    precisions = regression.weighting.columns if regression.weighting.sets_precision else []
    return [*regression.predictors, *regression.trial_columns, *precisions]


def columns_of_errors(fitted: Fitted, new: Any, holds_rows: bool) -> list[str]:
    """Those that place new responses in their series. Rows that lack them start series of their own."""
    names = variables_of(fitted.regression.formula.of_errors)
    present = [name for name in names if new is None or name in column_names(schema(new))]
    if names and len(present) == len(names) and not holds_rows:
        warn("The fit was saved without its rows, so their residuals cannot inform these responses, as of new series.")
    return present


def warn_of_extrapolation(fitted: Fitted, frame: pd.DataFrame) -> None:
    """A mean, a median or a new time may lie beyond the last time of which a baseline hazard knows anything."""
    family, last = fitted.regression.family, last_time_of(fitted.regression.family)
    kind = family.kind if isinstance(family, Lifetime) else "parameter" if isinstance(family, OneParameter) else "mean"
    if np.isinf(last) or kind not in MOST_SURVIVING or not len(frame):
        return
    few = replace(fitted, regression=uncounted(fitted.regression)).thinned(EXTRAPOLATION_DRAWS)

    def surviving(_: Block, eta: Array, __: object) -> Array:
        distribution, *arguments = family.unwrapped(eta, few.aux)
        return 1 - distribution.cdf(np.array([last]), *arguments)[0].min(axis=0)

    parts = few.map(frame, surviving)
    if (beyond := np.concatenate(list(parts)) > MOST_SURVIVING[kind]).any():
        warn(
            f"In {rows_named(frame.index[beyond])} the {kind} time depends on what happens after the last observed "
            f"time, {last:g}, where the hazard is only assumed to stay as it was. Use kind='survival' or 'rmst'."
        )


def means(fitted: Fitted, eta: Array) -> Array:
    """The mean of the outcome, shaped (the outcome's axis, draws, rows)."""
    regression = fitted.regression
    return regression.outcome.arranged(regression.family.mean(eta, fitted.aux))


def _responses(fitted: Fitted, piece: Block, eta: Array, rng: np.random.Generator) -> Array:
    """A new time to an event comes after the first entry."""
    family, first_entry = fitted.regression.family, fitted.regression.first_entry
    if not first_entry:
        return family.random(rng, eta, fitted.aux, piece.given)
    record = Record.exact(piece.y) if piece.record is None else piece.given
    return family.random_as_recorded(rng, eta, fitted.aux, record._replace(least=np.full(len(piece), first_entry)))


def _predicted(
    fitted: Fitted, frame: pd.DataFrame, kind: str, rng: Any, reduce: Callable[[Array], Array]
) -> list[Array]:
    """Apply `reduce` to each piece's draws, shaped (axis, draws, rows). A response that is a class is its code."""
    family = fitted.regression.family
    # Weights and trials that are also predictors need be counts only where they are used as counts.
    regression = replace(fitted.regression, weights=None) if kind == "response" else uncounted(fitted.regression)
    unweighted = replace(fitted, regression=regression)

    def of_piece(piece: Block, eta: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        outside = np.zeros(len(piece), bool)
        if kind == "linear":
            return reduce(fitted.linear(eta)), outside
        if family.bounded and (outside := ~family.in_range(eta).all(axis=(0, 1))).any():
            eta = np.where(outside, 1 if np.isfinite(family.bounds[0]) else -1, eta)  # a stand-in, blanked below
        values = _responses(fitted, piece, eta, rng) if kind == "response" else means(fitted, eta)
        return reduce(np.where(outside, np.nan, values) if outside.any() else values), outside

    parts, outside = zip(*unweighted.map(frame, of_piece, rng=rng), strict=True)
    if len(rows := frame.index[np.concatenate(outside)]):
        warn(
            f"In {rows_named(rows)} some draws of the mean are outside the range of {family}, so the prediction "
            "is missing. Use kind='linear', or a link that covers the range."
        )
    return list(parts)


def predict(fitted: Fitted, rows: NewRows, kind: str, prob: float, rng: np.random.Generator) -> pd.DataFrame:
    """The mean, sd and interval of each row's prediction. Responses are summarised by class, as their means are."""
    regression, ends = fitted.regression, (*tails(prob), *moments.CENTRAL)
    cells = len(rows.index) * _axis_of(regression, kind).size * len(BY_ROW)
    check_memory(TABLE_COPIES * 8 * cells, "This table", "Give fewer rows or times=, or a Dask frame.")
    warn_outside_smooths(fitted.regression, rows.frame)
    if kind != "linear":
        refuse_eventless_strata(fitted.regression, rows.frame)
        warn_of_extrapolation(fitted, rows.frame)

    def describe(values: Array) -> Array:
        if kind == "response":
            return by_row(regression.outcome.totals(values[0]), ends, discrete=regression.family.discrete)
        return by_row(values, ends, discrete=False)

    of_each_row = conditioned(fitted, Given.TRAINING) if kind == "response" else fitted
    table = np.concatenate(_predicted(of_each_row, rows.frame, kind, rng, describe))
    return rows.table(moments.of_predictions(fitted, rows.frame, kind, table), BY_ROW, _axis_of(regression, kind))


def _axis_of(regression: Regression, kind: str) -> Axis:
    return regression.axis if kind == "linear" else regression.outcome.axis


def check_fits_in_memory(rows: float, draws: int) -> None:
    needed = 2 * 8 * rows * draws  # The pieces and the whole are held at once, in eight-byte floats.
    remedy = "Use fewer rows, or predict() and loo(), which work a piece at a time."
    check_memory(needed, f"{draws:,} draws for each of {rows:,.0f} rows", remedy)


def raw_draws(fitted: Fitted, frame: pd.DataFrame, kind: str, rng: np.random.Generator) -> Array:
    check_fits_in_memory(len(frame) * max(len(fitted.beta), fitted.regression.outcome.axis.size), fitted.count)
    fitted = conditioned(fitted, Given.SIMULATED) if kind == "response" else fitted
    return np.concatenate(_predicted(fitted, frame, kind, rng, lambda values: values), axis=-1)


def predict_draws(fitted: Fitted, rows: NewRows, kind: str, rng: np.random.Generator) -> xr.DataArray:
    warn_outside_smooths(fitted.regression, rows.frame)
    if kind != "linear":
        refuse_eventless_strata(fitted.regression, rows.frame)
        warn_of_extrapolation(fitted, rows.frame)
    regression, values = fitted.regression, raw_draws(fitted, rows.frame, kind, rng)
    if kind == "response":  # A draw is one response, even where the mean has a value for each class.
        return rows.draws(regression.outcome.shown(values), fitted.chains, Axis(), kind)
    return rows.draws(values, fitted.chains, _axis_of(regression, kind), kind)


def predict_proba(fitted: Fitted, rows: NewRows) -> pd.DataFrame:
    """The posterior mean of each class's probability."""
    outcome = fitted.regression.outcome
    if not isinstance(outcome, Classes):
        raise InputError(f"family={fitted.regression.family.name!r} has no classes. Use predict().")
    pieces = _predicted(fitted, rows.frame, "mean", None, lambda values: values.mean(axis=1))
    probabilities = outcome.probabilities(np.hstack(pieces))
    return pd.DataFrame(rows.restored(probabilities.T), rows.index, list(outcome.classes))


def log_densities(fitted: Fitted, frame: pd.DataFrame) -> Array:
    """The log of each row's posterior predictive density."""
    fitted = conditioned(fitted, Given.OTHERS)
    parts = fitted.map(frame, lambda piece, eta, _: logsumexp(fitted.log_likelihood(piece, eta), axis=0), response=True)
    return np.concatenate(list(parts)) - np.log(fitted.count)


def log_predictive_density(fitted: Fitted, rows: NewRows) -> pd.Series:
    return pd.Series(rows.restored(log_densities(fitted, rows.frame)), rows.index, name="log_predictive_density")
