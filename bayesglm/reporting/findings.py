"""What the report says of each predictor: the comparisons that suit it, worked out and put in words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.formula import Term, variables_of
from ..design.regression import Regression
from ..results.changes import Change, Question
from ..results.effects import chosen_changes
from ..results.fitted import Fitted
from ..results.population import Population
from . import words
from .shapes import Curve, curve_along


@dataclass(frozen=True)
class Comparison:
    """One change in a predictor, and the difference that it makes to one of the outcome's means."""

    heading: str
    category: str
    sentence: str
    difference: Array  # its draws, in percentage points for a probability
    ratio: Array | None


@dataclass(frozen=True)
class Finding:
    variable: str
    shapes: list[str]  # for a curve, a sentence on each of the outcome's means
    comparisons: list[Comparison]
    partners: list[str]  # the variables that it interacts with
    groups: list[str]  # by which its effect varies

    @property
    def strength(self) -> float:
        """The clearest of its differences, in standard deviations."""
        sizes = (abs(np.median(c.difference)) / (c.difference.std() or np.inf) for c in self.comparisons)
        return float(max(sizes))


def findings(fitted: Fitted, frame: pd.DataFrame, rng: np.random.Generator) -> list[Finding]:
    regression = fitted.regression
    population, question = Population.of(regression, frame, None, None, None, "data"), Question.of(regression)
    curves = {name: curve_along(fitted, frame, name, rng) for name in question.variables}
    usual = chosen_changes(fitted, population, question)
    changes = {
        name: _stretches(name, curve) if curve else [_stepped(regression, c) for c in usual if c.variable == name]
        for name, curve in curves.items()
    }
    scenarios = [scenario for own in changes.values() for change in own for scenario in change.scenarios]
    sums = population.sums(fitted, [], lambda _: scenarios)

    def averages(change: Change) -> Array:
        return np.array([population.averages(sums, scenario)[:, 0, 0].T for scenario in change.scenarios])

    return [_finding(regression, own, list(map(averages, own)), curves[name]) for name, own in changes.items() if own]


def _stretches(name: str, curve: Curve) -> list[Change]:
    return [Change(name, name, before, after) for before, after in pairwise(curve.cuts)]


def _stepped(regression: Regression, change: Change) -> Change:
    """A round step in place of a derivative, unless that could take the mean outside the family's range."""
    if change.before is not None or regression.family.bounded:
        return change
    return replace(change, step=words.step_of(change))


def _finding(regression: Regression, changes: list[Change], averages: list[Array], curve: Curve | None) -> Finding:
    """Each change's `averages` are shaped (its scenarios, the outcome's axis, draws)."""
    name, outcome = changes[0].variable, regression.outcome
    categories = outcome.axis.coords.get("category", [None])
    comparisons = []
    for change, both in zip(changes, averages, strict=True):
        for category, title, own in zip(categories, outcome.titles, both.swapaxes(0, 1), strict=True):
            difference = own[0] * words.step_of(change) if len(own) == 1 else own[1] - own[0]
            difference = difference * (100 if outcome.is_probability else 1)
            ratio = words.ratio_of(regression, difference, own)
            sentence = words.sentence(regression, category, difference, ratio)
            comparisons.append(Comparison(words.comparison(change), title, sentence, difference, ratio))
    shapes = []
    if curve:
        for place, category in enumerate(categories):
            differences = [comparison.difference for comparison in comparisons[place :: len(categories)]]
            shapes.append(words.shape(name, outcome.phrase(category), curve, place, differences))
    terms = [*regression.formula.common_terms, *(call.factors for call in regression.formula.smooths)]
    partners = _variables_in([term for term in terms if name in variables_of(term)])
    groups = dict.fromkeys(bar.name for bar in regression.formula.bars if name in _variables_in(bar.terms))
    return Finding(name, shapes, comparisons, [other for other in partners if other != name], list(groups))


def _variables_in(terms: Sequence[Term]) -> tuple[str, ...]:
    return variables_of([factor for term in terms for factor in term])
