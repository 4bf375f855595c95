"""A change of variables for group sds that may be near zero.

The likelihood is level as an sd falls to zero, so log sd has a long left tail beside a steep right one. Here
sd² = typical² × expm1(width × softplus(u)). Below its typical value the variance is linear in u, down to a soft
floor at zero; above it, exponential.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from ..compute.arrays import Array
from .base import Whitening

SOFTNESS = 0.2  # of the floor, in posterior sds; tuned on lme4's examples


@dataclass(frozen=True)
class VarianceScale:
    pivots: Array  # where the log sds are in a point
    log_typical: Array
    width: Array

    @classmethod
    def around(cls, whitening: Whitening, pivots: Array) -> "VarianceScale":
        return cls(pivots, whitening.centre[pivots], SOFTNESS * np.linalg.norm(whitening.scale[pivots], axis=1))

    def _parts(self, y: Array) -> tuple[Array, Array, Array]:
        """u, v = log1p(sd² / typical²), and d log sd / du."""
        u = y[..., self.pivots]
        v = self.width * np.logaddexp(0, u)
        return u, v, self.width * expit(u) / -np.expm1(-v) / 2

    def forward(self, y: Array) -> Array:
        points = y.copy()
        points[..., self.pivots] = self.log_typical + _log_expm1(self._parts(y)[1]) / 2
        return points

    def backward(self, points: Array) -> Array:
        y = points.copy()
        y[..., self.pivots] = _log_expm1(
            np.logaddexp(0, 2 * (points[..., self.pivots] - self.log_typical)) / self.width
        )
        return y

    def log_jacobian(self, y: Array) -> Array:
        u, v, _ = self._parts(y)
        return np.sum(log_expit(u) - np.log(-2 * np.expm1(-v) / self.width), axis=-1)

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        (u, v, slope), result = self._parts(y), gradient.copy()
        result[:, self.pivots] = (gradient[:, self.pivots] - 2 * np.exp(-v)) * slope + expit(-u)
        return result

    def whitening(self, whitening: Whitening) -> Whitening:
        """A whitening about the same point, in the new coordinates."""
        centre, scale = self.backward(whitening.centre), whitening.scale.copy()
        scale[self.pivots] /= self._parts(centre)[2][:, None]
        return type(whitening)(centre, scale)


def _log_expm1(x: Array) -> Array:
    return x + np.log(-np.expm1(-x))
