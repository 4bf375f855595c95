"""A paper's table: several models side by side, as text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError
from .fit import Fit
from .results.comparison import named_loo

INTERVAL_DIGITS = 2  # the significant digits of an interval's half width; more would show only Monte Carlo error
LEAST_PLAIN, MOST_PLAIN = 1e-6, 1e9  # Beyond these sizes a number is easier to read with an exponent.
FOOTER = ("n", "LOO")


def table(fits: Mapping[Any, Fit], *, exponentiate: bool = False, prob: float = 0.95) -> pd.DataFrame:
    """A frame of text, "estimate [lower, upper]", with a column for each model, and rows for n and LOO.

    The estimate is the posterior mean. `exponentiate` gives odds or rate ratios, whose estimate is the median, since
    a ratio's mean is pulled far up by its tail. `to_markdown`, `to_latex` and `to_html` write the frame out.
    """
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise InputError("table takes a dict of fitted regressions, as in table({'small': a, 'large': b}).")
    columns, coefficients, others = [], [], []
    for name, fit in fits.items():
        summary, count = fit.summary(prob=prob, exponentiate=exponentiate), fit._description.layout.n_common
        labels = [_label(key) for key in summary.index]
        estimates = np.where(exponentiate & (np.arange(len(summary)) < count), summary["median"], summary["mean"])
        cells = map(_cell, estimates, summary["lower"], summary["upper"])
        footer = [f"{fit._description.total_weight:,.0f}", _loo(name, fit)]
        columns.append(dict(zip([*labels, *FOOTER], [*cells, *footer], strict=True)))
        coefficients += labels[:count]
        others += labels[count:]
    index = pd.Index(dict.fromkeys([*coefficients, *others, *FOOTER]), name="term")
    text = [[column.get(label, "") for column in columns] for label in index]
    return pd.DataFrame(text, index, pd.Index(list(fits), tupleize_cols=False))


def _label(key: Any) -> str:
    term, category = key if isinstance(key, tuple) else (key, "")
    if category != "":
        return f"{term} ({category})"
    return f"`{term}`" if term in FOOTER else term


def _cell(estimate: float, lower: float, upper: float) -> str:
    """All three to the same decimal place. A wide interval of a ratio keeps the digits of its lower end."""
    values = np.array([estimate, lower, upper])
    size = min((upper - lower) / 2, lower) if lower > 0 and upper > 10 * lower else (upper - lower) / 2
    if size > LEAST_PLAIN and np.abs(values).max() < MOST_PLAIN:
        decimals = max(INTERVAL_DIGITS - 1 - int(np.floor(np.log10(size))), 0)
        return "{} [{}, {}]".format(*(f"{value:z.{decimals}f}" for value in values))
    # Beside a narrow interval, a huge or tiny number needs more than the usual three digits.
    leading = np.log10(np.abs(values).max() / (upper - lower)) if upper > lower else 0
    digits = INTERVAL_DIGITS + 1 + int(np.nan_to_num(leading).clip(0))
    return "{} [{}, {}]".format(*(f"{value:.{digits}g}" for value in values))


def _loo(name: Any, fit: Fit) -> str:
    """elpd with its standard error, or nothing for a fit whose rows are not in memory or are a survey's."""
    if not fit._holds_rows or fit._regression.weighting.sampling:
        return ""
    result = named_loo(name, fit)
    return f"{result.elpd:.1f} (se {result.se:.1f})"
