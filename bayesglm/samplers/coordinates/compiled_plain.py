"""The posterior of a model whose priors are all fixed, with its rows summed by the family's compiled kernel."""

from typing import Any

import numpy as np

from ...classical.row_sums import GRADIENT, VALUE, KernelRows, sum_rows
from ...compute.arrays import Array, finite_or_impossible
from ...compute.compiling import compiled
from ...compute.lanes import LANES, lanes, packed, unpacked
from ...compute.tape import Replay, Tape, play, rewind
from ...compute.threads import in_batches
from ...compute.tracing import recorded
from ...posterior.density import Posterior

BATCH_WORK = 3e7  # operations in a batch of points: about three milliseconds, which is enough for a thread


class CompiledPlain:
    """A `Target` with the posterior's own points."""

    def __init__(self, posterior: Posterior) -> None:
        likelihood, layout = posterior.compiled_likelihood, posterior.layout
        assert likelihood is not None
        self._posterior, self._likelihood = posterior, likelihood
        self.dim, self.cost, self.bounded = posterior.dim, likelihood.cost, posterior.bounded
        self._tape = recorded(lambda theta: likelihood.kernel.constants(layout.extra_values(theta)), layout.n_theta)

    def log_density(self, points: Array) -> Array:
        return finite_or_impossible(self._summed(points, VALUE)[:, 0] + self._posterior.log_prior(points))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        posterior, (scaled, theta, _) = self._posterior, self._posterior.layout.split(points)
        value, in_gamma, in_theta = np.hsplit(self._summed(points, VALUE + GRADIENT), [1, 1 + len(posterior.to_gamma)])
        in_scaled = in_gamma @ posterior.to_gamma + posterior.prior.gradient(scaled)
        gradient = np.hstack([in_scaled, in_theta + posterior.theta_prior_gradient(theta)])
        return finite_or_impossible(value[:, 0] + posterior.log_prior(points)), gradient

    def _summed(self, points: Array, wanted: int) -> Array:
        """The log likelihood as a first column, and then its gradient in gamma and θ."""
        likelihood, (scaled, theta, _) = self._likelihood, self._posterior.layout.split(points)

        def of_batch(gamma_and_theta: Array) -> Array:
            packs, replay = packed(gamma_and_theta), Replay.of(self._tape, theta.shape[1])
            results = np.zeros((len(packs), 1 + packs.shape[1], LANES))
            room = np.empty((2, likelihood.size, LANES)), likelihood.room_for_a_tile()
            _sum_each(likelihood.rows, likelihood.loop, self._tape, replay, wanted, packs, results, *room)
            return unpacked(results, len(gamma_and_theta))

        batch = LANES * max(int(BATCH_WORK / (LANES * self.cost)), 1)
        return in_batches(of_batch, np.hstack([self._posterior.gamma(scaled), theta]), batch)


@compiled
def _sum_each(
    rows: KernelRows,
    kernel: Any,
    tape: Tape,
    replay: Replay,
    wanted: int,
    packs: Array,
    results: Array,
    room: Array,
    tile: Array,
) -> None:
    coefficients, gradient = room[0], room[1]
    rank = len(coefficients) - len(tape.outputs)
    for number in range(len(packs)):
        pack, result = lanes(packs[number]), results[number]
        for j in range(rank):
            lanes(coefficients)[j] = pack[j]
        for j in range(packs.shape[1] - rank):
            lanes(replay.values)[j] = pack[rank + j]
        for j in range(len(gradient)):
            lanes(gradient)[j] = 0.0
        play(tape, replay, coefficients[rank:])

        sum_rows(rows, kernel, coefficients, wanted, tile, result[:1], gradient)

        rewind(tape, replay, gradient[rank:])
        for j in range(rank):
            lanes(result)[1 + j] = lanes(gradient)[j]
        for j in range(packs.shape[1] - rank):
            lanes(result)[1 + rank + j] = lanes(replay.gradients)[j]
