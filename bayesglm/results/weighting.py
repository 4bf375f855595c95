"""How much each row counts. A row stands for its weight in copies, and each copy for its trials."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.build import Regression, counts


def frequencies(regression: Regression, frame: pd.DataFrame) -> Array:
    """The copies of each row; one if the frame has no weights."""
    return counts(frame, regression.weights, "weights") if regression.weights in frame else np.ones(len(frame))


def cases(regression: Regression, frame: pd.DataFrame) -> Array:
    """Weight times trials, which is what a row counts for wherever rows are averaged."""
    trials = counts(frame, regression.trials, "trials") if regression.trials in frame else 1
    return frequencies(regression, frame) * trials


def uncounted(regression: Regression) -> Regression:
    """The regression for rows that are made up. Weights or trials that are also predictors may then be any number."""
    return replace(regression, weights=None, trials=None)


def reweighted(regression: Regression, frame: pd.DataFrame, weights: Array) -> tuple[Regression, pd.DataFrame]:
    """The old weights may be a predictor too, so the new ones go under a name that is longer than any column's."""
    name = max(frame.columns, key=len) + " (weight)"
    return replace(regression, weights=name), frame.assign(**{name: weights})


def quantile(x: Array, weights: Array, q: Any) -> Any:
    """Weighted quantiles, which are values that occur."""
    return np.quantile(x, q, weights=weights, method="inverted_cdf")
