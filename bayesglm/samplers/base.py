"""What a sampler is given, and what it gives back.

A sampler sees a `Target` and a random generator, and knows nothing of the model. A point is the vector of all the
unconstrained parameters. Densities take many points at once, so that a likelihood is one matrix product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from ..compute.arrays import Array

type Tick = Callable[[int], object]  # It is called with the number of new draws, to report progress.

CACHED_NUMBERS = 200_000  # Work on many draws is done in parts of this size, which a core's cache can hold.


class Target(Protocol):
    """A log density, known up to a constant, of points shaped (count, dim)."""

    dim: int
    cost: float  # roughly, the floating-point operations for one point
    bounded: bool  # whether the density is zero in places, so that its support has a boundary

    def log_density(self, points: Array) -> Array:
        """Return the log density at each point, which is −∞ outside the support."""

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """Return the log density and its gradient at each point."""


class Proposer(Protocol):
    """A distribution of points that can be drawn from, and whose density is known."""

    def draw(self, count: int, rng: np.random.Generator) -> Array: ...

    def log_density(self, points: Array) -> Array: ...


class Warp(Protocol):
    """A smooth, invertible change of variables, from a sampler's coordinates y to points."""

    @property
    def pivots(self) -> Array:
        """The indices of the coordinates in which the map is not linear. With none, it is the identity."""

    def forward(self, y: Array) -> Array:
        """Return the points that have the coordinates y."""

    def backward(self, points: Array) -> Array:
        """Invert `forward`."""

    def log_jacobian(self, y: Array) -> Array:
        """Return log |det ∂point/∂y|."""

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        """Turn the log density's gradient in the points into the gradient in y of log density + log Jacobian."""


@dataclass(frozen=True)
class Draws:
    """The points that the chains visited, and the sampler's statistics under ArviZ's names."""

    points: Array  # (chains, draws, dim)
    stats: dict[str, Array]  # each (chains, draws)

    def then(self, more: "Draws") -> "Draws":
        """Return these draws followed, chain by chain, by `more`."""
        stats = {name: np.hstack([values, more.stats[name]]) for name, values in self.stats.items()}
        return Draws(np.hstack([self.points, more.points]), stats)

    @property
    def divergences(self) -> int:
        return int(np.sum(self.stats.get("diverging", 0)))


class Sampler(Protocol):
    """Markov chains that have been started and tuned, and can be continued at will."""

    name: str
    chains: int

    def draw(self, count: int, tick: Tick) -> Draws:
        """Continue every chain by `count` draws."""

    def doubt(self) -> str | None:
        """Give a reason to distrust the draws so far that R-hat and ESS would not show, if there is one."""


class Thinned:
    """Another sampler's chains, of which one draw in so many is kept."""

    def __init__(self, sampler: Sampler, every: int) -> None:
        self._sampler, self._every = sampler, every
        self.name, self.chains, self.doubt = sampler.name, sampler.chains, sampler.doubt

    def draw(self, count: int, tick: Tick) -> Draws:
        parts = np.array_split(range(count), min(self._every, count))  # so that no more is held than is kept
        return reduce(Draws.then, (self._part(len(part), tick) for part in parts))

    def _part(self, count: int, tick: Tick) -> Draws:
        draws, kept = self._sampler.draw(count * self._every, lambda _: None), slice(None, None, self._every)
        tick(count * self.chains)
        return Draws(draws.points[:, kept].copy(), {name: own[:, kept] for name, own in draws.stats.items()})
