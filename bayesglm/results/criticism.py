"""Posterior predictive checks, and sensitivity to the priors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..posterior.specification import Specification
from .changes import frequencies
from .fitted import Fitted, parameters
from .summary import describe

REPLICATES = 500
MOST_COPIES = 1_000_000  # above this total weight, a weighted row's copies share one simulated response
SENSITIVE = 0.05


def copies(fitted: Fitted, frame: pd.DataFrame) -> tuple[Fitted, pd.DataFrame]:
    """The same fit without weights, and each row written out as its copies."""
    repeats = np.repeat(np.arange(len(frame)), frequencies(fitted.regression, frame).astype(int))
    return replace(fitted, regression=replace(fitted.regression, weights=None)), frame.iloc[repeats]


def replicates[R](
    fitted: Fitted, frame: pd.DataFrame, function: Callable[[Block, Array], R], rng: np.random.Generator
) -> Iterator[R]:
    """`function(piece, y)` for each piece, where y[0] is observed and the other rows of y are simulated."""
    fitted = fitted.thinned(REPLICATES)
    if frequencies(fitted.regression, frame).sum() <= MOST_COPIES:
        fitted, frame = copies(fitted, frame)

    def of_piece(piece: Block, eta: Array, rng: np.random.Generator) -> R:
        return function(
            piece, np.vstack([piece.y, fitted.regression.family.random(rng, eta, fitted.aux, piece.trials)[0]])
        )

    return fitted.map(frame, of_piece, response=True, rng=rng)


def predictive_check(fitted: Fitted, frame: pd.DataFrame, prob: float, rng: np.random.Generator) -> pd.DataFrame:
    regression = fitted.regression
    origin = regression.block(frame.iloc[:1]).y[0]
    shares = {f"share of {level}": code for code, level in enumerate(regression.response.coded)}
    shares = shares or ({"share of zeros": 0} if regression.family.discrete else {})

    def sums(piece: Block, y: Array) -> Array:
        parts = [np.ones_like(y), y - origin, (y - origin) ** 2, *(y == code for code in shares.values())]
        return np.array([y.min(axis=1), y.max(axis=1), *(part @ piece.weights for part in parts)])

    def merge(a: Array, b: Array) -> Array:
        return np.vstack([np.minimum(a[0], b[0]), np.maximum(a[1], b[1]), a[2:] + b[2:]])

    low, high, count, first, second, *hits = reduce(merge, replicates(fitted, frame, sums, rng))
    sd = np.sqrt((second - first**2 / count) / np.maximum(count - 1, 1))
    statistics = (
        {} if regression.response.classes else {"mean": origin + first / count, "sd": sd, "min": low, "max": high}
    )
    statistics |= {name: hit / count for name, hit in zip(shares, hits, strict=True)}
    values = np.array(list(statistics.values())).T
    table = describe(values[1:], pd.Index(statistics, name="statistic"), prob)[["mean", "lower", "upper"]]
    table.insert(0, "observed", values[0])
    return table.assign(p=((values[1:] > values[0]) + 0.5 * (values[1:] == values[0])).mean(axis=0))


def sensitivity(spec: Specification, fitted: Fitted, frame: pd.DataFrame, posterior: xr.Dataset) -> pd.DataFrame:
    """Power-scaling (Kallioinen, Paananen, Bürkner and Vehtari 2024), with ArviZ's measure and threshold."""
    from arviz_stats.base import array_stats

    draws, index = parameters(spec.description, posterior)
    log_prior = np.sum([term.stated_log_prior(posterior) for term in spec.layout.terms], axis=0).ravel()
    log_likelihood = sum(
        fitted.map(frame, lambda piece, eta, _: fitted.log_likelihood(piece, eta) @ piece.weights, True)
    )

    def measure(component: Array) -> Array:
        if np.ptp(component) < 1e-9:
            return np.zeros(len(index))
        alphas = (1 / 1.01, 1.01)
        weights = (
            softmax(array_stats.power_scale_lw(component, alpha=alpha)).reshape(draws.shape[:2]) for alpha in alphas
        )
        return array_stats.power_scale_sense(*np.broadcast_arrays(np.moveaxis(draws, -1, 0), *weights), *alphas)

    prior, likelihood = measure(log_prior), measure(np.asarray(log_likelihood))
    conflict = np.where(likelihood >= SENSITIVE, "prior and data conflict", "strong prior, weak data")
    diagnosis = np.where(prior >= SENSITIVE, conflict, "")
    return pd.DataFrame({"prior": prior, "likelihood": likelihood, "diagnosis": diagnosis}, index)
