"""The posterior of the common coefficients and θ, with one group's effects integrated out by an unbiased estimate.

Metropolis's rule stays exact if a density is replaced by an unbiased estimate, so long as each proposal gets a fresh
estimate and the chain keeps the one that it accepted (Andrieu and Roberts 2009, "The pseudo-marginal approach for
efficient Monte Carlo computations"). The levels' estimates are independent, so their product is unbiased too. Picking
one of the accepted nodes in each level, in proportion to its term, then gives an exact draw of the effects.

Each point seeds the random shifts of its own nodes. An independence sampler never proposes a point twice, so every
proposal's estimate is fresh. And the nodes of an accepted point can be found again, so nothing need be stored, and the
estimate can be warped and folded like any other density. It is too rough to have a gradient.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..compute.threads import in_batches
from ..posterior.density import Posterior
from .lattice import uniforms_seeded_by
from .levels import Levels, Nodes, Working

TILE = 65_536  # linear predictors worked on at once: with their temporaries, they stay in a core's cache
NODE_COST = 400  # the operations that one row takes at one node, as a matrix product would count them
HOPELESS_VARIANCE = 2.0  # at one point. Any more counts as this, so that one wild point cannot decide an average.


@dataclass
class Estimated:
    """The estimate, as a `Target`."""

    posterior: Posterior
    levels: Levels
    working: Working
    count: int  # of nodes in a level
    key: np.uint64  # It seeds the shifts, together with a point's distance from the working model's origin.

    def __post_init__(self) -> None:
        levels, predictors = self.levels, self.posterior.likelihood.family.predictors
        # The linear predictors that one point needs. Placing a node takes as long as one more for each column.
        evaluations = self.count * (levels.rows * predictors + levels.count * levels.width)
        self.dim, self.bounded = len(self.working.origin), self.posterior.bounded
        self.cost: float = NODE_COST * evaluations
        self._batch = max(TILE // evaluations, 1)

    def _nodes(self, points: Array) -> Nodes:
        width, levels = self.levels.width, self.levels.count
        shifts = uniforms_seeded_by(points - self.working.origin, self.key, width * levels)
        return self.levels.nodes(points, self.working, self.count, shifts.reshape(width, levels, -1))

    def log_density(self, points: Array) -> Array:
        value = in_batches(lambda some: self._nodes(some).log_integrals().sum(axis=0), points, self._batch)
        return finite_or_impossible(value + self.posterior.log_prior(points))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        raise TypeError("An estimated density has no gradient.")

    def with_effects(self, points: Array, rng: np.random.Generator) -> Array:
        """The posterior's own points, which also hold z."""
        key = rng.integers(2**63)  # each batch has a stream of its own, so that threads change no draw

        def of_batch(rows: Array) -> Array:
            return self._nodes(points[rows]).picked(np.random.default_rng([key, rows[0]]))

        return np.hstack([points, in_batches(of_batch, np.arange(len(points)), self._batch)])

    def variance(self, points: Array) -> float:
        """The log estimate's variance, averaged over these points. It comes from estimating every level twice."""

        def of_batch(some: Array) -> Array:
            first, second = (each._nodes(some).log_integrals() for each in (self, replace(self, key=~self.key)))
            outside = np.isnan(first).any(axis=0) & np.isnan(second).any(axis=0)
            return np.where(outside, 0, np.sum((first - second) ** 2, axis=0) / 2)

        return float(np.mean(np.fmin(in_batches(of_batch, points, self._batch), HOPELESS_VARIANCE)))
