"""Diagnostics of Markov chains (R-hat, effective sample sizes) and of importance ratios (Pareto k).

The first follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021): chains are split in half and draws are replaced
by normal scores of their ranks. Pareto k follows Vehtari, Simpson, Gelman, Yao and Gabry (arXiv 1507.02646). The tests
hold all of them to ArviZ's values. They are written out here because importing ArviZ takes longer than most fits.

In the private functions, `x` is shaped (parameters, chains, draws).
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.special import ndtri, softmax

from ..compute.arrays import Array
from ..compute.threads import parallel_map

LEAST_ESS, MOST_R_HAT = 400, 1.01  # the limits that Vehtari et al. (2021) recommend
LOWER_TAIL, UPPER_TAIL = 0.05, 0.95  # the quantiles that define their tail ESS
LEAST_DRAWS = 4  # Each half of a chain needs two draws to have a variance.
PARAMETERS_PER_TASK = 8  # Larger tasks have less overhead, and smaller ones share out better among threads.

LEAST_TAIL_SIZE = 5  # Fewer ratios than this say nothing of a tail's shape.
LEAST_GRID_SIZE = 30  # for the Pareto fit, as in ArviZ
FACTORS_PER_LOG, LEAST_MEAN_LOG = 8, 1e-5  # Above the second, the products' rounding leaves eleven digits.
PRIOR_K, PRIOR_SIZE = 0.5, 10  # As in ArviZ, k is shrunk towards 0.5 with the weight of ten ratios.


@dataclass(frozen=True)
class Diagnostics:
    """Each array has a value for each parameter."""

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
    """Diagnose draws shaped (chains, draws, parameters). A parameter that never moved gets NaN."""
    x = np.moveaxis(draws, -1, 0)
    tasks = np.array_split(x, math.ceil(len(x) / PARAMETERS_PER_TASK))
    return Diagnostics(*np.hstack(list(parallel_map(_diagnose, tasks))))


def mean_error(draws: Array) -> Array:
    """Return the Monte Carlo standard error of each parameter's mean, sd / √ESS."""
    x = np.moveaxis(draws, -1, 0)
    if x.shape[-1] < LEAST_DRAWS:
        return np.full(len(x), np.nan)
    return x.std(axis=(1, 2), ddof=1) / np.sqrt(_ess(_split_chains(x)))


def _diagnose(x: Array) -> Array:
    """Return three rows: the bulk ESS, the tail ESS and R-hat."""
    if x.shape[-1] < LEAST_DRAWS:
        return np.full((3, len(x)), np.nan)
    halves = _split_chains(x)
    scores, ordered = _normal_scores(halves)
    lower, median, upper = np.quantile(ordered, [LOWER_TAIL, 0.5, UPPER_TAIL], axis=1)[:, :, None, None]
    # Folding about the median lets R-hat see chains that agree in location but not in scale.
    folded_scores, _ = _normal_scores(np.abs(halves - median))
    r_hat = np.maximum(_r_hat(scores), _r_hat(folded_scores))
    # A quantile is as well estimated as the mean of the indicator of lying below it.
    ess_bulk, *of_tails = _ess(np.concatenate([scores, halves <= lower, halves <= upper])).reshape(3, -1)
    return np.array([ess_bulk, np.minimum(*of_tails), r_hat])


def _split_chains(x: Array) -> Array:
    """Make each half of a chain a chain of its own, so that drift shows as disagreement between chains."""
    half = x.shape[-1] // 2
    return np.concatenate([x[..., :half], x[..., -half:]], axis=1)


def _normal_scores(x: Array) -> tuple[Array, Array]:
    """Return Blom's scores Φ⁻¹((rank − 3/8) / (count + 1/4)) over all chains, and each parameter's sorted draws.

    Ties, which every rejected proposal makes, get their average rank.
    """
    pooled = x.reshape(len(x), -1)
    count = pooled.shape[1]
    order = np.argsort(pooled, axis=1)
    ordered = np.take_along_axis(pooled, order, axis=1)

    starts_a_run = np.ones(pooled.shape, bool)  # of equal values
    starts_a_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    run_starts = np.flatnonzero(starts_a_run)
    run_lengths = np.diff(run_starts, append=pooled.size)

    run_scores = _scores_of_ranks(count)[2 * (run_starts % count) + run_lengths - 1]

    scores = np.empty(pooled.shape)
    np.put_along_axis(scores, order, np.repeat(run_scores, run_lengths).reshape(pooled.shape), axis=1)
    return scores.reshape(x.shape), ordered


@lru_cache(maxsize=8)
def _scores_of_ranks(count: int) -> Array:
    """An average rank is one of 1, 1.5, …, count, so one table of quantiles serves every parameter."""
    ranks = 1 + np.arange(2 * count - 1) / 2
    return ndtri((ranks - 3 / 8) / (count + 1 / 4))


def _r_hat(x: Array) -> Array:
    n = x.shape[-1]
    between = x.mean(axis=2).var(axis=1, ddof=1)
    within = x.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt((n - 1) / n + between / within)


def _ess(x: Array) -> Array:
    """Return the number of draws divided by the integrated autocorrelation time."""
    _, chains, n = x.shape
    autocorrelation, variance = _autocorrelation(x)
    # Antithetic chains can give a time near zero, so the ESS is capped at N log₁₀ N, as in Stan.
    time = np.maximum(_autocorrelation_time(autocorrelation), 1 / np.log10(chains * n))
    measurable = np.isfinite(variance) & (variance > 0)
    return np.where(measurable, chains * n / time, np.nan)


def _autocorrelation(x: Array) -> tuple[Array, Array]:
    """Return the autocorrelation at every lag, and the variance. Both count disagreement between the chains."""
    n = x.shape[-1]
    means = x.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * n, real=True)  # Padding stops the lags from wrapping round.
    spectrum = fft.rfft(x - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocovariance = fft.irfft(power, padded)[:, :n] / n
    within = autocovariance[:, :1] * n / (n - 1)
    variance = autocovariance[:, :1] + means.var(axis=1, ddof=1)
    autocorrelation = 1 - (within - autocovariance) / variance
    autocorrelation[:, 0] = 1
    return autocorrelation, variance[:, 0]


def _autocorrelation_time(rho: Array) -> Array:
    """Estimate 1 + 2 Σ ρ_t by Geyer's (1992) initial monotone sequence.

    In a reversible chain the sums ρ_2t + ρ_2t+1 are positive and decreasing. So their estimates are made to decrease,
    and are cut off at the first that is not positive, from where they are noise.
    """
    parameters, n = rho.shape
    last = max((n - 3) // 2, 0)
    pairs = rho[:, 0 : 2 * last + 1 : 2] + rho[:, 1 : 2 * last + 2 : 2]
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    kept[:, last] = False
    decreasing = np.minimum.accumulate(pairs, axis=1)
    # Adding the next even lag, if it is positive, steadies the estimate for antithetic chains.
    next_lag = 2 * np.count_nonzero(kept, axis=1)
    next_rho = np.maximum(rho[np.arange(parameters), next_lag], 0)
    return -1 + 2 * np.sum(np.where(kept, decreasing, 0), axis=1) + next_rho


def pareto_k(log_ratios: Array) -> float:
    """Estimate the shape k of the importance ratios' upper tail. They have finite moments of orders below 1 / k."""
    size = tail_size(len(log_ratios))
    if size < LEAST_TAIL_SIZE:
        return np.inf
    top = np.sort(log_ratios)[-size - 1 :]
    k, _ = pareto_tail(np.exp(top - top[-1])[None])
    return float(k[0])


def tail_size(count: int) -> int:
    """Return how many of `count` importance ratios make up their tail, by the rule of Vehtari et al."""
    return int(min(0.2 * count, 3 * np.sqrt(count)))


def pareto_tail(top: Array) -> tuple[Array, Array]:
    """Fit a generalised Pareto distribution by Zhang and Stephens' (2009) method, and return its shape k and scale.

    Each row of `top` holds the largest ratios in rising order; the first is the threshold. Given θ = −k / scale, the
    best k has a closed form. The estimate of θ is its mean over the paper's grid, weighted by the profile likelihood.
    """
    excess = top[:, 1:] - top[:, :1]
    size = excess.shape[1]
    largest = excess[:, -1:]
    first_quartile = excess[:, int(size / 4 + 0.5) - 1, None]
    grid_size = LEAST_GRID_SIZE + int(np.sqrt(size))
    spacing = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    theta_grid = 1 / largest + spacing / (3 * first_quartile)
    k_grid = _mean_log1p(-theta_grid, excess)
    profile_log_likelihood = size * (np.log(-theta_grid / k_grid) - k_grid - 1)

    theta = np.sum(softmax(profile_log_likelihood, axis=1) * theta_grid, axis=1)
    k = np.log1p(-theta[:, None] * excess).mean(axis=1)
    shrunk_k = (size * k + PRIOR_SIZE * PRIOR_K) / (size + PRIOR_SIZE)
    return np.nan_to_num(shrunk_k, nan=np.inf), -k / theta


def _mean_log1p(slopes: Array, x: Array) -> Array:
    """Return the mean over a row of x of log(1 + slope × x), for each of that row's slopes.

    The logs would take most of LOO's time, so the factors are first multiplied in batches. A row whose products
    overflow, or whose mean is so near zero that their rounding matters, is done again term by term.
    """
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % FACTORS_PER_LOG)]).reshape(len(x), FACTORS_PER_LOG, 1, -1)
    products = np.ones((*slopes.shape, padded.shape[-1]))
    with np.errstate(over="ignore"):
        for j in range(FACTORS_PER_LOG):
            products *= 1 + slopes[:, :, None] * padded[:, j]
    means = np.log(products).sum(axis=2) / x.shape[1]
    again = np.any(np.isinf(means) | (np.abs(means) < LEAST_MEAN_LOG), axis=1)
    means[again] = np.log1p(slopes[again, :, None] * x[again, None]).mean(axis=2)
    return means
