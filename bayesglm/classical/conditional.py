"""A working model's normal distribution of b given θ, for many values of θ at once, as a map from standard normal u."""

from collections.abc import Callable

import numpy as np

from ..compute.arrays import Array
from ..compute.lanes import LANES, packed, unpacked
from ..compute.threads import in_batches
from ..linalg import transport
from ..linalg.guide import guide_to
from ..linalg.transport import Workings
from .working import WorkingModel

BATCH_WORK = 2e7  # operations in a batch of values of θ: about a millisecond, which is enough for a thread
MOST_BATCH = 1024


class Conditional:
    """It is exact if one θ's factor costs no more than `most_cost`, and is otherwise a guide (`linalg/guide.py`)."""

    def __init__(self, model: WorkingModel, most_cost: float = np.inf) -> None:
        self.model, self._penalty = model, model.objective.penalty
        weights = self._penalty.weights(model.theta).values
        self.guide, self.basis, self.cost = guide_to(
            model.precision, weights, model.score, model.prior_gradient, most_cost
        )
        self.batch = LANES * int(np.clip(BATCH_WORK / (LANES * self.cost), 1, MOST_BATCH / LANES))

    def _by_pack(self, function: Callable[[Workings, Array], Array], theta: Array, values: Array) -> Array:
        """Apply a function to each pack of θ, with the same pack of some values."""
        taus, weights = packed(self.model.tau(theta)[:, None]), packed(self._penalty.weights(theta).values)
        room = Workings.empty(self.guide, taus[0], weights[0])
        each = zip(taus, weights, packed(values), strict=True)
        results = [function(room._replace(tau=tau, weights=own), pack) for tau, own, pack in each]
        return unpacked(np.array(results), len(theta))

    def log_determinant(self, workings: Workings) -> Array:
        """log det ∂u/∂b."""
        result = np.empty((1, LANES))
        transport.log_determinant(self.guide.pencil.pattern, workings.L, result)
        return result[0] + self.basis.log_determinant

    def b(self, theta: Array, u: Array) -> Array:
        return self.b_from_w(self.w(theta, u))

    def b_from_w(self, w: Array) -> Array:
        return self.model.origin + self.basis.b(w)

    def w(self, theta: Array, u: Array) -> Array:
        def of_pack(workings: Workings, u: Array) -> Array:
            w = np.empty(u.shape)
            transport.to_coefficients(self.guide, workings, u, w)
            return w

        return self._by_pack(of_pack, theta, u)

    def u(self, theta: Array, b: Array) -> Array:
        """The inverse of `b`."""
        w = self.basis.w(b - self.model.origin)
        return self._by_pack(lambda workings, w: transport.from_coefficients(self.guide, workings, w), theta, w)

    def log_jacobian(self, theta: Array) -> Array:
        """log det ∂z/∂u, where z are the standardised coefficients."""

        def of_pack(workings: Workings, _: Array) -> Array:
            transport.factor_pencil(self.guide.pencil, workings.tau, workings.weights, workings.L)
            return self.log_determinant(workings)[None]

        return self._penalty.weights(theta).log_volume - self._by_pack(of_pack, theta, theta[:, :0])[:, 0]

    def gain(self, theta: Array) -> Array:
        """What integrating over b adds to the log density at the origin. There must be only one stage."""

        def of_pack(workings: Workings, _: Array) -> Array:
            transport.factor_pencil(self.guide.pencil, workings.tau, workings.weights, workings.L)
            transport.find_centre(self.guide, workings, 0, len(self.guide.order))
            return (np.einsum("il,il->l", workings.centre, workings.centre) / 2 - self.log_determinant(workings))[None]

        def of_batch(theta: Array) -> Array:
            return self._by_pack(of_pack, theta, theta[:, :0])[:, 0]

        return in_batches(of_batch, theta, self.batch) + self._penalty.weights(theta).log_volume
