"""A change of variables for group standard deviations that may be near zero.

The likelihood levels off as an sd falls to zero, so log sd has a long left tail beside a steep right one. The sampler
works instead with u, where

    v = log(1 + sd² / typical²) = width × softplus(u).

Above its typical value the variance is exponential in u, as on the log scale. Below it the variance is about linear in
u, until softplus bends it to approach zero. The map is smooth and increasing, and the sampler's density includes its
Jacobian, so the draws of log sd are exact.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from ...compute.arrays import Array
from .whitening import Whitening

# The width of the bend near zero, in posterior sds of log sd; tuned on lme4's examples. A narrower bend shortens the
# left tail, but is sharper, and so needs smaller steps.
SOFTNESS = 0.2


@dataclass(frozen=True)
class VarianceScale:
    """The map from u to log sd, as a `Warp`. It leaves the other coordinates alone."""

    pivots: Array  # where the log sds are in a point
    log_typical: Array
    width: Array

    @classmethod
    def around(cls, whitening: Whitening, pivots: Array) -> "VarianceScale":
        """Take the typical sds from a whitening's centre, and the widths from its spread."""
        posterior_sds = np.linalg.norm(whitening.scale[pivots], axis=1)
        return cls(pivots, whitening.centre[pivots], SOFTNESS * posterior_sds)

    def forward(self, y: Array) -> Array:
        _, v = self._u_and_v(y)
        points = y.copy()
        points[..., self.pivots] = self.log_typical + _inverse_softplus(v) / 2
        return points

    def backward(self, points: Array) -> Array:
        """Invert `forward`."""
        v = _softplus(2 * (points[..., self.pivots] - self.log_typical))
        y = points.copy()
        y[..., self.pivots] = _inverse_softplus(v / self.width)
        return y

    def log_jacobian(self, y: Array) -> Array:
        """Sum the logs of `_slope`, in a form that does not underflow as soon."""
        u, v = self._u_and_v(y)
        return np.sum(log_expit(u) - np.log(-2 * np.expm1(-v) / self.width), axis=-1)

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        """Use that the log Jacobian's derivative in u is expit(−u) − 2 exp(−v) × slope."""
        u, v = self._u_and_v(y)
        result = gradient.copy()
        result[:, self.pivots] = (gradient[:, self.pivots] - 2 * np.exp(-v)) * self._slope(u, v) + expit(-u)
        return result

    def whitening(self, whitening: Whitening) -> Whitening:
        """Carry a whitening into the new coordinates, by the delta method."""
        centre = self.backward(whitening.centre)
        scale = whitening.scale.copy()
        scale[self.pivots] /= self._slope(*self._u_and_v(centre))[:, None]
        return Whitening(centre, scale)

    def _u_and_v(self, y: Array) -> tuple[Array, Array]:
        u = y[..., self.pivots]
        return u, self.width * _softplus(u)

    def _slope(self, u: Array, v: Array) -> Array:
        """Return d log sd / du = width × expit(u) / (2 (1 − exp(−v)))."""
        return self.width * expit(u) / -np.expm1(-v) / 2


def _softplus(x: Array) -> Array:
    """Return log(1 + exp x), without overflow."""
    return np.logaddexp(0, x)


def _inverse_softplus(x: Array) -> Array:
    """Return log(exp x − 1), without overflow."""
    return x + np.log(-np.expm1(-x))
