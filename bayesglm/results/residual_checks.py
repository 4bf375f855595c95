"""Whether quantile residuals look as they should: standard normal as scores, and unrelated to anything else."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import betainc, betaincinv, ndtr, ndtri

from ..compute.arrays import Array
from .fitted import Fitted
from .prediction import means
from .replicates import MOST_COPIES
from .residuals import draws_for_quantiles, quantile_ranges, randomised
from .weighting import frequencies

LEAST_TAIL = 1e-15  # A chance nearer to 1 is lost in rounding, so scores end at about ±8.
MOST_RANKS = 300  # of the sorted scores that are compared with the normal's; more would only overlap
NULL_SAMPLES = 2000  # of sorted uniforms, which put the chance of leaving a 95% band within about 1% of its 5%
MOST_BINS, ROWS_PER_BIN = 8, 25  # enough to show a bend, and to give each bin a median and a spread


@dataclass(frozen=True)
class Scores:
    """Quantile residuals on the normal scale, one for each copy of a row, or for a random sample of the copies."""

    values: Array
    rows: Array  # the position of each in the frame
    fitted: Array  # the mean of each, or the first of its means

    @classmethod
    def of(cls, fitted: Fitted, frame: pd.DataFrame, rng: np.random.Generator) -> Self:
        rows = _sampled_copies(frequencies(fitted.regression, frame), rng)
        distinct, place = np.unique(rows, return_inverse=True)
        # A posterior mean of effects leans towards its own rows' residuals. The mean under their own draw does not.
        few, frame = draws_for_quantiles(fitted, len(distinct), rng), frame.iloc[distinct]
        mean = np.concatenate(list(few.map(frame, lambda _, eta, __: means(few, eta)[0].mean(axis=0))))
        uniform = randomised(quantile_ranges(few, frame, rng)[:, place], rng)
        return cls(ndtri(np.clip(uniform, LEAST_TAIL, 1 - LEAST_TAIL)), rows, _without_rounding(mean)[place])


def _without_rounding(values: Array) -> Array:
    """Means that differ only in their last digits must share a bin, or a frame sorted by y would show a pattern."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa, 12), exponent)


def _sampled_copies(weights: Array, rng: np.random.Generator) -> Array:
    total = int(weights.sum())
    chosen = np.arange(total) if total <= MOST_COPIES else rng.choice(total, MOST_COPIES, replace=False)
    return np.searchsorted(np.cumsum(weights), chosen, side="right")


def score_at_rank(rank: Array, count: int | Array, quantile: float) -> Array:
    """A quantile of the rank-th least of `count` standard normals. That of uniforms has a beta distribution."""
    return ndtri(betaincinv(rank, count + 1 - rank, quantile))


class QQ:
    """Sorted scores beside those of a normal sample."""

    def __init__(self, scores: Array) -> None:
        self._count = count = len(scores)
        self._ranks = np.arange(1, count + 1)
        if count > MOST_RANKS:
            evenly = ndtr(np.linspace(-1, 1, MOST_RANKS) * ndtri(1 - 0.5 / count))
            self._ranks = np.unique(np.round(count * evenly + 0.5).astype(int))
        self.observed = np.sort(scores)[self._ranks - 1]
        self.expected = score_at_rank(self._ranks, count, 0.5)

    @cached_property
    def _least_tails(self) -> Array:
        """For samples that are truly normal, the least tail area that any of the ranks reaches."""
        gaps = np.diff([0, *self._ranks, self._count + 1])
        uniforms = np.random.default_rng(0).dirichlet(gaps, NULL_SAMPLES).cumsum(axis=1)[:, :-1]
        below = betainc(self._ranks, self._count + 1 - self._ranks, uniforms)
        return np.minimum(below, 1 - below).min(axis=1)

    def band(self, prob: float) -> tuple[Array, Array]:
        """Limits within which a normal sample stays at every rank at once, with this probability."""
        tail = float(np.quantile(self._least_tails, 1 - prob))
        return score_at_rank(self._ranks, self._count, tail), score_at_rank(self._ranks, self._count, 1 - tail)


def bins_along(values: pd.Series) -> Array:
    """Number each value's bin: its level, or else one of a few ranges that hold about equally many."""
    if values.dtype == "category" or values.nunique() <= MOST_BINS:
        return pd.factorize(values, sort=True)[0]
    count = int(np.clip(len(values) // ROWS_PER_BIN, 1, MOST_BINS))
    x = values.to_numpy(float)
    cuts = np.quantile(x, np.arange(1, count) / count, method="inverted_cdf")
    return np.unique(np.searchsorted(cuts, x), return_inverse=True)[1]


@dataclass(frozen=True)
class Pattern:
    """How scores differ between bins, with the chance of so clear a difference if they do not."""

    drift: float = 0  # the range of the bins' means, in standard deviations of all the scores
    p_drift: float = 1
    fan: float = 1  # the greatest of the bins' spreads over the least
    p_fan: float = 1

    @classmethod
    def along(cls, scores: Array, values: pd.Series) -> Self:
        """By analysis of variance of the scores, and of their distances from their bin's median."""
        bins = [part.to_numpy() for _, part in pd.Series(scores).groupby(bins_along(values))]
        bins = [part for part in bins if len(part) >= ROWS_PER_BIN / 2 and np.ptp(part) > 0]
        if len(bins) < 2:
            return cls()
        distances = [np.abs(part - np.median(part)) for part in bins]
        centres, spreads = (np.array([part.mean() for part in parts]) for parts in (bins, distances))
        p_drift, p_fan = (stats.f_oneway(*parts).pvalue for parts in (bins, distances))
        return cls(np.ptp(centres) / scores.std(), p_drift, spreads.max() / spreads.min(), p_fan)
