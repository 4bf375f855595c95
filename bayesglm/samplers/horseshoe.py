"""The horseshoe's part of a Gibbs sampler, under a normal likelihood, −Σ w (t − A x)² / 2.

Three kinds of move each mend what the others do slowly.

- A slope and its local scale move together, with the slope integrated out. Half of the proposals are far from the
  spike, so a slope passes freely between being null and mattering. These run one slope at a time, so they are compiled.
- τ moves with the small slopes and their scales, which it would otherwise be pinned by, and leaves the large ones.
- Now and then all the slopes are drawn at once, which correlated columns need. With fewer rows than columns that is
  done in the space of the rows (Bhattacharya, Chakraborty and Mallick, arXiv 1506.04778).

Each move is reversible, and they run forwards or backwards at random, so the whole is reversible too.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from ..compute.arrays import Array
from ..priors.student import StudentPriors
from ..terms.shrinkage import SLAB, Shrinkage
from .horseshoe_kernels import rescale, sweep

FARTHEST = 100.0  # Far proposals of λ are log-uniform, from 1 up to this over the scale of τ's prior.
GLOBAL_STEP, SLAB_STEP = 0.35, 1.5  # of random walks in log τ and log c²
SLAB_CHANCE = 0.5  # Few slopes bear on the slab, so it mixes well when moved less often.
BLOCK_WORK = 5  # operations for each entry of A that block draws may take in an average move: about a fifth of its time
MOST_BLOCK_CHANCE = 0.2


class _State(NamedTuple):
    """Of every chain, as the kernels take it."""

    x: Array
    scales: Array
    residuals: Array
    weights: Array
    informations: Array  # Σ w a², for each column a
    backwards: bool


class HorseshoeMoves:
    def __init__(self, A: Array, shrinkage: Shrinkage, prior: StudentPriors) -> None:
        self._shrinkage, self._prior, self._A, self._columns = shrinkage, prior, A, np.ascontiguousarray(A.T)
        self._places, self._squares = np.flatnonzero(shrinkage.columns), A**2
        self._slots = np.where(shrinkage.columns, 1 + np.cumsum(shrinkage.columns), -1)
        self._priors = np.array([prior.loc, prior.scale**-2])
        self._farthest = max(FARTHEST / shrinkage.global_prior.scale, FARTHEST)
        self._in_rows = len(A) < A.shape[1] and not prior.flat.any()
        work = len(A) if self._in_rows else A.shape[1]
        self._block_chance = min(BLOCK_WORK / work, MOST_BLOCK_CHANCE)

    def __call__(self, x: Array, scales: Array, t: Array, k: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """One reversible move of every chain. k is each chain's weight: one for all rows, or one for each."""
        state = self._state(x, scales, t, k, backwards=rng.random() < 0.5)
        moves = [self._global_scale, self._one_by_one, self._global_scale]
        moves += [self._slab] * (rng.random() < SLAB_CHANCE) + [self._all_at_once] * (rng.random() < self._block_chance)
        for move in moves[::-1] if state.backwards else moves:
            move(state, rng)
        return state.x, np.log(state.scales)

    def _state(self, x: Array, scales: Array, t: Array, k: Array, backwards: bool) -> _State:
        weights = k.reshape(len(x), -1) * np.ones(len(self._A))
        return _State(x.copy(), np.exp(scales), t - x @ self._columns, weights, weights @ self._squares, backwards)

    def spectrum(self, scales: Array, t: Array) -> Array:
        """With x integrated out, t has the covariance A D Aᵀ + I / k, where D holds the prior variances.

        Return each chain's eigenvalues of A D Aᵀ, and t's departure from its mean along each eigenvector.
        """
        weighted = (self._A * self._sds(own) for own in np.exp(scales))
        values, vectors = np.linalg.eigh([own @ own.T for own in weighted])
        return np.stack([np.maximum(values, 0), np.vecmat(t - self._A @ self._prior.loc, vectors)], axis=1)

    def coefficients(self, x: Array, scales: Array, t: Array, k: Array, rng: np.random.Generator) -> Array:
        state = self._state(x, scales, t, k, backwards=False)
        self._all_at_once(state, rng)
        return state.x

    def _sds(self, scales: Array) -> Array:
        sds = self._prior.scale.copy()
        sds[self._places] = ((scales[0] * scales[2:]) ** -2 + 1 / scales[1]) ** -0.5
        return sds

    def _one_by_one(self, state: _State, rng: np.random.Generator) -> None:
        design = self._columns, state.informations, self._slots, self._priors, self._farthest
        sweep(*design, *state[:4], rng.random((*state.x.shape, 2)), rng.standard_normal(state.x.shape), state.backwards)

    def _global_scale(self, state: _State, rng: np.random.Generator) -> None:
        prior, log_scale = self._shrinkage.global_prior, np.log(state.scales[:, 0])
        steps = GLOBAL_STEP * rng.standard_normal(len(log_scale))
        hurdles = (
            prior.log_density(log_scale) - prior.log_density(log_scale + steps) - rng.standard_exponential(len(steps))
        )
        errors = state.informations[:, self._places].mean(axis=1) ** -0.5
        rescale(self._columns, self._slots, *state[:4], errors, steps, hurdles)

    def _slab(self, state: _State, rng: np.random.Generator) -> None:
        x, scales = state.x[:, self._places], state.scales
        of_spikes = (scales[:, :1] * scales[:, 2:]) ** -2
        proposed = scales[:, 1] * np.exp(SLAB_STEP * rng.standard_normal(len(x)))
        old, new = 1 / scales[:, 1], 1 / proposed
        gain = np.log((of_spikes + new[:, None]) / (of_spikes + old[:, None])).sum(axis=1) - (new - old) * np.vecdot(
            x, x
        )
        gain = gain / 2 + SLAB.log_density(np.log(proposed)) - SLAB.log_density(np.log(scales[:, 1]))
        scales[:, 1] = np.where(gain + rng.standard_exponential(len(x)) > 0, proposed, scales[:, 1])

    def _all_at_once(self, state: _State, rng: np.random.Generator) -> None:
        loc = self._prior.loc
        for x, scales, residual, weights in zip(*state[:4], strict=True):
            sds, noise, root_weights = self._sds(scales), rng.standard_normal(len(loc)), np.sqrt(weights)
            A, t = root_weights[:, None] * self._A, root_weights * (residual + self._A @ x)
            if self._in_rows:
                weighted = A * sds
                factor = cho_factor(weighted @ weighted.T + np.eye(len(A)), check_finite=False)
                misfit = t - A @ loc - weighted @ noise + rng.standard_normal(len(A))
                x[:] = loc + sds * (noise + cho_solve(factor, misfit, check_finite=False) @ weighted)
            else:
                root = np.linalg.cholesky(A.T @ A + np.diag(sds**-2))
                white = solve_triangular(root, t @ A + loc / sds**2, lower=True, check_finite=False)
                x[:] = solve_triangular(root.T, white + noise, check_finite=False)
            residual[:] = (t - A @ x) / root_weights
