"""Cross-validation by fitting again: for the rows that importance sampling cannot leave out, and for folds.

A refit is the same model on fewer rows. It keeps the fit's priors, knots, scalings and levels, even those that were
set from all the rows. So a level whose rows are all held out keeps its effect, which then follows its prior.
A subject with several rows stands for one row throughout.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.progress import Bar, bar_options, showing
from ..errors import InputError, SamplingWarning, check_count, collected, rows_named, warn
from ..posterior.specification import Specification, specify
from ..samplers.sample import sample
from .fitted import Fitted
from .labels import column_beside
from .loo import Folds, Loo, importance_sampled, observed_in, of_subjects, pareto_limit
from .subjects import Subjects, require_subjects
from .weighting import frequencies, refuse_if_adjusted, reweighted

MOST_DEALT = 10**9  # NumPy's limit on the copies that can be dealt into folds of equal size


def refitted_loo(spec: Specification, fitted: Fitted, frame: pd.DataFrame, rng: np.random.Generator) -> Loo:
    """Importance sampling, with a refit in its place for each row whose Pareto k is too high."""
    values = importance_sampled(fitted, frame)
    _, _, pareto_k = values.T
    rows = np.flatnonzero(pareto_k > pareto_limit(fitted.count))
    if len(rows):
        one_copy_each = (np.arange(len(values)) == row for row in rows)
        elpd = _held_out_densities(spec, frame, one_copy_each, len(rows), rng)[rows]
        values[rows] = _exact(elpd, fitted, frame[np.isin(Subjects.of(fitted.regression, frame).codes, rows)])
    interpolates = fitted.regression.has_dependence
    return Loo(values, *observed_in(fitted, frame), draws=fitted.count, refits=len(rows), interpolates=interpolates)


def kfold(spec: Specification, fitted: Fitted, frame: pd.DataFrame, k: int, by: Any, rng: np.random.Generator) -> Loo:
    check_count("k", k, 2)
    refuse_if_adjusted(fitted.regression, "kfold()")
    if by is None:
        require_subjects(fitted.regression, "kfold()")
    subjects = Subjects.of(fitted.regression, frame)
    weights = frequencies(fitted.regression, frame).astype(np.int64)[subjects.first_rows]
    levels = None if by is None else _levels(subjects.shared(column_beside(frame, by, "by"), "by"))
    if levels is None:
        if k > weights.sum():
            raise InputError(f"k={k} folds need at least as many rows or subjects, and there are {weights.sum():,}.")
        folds = Folds(k, int(rng.integers(2**63)))
    else:
        folds = Folds(min(k, int(levels.max()) + 1), int(rng.integers(2**63)), levels)
    elpd = _held_out_densities(spec, frame, _dealt(folds, weights), folds.count, rng) / weights
    interpolates = fitted.regression.has_dependence and by is None
    return Loo(_exact(elpd, fitted, frame), *observed_in(fitted, frame), folds=folds, interpolates=interpolates)


def forecasts(spec: Specification, fitted: Fitted, frame: pd.DataFrame, k: int, time: Any, rng: Any) -> Loo:
    """The later half of the times is cut into `k` blocks, and each is predicted by a fit to all the rows before it."""
    check_count("k", k, 2)
    refuse_if_adjusted(fitted.regression, "kfold()")
    if fitted.regression.cohort.columns:
        raise InputError("ahead= would cut a subject's rows in two. Use by=, with each subject's period of entry.")
    values = column_beside(frame, time, "ahead")
    if not pd.api.types.is_numeric_dtype(values):
        raise InputError("ahead= takes a column of numbers, which puts the rows in order of time.")
    times, place = np.unique(values.to_numpy(float), return_inverse=True)
    later = len(times) // 2
    if later < 2:
        raise InputError(f"ahead= needs at least four distinct times, and there are {len(times)}.")
    count, weights = min(k, later), frequencies(fitted.regression, frame).astype(np.int64)
    blocks = (place - (len(times) - later)) * count // later  # negative in the earlier half
    held, scored = ([weights * compare(blocks, j) for j in range(count)] for compare in (np.greater_equal, np.equal))
    elpd, rows = _held_out_densities(spec, frame, held, count, rng, scored) / weights, blocks >= 0
    folds = Folds(count, 0, blocks[rows], forecast=True)
    return Loo(_exact(elpd[rows], fitted, frame[rows]), *observed_in(fitted, frame[rows]), folds=folds)


def _levels(values: pd.Series) -> Array:
    """Levels are numbered as they first occur, so that a column gives the same folds by name or by value."""
    levels, labels = pd.factorize(values)
    if len(labels) < 2:
        raise InputError("by= has only one level in the rows used, so holding it out would leave nothing to fit.")
    return levels


def _dealt(folds: Folds, weights: Array) -> Iterator[Array]:
    """For each fold, how many copies of each row it holds out. Copies are dealt as if they were rows of their own."""
    rng, left = np.random.default_rng(folds.key), weights
    if folds.levels is not None:
        fold_of_level = rng.permutation(folds.levels.max() + 1) % folds.count
        yield from (weights * (fold_of_level[folds.levels] == fold) for fold in range(folds.count))
        return
    for folds_left in range(folds.count, 0, -1):
        if left.sum() < MOST_DEALT:
            held = rng.multivariate_hypergeometric(left, left.sum() // folds_left)
        else:
            held = rng.binomial(left, 1 / folds_left)
        left = left - held
        yield held


def _log_densities(fitted: Fitted, frame: pd.DataFrame) -> Array:
    """The log of each subject's posterior predictive density."""
    parts = of_subjects(fitted, frame, lambda log_likelihood: logsumexp(log_likelihood, axis=0))
    return np.concatenate(list(parts)) - np.log(fitted.count)


def _exact(elpd: Array, fitted: Fitted, frame: pd.DataFrame) -> Array:
    """A `Loo`'s values for rows that were really held out, which have no Pareto k."""
    return np.column_stack([elpd, _log_densities(fitted, frame) - elpd, np.full(len(elpd), np.nan)])


def _held_out_densities(
    spec: Specification,
    frame: pd.DataFrame,
    folds: Iterable[Array],
    count: int,
    rng: np.random.Generator,
    scored: Sequence[Array] = (),
) -> Array:
    """Each row's log predictive density under the refit that held it out, summed over the copies that were.

    If only some of the rows that each refit lacks are to count, those are `scored`.
    """
    subjects = Subjects.of(spec.regression, frame)
    totals, from_priors, doubts = np.zeros(len(subjects)), np.zeros(len(frame), bool), []
    for number, lacking in enumerate(Bar(folds, total=count, **bar_options("refits"))):
        held = scored[number] if scored else lacking
        rows = np.flatnonzero(held[subjects.codes])
        try:
            smaller = _without(spec, frame, lacking[subjects.codes])
            refit, doubt = _quietly_fitted(smaller, rng)
        except InputError as error:
            raise InputError(f"The model cannot be fitted without {rows_named(frame.index[rows])}. {error}") from None
        totals[held > 0] += held[held > 0] * _log_densities(refit, frame.iloc[rows])
        from_priors[rows] |= smaller.basis.rank < spec.basis.rank
        doubts += doubt[:1]
    if from_priors.any():
        warn(
            f"Without the fold of {rows_named(frame.index[from_priors])}, the data say nothing of some coefficient, as "
            "when a factor loses a level. The predictions that need it come from its prior, so elpd depends on that."
        )
    if doubts:
        warn(f"In {len(doubts)} of {count} refits: {doubts[0]}", SamplingWarning)
    return totals


def _without(spec: Specification, frame: pd.DataFrame, held: Array) -> Specification:
    regression, left = spec.regression, frequencies(spec.regression, frame) - held
    if not left.any():
        raise InputError("No rows would be left.")
    frame = frame[left > 0]
    if regression.weights is not None:
        regression, frame = reweighted(regression, frame, left[left > 0])
    design = replace(spec.design, regression=regression, frames=Blocks([frame]), n_rows=len(frame))
    # Searches start from the null fit of all the rows, which is finite even if these have lost a class.
    return replace(specify(design, spec.layout), null=spec.null)


def _quietly_fitted(spec: Specification, rng: np.random.Generator) -> tuple[Fitted, list[str]]:
    """A refit, and any doubts about its draws. Cautions about the data would only repeat those of the fit."""
    with collected() as notes, showing(False):
        posterior = sample(spec, None, None, rng, "auto")["posterior"].to_dataset()
    doubts = [note.message for note in notes if note.category is SamplingWarning]
    return Fitted.read(spec.description, posterior, spec.design.frames.gather("")[0]), doubts
