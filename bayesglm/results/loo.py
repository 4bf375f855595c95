"""Leave-one-out cross-validation by Pareto-smoothed importance sampling."""

import html
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import exprel, logsumexp

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError, rows_named, warn
from ..samplers.diagnostics import pareto_tail, tail_size
from .fitted import Fitted

LEAST_RATIO = 1e-290  # beside the greatest; millions of its reciprocals still have a finite sum


def smoothed_loo(log_likelihood: Array) -> Array:
    """From (draws, rows) to each row's elpd, effective parameters and Pareto k, as ArviZ has them with reff=1."""
    count = len(log_likelihood)
    if (size := tail_size(count)) < 5:
        raise InputError(f"LOO needs at least 25 draws, and the fit has {count}.")
    log_ratios = np.negative(log_likelihood.T, order="C")  # a draw's importance ratio is 1/p
    log_ratios.partition(count - size - 1)  # Only the tail need be in order.
    log_ratios[:, -size - 1 :].sort()
    least, ratios = -log_ratios[:, -1], np.exp(log_ratios - log_ratios[:, -1:])
    k, scale = pareto_tail(ratios[:, -size - 1 :])
    depth = -np.log1p(-(np.arange(size) + 0.5) / size)
    smooth = np.minimum(ratios[:, -size - 1, None] + scale[:, None] * depth * exprel(k[:, None] * depth), 1)
    tail = np.where(np.isfinite(k)[:, None], smooth, ratios[:, -size:])
    # Outside the tail, every draw's ratio times its likelihood is the same.
    products = np.column_stack([least + np.log(count - size), np.log(tail) - log_ratios[:, -size:]])
    elpd = logsumexp(products, axis=1) - np.log(ratios[:, :-size].sum(axis=1) + tail.sum(axis=1))
    # The likelihoods are the ratios' reciprocals, unless a ratio is so small that it has lost its digits.
    smallest = ratios.min(axis=1)
    within = least + np.log(np.mean(1 / ratios, axis=1))
    if (underflowed := smallest < LEAST_RATIO).any():
        within[underflowed] = logsumexp(-log_ratios[underflowed], axis=1) - np.log(count)
    # Ratios within 1% of each other have no tail to speak of, whatever shape is fitted to it.
    return np.column_stack([elpd, within - elpd, np.where(smallest > 0.99, np.minimum(k, 0), k)])


def total_and_error(values: Array, weights: Array) -> tuple[float, float]:
    total, count = weights @ values, weights.sum()
    return float(total), float(np.sqrt(count * weights @ (values - total / count) ** 2 / max(count - 1, 1)))


class Loo:
    """The expected log predictive density `elpd`, its error `se`, and the effective parameters `p`.

    `pointwise` has them by row, for one copy of a weighted row, with Pareto k. `influential` holds the index
    labels of the rows whose k is too high for the estimate to be trusted. A generative classifier's LOO is exact, and
    its k is NaN.
    """

    def __init__(
        self,
        values: Array,
        observed: pd.DataFrame,
        draws: int | None,
        discrete: bool,
        predictors: pd.DataFrame | None = None,
    ) -> None:
        self._observed, self._discrete = observed, discrete
        self._predictors = observed[[]] if predictors is None else predictors  # by which `compare` knows the rows
        self.pointwise = pd.DataFrame(values, observed.index, ["elpd", "p", "pareto_k"])
        weights = observed["weights"].to_numpy()
        self.elpd, self.se = total_and_error(values[:, 0], weights)
        self.p = float(weights @ values[:, 1])
        self._limit = np.inf if draws is None else min(1 - 1 / np.log10(draws), 0.7)
        self.influential = observed.index[values[:, 2] > self._limit]
        if len(self.influential):
            warn(self._caution)

    @property
    def _caution(self) -> str:
        return f"{self._notice} LOO is optimistic for them: look at the rows, or refit without each."

    @property
    def _notice(self) -> str:
        if np.isinf(self._limit):
            return "Each row is left out exactly."
        if not len(self.influential):
            return f"Every Pareto k is under {self._limit:.2g}."
        return f"Pareto k is over {self._limit:.2g} in influential {rows_named(self.influential)}."

    def __repr__(self) -> str:
        return f"elpd {self.elpd:.1f} (se {self.se:.1f}); effective parameters {self.p:.1f}\n{self._notice}"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def observations(responses: Array, trials: Any, weights: Array, index: pd.Index) -> pd.DataFrame:
    """What two fits must share to be compared."""
    return pd.DataFrame({"responses": responses, "trials": trials, "weights": weights}, index)


def loo(fitted: Fitted, frame: pd.DataFrame) -> Loo:
    def of_piece(piece: Block, eta: Array, _: object) -> Array:
        return np.column_stack([smoothed_loo(fitted.log_likelihood(piece, eta)), piece.y, piece.trials, piece.weights])

    regression = fitted.regression
    table = np.vstack(list(fitted.map(frame, of_piece, response=True)))
    pointwise, (y, trials, weights) = table[:, :3], table[:, 3:].T
    observed = observations(regression.outcome.labels(y), trials, weights, frame.index)
    return Loo(pointwise, observed, fitted.count, regression.family.discrete, frame[list(regression.predictors)])
