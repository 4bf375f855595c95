"""Cholesky factors: an upper triangular U with UᵀU = H, where H is a curvature or a precision matrix.

Methods take vectors as the rows of an array. U whitens: if b has covariance H⁻¹, then U b is standard normal.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import solve_triangular

from ..compute.arrays import Array
from .qr import inverse_of_triangle, triangle

LEAST_CURVATURE = 1e-15  # beside the greatest; what is smaller is rounding, and may even be negative
LEAST_GREATEST = 1e-290  # stands for the greatest where there is no curvature at all; the least then does not underflow


class Factor(Protocol):
    @property
    def log_determinant(self) -> Array:
        """log det U, for each matrix that was factored."""

    @property
    def common_spread(self) -> Array:
        """A matrix S such that S Sᵀ is the common coefficients' block of H⁻¹."""

    def inverse_times(self, vectors: Array) -> Array:
        """H⁻¹ v, which turns a gradient into Newton's step."""

    def solve(self, vectors: Array) -> Array:
        """U⁻¹ v, which turns a standard normal vector into one with covariance H⁻¹."""

    def solve_transposed(self, vectors: Array) -> Array:
        """U⁻ᵀ v, which whitens a gradient."""


@dataclass(frozen=True)
class DenseFactor:
    root: Array

    @classmethod
    def of(cls, information: Array) -> "DenseFactor":
        """Directions that rounding leaves with no curvature are given a trace of it."""
        if not np.isfinite(information).all():
            return cls(np.full_like(information, np.nan))
        least = LEAST_CURVATURE * np.max(np.diag(information), initial=LEAST_GREATEST)
        try:
            return cls(np.linalg.cholesky(information + least * np.eye(len(information)), upper=True))
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(information)
            return cls(triangle(np.sqrt(np.maximum(values, least))[:, None] * vectors.T))

    @property
    def log_determinant(self) -> Array:
        return np.log(np.abs(np.diag(self.root))).sum(keepdims=True)

    @cached_property
    def common_spread(self) -> Array:
        return inverse_of_triangle(self.root)

    def times(self, vectors: Array) -> Array:
        return vectors @ self.root.T

    def solve(self, vectors: Array) -> Array:
        return solve_triangular(self.root, vectors.T, check_finite=False).T

    def solve_transposed(self, vectors: Array) -> Array:
        return solve_triangular(self.root, vectors.T, trans="T", check_finite=False).T

    def inverse_times(self, vectors: Array) -> Array:
        return self.solve(self.solve_transposed(vectors))
