"""The door for the functions that take arrays."""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError, rows_named


def numbers(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{name} must be a vector or a matrix with some rows, and has shape {array.shape}.")
    if (bad := ~np.isfinite(array).reshape(len(array), -1).all(axis=1)).any():
        raise InputError(f"{name} is missing or infinite in {rows_named(np.flatnonzero(bad))}.")
    return array


def checked_arrays(X: Any, y: Any, weights: Any) -> tuple[Array, Array, Array]:
    """A matrix, a response and frequency weights."""
    X = numbers(X, "X")
    y = np.zeros(len(X)) if y is None else numbers(y, "y")
    weights = np.ones(len(X)) if weights is None else numbers(weights, "weights")
    for name, vector in (("y", y), ("weights", weights)):
        if vector.shape != (len(X),):
            raise InputError(f"{name} must have one value for each of {len(X):,} rows, not shape {vector.shape}.")
    if np.any((weights < 0) | (weights % 1 != 0)) or not weights.any():
        raise InputError("The weights are frequencies: whole numbers, 0 or more, and not all 0.")
    return X.reshape(len(X), -1), y, weights
