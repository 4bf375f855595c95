"""A model as plain data for a saved file, and back. Reading runs no code from the file."""

from collections.abc import Mapping
from dataclasses import asdict, astuple
from typing import Any

import numpy as np

from .. import priors as prior_classes
from ..compute.arrays import Array
from ..design.build import Regression, checked_functions
from ..design.encoder import Coding
from ..design.evaluation import Evaluator
from ..design.formula import parse
from ..design.groups import bars_by_group, group_of
from ..design.response import Response
from ..design.survey import checked_encoder
from ..errors import InputError
from ..families import FAMILIES, Family, resolve_family
from ..families.links import LINKS
from ..posterior.specification import Description
from ..priors import Fixed, Prior
from ..terms.in_force import GroupPriors, Priors
from .file import Saved

MATRICES = ("default", "unit", "to_beta", "from_beta")


def describe_regression(regression: Regression) -> dict[str, Any]:
    family = regression.family
    return {
        "formula": regression.formula.text,
        "columns": regression.formula.columns,
        "functions": [name for name in regression.evaluator.functions if name in regression.formula.functions],
        "family": family.name,
        "link": family.link.name,
        "own_family": not type(family).__module__.startswith("bayesglm."),
        "own_link": type(family.link) is not type(LINKS.get(family.link.name)),
        "trials": regression.trials,
        "weights": regression.weights,
        "classes": regression.response.classes,
        "reference": regression.response.reference,
        "states": regression.evaluator.states,
        "codings": {label: asdict(coding) for label, coding in regression.encoder.codings.items()},
        "levels": [group.levels for group in regression.groups],
    }


def read_regression(saved: Mapping[str, Any], functions: Any, family: Any, link: Any, known: Any = None) -> Regression:
    functions = checked_functions(functions)
    if link is None and saved["own_link"] and isinstance(family, Family) and family.link not in LINKS.values():
        link = family.link  # The instance brings the user's own link with it.
    lacking = [f"functions={{{name!r}: ...}}" for name in saved["functions"] if name not in functions]
    lacking += [f"family= (the class named {saved['family']!r})"] * (saved["own_family"] and family is None)
    lacking += [f"link= (the class named {saved['link']!r})"] * (saved["own_link"] and link is None)
    if lacking:
        raise InputError(f"This fit uses your own code, which a file cannot hold. Give load() {', '.join(lacking)}.")
    family = resolve_family(family or FAMILIES[saved["family"]], link or saved["link"])
    if (family.name, family.link.name) != (saved["family"], saved["link"]):
        raise InputError(f"This fit's family is {saved['family']} ({saved['link']} link), not {family}.")
    family = family.with_classes(len(saved["classes"]))
    family = family.with_known(known.value) if isinstance(known, Fixed) else family

    functions = {name: functions[name] for name in saved["functions"]}
    formula = parse(saved["formula"], saved["columns"], functions, (saved["trials"], saved["weights"]))
    codings = {label: _read_coding(**fields) for label, fields in saved["codings"].items()}
    encoder = checked_encoder(formula.terms, codings, Evaluator(functions, saved["states"]), rows=2**62, held=0)
    response = Response(formula.response, tuple(saved["classes"]), saved["reference"])
    pairs = zip(bars_by_group(formula), saved["levels"], strict=True)
    groups = tuple(group_of(bars, list(map(tuple, levels)), codings, encoder.evaluator) for bars, levels in pairs)
    return Regression(formula, family, encoder, response, saved["trials"], saved["weights"], groups)


def _read_coding(levels: Any, fields: Any, spans_intercept: bool, gaps: Any) -> Coding:
    return Coding(levels and tuple(levels), fields and tuple(fields), spans_intercept, tuple(gaps))


def _describe_prior(prior: Prior | None) -> Any:
    return prior and [type(prior).__name__, *astuple(prior)]


def _read_prior(saved: Any) -> Any:
    return saved and {name: getattr(prior_classes, name) for name in prior_classes.__all__}[saved[0]](*saved[1:])


def describe_model(description: Description) -> tuple[dict[str, Any], dict[str, Array]]:
    priors = description.priors
    model = describe_regression(description.regression) | {
        "kind": "glm",
        "priors": [_describe_prior(prior) for prior in priors.coefficients],
        "prior_aux": _describe_prior(priors.aux),
        "prior_groups": [
            {"sds": list(map(_describe_prior, group.sds)), "cor": _describe_prior(group.cor), "unit": group.unit}
            for group in priors.groups
        ],
        "centred": priors.centred,
        "n_rows": description.n_rows,
        "n_dropped": description.n_dropped,
        "total_weight": description.total_weight,
    }
    return model, {name: np.asarray(getattr(priors, name)) for name in MATRICES} | {"sds": description.sds}


def read_model(saved: Saved, functions: Any, family: Any, link: Any) -> Description:
    model, aux = saved.model, _read_prior(saved.model["prior_aux"])
    regression = read_regression(model, functions, family, link, aux)
    if saved.idata["posterior"]["term"].to_numpy().tolist() != regression.terms:
        raise ValueError("the formula does not match the draws")
    priors = Priors(
        coefficients=tuple(map(_read_prior, model["priors"])),
        **{name: saved.arrays[name] for name in MATRICES},
        predictors=regression.family.predictors,
        centred=model["centred"],
        aux=aux,
        groups=tuple(
            GroupPriors(tuple(map(_read_prior, group["sds"])), _read_prior(group["cor"]), tuple(group["unit"]))
            for group in model["prior_groups"]
        ),
    )
    return Description(
        regression, priors, model["n_rows"], model["n_dropped"], model["total_weight"], saved.arrays["sds"]
    )
