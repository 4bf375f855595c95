"""From parameters named as in `summary()` to a point of the model."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..errors import InputError, listing, suggestion
from ..terms.layout import Layout

MATCHED = 1e-6  # the relative error within which a parameter counts as having its value
DERIVED = "**"  # marks a row that only restates another, as rho**30 does


def keys_of(index: pd.Index) -> list[Any]:
    """A summary's rows as users type them. Under softmax, one that has no category is its name alone."""
    return [key[0] if isinstance(key, tuple) and key[1] == "" else key for key in index]


def read_truth(truth: Any, layout: Layout, allowed: pd.Index) -> Array:
    """A value for each of the layout's rows, or NaN if it follows from the others. `allowed` may have more rows."""
    keys = keys_of(layout.index)
    if not isinstance(truth, Mapping | pd.Series):
        raise InputError(f"truth is a dict with a value for each parameter: {listing(keys, 12)}.")
    given = dict(zip(keys_of(pd.Index(list(truth.keys()), tupleize_cols=False)), dict(truth).values(), strict=True))
    for key, value in given.items():
        if key not in keys_of(allowed):
            raise InputError(f"truth has {key!r}, which is no parameter of the model. {suggestion(key, keys)}")
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise InputError(f"In truth, {key!r} must be a number, not {value!r}.")
    is_derived = [j >= layout.common.n_reported and DERIVED in str(key) for j, key in enumerate(keys)]
    if lacking := [key for key, derived in zip(keys, is_derived, strict=True) if key not in given and not derived]:
        raise InputError(f"truth lacks {listing(lacking, 12)}. It needs a value for each row of summary().")
    return np.array([np.nan if derived else given[key] for key, derived in zip(keys, is_derived, strict=True)], float)


def leading_coordinates(layout: Layout, values: Array, start: Array) -> Array:
    """The scaled coefficients and θ at which the summary has these values. θ is solved for, from a start."""
    from scipy.optimize import least_squares

    common = layout.common
    beta, wanted = np.split(values, [common.n_reported])
    scaled = common.scaled(beta.reshape(-1, common.shape[0]).T)
    if not len(start):
        return scaled

    def summary_at(theta: Array) -> Array:
        point = np.concatenate([scaled, theta, np.zeros(layout.n_effects)])
        return layout.summarised(point[None, None])[0, 0, common.n_reported :]

    sizes = np.where(wanted == 0, np.abs(summary_at(start)), np.abs(wanted))
    sizes[~(sizes > MATCHED * sizes.max(initial=0, where=sizes > 0))] = 1

    def errors(theta: Array) -> Array:
        return np.where(np.isnan(wanted), 0, np.arcsinh(summary_at(theta) / sizes) - np.arcsinh(wanted / sizes))

    tight = MATCHED**2
    found = least_squares(errors, start, xtol=tight, ftol=tight, gtol=None)
    if np.abs(found.fun).max() > MATCHED:
        worst = int(np.abs(found.fun).argmax())
        raise InputError(
            f"In truth, {keys_of(layout.index)[common.n_reported + worst]!r} cannot be {wanted[worst]:g}. An sd or a "
            "shape is positive, correlations lie within ±1 and must agree with each other, and cutpoints rise."
        )
    return np.append(scaled, found.x)
