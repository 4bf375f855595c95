"""A change of variables that makes heavy tails light.

Where the likelihood is flat in some direction (separation, aliasing) the posterior keeps a Student prior's
polynomial tail, which no normal or t approximation covers. Replacing the distance t along that direction by
sinh t gives an exponential tail, and changes nothing near the centre.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from ..compute.arrays import Array
from .base import Draws, Sampler, Target, Tick, Warp, Whitening


@dataclass(frozen=True)
class Stretch:
    """point = y + directions @ (h(t) − t), where t = y[pivots] and directions[pivots] is the identity."""

    directions: Array
    pivots: Array
    centre: Array
    scale: Array

    def _standard(self, values: Array) -> Array:
        return (values[..., self.pivots] - self.centre) / self.scale

    def forward(self, y: Array) -> Array:
        u = self._standard(y)
        return y + (self.scale * (np.sinh(u) - u)) @ self.directions.T

    def backward(self, points: Array) -> Array:
        v = self._standard(points)
        return points - (self.scale * (v - np.arcsinh(v))) @ self.directions.T

    def log_jacobian(self, y: Array) -> Array:
        return np.log(np.cosh(self._standard(y))).sum(axis=-1)

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        u, result = self._standard(y), gradient.copy()
        result[:, self.pivots] += (gradient @ self.directions) * (np.cosh(u) - 1) + np.tanh(u) / self.scale
        return result


def stretch_along(directions: Array, prior_scale: Array, heavy: Array, whitening: Whitening) -> Stretch:
    """Measure each open direction by the coordinate whose prior stops it first; stretch the heavy ones."""
    pivots = np.zeros(0, int)
    if directions.size and heavy.any():
        scaled = np.linalg.qr(directions[: len(heavy)] / prior_scale[:, None])[0]
        pivots = qr(scaled.T, pivoting=True, mode="r")[1][: directions.shape[1]]
        directions = np.linalg.solve(directions[pivots].T, directions.T).T[:, heavy[pivots]]
        pivots = pivots[heavy[pivots]]
    sds = np.linalg.norm(whitening.scale[pivots], axis=1)
    return Stretch(directions[:, : len(pivots)], pivots, whitening.centre[pivots], sds)


class Stretched:
    """A target in the stretched coordinates y."""

    def __init__(self, target: Target, stretch: Warp) -> None:
        self._target, self._stretch = target, stretch
        self.dim, self.cost, self.bounded = target.dim, target.cost, target.bounded

    def log_density(self, points: Array) -> Array:
        value = self._target.log_density(self._stretch.forward(points))
        return np.where(np.isfinite(value), value + self._stretch.log_jacobian(points), -np.inf)

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        value, gradient = self._target.value_and_gradient(self._stretch.forward(points))
        value = np.where(np.isfinite(value), value + self._stretch.log_jacobian(points), -np.inf)
        return value, self._stretch.chain_rule(points, gradient)


def stretched(target: Target, stretch: Warp) -> Target:
    return Stretched(target, stretch) if len(stretch.pivots) else target


class Unstretched:
    """A sampler of a stretched target, whose draws are given as points of the original one."""

    def __init__(self, sampler: Sampler, stretch: Warp) -> None:
        self._sampler, self._stretch = sampler, stretch
        self.name, self.chains = sampler.name, sampler.chains

    def draw(self, count: int, tick: Tick) -> Draws:
        y = self._sampler.draw(count, tick)
        lp = y.stats["lp"] - self._stretch.log_jacobian(y.points)
        return Draws(self._stretch.forward(y.points), y.stats | {"lp": lp})

    def doubt(self) -> str | None:
        return self._sampler.doubt()
