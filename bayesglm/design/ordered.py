"""What an ordinal model learns beyond its classes: its formulas for `per_class(x)`, and the origins of its columns."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError
from ..families import General
from ..families.unequal_ordinal import SCALE
from .expression import Expression, with_tree
from .formula import Formula, Term


def is_per_class(factor: Expression, functions: Collection[str]) -> bool:
    return factor.function == "per_class" and "per_class" not in functions


def without_per_class(terms: Sequence[Term], functions: Collection[str]) -> tuple[list[Term], tuple[Term, ...]]:
    """Return the terms with one coefficient, and those with one for each cutpoint, which need no other."""
    wrapped = [term for term in terms if any(is_per_class(factor, functions) for factor in term)]
    per_class = tuple(dict.fromkeys(map(_inside, wrapped)))
    return [term for term in terms if term not in wrapped and term not in per_class], per_class


def _inside(term: Term) -> Term:
    call = term[0].tree
    if len(term) > 1 or not isinstance(call, ast.Call) or call.keywords or len(call.args) != 1 or not term[0].variables:
        raise InputError("per_class() takes one predictor, and stands alone. Write per_class(a) + per_class(b).")
    return (with_tree(call.args[0]),)


def cutpoint_labels(classes: Sequence[Any]) -> list[str]:
    return [f"{lower}|{upper}" for lower, upper in pairwise(classes)]


def with_ordinal_formulas(formula: Formula, family: General, classes: Sequence[Any]) -> Formula:
    """Each is coded as if it had an intercept, whose place the cutpoints take."""
    if formula.per_class and not family.ordered:
        raise InputError(f"per_class() gives an effect for each cutpoint of family='ordinal', not {family.name!r}.")
    if not family.ordered or not (formula.others or formula.per_class):
        return formula
    if not family.is_built_in:
        raise InputError("A formula for the scale, and per_class(), need the built-in family='ordinal'.")
    scale = tuple(term for term in dict(formula.others).get(SCALE, ()) if term)
    has_scale = SCALE in dict(formula.others)
    if has_scale and not scale:
        raise InputError("The cutpoints fix the scale's level, so its formula needs a predictor, as in 'scale ~ x'.")
    if has_scale and len(classes) < 3:
        raise InputError("With two classes, a scale cannot be told apart from a shift. Leave out its formula.")
    if both := [term[0].label for term in formula.per_class if term in scale]:
        raise InputError(f"per_class({both[0]}) already lets its spread differ. Leave it out of the scale's formula.")
    others = [(SCALE, ((), *scale))] if has_scale else []
    others += [(label, ((), *formula.per_class)) for label in cutpoint_labels(classes) if formula.per_class]
    return replace(formula, others=tuple(others))


def origins(parameter: str, means: Array, lowest: Array, highest: Array) -> Array:
    """From where a formula's columns are measured. The scale is 1 there.

    That is at zero, as for the reference level, if the data reach it. A year or an age is measured from its mean, or
    else the coefficients would be in units of a spread that is far outside the data.
    """
    return np.where((lowest <= 0) & (highest >= 0), 0, means) if parameter == SCALE else means
