"""Method 3: split Hamiltonian Monte Carlo, with the chains in lock step.

In whitened coordinates the posterior is a standard normal times a remainder. The normal part is a rotation
in phase space, which is done exactly; only the remainder needs small steps (Casas, Sanz-Serna and Shaw,
arXiv 2207.07516). A quarter turn gives an independent draw of a normal posterior.
"""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from .base import Draws, Target, Tick, Whitening, matrix_power, starts_in

MOST_STEPS = 64
DIVERGENCE = 1000.0  # an error in the energy


@dataclass(frozen=True)
class State:
    z: Array  # (chains, dim)
    value: Array
    gradient: Array  # in z


class SplitHMC:
    name = "hmc"

    def __init__(self, target: Target, whitenings: list[Whitening], chains: int, rng: np.random.Generator) -> None:
        self.chains, self._target, self._rng, self._whitening = chains, target, rng, whitenings[0]
        self.steps, self._divergences = 2, 0
        self._state = self._at(self._whitening.whiten(starts_in(target, whitenings, chains, rng)))
        self._warm_up()

    def _at(self, z: Array) -> State:
        value, gradient = self._target.value_and_gradient(self._whitening.points(z))
        return State(z, value, self._whitening.whiten_gradient(gradient))

    def _transition(self) -> tuple[Array, Array]:
        """One draw for every chain. Returns the acceptance probabilities, and which trajectories diverged."""
        old = new = self._state
        shortest = 0.1 if self._target.bounded else 0.75  # of a quarter turn; a long path often hits a wall
        angle = self._rng.uniform(shortest, 1.35, (self.chains, 1)) * (np.pi / 2) / self.steps
        cos, sin = np.cos(angle), np.sin(angle)
        momentum = self._rng.standard_normal(old.z.shape)
        error = old.value - 0.5 * np.sum(momentum**2, axis=1)
        left = np.zeros(self.chains, bool)  # the support; such a trajectory is refused in both directions
        for _ in range(self.steps):
            momentum = momentum + angle / 2 * (new.gradient + new.z)
            z, momentum = cos * new.z + sin * momentum, cos * momentum - sin * new.z
            new = self._at(z)
            momentum = momentum + angle / 2 * (new.gradient + new.z)
            left |= np.isinf(new.value)
        error += 0.5 * np.sum(momentum**2, axis=1) - new.value
        acceptance = np.where(left | np.isnan(error), 0, np.exp(-np.maximum(error, 0)))
        moved = self._rng.random(self.chains) < acceptance
        self._state = State(
            np.where(moved[:, None], new.z, old.z),
            np.where(moved, new.value, old.value),
            np.where(moved[:, None], new.gradient, old.gradient),
        )
        walled = left & self._target.bounded  # no fault of the step size
        return np.where(walled, 1, acceptance), ~(error < DIVERGENCE) & ~walled

    def _run(self, count: int, tick: Tick = int) -> tuple[Array, Array, dict[str, Array]]:
        """Positions and gradients (chains, count, dim), and statistics."""
        history = []
        for _ in range(count):
            acceptance, diverging = self._transition()
            history.append((self._state.z, self._state.gradient, self._state.value, acceptance, diverging))
            tick(self.chains)
        z, gradient, *stats = (np.stack(part, axis=1) for part in zip(*history, strict=True))
        return z, gradient, dict(zip(("lp", "acceptance_rate", "diverging"), stats, strict=True))

    def _warm_up(self) -> None:
        """Refit the whitening and add steps, in growing windows, until a window finds nothing to mend."""
        window = 12
        for _ in range(14):
            z, gradient, stats = self._run(window)
            change = self._refit(z[:, window // 3 :], gradient[:, window // 3 :])
            by_chain = stats["acceptance_rate"].mean(axis=1)
            if by_chain.mean() < 0.8 or by_chain.min() < 0.4 or stats["diverging"].any():
                self.steps = min(int(np.ceil(self.steps * (2 if by_chain.mean() < 0.4 else 1.4))), MOST_STEPS)
            elif change < 0.25 and window > 12:
                return
            window = min(int(window * 1.5), 100)

    def _refit(self, z: Array, gradient: Array) -> float:
        """Rescale so that draws and gradients have equal covariance, as a standard normal's do.

        Unlike the draws' covariance alone, this has no sampling noise when the posterior is normal.
        Returns the largest change in the log of a scale.
        """
        count = len(self._whitening.centre)
        z, gradient = z[..., :count].reshape(-1, count), gradient[..., :count].reshape(-1, count)
        prior = (5 + z.shape[1]) * np.eye(z.shape[1])
        draws, slopes = ((v - v.mean(axis=0)).T @ (v - v.mean(axis=0)) + prior for v in (z, gradient))
        if self._target.bounded:  # gradients know nothing of a wall
            covariance, centre = draws / (len(z) + prior[0, 0]), z.mean(axis=0)
        else:
            root, inverse_root = matrix_power(slopes, 0.5), matrix_power(slopes, -0.5)
            covariance = inverse_root @ matrix_power(root @ draws @ root, 0.5) @ inverse_root
            centre = z.mean(axis=0) + covariance @ np.clip(gradient.mean(axis=0), -1, 1)
        scale = matrix_power(covariance, 0.5)
        step = type(self._whitening)(centre, scale)
        self._whitening = self._whitening.within(step.centre, step.scale)
        self._state = State(step.whiten(self._state.z), self._state.value, step.whiten_gradient(self._state.gradient))
        return float(np.abs(np.log(np.linalg.eigvalsh(scale))).max())

    def slow_down(self) -> bool:
        """Take smaller steps from here on, if that is still possible."""
        if self.steps == MOST_STEPS:
            return False
        self.steps, self._divergences = min(3 * self.steps, MOST_STEPS), 0
        return True

    def draw(self, count: int, tick: Tick) -> Draws:
        z, _, stats = self._run(count, tick)
        self._divergences += stats["diverging"].sum()
        return Draws(self._whitening.points(z), stats | {"n_steps": np.full(z.shape[:2], self.steps)})

    def doubt(self) -> str | None:
        return f"{self._divergences} trajectories diverged" if self._divergences else None
