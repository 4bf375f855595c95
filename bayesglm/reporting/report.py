"""The HTML report."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ..checks.pooled import check_pooled
from ..design.regression import Design
from ..errors import DataWarning, InputError
from ..posterior.specification import Specification
from ..results import printing
from ..results.criticism import predictive_check
from ..results.fitted import Fitted
from ..results.groups import group_terms
from ..results.parameter_table import brief_table
from ..results.pooling import paired, with_positions
from ..results.r_squared import r_squared
from ..results.residual_checks import QQ, Scores
from ..results.sampled_rows import Source
from ..results.survival import horizon
from ..samplers.sample import cautions_about
from . import dependence, words
from .correlation import panels_of, plot_correlation
from .findings import Comparison, findings
from .imputed import plot_imputed
from .meta_analysis import has_a_forest, plot_forest
from .misfits import misfits
from .prediction import plot_prediction
from .predictive import form_of, plot_predictive_check
from .remedies import suggestions, unlikely
from .residuals import plot_against, plot_against_fitted, plot_qq
from .series import plot_series, timeline
from .shrinkage import plot_shrinkage
from .smooths import plot_smooths
from .style import intervals, label_rows, panels, ratio_axis, text

MOST_BANDS, MOST_EFFECTS_DRAWN = 3, 40
MOST_EVALUATIONS, FEWEST_DRAWS = 1e7, 1000  # rows × draws of an average. So many draws give the digits that are shown.


def render(
    spec: Specification, frame: pd.DataFrame, idata: xr.DataTree, title: str | None, rng: np.random.Generator
) -> str:
    regression, posterior = spec.regression, idata["posterior"].to_dataset()
    fitted = Fitted.read(spec.description, posterior, frame)
    common, notes = spec.layout.common, cautions_about(spec, posterior)
    form, few = form_of(regression), fitted.affordable(len(frame), MOST_EVALUATIONS, FEWEST_DRAWS)
    explained = few
    if form == "survival":  # A mean time would rest on what happens after the study, so it is restricted to the study.
        explained = few.of_kind(
            "incidence" if regression.formula.observed.competing else "rmst", [horizon(fitted, frame)]
        )
    try:
        found = findings(explained, spec.design, rng, Source(spec.description, spec, posterior))
    except InputError as error:  # A bounded link can leave an effect undefined, and so can start-stop rows.
        found = []
        notes.append(f"Effects are not shown. {error}")
    comparisons = [comparison for finding in found for comparison in finding.comparisons][:MOST_EFFECTS_DRAWN]
    curves_first = sorted(found, key=lambda finding: (not finding.shapes, -finding.strength))
    drawn = [finding.variable for finding in curves_first[: MOST_BANDS * (form != "survival")]]
    criticised, completed = fitted, frame
    if spec.design.completions:  # An average over imputations would suit the model too well.
        criticised, completed = fitted.only(np.flatnonzero(fitted.sets == 0)), spec.design.completions.frame(0)
    scores = Scores.of(criticised, completed, rng)
    qq = QQ(scores.values)
    faults = [] if regression.weighting.sampling else misfits(regression, completed, scores, qq)
    suspects = {fault.column: completed[fault.column].iloc[scores.rows] for fault in faults if fault.column}
    imputed = spec.design.completions
    with plt.ioff(), warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # a band that leaves the family's range has a gap, and that is all
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the fonts
        pictures = {
            "effects": _image(_plot_effects(comparisons, explained)) if comparisons else None,
            "bands": {name: _image(plot_prediction(fitted, frame, name, None, 0.95, rng)) for name in drawn},
            "groups": {g.name: _image(plot_shrinkage(spec, posterior, g.name, 0.95)) for g in regression.groups},
            "dependence": {caption: _image(figure) for caption, figure in _of_dependence(spec, posterior, few, frame)},
            "fit": None if form == "residuals" else _image(plot_predictive_check(criticised, completed, rng)),
            "forest": _image(plot_forest(fitted, frame, False, 0.95, rng)) if has_a_forest(regression, frame) else None,
            "imputed": _image(plot_imputed(imputed, [], None)) if imputed and imputed.rows else None,
            "qq": _image(plot_qq(qq, 0.95)),
            "fitted": _image(plot_against_fitted(scores, regression.outcome, 0.95, rng)),
            "residuals": {name: _image(plot_against(scores, values, 0.95, rng)) for name, values in suspects.items()},
        }
    statistics = pd.DataFrame({"p": []}) if form == "residuals" else predictive_check(criticised, completed, 0.95, rng)
    summary, footnote = printing.readable(brief_table(spec.description, idata))
    given = f", among those who reach {regression.first_entry:g}," if regression.first_entry else ""
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"number": words.number, "label": _label}
    return environment.get_template("report.html").render(
        title=title or f"What goes with {regression.response.expression.label}",
        outcome=explained.regression.outcome.phrase() + given,
        predictors=regression.predictors,
        description=spec.description,
        facts=printing.facts(spec.description),
        notes=notes,
        findings=found,
        faults=faults,
        sampling=regression.weighting.sampling,
        pictures=pictures,
        spreads={term.name: words.spread(term, common, posterior) for term in group_terms(spec.description)},
        dependence=list(dependence.sentences(spec.layout, posterior)),
        form=form,
        r2=None if form == "survival" else _r_squared(few, spec.design),
        misfits=statistics[unlikely(statistics)],
        suggestions=suggestions(regression, statistics),
        priors=printing.prior_lines(spec.layout),
        all_default=common.default.all(),
        summary=summary,
        footnote=footnote,
        check=check_pooled(spec, idata),
    )


def _of_dependence(
    spec: Specification, posterior: xr.Dataset, fitted: Fitted, frame: pd.DataFrame
) -> Iterator[tuple[str, Figure]]:
    """Each figure, with its caption."""
    regression = spec.regression
    if timeline(regression) and form_of(regression) != "survival":
        figure = plot_series(fitted, frame, None, 0, None, 0.95, np.random.default_rng(0))
        yield "The mean through time, with its 95% range. Grey dots are the data.", figure
    if any(smooth.call.kind != "s" for smooth in regression.smooths) or regression.formula.varying:
        figure = plot_smooths(spec.description, posterior, frame, None, 0.95, None)
        yield "Each curve or surface by itself, on the model's scale.", figure
    if any(panels_of(spec.layout, posterior)):
        yield "The correlation that the model finds.", plot_correlation(spec.layout, posterior, 0.95)


def _r_squared(fitted: Fitted, design: Design) -> pd.Series | None:
    (frame,) = design.frames.gather("")
    if design.completions:
        fitted, frame = paired(fitted, design.completions), with_positions(frame)
    try:
        return r_squared(fitted, frame, 0.95)
    except InputError:  # The outcome may have no variance to account for.
        return None


def _label(label: Any) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _plot_effects(comparisons: list[Comparison], fitted: Fitted) -> Figure:
    """On the scale with which the sentences lead."""
    regression, outcome = fitted.regression, fitted.regression.outcome
    ratios = [c.ratio for c in comparisons if c.ratio is not None]
    as_ratios = len(ratios) == len(comparisons) and not outcome.is_probability
    draws = ratios if as_ratios else [c.difference for c in comparisons]
    figure, (axes,) = panels(1, height=0.5 + 0.32 * len(comparisons))
    intervals(axes, np.arange(len(comparisons)), *np.quantile(draws, words.ENDS, axis=1))
    labels = [f"{c.heading} → {c.category}" if c.category else c.heading for c in comparisons]
    label_rows(axes, [textwrap.fill(label, 38) for label in labels], null=1 if as_ratios else 0)
    if as_ratios:
        ratio_axis(axes.xaxis)
        axes.set_xlabel(text(f"Ratio of {words.ratio_subject(regression)}"))
    else:
        axes.set_xlabel(text(f"Difference in {'percentage points' if outcome.is_probability else outcome.phrase()}"))
    return figure


def _image(figure: Figure) -> str:
    """As an image, an SVG can run no script whatever its text says."""
    buffer = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayesglm"}):
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    plt.close(figure)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
