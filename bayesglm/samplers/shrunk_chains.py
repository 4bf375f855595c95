"""What the Gibbs samplers for a `Ridge` or `Horseshoe` share: their state, their warm-up and two small moves.

An iteration first moves the coefficients and the shrinkage's scales, which is where the samplers differ
(`shrunk_gibbs.py`). The family's extra parameters then take a step of a random walk.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..posterior.shrunk import ShrunkPosterior
from ..terms.shrinkage import SLAB
from .base import Draws, Tick
from .diagnostics import diagnose

WINDOWS = (40, 60, 100, 200, 400)  # of the warm-up. Before each, a sampler may adapt to the states of the last.
STATES_APART = 10  # iterations between those states
WALK_GOAL = 0.44  # the best acceptance rate for a random walk in one dimension
FIRST_LEARNING_RATE, LATER_LEARNING_RATE = 0.15, 0.15 / 5  # of the step sizes, in the two halves of a window
EFFECTIVE_SHARE = 0.25  # of the kept draws. Thinning aims at this, so that the default number of draws is healthy.
MOST_THINNING = 100


class ShrunkChains(ABC):
    """Chains in lock step. x holds their common coefficients, as `scaled`."""

    name = "gibbs"

    def __init__(self, posterior: ShrunkPosterior, chains: int, rng: np.random.Generator) -> None:
        spec, start = posterior.spec, np.tile(posterior.start, (chains, 1))
        self.chains, self._posterior, self._rng, self._layout = chains, posterior, rng, spec.layout
        self._family, self._block = spec.regression.family, posterior.block
        self._X = self._block.X @ spec.density.to_gamma
        self._x, self._theta, _ = spec.layout.split(posterior.centred(start))
        self._eta = self._predictor(self._x)
        self._scales = posterior.split(start)[1].copy()
        self._scales[:, 0] += rng.standard_normal(chains)  # so that R-hat would show chains that cannot meet
        self._log_steps = np.full(spec.layout.n_theta, -0.5 * np.log(spec.basis.total_weight))
        self._log_stretch = -1.0
        self._thinning = 1

    @abstractmethod
    def _move_coefficients(self, learning_rate: float) -> None:
        """Move x, η and the scales, given θ. After the warm-up the learning rate is zero."""

    @abstractmethod
    def _adapt(self, eta: Array, theta: Array) -> None:
        """Prepare the moves for states like these."""

    def warm_up(self) -> None:
        states = [(self._eta, self._theta)]
        for window in WINDOWS:
            eta, theta = zip(*states[len(states) // 2 :], strict=True)
            self._adapt(np.vstack(eta), np.vstack(theta))
            states, points = [], []
            for count in range(window):
                self._iterate(FIRST_LEARNING_RATE if count < window / 2 else LATER_LEARNING_RATE)
                if count % STATES_APART == 0:
                    states.append((self._eta, self._theta))
                if window == WINDOWS[-1]:
                    points.append(self._points())
        least_ess = diagnose(self._posterior.watched(np.stack(points, axis=1))).ess_bulk.min()
        wanted = np.ceil(EFFECTIVE_SHARE * self.chains * len(points) / np.fmax(least_ess, 1))
        self._thinning = int(np.clip(wanted, 1, MOST_THINNING))

    def draw(self, count: int, tick: Tick) -> Draws:
        points = np.empty((self.chains, count, self._posterior.dim))
        for j in range(count):
            for _ in range(self._thinning):
                self._iterate(0)
            points[:, j] = self._points()
            tick(self.chains)
        lp = self._posterior.log_density(points.reshape(-1, self._posterior.dim))
        return Draws(points, {"lp": lp.reshape(self.chains, count)})

    def doubt(self) -> str | None:
        return None

    def _iterate(self, learning_rate: float) -> None:
        self._move_coefficients(learning_rate)
        if self._layout.n_theta:
            self._walk_extras(learning_rate)

    def _points(self) -> Array:
        return self._posterior.joined(np.hstack([self._x, self._theta]), self._scales)

    def _predictor(self, x: Array) -> Array:
        return x @ self._X.T + self._block.offset

    def _aux(self, theta: Array) -> Any:
        return self._family.as_aux(self._layout.extra_values(theta))

    def _log_likelihood(self, eta: Array, theta: Array) -> Array:
        value = self._family.log_likelihood(self._block, eta[None].copy(), self._aux(theta))
        return finite_or_impossible(np.where(self._family.in_range(eta[None]).all(axis=(0, 2)), value, -np.inf))

    def _accepted(self, gain: Array) -> Array:
        """Metropolis's rule, for each chain's gain in log density."""
        return gain + self._rng.standard_exponential(self.chains) > 0

    def _propose(self, gain: Array, x: Array, scales: Array, eta: Array) -> float:
        """Move the chains that accept, and return their share."""
        accepted = self._accepted(gain)[:, None]
        self._x, self._scales = np.where(accepted, x, self._x), np.where(accepted, scales, self._scales)
        self._eta = np.where(accepted, eta, self._eta)
        return float(accepted.mean())

    def _stretch(self, learning_rate: float) -> None:
        """Multiply the shrunk slopes and their prior sds by one factor. Nearly separated data hardly notice."""
        shrinkage, prior = self._posterior.shrinkage, self._posterior.shrinkage.global_prior
        steps = np.exp(self._log_stretch) * self._rng.standard_normal(self.chains)
        x, scales = self._x * np.exp(np.outer(steps, shrinkage.columns)), self._scales.copy()
        scales[:, 0] += steps
        eta = self._predictor(x)
        gain = self._log_likelihood(eta, self._theta) - self._log_likelihood(self._eta, self._theta)
        gain += prior.log_density(scales[:, 0]) - prior.log_density(self._scales[:, 0])
        if shrinkage.sparse:
            scales[:, 1] += 2 * steps
            gain += SLAB.log_density(scales[:, 1]) - SLAB.log_density(self._scales[:, 1])
        self._log_stretch += learning_rate * (self._propose(gain, x, scales, eta) - WALK_GOAL)

    def _walk_extras(self, learning_rate: float) -> None:
        def log_density(theta: Array) -> Array:
            return self._log_likelihood(self._eta, theta) + self._layout.theta_log_prior(theta)

        here = log_density(self._theta)
        for j, log_step in enumerate(self._log_steps):
            proposed = self._theta.copy()
            proposed[:, j] += np.exp(log_step) * self._rng.standard_normal(self.chains)
            there = log_density(proposed)
            accepted = self._accepted(there - here)
            self._theta, here = np.where(accepted[:, None], proposed, self._theta), np.where(accepted, there, here)
            self._log_steps[j] += learning_rate * (accepted.mean() - WALK_GOAL)
