"""Split HMC whose transitions are compiled, for a transported posterior whose family has a kernel.

Each pack of chains has a stream of random numbers of its own, and runs on a thread of its own, so the number of threads
changes no draw. The packs come back to the interpreter several times a second, which lets Ctrl-C be heard.
"""

from functools import partial

import numpy as np

from ..compute.arrays import Array
from ..compute.lanes import LANES, packed, unpacked
from ..compute.threads import parallel_map
from .base import Tick
from .coordinates.shear import Sheared
from .coordinates.transport import Transported
from .hmc import SplitHMC, State
from .hmc_kernels import Chance, History, Phase, Shear, Target, transitions

SPELL_WORK = 1e9  # operations that a pack does at a stretch, which take about a fifth of a second
SPELL_NUMBERS = 1e6  # the most coordinates of its momenta that it draws at once


class CompiledHMC(SplitHMC):
    def __init__(self, target: Transported, whitening: Sheared, chains: int, rng: np.random.Generator) -> None:
        self._transported, n_packs = target, -(-chains // LANES)
        self._streams, self._rooms = rng.spawn(n_packs), [target.new_room() for _ in range(n_packs)]
        super().__init__(target, whitening, chains, rng)

    def _positions(self, count: int, tick: Tick) -> tuple[Array, Array, dict[str, Array]]:
        """The draws are y and the coefficients w, which `Transported.from_w` takes to the posterior's own points."""
        y_and_w, _, stats = self._run(count, tick, with_gradients=False)
        assert isinstance(self._whitening, Sheared)
        return y_and_w, self._whitening.log_jacobian_at(y_and_w), stats

    def _run(self, count: int, tick: Tick, with_gradients: bool) -> tuple[Array, Array, dict[str, Array]]:
        dim, n_packs = self._target.dim, len(self._rooms)
        phases = [tuple(Phase.empty(dim) for _ in range(3)) for _ in range(n_packs)]
        z, gradient = self._state.z, self._state.gradient
        vectors = [packed(part) for part in (z, z, gradient, self._transported.to_w(self._whitening.points(z)))]
        for pack, ((current, *_), log_density) in enumerate(
            zip(phases, packed(self._state.log_density[:, None]), strict=True)
        ):
            current.log_density[...], current.vectors[...] = log_density, [part[pack] for part in vectors]

        by_draw = (n_packs * LANES, count)
        history = History(
            positions=np.empty((*by_draw, dim)),
            gradients=np.empty((*by_draw, dim if with_gradients else 0)),
            log_densities=np.empty(by_draw),
            acceptances=np.empty(by_draw),
            divergences=np.empty(by_draw, bool),
            energies=np.empty(by_draw),
        )
        spell = max(int(min(SPELL_WORK / (LANES * self.steps * self._target.cost), SPELL_NUMBERS / (LANES * dim))), 1)
        for first in range(0, count, spell):
            draws = slice(first, min(first + spell, count))
            list(parallel_map(partial(self._spell, phases, history, draws), range(n_packs)))
            tick(self.chains * (draws.stop - draws.start))

        ends = np.array([current.vectors for current, *_ in phases])
        z, gradient = (unpacked(ends[:, part], self.chains) for part in (0, 2))
        positions, gradients, lp, acceptances, divergences, energies = (part[: self.chains] for part in history)
        self._state = State(z, lp[:, -1], gradient)
        stats = {"lp": lp, "acceptance_rate": acceptances, "diverging": divergences, "energy": energies}
        return positions, gradients, stats

    def _spell(self, phases: list[tuple[Phase, ...]], history: History, draws: slice, pack: int) -> None:
        rng, count, dim = self._streams[pack], draws.stop - draws.start, self._target.dim
        angles = self._path_lengths(rng, (count, LANES))
        chance = Chance(rng.standard_normal((count, dim, LANES)), angles, rng.random((count, 2, LANES)))

        whitening, likelihood = self._whitening, self._transported.likelihood
        assert isinstance(whitening, Sheared)
        assert likelihood is not None
        shear = Shear.of(whitening)
        (point, in_point), by_term = np.empty((2, dim, LANES)), np.empty((2, len(shear.sizes), LANES))
        compiled = self._transported.density, likelihood.rows, self._rooms[pack]
        target = Target(shear, *compiled, point, in_point, by_term[0], by_term[1], bool(self._target.bounded))

        places = [part[pack * LANES : (pack + 1) * LANES, draws] for part in history]
        own = History(*(np.empty(place.shape, place.dtype) for place in places))
        transitions(target, likelihood.loop, phases[pack], self.steps, chance, own, np.empty((3, 3, LANES)))
        for place, values in zip(places, own, strict=True):
            place[...] = values
