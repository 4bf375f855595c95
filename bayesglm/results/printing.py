"""How models and fits print."""

import html

import numpy as np
import pandas as pd
import xarray as xr

from ..design.build import Regression
from ..posterior.specification import Description
from ..priors import Prior
from ..terms.in_force import Priors


def named_priors(regression: Regression, priors: Priors) -> dict[str, Prior]:
    named: dict[str, Prior] = dict(zip(regression.terms, priors.coefficients, strict=True))
    named |= {str(regression.family.aux_name): priors.aux} if priors.aux else {}
    for group, prior in zip(regression.groups, priors.groups, strict=True):
        named |= {f"sd_{group.name}[{term}]": sd for term, sd in zip(group.terms, prior.sds, strict=True)}
        named |= {f"cor_{group.name}": prior.cor} if group.pairs else {}
    return named


def facts(description: Description) -> dict[str, str]:
    """What was modelled, line by line."""
    regression, total_weight = description.regression, description.total_weight
    response, rows = regression.response, f"{description.n_rows:,} used, {description.n_dropped:,} dropped"
    lines = {"Formula": regression.formula.text, "Family": str(regression.family)}
    if regression.categories:
        others = ", ".join(map(repr, regression.categories))
        lines["Modelled"] = f"{response.expression.label} = {others}, against {response.reference!r}"
    elif response.classes:
        lines["Modelled"] = f"P({response.expression.label} = {response.coded[1]!r})"
    elif regression.trials:
        lines["Modelled"] = f"{response.expression.label} out of {regression.trials}"
    if regression.groups:
        lines["Groups"] = ", ".join(f"{group.name} ({len(group.levels):,} levels)" for group in regression.groups)
    return lines | {
        "Rows": rows + (f"; {regression.weights} sums to {total_weight:,.0f}" if regression.weights else "")
    }


def prior_lines(regression: Regression, priors: Priors) -> dict[str, str]:
    lines = {name: f"{prior:.4g}" for name, prior in named_priors(regression, priors).items()}
    for j, term in enumerate(regression.terms):
        notes = ["default"] * bool(priors.default[j])
        if j == 0 and regression.formula.intercept:
            notes.append("at the means of the columns" if priors.centred else "at zero")
        elif np.count_nonzero(priors.from_beta[j]) > 1:
            notes.append("averaged over the terms that contain it")
        lines[term] += f"  ({'; '.join(notes)})" if notes else ""
    return lines


def aligned(lines: dict[str, str], joint: str = "  ", indent: str = "") -> str:
    width = max(map(len, lines))
    return "\n".join(f"{indent}{name:<{width}}{joint}{text}" for name, text in lines.items())


def readable(summary: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """A summary rounded for reading, and a footnote if it needs one."""
    table = summary[["mean", "sd", "lower", "upper"]].map("{:.4g}".format)
    table["ess"] = summary[["ess_bulk", "ess_tail"]].min(axis=1).map("{:,.0f}".format)
    table["r_hat"] = summary["r_hat"].map("{:.3f}".format)
    if "shape" not in table.index:
        return table, ""
    table.loc["shape", ["mean", "sd"]] = [f"{summary.loc['shape', 'median']:.4g}*", ""]
    return table, "* The median, since the mean of shape need not exist."


def preformatted(text: str) -> str:
    """Text for a notebook. MathJax leaves `pre` alone, so dollar signs stay as they are."""
    return f"<pre>{html.escape(text)}</pre>"


def fit_text(facts: dict[str, str], posterior: xr.Dataset, summary: pd.DataFrame) -> str:
    draws = f"{posterior.sizes['chain']} chains of {posterior.sizes['draw']:,} ({posterior.attrs['sampler']})"
    table, footnote = readable(summary)
    return (
        f"{aligned(facts | {'Draws': draws})}\n\n{table.to_string()}\n\nlower, upper: 95% interval. {footnote}".strip()
    )
