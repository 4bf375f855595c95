"""Ranking fits by LOO. The error of a difference is taken row by row, so each row must meet itself in the other fit."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..errors import DataWarning, InputError, listing, rows_named, warn
from .loo import INTERPOLATION, Loo

SAME_ELPD = 1e-9  # Identical rows differ by no more than this, which is rounding.
REMEDIES = {
    "responses": "To compare log(y) with y, use family='lognormal' in place of log(y).",
    "trials": "Fit both to the same table, with the same trials=.",
    "weights": "Fit both with the same weights=.",
    "censored responses": "Give both the same events, entries and bounds.",
}


def compare(fits: Mapping[Any, Any]) -> pd.DataFrame:
    """Rank fits of the same rows and response by LOO, the best first. A result of `loo` or `kfold` may stand for a fit.

    `elpd_diff` is each one's shortfall from the best, and `dse` its standard error; a difference under two of
    those, or under 4, is small. `influential` counts the rows for which LOO is unreliable. `weight` is each
    model's share in the mixture of them that predicts best, which is called stacking.
    """
    comparable = isinstance(fits, Mapping) and all(isinstance(f, Loo) or hasattr(f, "loo") for f in fits.values())
    if not comparable or len(fits) < 2:
        raise InputError("compare takes a dict of two or more fits, as in compare({'small': a, 'large': b}).")
    results = {name: fit if isinstance(fit, Loo) else named_loo(name, fit) for name, fit in fits.items()}
    results = dict(sorted(results.items(), key=lambda pair: -pair[1].elpd))
    best_name, best = next(iter(results.items()))
    rows: list[tuple[float, ...]] = []
    each_gaps = []
    for name, result in results.items():
        order = _pairing(best, result, listing([best_name, name]))
        _refuse_unlike_measures(best, result, order, listing([best_name, name]))
        gaps = result.pointwise["elpd"].to_numpy()[order] - best.pointwise["elpd"].to_numpy()
        each_gaps.append(gaps)
        difference = best._total_and_error(gaps)
        if not _same_folds(best, result, order):
            warn(
                f"The fits {listing([best_name, name])} were not tested on the same held-out rows, which accounts for "
                "some of their difference. Use loo() for both, or kfold() with the same k, by and seed."
            )
        rows.append((len(rows), result.elpd, result.se, result.p, *difference, len(result.influential)))
    if interpolating := [name for name, result in results.items() if result._interpolates]:
        warn(f"For {listing(interpolating)}: {INTERPOLATION}")
    columns = ["rank", "elpd", "se", "p", "elpd_diff", "dse", "influential"]
    table = pd.DataFrame(rows, pd.Index(list(results), name="model", tupleize_cols=False), columns)
    return table.assign(weight=stacking_weights(np.column_stack(each_gaps), best._observed["weights"].to_numpy(float)))


def stacking_weights(log_densities: Array, copies: Array) -> Array:
    """Those that maximise the mixture's log score (Yao, Vehtari, Simpson and Gelman 2018), from (rows, models)."""
    from scipy.optimize import minimize

    densities = np.exp(np.nan_to_num(log_densities - np.nanmax(log_densities, axis=1, keepdims=True), nan=0))
    shares, count = copies / copies.sum(), densities.shape[1]

    def loss(weights: Array) -> tuple[float, Array]:
        """With their sum added, its least value is where they sum to 1."""
        mixture = densities @ weights + np.finfo(float).eps
        return weights.sum() - shares @ np.log(mixture), 1 - (shares / mixture) @ densities

    options = {"ftol": 0, "gtol": SAME_ELPD}
    found = minimize(loss, np.full(count, 1 / count), jac=True, bounds=[(0, None)] * count, options=options)
    return found.x / found.x.sum()


def _refuse_unlike_measures(ours: Loo, theirs: Loo, order: Array, names: str) -> None:
    """A density changes with the response's units and a probability does not, so units would pick the winner."""
    differs = ours._observed["densities"].to_numpy() != theirs._observed["densities"].to_numpy()[order]
    if differs.any():
        raise InputError(
            f"Of the fits {names}, one gives a probability and the other a density in "
            f"{rows_named(ours._observed.index[differs])}, so the response's units would pick the winner. Compare like "
            "with like. For zeros, give a continuous family censored(y, lower=0). For whole numbers, give it "
            "interval(I(y - 0.5), I(y + 0.5)). For tied times, give both fits the periods, as interval(lower, upper)."
        )


def named_loo(name: Any, fit: Any) -> Loo:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Pareto k is over", DataWarning)
        result = fit.loo()
    if len(result.influential):
        warn(f"In the model {listing([name])}: {result._caution}")
    return result


def _same_folds(ours: Loo, theirs: Loo, order: Array) -> bool:
    a, b = ours._folds, theirs._folds
    if a is None or b is None:
        return a is b
    same_deal = (a.count, a.key) == (b.count, b.key) and np.array_equal(order, np.arange(len(order)))
    if a.levels is None or b.levels is None:
        return a.levels is b.levels and (same_deal or a.count == b.count == ours._observed["weights"].sum())
    one_level_each = a.count == b.count == a.levels.max() + 1  # The deal then makes no difference.
    return np.array_equal(a.levels, pd.factorize(b.levels[order])[0]) and (same_deal or one_level_each)


def _pairing(ours: Loo, theirs: Loo, names: str) -> Array:
    """The position of each of our rows among theirs: by the index if the values bear it out, else by the values."""
    shared = [name for name in ours._predictors if name in theirs._predictors]
    order = _by_index(ours._observed.index, theirs._observed.index)
    objection = None if order is None else _objection(ours, theirs, order, shared)
    if order is not None and objection is None:
        return order
    if len(ours._observed) == len(theirs._observed):
        for with_index in (True, False):
            if (order := _by_values(ours, theirs, shared, with_index)) is not None:
                return order
    raise InputError(
        f"The fits {names} {objection}"
        if objection
        else f"The fits {names} use different rows ({len(ours._observed):,} and {len(theirs._observed):,}), or rows "
        "that their indexes cannot pair. Fit them all to the same frame. If values are missing, first drop the "
        "rows that any of the models lacks."
    )


def _by_index(ours: pd.Index, theirs: pd.Index) -> Array | None:
    if ours.equals(theirs):
        return np.arange(len(ours))
    if len(ours) != len(theirs) or not (ours.is_unique and theirs.is_unique):
        return None
    order = theirs.to_flat_index().get_indexer(ours.to_flat_index())
    return order if order.min() >= 0 else None


def _objection(ours: Loo, theirs: Loo, order: Array, shared: list[str]) -> str | None:
    """What shows that rows paired in this order are not the same rows, as the rest of a sentence."""
    index = ours._observed.index
    for name, remedy in REMEDIES.items():
        differs = ours._observed[name].to_numpy(object) != theirs._observed[name].to_numpy(object)[order]
        if differs.any():
            return (
                f"have different {name} in {rows_named(index[differs])}, so their densities are of different things. "
                f"If the rows were reordered, keep their index. {remedy}"
            )
    for name in shared:
        a, b = ours._predictors[name], theirs._predictors[name].iloc[order]
        if (differs := a.to_numpy(object) != b.to_numpy(object)).any() and not _is_recoding(a, b):
            return (
                f"use different rows: {name} differs in {rows_named(index[differs])}. Fit both to one frame. If the "
                f"rows are the same and {name} was changed on purpose, give the changed column a new name."
            )
    return None


def _is_recoding(a: pd.Series, b: pd.Series) -> bool:
    """Whether one column is the other under new labels, or on another scale that keeps its order."""
    if "category" in (a.dtype.name, b.dtype.name):
        renamed = set(a) != set(b)  # The same labels on other rows are a shuffle.
        return renamed and np.array_equal(pd.factorize(a)[0], pd.factorize(b)[0])
    x, y = a.to_numpy(float), b.to_numpy(float)
    return bool(np.all(np.diff(y[np.lexsort((y, x))]) >= 0))


def _by_values(ours: Loo, theirs: Loo, shared: list[str], with_index: bool) -> Array | None:
    """Pair rows that are alike in all that both fits know of them. None if that fails, or leaves a choice."""

    def columns(result: Loo) -> list[Array]:
        known = [*(result._observed[name] for name in REMEDIES), *(result._predictors[name] for name in shared)]
        labels = [result._observed.index.to_flat_index()] if with_index else []
        return [values.to_numpy(object) for values in (*known, *labels)]

    codes = [pd.factorize(np.concatenate(pair))[0] for pair in zip(columns(ours), columns(theirs), strict=True)]
    our_kinds, their_kinds = np.split(np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1], 2)
    if not np.array_equal(np.sort(our_kinds), np.sort(their_kinds)):
        return None
    # Rows of one kind may be paired in any order, so long as one of the fits cannot tell them apart.
    if (_tells_apart(ours, our_kinds) & _tells_apart(theirs, their_kinds)).any():
        return None
    order = np.empty(len(our_kinds), int)
    order[np.argsort(our_kinds)] = np.argsort(their_kinds)
    return order


def _tells_apart(result: Loo, kinds: Array) -> Array:
    elpd = result.pointwise["elpd"].groupby(kinds)
    return (elpd.max() - elpd.min()).to_numpy() > SAME_ELPD
