"""A normal regression for latent values, with ridge priors and an intercept for each level of some groupings.

    z = features × slopes + Σ intercepts[level] + noise,   noise ~ N(0, 1)

The variance of the slopes is learnt, and so is that of each grouping's intercepts. Each column of z has its own.
"""

from collections.abc import Sequence

import numpy as np

from ..compute.arrays import Array

PRIOR_DF = 2.0  # of each variance's inverse chi-squared prior, which is weak beside a few coefficients
SLOPE_VARIANCE = 0.5  # that prior's scale, for features with an sd of 1 or less
LEVEL_VARIANCE = 0.25  # the same, for an intraclass correlation of 0.2


class LatentRegression:
    def __init__(self, n_features: int, width: int, groupings: Sequence[Array]) -> None:
        """A grouping is each unit's code."""
        self._groupings, self._sizes = groupings, [np.bincount(codes)[:, None] for codes in groupings]
        self.slopes = np.zeros((n_features, width))
        self._intercepts = [np.zeros((len(sizes), width)) for sizes in self._sizes]

    def set_features(self, features: Array) -> None:
        """They are centred here, so that a flat prior on the constant leaves it independent of the slopes."""
        self.features = features - features.mean(axis=0)
        self._eigenvalues, self._eigenvectors = np.linalg.eigh(self.features.T @ self.features)
        self._eigenvalues = np.maximum(self._eigenvalues, 0)[:, None]

    def residuals(self, values: Array) -> Array:
        """Those of a regression on the features alone, with a slight ridge."""
        rotated = self._eigenvectors.T @ (self.features.T @ values) / (self._eigenvalues[:, 0] + 1)
        return values - self.features @ (self._eigenvectors @ rotated)

    def update(self, z: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """One Gibbs sweep. Return z, which is rescaled, and its mean.

        The rescaling is the parameter expansion of Liu and Wu (1999). Without it the size of the slopes would
        change very slowly where the features all but determine z.
        """
        of_levels = sum((own[codes] for own, codes in zip(self._intercepts, self._groupings, strict=True)), 0 * z)
        variance = _variance(self.slopes, SLOPE_VARIANCE, rng)
        precision, left = self._eigenvalues + 1 / variance, z - of_levels
        rotated = self._eigenvectors.T @ (self.features.T @ left)
        self.slopes = self._eigenvectors @ ((rotated + np.sqrt(precision) * _normal(rotated, rng)) / precision)
        constant = left.mean(axis=0) + rng.standard_normal(z.shape[1]) / np.sqrt(len(z))
        residual, penalty = left - constant - self.features @ self.slopes, np.sum(self.slopes**2 / variance)
        for j, (codes, sizes) in enumerate(zip(self._groupings, self._sizes, strict=True)):
            variance = _variance(self._intercepts[j], LEVEL_VARIANCE, rng)
            residual += self._intercepts[j][codes]
            totals = np.column_stack([np.bincount(codes, column) for column in residual.T])
            precision = sizes + 1 / variance
            self._intercepts[j] = (totals + np.sqrt(precision) * _normal(totals, rng)) / precision
            residual -= self._intercepts[j][codes]
            penalty += np.sum(self._intercepts[j] ** 2 / variance)
        count = z.size + self.slopes.size + sum(own.size for own in self._intercepts)
        scale = np.sqrt(rng.chisquare(count) / (np.sum(residual**2) + penalty))
        self.slopes, self._intercepts = scale * self.slopes, [scale * own for own in self._intercepts]
        return scale * z, scale * (z - residual)


def _normal(like: Array, rng: np.random.Generator) -> Array:
    return rng.standard_normal(like.shape)


def _variance(coefficients: Array, prior_scale: float, rng: np.random.Generator) -> Array:
    """A draw for each column, given its coefficients."""
    squares = PRIOR_DF * prior_scale + np.sum(coefficients**2, axis=0)
    return squares / rng.chisquare(PRIOR_DF + len(coefficients), len(squares))
