"""The posterior in coordinates that leave no funnel.

For each θ, b = U(θ)⁻¹(c(θ) + z), with the factor and centre of the surrogate. If the surrogate were exact, z would
be standard normal and independent of θ. A level with much data is in effect centred, and one with little is
non-centred. The real likelihood and the Jacobian are used, so the surrogate's error costs only speed.
"""

import numpy as np

from ..compute.arrays import Array
from ..compute.threads import in_batches
from ..posterior.density import finite_or_impossible
from .marginal import BATCH
from .surrogate import Surrogate

STEP = 1e-6  # of forward differences in θ. An error in a gradient lowers HMC's acceptance, and biases nothing.
THREADED_WORK = 1e8  # in a batch; on less, threads mostly wait for the interpreter


class Transported:
    """A point holds θ and then z."""

    def __init__(self, surrogate: Surrogate) -> None:
        self._surrogate, self._density = surrogate, surrogate.density
        density, self._count = self._density, len(self._density.start)
        self.dim, self.bounded = self._count + density.size, density.bounded
        self.cost = density.cost + (self._count + 1) * density.plan.cost
        self._batch = int(np.clip(THREADED_WORK // self.cost, 1 + 3 * (self.cost < 1e9), 64))

    def log_density(self, points: Array) -> Array:
        return self.value_and_gradient(points)[0]

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        both = in_batches(self._of_batch, points, self._batch)
        return finite_or_impossible(both[:, 0]), both[:, 1:]

    def _of_batch(self, points: Array) -> Array:
        density, k, n = self._density, self._count, len(points)
        theta, z = points[:, :k], points[:, k:]
        nudged = (theta + STEP * np.eye(k + 1, k, -1)[:, None]).reshape(n * (k + 1), k)  # the points come first
        roots = density.inverse_roots(nudged)
        factor, centre = self._surrogate.given(nudged, roots)
        b = factor.solve(centre + np.tile(z, (k + 1, 1)))
        rest = (density.log_prior(nudged, roots, b) - factor.log_determinant).reshape(k + 1, n)

        value, score, aux_score = density.likelihood(theta, b[:n])
        moves = b[n:].reshape(k, n, density.size) - b[:n]
        in_theta = (rest[1:] - rest[0] + np.vecdot(moves, score)) / STEP
        in_theta[: density.free_aux] += aux_score
        in_z = factor[:n].solve_transposed(score + density.prior_gradient([root[:n] for root in roots], b[:n]))
        return np.column_stack([value + rest[0], in_theta.T, in_z])

    def forward(self, points: Array) -> Array:
        """To the PyMC model's points."""

        def of_batch(points: Array) -> Array:
            theta = points[:, : self._count]
            factor, centre = self._surrogate.given(theta, self._density.inverse_roots(theta))
            return self._density.points(theta, factor.solve(centre + points[:, self._count :]))

        return in_batches(of_batch, points, max(int(BATCH // self._density.plan.numbers), 1))

    def backward(self, points: Array) -> Array:
        def of_batch(points: Array) -> Array:
            theta, b = self._density.split(points)
            factor, centre = self._surrogate.given(theta, self._density.inverse_roots(theta))
            return np.hstack([theta, factor.times(b) - centre])

        return in_batches(of_batch, points, max(int(BATCH // self._density.plan.numbers), 1))
