"""How much each row counts. A row stands for its weight in copies, and each copy for its trials."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.regression import Regression
from ..design.weighting import Weighting
from ..errors import InputError


def frequencies(regression: Regression, frame: pd.DataFrame) -> Array:
    """The copies of each row; one unless the frame has frequency weights."""
    return np.ones(len(frame)) if regression.weighting.sampling else regression.weights_in(frame)


def cases(regression: Regression, frame: pd.DataFrame) -> Array:
    """Weight times trials, which is what a row counts for wherever rows are averaged."""
    return regression.weights_in(frame) * regression.trials_in(frame)


def refuse_if_adjusted(regression: Regression, what: str) -> None:
    if regression.weighting.adjusted:
        raise InputError(
            f"{what} needs a likelihood and its posterior, and {regression.weighting.adjuster} give neither. Use "
            "residuals(), predictive_check(), or log_predictive_density() on other rows."
        )


def uncounted(regression: Regression) -> Regression:
    """The regression for rows that are made up. Weights or trials that are also predictors may then be any number."""
    return replace(regression, weights=None, trials=None, weighting=Weighting())


def reweighted(regression: Regression, frame: pd.DataFrame, weights: Array) -> tuple[Regression, pd.DataFrame]:
    """The old weights may be a predictor too, so the new ones go under a name that is longer than any column's."""
    name = max(frame.columns, key=len) + " (weight)"
    column = pd.Series(weights, frame.index, name=name)  # With over 100 columns, `assign` would warn of its speed.
    return replace(regression, weights=name), pd.concat([frame, column], axis=1)


def quantile(x: Array, weights: Array, q: Any) -> Any:
    """Weighted quantiles, which are values that occur."""
    return np.quantile(x, q, weights=weights, method="inverted_cdf")
