"""Effects in sentences."""

import numpy as np
import pandas as pd
import xarray as xr

from ..design.build import Regression
from ..results.changes import Change
from ..terms.group import GroupTerm


def number(value: float) -> str:
    """Three significant digits, without an exponent where a reader would not expect one."""
    if not np.isfinite(value) or not 1e-5 <= abs(value) < 1e12:
        return f"{value:.3g}".replace("-", "−")
    return f"{float(f'{value:.3g}'):,.{max(2 - int(np.floor(np.log10(abs(value)))), 0)}f}".replace("-", "−")


def step_of(change: Change) -> float:
    """A round change in a number that is near its spread, since one unit may be tiny or huge."""
    return 1.0 if change.before is not None else 10.0 ** np.floor(np.log10(change.sd) + 0.3)


def comparison(change: Change) -> str:
    if change.before is None:
        step = step_of(change)
        return f"{change.variable} higher by {f'{step:,.0f}' if step >= 1 else f'{step:g}'}"
    before, after = (f"{v:g}" if isinstance(v, float) else v for v in (change.before, change.after))
    return f"{change.variable}: {after} rather than {before}"


def sentence(regression: Regression, effect: pd.Series, category: object) -> str:
    """`effect` is already for the whole step, and in percentage points if it is a probability."""
    unit = " percentage points" if regression.outcome.is_probability else ""
    subject = regression.outcome.phrase(category)
    subject = subject[0].upper() + subject[1:]
    lower, centre, upper = effect["lower"], effect["median"], effect["upper"]
    if lower <= 0 <= upper:
        return f"No clear direction. {subject} could be from {number(-lower)}{unit} lower to {number(upper)} higher."
    low, high = sorted([abs(lower), abs(upper)])
    direction = "higher" if centre > 0 else "lower"
    return f"{subject} is about {number(abs(centre))}{unit} {direction}, probably by {number(low)} to {number(high)}."


def spread(term: GroupTerm, posterior: xr.Dataset) -> str:
    """How much a group's levels differ, in the first column that varies."""
    group, family = term.group, term.regression.family
    what = "baseline" if group.terms[0] == "Intercept" else f"slope of {group.terms[0]}"
    link = "log" if family.name == "lognormal" else family.link.name
    scale = "" if link == "identity" else f" on the {link} scale"
    quantiles = np.quantile(term.read_sds(posterior)[..., 0], [0.025, 0.5, 0.975], axis=(0, 1))
    sizes = (
        f"about {number(centre)}{scale}{which} (probably {number(lower)} to {number(upper)})"
        for which, (lower, centre, upper) in zip(term.regression.axis.suffixes, quantiles.T, strict=True)
    )
    return (
        f"Each of the {len(group.levels):,} values of {group.name} has its own {what}, which typically differs from "
        f"the average by {'; '.join(sizes)}."
    )
