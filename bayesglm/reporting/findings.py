"""What the report says of each predictor: the comparisons that suit it, worked out and put in words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..compute.arrays import Array
from ..design.formula import Term, variables_of
from ..design.regression import Design, Regression
from ..results.changes import Change, Question
from ..results.effects import chosen_changes, not_estimable
from ..results.estimable import Gap
from ..results.fitted import Fitted
from ..results.people import population_of
from ..results.population import Population, Sums
from ..results.sampled_rows import Source
from ..results.sampling_error import with_sampling_error
from ..results.subjects import refuse_changing_predictors
from . import words
from .shapes import Curve, curve_along

MOST_CELLS = 12  # within which a comparison is given, where the data cannot give it on average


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
    gap: str = ""  # why some of its comparisons cannot be averaged over all the rows

    @property
    def strength(self) -> float:
        """The clearest of its differences, in standard deviations."""
        sizes = (abs(np.median(c.difference)) / (c.difference.std() or np.inf) for c in self.comparisons)
        return float(max(sizes, default=0))


def findings(fitted: Fitted, design: Design, rng: np.random.Generator, source: Source | None = None) -> list[Finding]:
    regression, (frame,) = fitted.regression, design.frames.gather("")
    refuse_changing_predictors(regression, "An average over the data")
    population, question = population_of(regression, design, None, None, None, "data", source), Question.of(regression)
    curves = {name: curve_along(fitted, frame, name, rng) for name in question.variables}
    usual = chosen_changes(fitted, population, question)
    changes = {
        name: _stretches(name, curve) if curve else [_stepped(regression, c) for c in usual if c.variable == name]
        for name, curve in curves.items()
    }
    every = [change for own in changes.values() for change in own]
    sums, unknown = _worked_out(fitted, population, every)
    lacking = [change for change, gaps in zip(every, unknown, strict=True) if gaps.any()]

    def finding(name: str) -> Finding:
        known = [change for change in changes[name] if change not in lacking]
        others = [change for change in changes[name] if change in lacking]
        comparisons = [c for change in known for c in _comparisons(population, sums, change)]
        found = _finding(regression, name, comparisons, None if others else curves[name])
        return _within_cells(fitted, population, found, others) if others else found

    return [finding(name) for name in changes if changes[name]]


def _worked_out(fitted: Fitted, population: Population, changes: list[Change]) -> tuple[Sums, Array]:
    """The sums, and whether each change rests on the prior in each group."""
    scenarios = [scenario for change in changes for scenario in change.scenarios]
    sums = population.sums(fitted, [], lambda _: scenarios)
    unknown = not_estimable(fitted, population, sums, [change.scenarios for change in changes])
    return with_sampling_error(fitted, population, sums, scenarios), unknown[:, 0]


def _within_cells(fitted: Fitted, population: Population, found: Finding, changes: list[Change]) -> Finding:
    """Add what can be said of changes whose average needs an empty cell: their effects where the cells have rows."""
    gap = Gap.of(fitted, population, changes[0].scenarios, (), ())
    found = replace(found, gap=f"{gap.cause} So the comparisons that would need it are left out.")
    by = [name for name in gap.labels if name != found.variable]
    within = replace(population, by=by)
    if not (gap.interaction and by) or len(within.sums(fitted, [], lambda _: []).weights) > MOST_CELLS:
        return found
    (sums, unknown), comparisons = _worked_out(fitted, within, changes), list(found.comparisons)
    for j, group in np.argwhere(~unknown):
        cell = zip(by, within.ordered_groups(sums)[group], strict=True)
        where = " and ".join(f"{name} is {words.value(level)}" for name, level in cell)
        comparisons += _comparisons(within, sums, changes[j], group, f", where {where}")
    return replace(found, comparisons=comparisons)


def _stretches(name: str, curve: Curve) -> list[Change]:
    return [Change(name, name, before, after) for before, after in pairwise(curve.cuts)]


def _stepped(regression: Regression, change: Change) -> Change:
    """A round step in place of a derivative, unless that could take the mean outside the family's range."""
    if change.before is not None or regression.family.bounded:
        return change
    return replace(change, step=words.step_of(change))


def _comparisons(
    population: Population, sums: Sums, change: Change, group: int = 0, where: str = ""
) -> list[Comparison]:
    """One for each of the outcome's means."""
    regression, outcome = population.regression, population.regression.outcome
    categories = outcome.axis.coords.get("category", [None])
    averages = np.array([population.averages(sums, scenario)[:, 0, group].T for scenario in change.scenarios])
    comparisons = []
    for category, title, own in zip(categories, outcome.titles, averages.swapaxes(0, 1), strict=True):
        difference = own[0] * words.step_of(change) if len(own) == 1 else own[1] - own[0]
        difference = difference * (100 if outcome.is_probability else 1)
        ratio = words.ratio_of(regression, difference, own)
        sentence = words.sentence(regression, category, difference, ratio)
        comparisons.append(Comparison(words.comparison(change) + where, title, sentence, difference, ratio))
    return comparisons


def _finding(regression: Regression, name: str, comparisons: list[Comparison], curve: Curve | None) -> Finding:
    outcome = regression.outcome
    categories = outcome.axis.coords.get("category", [None])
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
