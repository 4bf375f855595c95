"""Leave-one-out cross-validation by Pareto-smoothed importance sampling."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import exprel, logsumexp

from ..compute.arrays import Array
from ..compute.record import Record
from ..compute.threads import parallel_map
from ..errors import InputError, rows_named, warn
from ..families.abilities import atoms_of
from ..families.proportional_hazards import ties_of
from ..samplers.diagnostics import pareto_tail, tail_size
from .correlated import Given, conditioned
from .fitted import Fitted
from .printing import preformatted
from .subjects import Subjects, require_subjects
from .weighting import refuse_if_adjusted

LEAST_RATIO = 1e-290  # beside the greatest; millions of its reciprocals still have a finite sum
LEAST_TAIL = 5  # draws, to which a Pareto distribution can be fitted. A fit with 25 draws has as many in its tail.
NEARLY_EQUAL = 0.99  # Ratios within 1% of each other have no tail to speak of, whatever shape is fitted to it.
MOST_PARETO_K = 0.7  # Beyond it, no practical number of draws gives a reliable estimate.
INTERPOLATION = (
    "Each row is predicted from its neighbours or relatives, so this measures only interpolation. For forecasts use "
    "kfold(ahead=), and for new subjects or regions kfold(by=)."
)


def smoothed_loo(log_likelihood: Array) -> Array:
    """From (draws, rows) to each row's elpd, effective parameters and Pareto k, as ArviZ has them with reff=1."""
    count = len(log_likelihood)
    n_tail = tail_size(count)
    if n_tail < LEAST_TAIL:
        raise InputError(f"LOO needs at least 25 draws, and the fit has {count}.")

    # A draw's importance ratio is 1/p. Only the largest need be in order: the tail, and the cutoff just below it.
    cutoff = count - n_tail - 1
    body, tail = slice(cutoff + 1), slice(cutoff + 1, None)
    log_ratios = np.negative(log_likelihood.T, order="C")
    log_ratios.partition(cutoff)
    log_ratios[:, cutoff:].sort()
    log_greatest = log_ratios[:, -1]
    ratios = np.exp(log_ratios - log_greatest[:, None])

    # The tail is replaced by the quantiles of a generalised Pareto distribution, cut at the greatest ratio.
    k, scale = pareto_tail(ratios[:, cutoff:])
    exponential = -np.log1p(-(np.arange(n_tail) + 0.5) / n_tail)  # the quantiles for k = 0
    excess = scale[:, None] * exponential * exprel(k[:, None] * exponential)
    quantiles = np.minimum(ratios[:, cutoff, None] + excess, 1)
    smoothed = np.where(np.isfinite(k)[:, None], quantiles, ratios[:, tail])

    # The elpd is the log of the likelihoods' weighted mean. In the body, every ratio times its likelihood is the same.
    log_products = np.column_stack([np.log(count - n_tail) - log_greatest, np.log(smoothed) - log_ratios[:, tail]])
    elpd = logsumexp(log_products, axis=1) - np.log(ratios[:, body].sum(axis=1) + smoothed.sum(axis=1))

    # The likelihoods are the ratios' reciprocals, unless a ratio is so small that it has lost its digits.
    smallest = ratios.min(axis=1)
    in_sample = np.log(np.mean(1 / ratios, axis=1)) - log_greatest
    if (underflowed := smallest < LEAST_RATIO).any():
        in_sample[underflowed] = logsumexp(-log_ratios[underflowed], axis=1) - np.log(count)
    return np.column_stack([elpd, in_sample - elpd, np.where(smallest > NEARLY_EQUAL, np.minimum(k, 0), k)])


def total_and_error(values: Array, weights: Array) -> tuple[float, float]:
    total, count = weights @ values, weights.sum()
    return float(total), float(np.sqrt(count * weights @ (values - total / count) ** 2 / max(count - 1, 1)))


def pareto_limit(draws: int) -> float:
    """The Pareto k above which so many draws cannot give a reliable estimate."""
    return min(1 - 1 / np.log10(draws), MOST_PARETO_K)


@dataclass(frozen=True)
class Folds:
    count: int
    key: int  # seeds the deal
    levels: Array | None = None  # each row's, numbered from 0, if levels are held out whole
    forecast: bool = False  # whether the folds are blocks of time, each predicted from those before it


class Loo:
    """The expected log predictive density `elpd`, its error `se`, and the effective parameters `p`.

    `pointwise` has them by row, for one copy of a weighted row, with Pareto k. `influential` holds the index
    labels of the rows whose k is too high for the estimate to be trusted. A row that is left out exactly, by a refit,
    a fold or a generative classifier's closed form, has NaN for its k. With `subject=`, a subject stands for a row.
    """

    def __init__(
        self,
        values: Array,
        observed: pd.DataFrame,
        predictors: pd.DataFrame | None = None,
        *,
        draws: int | None = None,
        refits: int = 0,
        folds: Folds | None = None,
        interpolates: bool = False,
    ) -> None:
        self._interpolates = interpolates
        self._observed, self._refits, self._folds = observed, refits, folds
        self._predictors = observed[[]] if predictors is None else predictors  # by which `compare` knows the rows
        self.pointwise = pd.DataFrame(values, observed.index, ["elpd", "p", "pareto_k"])
        elpd, p, pareto_k = values.T
        self.elpd, self.se = self._total_and_error(elpd)
        self.p = float(observed["weights"].to_numpy() @ p)
        self._limit = np.inf if draws is None else pareto_limit(draws)
        self.influential = observed.index[pareto_k > self._limit]
        if len(self.influential):
            warn(self._caution)

    def _total_and_error(self, values: Array) -> tuple[float, float]:
        """Rows that are held out together, as a level, err together. So it is the levels that are independent."""
        weights = self._observed["weights"].to_numpy()
        total, error = total_and_error(values, weights)
        if self._folds is None or self._folds.levels is None:
            return total, error
        by_level = np.bincount(self._folds.levels, weights * (values - total / weights.sum()))
        return total, total_and_error(by_level, np.ones(len(by_level)))[1]

    @property
    def _caution(self) -> str:
        return f"{self._notice} LOO is optimistic for them: look at the rows, or use loo(refit=True)."

    @property
    def _notice(self) -> str:
        if self._folds is not None and self._folds.forecast:
            return f"Each of {self._folds.count:,} blocks in the later half is forecast from the rows before it."
        if self._folds is not None:
            whole = "" if self._folds.levels is None else " of whole levels"
            return f"Each of {self._folds.count:,} folds{whole} is left out exactly."
        if np.isinf(self._limit):
            return "Each row is left out exactly."
        if self._refits:
            rows = "1 row is" if self._refits == 1 else f"{self._refits:,} rows are"
            return f"{rows} left out by refitting, and every other Pareto k is under {self._limit:.2g}."
        if not len(self.influential):
            return f"Every Pareto k is under {self._limit:.2g}."
        return f"Pareto k is over {self._limit:.2g} in influential {rows_named(self.influential)}."

    def __repr__(self) -> str:
        lines = [f"elpd {self.elpd:.1f} (se {self.se:.1f}); effective parameters {self.p:.1f}", self._notice]
        return "\n".join(lines + [INTERPOLATION] * self._interpolates)

    def _repr_html_(self) -> str:
        return preformatted(repr(self))


def observations(
    responses: Array, trials: Any, weights: Array, index: pd.Index, densities: Any = 0, censoring: Any = ""
) -> pd.DataFrame:
    """What two fits must share to be compared. `densities` counts those in a likelihood, which have units."""
    columns = {"responses": responses, "trials": trials, "weights": weights}
    return pd.DataFrame(columns | {"censored responses": censoring, "densities": densities}, index)


def observed_in(fitted: Fitted, frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What a `Loo` must know of the rows, or of the subjects: their observations, and their predictors."""
    regression, family = fitted.regression, fitted.regression.family
    y, trials, weights = fitted.observed(frame)
    atoms = atoms_of(family.distribution)
    has_chance = family.discrete | np.isin(y, atoms) | ties_of(family).hold(y)
    if not regression.formula.observed.partial:
        observed = observations(regression.outcome.labels(y), trials, weights, frame.index, np.where(has_chance, 0, 1))
        return observed, frame[list(regression.predictors)]

    record, subjects = regression.block(frame).given, Subjects.of(regression, frame)
    if "entry" not in regression.formula.observed:  # Truncation is then part of the model, and not of what was seen.
        record = record._replace(least=np.full(len(y), -np.inf))
    has_chance = has_chance | record.censored
    # A range of width one around a whole number says just what a count does.
    is_count = (y % 1 == 0) & (record.lower == y - 0.5) & (record.upper == y + 0.5)
    record = record._replace(lower=np.where(is_count, y, record.lower), upper=np.where(is_count, y, record.upper))
    order = np.lexsort((y, subjects.codes))
    lasts = order[np.diff(subjects.codes[order], append=len(subjects)) > 0]
    densities = np.bincount(subjects.codes, ~has_chance).astype(int)
    censoring = _histories(record.rows(order), subjects.codes[order])
    observed = observations(y[lasts], trials[lasts], weights[lasts], subjects.labels, densities, censoring)
    steady = [name for name in regression.predictors if name not in regression.cohort.changing]
    return observed, frame[steady].iloc[lasts]


def _histories(record: Record, codes: Array) -> list[str]:
    """What was seen of each subject, in words that are the same however its time was split into rows.

    They are empty for one exact response. Censoring from below at zero is recorded as a zero, as a hurdle's is.
    """
    goes_on = np.append((np.diff(codes) == 0) & (record.least[1:] == record.lower[:-1]), False) & record.censored
    entered = np.isfinite(record.least) & ~np.roll(goes_on, 1)
    is_last = np.diff(codes, append=-1) != 0
    is_plain = is_last & (~record.censored | (np.isneginf(record.lower) & (record.upper == 0)))
    words = [""] * (codes[-1] + 1)
    for row in np.flatnonzero(entered):
        words[codes[row]] += f"from {record.least[row]} "
    for row in np.flatnonzero(~goes_on & ~is_plain):
        words[codes[row]] += f"{record.lower[row]} to {record.upper[row]} "
    return words


def of_subjects(fitted: Fitted, frame: pd.DataFrame, function: Callable[[Array], Array]) -> Iterator[Array]:
    """The function of the log likelihoods of some subjects at a time, which are shaped (draws, subjects)."""
    regression, fitted = fitted.regression, conditioned(fitted, Given.OTHERS)
    if not regression.cohort.columns:
        return fitted.map(frame, lambda piece, eta, _: function(fitted.log_likelihood(piece, eta)), response=True)
    block = regression.block(frame)

    def of_batch(batch: tuple[Array, Array]) -> Array:
        rows, begins = batch
        return function(np.add.reduceat(fitted.log_likelihood(block[rows], fitted.predictor(block[rows])), begins, 1))

    return parallel_map(of_batch, Subjects.of(regression, frame).batches(fitted.height))


def importance_sampled(fitted: Fitted, frame: pd.DataFrame) -> Array:
    refuse_if_adjusted(fitted.regression, "loo()")
    require_subjects(fitted.regression, "loo()")
    return np.vstack(list(of_subjects(fitted, frame, smoothed_loo)))


def loo(fitted: Fitted, frame: pd.DataFrame) -> Loo:
    values, interpolates = importance_sampled(fitted, frame), fitted.regression.has_dependence
    return Loo(values, *observed_in(fitted, frame), draws=fitted.count, interpolates=interpolates)
