"""Residuals: how far each response lies from what the model expects of it.

A quantile residual is the chance of a response below the observed one, plus a random part of the chance of one equal
to it. Under the true distribution that is uniform, whatever the family. But a row draws the posterior towards itself,
so its quantile under the posterior predictive distribution would be too near the middle. That is undone in two ways:

- The draws are weighted by the reciprocal of the row's likelihood, which leaves the row out.
- Such weights fail where a level's effect rests on a few rows, so a model with effects uses one random draw. Given the
  data, a draw is distributed as the true parameters are, so its residuals are independent and uniform like theirs.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.formula import variables_of
from ..design.regression import Regression
from ..errors import InputError, check_choice
from .correlated import Given, conditioned
from .fitted import Fitted
from .labels import NewRows
from .moments import MOST_FOR_A_MEAN, may_lack_moments, refuse_infinite_variance, tail_weight
from .prediction import means, needed_columns

KINDS = ("quantile", "response", "pearson")
MOST_EVALUATIONS = 1e6  # rows × draws. The more rows there are, the less the draws differ, so fewer will do.
FEWEST_DRAWS = 50  # enough on so many rows, since each row's distribution is then nearly the same in every draw
SIMULATIONS = 2000  # for each row, under a family that has no distribution function


def columns_read(regression: Regression) -> list[str]:
    formula = regression.formula
    return [*needed_columns(regression, "response"), *formula.response_variables, *variables_of(formula.of_errors)]


def residuals_of(
    fitted: Fitted, kind: str, n_rows: int, rng: np.random.Generator
) -> Callable[[NewRows, np.random.Generator], pd.Series]:
    """The function that gives the residuals of any part of the model's rows. All the parts share its draws."""
    check_choice("kind", kind, KINDS)
    if kind != "quantile" and fitted.regression.formula.observed.partial:
        raise InputError(f"A censored or truncated response has no {kind} residual. Use kind='quantile'.")
    fitted = replace(fitted, regression=replace(fitted.regression, weights=None))  # A residual is of one copy.
    if kind == "quantile":
        return partial(_quantile_residuals, draws_for_quantiles(fitted, n_rows, rng))
    return lambda rows, _: _distances(conditioned(fitted, Given.NOTHING), rows, kind)


def draws_for_quantiles(fitted: Fitted, n_rows: int, rng: np.random.Generator) -> Fitted:
    if fitted.regression.groups or fitted.regression.has_dependence:
        return fitted.only(rng.integers(fitted.count, size=1))
    return fitted.affordable(n_rows, MOST_EVALUATIONS, FEWEST_DRAWS)


def _quantile_residuals(fitted: Fitted, rows: NewRows, rng: np.random.Generator) -> pd.Series:
    values = randomised(quantile_ranges(fitted, rows.frame, rng), rng)
    return pd.Series(rows.restored(values), rows.index, name="residual")


def quantile_ranges(fitted: Fitted, frame: pd.DataFrame, rng: np.random.Generator) -> Array:
    """P(Y < y) and P(Y ≤ y) for each row, shaped (2, rows). Correlated errors are taken given the earlier ones."""
    fitted = conditioned(fitted, Given.EARLIER)
    family = fitted.regression.family

    def of_piece(piece: Block, eta: Array, rng: np.random.Generator) -> Array:
        weights = _leaving_out(fitted.log_likelihood(piece, eta))
        if not family.has_cdf:
            return _simulated_range(fitted, piece, eta, weights, rng)
        chances = (cdf(piece.y, eta, fitted.aux, piece.given)[0] for cdf in (family.cdf_below, family.cdf))
        return np.array([np.sum(weights * chance, axis=0) for chance in chances])

    return np.clip(np.hstack(list(fitted.map(frame, of_piece, response=True, rng=rng))), 0, 1)


def randomised(ranges: Array, rng: np.random.Generator) -> Array:
    below, at_most = ranges
    return below + rng.random(len(below)) * (at_most - below)


def _leaving_out(log_likelihood: Array) -> Array:
    """Importance weights for the draws, by row. Each is cut at √draws times their mean, which bounds their noise."""
    weights = np.minimum(softmax(-np.nan_to_num(log_likelihood), axis=0), len(log_likelihood) ** -0.5)
    return weights / weights.sum(axis=0)


def _simulated_range(fitted: Fitted, piece: Block, eta: Array, weights: Array, rng: np.random.Generator) -> Array:
    """The range of ranks among simulated responses. The observed one counts too, so that the rank is uniform."""
    rounds = math.ceil(SIMULATIONS / fitted.count)
    shares: Any = 0
    for _ in range(rounds):
        simulated = fitted.regression.family.random(rng, eta, fitted.aux, piece.given)[0]
        shares += np.sum(weights * [simulated < piece.y, simulated <= piece.y], axis=1) / rounds
    count = rounds * fitted.count
    return (count * shares + [[0], [1]]) / (count + 1)


def _distances(fitted: Fitted, rows: NewRows, kind: str) -> pd.Series:
    """The response less its posterior mean: for one trial, or in standard deviations of the response."""
    family, outcome = fitted.regression.family, fitted.regression.outcome

    def of_piece(piece: Block, eta: Array, _: object) -> Array:
        expected = means(fitted, eta)
        centre = expected.mean(axis=1)
        if may_lack_moments(fitted.regression):
            centre = _mean_or_median(centre, expected)
        distance = outcome.totals(piece.y) / piece.trials - centre
        if kind == "response":
            return distance
        variances = outcome.arranged(family.outcome_variance(eta, fitted.aux, piece.given))
        refuse_infinite_variance(family, np.isinf(variances).any(axis=0), "Pearson residual", "Use kind='quantile'.")
        variance = variances.mean(axis=1)
        if not outcome.is_probability:
            variance = _mean_or_median(variance, variances)
        return np.divide(piece.trials * distance, np.sqrt(variance), out=np.zeros_like(distance), where=distance != 0)

    values = np.hstack(list(fitted.map(rows.frame, of_piece, response=True)))
    return rows.table(values.T[..., None], ["residual"], outcome.axis)["residual"]


def _mean_or_median(mean: Array, draws: Array) -> Array:
    """A residual needs only an estimate, so the posterior median serves where there is no posterior mean."""
    missing = tail_weight(draws, axis=1) > MOST_FOR_A_MEAN
    return np.where(missing, np.median(draws, axis=1), mean) if missing.any() else mean
