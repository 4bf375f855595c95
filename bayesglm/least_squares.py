"""Least squares on plain arrays.

A vector X is one predictor. With `intercept=True` a column of ones goes first.
"""

from typing import Any

import numpy as np

from .classical.gram_schmidt import GramSchmidt, gram_schmidt
from .classical.inputs import checked_arrays
from .classical.mle import MLE
from .compute.arrays import Array
from .errors import InputError
from .model import Model

__all__ = ["GramSchmidt", "gram_schmidt", "hat_matrix", "leverage", "ols", "project", "simple_regression"]


def simple_regression(x: Any, y: Any, *, intercept: bool = True) -> tuple[float, float]:
    """The intercept and slope for one predictor: slope = ⟨x − x̄, y⟩/⟨x − x̄, x − x̄⟩, or ⟨x, y⟩/⟨x, x⟩."""
    X, y, _ = checked_arrays(x, y, None)
    if X.shape[1] != 1:
        raise InputError(f"x has {X.shape[1]} columns. For more than one predictor, use ols.")
    if not (np.ptp(X) if intercept else X.any()):
        raise InputError("x is constant, so it has no slope.")
    x_mean, y_mean = (X.mean(), y.mean()) if intercept else (0.0, 0.0)
    z = X[:, 0] - x_mean
    slope = z @ (y - y_mean) / (z @ z)
    return float(y_mean - slope * x_mean), float(slope)


def ols(X: Any, y: Any, *, intercept: bool = True, weights: Any = None) -> MLE:
    """b = (XᵀX)⁻¹Xᵀy, by QR, with its residuals, leverages, Cook's distances and inflation factors.

    The `weights` are frequencies.
    """
    X, y, weights = checked_arrays(X, y, weights)
    return Model.from_arrays(X, y, intercept=intercept, weights=weights, weight_kind="frequency").mle()


def leverage(X: Any, *, intercept: bool = True) -> Array:
    """The diagonal of the hat matrix, without forming it."""
    return ols(X, None, intercept=intercept).leverage.to_numpy()


def project(X: Any, y: Any, *, intercept: bool = True) -> Array:
    """ŷ = Hy, without forming H."""
    return np.asarray(ols(X, y, intercept=intercept).fitted)


def hat_matrix(X: Any, *, intercept: bool = True) -> Array:
    """H = X(XᵀX)⁻¹Xᵀ."""
    return ols(X, None, intercept=intercept).hat_matrix()
