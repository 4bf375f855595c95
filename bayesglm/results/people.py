"""Populations whose members are subjects, each of which counts once however many rows it has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.partitions import schema
from ..design.frames import column_names
from ..design.regression import Design, Regression
from ..design.usable import checked_blocks
from ..errors import InputError, listing
from .changes import Extent
from .fitted import Fitted
from .labels import NewRows
from .paths import Paths
from .population import Plan, Population, Sums
from .sampled_rows import Source
from .scenarios import Scenario
from .subjects import Subjects, is_earliest, require_subjects


def population_of(
    regression: Regression, rows: Design | Any, by: Any, at: Any, weights: Any, role: str, source: Source | None
) -> Population:
    """`Population.of`, for any model."""
    require_subjects(regression, "an average")
    population = Population.of(regression, rows, by, at, weights, role, source)
    if not regression.cohort.columns:
        return population
    (subject,), own = regression.cohort.columns, isinstance(rows, Design)
    if regression.cohort.changing:
        return _of_paths(population, None if own else rows, role)
    present = regression.columns if own else column_names(schema(rows))
    if subject not in present:
        return population

    entry = [name for name in regression.formula.observed["entry"].variables if name in present]
    names = list(dict.fromkeys([*population.names, subject, *entry]))
    parts = rows.frames if own else checked_blocks(rows, names)
    (part,) = parts.gather("An average over subjects", f"Pass a pandas frame with a row for each, as {role}=.")
    frame = NewRows.of(part, names).frame
    predictors = [name for name in regression.predictors if name in frame and name != subject]
    if frame.drop_duplicates([subject, *predictors])[subject].duplicated().any():
        return _of_paths(population, rows, role)
    for name in population.by:
        Subjects.of(regression, frame).shared(frame[name], "by")
    return EarliestRows(**vars(replace(population, names=names, parts=parts)))


def _of_paths(population: Population, new: Any, role: str) -> Population:
    paths = Paths.of(population.regression, new, population.names, role)
    if population.sample is not None:
        raise InputError(
            "An average over paths cannot allow for their being a survey's sample. To take them as a known population, "
            f"copy the weights to a new column, name it with weights=, and drop {population.regression.weights}."
        )
    return AlongPaths(**vars(population), paths=paths)


class EarliestRows(Population):
    """Where no predictor changes, a subject's earliest row stands for it. The others stay, for a survey's design."""

    def counts(self, frame: pd.DataFrame) -> Array:
        return super().counts(frame) * is_earliest(self.regression, frame)


@dataclass(frozen=True, kw_only=True)
class AlongPaths(Population):
    """A setting or a change applies along the whole of each subject's path."""

    paths: Paths

    def sums(self, fitted: Fitted, variables: Sequence[str], plan: Plan) -> Sums:
        if fitted.all_levels:
            raise InputError("groups='population' is not for predictors that change within subjects. Use groups=True.")
        subjects, frame = self.paths.subjects, self.paths.frame
        for name in self.by:
            subjects.shared(frame[name], "by")
        members = frame.iloc[subjects.first_rows]
        weights, (keys, groups) = self.counts(members), self.groups(members)
        if not weights.all():
            raise InputError(f"Leave out the subjects that have no weight: {listing(subjects.labels[weights == 0])}.")
        of_rows = (weights / np.bincount(subjects.codes))[subjects.codes]
        as_read = frame if set(variables) <= set(frame) else self.set_to(frame, self.settings[0])
        extents = {name: Extent.of(as_read[name], of_rows) for name in [*variables, *self.by]}
        scenarios = list(dict.fromkeys(plan(extents)))
        self._check_size(fitted, len(keys) * max(len(scenarios), 1))

        def totals(scenario: Scenario) -> Array:
            found = np.zeros((len(keys), len(self.settings), fitted.regression.outcome.axis.size, fitted.count))
            for j, setting in enumerate(self.settings):
                for codes, values in self.paths.curves(fitted, self.set_to(frame, setting), scenario):
                    np.add.at(found[:, j], groups[codes], np.moveaxis(values * weights[codes], -1, 0))
            return found

        by_scenario = {scenario: dict(zip(keys, totals(scenario), strict=True)) for scenario in scenarios}
        return Sums(dict(zip(keys, np.bincount(groups, weights), strict=True)), by_scenario, extents, 0)
