"""How models and fits print."""

import html

import pandas as pd
import xarray as xr

from ..design.groups import Group
from ..families.proportional_hazards import baselines_of
from ..families.unequal_ordinal import SCALE
from ..terms.description import Description
from ..terms.layout import Layout


def facts(description: Description) -> dict[str, str]:
    """What was modelled, line by line."""
    regression, total_weight = description.regression, description.total_weight
    response, rows = regression.response, f"{description.n_rows:,} used, {description.n_dropped:,} dropped"
    lines = {"Formula": regression.formula.text, "Family": str(regression.family)}
    formula = regression.formula
    for parameter in regression.family.modelled[: max(len(formula.texts) - 1, 0)]:  # Any others were not typed.
        lines["Family"] += f"; {parameter.name} ({parameter.link_name} link)"
    if causes := formula.observed.causes:
        lines["Modelled"] = f"the hazard of {formula.observed['event'].label} = {', '.join(map(repr, causes))}"
    elif regression.categories:
        others = ", ".join(map(repr, regression.categories))
        lines["Modelled"] = f"{response.expression.label} = {others}, against {response.reference!r}"
    elif regression.family.ordered:
        lines["Modelled"] = f"{response.expression.label}, in the order {' < '.join(map(repr, response.classes))}"
    elif response.classes:
        lines["Modelled"] = f"P({response.expression.label} = {response.coded[1]!r})"
    elif regression.trials:
        lines["Modelled"] = f"{response.expression.label} out of {regression.trials}"
    for own in regression.linear_predictors:
        if own.parameter == SCALE and own.centre is not None and own.centre.any():
            origins = (f"{column.name} = {origin:.4g}" for column, origin in zip(own.columns, own.centre, strict=True))
            lines["Scale"] = f"1 where {', '.join(origins)}"
    if regression.groups:
        lines["Groups"] = ", ".join(f"{group.name} ({_of_levels(group)})" for group in regression.groups)
    if regression.series:
        lines["Series"] = ", ".join(f"{series.name} ({len(series.codes):,} times)" for series in regression.series)
    if regression.schedule:
        lines["Errors"] = regression.schedule.call.name
    if regression.smooths:
        lines["Smooths"] = ", ".join(f"{smooth.name} ({smooth.width} columns)" for smooth in regression.smooths)
    if regression.absorbed:
        lines["Levels"] = f"{len(regression.absorbed.levels):,} of {regression.absorbed.factor.label}, in summary()"
    lines["Rows"] = rows + (f", where {formula.subset.label}" if formula.subset else "")
    if description.imputation:
        lines["Missing"] = str(description.imputation)
    cohort = regression.cohort
    if cohort.columns:
        changing = f", within which {', '.join(cohort.changing)} can change" if cohort.changing else ""
        lines["Subjects"] = f"by {cohort.subject}{changing}"
    if cohort.first_entry:
        lines["Survival"] = f"given survival to the first entry, at {cohort.first_entry:g}"
    if ties := {end for baseline in baselines_of(regression.family) for end in baseline.ties.ends}:
        lines["Ties"] = f"the curve steps at {len(ties):,} {'times' if len(ties) > 1 else 'time'} that events share"
    if regression.weighting.column:
        lines["Errors" if regression.weighting.kind == "se" else "Weights"] = regression.weighting.described(
            total_weight
        )
    if regression.weighting.sampling:
        lines["Inference"] = "a pseudo-posterior, adjusted to the design's variance; it is not an exact posterior"
    elif cluster := regression.weighting.cluster:
        lines["Inference"] = f"adjusted to errors that are clustered by {cluster}; it is not an exact posterior"
    return lines


def _of_levels(group: Group) -> str:
    related = f", related by {type(group.structure).__name__}" if group.structure else ""
    return f"{len(group.levels):,} levels{related}"


def prior_lines(layout: Layout) -> dict[str, str]:
    lines = {label: f"{prior:.4g}" for label, prior in layout.priors.items()}
    shrunk = layout.shrinkage.covered if layout.shrinkage else []
    for label, note in layout.prior_notes.items():
        lines[label] += f"  ({note})"
    for label in shrunk[1:]:  # They may be thousands, and share one line.
        del lines[label]
    if layout.shrinkage and layout.shrinkage.by_default:
        lines[shrunk[0]] += "  (default, since the numeric columns rival the rows)"
    if shrunk[1:]:
        lines[shrunk[0]] += f"  (shared with {len(shrunk) - 1:,} more slopes, all standardised)"
    return lines


def aligned(lines: dict[str, str], joint: str = "  ", indent: str = "") -> str:
    width = max(map(len, lines))
    return "\n".join(f"{indent}{name:<{width}}{joint}{text}" for name, text in lines.items())


def readable(summary: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """A summary rounded for reading, and a footnote if it needs one."""
    table = summary[["mean", "sd", "lower", "upper"]].map("{:.4g}".format)
    table["ess"] = summary[["ess_bulk", "ess_tail"]].min(axis=1).map("{:,.0f}".format)
    table["r_hat"] = summary["r_hat"].map("{:.3f}".format)
    if "missing_share" in summary:
        table["missing_share"] = summary["missing_share"].map("{:.2f}".format)
    if "shape" not in table.index:
        return table, ""
    table.loc["shape", ["mean", "sd"]] = [f"{summary.loc['shape', 'median']:.4g}*", ""]
    return table, "* The median, since the mean of shape need not exist."


def preformatted(text: str) -> str:
    """Text for a notebook. MathJax leaves `pre` alone, so dollar signs stay as they are."""
    return f"<pre>{html.escape(text)}</pre>"


def fit_text(facts: dict[str, str], posterior: xr.Dataset, summary: pd.DataFrame) -> str:
    chains = "completed data sets" if "missing_share" in summary else "chains"
    draws = f"{posterior.sizes['chain']} {chains} of {posterior.sizes['draw']:,} ({posterior.attrs['sampler']})"
    table, footnote = readable(summary)
    return (
        f"{aligned(facts | {'Draws': draws})}\n\n{table.to_string()}\n\nlower, upper: 95% interval. {footnote}".strip()
    )
