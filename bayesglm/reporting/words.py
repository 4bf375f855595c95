"""Effects in sentences. Every estimate is a posterior median, and every range holds 95% of the draws."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..design.formula import term_label
from ..design.outcome import OfLifetimes
from ..design.regression import Regression
from ..results import ratios
from ..results.changes import Change
from ..terms.common import Common
from ..terms.group import GroupTerm
from .shapes import Curve, direction

ENDS = (0.5, 0.025, 0.975)  # the estimate, and then its range
MOST_LEVELS = 1.96  # standard deviations, within which 95% of a group's levels lie
VERBS = {1: "rises", -1: "falls", 0: "shows no clear change"}
IN_WHAT = {"means": "", "sigma": "", "shape": "", "nu": "", "hazards": " in the hazard"}  # after "a factor of 2"
LOGS = ("log", "np.log")
PLAIN_FROM, PLAIN_TO = 1e-5, 1e12  # the sizes that are written without an exponent
NEAR_ONE = 0.1  # Three digits say too little of a ratio whose whole range is this near to 1.


def number(value: float) -> str:
    """Three significant digits, without an exponent where a reader would not expect one."""
    if not np.isfinite(value) or not PLAIN_FROM <= abs(value) < PLAIN_TO:
        return f"{value:.3g}".replace("-", "−")
    rounded = float(f"{value:.3g}")
    decimals = max(2 - int(np.floor(np.log10(abs(value)))), 0)
    return f"{rounded:,.{decimals}f}".replace("-", "−")


def step_of(change: Change) -> float:
    """A round change in a number that is near its spread, since one unit may be tiny or huge."""
    return 1.0 if change.before is not None else 10.0 ** np.floor(np.log10(change.sd) + 0.3)


def value(x: object) -> str:
    """A value of a predictor, with all the digits that it has."""
    return f"{x:.12g}".replace("-", "−") if isinstance(x, float) else str(x)


def comparison(change: Change) -> str:
    if change.before is None:
        step = step_of(change)
        slope = ", at the average slope" if change.step is None else ""
        return f"{change.variable} higher by {f'{step:,.0f}' if step >= 1 else f'{step:g}'}{slope}"
    return f"{change.variable}: {value(change.after)} rather than {value(change.before)}"


def _estimate(draws: Array, unit: str = "") -> str:
    centre, lower, upper = map(number, np.quantile(draws, ENDS))
    return f"about {centre}{unit} (95% range {lower} to {upper})"


def _factors(draws: Array) -> list[str]:
    """A ratio and its range, with digits enough to show how far each is from 1."""
    ends = np.quantile(draws, ENDS)
    if (gap := np.abs(ends - 1).max()) > NEAR_ONE or gap == 0:
        return list(map(number, ends))
    return [f"{end:.{1 - int(np.floor(np.log10(gap)))}f}" for end in ends]


def _log_of_a_column(regression: Regression) -> str | None:
    """The column, if the model is linear in its log. A difference is then the log of a ratio of geometric means."""
    response = regression.response.expression
    plain = any(response.label == f"{log}({name})" for log in LOGS for name in response.variables)
    return response.variables[0] if plain and regression.family.mean_is_linear else None


def _multiplies(regression: Regression) -> bool:
    """Whether the terms multiply the mean."""
    return regression.family.link.name == "log" or regression.family.name.endswith("lognormal")


def ratio_of(regression: Regression, difference: Array, averages: Array) -> Array | None:
    """The draws of a comparison's ratio, where that is natural. `averages` are those before and after, or a slope."""
    if _log_of_a_column(regression):
        return np.exp(difference)
    if (
        len(averages) < 2
        or isinstance(regression.outcome, OfLifetimes)
        or not (regression.outcome.is_probability or _multiplies(regression))
    ):
        return None
    return averages[1] / averages[0] if np.all(averages > 0) else None  # A chance can be zero to the last digit.


def ratio_subject(regression: Regression) -> str:
    column = _log_of_a_column(regression)
    return f"the typical {column}" if column else regression.outcome.phrase()


def sentence(regression: Regression, category: object, difference: Array, ratio: Array | None) -> str:
    """A probability's `difference` is in percentage points, and comes first. Any other outcome's ratio does."""
    outcome, clear = regression.outcome, direction(difference)
    if ratio is None or outcome.is_probability:
        unit = " percentage points" if outcome.is_probability else ""
        first = _as_a_difference(outcome.phrase(category), difference, unit)
        if ratio is None or not clear:
            return first
        centre, lower, upper = _factors(ratio)
        return f"{first} That is {centre} times as high ({lower} to {upper})."
    first = _as_a_ratio(ratio_subject(regression), ratio)
    return f"{first} That is {_size(difference, '', '')}." if clear and not _log_of_a_column(regression) else first


def _capital(words: str) -> str:
    return words[0].upper() + words[1:]


def _size(difference: Array, unit: str, range_name: str) -> str:
    """Of a difference whose direction is clear."""
    sign = direction(difference)
    centre, lower, upper = map(number, np.quantile(sign * difference, ENDS))
    return f"{centre}{unit} {'higher' if sign > 0 else 'lower'} ({range_name}{lower} to {upper})"


def _as_a_difference(subject: str, difference: Array, unit: str) -> str:
    if direction(difference):
        return f"{_capital(subject)} is about {_size(difference, unit, '95% range ')}."
    _, lower, upper = map(number, np.abs(np.quantile(difference, ENDS)))
    return f"No clear direction. {_capital(subject)} could be from {lower}{unit} lower to {upper} higher."


def _as_a_ratio(subject: str, ratio: Array) -> str:
    centre, lower, upper = _factors(ratio)
    if direction(ratio - 1):
        return f"{_capital(subject)} is about {centre} times as high (95% range {lower} to {upper})."
    return f"No clear direction. {_capital(subject)} could be from {lower} to {upper} times as high."


def shape(name: str, subject: str, curve: Curve, place: int, differences: list[Array]) -> str:
    """A curve, from the differences over its stretches. `place` is its position on the outcome's axis."""
    cuts = curve.cuts
    signs = [sign for sign, _ in groupby(map(direction, differences))]
    start = f"As {name} goes from {value(cuts[0])} to {value(cuts[-1])}, {subject}"
    if signs == [0] and (overall := direction(np.sum(differences, axis=0))):
        return f"{start} {VERBS[overall]} overall."
    if signs in ([1], [-1]):
        first, *_, last = (difference / width for difference, width in zip(differences, np.diff(cuts), strict=True))
        pace = {1: ", more steeply at the higher values", -1: ", less steeply at the higher values", 0: ""}
        return f"{start} {VERBS[signs[0]]}{pace[signs[0] * direction(last - first)]}."
    course = f"{start} {(' and then ' if len(signs) == 2 else ', then ').join(VERBS[sign] for sign in signs)}."
    if signs not in ([1, -1], [-1, 1]):
        return course
    centre, lower, upper = map(value, curve.extreme(place, signs[0]))
    return f"{course} It is {'highest' if signs[0] > 0 else 'lowest'} near {centre} (95% range {lower} to {upper})."


def spread(term: GroupTerm, common: Common, posterior: xr.Dataset) -> list[str]:
    """How much a group's levels differ: a sentence or two for each column that varies."""
    return [" ".join(_spread_of(term, j, common, posterior)) for j in range(len(term.group.terms))]


def _spread_of(term: GroupTerm, j: int, common: Common, posterior: xr.Dataset) -> Iterator[str]:
    regression, group, column = term.regression, term.group, term.group.terms[j]
    link = "log" if _multiplies(regression) else regression.family.link.name
    common_name, of = column, ""
    if group.parameter:
        link = regression.family.modelled[term.formula - 1].link_name
        common_name, of = f"{group.parameter}[{column}]", f" for {group.parameter}"
    scale, suffixes = "" if link == "identity" else f" on the {link} scale", regression.axis.suffixes
    sds = term.read_sds(posterior)[..., j].reshape(-1, len(suffixes)).T

    ratio = ratios.ratio_of(regression, group.parameter)
    in_what = IN_WHAT.get(str(ratio), f" in the {ratio}")

    def size(sd: Array, which: str) -> str:
        if column != "Intercept" or link not in ("log", "logit") or isinstance(ratio, ratios.NoRatio):
            return _estimate(sd, scale + which)
        centre, lower, upper = _factors(np.exp(sd))
        return f"a factor of about {centre}{in_what}{which} (95% range {lower} to {upper})"

    what = "baseline" if column == "Intercept" else f"{'effect' if '[' in column else 'slope'} of {column}"
    yield (
        f"Each of the {len(group.levels):,} values of {term_label(group.bars[0].by) if of else group.name} has its own "
        f"{what}{of}, which typically differs from the average by {'; '.join(map(size, sds, suffixes))}."
    )
    if column != "Intercept" and _stands_alone(regression, common_name):
        averages = common.read_beta(posterior)[..., regression.terms.index(common_name)].reshape(-1, len(suffixes)).T
        for which, average, sd in zip(suffixes, averages, sds, strict=True):
            low, high = np.median([average - MOST_LEVELS * sd, average + MOST_LEVELS * sd], axis=1)
            either = ", so its direction may not be the same in all" if low < 0 < high else ""
            yield f"Over all that might have been sampled, that average is {_estimate(average, scale + which)}."
            yield f"In about 19 of 20, the {what} lies between {number(low)} and {number(high)}{either}."


def _stands_alone(regression: Regression, column: str) -> bool:
    """Whether a column's common coefficient is its average effect, as it is not if the column is in an interaction."""
    return column in regression.terms and not any(column in name.split(":") for name in regression.terms if ":" in name)
