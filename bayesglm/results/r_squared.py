"""Bayesian R²."""

from functools import reduce

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block, add
from .fitted import Fitted
from .moments import refuse_infinite_variance
from .summary import describe


def r_squared(fitted: Fitted, frame: pd.DataFrame, prob: float) -> pd.Series:
    """For each draw, the variance of the means over that plus the mean variance (Gelman et al. 2019).

    It is of single trials, so a table of counts gives what its cases give one to a row.
    """
    family = fitted.regression.family
    # Means are measured from the first row's, so that their squares keep their digits.
    first_row = fitted.regression.block(frame.iloc[:1])
    origin = family.mean(fitted.predictor(first_row), fitted.aux)

    def sums(piece: Block, eta: Array, _: object) -> tuple[Array, ...]:
        mean, w = family.mean(eta, fitted.aux), piece.weights * piece.trials
        noise = family.outcome_variance(eta, fitted.aux, 1 if family.has_trials else piece.given) @ w
        return w.sum(), (mean - origin) @ w, (mean - origin) ** 2 @ w, noise

    count, first, second, noise = reduce(add, fitted.map(frame, sums))
    noise = noise.sum(axis=0) / count
    refuse_infinite_variance(family, np.isinf(noise), "R²", "To compare models, use loo().")
    signal = np.sum(second - first**2 / count, axis=0) / max(count - 1, 1)
    shares = (signal / (signal + noise))[~np.isinf(noise)]
    return describe(shares, pd.Index(["r2"]), prob).iloc[0]
