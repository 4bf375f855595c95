"""Curves for subjects whose predictors change with time.

A curve needs the predictors at every time up to the one asked. The data cannot give them, since a path there ends at
death or censoring. So the paths come from the user, as start-stop rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.partitions import schema
from ..design.frames import column_names
from ..design.regression import Regression
from ..design.usable import checked_blocks
from ..errors import InputError, listing, rows_named
from ..families.lifetime import STEP, Lifetime
from ..families.ties import ROUNDING
from .changes import as_the_model_spells
from .fitted import Fitted
from .labels import NewRows
from .prediction import check_fits_in_memory
from .scenarios import AsGiven, Scenario, Slope
from .smooths import warn_outside_smooths
from .strata import refuse_eventless_strata
from .subjects import Subjects
from .summary import BY_ROW, by_row, tails
from .weighting import uncounted


@dataclass(frozen=True)
class Paths:
    frame: pd.DataFrame  # with each subject's rows together, in the order of time
    subjects: Subjects
    start: Array  # of each row, and no earlier than the first entry
    stop: Array

    @classmethod
    def of(cls, regression: Regression, new: Any, names: Sequence[str], role: str) -> "Paths":
        """`names` are the columns to read beside the times. Without a column of subjects, the rows are one path."""
        family, entry, leaving = regression.family, regression.formula.observed["entry"], regression.formula.response
        (subject,) = regression.cohort.columns
        first_entry = family.start if isinstance(family, Lifetime) else regression.first_entry
        present = [] if new is None else column_names(schema(new))
        need = (
            f"Predictors change within subjects, so a curve needs rows in {role}= that give each subject's whole path, "
            f"from {first_entry:g} to the time asked: {subject}, {entry.label}, {leaving.label} and the predictors in "
            "each period. The paths in the data end at death, and cannot stand for them."
        )
        if not isinstance(family, Lifetime) or not family.times:
            raise InputError(f"{need} Ask for kind='survival', 'hazard' or 'rmst', at some times=.")
        if not {*entry.variables, *leaving.variables} <= set(present):
            raise InputError(need)
        rows = in_memory(new, [*names, *entry.variables, *leaving.variables, *({subject} & set(present))])
        if not rows.complete.all():
            raise InputError(
                f"A path can have no missing value, as it does in {rows_named(rows.index[~rows.complete])}."
            )
        if not len(rows.frame):
            raise InputError(need)
        frame = as_the_model_spells(regression, rows.frame if subject in present else rows.frame.assign(**{subject: 0}))
        refuse_eventless_strata(regression, frame)
        subjects = Subjects.of(regression, frame)
        start, stop = (regression.evaluator.numbers(times, frame) for times in (entry, leaving))
        order = np.lexsort((start, subjects.codes))
        codes, start, stop = subjects.codes[order], start[order], stop[order]

        is_first, is_last = np.diff(codes, prepend=-1) > 0, np.diff(codes, append=len(subjects)) > 0
        follows = np.where(is_first, start <= first_entry, np.isclose(start, np.roll(stop, 1), rtol=ROUNDING, atol=0))
        if (broken := ~follows | (stop <= start) | (is_last & (stop < max(family.times)))).any():
            raise InputError(
                f"{need} Here the rows of {subject} {listing(subjects.labels[np.unique(codes[broken])])} begin late, "
                f"leave a gap, overlap, or end before {max(family.times):g}."
            )
        since_entry = np.maximum(start, first_entry), np.maximum(stop, first_entry)
        return cls(frame.iloc[order], replace(subjects, codes=codes), *since_entry)

    @property
    def _as_rows(self) -> NewRows:
        """For labelling results, which have a row for each subject."""
        return NewRows(
            self.frame.iloc[self.subjects.first_rows], self.subjects.labels, np.ones(len(self.subjects), bool)
        )

    def curves(self, fitted: Fitted, frame: pd.DataFrame, scenario: Scenario) -> Iterator[tuple[Array, Array]]:
        """Some subjects' codes, and their values shaped (times, draws, subjects). `frame` may change `self.frame`."""
        regression, family = uncounted(fitted.regression), fitted.regression.family
        assert isinstance(family, Lifetime)
        given = regression.block(frame, response=False)
        changed: Block = scenario.block(regression, frame, given)
        for rows, begins in self.subjects.batches(fitted.height):
            eta, path = fitted.predictor(changed[rows]), (self.start[rows], self.stop[rows], begins)
            if isinstance(scenario, Slope):  # `eta` is then the slope of the linear predictors.
                step, here = STEP / (np.abs(eta).max() or 1), fitted.predictor(given[rows])
                above, below = (family.along(*path, here + h * eta, fitted.aux) for h in (step, -step))
                yield self.subjects.codes[rows[begins]], (above - below) / (2 * step)
            else:
                yield self.subjects.codes[rows[begins]], family.along(*path, eta, fitted.aux)

    def predict(self, fitted: Fitted, prob: float) -> pd.DataFrame:
        warn_outside_smooths(fitted.regression, self.frame)
        parts = [
            by_row(values, tails(prob), discrete=False) for _, values in self.curves(fitted, self.frame, AsGiven())
        ]
        return self._as_rows.table(np.concatenate(parts), BY_ROW, fitted.regression.outcome.axis)

    def predict_draws(self, fitted: Fitted, kind: str) -> xr.DataArray:
        axis = fitted.regression.outcome.axis
        check_fits_in_memory(len(self.subjects) * axis.size, fitted.count)
        warn_outside_smooths(fitted.regression, self.frame)
        parts = [values for _, values in self.curves(fitted, self.frame, AsGiven())]
        return self._as_rows.draws(np.concatenate(parts, axis=-1), fitted.chains, axis, kind)


def needs_paths(regression: Regression, kind: str, parameter: str | None) -> bool:
    """A linear predictor or a parameter is of one row, whatever came before it."""
    return bool(regression.cohort.changing) and kind != "linear" and parameter is None


def in_memory(new: Any, names: Sequence[str]) -> NewRows:
    (part,) = checked_blocks(new, names).gather("Joining a subject's rows", "Pass a pandas frame.")
    return NewRows.of(part, names)
