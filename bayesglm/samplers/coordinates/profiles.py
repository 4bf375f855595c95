"""Coordinates that take the skew out of a posterior, one axis at a time.

However many rows there are, the coefficient of a rare column with few events is far from normal: it has a wall on one
side and a long tail on the other. Such coefficients are nearly independent, so each can be made normal on its own.
With F_k the distribution whose density is the posterior's profile along axis k through the mode,

    point = mode + Σ_k axis_k F_k⁻¹(Φ(y_k)).

Each F_k⁻¹Φ is replaced by a rising, piecewise linear function, whose Jacobian is exact. So a poor profile costs speed,
and biases nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ...compute.arrays import Array
from ...linalg.qr import triangle
from .whitening import Whitening

# Where a profile is evaluated, in sds: closely enough to find a wall, and as far out as a Cauchy prior's tail matters.
DISTANCES = np.append(np.geomspace(0.05, 15, 23), np.geomspace(30, 1e6, 12))
GRID = np.concatenate([-DISTANCES[::-1], [0], DISTANCES])
SUBDIVISIONS = 16  # of each step of the grid, for integrating the profile
MOST_DROP = 200  # of a log density from its top; it stands in for any greater drop, and for a density of zero

KNOTS = np.linspace(-4, 4, 65)  # in y. Beyond them the last pieces go straight on.


@dataclass(frozen=True)
class Profiles:
    """A warp. Row k of `quantiles` holds the distances along axis k to which the knots go."""

    axes: Whitening
    quantiles: Array

    @classmethod
    def of(cls, log_density: Callable[[Array], Array], mode: Whitening) -> "Profiles":
        """Fit the warp with one call of `log_density`, which may be an approximation."""
        axes, dim = _widest_first(mode), len(mode.centre)
        z = (np.eye(dim)[:, None] * GRID[:, None]).reshape(-1, dim)
        profiles = log_density(axes.points(z)).reshape(dim, len(GRID))
        return cls(axes, np.array([_quantiles(_falling(profile)) for profile in profiles]))

    @property
    def pivots(self) -> Array:
        return np.arange(len(self.quantiles))

    def _pieces(self, y: Array) -> tuple[Array, Array]:
        """The distance along each axis, and its slope in y."""
        piece = np.searchsorted(KNOTS[1:-1], y)
        start, end = self.quantiles[self.pivots, piece], self.quantiles[self.pivots, piece + 1]
        slope = (end - start) / (KNOTS[1] - KNOTS[0])
        return start + slope * (y - KNOTS[piece]), slope

    def forward(self, y: Array) -> Array:
        return self.axes.points(self._pieces(y)[0])

    def backward(self, points: Array) -> Array:
        z = self.axes.whiten(points)
        nearest = np.stack([np.interp(z[..., k], self.quantiles[k], KNOTS) for k in self.pivots], axis=-1)
        reached, slope = self._pieces(nearest)
        return nearest + (z - reached) / slope

    def log_jacobian(self, y: Array) -> Array:
        """Up to a constant."""
        return np.log(self._pieces(y)[1]).sum(axis=-1)

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        return self.axes.whiten_gradient(gradient) * self._pieces(y)[1]


def _widest_first(mode: Whitening) -> Whitening:
    """The same normal distribution, with axes that each move one parameter, hold the wider ones, and draw on the rest.

    A rare column's coefficient is wide. So its skew falls on one axis, and is not shared with the intercept's.
    """
    order = np.argsort(-np.linalg.norm(mode.scale, axis=1))
    lower = triangle(mode.scale[order].T).T
    return Whitening(mode.centre, lower[np.argsort(order)])


def _falling(profile: Array) -> Array:
    """Level any rise on the way out from the mode, since an approximate density cannot be trusted far away."""
    middle = len(DISTANCES)
    below, above = np.minimum.accumulate(profile[middle::-1]), np.minimum.accumulate(profile[middle:])
    return np.append(below[:0:-1], above)


def _quantiles(profile: Array) -> Array:
    """Those that match the knots. The root of a normal's drop in log density is linear, so that is interpolated."""
    root = np.sqrt(np.fmin(profile.max() - profile, MOST_DROP))
    fine = np.linspace(GRID[:-1], GRID[1:], SUBDIVISIONS, endpoint=False).T.ravel()
    mass = np.exp(-(np.interp((fine[1:] + fine[:-1]) / 2, GRID, root) ** 2)) * np.diff(fine)
    return np.interp(ndtr(KNOTS), np.cumsum(np.append(0, mass)) / mass.sum(), fine)
