"""Predictions averaged over a population within each draw, and the differences and ratios between such averages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..design.formula import variables_of
from ..errors import InputError, listing, warn
from ..families.proportional_hazards import last_time_of
from .answer import Answer
from .changes import Change, Extent, Question
from .estimable import Gap, moved, probes
from .fitted import Fitted
from .moments import may_lack_moments, refuse_missing_mean
from .population import Population, Sums
from .prediction import warn_of_extrapolation
from .sampling_error import with_sampling_error
from .scenarios import AsGiven, Scenario
from .smooths import warn_outside_smooths
from .strata import refuse_eventless_strata


@dataclass(frozen=True)
class Asked:
    name: str  # as a sentence has it
    scenarios: Sequence[Scenario]
    variable: str = ""  # that they change


def whom(names: list[str], groups: Any) -> str | None:
    """Whom an average is about, if the model has groups by these names."""
    if not names:
        return None
    listed = " and ".join(names)
    if groups == "population":
        return f"over the population of {listed}"
    return f"over the sampled levels of {listed}" if groups else f"with no effect of {listed}"


def means(fitted: Fitted, population: Population) -> Answer:
    if both := [name for name in population.by if name in population.at]:
        raise InputError(f"{listing(both)} is in both by= and at=. Keep by= to split the rows, or at= to set them all.")
    refuse_missing_mean(fitted, population.frames)
    found = population.sums(fitted, [], lambda _: [AsGiven()])
    population.warn_of_gaps(found)
    unknown = not_estimable(fitted, population, found, [(AsGiven(),)])
    _refuse_or_warn(
        fitted, population, found, [Asked("the mean", (AsGiven(),))], unknown, unknown.all(axis=2, keepdims=True)
    )
    values = population.averages(with_sampling_error(fitted, population, found, [AsGiven()]), AsGiven())
    values = np.where(unknown[0, ..., None], np.nan, values).transpose(0, 2, 1, 3)
    labels = [(*key, *setting) for key in population.ordered_groups(found) for setting in population.settings]
    return _answer("mean", fitted, population, found, values, labels, [*population.by, *population.at])


def effects(fitted: Fitted, population: Population, question: Question, first: str = "term") -> Answer:
    """`first` names the labels of the changes."""
    changes, found = _changes_and_sums(fitted, population, question)
    if population.weights:
        population.warn_of_gaps(found)
    unknown = not_estimable(fitted, population, found, [change.scenarios for change in changes], question.scale)
    asked = [Asked(f"the effect {change.label}", change.scenarios, change.variable) for change in changes]
    # A table of every variable is of use if any of it is estimable. Otherwise each effect was asked for by name.
    every_variable = len(question.variables) == len(variables_of(fitted.regression.formula.factors))
    hopeless = unknown.all(axis=(0, 1, 2) if every_variable else (1, 2), keepdims=True)
    _refuse_or_warn(fitted, population, found, asked, unknown, hopeless)
    sampled = with_sampling_error(fitted, population, found, [s for change in changes for s in change.scenarios])
    pairs = zip(changes, unknown, strict=True)
    values = np.array([_compared(population, sampled, change, question.scale, gaps) for change, gaps in pairs])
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


def not_estimable(
    fitted: Fitted, population: Population, found: Sums, asked: Sequence[Sequence[Scenario]], scale: str = "difference"
) -> Array:
    """Shaped (asked, settings, groups). Each is asked of one scenario's average, or of a comparison of two."""
    unknown = np.zeros((len(asked), len(population.settings), len(found.weights)), bool)
    if not asked or (probe := probes(fitted)) is None:
        return unknown
    at_probes = population.sums(probe, [], lambda _: [scenario for own in asked for scenario in own])
    for j, scenarios in enumerate(asked):
        probed, draws = ([population.averages(sums, s) for s in scenarios] for sums in (at_probes, found))
        size = np.abs(probed[0][0]) if scale == "difference" else 1
        with np.errstate(all="ignore"):  # What only the prior holds can be 0 or 1 to the last digit.
            unknown[j] = moved(_on_scale(probed, scale), _on_scale(draws, scale), size).any(axis=-1)
    return unknown


def _refuse_or_warn(
    fitted: Fitted, population: Population, found: Sums, asked: Sequence[Asked], unknown: Array, hopeless: Array
) -> None:
    """`hopeless` says where missing values would be no answer at all. It broadcasts to `unknown`."""
    if not unknown.any():
        return
    refused = unknown & hopeless
    which, setting, group = np.argwhere(refused if refused.any() else unknown)[0]
    first, key = asked[which], population.ordered_groups(found)[group]
    gap = Gap.of(fitted, population, first.scenarios, population.settings[setting], key)
    remedy = gap.remedy([first.variable, *population.by, *population.at])
    if refused.any():
        raise InputError(f"{gap.cause} So the data cannot give {first.name}: it would come from the prior. {remedy}")
    rest = f", like {unknown.sum() - 1:,} more of the table's rows" if unknown.sum() > 1 else ""
    warn(f"{gap.cause} So {first.name} is missing where it would come from the prior{rest}. {remedy}")


def _on_scale(averages: Sequence[Array], scale: str) -> Array:
    if len(averages) == 1:
        return averages[0]
    before, after = averages
    if scale == "odds_ratio":
        return (after / (1 - after)) / (before / (1 - before))
    return after - before if scale == "difference" else after / before


def _compared(population: Population, found: Sums, change: Change, scale: str, unknown: Array) -> Array:
    averages = [np.where(unknown[..., None], np.nan, population.averages(found, s)) for s in change.scenarios]
    before = averages[0]
    if scale == "ratio" and np.any((before.min(axis=0) <= 0) & (before.max(axis=0) >= 0)):
        raise InputError(
            f"The ratio for {change.label} has no mean or interval, because its denominator, "
            f"{population.regression.outcome.phrase()} before the change, can be zero or of either sign. Use "
            "scale='difference', or a log link."
        )
    return _on_scale(averages, scale)


def _answer(
    name: str,
    fitted: Fitted,
    population: Population,
    found: Sums,
    values: Array,
    labels: list[tuple[Any, ...]],
    names: list[str],
) -> Answer:
    if np.isfinite(last_time_of(fitted.regression.family)):
        list(population.frames.map(lambda frame: warn_of_extrapolation(fitted, frame), threaded=False))
    if (fitted.regression.smooths or fitted.regression.cohort.eventless) and population.parts.in_memory:
        for frame in population.as_set():
            refuse_eventless_strata(fitted.regression, frame, population.by)
            warn_outside_smooths(fitted.regression, frame)
    axis, keys, orders = fitted.regression.outcome.axis, population.ordered_groups(found), {}
    for j, column in enumerate(population.by):
        occurring = {key[j] for key in keys}
        orders[column] = [level for level in found.extents[column].levels or sorted(occurring) if level in occurring]
    values = values.reshape(fitted.count, len(labels), axis.size)
    unbounded = name in ("ratio", "odds_ratio") or may_lack_moments(fitted.regression)
    return Answer(name, values, fitted.chains, labels, names, axis, orders, unbounded)
