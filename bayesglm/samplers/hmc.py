"""Split Hamiltonian Monte Carlo, with the chains in lock step (Casas, Sanz-Serna and Shaw, arXiv 2207.07516).

In whitened coordinates z the posterior is a standard normal times a remainder: log p(z) = −|z|² / 2 + r(z). With
momentum v, the normal part's dynamics rotate (z, v), which is done exactly. A step through the angle h is

    kick:    v ← v + (h / 2) ∇r(z)
    rotate:  (z, v) ← (z cos h + v sin h, v cos h − z sin h)
    kick:    v ← v + (h / 2) ∇r(z)

Only the remainder needs small steps, and a quarter turn gives an independent draw of a normal posterior. The steps are
reversible and preserve volume, so accepting a trajectory with probability min(1, exp(−energy error)) leaves p
invariant. All chains take the same number of steps, so that one call of the target gives every chain's gradient.

A trajectory that fails outright, as in the neck of a funnel, is tried again in smaller steps. Its end is then accepted
by the rule of delayed rejection, which asks that the large steps would have failed from there too (Modi, Barnett and
Carpenter, arXiv 2110.00610). So the steps can suit the bulk, and the chains still enter the neck. A trajectory counts
as divergent only if its second try diverges too.
"""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from ..compute.threads import in_batches
from .base import CACHED_NUMBERS, Draws, Target, Tick
from .coordinates.shear import Sheared
from .coordinates.whitening import Whitening, matrix_power, starts_in
from .hmc_kernels import DIVERGENCE, FAILURE, REFINEMENT

# A trajectory's length, in quarter turns, is uniform around 1, since a fixed length can resonate with the posterior.
SHORTEST_PATH, LONGEST_PATH = 0.75, 1.35
SHORTEST_PATH_IF_BOUNDED = 0.1  # Near a boundary, only short paths stay in the support.
# Whitened draws of a posterior that is far from normal have an sd above 1, and take that much longer to cross it.
MOST_SLOWNESS = 1.25  # A longer path would bring the coordinates that are normal back to where they began.

# The steps in a trajectory. The rejections fall about as the square of their number.
FIRST_STEPS = 3
MOST_STEPS = 64  # A posterior that needs more is better left to NUTS.
GOAL_ACCEPTANCE = 0.8  # the customary balance between the cost of more steps and the cost of rejections
POOR_ACCEPTANCE = 0.4  # Below this, a chain is close to being stuck.
MOST_FAILURES = 0.02  # of the trajectories. With more, the second tries cost more than another step would.
STEP_GROWTH, STEP_GROWTH_IF_POOR = 1.25, 2  # Faster growth shortens the warm-up, but overshoots the steps needed.
STEP_GROWTH_AFTER_DIVERGENCE = 3  # Each such retry costs a whole run, so it is bold.

# The warm-up's windows start short, to mend a bad whitening early, and grow, to estimate a good one precisely.
FIRST_WINDOW, WINDOW_GROWTH, LONGEST_WINDOW = 12, 1.5, 100
MOST_WINDOWS = 14  # about 1,000 transitions in all, after which the diagnostics must judge the result
SETTLED_CHANGE = 0.25  # A refit that changes no log scale by this much would hardly change the speed.
PRIOR_DRAWS_MARGIN = 5  # The old whitening counts as dim + 5 draws, which keeps a short window's covariance regular.
MOST_MEAN_GRADIENT = 1  # in z; it stops a few huge gradients from throwing the centre far away


@dataclass(frozen=True)
class State:
    """The position of every chain, with the log density and its gradient in z there."""

    z: Array  # (chains, dim)
    log_density: Array
    gradient: Array

    @property
    def remainder_gradient(self) -> Array:
        """∇r, the part of the gradient that a standard normal does not account for."""
        return self.gradient + self.z

    def moved_to(self, proposed: "State", accepted: Array) -> "State":
        """Move the chains that accepted their proposals, and leave the others."""
        return State(
            np.where(accepted[:, None], proposed.z, self.z),
            np.where(accepted, proposed.log_density, self.log_density),
            np.where(accepted[:, None], proposed.gradient, self.gradient),
        )


@dataclass(frozen=True)
class Path:
    """Where each chain's trajectory ended."""

    end: State
    momentum: Array
    error: Array  # in the energy; it is infinite if the density was zero anywhere on the way
    met_a_wall: Array  # whether that was because the support has a boundary


class SplitHMC:
    """Chains that share a whitening. They warm up when created."""

    name = "hmc"

    def __init__(self, target: Target, whitening: Whitening, chains: int, rng: np.random.Generator) -> None:
        self.chains = chains
        self.steps = FIRST_STEPS
        self._target = target
        self._rng = rng
        self._whitening = whitening
        self._divergences = 0
        self._slowness = 1.0
        self._state = self._state_at(self._whitening.whiten(starts_in(target, whitening, chains, rng)))
        self._warm_up()

    def draw(self, count: int, tick: Tick) -> Draws:
        points, log_jacobian, stats = self._positions(count, tick)
        self._divergences += stats["diverging"].sum()
        lp = stats["lp"] - log_jacobian
        return Draws(points, stats | {"lp": lp, "n_steps": np.full(lp.shape, self.steps)})

    def _positions(self, count: int, tick: Tick) -> tuple[Array, Array, dict[str, Array]]:
        """Make some draws. Return their points, the whitening's log Jacobian there, and their statistics."""
        z, _, stats = self._run(count, tick, with_gradients=False)
        points = in_batches(self._whitening.points, z.reshape(-1, z.shape[-1]), 1 + CACHED_NUMBERS // z.shape[-1])
        return points.reshape(z.shape), self._whitening.log_jacobian(z), stats

    def doubt(self) -> str | None:
        return f"{self._divergences} trajectories diverged" if self._divergences else None

    def slow_down(self) -> bool:
        """Take smaller steps from here on, and forget past divergences. Return False if the steps cannot shrink."""
        if self.steps == MOST_STEPS:
            return False
        self._multiply_steps(STEP_GROWTH_AFTER_DIVERGENCE)
        self._divergences = 0
        return True

    def _state_at(self, z: Array) -> State:
        log_density, gradient = self._target.value_and_gradient(self._whitening.points(z))
        return State(z, log_density + self._whitening.log_jacobian(z), self._whitening.chain_rule(z, gradient))

    def _run(self, count: int, tick: Tick, with_gradients: bool) -> tuple[Array, Array, dict[str, Array]]:
        """Make `count` transitions. Return the positions, the gradients if they are wanted, and statistics."""
        history = []
        for _ in range(count):
            acceptance, diverging, energy = self._transition()
            gradient = self._state.gradient if with_gradients else np.empty((self.chains, 0))
            history.append((self._state.z, gradient, self._state.log_density, acceptance, diverging, energy))
            tick(self.chains)
        z, gradient, lp, acceptance, diverging, energy = (np.stack(part, axis=1) for part in zip(*history, strict=True))
        return z, gradient, {"lp": lp, "acceptance_rate": acceptance, "diverging": diverging, "energy": energy}

    def _transition(self) -> tuple[Array, Array, Array]:
        """Make one draw in every chain. Return the acceptance probabilities, the divergences and the energies."""
        start, length = self._state, self._path_lengths(self._rng, (self.chains, 1))
        momentum = self._rng.standard_normal(start.z.shape)
        path = self._trajectory(start, momentum, length, self.steps)

        # A path that leaves the support does so in reverse too, so refusing it keeps detailed balance.
        acceptance = np.exp(-np.maximum(path.error, 0))
        accepted = self._rng.random(self.chains) < acceptance
        self._state = start.moved_to(path.end, accepted)
        energy, diverged = _energy(start, momentum) + np.where(accepted, path.error, 0), np.zeros(self.chains, bool)

        if (failed := self._failed(path) & ~accepted).any():
            second = self._trajectory(start, momentum, length, REFINEMENT * self.steps)
            back = self._trajectory(second.end, -second.momentum, length, self.steps)
            odds = np.exp(-second.error) * np.expm1(-back.error) / np.expm1(-path.error)
            accepted = failed & self._failed(back) & (self._rng.random(self.chains) < odds)
            self._state, energy = (
                self._state.moved_to(second.end, accepted),
                energy + np.where(accepted, second.error, 0),
            )
            diverged = failed & self._failed(second) & (second.error >= DIVERGENCE)
        return np.where(path.met_a_wall, 1, acceptance), diverged, energy

    @staticmethod
    def _failed(path: Path) -> Array:
        """Smaller steps would meet a wall too, so that is not held against the step size."""
        return (path.error > FAILURE) & ~path.met_a_wall

    def _path_lengths(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        """Draw the angle of each chain's trajectory."""
        shortest = SHORTEST_PATH_IF_BOUNDED if self._target.bounded else SHORTEST_PATH
        return self._slowness * rng.uniform(shortest, LONGEST_PATH, shape) * np.pi / 2

    def _trajectory(self, start: State, first_momentum: Array, length: Array, steps: int) -> Path:
        state, momentum, angle = start, first_momentum, length / steps
        cos, sin = np.cos(angle), np.sin(angle)
        left_support = np.zeros(self.chains, bool)
        for _ in range(steps):
            momentum = momentum + angle / 2 * state.remainder_gradient
            z, momentum = cos * state.z + sin * momentum, cos * momentum - sin * state.z
            state = self._state_at(z)
            momentum = momentum + angle / 2 * state.remainder_gradient
            left_support |= np.isinf(state.log_density)
        error = _energy(state, momentum) - _energy(start, first_momentum)
        error = np.where(np.isfinite(error) & ~left_support, error, np.inf)
        return Path(state, momentum, error, left_support & self._target.bounded)

    def _warm_up(self) -> None:
        """Refit the whitening and the steps, in growing windows, until a window finds nothing to mend."""
        window, too_few = FIRST_WINDOW, 0
        for _ in range(MOST_WINDOWS):
            z, gradient, stats = self._run(window, tick=lambda _: None, with_gradients=True)
            burn_in = window // 3  # The chains may still be on their way to the bulk of the posterior.
            change = self._refit_whitening(z[:, burn_in:], gradient[:, burn_in:])
            is_settled = change < SETTLED_CHANGE and window > FIRST_WINDOW  # The first is too short to trust alone.

            acceptance = stats["acceptance_rate"]
            if _needs_more_steps(acceptance, stats["diverging"]):
                too_few = self.steps if is_settled else too_few
                self._multiply_steps(STEP_GROWTH_IF_POOR if acceptance.mean() < POOR_ACCEPTANCE else STEP_GROWTH)
            elif (enough := max(_fewest_steps(acceptance, self.steps), too_few + 1)) < self.steps:
                self.steps = enough
            elif is_settled:
                return
            window = min(int(window * WINDOW_GROWTH), LONGEST_WINDOW)

    def _multiply_steps(self, factor: float) -> None:
        self.steps = min(int(np.ceil(self.steps * factor)), MOST_STEPS)

    def _refit_whitening(self, z: Array, gradient: Array) -> float:
        """Fit the whitening to a window's draws, and return the largest change in the log of a scale."""
        z, gradient = z.reshape(-1, self._target.dim), gradient.reshape(-1, self._target.dim)
        points = self._whitening.points(self._state.z)
        if isinstance(self._whitening, Sheared) and not self._target.bounded:
            self._whitening, gradient = self._whitening.with_rest_refitted(z, gradient)
        z, gradient = z[:, : len(self._whitening.centre)], gradient[:, : len(self._whitening.centre)]
        if self._target.bounded:  # Gradients say nothing of where a boundary cuts the density off.
            centre, covariance = _moments_from_draws(z)
        else:
            centre, covariance = _moments_from_draws_and_gradients(z, gradient)
        scale = matrix_power(covariance, 0.5)
        self._whitening = self._whitening.within(centre, scale)
        sds = np.std(np.linalg.solve(scale, z.T), axis=1)
        self._slowness = float(np.clip(sds.max(), 1, MOST_SLOWNESS))

        # The chains stay at the same points, which now have other coordinates.
        self._state = self._state_at(self._whitening.whiten(points))
        return float(np.abs(np.log(np.linalg.eigvalsh(scale))).max())


def _energy(state: State, momentum: Array) -> Array:
    """Return each chain's Hamiltonian, |v|² / 2 − log p(z)."""
    return 0.5 * np.sum(momentum**2, axis=1) - state.log_density


def _needs_more_steps(acceptance: Array, diverging: Array) -> bool:
    """The arguments are shaped (chains, draws)."""
    too_many_rejections = acceptance.mean() < GOAL_ACCEPTANCE
    one_chain_is_stuck = acceptance.mean(axis=1).min() < POOR_ACCEPTANCE
    too_many_failures = np.mean(acceptance < np.exp(-FAILURE)) > MOST_FAILURES
    return bool(too_many_rejections or one_chain_is_stuck or too_many_failures or diverging.any())


def _fewest_steps(acceptance: Array, steps: int) -> int:
    """Those that should still reach the goal. A trajectory that failed shows that fewer would be unstable."""
    if np.any(acceptance < np.exp(-FAILURE)):
        return steps
    return int(np.ceil(steps * np.sqrt((1 - acceptance.mean()) / (1 - GOAL_ACCEPTANCE))))


def _moments_from_draws(z: Array) -> tuple[Array, Array]:
    """Return the draws' mean, and their covariance shrunk towards the identity."""
    count, dim = z.shape
    return z.mean(axis=0), _scatter(z) / (count + _prior_draws(dim))


def _moments_from_draws_and_gradients(z: Array, gradient: Array) -> tuple[Array, Array]:
    """Return the centre and covariance C whose whitening gives draws and gradients equal covariance.

    A standard normal has that property, since its gradient is −z. So C solves C cov(gradient) C = cov(z). Unlike the
    draws' covariance alone, the solution has no sampling noise when the posterior is normal. Nor has the centre, which
    is a Newton step from the draws' mean.
    """
    gradient_scatter = _scatter(gradient)
    root = matrix_power(gradient_scatter, 0.5)
    inverse_root = matrix_power(gradient_scatter, -0.5)
    covariance = inverse_root @ matrix_power(root @ _scatter(z) @ root, 0.5) @ inverse_root
    mean_gradient = np.clip(gradient.mean(axis=0), -MOST_MEAN_GRADIENT, MOST_MEAN_GRADIENT)
    return z.mean(axis=0) + covariance @ mean_gradient, covariance


def _scatter(values: Array) -> Array:
    """Return the centred sums of squares and products, plus those of some prior draws of a standard normal."""
    dim = values.shape[1]
    mean = values.mean(axis=0)
    return (values - mean).T @ (values - mean) + _prior_draws(dim) * np.eye(dim)


def _prior_draws(dim: int) -> int:
    return dim + PRIOR_DRAWS_MARGIN
