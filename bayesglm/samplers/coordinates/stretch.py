"""A change of variables that makes heavy tails light, and the wrappers that apply any such change.

Where the likelihood is flat in some direction (separation, aliasing, a plateau) the posterior keeps its prior's
long tail, which no normal or t approximation covers. Let u be the sampler's standardised distance along that
direction. Placing the point at sinh u gives u an exponential tail, and changes little near the centre:

    point = y + directions @ (scale × (sinh u − u)),    u = (y[pivots] − centre) / scale.

Each direction is measured by one coordinate, its pivot, and directions[pivots] is the identity. So the Jacobian
determinant is Π cosh u. The sampler's density in y includes it, which makes the points exact posterior draws.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr

from ...compute.arrays import Array
from ..base import Target, Warp


@dataclass(frozen=True)
class Stretch:
    """The sinh transformation above, as a `Warp`."""

    directions: Array  # (dim, count)
    pivots: Array  # the index of the coordinate that measures each direction
    centre: Array  # of the pivots, under the Laplace approximation
    scale: Array  # their standard deviations under it

    @classmethod
    def none(cls, dim: int) -> "Stretch":
        return cls(np.zeros((dim, 0)), np.zeros(0, int), np.zeros(0), np.zeros(0))

    def _standardised(self, values: Array) -> Array:
        return (values[..., self.pivots] - self.centre) / self.scale

    def forward(self, y: Array) -> Array:
        """Any coordinates for which it was padded may be left out."""
        u = self._standardised(y)
        return y + (self.scale * (np.sinh(u) - u)) @ self.directions[: y.shape[-1]].T

    def backward(self, points: Array) -> Array:
        """Invert `forward`."""
        sinh_u = self._standardised(points)
        return points - (self.scale * (sinh_u - np.arcsinh(sinh_u))) @ self.directions.T

    def log_jacobian(self, y: Array) -> Array:
        return np.log(np.cosh(self._standardised(y))).sum(axis=-1)

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        u = self._standardised(y)
        from_density = (gradient @ self.directions) * (np.cosh(u) - 1)
        from_jacobian = np.tanh(u) / self.scale
        result = gradient.copy()
        result[:, self.pivots] += from_density + from_jacobian
        return result

    def backward_chain_rule(self, y: Array, in_y: Array) -> Array:
        """Turn a log density's gradient in y into the gradient in the points of log density − log Jacobian."""
        u = self._standardised(y)
        result = in_y.copy()
        result[:, self.pivots] -= np.tanh(u) / self.scale
        result[:, self.pivots] -= (result @ self.directions) * (1 - 1 / np.cosh(u))
        return result

    def padded(self, dim: int) -> "Stretch":
        """The same for points that have further coordinates, which it leaves alone."""
        return replace(self, directions=np.pad(self.directions, [(0, dim - len(self.directions)), (0, 0)]))


def restrained_pivots(directions: Array, prior_scale: Array) -> tuple[Array, Array]:
    """Choose, by pivoted QR, a coordinate for each direction: the one that moves most in units of its prior's scale.

    Also return the basis of the same span in which each direction moves its own pivot by 1, and leaves the others.
    """
    if not directions.size:
        return np.zeros(0, int), directions
    basis = np.linalg.qr(directions / prior_scale[:, None])[0]
    pivots = qr(basis.T, pivoting=True, mode="r")[1][: directions.shape[1]]
    return pivots, np.linalg.solve(directions[pivots].T, directions.T).T


@dataclass(frozen=True)
class Composed:
    """One warp and then another, as a `Warp`."""

    first: Warp
    second: Warp

    @property
    def pivots(self) -> Array:
        return np.union1d(self.first.pivots, self.second.pivots)

    def forward(self, y: Array) -> Array:
        return self.second.forward(self.first.forward(y))

    def backward(self, points: Array) -> Array:
        return self.first.backward(self.second.backward(points))

    def log_jacobian(self, y: Array) -> Array:
        return self.first.log_jacobian(y) + self.second.log_jacobian(self.first.forward(y))

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        return self.first.chain_rule(y, self.second.chain_rule(self.first.forward(y), gradient))


class Stretched:
    """A target in the coordinates y of a change of variables. Its density includes the Jacobian."""

    def __init__(self, target: Target, stretch: Warp) -> None:
        self._target, self._stretch = target, stretch
        self.dim, self.cost, self.bounded = target.dim, target.cost, target.bounded

    def log_density(self, points: Array) -> Array:
        value = self._target.log_density(self._stretch.forward(points))
        return self._with_jacobian(value, points)

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        value, gradient = self._target.value_and_gradient(self._stretch.forward(points))
        return self._with_jacobian(value, points), self._stretch.chain_rule(points, gradient)

    def _with_jacobian(self, value: Array, y: Array) -> Array:
        """Add the log Jacobian, except where the density is zero: there it may have overflowed, and would give NaN."""
        return np.where(np.isfinite(value), value + self._stretch.log_jacobian(y), -np.inf)


def stretched(target: Target, stretch: Warp) -> Target:
    """Return the target in the coordinates y, which is the target itself if nothing is stretched."""
    return Stretched(target, stretch) if len(stretch.pivots) else target
