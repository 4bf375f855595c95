"""`strata(g)` and `tv(x)`: terms that change the shape of a baseline hazard, as well as its level.

Each is an ordinary term of the formula, and is also a term in a formula for each of the shape's coefficients. So a
stratum has a baseline of its own, and the log hazard ratio of x is a natural spline in log time (Royston and Parmar
2002). The shapes have a mean of zero over the events, so the ordinary coefficient is the average over those.
"""

import ast
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

from ..errors import InputError
from ..families import General
from ..families.baseline import Baseline
from ..families.proportional_hazards import ProportionalHazards
from .expression import Expression, with_tree
from .formula import Formula, Term

MOST_VARYING = 3  # of the shape's coefficients under tv(): a trend and two bends
EVENTS_PER_COEFFICIENT = 6  # A stratum's baseline has fewer coefficients if the events are too few for them all.
LEAST_EVENTS = 5  # in the average stratum. With fewer, its own level alone would bias the hazard ratios.


def is_reshaping(factor: Expression, functions: Collection[str]) -> bool:
    """A user's own function of the same name wins."""
    return factor.function in ("strata", "tv") and factor.function not in functions


def unwrapped(
    terms: Sequence[Term], functions: Collection[str]
) -> tuple[list[Term], tuple[Term, ...], tuple[Term, ...]]:
    """Return the terms with ordinary factors in their place, the terms of the strata, and those that vary with time."""

    def is_call(factor: Expression, name: str) -> bool:
        return factor.function == name and is_reshaping(factor, functions)

    if not any(is_reshaping(factor, functions) for term in terms for factor in term):
        return list(terms), (), ()
    strata = list(dict.fromkeys(own for term in terms for f in term if is_call(f, "strata") for own in _of_strata(f)))
    cells = tuple(term for size in range(len(strata)) for term in combinations(strata, size + 1))
    ordinary, varying = [], []
    for term in terms:
        if any(is_call(factor, "tv") for factor in term):
            if len(term) > 1:
                raise InputError("tv() must stand alone on the right. For a product, write tv(I(a * b)).")
            term = (_of_tv(term[0]),)
            varying.append(term)
        ordinary.append(tuple(own for f in term for own in (_of_strata(f) if is_call(f, "strata") else [f])))
    distinct = {frozenset(term): term for term in reversed([*ordinary, *cells])}
    in_order = dict.fromkeys(distinct[frozenset(term)] for term in [*ordinary, *cells])
    return sorted(in_order, key=len), cells, tuple(varying)


def _arguments(factor: Expression) -> list[Expression]:
    assert isinstance(factor.tree, ast.Call)
    arguments = [with_tree(node) for node in factor.tree.args]
    if factor.tree.keywords or not arguments or not all(own.variables for own in arguments):
        raise InputError(f"{factor.label} cannot be read. Write {factor.function}(x), with a column.")
    return arguments


def _of_strata(factor: Expression) -> list[Expression]:
    """A stratum is a label, whatever the type of its column."""
    return [
        Expression(f"strata({own.as_typed})", ast.Call(ast.Name("C"), [own.tree], []), own.variables)
        for own in _arguments(factor)
    ]


def _of_tv(factor: Expression) -> Expression:
    if len(arguments := _arguments(factor)) > 1:
        raise InputError(f"{factor.label} takes one predictor. Write tv(a) + tv(b).")
    return arguments[0]


def check_reshaping(formula: Formula, family: General) -> None:
    if not (formula.strata or formula.varying):
        return
    name = "strata()" if formula.strata else "tv()"
    if not isinstance(family, ProportionalHazards) or "event" not in formula.observed:
        raise InputError(
            f"{name} is for Surv(time, event) under family='proportional_hazards'. Under 'weibull', give the shape a "
            "formula, as in ['Surv(time, event) ~ x + g', 'shape ~ g']. For a survey's strata, use strata='column'."
        )
    if formula.observed.competing:
        raise InputError(
            f"{name} cannot be used with competing risks. For one cause's hazard ratios, fit it alone, as in "
            f"Surv(time, cause == {formula.observed.causes[0]!r}). For curves in each stratum, use fit_each."
        )
    if not formula.intercept:
        raise InputError(f"{name} needs the formula's intercept. Remove the 0 or the -1.")


def with_shape_formulas(formula: Formula, baseline: Baseline, n_events: float, n_strata: int) -> Formula:
    """The formula with one more for each of the shape's coefficients that is to vary."""
    if n_events < LEAST_EVENTS * n_strata and formula.strata:
        raise InputError(
            f"There are {n_strata:,} strata and {n_events:,.0f} events, which is too few to give each a baseline. "
            f"Merge strata, or let them share its shape with (1 | {formula.strata[0][0].variables[0]})."
        )
    if not baseline.shapes:
        raise InputError("The events fall at one time, so the baseline has no shape for strata() or tv() to change.")
    n_smooth = len(baseline.shapes) - baseline.n_steps
    by_stratum = max(int(n_events / n_strata / EVENTS_PER_COEFFICIENT) - 1, 1) if n_smooth else len(baseline.shapes)
    by_time = min(n_smooth, MOST_VARYING) or len(baseline.shapes)
    others = []
    for j in range(len(baseline.shapes)):
        terms = [*(formula.strata if j < by_stratum else ()), *(formula.varying if j < by_time else ())]
        others += [(f"baseline_{j + 1}", ((), *sorted(terms, key=len)))] if terms else []
    return replace(formula, others=tuple(others))
