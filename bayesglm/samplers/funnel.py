"""A change of variables that lets the common coefficients follow a group's sds, once its effects are integrated out.

A coefficient that compares levels is less certain when the levels vary more. Under a link such as the logit it is
also larger, to give the same average. With w the squares of the sds over their typical values, a coefficient is

    centre + drift · (√(1 + w) − √2) + √(1 + growth · (w − 1)) × (y − centre).

The sds are left alone, so the Jacobian determinant is the product of the last factors. Any drift and growth leave the
draws exact. They are fitted to a pilot, by regressing the coefficients and their squared residuals on the sds.
"""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array

MOST_GROWTH = 0.9  # for all the sds together, so that a coefficient keeps some spread when they are zero


@dataclass(frozen=True)
class Funnel:
    """The map above, as a `Warp` for samplers that need no gradient. The coefficients come first in a point."""

    log_sds: Array  # where they are in a point
    log_typical: Array
    centre: Array
    drift: Array  # (sds, coefficients)
    growth: Array  # the same

    @classmethod
    def fitted(cls, points: Array, weights: Array, n_common: int, log_sds: Array) -> "Funnel":
        """The weights add up to one. The regressions discount points with large sds, whose residuals are large."""
        log_typical = weights @ points[:, log_sds]
        w = np.exp(2 * (points[:, log_sds] - log_typical))
        variances = 1 + w.mean(axis=1)
        centre, drift, residuals = _regression(points[:, :n_common], np.sqrt(1 + w) - np.sqrt(2), weights / variances)
        typical, slopes, _ = _regression(residuals**2, w - 1, weights / variances**2)
        growth = np.where(typical > 0, np.maximum(slopes / typical, 0), 0)
        return cls(log_sds, log_typical, centre, drift, growth / np.maximum(growth.sum(axis=0) / MOST_GROWTH, 1))

    @property
    def pivots(self) -> Array:
        return self.log_sds

    def _means_and_spreads(self, points: Array) -> tuple[Array, Array]:
        w = np.exp(2 * (points[..., self.log_sds] - self.log_typical))
        return self.centre + (np.sqrt(1 + w) - np.sqrt(2)) @ self.drift, np.sqrt(1 + (w - 1) @ self.growth)

    def forward(self, y: Array) -> Array:
        (means, spreads), (own, theta) = self._means_and_spreads(y), np.split(y, [len(self.centre)], axis=-1)
        return np.concatenate([means + spreads * (own - self.centre), theta], axis=-1)

    def backward(self, points: Array) -> Array:
        (means, spreads), (own, theta) = self._means_and_spreads(points), np.split(points, [len(self.centre)], axis=-1)
        return np.concatenate([self.centre + (own - means) / spreads, theta], axis=-1)

    def log_jacobian(self, y: Array) -> Array:
        return np.log(self._means_and_spreads(y)[1]).sum(axis=-1)

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        raise TypeError("A funnel is for estimated densities, which have no gradient.")


def _regression(responses: Array, columns: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Weighted least squares: the intercepts, the slopes and the residuals."""
    X, roots = np.column_stack([np.ones(len(columns)), columns]), np.sqrt(weights)[:, None]
    fitted = np.linalg.lstsq(roots * X, roots * responses)[0]
    return fitted[0], fitted[1:], responses - X @ fitted
