"""Hamiltonian Monte Carlo for a `Ridge` on wide data, with each slope divided by τ.

With fewer rows than columns, most directions of those slopes keep their standard normal prior, which split HMC follows
exactly. So only the other coordinates are whitened, and they are put first.
"""

from collections.abc import Iterator

import numpy as np

from ..compute.arrays import Array
from ..posterior.shrunk import ShrunkPosterior
from .base import Sampler
from .choice import LOCK_STEP_CHAINS
from .coordinates import Completed
from .hmc import SplitHMC
from .whitening import LeadingWhitening

FIRST_SPREAD = 0.2  # of the whitened coordinates. The warm-up learns each one's own.


class SlopesLast:
    """The posterior with its coordinates in another order."""

    def __init__(self, posterior: ShrunkPosterior) -> None:
        self.dim, self.cost, self.bounded = posterior.dim, posterior.cost, posterior.bounded
        self.others = np.setdiff1d(np.arange(posterior.dim), posterior.places)
        self._posterior, self._order = posterior, np.append(self.others, posterior.places)
        self._undo = np.argsort(self._order)

    def forward(self, points: Array) -> Array:
        return points[:, self._undo]

    def log_density(self, points: Array) -> Array:
        return self._posterior.log_density(self.forward(points))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        value, gradient = self._posterior.value_and_gradient(self.forward(points))
        return value, gradient[:, self._order]


def noncentred_ridge(posterior: ShrunkPosterior, chains: int | None, rng: np.random.Generator) -> Iterator[Sampler]:
    target = SlopesLast(posterior)
    whitening = LeadingWhitening(posterior.start[target.others], FIRST_SPREAD * np.eye(len(target.others)))
    hmc = SplitHMC(target, whitening, chains or LOCK_STEP_CHAINS, rng)
    yield Completed(hmc, target.forward, hmc.name)
    if hmc.doubt() and hmc.slow_down():
        yield Completed(hmc, target.forward, hmc.name)
