"""The splines of a smooth baseline hazard (Ramsay 1988, "Monotone regression splines in action").

The hazard is a sum of M-splines with positive weights. Each is a B-spline whose integral is 1, so the cumulative hazard
is the same sum of those integrals, the I-splines, and needs no quadrature. Nothing is known of the hazard after the
last knot, which is the last observed time. There it is taken to stay at its average over the last span.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..compute.arrays import Array

DEGREE = 2  # Neighbouring cubic splines overlap so much that their weights are hard to tell apart, and to sample.
MOST_SPANS = 8
NODES = 6  # of Gauss-Legendre quadrature, in each part of a span
FIRST_PARTS = 4.0 ** np.arange(-5, 0)  # The first span is cut at these shares, for rows whose hazard is very high.
GRID = 32  # points in a span, between which the inverse of the cumulative hazard is interpolated
NEWTON_STEPS = 2  # that finish that inverse


@dataclass(frozen=True)
class Baseline:
    knots: tuple[float, ...]  # from 0 to the last observed time
    level: float = 1.0  # multiplies every spline

    @classmethod
    def placed(cls, events: Array, weights: Array, last: float) -> "Baseline":
        """Each span has about as many events, and their number grows as the cube root of the events'."""
        spans = int(np.clip(weights.sum() ** (1 / 3), 1, MOST_SPANS))
        inner = np.quantile(events, np.arange(1, spans) / spans, weights=weights, method="inverted_cdf")
        return cls(tuple(np.unique([0, *inner, last]).tolist()))

    @property
    def last(self) -> float:
        return self.knots[-1]

    @property
    def size(self) -> int:
        return len(self.knots) - 1 + DEGREE

    @cached_property
    def _splines(self) -> tuple[Any, Any]:
        from scipy.interpolate import BSpline

        padded = np.pad(self.knots, DEGREE, mode="edge")
        heights = self.level * (DEGREE + 1) / (padded[DEGREE + 1 :] - padded[: -DEGREE - 1])
        hazards = BSpline(padded, np.diag(heights), DEGREE)
        return hazards, hazards.antiderivative()

    @cached_property
    def afterwards(self) -> Array:
        """Each spline's hazard after the last knot."""
        return np.diff(self._splines[1](self.knots[-2:]), axis=0)[0] / (self.last - self.knots[-2])

    def hazards(self, times: Array) -> Array:
        """With the splines along a new last axis, as in the next."""
        times = np.asarray(times, float)
        return np.where(times[..., None] > self.last, self.afterwards, self._splines[0](np.clip(times, 0, self.last)))

    def cumulative(self, times: Array) -> Array:
        times = np.asarray(times, float)
        beyond = np.maximum(times - self.last, 0)[..., None] * self.afterwards
        return np.maximum(self._splines[1](np.clip(times, 0, self.last)), 0) + beyond

    def quadrature(self, time: float) -> tuple[Array, Array]:
        """Nodes and weights from 0 to a time, or to the last knot if that comes first."""
        edges = np.unique(np.minimum([*self.knots, *(FIRST_PARTS * self.knots[1])], time))
        nodes, weights = np.polynomial.legendre.leggauss(NODES)
        halves = np.diff(edges)[:, None] / 2
        return (edges[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()

    def inverse(self, cumulative: Array, weights: Array) -> Array:
        """The times at which the cumulative hazard has these values. `weights` has the splines on its last axis."""
        grid = np.interp(np.arange((len(self.knots) - 1) * GRID + 1) / GRID, np.arange(len(self.knots)), self.knots)
        on_grid = weights @ self.cumulative(grid).T
        on_grid = np.broadcast_to(on_grid, (*cumulative.shape, len(grid)))
        low, high = np.zeros(cumulative.shape, int), np.full(cumulative.shape, len(grid) - 1)
        while (high - low > 1).any():
            middle = (low + high) // 2
            reached = np.take_along_axis(on_grid, middle[..., None], -1)[..., 0] > cumulative
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        start, end = (np.take_along_axis(on_grid, place[..., None], -1)[..., 0] for place in (low, high))
        times = grid[low] + (grid[high] - grid[low]) * (cumulative - start) / (end - start)
        for _ in range(NEWTON_STEPS):
            excess = np.vecdot(self.cumulative(times), weights) - cumulative
            times = np.clip(times - excess / np.vecdot(self.hazards(times), weights), grid[low], grid[high])
        beyond = cumulative - on_grid[..., -1]
        return np.where(beyond > 0, self.last + beyond / (weights @ self.afterwards), times)

    def pymc(self, times: Any) -> tuple[Any, Any]:
        """`hazards` and `cumulative` up to the last knot, by de Boor's recursion, so that it is a check on them."""
        import pytensor.tensor as pt

        knots = np.pad(self.knots, DEGREE + 1, mode="edge")
        x = pt.minimum(pt.as_tensor(times), np.nextafter(self.last, 0))[..., None]
        splines = [(knots[:-1] <= x) * (x < knots[1:])]
        for degree in range(1, DEGREE + 2):
            widths = knots[degree:] - knots[:-degree]
            rising = (x - knots[:-degree]) / np.where(widths > 0, widths, 1)
            splines.append((rising * splines[-1])[..., :-1] + ((1 - rising) * splines[-1])[..., 1:])
        # An I-spline is the sum of all the later B-splines of the next degree.
        hazards = splines[-2][..., 1:-1] * (DEGREE + 1) / widths[1:-1]
        return self.level * hazards, self.level * pt.dot(splines[-1], np.tri(self.size + 1, self.size, -1))
