"""A change of variables that straightens a posterior which runs along a curve (`posterior/bend.py`).

The pivot is t = g(y), where g takes a normal's quantiles to those of its approximate density. The others are

    centre(t) + axes @ (widths(t) × y).

Splines carry g, the centre and the widths from one section to the next. The map is triangular, so its Jacobian
determinant is g′ times the product of the widths. Any splines leave the draws exact.
"""

import numpy as np
from scipy.special import ndtri

from ...compute.arrays import Array
from ...posterior.bend import Bend

FAR = 1e3  # in y, out to which g goes on in a straight line
BISECTIONS = 60  # enough to invert g to within rounding


class Straightened:
    """The map above, as a `Warp`. Under it the posterior is near a standard normal."""

    def __init__(self, bend: Bend) -> None:
        from scipy.interpolate import CubicSpline, PchipInterpolator

        self._pivot, self._ends = bend.pivot, bend.values[[0, -1]]
        centres = np.array([section.centre for section in bend.sections])
        self._others = np.delete(np.arange(centres.shape[1]), bend.pivot)
        self.pivots = np.arange(centres.shape[1])

        below, above = np.cumsum(bend.masses)[:-1], np.cumsum(bend.masses[::-1])[-2::-1]
        y = np.where(below < above, ndtri(below), -ndtri(above))
        outer_slopes = (np.diff(bend.values) / np.diff(y))[[0, -1]]
        first, last = self._ends + outer_slopes * ([-FAR, FAR] - y[[0, -1]])
        self._g = PchipInterpolator([-FAR, *y, FAR], [first, *bend.values, last])

        spreads = np.array([section.spread[self._others] for section in bend.sections])
        self._axes = spreads[np.argmin(np.abs(y))]
        widths = np.linalg.norm(np.linalg.solve(self._axes, spreads), axis=2)
        self._centre = CubicSpline(bend.values, centres[:, self._others])
        self._log_widths = CubicSpline(bend.values, np.log(widths))

    def _within_ends(self, t: Array) -> Array:
        """Beyond the last sections, the centre and the widths stay as they are."""
        return np.clip(t, *self._ends)

    def forward(self, y: Array) -> Array:
        points = np.empty(y.shape)
        points[..., self._pivot] = self._g(y[..., self._pivot])
        t = self._within_ends(points[..., self._pivot])
        points[..., self._others] = (
            self._centre(t) + (np.exp(self._log_widths(t)) * y[..., self._others]) @ self._axes.T
        )
        return points

    def backward(self, points: Array) -> Array:
        y, t = np.zeros(points.shape), self._within_ends(points[..., self._pivot])
        for step in FAR / 2.0 ** np.arange(1, BISECTIONS):
            y[..., self._pivot] += np.where(self._g(y[..., self._pivot]) < points[..., self._pivot], step, -step)
        along_axes = (points[..., self._others] - self._centre(t)) @ np.linalg.inv(self._axes).T
        y[..., self._others] = along_axes * np.exp(-self._log_widths(t))
        return y

    def log_jacobian(self, y: Array) -> Array:
        """Up to a constant."""
        own = y[..., self._pivot]
        return np.log(self._g(own, 1)) + self._log_widths(self._within_ends(self._g(own))).sum(axis=-1)

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        own, in_others = y[:, self._pivot], gradient[:, self._others]
        t = self._within_ends(self._g(own))
        result = np.empty(y.shape)
        result[:, self._others] = in_others @ self._axes * np.exp(self._log_widths(t))
        in_log_widths = result[:, self._others] * y[:, self._others] + 1
        through_others = np.vecdot(in_others, self._centre(t, 1)) + np.vecdot(in_log_widths, self._log_widths(t, 1))
        in_t = gradient[:, self._pivot] + np.where(t == self._g(own), through_others, 0)
        result[:, self._pivot] = in_t * self._g(own, 1) + self._g(own, 2) / self._g(own, 1)
        return result
