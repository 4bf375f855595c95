"""The horseshoe's part of a Gibbs sampler, under a normal likelihood, −k |t − A x|² / 2.

Three kinds of move each mend what the others do slowly.

- A slope and its local scale move together, with the slope integrated out. Half of the proposals are far from the
  spike, so a slope passes freely between being null and mattering. These run one slope at a time, so they are compiled.
- τ moves with the small slopes and their scales, which it would otherwise be pinned by, and leaves the large ones.
- Now and then all the slopes are drawn at once, which correlated columns need. With fewer rows than columns that is
  done in the space of the rows (Bhattacharya, Chakraborty and Mallick, arXiv 1506.04778).

Each move is reversible, and they run forwards or backwards at random, so the whole is reversible too.
"""

import numba
import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from ..compute.arrays import Array
from ..priors.student import StudentPriors
from ..terms.shrinkage import SLAB, Shrinkage

FARTHEST = 100.0  # Far proposals of λ are log-uniform, from 1 up to this over the scale of τ's prior.
GLOBAL_STEP, SLAB_STEP = 0.35, 1.5  # of random walks in log τ and log c²
BLOCK_WORK = 60  # A sweep takes as long as so many operations of a matrix product for each entry of A.
MOST_BLOCK_CHANCE = 0.5


class HorseshoeMoves:
    def __init__(self, A: Array, shrinkage: Shrinkage, prior: StudentPriors) -> None:
        self._shrinkage, self._prior, self._A, self._columns = shrinkage, prior, A, np.ascontiguousarray(A.T)
        self._places, self._squares = np.flatnonzero(shrinkage.columns), np.sum(A**2, axis=0)
        self._log_farthest = np.log(max(FARTHEST / shrinkage.global_prior.scale, FARTHEST))
        self._in_rows = len(A) < A.shape[1] and not prior.flat.any()
        self._gram = None if self._in_rows else A.T @ A
        work = len(A) if self._in_rows else A.shape[1] ** 2 / len(A)
        self._block_chance = min(BLOCK_WORK / work / 8, MOST_BLOCK_CHANCE)

    def __call__(self, x: Array, scales: Array, t: Array, k: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """One reversible move of every chain."""
        x, scales = x.copy(), scales.copy()
        moves = [self._one_by_one, self._global_scale, self._slab]
        moves += [self._all_at_once] * (rng.random() < self._block_chance)
        backwards = rng.random() < 0.5
        for move in moves[::-1] if backwards else moves:
            move(x, scales, t, k, rng, backwards)
        return x, scales

    def _one_by_one(
        self, x: Array, scales: Array, t: Array, k: Array, rng: np.random.Generator, backwards: bool
    ) -> None:
        order = np.arange(x.shape[1])[::-1].copy() if backwards else np.arange(x.shape[1])
        slots = np.where(self._shrinkage.columns, 1 + np.cumsum(self._shrinkage.columns), -1)
        noise = rng.random(x.shape), rng.standard_exponential(x.shape), rng.standard_normal(x.shape)
        priors = self._prior.loc, self._prior.scale**-2
        _sweep(
            self._columns,
            self._squares,
            order,
            slots,
            *priors,
            self._log_farthest,
            x,
            scales,
            t - x @ self._columns,
            k,
            *noise,
        )

    def _global_scale(self, x: Array, scales: Array, t: Array, k: Array, rng: np.random.Generator, _: bool) -> None:
        """Each τλ flows as τ does while it is under a slope's standard error, and above that by only so much."""
        places, shrinkage, step = self._places, self._shrinkage, GLOBAL_STEP * rng.standard_normal((len(x), 1))
        log_error = -0.5 * np.log(k * np.mean(self._squares[places]))[:, None]
        before = scales[:, :1] + scales[:, 2:] - log_error
        moved = np.maximum(np.expm1(before), 0) + np.minimum(before, 0) + step
        after = np.log1p(np.maximum(moved, 0)) + np.minimum(moved, 0)
        proposed = np.hstack([scales[:, :1] + step, scales[:, 1:2], after + log_error - scales[:, :1] - step])
        log_jacobian = np.sum(np.maximum(before, 0) - np.maximum(after, 0), axis=1)

        rescaled = x.copy()  # Each slope keeps its size in prior sds, so the normal priors cancel.
        rescaled[:, places] *= shrinkage.sds(proposed) / shrinkage.sds(scales)
        old, new = (t - values @ self._columns for values in (x, rescaled))
        gain = (
            k * (np.vecdot(old, old) - np.vecdot(new, new)) / 2
            + shrinkage.log_prior(proposed)
            - shrinkage.log_prior(scales)
        )
        accepted = gain + log_jacobian + rng.standard_exponential(len(x)) > 0
        x[accepted], scales[accepted] = rescaled[accepted], proposed[accepted]

    def _slab(self, x: Array, scales: Array, t: Array, k: Array, rng: np.random.Generator, _: bool) -> None:
        squares, of_spikes = x[:, self._places] ** 2, np.exp(-2 * (scales[:, :1] + scales[:, 2:]))

        def log_density(log_slab: Array) -> Array:
            precisions = of_spikes + np.exp(-log_slab)[:, None]
            return SLAB.log_density(log_slab) + (np.log(precisions).sum(axis=1) - np.vecdot(precisions, squares)) / 2

        proposed = scales[:, 1] + SLAB_STEP * rng.standard_normal(len(x))
        accepted = log_density(proposed) + rng.standard_exponential(len(x)) > log_density(scales[:, 1])
        scales[accepted, 1] = proposed[accepted]

    def _all_at_once(self, x: Array, scales: Array, t: Array, k: Array, rng: np.random.Generator, _: bool) -> None:
        A, loc, sds = self._A, self._prior.loc, self._prior.scale.copy()
        for chain, own in enumerate(self._shrinkage.sds(scales)):
            sds[self._places], noise = own, rng.standard_normal(len(loc))
            if self._gram is None:
                weighted = A * sds
                factor = cho_factor(weighted @ weighted.T + np.eye(len(A)) / k[chain], check_finite=False)
                misfit = t[chain] - A @ loc - weighted @ noise + rng.standard_normal(len(A)) / np.sqrt(k[chain])
                x[chain] = loc + sds * (noise + cho_solve(factor, misfit, check_finite=False) @ weighted)
            else:
                root = np.linalg.cholesky(k[chain] * self._gram + np.diag(sds**-2))
                white = solve_triangular(root, k[chain] * t[chain] @ A + loc / sds**2, lower=True, check_finite=False)
                x[chain] = solve_triangular(root.T, white + noise, check_finite=False)


@numba.njit(cache=True, fastmath={"reassoc", "contract"})
def _sweep(
    columns: Array,
    squares: Array,
    order: Array,
    slots: Array,
    locs: Array,
    precisions: Array,
    log_farthest: float,
    x: Array,
    scales: Array,
    residuals: Array,
    k: Array,
    uniform: Array,
    exponential: Array,
    normal: Array,
) -> None:
    """Update each coefficient of each chain in turn. `slots` gives a shrunk one's place in `scales`, and else is −1."""
    for chain in range(len(x)):
        residual, of_global, of_slab = residuals[chain], np.exp(-2 * scales[chain, 0]), np.exp(-scales[chain, 1])
        for j in order:
            column, information, score = columns[j], k[chain] * squares[j], squares[j] * x[chain, j]
            for i in range(len(column)):
                score += column[i] * residual[i]
            score, precision = k[chain] * score + precisions[j] * locs[j], precisions[j]
            if slots[j] >= 0:
                u, local = 2 * uniform[chain, j], np.exp(scales[chain, slots[j]])
                proposed = np.tan(np.pi / 2 * u) if u < 1 else np.exp((u - 1) * log_farthest)
                precision, other = of_global / local**2 + of_slab, of_global / proposed**2 + of_slab
                odds = _proposal_over_prior(local, log_farthest) / _proposal_over_prior(proposed, log_farthest)
                odds = odds**2 * (1 + information / precision) / (1 + information / other)
                gain = np.log(odds) + score**2 * (1 / (information + other) - 1 / (information + precision))
                if gain / 2 + exponential[chain, j] > 0:
                    scales[chain, slots[j]], precision = np.log(proposed), other
            change = (score + normal[chain, j] * np.sqrt(information + precision)) / (information + precision) - x[
                chain, j
            ]
            x[chain, j] += change
            for i in range(len(column)):
                residual[i] -= change * column[i]


@numba.njit(cache=True)
def _proposal_over_prior(local: float, log_farthest: float) -> float:
    """Up to a constant. The proposal is half the prior, and half log-uniform."""
    if not 1 < local < np.exp(log_farthest):
        return 1.0
    return 1 + np.pi / 2 * (local + 1 / local) / log_farthest
