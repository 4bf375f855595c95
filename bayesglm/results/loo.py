"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, and comparing models with it."""

import html
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import exprel, logsumexp

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError, listing, rows_named, warn
from ..samplers.diagnostics import pareto_tail, tail_size
from .fitted import Fitted


def smoothed_loo(log_likelihood: Array) -> Array:
    """From (draws, rows) to each row's elpd, effective parameters and Pareto k, as ArviZ has them with reff=1."""
    count = len(log_likelihood)
    if (size := tail_size(count)) < 5:
        raise InputError(f"LOO needs at least 25 draws, and the fit has {count}.")
    values = np.sort(np.ascontiguousarray(log_likelihood.T))[:, ::-1]  # so that the ratios 1/p rise
    least, ratios = values[:, -1], np.exp(values[:, -1:] - values)
    k, scale = pareto_tail(ratios[:, -size - 1 :])
    depth = -np.log1p(-(np.arange(size) + 0.5) / size)
    smooth = np.minimum(ratios[:, -size - 1, None] + scale[:, None] * depth * exprel(k[:, None] * depth), 1)
    tail = np.where(np.isfinite(k)[:, None], smooth, ratios[:, -size:])
    # Outside the tail, every draw's ratio times its likelihood is the same.
    products = np.column_stack([least + np.log(count - size), np.log(tail) + values[:, -size:]])
    elpd = logsumexp(products, axis=1) - np.log(ratios[:, :-size].sum(axis=1) + tail.sum(axis=1))
    within = values[:, 0] + np.log(np.exp(values - values[:, :1]).mean(axis=1))
    # Ratios within 1% of each other have no tail to speak of, whatever shape is fitted to it.
    return np.column_stack([elpd, within - elpd, np.where(ratios[:, 0] > 0.99, np.minimum(k, 0), k)])


def _total_and_error(values: Array, weights: Array) -> tuple[float, float]:
    total, count = weights @ values, weights.sum()
    return float(total), float(np.sqrt(count * weights @ (values - total / count) ** 2 / max(count - 1, 1)))


class Loo:
    """The expected log predictive density `elpd`, its error `se`, and the effective parameters `p`.

    `pointwise` has them by row, for one copy of a weighted row, with Pareto k. `influential` holds the index
    labels of the rows whose k is too high for the estimate to be trusted. A generative classifier's LOO is exact, and
    its k is NaN.
    """

    def __init__(self, values: Array, observed: pd.DataFrame, draws: int | None, discrete: bool) -> None:
        self._observed, self._discrete = observed, discrete
        self.pointwise = pd.DataFrame(values, observed.index, ["elpd", "p", "pareto_k"])
        weights = observed["weights"].to_numpy()
        self.elpd, self.se = _total_and_error(values[:, 0], weights)
        self.p = float(weights @ values[:, 1])
        self._limit = np.inf if draws is None else min(1 - 1 / np.log10(draws), 0.7)
        self.influential = observed.index[values[:, 2] > self._limit]
        if len(self.influential):
            warn(f"{self._notice} LOO is optimistic for them: look at the rows, or refit without each.")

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
    return Loo(pointwise, observed, fitted.count, regression.family.discrete)


def compare(fits: Mapping[Any, Any]) -> pd.DataFrame:
    """Rank fits of the same rows and response by LOO, the best first.

    `elpd_diff` is each one's shortfall from the best, and `dse` its standard error; a difference under two of
    those, or under 4, is small. `influential` counts the rows for which LOO is unreliable.
    """
    if not isinstance(fits, Mapping) or len(fits) < 2 or not all(hasattr(fit, "loo") for fit in fits.values()):
        raise InputError("compare takes a dict of two or more fits, as in compare({'small': a, 'large': b}).")
    results = dict(sorted(((name, fit.loo()) for name, fit in fits.items()), key=lambda pair: -pair[1].elpd))
    best_name, best = next(iter(results.items()))
    rows: list[tuple[float, ...]] = []
    for name, result in results.items():
        order = _alignment(best._observed, result._observed, listing([best_name, name]))
        gaps = result.pointwise["elpd"].to_numpy()[order] - best.pointwise["elpd"].to_numpy()
        difference = _total_and_error(gaps, best._observed["weights"].to_numpy())
        rows.append((len(rows), result.elpd, result.se, result.p, *difference, len(result.influential)))
    if len({result._discrete for result in results.values()}) > 1:
        warn("Some of these fits give probabilities and others densities, so the comparison is only rough.")
    columns = ["rank", "elpd", "se", "p", "elpd_diff", "dse", "influential"]
    return pd.DataFrame(rows, pd.Index(list(results), name="model", tupleize_cols=False), columns)


def _alignment(ours: pd.DataFrame, theirs: pd.DataFrame, names: str) -> Array:
    """The position of each of our rows among theirs."""
    order = np.arange(len(ours))
    if not ours.index.equals(theirs.index):
        matchable = len(ours) == len(theirs) and ours.index.is_unique and theirs.index.is_unique
        if not matchable or (order := theirs.index.to_flat_index().get_indexer(ours.index.to_flat_index())).min() < 0:
            raise InputError(
                f"The fits {names} use different rows ({len(ours):,} and {len(theirs):,}). Drop the rows that are "
                "missing in any of the models first, and fit them all to what is left."
            )
    for name in ours:
        if (differs := ours[name].to_numpy(object) != theirs[name].to_numpy(object)[order]).any():
            raise InputError(
                f"The fits {names} have different {name} in {rows_named(ours.index[differs])}, so their densities "
                "are of different things. To compare log(y) with y, use family='lognormal' in place of log(y)."
            )
    return order
