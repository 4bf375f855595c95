"""Predictions averaged over a population within each draw, and the differences and ratios between such averages."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError, listing
from .answer import Answer
from .changes import Change, Extent, Question
from .fitted import Fitted
from .population import Population, Sums
from .prediction import warn_of_extrapolation
from .scenarios import AsGiven, Scenario
from .smooths import warn_outside_smooths


def means(fitted: Fitted, population: Population) -> Answer:
    if both := [name for name in population.by if name in population.at]:
        raise InputError(f"{listing(both)} is in both by= and at=. Keep by= to split the rows, or at= to set them all.")
    found = population.sums(fitted, [], lambda _: [AsGiven()])
    population.warn_of_gaps(found)
    values = population.averages(found, AsGiven()).transpose(0, 2, 1, 3)
    labels = [(*key, *setting) for key in population.ordered_groups(found) for setting in population.settings]
    return _answer("mean", fitted, population, found, values, labels, [*population.by, *population.at])


def effects(fitted: Fitted, population: Population, question: Question, first: str = "term") -> Answer:
    """`first` names the labels of the changes."""
    changes, found = _changes_and_sums(fitted, population, question)
    if population.weights:
        population.warn_of_gaps(found)
    values = np.array([_compared(population, found, change, question.scale) for change in changes])
    keys = population.ordered_groups(found)
    labels = [(change.label, *setting, *key) for change in changes for setting in population.settings for key in keys]
    values = np.moveaxis(values, 1, 0) if changes else values
    return _answer(question.scale, fitted, population, found, values, labels, [first, *population.at, *population.by])


def chosen_changes(fitted: Fitted, population: Population, question: Question) -> list[Change]:
    """What `effects` would compare."""
    extents = population.sums(fitted, question.variables, lambda _: []).extents
    return question.changes(population.frames, population.counts, extents, list(population.at))


def _changes_and_sums(fitted: Fitted, population: Population, question: Question) -> tuple[list[Change], Sums]:
    """Which changes suit a variable depends on all its values, which are known only after a pass over the rows.

    So on Dask each partition works out those that are likely, and a second pass is needed only if they were not.
    """
    in_memory = population.parts.in_memory

    def likely(extents: dict[str, Extent]) -> Sequence[Scenario]:
        return [] if in_memory else question.likely_scenarios(extents)

    found = population.sums(fitted, question.variables, likely)
    changes = question.changes(population.frames, population.counts, found.extents, list(population.at))
    if missing := [scenario for change in changes for scenario in change.scenarios if scenario not in found.totals]:
        found = replace(found, totals=found.totals | population.sums(fitted, [], lambda _: missing).totals)
    return changes, found


def _compared(population: Population, found: Sums, change: Change, scale: str) -> Array:
    averages = [population.averages(found, scenario) for scenario in change.scenarios]
    if len(averages) == 1:
        return averages[0]
    before, after = averages
    if scale == "difference":
        return after - before
    if scale == "odds_ratio":
        return (after / (1 - after)) / (before / (1 - before))
    if np.any((before.min(axis=0) <= 0) & (before.max(axis=0) >= 0)):
        raise InputError(
            f"The ratio for {change.label} has no mean or interval, because its denominator, "
            f"{population.regression.outcome.phrase()} before the change, can be zero or of either sign. Use "
            "scale='difference', or a log link."
        )
    return after / before


def _answer(
    name: str,
    fitted: Fitted,
    population: Population,
    found: Sums,
    values: Array,
    labels: list[tuple[Any, ...]],
    names: list[str],
) -> Answer:
    if np.isfinite(fitted.regression.family.distribution.last_time):
        list(population.frames.map(lambda frame: warn_of_extrapolation(fitted, frame), threaded=False))
    if fitted.regression.smooths and population.parts.in_memory:
        for frame in population.as_set():
            warn_outside_smooths(fitted.regression, frame)
    axis, keys, orders = fitted.regression.outcome.axis, population.ordered_groups(found), {}
    for j, column in enumerate(population.by):
        occurring = {key[j] for key in keys}
        orders[column] = [level for level in found.extents[column].levels or sorted(occurring) if level in occurring]
    return Answer(
        name, values.reshape(fitted.count, len(labels), axis.size), fitted.chains, labels, names, axis, orders
    )
