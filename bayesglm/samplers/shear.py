"""Coordinates in which the coefficients follow the family's extra parameters.

In an exponential family those parameters are orthogonal to the mean, so the best coefficients hardly depend on them.
Elsewhere they do: every effect moves when the cutpoints move, or when `zero` takes over some of the zeros. So a
target's u becomes u + (θ − θ₀) C, where each row of C is the change in the best u for a unit of one parameter. The
map is a shear, whose Jacobian is 1.
"""

import numpy as np

from ..classical.marginal import Mode
from ..compute.arrays import Array
from ..posterior.density import Posterior
from .guide import Guided
from .transport import Transported


class Sheared:
    """A point holds θ and then u, as the target's do."""

    def __init__(self, target: Guided | Transported, posterior: Posterior, mode: Mode) -> None:
        self._target, self._count, self._n_theta = target, len(posterior.layout.unknown_extras), len(mode.theta)
        self.dim, self.cost, self.bounded = target.dim, target.cost, target.bounded
        self._origin = mode.theta[: self._count]

        moved = np.vstack([mode.b, mode.b + posterior.response_to_extras(mode.theta, mode.b, mode.factor)])
        u = target.backward(posterior.points(np.tile(mode.theta, (len(moved), 1)), moved))[:, self._n_theta :]
        self._slopes = np.nan_to_num(u[1:] - u[0], posinf=0, neginf=0)

    def _sheared(self, points: Array, sign: int = 1) -> Array:
        moved = points.copy()
        moved[:, self._n_theta :] += sign * (points[:, : self._count] - self._origin) @ self._slopes
        return moved

    def log_density(self, points: Array) -> Array:
        return self._target.log_density(self._sheared(points))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        value, gradient = self._target.value_and_gradient(self._sheared(points))
        gradient[:, : self._count] += gradient[:, self._n_theta :] @ self._slopes.T
        return value, gradient

    def forward(self, points: Array) -> Array:
        """To the posterior's own points."""
        return self._target.forward(self._sheared(points))

    def backward(self, points: Array) -> Array:
        return self._sheared(self._target.backward(points), -1)
