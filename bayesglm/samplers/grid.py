"""A proposal that is uniform within each cell of a grid, for a posterior of any shape in one or two dimensions."""

from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax

from ..compute.arrays import Array
from .base import Target
from .pilot import FIRST_SIZE_IF_CHEAP, Sample, run_pilot

CELLS = 120  # along each axis
FIRST_RANGE, COARSE_POINTS, ZOOMS = 8.0, 41, 3  # A coarse grid spans this much to either side, and then narrows.
ZOOMED_SDS = 6
MOST_LOG = 150  # of a scale, so that the square of its square is finite
LEAST_LOG_SHARE = -200.0  # No cell is left out, so that the proposal covers all that the posterior does.


class Grid:
    """Each row of `edges` is for one axis."""

    def __init__(self, target: Target, edges: Array) -> None:
        """A cell is weighted by its highest corner, so that the importance ratios are seldom far above their mean."""
        corners = target.log_density(_crossed(edges)).reshape((CELLS + 1,) * target.dim)
        windows = np.lib.stride_tricks.sliding_window_view(corners, (2,) * target.dim)
        highest = windows.reshape(CELLS**target.dim, -1).max(axis=1)
        self._edges, self._log_volumes = edges, np.log(_crossed(np.diff(edges))).sum(axis=1)
        self._log_shares = np.maximum(log_softmax(highest + self._log_volumes), LEAST_LOG_SHARE)

    @classmethod
    def around(cls, target: Target, start: Array, limit: float) -> Self:
        """Cells are narrow near the posterior's mean, and widen exponentially out to ±`limit`."""
        centre, sds = _moments(target, start)
        steps = np.linspace(np.arcsinh((-limit - centre) / sds), np.arcsinh((limit - centre) / sds), CELLS + 1)
        return cls(target, (centre + sds * np.sinh(steps)).T)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        cells = rng.choice(len(self._log_shares), count, p=softmax(self._log_shares))
        places = np.unravel_index(cells, (CELLS,) * len(self._edges))
        return np.column_stack([rng.uniform(e[j], e[j + 1]) for e, j in zip(self._edges, places, strict=True)])

    def log_density(self, points: Array) -> Array:
        places = [np.searchsorted(e[1:-1], x, side="right") for e, x in zip(self._edges, points.T, strict=True)]
        return (self._log_shares - self._log_volumes)[np.ravel_multi_index(places, (CELLS,) * len(places))]


def grid_pilot(target: Target, start: Array, rng: np.random.Generator) -> Sample[Grid]:
    """For a target whose coordinates are the logs of scales."""
    return run_pilot(target, Grid.around(target, start, MOST_LOG), FIRST_SIZE_IF_CHEAP, rng)


def _crossed(axes: Array) -> Array:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def _moments(target: Target, centre: Array) -> tuple[Array, Array]:
    """Rough means and sds. Each point counts with its own width, in case one holds all the mass."""
    offsets = _crossed(np.tile(np.linspace(-1, 1, COARSE_POINTS), (target.dim, 1)))
    sds = np.full(target.dim, FIRST_RANGE / ZOOMED_SDS)
    for _ in range(ZOOMS):
        points = centre + ZOOMED_SDS * sds * offsets
        shares = softmax(target.log_density(points))
        centre = shares @ points
        sds = np.sqrt(shares @ (points - centre) ** 2 + (ZOOMED_SDS * sds / COARSE_POINTS) ** 2)
    return centre, sds
