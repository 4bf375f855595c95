"""Tables of draws."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..errors import InputError, suggestion
from ..samplers.diagnostics import diagnose, mean_error
from .pooling import pooled_columns


def tails(prob: Any) -> tuple[float, float]:
    """The ends of the equal-tailed interval."""
    if not isinstance(prob, Real) or not 0 < float(prob) < 1:
        raise InputError(f"prob must be between 0 and 1, such as 0.95, not {prob!r}.")
    return (1 - float(prob)) / 2, (1 + float(prob)) / 2


def describe(draws: Array, index: pd.Index, prob: float, **more: Array) -> pd.DataFrame:
    """Mean, sd, interval and median of draws shaped (..., quantities), and any `more` columns."""
    flat = draws.reshape(-1, len(index)) if len(index) else np.zeros((2, 0))
    lower, upper, median = np.quantile(flat, [*tails(prob), 0.5], axis=0)
    columns = {"mean": flat.mean(axis=0), "sd": flat.std(axis=0, ddof=1), "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"median": median} | more, index)


def summarise(draws: Array, index: pd.Index, prob: float, is_pooled: bool = False) -> pd.DataFrame:
    """The same with diagnostics, for draws shaped (chains, draws, quantities). Pooled chains are of other data sets."""
    columns = pooled_columns(draws) if is_pooled else {"mcse": mean_error(draws), **vars(diagnose(draws))}
    return describe(draws, index, prob, **columns)


BY_ROW = ["mean", "sd", "lower", "upper"]
RANK_ROUNDING = 1e-9  # A rank such as 0.025 × 4,000 must not be rounded up to 101 for an error in its last digit.


def by_row(draws: Array, ends: tuple[float, ...], discrete: bool = False) -> Array:
    """From draws (categories, draws, rows) to (rows, categories, BY_ROW). Discrete ends are values that occur."""
    ordered = np.sort(np.ascontiguousarray(draws.transpose(2, 0, 1), float))  # faster than np.quantile's selection
    count = ordered.shape[-1]
    place = np.ceil(np.multiply(ends, count) - 1 - RANK_ROUNDING) if discrete else np.multiply(ends, count - 1)
    below, above = (ordered[..., side(np.maximum(place, 0)).astype(int)] for side in (np.floor, np.ceil))
    mean = ordered.mean(axis=-1)
    ordered -= mean[..., None]
    sd = np.sqrt(np.vecdot(ordered, ordered) / (count - 1))
    return np.dstack([mean, sd, below + place % 1 * (above - below)])


def contrasts(
    draws: Array, index: pd.Index, weights: Any, levels: Mapping[str, Mapping[str, float]], prob: float
) -> pd.DataFrame:
    """Weighted sums of parameters, from one dict of weights or a dict of such dicts by name.

    `levels` has the coefficients that each level of a factor stands for.
    """
    if not isinstance(weights, Mapping) or not weights:
        raise InputError("Give a weight for each level or coefficient, as in {'g[b]': 1, 'g[c]': -1}.")
    named = weights if all(isinstance(value, Mapping) for value in weights.values()) else {"contrast": weights}
    position, matrix = {key: j for j, key in enumerate(index)}, np.zeros((len(index), len(named)))
    for column, (name, contrast) in enumerate(named.items()):
        for key, weight in contrast.items():
            if not isinstance(weight, Real) or not np.isfinite(float(weight)):
                raise InputError(f"The weight of {key!r} must be a number, not {weight!r}.")
            for coefficient, share in _coefficients(key, name, position, levels).items():
                matrix[position[coefficient], column] += share * weight
    values = draws.reshape(-1, len(index)) @ matrix
    return describe(values, pd.Index(named), prob).assign(p_above_zero=(values > 0).mean(axis=0))


def _coefficients(
    key: Any, name: Any, known: Collection[Any], levels: Mapping[str, Mapping[str, float]]
) -> Mapping[Any, float]:
    """A key is a coefficient, a level such as `g[b]`, or a bare level in a contrast that has the factor's `name`."""
    if key in known:
        return {key: 1.0}
    term, *category = key if isinstance(key, tuple) else [key]
    for spelling in (term, str(term).replace("[T.", "["), f"{name}[{term}]"):
        found = {(own, *category) if category else own: share for own, share in levels.get(spelling, {}).items()}
        if found and all(own in known for own in found):
            return found
    raise InputError(f"There is no coefficient or level {key!r}. {suggestion(key, [*known, *levels])}")
