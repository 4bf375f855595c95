"""The HTML report."""

import base64
import io
import textwrap
import warnings
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ..checks.run import check
from ..errors import DataWarning, InputError
from ..posterior.specification import Specification
from ..results import printing
from ..results.changes import Question
from ..results.criticism import predictive_check
from ..results.effects import chosen_changes, effects
from ..results.fitted import Fitted, parameters
from ..results.groups import group_terms
from ..results.population import Population
from ..results.r_squared import r_squared
from ..results.summary import summarise
from ..samplers.sample import cautions_about
from . import words
from .prediction import plot_prediction
from .predictive import form_of, plot_predictive_check
from .shrinkage import plot_shrinkage
from .style import intervals, label_rows, panels, text

MOST_BANDS, MOST_EFFECTS_DRAWN = 3, 40


def render(
    spec: Specification, frame: pd.DataFrame, idata: xr.DataTree, title: str | None, rng: np.random.Generator
) -> str:
    regression, posterior = spec.regression, idata["posterior"].to_dataset()
    fitted = Fitted.read(spec.description, posterior)
    notes = cautions_about(spec)
    try:
        table = _effects_in_words(fitted, frame)
    except InputError as error:  # a bounded link can leave an effect undefined
        table = pd.DataFrame(columns=["variable"])
        notes.append(f"Effects are not shown. {error}")
    with plt.ioff(), warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # a band that leaves the family's range has a gap, and that is all
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the fonts
        strongest = table["variable"].iloc[np.argsort(-table.get("strength", pd.Series()))].unique()[:MOST_BANDS]
        pictures = {
            "effects": _image(_plot_effects(table[:MOST_EFFECTS_DRAWN], fitted)) if len(table) else None,
            "bands": {name: _image(plot_prediction(fitted, frame, name, None, 0.95, rng)) for name in strongest},
            "groups": {g.name: _image(plot_shrinkage(spec, posterior, g.name, 0.95)) for g in regression.groups},
            "fit": _image(plot_predictive_check(fitted, frame, rng)),
        }
    statistics = predictive_check(fitted, frame, 0.95, rng)
    summary, footnote = printing.readable(summarise(*parameters(spec.description, posterior), 0.95))
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"number": words.number, "label": _label}
    return environment.get_template("report.html").render(
        title=title or f"What goes with {regression.response.expression.label}",
        outcome=regression.outcome.phrase(),
        predictors=regression.predictors,
        description=spec.description,
        facts=printing.facts(spec.description),
        notes=notes,
        effects=table.to_dict("records"),
        pictures=pictures,
        spreads={term.name: words.spread(term, posterior) for term in group_terms(spec.description)},
        form=form_of(regression),
        r2=r_squared(fitted, frame, 0.95),
        misfits=statistics[(statistics["p"] < 0.01) | (statistics["p"] > 0.99)],
        priors=printing.prior_lines(spec.layout),
        all_default=spec.layout.common.default.all(),
        summary=summary,
        footnote=footnote,
        check=check(spec, idata),
    )


def _label(label: Any) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _effects_in_words(fitted: Fitted, frame: pd.DataFrame) -> pd.DataFrame:
    regression = fitted.regression
    population, question = Population.of(regression, frame, None, None, None, "data"), Question.of(regression)
    changes = {change.label: change for change in chosen_changes(fitted, population, question)}
    rows = []
    for key, effect in effects(fitted, population, question).table(0.95).iterrows():
        label, category = key if isinstance(key, tuple) else (key, None)
        change = changes[str(label)]
        effect = effect * words.step_of(change) * (100 if regression.outcome.is_probability else 1)
        rows.append(
            {
                **effect,
                "variable": change.variable,
                "comparison": words.comparison(change),
                "category": "" if category is None else str(category),
                "sentence": words.sentence(regression, effect, category),
                "strength": abs(effect["median"]) / (effect["sd"] or np.inf),
            }
        )
    return pd.DataFrame(rows, columns=None if rows else ["variable"])


def _plot_effects(table: pd.DataFrame, fitted: Fitted) -> Figure:
    figure, (axes,) = panels(1, height=0.5 + 0.32 * len(table))
    intervals(axes, np.arange(len(table)), table["median"], table["lower"], table["upper"])
    labels = [f"{row.comparison} → {row.category}" if row.category else row.comparison for row in table.itertuples()]
    label_rows(axes, [textwrap.fill(str(label), 38) for label in labels])
    points = fitted.regression.outcome.is_probability
    axes.set_xlabel(
        text("Difference in percentage points" if points else f"Difference in {fitted.regression.outcome.phrase()}")
    )
    return figure


def _image(figure: Figure) -> str:
    """As an image, an SVG can run no script whatever its text says."""
    buffer = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayesglm"}):
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    plt.close(figure)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
