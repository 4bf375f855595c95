"""A model's formula and options, read once, from which any table becomes a design."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.partitions import schema
from ..errors import InputError, check_choice, listing
from ..families import General
from .build import build_design, checked_functions, read_formula
from .cohort import Cohort
from .completions import Completions, Imputation, alike, are_several
from .expression import Expression, UnknownColumn
from .formula import Formula
from .frames import column_names, detached, missing_column, select, with_one_spelling
from .gaps import checked_auxiliary, known_columns, refuse_unimputable, with_starting_values
from .recording import opened
from .regression import Design, Functions, used_columns
from .subset import read_subset
from .usable import checked_blocks, usable_rows
from .weighting import Weighting


@dataclass(frozen=True)
class Recipe:
    formula: Formula
    family: General
    weighting: Weighting
    trials: str | None
    reference: Any
    functions: Functions
    subject: Any
    structure: Any
    imputes: bool
    auxiliary: tuple[str, ...]

    @classmethod
    def read(
        cls,
        text: Any,
        data: Any,
        family: General,
        weighting: Weighting,
        *,
        trials: str | None,
        reference: Any,
        functions: Any,
        subject: Any,
        errors: Any,
        structure: Any,
        missing: str,
        auxiliary: Any,
        subset: Any,
    ) -> "Recipe":
        """Only the names of the data's columns are read."""
        check_choice("missing", missing, ("drop", "impute"))
        functions, auxiliary = checked_functions(functions), checked_auxiliary(auxiliary, missing)
        if not isinstance(trials, str | None):
            raise InputError("trials= names a column, as in trials='n'. Add the values to the data first.")
        spoken_for = [trials, *weighting.columns, *Cohort(subject).columns, *auxiliary]
        first = data[0] if are_several(data) else data
        is_read = isinstance(text, Formula)
        formula = text if is_read else read_formula(text, first, functions, spoken_for, family, errors)
        if twice := [name for name in auxiliary if name in used_columns(formula)]:
            raise InputError(f"The model uses {listing(twice)} already, so leave it out of auxiliary=.")
        if subset is not None:
            condition = _subset_of(subset, first, functions)
            columns = tuple(dict.fromkeys([*formula.columns, *condition.variables]))
            formula = replace(formula, subset=condition, columns=columns)
        imputes = missing == "impute"
        return cls(formula, family, weighting, trials, reference, functions, subject, structure, imputes, auxiliary)

    @property
    def columns(self) -> list[str]:
        """All those that are read."""
        roles = [self.trials, *self.weighting.columns, *Cohort(self.subject).columns]
        return used_columns(self.formula, *roles, *self.auxiliary)

    def design(self, data: Any, **options: Any) -> Design:
        """`options` are those of `build_design`."""
        if are_several(data):
            return self._of_completed(data)
        return self._with_gaps(data) if self.imputes else self._built(data, **options)

    def _built(self, data: Any, **options: Any) -> Design:
        roles = self.trials, self.weighting, self.reference, self.functions
        options |= {"subject": self.subject, "structure": self.structure}
        return build_design(self.formula, data, self.family, *roles, **options)

    def _of_completed(self, tables: Any) -> Design:
        if self.imputes:
            raise InputError("A list of data sets is complete already. Leave out missing='impute', or pass one frame.")
        checked_blocks(tables[0], self.columns)
        frames = alike(tables, self.columns)
        design = self._built(tables[0], completed=frames)
        used = [usable_rows(design.regression, frame).gather("")[0] for frame in frames]
        if any(not own.index.equals(used[0].index) for own in used):
            raise InputError("The data sets differ in which rows have no weight or no trials. Make those agree.")
        completions = Completions.of([detached(used[0]), *used[1:]])
        counts = {name: len(rows) for name, rows in completions.rows.items()}
        design = replace(design, completions=completions, imputation=Imputation(counts, is_given=True))
        return design.of_frame(completions.frame(_most_typical(completions)))

    def _with_gaps(self, data: Any) -> Design:
        """The design holds starting values in the gaps, as its one completion."""
        checked_blocks(data, self.columns).gather("missing='impute'", "Pass a pandas frame, such as data.compute().")
        frame = detached(opened(self.formula, with_one_spelling(select(data, self.columns))))
        roles = {"the number of trials": self.trials, "the subject": self.subject}
        known = known_columns(self.formula, self.weighting, roles)
        refuse_unimputable(frame, self.formula, known, self.weighting)
        fixed = [*known, *self.formula.response_variables]
        predictors = [name for name in self.formula.predictors if name not in fixed]
        started = with_starting_values(frame, self.formula, [*predictors, *self.auxiliary], self.subject)
        design = self._built(schema(data), completed=[started])
        used = usable_rows(design.regression, started.reset_index(drop=True)).gather("")[0].index.to_numpy()
        gaps = {name: np.flatnonzero(frame[name].isna().to_numpy()[used]) for name in [*predictors, *self.auxiliary]}
        counts = {name: len(gaps[name]) for name in predictors if len(gaps[name])}
        if not counts:
            return design
        shared = design.frames.gather("")[0].assign(**{name: started[name].array[used] for name in self.auxiliary})
        completions = Completions.of([shared], {name: rows for name, rows in gaps.items() if len(rows)})
        return replace(design, completions=completions, imputation=Imputation(counts, self.auxiliary))


def _subset_of(text: Any, data: Any, functions: Functions) -> Expression:
    try:
        return read_subset(text, column_names(schema(data)), functions)
    except UnknownColumn as error:
        raise missing_column(error.name, schema(data)) from None


def _most_typical(completions: Completions) -> int:
    """The data set from which default priors are scaled: that of median spread, whatever the order of the list."""
    spreads = np.zeros(completions.count)
    for values in completions.values.values():
        spreads += pd.Series(values.astype(float).std(axis=1)).rank().to_numpy()
    tie_breakers = [row for values in completions.values.values() for row in values.astype(float).T]
    return int(np.lexsort([*tie_breakers, spreads])[completions.count // 2])
