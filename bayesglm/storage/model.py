"""A model as plain data for a saved file, and back. Reading runs no code from the file.

A file has no key for a feature that is later than itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, replace
from typing import Any

import numpy as np

from .. import priors as prior_classes
from ..compute.arrays import Array
from ..design.absorbing import Absorbed
from ..design.build import checked_functions, wrapped
from ..design.cohort import Cohort
from ..design.completions import Imputation
from ..design.encoder import Coding
from ..design.evaluation import Evaluator
from ..design.groups import bars_by_group, group_of
from ..design.occasions import Schedule
from ..design.regression import Regression
from ..design.response import Response
from ..design.series import Series
from ..design.sizes import checked_encoder
from ..design.smooths import Smooth
from ..design.structures import STRUCTURES, Structure
from ..design.weighting import Weighting
from ..errors import InputError
from ..families import FAMILIES, General, resolve_family
from ..families.abilities import HasClasses
from ..families.baseline import Baseline
from ..families.competing import CompetingRisks
from ..families.copying import changed
from ..families.links import LINKS
from ..families.ordinal import Ordinal
from ..families.proportional_hazards import ProportionalHazards
from ..priors import Prior
from ..terms import PENALISED
from ..terms.build_errors import restored_errors
from ..terms.common import Common
from ..terms.constant import extra_parameter, with_known_parameter
from ..terms.cutpoints import Cutpoints
from ..terms.description import Description
from ..terms.layout import Layout
from ..terms.shrinkage import Shrinkage
from . import format2
from .file import Saved
from .formula import describe_formula, read_formula

PRIORS = {name: getattr(prior_classes, name) for name in prior_classes.__all__}


def describe_regression(regression: Regression) -> dict[str, Any]:
    family = regression.family.distribution
    ordinal = (
        {
            "centre": regression.centre.tolist(),
            "others": [own.tolist() for own in regression.other_centres],
            "offset": regression.offset_centre,
            "anchor": family.anchor,
        }
        if isinstance(family, Ordinal)
        else None
    )
    return describe_formula(regression.formula) | {
        "ordinal": ordinal,
        "smooths": [smooth.saved(regression.formula) for smooth in regression.smooths],
        "baseline": family.baseline.saved() if isinstance(family, ProportionalHazards) else None,
        "baselines": [own.saved() for own in family.baselines] if isinstance(family, CompetingRisks) else None,
        "weighting": asdict(regression.weighting),
        "absorbed": (own := regression.absorbed) and {"means": own.means.tolist(), "all": own.grand_means.tolist()},
        "cohort": asdict(regression.cohort),
        "functions": [name for name in regression.evaluator.functions if name in regression.formula.functions],
        "family": family.name,
        "link": family.link.name,
        "own_family": not family.is_built_in,
        "own_link": type(family.link) is not type(LINKS.get(family.link.name)),
        "trials": regression.trials,
        "weights": regression.weights,
        "classes": regression.response.classes,
        "reference": regression.response.reference,
        "states": regression.evaluator.states,
        "tidies_labels": regression.evaluator.tidies_labels,
        "codings": {label: asdict(coding) for label, coding in regression.encoder.codings.items()},
        "levels": [group.levels for group in regression.groups],
        "structures": {group.name: group.structure.saved() for group in regression.groups if group.structure},
        "series": [series.saved() for series in regression.series],
        "schedule": regression.schedule and regression.schedule.saved(),
    }


def read_regression(
    saved: Mapping[str, Any], functions: Any, family: Any, link: Any, extra_priors: Sequence[Prior] = ()
) -> Regression:
    functions = checked_functions(functions)
    if link is None and saved["own_link"] and isinstance(family, General) and family.link not in LINKS.values():
        link = family.link  # The instance brings the user's own link with it.
    lacking = [f"functions={{{name!r}: ...}}" for name in saved["functions"] if name not in functions]
    if saved["own_family"] and family is None:
        lacking.append(f"family= (the class named {saved['family']!r})")
    if saved["own_link"] and link is None:
        lacking.append(f"link= (the class named {saved['link']!r})")
    if lacking:
        raise InputError(f"This fit uses your own code, which a file cannot hold. Give load() {', '.join(lacking)}.")
    family = resolve_family(family or FAMILIES[saved["family"]], link or saved["link"])
    if (family.name, family.link.name) != (saved["family"], saved["link"]):
        raise InputError(f"This fit's family is {saved['family']} ({saved['link']} link), not {family}.")
    if isinstance(family, HasClasses):
        family = family.with_classes(len(saved["classes"]))

    functions = {name: functions[name] for name in saved["functions"]}
    roles = saved["trials"], saved["weights"]
    weighting, cohort = Weighting.restored(saved["weighting"]), Cohort(**saved["cohort"])
    formula = read_formula(saved, functions)
    if baseline := saved["baseline"]:
        family = ProportionalHazards(baseline=Baseline.restored(baseline))
    if baselines := saved.get("baselines"):
        family = CompetingRisks([Baseline.restored(own) for own in baselines], formula.observed.truncated)
    family = with_known_parameter(wrapped(family, formula, weighting), extra_priors)
    codings = {label: Coding.restored(fields) for label, fields in saved["codings"].items()}
    evaluator = Evaluator(functions, saved["states"], saved["tidies_labels"])
    encoder = checked_encoder(formula.terms, codings, evaluator, held=0)
    response = Response(formula.response, tuple(saved["classes"]), saved["reference"])
    pairs = zip(bars_by_group(formula), saved["levels"], strict=True)
    groups = tuple(
        group_of(bars, list(map(tuple, levels)), codings, evaluator, _structure(saved, bars[0].name, levels))
        for bars, levels in pairs
    )
    smooths = tuple(Smooth.restored(formula, encoder, smooth) for smooth in saved["smooths"])
    regression = Regression(
        formula, family, encoder, response, *roles, groups, weighting=weighting, smooths=smooths, cohort=cohort
    )
    series = (
        Series.restored(call, evaluator, own) for call, own in zip(formula.series, saved.get("series", ()), strict=True)
    )
    schedule = Schedule.restored(formula.errors, evaluator, saved["schedule"]) if formula.errors else None
    regression = replace(regression, series=tuple(series), schedule=schedule)
    if formula.absorbed:
        means = (np.array(saved["absorbed"][name], float) for name in ("means", "all"))
        regression = replace(regression, absorbed=Absorbed(formula.absorbed, encoder, *means))
    if ordinal := saved["ordinal"]:
        family, centre = changed(family, anchor=ordinal["anchor"]), np.array(ordinal["centre"], float)
        others = tuple(np.array(own, float) for own in ordinal.get("others", ()))
        return replace(regression, family=family, centre=centre, other_centres=others, offset_centre=ordinal["offset"])
    return regression


def _structure(saved: Mapping[str, Any], name: str, levels: list[list[Any]]) -> Structure | None:
    own = saved.get("structures", {}).get(name)
    return own and STRUCTURES[own["kind"]].restored((label for (label,) in levels), own["values"])


def _packed(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """A term's saved value as JSON can hold it. An array goes into `arrays`, under the name."""
    match value:
        case np.ndarray():
            arrays[name] = value
            return {"array": name}
        case Prior():
            return {"prior": [type(value).__name__, *astuple(value)]}
        case tuple():
            return [_packed(item, f"{name}_{j}", arrays) for j, item in enumerate(value)]
    return value


def _unpacked(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case {"array": name}:
            return arrays[name]
        case {"prior": [kind, *arguments]}:
            return PRIORS[kind](*arguments)
        case list():
            return tuple(_unpacked(item, arrays) for item in value)
    return value


def describe_model(description: Description) -> tuple[dict[str, Any], dict[str, Array]]:
    layout, arrays = description.layout, {"sds": description.sds, "prior_only": description.prior_only}

    def packed(saved: dict[str, Any], prefix: str) -> dict[str, Any]:
        return {name: _packed(value, prefix + name, arrays) for name, value in saved.items()}

    model = describe_regression(description.regression) | {
        "kind": "glm",
        "common": packed(layout.common.saved(), ""),
        "extras": [packed(extra.saved(), f"extra{j}_") for j, extra in enumerate(layout.extras)],
        "cutpoints": layout.cutpoints and packed(layout.cutpoints.saved(), "cutpoints_"),
        "shrinkage": layout.shrinkage and packed(layout.shrinkage.saved(), "shrinkage_"),
        "errors": layout.errors and packed(layout.errors.saved(), "errors_"),
        "shape_per_power": layout.shape_per_power,
        "penalised": [{"kind": t.kind} | packed(t.saved(), f"term{j}_") for j, t in enumerate(layout.penalised)],
        "stated": list(layout.stated),
        "n_rows": description.n_rows,
        "n_dropped": description.n_dropped,
        "total_weight": description.total_weight,
        "imputation": description.imputation and asdict(description.imputation),
    }
    return model, arrays


def read_model(saved: Saved, functions: Any, family: Any, link: Any) -> Description:
    def unpacked(term: dict[str, Any]) -> dict[str, Any]:
        return {name: _unpacked(value, saved.arrays) for name, value in term.items() if name != "kind"}

    model = saved.model
    extra_priors = [unpacked(extra)["prior"] for extra in model["extras"]]
    regression = read_regression(model, functions, family, link, extra_priors)
    if format2.lacks_first_entry(regression) and saved.frame is not None:
        model = format2.with_first_entry(model, regression, saved.frame)
        regression = read_regression(model, functions, family, link, extra_priors)
    if saved.idata["posterior"]["term"].to_numpy().tolist() != regression.terms:
        raise ValueError("the formula does not match the draws")
    common, cutpoints = Common(regression, **unpacked(model["common"])), model["cutpoints"]
    extras = zip(() if cutpoints else regression.family.extra_parameters, extra_priors, strict=True)
    layout = Layout(
        common,
        tuple(extra_parameter(parameter, prior, regression.axis) for parameter, prior in extras),
        tuple(PENALISED[term["kind"]].restored(regression, unpacked(term)) for term in model["penalised"]),
        Cutpoints(common, **unpacked(cutpoints)) if cutpoints else None,
        Shrinkage(common, **unpacked(model["shrinkage"])) if model["shrinkage"] else None,
        model["shape_per_power"],
        restored_errors(regression, unpacked(model["errors"])) if model.get("errors") else None,
        tuple(model.get("stated", ())),
    )
    sds, prior_only = saved.arrays["sds"], saved.arrays["prior_only"]
    imputation = Imputation.restored(model["imputation"]) if model.get("imputation") else None
    return Description(layout, model["n_rows"], model["n_dropped"], model["total_weight"], sds, prior_only, imputation)
