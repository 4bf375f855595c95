"""What the Gibbs samplers for a `Ridge` or `Horseshoe` share: their state, their warm-up and three small moves.

An iteration draws the precisions of any Student priors, given which those are normal. It then moves the coefficients,
the shrinkage's scales and the variances, which is where the samplers differ (`likelihoods.py`). The family's extra
parameters take a step of a random walk. Where there are several modes, each chain tries to swap its own for another.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from ...compute.arrays import Array, finite_or_impossible
from ...compute.blocks import joined
from ...posterior.mode import starting_point, with_scales
from ...posterior.region import Region
from ...posterior.specification import Specification
from ...terms.shrinkage import SLAB, ScaleParts
from ..base import Draws, Tick
from ..diagnostics import diagnose
from .mode_swaps import ModeSwaps

WINDOWS = (40, 60, 100, 200, 400)  # of the warm-up. Before each, a sampler may adapt to the states of the last.
STATES_APART = 10  # iterations between those states
WALK_GOAL = 0.44  # the best acceptance rate for a random walk in one dimension
FIRST_LEARNING_RATE, LATER_LEARNING_RATE = 0.15, 0.15 / 5  # of the step sizes, in the two halves of a window
EFFECTIVE_SHARE = 0.25  # of the kept draws. Thinning aims at this, so that the default number of draws is healthy.
MOST_THINNING = 100


@dataclass(frozen=True)
class State:
    """Each field has the chains on its first axis."""

    x: Array  # the common coefficients, as `scaled`
    effects: Array
    theta: Array
    eta: Array  # the rows of the first linear predictor, then those of the second, and so on

    def moved_to(self, proposed: "State", accepted: Array) -> "State":
        pairs = zip(vars(proposed).values(), vars(self).values(), strict=True)
        return State(*(new if new is old else np.where(accepted[:, None], new, old) for new, old in pairs))


class ShrunkChains(ABC):
    """Chains in lock step. They start in the `modes` by turns, or else at the intercept-only fit."""

    name = "gibbs"

    def __init__(self, spec: Specification, modes: list[Region], chains: int, rng: np.random.Generator) -> None:
        layout = spec.layout
        assert layout.shrinkage is not None
        self.chains, self._rng, self._layout, self._density = chains, rng, layout, spec.density
        self._shrinkage, self._scales = layout.shrinkage, layout.theta_slice(layout.shrinkage)
        self._family, self._block = spec.regression.family, joined(spec.likelihood.rows, "A shrinkage prior")
        self._offset = self._predictor(np.zeros((1, layout.n_common)), np.zeros((1, layout.n_effects)))[0]
        unit_vectors = np.eye(layout.n_common), np.zeros((layout.n_common, layout.n_effects))
        self._X = self._predictor(*unit_vectors, with_offset=False).T

        starts = [(with_scales(spec, region.mode.theta, region.mode.b), region.mode.b) for region in modes]
        theta, b = map(np.array, zip(*islice(cycle(starts or [starting_point(spec)]), chains), strict=True))
        x, effects = spec.density.split(b)
        self._state = State(x, effects, theta, self._predictor(x, effects))
        if not modes:  # so that R-hat would show chains that cannot meet
            self._logs(theta).of_global[...] += rng.standard_normal((chains, 1))

        self._n_searched = spec.searched.layout.n_theta
        self._swaps = ModeSwaps(modes, layout.n_common) if len(modes) > 1 else None
        self._log_steps = np.full(len(layout.unknown_extras), -0.5 * np.log(spec.basis.total_weight))
        self._log_stretch = -1.0
        self._thinning = 1

    @abstractmethod
    def _move_coefficients(self, precisions: Array, learning_rate: float) -> None:
        """Move all but the extra parameters, given the priors' precisions. After the warm-up the rate is zero."""

    @abstractmethod
    def _adapt(self, eta: Array, theta: Array) -> None:
        """Prepare the moves for states like these."""

    def warm_up(self) -> None:
        states = [self._state]
        for window in WINDOWS:
            later = states[len(states) // 2 :]
            self._adapt(np.vstack([state.eta for state in later]), np.vstack([state.theta for state in later]))
            states, points = [], []
            for count in range(window):
                self._iterate(FIRST_LEARNING_RATE if count < window / 2 else LATER_LEARNING_RATE)
                if count % STATES_APART == 0:
                    states.append(self._state)
                if window == WINDOWS[-1]:
                    points.append(self._points(self._state))
        least_ess = diagnose(self._layout.watched(np.stack(points, axis=1))).ess_bulk.min()
        wanted = np.ceil(EFFECTIVE_SHARE * self.chains * len(points) / np.fmax(least_ess, 1))
        self._thinning = int(np.clip(wanted, 1, MOST_THINNING))

    def draw(self, count: int, tick: Tick) -> Draws:
        points = np.empty((self.chains, count, self._density.dim))
        for j in range(count):
            for _ in range(self._thinning):
                self._iterate(0)
            points[:, j] = self._points(self._state)
            tick(self.chains)
        lp = self._density.log_density(points.reshape(-1, self._density.dim))
        return Draws(points, {"lp": lp.reshape(self.chains, count)})

    def doubt(self) -> str | None:
        return None

    def _iterate(self, learning_rate: float) -> None:
        self._move_coefficients(self._density.prior.random_precision(self._rng, self._state.x), learning_rate)
        if len(self._log_steps):
            self._walk_extras(learning_rate)
        if self._swaps:
            self._swap(self._swaps)

    def _points(self, state: State) -> Array:
        return self._density.points(state.theta, np.hstack([state.x, state.effects]))

    def _logs(self, theta: Array) -> ScaleParts:
        """Views of the shrinkage's scales."""
        return ScaleParts.of(theta[:, self._scales])

    def _with_scales(self, theta: Array, scales: Array) -> Array:
        return np.hstack([theta[:, : self._scales.start], scales])

    # The likelihood.

    def _predictor(self, x: Array, effects: Array, with_offset: bool = True) -> Array:
        block = self._block if with_offset else replace(self._block, offset=np.zeros(len(self._block)))
        return self._flat(
            self._density.likelihood.columns.predictor(block, self._density.gamma(np.hstack([x, effects])))
        )

    def _with_slopes(self, x: Array, theta: Array) -> State:
        """The state with other common coefficients and θ."""
        effects = self._state.effects
        return State(x, effects, theta, self._predictor(x, effects) if effects.size else x @ self._X.T + self._offset)

    def _by_predictor(self, eta: Array) -> Array:
        """A copy, in the shape that a family takes."""
        return eta.reshape(len(eta), self._family.predictors, -1).swapaxes(0, 1).copy()

    @staticmethod
    def _flat(by_predictor: Array) -> Array:
        return by_predictor.swapaxes(0, 1).reshape(by_predictor.shape[1], -1)

    def _aux(self, theta: Array) -> Any:
        return self._family.as_aux(self._layout.extra_values(theta))

    def _log_likelihood(self, eta: Array, theta: Array) -> Array:
        value = self._family.log_likelihood(self._block, self._by_predictor(eta), self._aux(theta))
        return self._in_range(value, eta)

    def _in_range(self, value: Array, eta: Array) -> Array:
        if self._family.bounded:
            value = np.where(self._family.in_range(self._by_predictor(eta)).all(axis=(0, 2)), value, -np.inf)
        return finite_or_impossible(value)

    # Metropolis moves.

    def _accepted(self, gain: Array) -> Array:
        """Metropolis's rule, for each chain's gain in log density."""
        return gain + self._rng.standard_exponential(self.chains) > 0

    def _propose(self, gain: Array, proposed: State) -> float:
        """Move the chains that accept, and return their share."""
        accepted = self._accepted(gain)
        self._state = self._state.moved_to(proposed, accepted)
        return float(accepted.mean())

    def _stretch(self, learning_rate: float) -> None:
        """Multiply the shrunk slopes and their prior sds by one factor. Nearly separated data hardly notice."""
        shrinkage, state, theta = self._shrinkage, self._state, self._state.theta.copy()
        steps = np.exp(self._log_stretch) * self._rng.standard_normal((self.chains, 1))
        old, new = self._logs(state.theta), self._logs(theta)
        new.of_global[...] += steps
        new.of_slab[...] += 2 * steps
        proposed = self._with_slopes(state.x * np.exp(steps * shrinkage.is_shrunk), theta)
        gain = self._log_likelihood(proposed.eta, state.theta) - self._log_likelihood(state.eta, state.theta)
        for prior, before, after in (
            (shrinkage.global_prior, old.of_global, new.of_global),
            (SLAB, old.of_slab, new.of_slab),
        ):
            gain += np.sum(prior.log_density(after) - prior.log_density(before), axis=1)
        self._log_stretch += learning_rate * (self._propose(gain, proposed) - WALK_GOAL)

    def _walk_extras(self, learning_rate: float) -> None:
        def log_density(theta: Array) -> Array:
            return self._log_likelihood(self._state.eta, theta) + self._layout.theta_log_prior(theta)

        theta = self._state.theta
        here = log_density(theta)
        for j, log_step in enumerate(self._log_steps):
            proposed = theta.copy()
            proposed[:, j] += np.exp(log_step) * self._rng.standard_normal(self.chains)
            there = log_density(proposed)
            accepted = self._accepted(there - here)
            theta, here = np.where(accepted[:, None], proposed, theta), np.where(accepted, there, here)
            self._log_steps[j] += learning_rate * (accepted.mean() - WALK_GOAL)
        self._state = replace(self._state, theta=theta)

    def _swap(self, swaps: ModeSwaps) -> None:
        """Any local scales are held. A point's density differs from a state's by the Jacobian of standardising."""

        def log_density(state: State) -> Array:
            return self._density.log_density(self._points(state)) + self._layout.penalty.weights(state.theta).log_volume

        state, (searched, held) = self._state, np.split(self._state.theta, [self._n_searched], axis=1)
        leading, effects, log_jacobian = swaps.propose(np.hstack([state.x, searched]), state.effects, self._rng)
        x, searched = np.split(leading, [self._layout.n_common], axis=1)
        proposed = State(x, effects, np.hstack([searched, held]), self._predictor(x, effects))
        self._propose(log_density(proposed) - log_density(state) + log_jacobian, proposed)
