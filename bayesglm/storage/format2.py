"""Reading a file of format 2. A fit keeps its coding, so what that format left to the code of its day is written in."""

from typing import Any

from ..compute.arrays import Array
from ..design.encoder import categorical_options
from ..design.expression import Expression, Reader
from ..design.formula import Formula
from .format2_terms import Format2Parser
from .formula import describe_formula


def upgraded(model: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    """The description of the model as format 3 has it. Any arrays that it newly names are added to `arrays`."""
    model = _with_every_key(model)
    formula = _formula(model)
    codings = {factor.label: _coding(factor, model["codings"][factor.label]) for factor in formula.factors}
    return model | describe_formula(formula) | {"codings": codings, "tidies_labels": False}


def _coding(factor: Expression, saved: dict[str, Any]) -> dict[str, Any]:
    """The 3 of `contr.treatment(3)` was always a level. No factor had an order, and a boolean was a number."""
    base = categorical_options(factor).contrasts.labelled_base(saved["levels"]) if saved["levels"] else None
    return saved | {"base": base, "ordered": False, "flag": False}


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
