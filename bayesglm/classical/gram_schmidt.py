"""Regression by successive orthogonalisation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..linalg.qr import RANK_TOLERANCE, Echelon
from .inputs import checked_arrays


@dataclass(frozen=True)
class GramSchmidt:
    """X = Z Γ with orthogonal columns z_j, and the least-squares fit that follows from it."""

    Z: Array
    """Each column of X less its projection on the earlier ones; zero for an aliased column."""
    gamma: Array
    """The unit upper triangular Γ, with ⟨z_k, x_j⟩/⟨z_k, z_k⟩ in row k and column j."""
    orthogonal_coef: Array
    """⟨z_j, y⟩/⟨z_j, z_j⟩: column j's coefficient in the regression on the columns up to j."""
    coef: Array
    """The coefficients of X, by Drygas's back-substitution; NaN for an aliased column."""
    se: Array
    """Their standard errors. The last is σ/‖z_p‖."""
    sigma: float
    """The residual standard deviation."""
    vif: Array
    """Variance inflation factors, about the mean if the first column is constant (which gets NaN)."""
    aliases: dict[int, Array]
    """For each aliased column, the multiples of the earlier columns that make it."""


def gram_schmidt(X: Any, y: Any, *, weights: Any = None) -> GramSchmidt:
    """Regress y on the columns of X as given: put a column of ones first for an intercept."""
    X, y, w = checked_arrays(X, y, weights)
    p = X.shape[1]
    Z, gamma, squares = np.zeros_like(X), np.eye(p), np.zeros(p)
    combinations, sizes = np.eye(p), np.sqrt(w @ X**2)  # z_j = X combinations[:, j]

    def sweep(column: Array) -> tuple[Array, Array]:
        """Remove the projections on the z found so far; twice, to remove the first sweep's rounding too."""
        along = np.zeros(p)
        for _ in range(2):
            part = np.divide((w * column) @ Z, squares, out=np.zeros(p), where=squares > 0)
            column, along = column - Z @ part, along + part
        return column, along

    for j in range(p):
        z, along = sweep(X[:, j])
        gamma[:j, j] = along[:j]
        combinations[:, j] -= combinations @ along
        if np.sqrt(w @ z**2) > RANK_TOLERANCE * (sizes @ np.abs(combinations[:, j])):
            Z[:, j], squares[j] = z, w @ z**2
    residual, orthogonal = sweep(y)

    coef = np.zeros(p)
    for j in reversed(range(p)):  # b_j = c_j − Σ_{k > j} Γ_jk b_k
        coef[j] = orthogonal[j] - gamma[j, j + 1 :] @ coef[j + 1 :]

    kept = np.flatnonzero(squares)
    factored = Echelon(np.sqrt(squares[kept])[:, None] * gamma[kept], kept)
    sigma = np.sqrt(w @ residual**2 / (w.sum() - len(kept))) if w.sum() > len(kept) else np.nan
    estimable = np.where(squares > 0, 1, np.nan)
    return GramSchmidt(
        Z=Z,
        gamma=gamma,
        orthogonal_coef=orthogonal * estimable,
        coef=coef * estimable,
        se=sigma * np.linalg.norm(factored.inverse, axis=1) * estimable,
        sigma=float(sigma),
        vif=inflation_factors(factored, intercept=bool(np.ptp(X[:, 0]) == 0 and X[0, 0])),
        aliases={int(j): 0.0 - null[:j] for j, null in zip(factored.aliased, factored.null_space.T, strict=True)},
    )


def inflation_factors(factored: Echelon, intercept: bool) -> Array:
    """1/(1 − R²) for each column on all the others: its sum of squares times its entry of (XᵀX)⁻¹."""
    factors = np.sum(factored.R[int(intercept) :] ** 2, axis=0) * np.sum(factored.inverse**2, axis=1)
    factors[factored.null_space.any(axis=1)] = np.inf
    factors[: int(intercept)] = np.nan
    return factors
