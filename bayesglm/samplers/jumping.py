"""Hamiltonian Monte Carlo that also jumps between the modes of a few rows, such as a level's (`posterior/jumps.py`).

A chain has a state s, which says what jumps it has made, and a point x in the cell of the mode that they start from.
Its draw is x with the jumps added to b. So one set of coordinates suits every mode. The target of (x, s) is the
posterior at that draw if the draw is in the cell of s, and zero if not. The cells part the space, so the draws have
the exact posterior, whatever the jumps are. Two Metropolis steps alternate:

1. A trajectory moves x, with s held. It is refused if it ends in another cell.
2. Some sites in turn propose another of their modes, with x held.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..posterior.density import Posterior
from ..posterior.jumps import Jumps
from .base import Draws, Tick
from .coordinates.choice import Coordinates
from .hmc import SplitHMC

THETA_STEP = 1e-6  # of forward differences. An error in a gradient costs only rejections.
# Each proposal costs a density. With many sites, each waits a few draws for its turn.
LEAST_PROPOSALS, MOST_WAIT = 8, 3
STAYING = 0.1  # the chance that a site proposes no change, so that two equal modes do not merely alternate


@dataclass
class Shifts:
    """What each chain's jumps add to b. The sampler sets them, and its target reads them."""

    density: Posterior
    in_b: Array | None = None  # (chains, size); None until the chains have started

    def applied(self, points: Array) -> Array:
        """To some points of the posterior for each chain, with the chains varying fastest."""
        if self.in_b is None:
            return points
        theta, b = self.density.theta_and_b(points)
        return self.density.points(theta, b + np.tile(self.in_b, (len(b) // len(self.in_b), 1)))


class Shifted:
    """A target at each chain's shifted point. Given θ its coordinates are linear in b, so the Jacobian is 1."""

    def __init__(self, coordinates: Coordinates, shifts: Shifts) -> None:
        self._coordinates, self._target, self._shifts = coordinates, coordinates.unwarped, shifts
        self.dim, self.cost, self.bounded = self._target.dim, self._target.cost, self._target.bounded
        # With effects the coordinates begin with θ, and a shift's size in them depends on it.
        layout = shifts.density.layout
        self._nudges = THETA_STEP * np.eye(layout.n_theta if layout.learnt else 0, self.dim)

    def _shifted(self, points: Array) -> Array:
        return self._coordinates.reduce(self._shifts.applied(self._coordinates.complete(points)))

    def log_density(self, points: Array) -> Array:
        return self._target.log_density(self._shifted(points))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        nudged = np.vstack([points, *(points + nudge for nudge in self._nudges)])
        shifted = self._shifted(nudged).reshape(-1, *points.shape)
        value, gradient = self._target.value_and_gradient(shifted[0])
        gradient[:, : len(self._nudges)] = np.vecdot(shifted[1:] - shifted[0], gradient).T / THETA_STEP
        return value, gradient


class JumpingHMC(SplitHMC):
    """Its draws are points of the posterior."""

    name = "hmc with jumps"

    def __init__(
        self,
        density: Posterior,
        jumps: Jumps,
        each: list[Coordinates],
        fold: Callable[[list[Coordinates]], Coordinates],
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        """`each` has every region's coordinates, and `fold` makes one set of them."""
        self._density, self._jumps, self._shifts = density, jumps, Shifts(density)
        self._coordinates = fold([replace(own, unwarped=Shifted(own, self._shifts)) for own in each])
        self._made = np.zeros((chains, len(jumps)), bool)
        self._turn = 0
        self._unshifted: Array | None = None
        self._history: list[tuple[Array, Array]] = []
        super().__init__(self._coordinates.target, self._coordinates.whitening, chains, rng)

    def draw(self, count: int, tick: Tick) -> Draws:
        self._history.clear()
        stats = super().draw(count, tick).stats
        points, log_densities = (np.stack(part, axis=1) for part in zip(*self._history, strict=True))
        return Draws(points, stats | {"lp": log_densities})

    def _transition(self) -> tuple[Array, Array, Array]:
        before = self._state
        x = self._points() if self._unshifted is None else self._unshifted
        statistics = super()._transition()
        proposed = self._points()
        stays = self._keeps_to_its_cell(self._draws(x, self._made), self._draws(proposed, self._made), self._made)
        self._unshifted = np.where(stays[:, None], proposed, x)
        z = np.where(stays[:, None], self._state.z, before.z)

        self._history.append(self._jump(self._unshifted))
        self._shifts.in_b = self._made @ self._jumps.moves
        self._state = self._state_at(z)
        return statistics

    def _points(self) -> Array:
        """Each chain's x. If regions are folded, this chooses among them."""
        return self._coordinates.complete(self._coordinates.warp.forward(self._whitening.points(self._state.z)))

    def _draws(self, x: Array, made: Array) -> Array:
        return Shifts(self._density, made @ self._jumps.moves).applied(x)

    def _keeps_to_its_cell(self, current: Array, proposed: Array, made: Array) -> Array:
        """A chain may have started outside its cell, and must then be free to find its way in."""
        is_now, would_be = (self._jumps.states(self._density.theta_and_b(points)[1]) for points in (current, proposed))
        return np.all((would_be == made) | (is_now != self._made), axis=1)

    def _jump(self, x: Array) -> tuple[Array, Array]:
        """Update the states. Return the draws and their log densities."""
        sites, current = self._jumps.sites, self._draws(x, self._made)
        log_density = self._density.log_density(current)
        for _ in range(min(len(sites), max(LEAST_PROPOSALS, len(sites) // MOST_WAIT))):
            self._turn = (self._turn + 1) % len(sites)
            made = self._proposed_states(sites[self._turn])
            proposed = self._draws(x, made)
            proposed_log_density = self._density.log_density(proposed)
            accepted = log_density < proposed_log_density + self._rng.standard_exponential(self.chains)
            accepted &= self._keeps_to_its_cell(current, proposed, made)
            self._made[accepted], current[accepted] = made[accepted], proposed[accepted]
            log_density[accepted] = proposed_log_density[accepted]
        return current, log_density

    def _proposed_states(self, site: Array) -> Array:
        """Each chain proposes one of the site's other modes, all of which are equally likely."""
        modes = np.arange(1, len(site) + 1)  # and 0 is the one that the jumps start from
        other = (self._made[:, site] @ modes + self._rng.choice(modes, self.chains)) % (len(site) + 1)
        moving = self._rng.random(self.chains) > STAYING
        made = self._made.copy()
        made[np.ix_(moving, site)] = other[moving, None] == modes
        return made
