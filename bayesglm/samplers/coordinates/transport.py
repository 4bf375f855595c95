"""The posterior of a model whose priors are learnt, in coordinates that leave no funnel.

For each θ, b is a linear map of u, which would be standard normal if IRLS's working model were the real likelihood
(`linalg/guide.py`). The real likelihood and the Jacobian are used, so the working model's error costs only speed.

The density is compiled (`density_kernels.py`). A family that has no kernel is called between its two halves.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from ...classical.conditional import Conditional
from ...classical.row_sums import GRADIENT, VALUE, sum_rows
from ...compute.arrays import Array, finite_or_impossible
from ...compute.lanes import LANES, packed, unpacked
from ...compute.threads import in_batches
from ...compute.tracing import recorded
from ...posterior.density import Posterior
from ..base import CACHED_NUMBERS, Warp
from . import density_kernels
from .density_kernels import CommonPart, Density, Room
from .stretch import Stretch

FACTORISATIONS = 3  # what a factor and its derivative cost together
BATCH_WORK = 2e7  # operations in a batch of points: about two milliseconds, which is enough for a thread
MOST_BATCH = 64


class Transported:
    """A point holds y, which a warp takes to θ, and then u. With no warp, y is θ."""

    def __init__(self, posterior: Posterior, conditional: Conditional, warp: Warp | None = None) -> None:
        self._posterior, self._conditional, self._layout = posterior, conditional, posterior.layout
        self._warp = warp or Stretch.none(self._layout.n_theta)
        self.likelihood = posterior.compiled_likelihood
        self.dim, self.bounded = posterior.dim, posterior.bounded
        self.cost = (self.likelihood or posterior).cost + FACTORISATIONS * conditional.cost
        self._rooms: list[Room] = []

    def warped(self, warp: Warp) -> "Transported":
        """The same density with a warp of θ alone, whose Jacobian it includes."""
        return Transported(self._posterior, self._conditional, warp)

    # What the compiled code is given.

    def _from_y(self, y: Array) -> Array:
        """The tape's outputs. Without a kernel the constants are θ itself, and its prior is added beside the family."""
        layout, theta = self._layout, self._warp.forward(y)
        weights, constants = layout.penalty.weights(theta), theta
        log_density = weights.log_volume + self._warp.log_jacobian(y) - self._conditional.basis.log_determinant
        if self.likelihood:
            constants = self.likelihood.kernel.constants(layout.extra_values(theta))
            log_density = log_density + layout.theta_log_prior(theta)
        return np.hstack([constants, log_density[:, None], self._conditional.model.tau(theta)[:, None], weights.values])

    @cached_property
    def density(self) -> Density:
        posterior, basis = self._posterior, self._conditional.basis
        origin, fixed = posterior.split(self._conditional.model.origin)[0], basis.columns.fixed
        prior = posterior.prior[fixed]
        common = CommonPart(
            size=len(origin),
            active=basis.columns.active,
            to_gamma=np.ascontiguousarray(basis.to_gamma),
            gamma_at_origin=posterior.to_gamma @ origin,
            fixed=fixed,
            to_standard=np.ascontiguousarray(basis.spread / prior.scale[:, None]),
            standard_at_origin=(origin[fixed] - prior.loc) / prior.scale,
            inverse_df=1 / prior.df,
        )
        return Density(recorded(self._from_y, self._layout.n_theta), self._conditional.guide, common)

    def new_room(self) -> Room:
        n_theta, likelihood = self._layout.n_theta, self.likelihood
        if likelihood is None:
            return Room.of(self.density, n_theta, n_theta, tile=np.empty((0, 0, LANES)))
        n_constants = likelihood.size - self._posterior.likelihood.size
        return Room.of(self.density, n_theta, n_constants, likelihood.room_for_a_tile())

    @contextmanager
    def _borrowed(self, count: int) -> Iterator[list[Room]]:
        """Rooms that no other thread is using."""
        rooms = []
        for _ in range(count):
            try:
                rooms.append(self._rooms.pop())
            except IndexError:
                rooms.append(self.new_room())
        yield rooms
        self._rooms += rooms

    # The density.

    def log_density(self, points: Array) -> Array:
        return self.value_and_gradient(points)[0]

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        batch = LANES * int(np.clip(BATCH_WORK / (LANES * self.cost), 1, MOST_BATCH / LANES))
        both = in_batches(self._value_beside_gradient, points, batch)
        return finite_or_impossible(both[:, 0]), both[:, 1:]

    def _value_beside_gradient(self, points: Array) -> Array:
        packs = packed(points)
        results = np.empty((len(packs), 1 + self.dim, LANES))
        if self.likelihood is None:
            self._around_the_family(packs, results)
            return unpacked(results, len(points))
        rows, kernel = self.likelihood.rows, self.likelihood.loop
        with self._borrowed(1) as (room,):
            for pack, result in zip(packs, results, strict=True):
                density_kernels.to_gamma(self.density, room, pack)
                result[0], room.in_gamma[...] = 0, 0
                sum_rows(rows, kernel, room.gamma, VALUE + GRADIENT, room.tile, result[:1], room.in_gamma)
                density_kernels.from_scores(self.density, room, True, result[:1], result[1:])
        return unpacked(results, len(points))

    def _around_the_family(self, packs: Array, results: Array) -> None:
        posterior, layout = self._posterior, self._layout
        with self._borrowed(len(packs)) as rooms:
            for room, pack in zip(rooms, packs, strict=True):
                density_kernels.to_gamma(self.density, room, pack)
            both = np.hstack([room.gamma for room in rooms]).T
            gamma, theta = both[:, : posterior.likelihood.size], both[:, posterior.likelihood.size :]

            extras, unknown = layout.extra_values(theta), len(layout.unknown_extras) > 0
            value, in_gamma, in_extras = posterior.likelihood.value_and_scores(gamma, extras, unknown)
            in_theta = posterior.in_theta(in_extras) + layout.theta_prior_gradient(theta)
            scores = packed(np.hstack([in_gamma, in_theta]))
            results[:, 0] = (value + layout.theta_log_prior(theta)).reshape(-1, LANES)

            for room, score, result in zip(rooms, scores, results, strict=True):
                room.in_gamma[...] = score
                density_kernels.from_scores(self.density, room, True, result[:1], result[1:])

    # The map, for points that have no warp.

    def forward(self, points: Array) -> Array:
        """To the posterior's own points."""

        def of_batch(points: Array) -> Array:
            theta, u = np.split(points, [self._layout.n_theta], axis=1)
            return self._posterior.points(theta, self._conditional.b(theta, u))

        return in_batches(of_batch, points, self._conditional.batch)

    def backward(self, points: Array) -> Array:
        def of_batch(points: Array) -> Array:
            theta, b = self._posterior.theta_and_b(points)
            return np.hstack([theta, self._conditional.u(theta, b)])

        return in_batches(of_batch, points, self._conditional.batch)

    # The coefficients w, which compiled chains record in place of u.

    def to_w(self, points: Array) -> Array:
        """From y and u, to y and w."""
        y, u = np.split(points, [self._layout.n_theta], axis=1)
        return np.hstack([y, self._conditional.w(self._warp.forward(y), u)])

    def from_w(self, points: Array) -> Array:
        """From θ and w, to the posterior's own points."""

        def of_batch(points: Array) -> Array:
            theta, w = np.split(points, [self._layout.n_theta], axis=1)
            return self._posterior.points(theta, self._conditional.b_from_w(w))

        return in_batches(of_batch, points, 1 + CACHED_NUMBERS // self.dim)
