"""A change of variables that shortens the tails of a few coordinates among many.

A smooth's sd rests on a handful of coefficients, so its posterior has long tails. A multivariate t lengthens every tail
at once, and so cannot follow one coordinate far out while twenty others stay put. The sampler works instead with y, in

    point = centre + reach × sinh((y − centre) / reach).

That is nearly the identity within `reach` of the centre, and exponential beyond. The density includes its Jacobian.
"""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from .whitening import Whitening

REACH = 1.7  # in posterior sds. Then y = 3 sds reaches 4.8 of them, which is about as rare under an exponential tail.


@dataclass(frozen=True)
class LongTails:
    """A `Warp`. It leaves the other coordinates alone."""

    pivots: Array
    centre: Array
    reach: Array

    @classmethod
    def around(cls, whitening: Whitening, pivots: Array) -> "LongTails":
        return cls(pivots, whitening.centre[pivots], REACH * np.linalg.norm(whitening.scale[pivots], axis=1))

    def _standardised(self, y: Array) -> Array:
        return (y[..., self.pivots] - self.centre) / self.reach

    def forward(self, y: Array) -> Array:
        points = y.copy()
        points[..., self.pivots] = self.centre + self.reach * np.sinh(self._standardised(y))
        return points

    def backward(self, points: Array) -> Array:
        y = points.copy()
        y[..., self.pivots] = self.centre + self.reach * np.arcsinh(self._standardised(points))
        return y

    def log_jacobian(self, y: Array) -> Array:
        """The sum of log cosh, up to a constant."""
        z = self._standardised(y)
        return np.logaddexp(z, -z).sum(axis=-1)

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        z, result = self._standardised(y), gradient.copy()
        result[:, self.pivots] = gradient[:, self.pivots] * np.cosh(z) + np.tanh(z) / self.reach
        return result
