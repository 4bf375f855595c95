"""Predictions: the linear predictor, the mean, or a new response."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import psutil
import xarray as xr
from scipy.special import logsumexp

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.build import Regression
from ..errors import InputError, check_choice, rows_named, warn
from .fitted import Fitted
from .labels import NewRows
from .summary import BY_ROW, by_row, tails


def needed_columns(regression: Regression, kind: str) -> list[str]:
    check_choice("kind", kind, ("linear", "mean", "response"))
    return [*regression.predictors, *([regression.trials] if regression.trials and kind == "response" else [])]


def natural_order(regression: Regression) -> list[int]:
    """The code of each class."""
    return [regression.response.coded.index(level) for level in regression.response.classes]


def categories(regression: Regression, kind: str) -> list[Any] | None:
    if regression.categories is None or kind == "linear":
        return regression.categories
    return list(regression.response.classes)


def means(fitted: Fitted, eta: Array) -> Array:
    """Shaped (categories, draws, rows), with softmax's classes in their natural order."""
    mean = fitted.regression.family.mean(eta, fitted.aux)
    return mean if fitted.regression.categories is None else mean[natural_order(fitted.regression)]


def _predicted(
    fitted: Fitted, frame: pd.DataFrame, kind: str, rng: Any, reduce: Callable[[Array], Array]
) -> list[Array]:
    """`reduce` of each piece's draws (categories, draws, rows). A softmax response is its class's code."""
    family = fitted.regression.family

    def of_piece(piece: Block, eta: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        outside = np.zeros(len(piece), bool)
        if kind == "linear":
            return reduce(eta), outside
        if family.bounded and (outside := ~family.in_range(eta).all(axis=(0, 1))).any():
            eta = np.where(outside, 1 if np.isfinite(family.bounds[0]) else -1, eta)  # a stand-in, blanked below
        values = means(fitted, eta) if kind == "mean" else family.random(rng, eta, fitted.aux, piece.trials)
        return reduce(np.where(outside, np.nan, values) if outside.any() else values), outside

    parts, outside = zip(*fitted.map(frame, of_piece, rng=rng), strict=True)
    if len(rows := frame.index[np.concatenate(outside)]):
        warn(
            f"In {rows_named(rows)} some draws of the mean are outside the range of {family}, so the prediction "
            "is missing. Use kind='linear', or a link that covers the range."
        )
    return list(parts)


def predict(fitted: Fitted, rows: NewRows, kind: str, prob: float, rng: np.random.Generator) -> pd.DataFrame:
    regression, ends = fitted.regression, tails(prob)

    def describe(values: Array) -> Array:
        if kind == "response" and regression.categories is not None:
            values = values == np.array(natural_order(regression))[:, None, None]
        return by_row(values, ends, discrete=kind == "response" and regression.family.discrete)

    table = np.concatenate(_predicted(fitted, rows.frame, kind, rng, describe))
    return rows.table(table, BY_ROW, categories(regression, kind))


def check_fits_in_memory(rows: float, draws: int) -> None:
    if (needed := 2 * 8 * rows * draws) > 1e8 and needed > psutil.virtual_memory().available:
        raise InputError(
            f"{draws:,} draws for each of {rows:,.0f} rows need {needed / 1e9:,.1f} GB of memory. Use fewer rows, or "
            "predict() and loo(), which work a piece at a time."
        )


def raw_draws(fitted: Fitted, frame: pd.DataFrame, kind: str, rng: np.random.Generator) -> Array:
    check_fits_in_memory(len(frame) * len(fitted.beta), fitted.count)
    return np.concatenate(_predicted(fitted, frame, kind, rng, lambda values: values), axis=-1)


def predict_draws(fitted: Fitted, rows: NewRows, kind: str, rng: np.random.Generator) -> xr.DataArray:
    regression, values = fitted.regression, raw_draws(fitted, rows.frame, kind, rng)
    if kind == "response" and regression.categories is not None:
        labels = pd.Index(regression.response.coded).to_numpy()
        return rows.draws(labels[values], fitted.chains, None, kind)
    return rows.draws(values, fitted.chains, categories(regression, kind), kind)


def predict_proba(fitted: Fitted, rows: NewRows) -> pd.DataFrame:
    regression = fitted.regression
    if not regression.response.classes:
        raise InputError(f"family={regression.family.name!r} has no classes. Use predict().")
    mean = np.concatenate(_predicted(fitted, rows.frame, "mean", None, lambda values: values.mean(axis=1).T))
    if regression.categories is None:
        mean = np.hstack([1 - mean, mean])[:, natural_order(regression)]
    return pd.DataFrame(rows.restored(mean), rows.index, list(regression.response.classes))


def log_predictive_density(fitted: Fitted, rows: NewRows) -> pd.Series:
    parts = fitted.map(rows.frame, lambda piece, eta, _: logsumexp(fitted.log_likelihood(piece, eta), axis=0), True)
    values = np.concatenate(list(parts)) - np.log(fitted.count)
    return pd.Series(rows.restored(values), rows.index, name="log_predictive_density")
