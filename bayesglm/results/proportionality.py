"""Whether an effect changes with time: Grambsch and Therneau's (1994) score test, as R's `cox.zph` makes it.

Each column x is tried as x × g(t), where g is one less the Kaplan-Meier curve. The score compares who had the events
with who the model expected to, in each of many short periods. A period's total is taken as given, as in Cox's model,
and the model's own columns are allowed for, so the test is of the change alone. It suits any family of times.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2, norm

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.formula import term_label
from .fitted import Fitted
from .summary import tails
from .survival import FollowUp, in_each_period
from .weighting import quantile

TREND = "correlation of event time with "
JOINT = "change with time in "  # a term of several columns. It is a chi-squared, so only a small p is a misfit.
PERIODS = 60
DRAWS = 20  # whose expected events are averaged
ALIASED = 1e-9  # the share of a column's information below which the model's own terms account for its change


@dataclass(frozen=True)
class _Score:
    value: Array
    variance: Array
    is_testable: Array
    events: float


def proportionality(fitted: Fitted, frame: pd.DataFrame, prob: float) -> pd.DataFrame:
    """Rows for `predictive_check`: one for each column, and one for each term that has several."""
    regression = fitted.regression
    columns, reshaping = (
        regression.linear_predictors[0].columns,
        {*regression.formula.strata, *regression.formula.varying},
    )
    score = _score(fitted, frame, np.array([column.term in reshaping for column in columns]))
    rows: dict[str, Any] = {}
    for term in dict.fromkeys(column.term for column in columns):
        own = [j for j, column in enumerate(columns) if column.term == term and score.is_testable[j]]
        for j in own:
            z, sd = score.value[j] / np.sqrt(score.variance[j, j]), score.events**-0.5
            rows[TREND + regression.terms[j]] = sd * z, 0, *(sd * norm.ppf(tails(prob))), norm.sf(z)
        if len(own) > 1:
            variance = score.variance[np.ix_(own, own)]
            statistic, df = score.value[own] @ np.linalg.pinv(variance, hermitian=True) @ score.value[own], len(own)
            rows[JOINT + term_label(term)] = statistic, df, 0, chi2.ppf(prob, df), chi2.sf(statistic, df)
    return pd.DataFrame.from_dict(rows, "index", float, ["observed", "mean", "lower", "upper", "p"])


def _score(fitted: Fitted, frame: pd.DataFrame, changes_already: Array) -> _Score:
    regression, few = fitted.regression, fitted.thinned(DRAWS)
    block = regression.block(frame)
    rows, X = FollowUp.of(block, regression.family), block.X[:, block.spans[0]]
    times, weights = rows.exit[rows.event], rows.weights[rows.event]
    edges = np.unique([rows.entry.min(), *quantile(times, weights, np.arange(1, PERIODS + 1) / PERIODS)])
    periods = np.searchsorted(edges, times) - 1
    steps, heights = rows.kaplan_meier()
    counts = np.bincount(periods, weights)
    g = np.bincount(periods, weights * (1 - heights[np.searchsorted(steps, times) - 1])) / counts
    g -= np.average(g, weights=counts)

    def of_piece(piece: Block, eta: Array, _: object) -> Array:
        return in_each_period(few, piece, eta, edges).mean(axis=1) * piece.weights

    expected = np.maximum(np.hstack(list(few.map(frame, of_piece, response=True))), 0)
    sds = X.std(axis=0)
    X = (X - X.mean(axis=0)) / np.where(sds > 0, sds, 1)
    residuals, information = np.zeros((2, X.shape[1])), np.zeros((3, X.shape[1], X.shape[1]))
    strata = (
        pd.DataFrame(X[:, _of_strata(fitted)])
        .groupby(list(range(_of_strata(fitted).sum())) or np.zeros(len(X)))
        .indices
    )
    period_of_row = np.zeros(len(X), int)
    period_of_row[rows.event] = periods
    for own in strata.values():  # Each stratum has its own totals.
        had, x = rows.weights[own] * rows.event[own], X[own]
        seen, totals = np.bincount(period_of_row[own], had, len(g)), expected[:, own].sum(axis=1)
        shares = expected[:, own] / np.where(totals > 0, totals, 1)[:, None]
        means = shares @ x
        for power in range(3):
            by_period = seen * g**power
            information[power] += (x.T * (by_period @ shares)) @ x - (means.T * by_period) @ means
            residuals[power : power + 1] += (had * g[period_of_row[own]] ** power) @ x - by_period @ means

    whole, total = np.block([[information[0], information[1]], [information[1], information[2]]]), residuals.ravel()
    in_model = np.append(np.ones(X.shape[1], bool), changes_already)
    tried = np.arange(X.shape[1], 2 * X.shape[1])
    slopes = whole[np.ix_(tried, in_model)] @ np.linalg.pinv(whole[np.ix_(in_model, in_model)], ALIASED, hermitian=True)
    variance = information[2] - slopes @ whole[np.ix_(in_model, tried)]
    # Under sampling weights an event counts for a typical event's weight.
    unit = weights @ weights / weights.sum() if regression.weighting.sampling else 1
    is_testable = np.diag(variance) > ALIASED * weights.sum()
    return _Score(total[tried] - slopes @ total[in_model], unit * variance, is_testable, weights.sum() / unit)


def _of_strata(fitted: Fitted) -> Array:
    regression = fitted.regression
    return np.array([column.term in regression.formula.strata for column in regression.linear_predictors[0].columns])
