"""R-hat, effective sample sizes and Pareto k.

These follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and the tests hold them to ArviZ's values.
They are written out here because importing ArviZ takes longer than most fits.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.special import ndtri, softmax

from ..compute.arrays import Array
from ..compute.threads import parallel_map

LEAST_ESS, MOST_R_HAT = 400, 1.01


@dataclass(frozen=True)
class Diagnostics:
    ess_bulk: Array
    ess_tail: Array
    r_hat: Array

    @property
    def least_ess(self) -> float:
        return float(np.min([self.ess_bulk, self.ess_tail]))

    @property
    def healthy(self) -> bool:
        return bool(self.least_ess >= LEAST_ESS and self.r_hat.max() < MOST_R_HAT)


def diagnose(draws: Array) -> Diagnostics:
    """Of draws shaped (chains, draws, parameters). NaN for a parameter that never moved."""
    by_parameter = np.moveaxis(draws, -1, 0)
    chunks = np.array_split(by_parameter, -(-len(by_parameter) // 8))
    return Diagnostics(*np.hstack(list(parallel_map(_diagnose, chunks))))


def _diagnose(x: Array) -> Array:
    if x.shape[-1] < 4:
        return np.full((3, len(x)), np.nan)
    halves = _split(x)
    scores, ordered = _normal_scores(halves)
    lower, median, upper = np.quantile(ordered, [0.05, 0.5, 0.95], axis=1)[:, :, None, None]
    folded = _normal_scores(np.abs(halves - median))[0]
    tail = np.minimum(_ess(halves <= lower), _ess(halves <= upper))
    return np.array([_ess(scores), tail, np.maximum(_r_hat(scores), _r_hat(folded))])


def mean_error(draws: Array) -> Array:
    """The Monte Carlo standard error of each parameter's mean."""
    x = np.moveaxis(draws, -1, 0)
    if x.shape[-1] < 4:
        return np.full(len(x), np.nan)
    return x.std(axis=(1, 2), ddof=1) / np.sqrt(_ess(_split(x)))


def _split(x: Array) -> Array:
    half = x.shape[-1] // 2
    return np.concatenate([x[..., :half], x[..., -half:]], axis=1)


def _normal_scores(x: Array) -> tuple[Array, Array]:
    """The normal quantiles of the ranks, with ties averaged; and the sorted values."""
    flat = x.reshape(len(x), -1)
    count, order = flat.shape[1], np.argsort(flat, axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)
    starts = np.ones(flat.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(starts)
    length = np.diff(first, append=flat.size)
    table = ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))  # by twice the rank
    scores = np.empty(flat.shape)
    by_rank = np.repeat(table[2 * (first % count) + length - 1], length).reshape(flat.shape)
    np.put_along_axis(scores, order, by_rank, axis=1)
    return scores.reshape(x.shape), ordered


def _r_hat(x: Array) -> Array:
    n = x.shape[-1]
    return np.sqrt((n - 1) / n + x.mean(axis=2).var(axis=1, ddof=1) / x.var(axis=2, ddof=1).mean(axis=1))


def _ess(x: Array) -> Array:
    """Geyer's initial monotone sequence, over all chains."""
    _, chains, n = x.shape
    means, length = x.mean(axis=2, keepdims=True), fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(x - means, length)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :n] / n
    total = covariance[:, :1] + means.var(axis=1, ddof=1)
    rho = 1 - (covariance[:, :1] * n / (n - 1) - covariance) / total
    rho[:, 0] = 1
    last = max((n - 3) // 2, 0)
    pairs = rho[:, 0 : 2 * last + 1 : 2] + rho[:, 1 : 2 * last + 2 : 2]
    alive = np.logical_and.accumulate(pairs > 0, axis=1)
    alive[:, last] = False
    following = np.maximum(rho[np.arange(len(x)), 2 * alive.sum(axis=1)], 0)
    time = -1 + 2 * np.sum(np.minimum.accumulate(pairs, axis=1) * alive, axis=1) + following
    return np.where(total[:, 0] > 0, chains * n / np.maximum(time, 1 / np.log10(chains * n)), np.nan)


def tail_size(count: int) -> int:
    return int(min(0.2 * count, 3 * np.sqrt(count)))


def pareto_tail(top: Array) -> tuple[Array, Array]:
    """The shape k and scale of a generalised Pareto fit, by Zhang and Stephens' (2009) estimate.

    Each row of `top` holds the largest ratios in rising order; the first is the threshold.
    """
    excess = top[:, 1:] - top[:, :1]
    size = excess.shape[1]
    count = 30 + int(np.sqrt(size))
    grid = 1 - np.sqrt(count / (np.arange(count) + 0.5))
    theta = 1 / excess[:, -1:] + grid / (3 * excess[:, int(size / 4 + 0.5) - 1, None])
    k = np.log1p(-theta[:, :, None] * excess[:, None]).mean(axis=2)
    best = np.sum(softmax(size * (np.log(-theta / k) - k - 1), axis=1) * theta, axis=1)
    k = np.log1p(-best[:, None] * excess).mean(axis=1)
    return np.nan_to_num((size * k + 5) / (size + 10), nan=np.inf), -k / best


def pareto_k(log_ratios: Array) -> float:
    """The tail index of importance ratios."""
    top = np.sort(log_ratios)[-tail_size(len(log_ratios)) - 1 :]
    return float(pareto_tail(np.exp(top - top[-1])[None])[0][0]) if len(top) > 5 else np.inf
