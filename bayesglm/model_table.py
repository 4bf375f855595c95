"""A paper's table: several models side by side, as text."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .compute.arrays import Array
from .errors import DataWarning, InputError, check_count, listing, rows_named, warn
from .fit import Fit
from .results.choosing import chosen_labels, names_of_rows
from .results.ratios import Ratio, ratios

INTERVAL_DIGITS = 2  # the significant digits of an interval's half width; more would show only Monte Carlo error
LEAST_PLAIN, MOST_PLAIN = 1e-6, 1e9  # Beyond these sizes a number is easier to read with an exponent.
RATIO_DECIMALS, MOST_RATIO = 2, 1000  # Journals give ratios to two places, which also tells 1.03 from 1.
WIDE_RATIO = 10  # between an interval's ends, beyond which rounding would show the lower one as zero
SKEWED_SHARE = 1 / 3  # of an interval that lies below a wide ratio's estimate, at most. A difference has about half.
FOOTER = ("ratio of", "n", "LOO")
AVERAGED = "averaged"  # the row that says over which levels of the groups
INTERVAL = ["mean", "lower", "upper"]


def table(
    fits: Mapping[Any, Fit | pd.DataFrame],
    *,
    exponentiate: bool = False,
    prob: float = 0.95,
    digits: int | None = None,
    terms: Any = None,
) -> pd.DataFrame:
    """A frame of text, "estimate [lower, upper]", with a column for each model, and rows for n and LOO.

    The estimate is the posterior mean. `exponentiate` gives odds or rate ratios, whose estimate is the median, since
    a ratio's mean is pulled far up by its tail. `digits` fixes the decimal places, which otherwise suit each interval.
    Tables from `effects`, `means` or `contrast` may stand in place of the fits. `to_markdown`, `to_latex` and
    `to_html` write the frame out. `terms` chooses, orders and renames the rows, as in `summary`.
    """
    if digits is not None:
        check_count("digits", digits, 0)
    given = list(fits.values()) if isinstance(fits, Mapping) else []
    if given and all(isinstance(each, Fit) for each in given):
        return _of_fits(fits, exponentiate, prob, digits, terms)
    if not given or not all(isinstance(each, pd.DataFrame) and {*INTERVAL} <= {*each} for each in given):
        raise InputError(
            "table takes a dict of fitted regressions, as in table({'small': a, 'large': b}), or a dict of their "
            "effects() or means()."
        )
    if exponentiate or prob != 0.95:
        raise InputError("Those tables have their intervals already. Give prob= or scale='ratio' to effects().")
    columns = [_of_answers(frame, digits) for frame in given]
    labels = list(dict.fromkeys(label for column in columns for label in column))
    if terms is not None:
        rows = [[label, label.partition(", ")[0], label.partition("[")[0]] for label in labels]
        shown = chosen_labels(rows, terms)
        columns = [{shown[j]: column[labels[j]] for j in shown if labels[j] in column} for column in columns]
        labels = list(shown.values())
    if any(frame.columns.name for frame in given):
        columns = [own | {AVERAGED: frame.columns.name or ""} for own, frame in zip(columns, given, strict=True)]
        labels.append(AVERAGED)
    return _frame(columns, labels, list(fits))


def _of_answers(frame: pd.DataFrame, digits: int | None) -> dict[str, str]:
    labels = [", ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in frame.index]
    if len(set(labels)) < len(labels):
        raise InputError("Each row of a table needs a label of its own, and some of these are repeated.")
    if "median" in frame:
        frame = frame.assign(mean=frame["mean"].where(frame["mean"].notna(), frame["median"]))
    return {label: _cell(row, digits) for label, row in zip(labels, frame[INTERVAL].to_numpy(), strict=True)}


def _of_fits(fits: Mapping[Any, Any], exponentiate: bool, prob: float, digits: int | None, terms: Any) -> pd.DataFrame:
    kinds = {name: _ratios(name, fit) if exponentiate else {} for name, fit in fits.items()}
    columns, coefficients, others = [], [], []
    rows: dict[str, tuple[Any, list[str]]] = {}  # each one's key in a summary, and its names
    for name, fit in fits.items():
        index, count = fit._description.layout.index, fit._description.layout.common.n_reported
        labels, names = [_label(key) for key in index], names_of_rows(fit._regression, index)
        rows |= dict(zip(labels, zip(index, names, strict=True), strict=True))
        coefficients += labels[:count]
        others += labels[count:]
        summary = fit.summary(prob=prob, exponentiate=exponentiate, terms=labels if fit._regression.absorbed else None)
        are_ratios = exponentiate & (np.arange(len(summary)) < count)
        values = summary[INTERVAL].assign(mean=summary["mean"].mask(are_ratios, summary["median"])).to_numpy()
        cells = [_cell(row, digits, is_ratio) for row, is_ratio in zip(values, are_ratios, strict=True)]
        footer = [_in_words(kinds[name]), f"{fit._description.total_weight:,.0f}", _loo(name, fit)]
        columns.append(dict(zip([*labels, *FOOTER], [*cells, *footer], strict=True)))
    shown = {label: label for label in [*coefficients, *others]}
    if terms is not None:
        labels, keys = list(rows), [key for key, _ in rows.values()]
        chosen = chosen_labels([names for _, names in rows.values()], terms).items()
        shown = {labels[j]: _label((own, keys[j][1]) if isinstance(keys[j], tuple) else own) for j, own in chosen}
    distinct = {ratio for own in kinds.values() for ratio in own.values()}
    needs_saying = len(distinct) > 1 or any(ratio.of for ratio in distinct)
    return _frame(columns, [*shown, *(FOOTER if needs_saying else FOOTER[1:])], list(fits)).rename(shown)


def _frame(columns: list[dict[str, str]], labels: list[str], names: list[Any]) -> pd.DataFrame:
    index = pd.Index(dict.fromkeys(labels), name="term")
    text = [[column.get(label, "") for column in columns] for label in index]
    return pd.DataFrame(text, index, pd.Index(names, tupleize_cols=False))


def _ratios(name: Any, fit: Fit) -> dict[str, Ratio]:
    try:
        return ratios(fit._regression)
    except InputError as error:
        raise InputError(f"In the model {listing([name])}: {error}") from None


def _in_words(kinds: dict[str, Ratio]) -> str:
    return "; ".join(f"{parameter}[...]: {ratio}" if parameter else str(ratio) for parameter, ratio in kinds.items())


def _label(key: Any) -> str:
    term, category = key if isinstance(key, tuple) else (key, "")
    if category != "":
        return f"{term} ({category})"
    return f"`{term}`" if term in FOOTER else term


def _cell(values: Array, digits: int | None, is_ratio: bool = False) -> str:
    """All three to the same decimal place. A wide interval of a ratio keeps the digits of its lower end."""
    estimate, lower, upper = values
    if np.isnan(values).all():
        return "not estimable"
    is_wide = lower > 0 and upper > WIDE_RATIO * lower
    is_skewed = estimate - lower < SKEWED_SHARE * (upper - lower)
    size = lower if is_wide and is_skewed else (upper - lower) / 2
    if digits is None and size > LEAST_PLAIN and np.abs(values).max() < MOST_PLAIN:
        least = RATIO_DECIMALS if is_ratio and upper < MOST_RATIO else 0
        digits = max(INTERVAL_DIGITS - 1 - int(np.floor(np.log10(size))), least)
    if digits is not None:
        return "{} [{}, {}]".format(*(f"{value:z.{digits}f}" for value in values))
    # Beside a narrow interval, a huge or tiny number needs more than the usual three digits.
    leading = np.log10(np.abs(values).max() / (upper - lower)) if upper > lower else 0
    significant = INTERVAL_DIGITS + 1 + int(np.nan_to_num(leading).clip(0))
    return "{} [{}, {}]".format(*(f"{value:.{significant}g}" for value in values))


def _loo(name: Any, fit: Fit) -> str:
    """elpd with its standard error, or nothing for a fit that has no LOO, or none that can be trusted."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Pareto k is over", DataWarning)
            result = fit.loo()
    except InputError:
        return ""
    if len(result.influential):
        warn(
            f"The table leaves out the LOO of {listing([name])}, which is unreliable in "
            f"{rows_named(result.influential)}. Use loo(refit=True) or kfold() for it."
        )
        return ""
    return f"{result.elpd:.1f} (se {result.se:.1f})"
