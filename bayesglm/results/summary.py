"""Tables of draws."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import InputError
from ..samplers.diagnostics import diagnose, mean_error


def tails(prob: Any) -> tuple[float, float]:
    """The ends of the equal-tailed interval."""
    if not isinstance(prob, Real) or not 0 < float(prob) < 1:
        raise InputError(f"prob must be between 0 and 1, such as 0.95, not {prob!r}.")
    return (1 - float(prob)) / 2, (1 + float(prob)) / 2


def describe(draws: Array, index: pd.Index, prob: float) -> pd.DataFrame:
    """Mean, sd, interval and median of draws shaped (..., quantities)."""
    flat = draws.reshape(-1, len(index))
    lower, upper, median = np.quantile(flat, [*tails(prob), 0.5], axis=0)
    columns = {"mean": flat.mean(axis=0), "sd": flat.std(axis=0, ddof=1), "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"median": median}, index)


def summarise(draws: Array, index: pd.Index, prob: float) -> pd.DataFrame:
    """The same with diagnostics, for draws shaped (chains, draws, quantities)."""
    return describe(draws, index, prob).assign(mcse=mean_error(draws), **vars(diagnose(draws)))
