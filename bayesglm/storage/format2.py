"""Reading a file of format 2. A fit keeps its coding, so what that format left to the code of its day is written in."""

from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.encoder import Coding, categorical_options
from ..design.evaluation import Evaluator
from ..design.expression import Expression, Reader
from ..design.formula import Formula
from ..design.regression import Regression
from ..design.sizes import checked_encoder
from .format2_terms import Format2Parser
from .formula import describe_formula


def upgraded(model: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    """The description of the model as format 3 has it. Any arrays that it newly names are added to `arrays`."""
    model = _with_every_key(model)
    formula = _formula(model)
    codings = {factor.label: _coding(factor, model["codings"][factor.label]) for factor in formula.factors}
    if model["kind"] == "glm":
        arrays["prior_only"] = _empty_products(model, formula, codings, arrays)
        model = _with_priors_as_reported(model, arrays)
    else:
        model = model | {"dependent": {}}  # A classifier kept every feature that varies.
    if model["baseline"]:  # It was smooth throughout, and began at time zero.
        model = model | {"baseline": model["baseline"] | {"n_steps": 0, "ties": {}, "start": 0.0}}
    return model | describe_formula(formula) | {"codings": codings, "tidies_labels": False}


def lacks_first_entry(regression: Regression) -> bool:
    """Format 2 did not keep it. Finding it may need the user's functions, so it waits until the regression is read."""
    return "entry" in regression.formula.observed and regression.cohort.first_entry is None


def with_first_entry(model: dict[str, Any], regression: Regression, frame: pd.DataFrame) -> dict[str, Any]:
    """The description with the first entry of its rows, at which a baseline starts. It does not move the posterior."""
    first_entry = float(regression.evaluator.numbers(regression.formula.observed["entry"], frame).min())
    baseline = model["baseline"] and model["baseline"] | {"start": first_entry}
    return model | {"cohort": model["cohort"] | {"first_entry": first_entry}, "baseline": baseline}


def _coding(factor: Expression, saved: dict[str, Any]) -> dict[str, Any]:
    """The 3 of `contr.treatment(3)` was always a level. No factor had an order, and a boolean was a number."""
    base = categorical_options(factor).contrasts.labelled_base(saved["levels"]) if saved["levels"] else None
    return saved | {"base": base, "ordered": False, "flag": False}


def _empty_products(
    model: dict[str, Any], formula: Formula, codings: dict[str, Any], arrays: dict[str, Array]
) -> Array:
    """The directions that only the priors speak for, as far as the file shows: products of columns that never vary."""
    known = {label: Coding.restored(coding) for label, coding in codings.items()}
    each = [formula.terms, *(terms for _, terms in formula.others)]
    encoders = [checked_encoder(terms, known, Evaluator({}), held=0) for terms in each]
    columns = [column for encoder in encoders for column in encoder.columns]
    columns = columns[1:] if model["ordinal"] else columns  # Cutpoints take the intercept's place.
    is_product = np.array([len(column.term) > 1 for column in columns], bool)
    has_default_prior = arrays[model["common"]["default"]["array"]].astype(bool)
    empty = np.flatnonzero(is_product & has_default_prior & (arrays["sds"] == 0))
    return np.equal.outer(np.arange(len(columns)), empty).astype(float)


def _with_priors_as_reported(model: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    """The classes of a softmax had independent priors, and a group's priors were for the columns as written."""
    arrays["symmetric"] = np.zeros(len(model["common"]["column_priors"]), bool)
    penalised = []
    for j, term in enumerate(model["penalised"]):
        if term["kind"] == "group":
            arrays[f"term{j}_to_effects"] = np.eye(len(term["unit"]))
            term = term | {"to_effects": {"array": f"term{j}_to_effects"}, "contrasts": []}
        penalised.append(term | {"symmetric": False})
    common = model["common"] | {"symmetric": {"array": "symmetric"}, "own_names": []}
    shrinkage = model["shrinkage"] and model["shrinkage"] | {"by_default": False}
    return model | {"common": common, "penalised": penalised, "shrinkage": shrinkage, "shape_per_power": 0.0}


def _with_every_key(model: dict[str, Any]) -> dict[str, Any]:
    """A file has no key for a feature that is later than itself."""
    absent: dict[str, Any] = dict.fromkeys(["ordinal", "baseline", "cutpoints", "shrinkage"])
    return absent | {"in_as_r": False, "weighting": {"column": model["weights"]}, "cohort": {}, "smooths": []} | model


def _formula(model: dict[str, Any]) -> Formula:
    """`columns` has those that the text names or a dot stands for. A dot never stood for one with another role."""
    texts = [model["formula"]] if isinstance(model["formula"], str) else list(model["formula"])
    weighting = model["weighting"]
    roles = [model["trials"], model["weights"], *(weighting.get(role) for role in ("column", "cluster", "strata"))]
    parser = Format2Parser(Reader(dict.fromkeys(model["columns"]), model["functions"]), model["in_as_r"])
    formula = parser.formula(texts, roles)
    return formula.with_intercept() if model["ordinal"] else formula
