"""The horseshoe's part of a Gibbs sampler, under a normal likelihood, −Σ w (t − A x)² / 2.

Three kinds of move each mend what the others do slowly.

- A slope and its local scale move together, with the slope integrated out. Half of the proposals are far from the
  spike, so a slope passes freely between being null and mattering. These run one slope at a time, so they are compiled.
- τ moves with the small slopes and their scales, which it would otherwise be pinned by, and leaves the large ones.
- Now and then all the slopes are drawn at once, which correlated columns need. With fewer rows than columns that is
  done in the space of the rows (Bhattacharya, Chakraborty and Mallick, arXiv 1506.04778).

Each move is reversible, and they run forwards or backwards at random, so the whole is reversible too.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from ...compute.arrays import Array
from ...terms.shrinkage import SLAB, ScaleParts, Shrinkage
from .horseshoe_kernels import Chains, Design, rescale, sweep
from .normal_model import NormalModel

FARTHEST = 100.0  # Far proposals of λ are log-uniform, from 1 up to this over the scale of τ's prior.
GLOBAL_STEP, SLAB_STEP = 0.35, 1.5  # of random walks in log τ and log c²
SLAB_CHANCE = 0.5  # Few slopes bear on the slab, so it mixes well when moved less often.
BLOCK_WORK = 5  # operations for each entry of A that block draws may take in an average move: about a fifth of its time
MOST_BLOCK_CHANCE = 0.2


class HorseshoeMoves:
    def __init__(self, A: Array, shrinkage: Shrinkage, locations: Array) -> None:
        self._global_prior, self._shrunk, self._A, self._squares = shrinkage.global_prior, shrinkage.is_shrunk, A, A**2
        self._sums_of_squares = self._squares.sum(axis=0)
        local_of = np.where(self._shrunk, np.cumsum(self._shrunk) - 1, -1)
        farthest = max(FARTHEST / shrinkage.global_prior.scale, FARTHEST)
        self._design = Design(np.ascontiguousarray(A.T), local_of, np.ascontiguousarray(locations), float(farthest))
        self._in_rows = len(A) < A.shape[1] and not shrinkage.common.prior.flat.any()
        work = len(A) if self._in_rows else A.shape[1]
        self._block_chance = min(BLOCK_WORK / work, MOST_BLOCK_CHANCE)

    def __call__(self, x: Array, scales: Array, normal: NormalModel, rng: np.random.Generator) -> tuple[Array, Array]:
        """One reversible move of every chain."""
        chains, backwards = self._chains(x, scales, normal), bool(rng.random() < 0.5)
        one_by_one = partial(self._one_by_one, backwards)
        moves: list[Callable[[Chains, np.random.Generator], None]] = [
            self._global_scale,
            one_by_one,
            self._global_scale,
        ]
        if rng.random() < SLAB_CHANCE:
            moves.append(self._slab)
        if rng.random() < self._block_chance:
            moves.append(self._all_at_once)
        for move in moves[::-1] if backwards else moves:
            move(chains, rng)
        scales = np.column_stack([chains.global_scales, chains.slab_variances, chains.local_scales])
        return chains.coefficients, np.log(scales)

    def _chains(self, x: Array, scales: Array, normal: NormalModel) -> Chains:
        weights, logs = normal.weights * np.ones(len(self._A)), ScaleParts.of(scales)
        differ_by_row = normal.weights.shape[1] > 1
        return Chains(
            coefficients=x.copy(),
            global_scales=np.exp(logs.of_global[:, 0]),
            slab_variances=np.exp(logs.of_slab[:, 0]),
            local_scales=np.exp(logs.of_locals),
            precisions=np.ascontiguousarray(normal.precisions),
            residuals=normal.response - x @ self._design.columns,
            weights=weights,
            informations=weights @ self._squares if differ_by_row else normal.weights * self._sums_of_squares,
        )

    def covariances(self, x: Array, scales: Array, normal: NormalModel) -> Array:
        """Each chain's prior covariance of A x, which is A D Aᵀ, where D holds the prior variances."""
        weighted = (self._A * sds for sds in self._prior_sds(self._chains(x, scales, normal)))
        return np.array([own @ own.T for own in weighted])

    def coefficients(self, x: Array, scales: Array, normal: NormalModel, rng: np.random.Generator) -> Array:
        chains = self._chains(x, scales, normal)
        self._all_at_once(chains, rng)
        return chains.coefficients

    def _prior_sds(self, chains: Chains) -> Array:
        precisions = chains.precisions.copy()
        precisions[:, self._shrunk] = _of_spikes(chains) + 1 / chains.slab_variances[:, None]
        return precisions**-0.5

    def _one_by_one(self, backwards: bool, chains: Chains, rng: np.random.Generator) -> None:
        shape = chains.coefficients.shape
        sweep(self._design, chains, rng.random((*shape, 2)), rng.standard_normal(shape), backwards)

    def _global_scale(self, chains: Chains, rng: np.random.Generator) -> None:
        prior, log_scale = self._global_prior, np.log(chains.global_scales)
        steps = GLOBAL_STEP * rng.standard_normal(len(log_scale))
        loss_of_prior = prior.log_density(log_scale) - prior.log_density(log_scale + steps)
        errors = chains.informations[:, self._shrunk].mean(axis=1) ** -0.5
        rescale(self._design, chains, errors, steps, loss_of_prior - rng.standard_exponential(len(steps)))

    def _slab(self, chains: Chains, rng: np.random.Generator) -> None:
        slopes, of_spikes, old = chains.coefficients[:, self._shrunk], _of_spikes(chains), chains.slab_variances
        new = old * np.exp(SLAB_STEP * rng.standard_normal(len(old)))
        of_heights = np.log((of_spikes + 1 / new[:, None]) / (of_spikes + 1 / old[:, None])).sum(axis=1)
        gain = (of_heights - (1 / new - 1 / old) * np.vecdot(slopes, slopes)) / 2
        gain += SLAB.log_density(np.log(new)) - SLAB.log_density(np.log(old))
        chains.slab_variances[:] = np.where(gain + rng.standard_exponential(len(old)) > 0, new, old)

    def _all_at_once(self, chains: Chains, rng: np.random.Generator) -> None:
        loc, each = self._design.locations, (chains.coefficients, chains.residuals, chains.weights)
        for x, residual, weights, sds in zip(*each, self._prior_sds(chains), strict=True):
            noise, root_weights = rng.standard_normal(len(loc)), np.sqrt(weights)
            response = residual + self._A @ x
            if self._in_rows:
                weighted = self._A * sds
                factor = cho_factor(weighted @ weighted.T + np.diag(1 / weights), check_finite=False)
                misfit = response - self._A @ loc - weighted @ noise + rng.standard_normal(len(weights)) / root_weights
                x[:] = loc + sds * (noise + cho_solve(factor, misfit, check_finite=False) @ weighted)
            else:
                A, t = root_weights[:, None] * self._A, root_weights * response
                root = np.linalg.cholesky(A.T @ A + np.diag(sds**-2))
                white = solve_triangular(root, t @ A + loc / sds**2, lower=True, check_finite=False)
                x[:] = solve_triangular(root.T, white + noise, check_finite=False)
            residual[:] = response - self._A @ x


def _of_spikes(chains: Chains) -> Array:
    """Each shrunk slope's prior precision, but for the slab's part."""
    return (chains.global_scales[:, None] * chains.local_scales) ** -2
