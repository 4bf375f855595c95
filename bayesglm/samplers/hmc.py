"""Split Hamiltonian Monte Carlo, with the chains in lock step (Casas, Sanz-Serna and Shaw, arXiv 2207.07516).

In whitened coordinates z the posterior is a standard normal times a remainder: log p(z) = −|z|² / 2 + r(z). With
momentum v, the normal part's dynamics rotate (z, v), which is done exactly. A step through the angle h is

    kick:    v ← v + (h / 2) ∇r(z)
    rotate:  (z, v) ← (z cos h + v sin h, v cos h − z sin h)
    kick:    v ← v + (h / 2) ∇r(z)

Only the remainder needs small steps, and a quarter turn gives an independent draw of a normal posterior. The steps are
reversible and preserve volume, so accepting a trajectory with probability min(1, exp(−energy error)) leaves p
invariant. All chains take the same number of steps, so that one call of the target gives every chain's gradient.
"""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from .base import Draws, Target, Tick
from .whitening import Whitening, matrix_power, starts_in

# A trajectory's length, in quarter turns, is uniform around 1, since a fixed length can resonate with the posterior.
SHORTEST_PATH, LONGEST_PATH = 0.75, 1.35
SHORTEST_PATH_IF_BOUNDED = 0.1  # Near a boundary, only short paths stay in the support.
DIVERGENCE = 1000.0  # An energy error this large means that the integrator has become unstable. Stan uses the same.

# The steps in a trajectory start few, as suits a nearly normal posterior, and are only ever increased.
FIRST_STEPS = 2
MOST_STEPS = 64  # A posterior that needs more is better left to NUTS.
GOAL_ACCEPTANCE = 0.8  # the customary balance between the cost of more steps and the cost of rejections
POOR_ACCEPTANCE = 0.4  # Below this, a chain is close to being stuck.
STEP_GROWTH, STEP_GROWTH_IF_POOR = 1.4, 2  # Faster growth shortens the warm-up, but overshoots the steps needed.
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


class SplitHMC:
    """Chains that share a whitening. They warm up when created."""

    name = "hmc"

    def __init__(
        self, target: Target, whitening: Whitening, chains: int, rng: np.random.Generator, patience: int = MOST_STEPS
    ) -> None:
        """The warm-up is abandoned once it asks for more steps than `patience`."""
        self.chains = chains
        self.steps = FIRST_STEPS
        self._target = target
        self._rng = rng
        self._whitening = whitening
        self._divergences = 0
        self._state = self._state_at(self._whitening.whiten(starts_in(target, whitening, chains, rng)))
        self._warm_up(patience)

    def draw(self, count: int, tick: Tick) -> Draws:
        z, _, stats = self._run(count, tick)
        self._divergences += stats["diverging"].sum()
        return Draws(self._whitening.points(z), stats | {"n_steps": np.full(z.shape[:2], self.steps)})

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
        return State(z, log_density, self._whitening.whiten_gradient(gradient))

    def _run(self, count: int, tick: Tick) -> tuple[Array, Array, dict[str, Array]]:
        """Make `count` transitions. Return the positions, the gradients that the whitening covers, and statistics."""
        history = []
        for _ in range(count):
            acceptance, diverging, energy = self._transition()
            gradient = self._state.gradient[:, : len(self._whitening.centre)].copy()
            history.append((self._state.z, gradient, self._state.log_density, acceptance, diverging, energy))
            tick(self.chains)
        z, gradient, lp, acceptance, diverging, energy = (np.stack(part, axis=1) for part in zip(*history, strict=True))
        return z, gradient, {"lp": lp, "acceptance_rate": acceptance, "diverging": diverging, "energy": energy}

    def _transition(self) -> tuple[Array, Array, Array]:
        """Make one draw in every chain. Return the acceptance probabilities, the divergences and the energies."""
        angle = self._step_angles()
        momentum = self._rng.standard_normal(self._state.z.shape)
        proposed, final_momentum, left_support = self._trajectory(momentum, angle)
        first_energy, last_energy = _energy(self._state, momentum), _energy(proposed, final_momentum)
        energy_error = last_energy - first_energy

        # A path that leaves the support does so in reverse too, so refusing it keeps detailed balance.
        refused = left_support | np.isnan(energy_error)
        acceptance = np.where(refused, 0, np.exp(-np.maximum(energy_error, 0)))
        accepted = self._rng.random(self.chains) < acceptance
        self._state = self._state.moved_to(proposed, accepted)
        energy = np.where(accepted, last_energy, first_energy)

        diverged = np.isnan(energy_error) | (energy_error >= DIVERGENCE)
        if self._target.bounded:
            # Smaller steps would cross the boundary too, so such a path is not held against the step size.
            return np.where(left_support, 1, acceptance), diverged & ~left_support, energy
        return acceptance, diverged, energy

    def _step_angles(self) -> Array:
        """Draw the length of each chain's trajectory, and return the angle of one of its steps."""
        shortest = SHORTEST_PATH_IF_BOUNDED if self._target.bounded else SHORTEST_PATH
        quarter_turns = self._rng.uniform(shortest, LONGEST_PATH, (self.chains, 1))
        return quarter_turns * (np.pi / 2) / self.steps

    def _trajectory(self, momentum: Array, angle: Array) -> tuple[State, Array, Array]:
        """Integrate from the current state. Return the last state and momentum, and which paths left the support."""
        state = self._state
        cos, sin = np.cos(angle), np.sin(angle)
        left_support = np.zeros(self.chains, bool)
        for _ in range(self.steps):
            momentum = momentum + angle / 2 * state.remainder_gradient
            z, momentum = cos * state.z + sin * momentum, cos * momentum - sin * state.z
            state = self._state_at(z)
            momentum = momentum + angle / 2 * state.remainder_gradient
            left_support |= np.isinf(state.log_density)
        return state, momentum, left_support

    def _warm_up(self, patience: int) -> None:
        """Refit the whitening and add steps, in growing windows, until a window finds nothing to mend."""
        window = FIRST_WINDOW
        for _ in range(MOST_WINDOWS):
            z, gradient, stats = self._run(window, tick=lambda _: None)
            burn_in = window // 3  # The chains may still be on their way to the bulk of the posterior.
            change = self._refit_whitening(z[:, burn_in:], gradient[:, burn_in:])
            acceptance_by_chain = stats["acceptance_rate"].mean(axis=1)
            if _needs_more_steps(acceptance_by_chain, stats["diverging"]):
                self._multiply_steps(_step_growth(acceptance_by_chain))
            elif change < SETTLED_CHANGE and window > FIRST_WINDOW:  # The first window is too short to trust alone.
                return
            if self.steps > patience:
                return
            window = min(int(window * WINDOW_GROWTH), LONGEST_WINDOW)

    def _multiply_steps(self, factor: float) -> None:
        self.steps = min(int(np.ceil(self.steps * factor)), MOST_STEPS)

    def _refit_whitening(self, z: Array, gradient: Array) -> float:
        """Fit the whitening to a window's draws, and return the largest change in the log of a scale."""
        whitened = len(self._whitening.centre)  # A `LeadingWhitening` covers only the first coordinates.
        z = z[..., :whitened].reshape(-1, whitened)
        gradient = gradient.reshape(-1, whitened)
        if self._target.bounded:  # Gradients say nothing of where a boundary cuts the density off.
            centre, covariance = _moments_from_draws(z)
        else:
            centre, covariance = _moments_from_draws_and_gradients(z, gradient)
        scale = matrix_power(covariance, 0.5)
        self._whitening = self._whitening.within(centre, scale)

        # The chains stay at the same points, which now have other coordinates.
        update = type(self._whitening)(centre, scale)
        state = self._state
        self._state = State(update.whiten(state.z), state.log_density, update.whiten_gradient(state.gradient))
        return float(np.abs(np.log(np.linalg.eigvalsh(scale))).max())


def _energy(state: State, momentum: Array) -> Array:
    """Return each chain's Hamiltonian, |v|² / 2 − log p(z)."""
    return 0.5 * np.sum(momentum**2, axis=1) - state.log_density


def _needs_more_steps(acceptance_by_chain: Array, diverging: Array) -> bool:
    too_many_rejections = acceptance_by_chain.mean() < GOAL_ACCEPTANCE
    one_chain_is_stuck = acceptance_by_chain.min() < POOR_ACCEPTANCE
    return bool(too_many_rejections or one_chain_is_stuck or diverging.any())


def _step_growth(acceptance_by_chain: Array) -> float:
    return STEP_GROWTH_IF_POOR if acceptance_by_chain.mean() < POOR_ACCEPTANCE else STEP_GROWTH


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
