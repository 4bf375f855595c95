"""The integral of a density, from its draws, by bridge sampling (Meng and Wong 1996).

Half of the draws fit a normal density, whose integral is 1. The other half, and fresh draws from that normal, then
estimate the ratio of the two integrals. The error is that of Frühwirth-Schnatter (2004).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.special import expit

from ..compute.arrays import Array

DRAWS_PER_CORRELATION = 20  # for each coordinate. With fewer, the later ones are taken to be uncorrelated.
FRESH = 3  # draws from the normal, for each of the density's own. They cost no more, and are independent.
BATCHES = 8  # in each chain, whose means show the error of autocorrelated draws
FAR = 50.0  # beyond the log ratios, where the estimate's equation surely changes sign


@dataclass(frozen=True)
class Integral:
    log: float
    se: float


@dataclass(frozen=True)
class _Normal:
    mean: Array
    root: Array  # of the covariance of the leading coordinates
    sds: Array  # of the others

    @classmethod
    def fitted(cls, draws: Array) -> "_Normal":
        leading, others = np.split(draws, [min(draws.shape[1], len(draws) // DRAWS_PER_CORRELATION)], axis=1)
        return cls(draws.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(leading.T))), others.std(axis=0))

    def random(self, rng: np.random.Generator, count: int) -> Array:
        leading, others = np.split(rng.standard_normal((count, len(self.mean))), [len(self.root)], axis=1)
        return self.mean + np.hstack([leading @ self.root.T, others * self.sds])

    def log_density(self, points: Array) -> Array:
        leading, others = np.split(points - self.mean, [len(self.root)], axis=1)
        z = np.hstack([solve_triangular(self.root, leading.T, lower=True).T, others / self.sds])
        log_volume = np.log(np.diag(self.root)).sum() + np.log(self.sds).sum() + len(self.mean) * np.log(2 * np.pi) / 2
        return -np.vecdot(z, z) / 2 - log_volume


def bridge(log_density: Callable[[Array], Array], draws: Array, rng: np.random.Generator) -> Integral:
    """`draws` is shaped (chains, draws, coordinates)."""
    chains, count, dim = draws.shape
    kept = count // 2 // BATCHES * BATCHES
    normal, own = _Normal.fitted(draws[:, : count - kept].reshape(-1, dim)), draws[:, count - kept :].reshape(-1, dim)

    def log_ratios(points: Array) -> Array:
        return np.nan_to_num(log_density(points) - normal.log_density(points), nan=-np.inf, neginf=-np.inf)

    at_own = log_ratios(own)
    at_fresh = np.concatenate([log_ratios(normal.random(rng, len(own))) for _ in range(FRESH)])

    def mistaken(log: float) -> tuple[Array, Array]:
        """Each draw's chance of having come from the other density, if the integral has this log."""
        return expit(np.log(FRESH) + log - at_own), expit(at_fresh - log - np.log(FRESH))

    def imbalance(log: float) -> float:
        of_own, of_fresh = mistaken(log)
        return float(of_own.sum() - of_fresh.sum())

    finite = np.append(at_own, at_fresh)[np.isfinite(np.append(at_own, at_fresh))]
    log = brentq(imbalance, max(finite.min(), at_own.min() - FAR**2) - FAR, finite.max() + FAR)
    of_own, of_fresh = mistaken(log)
    batches = of_own.reshape(chains * BATCHES, -1).mean(axis=1)
    variance = sum(values.var(ddof=1) / len(values) / values.mean() ** 2 for values in (batches, of_fresh))
    return Integral(float(log), float(np.sqrt(variance)))
