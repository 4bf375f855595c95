"""The people behind start-stop rows. Survivors have more rows than others, so rows must not be counted as people."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.regression import Regression
from ..errors import InputError, listing


def require_subjects(regression: Regression, what: str) -> None:
    if "entry" in regression.formula.observed and regression.cohort.subject is None:
        raise InputError(
            f"After Surv(start, stop, event), {what} must know which rows are one person's. Give Model subject='id', "
            "naming their column, or subject=False if each row is a person. For a saved fit, use "
            "load(path, subject=data['id']) or load(path, subject=False)."
        )


def refuse_changing_predictors(regression: Regression, what: str) -> None:
    if changing := regression.cohort.changing:
        raise InputError(
            f"{what} holds each predictor still, and {listing(changing)} changes within subjects. Use kind='survival' "
            "or 'rmst' in predict(), means() or effects(), with new rows that give each subject's whole path."
        )


@dataclass(frozen=True)
class Subjects:
    """Whose each row of a frame is. Without a column of subjects, each row is its own."""

    codes: Array  # numbered as they first occur
    labels: pd.Index

    @classmethod
    def of(cls, regression: Regression, frame: pd.DataFrame) -> "Subjects":
        name = regression.cohort.subject
        if not isinstance(name, str):
            return cls(np.arange(len(frame)), frame.index)
        codes, labels = pd.factorize(frame[name].to_numpy())
        return cls(codes, pd.Index(labels, name=name, tupleize_cols=False))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def first_rows(self) -> Array:
        return np.unique(self.codes, return_index=True)[1]

    def batches(self, most_rows: int) -> list[tuple[Array, Array]]:
        """Whole subjects, in order: the positions of their rows, and the places among those where each one begins."""
        order = np.argsort(self.codes, kind="stable")
        begins = np.flatnonzero(np.diff(self.codes[order], prepend=-1))
        groups = np.split(begins, np.flatnonzero(np.diff(begins // most_rows)) + 1)
        pieces = np.split(order, [group[0] for group in groups[1:]])
        return [(rows, group - group[0]) for rows, group in zip(pieces, groups, strict=True)]

    def shared(self, values: pd.Series, argument: str) -> pd.Series:
        """Each subject's value of a column that must not change within subjects."""
        codes = pd.factorize(values)[0]
        if (differs := codes != codes[self.first_rows][self.codes]).any():
            raise InputError(
                f"{argument}= must be the same in all of a subject's rows, and changes within those of "
                f"{listing(self.labels[np.unique(self.codes[differs])])}."
            )
        return values.iloc[self.first_rows]


def is_earliest(regression: Regression, frame: pd.DataFrame) -> Array:
    """Whether each row is its subject's first, which has the weight at entry. Rows with no entry keep their order."""
    entry = regression.formula.observed["entry"]
    has_entry = all(name in frame for name in entry.variables)
    order = np.argsort(regression.evaluator.numbers(entry, frame)) if has_entry else np.arange(len(frame))
    firsts = np.unique(Subjects.of(regression, frame).codes[order], return_index=True)[1]
    return np.isin(np.arange(len(frame)), order[firsts])


def once_each(regression: Regression, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[is_earliest(regression, frame)] if regression.cohort.columns else frame
