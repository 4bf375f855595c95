"""Several completions of one table. They share every value but the imputed ones, so only those are held for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.partitions import is_dask
from ..errors import InputError, listing, rows_named
from .frames import column_names, is_table, select, with_one_spelling


@dataclass(frozen=True)
class Imputation:
    """What a model says of its missing values, even when it has no rows."""

    counts: dict[str, int]  # of the imputed values in each column
    auxiliary: tuple[str, ...] = ()
    is_given: bool = False  # whether the data sets were completed elsewhere

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Imputation":
        return cls(saved["counts"], tuple(saved["auxiliary"]), saved["is_given"])

    def __str__(self) -> str:
        counts = ", ".join(f"{name}: {count:,}" for name, count in self.counts.items()) or "none differ"
        if self.is_given:
            return f"imputed elsewhere ({counts}); such imputations usually assume that values are missing at random"
        aided = f", with the help of {', '.join(self.auxiliary)}" if self.auxiliary else ""
        return f"imputed ({counts}){aided}; they are assumed to be missing at random"


@dataclass(frozen=True)
class Completions:
    shared: pd.DataFrame  # any one of the completed frames
    rows: dict[str, Array]  # the positions of each column's imputed values
    values: dict[str, Array]  # shaped (data sets, those rows); of labels, their codes
    count: int

    @classmethod
    def of(cls, frames: Sequence[pd.DataFrame], rows: dict[str, Array] | None = None) -> "Completions":
        """Unless its `rows` are given, a value is taken to be imputed if it differs between the frames."""
        first = frames[0]
        if rows is None:
            differing = {
                name: np.any([raw(frame[name]) != raw(first[name]) for frame in frames], axis=0) for name in first
            }
            rows = {str(name): np.flatnonzero(differs) for name, differs in differing.items() if differs.any()}
        values = {name: np.array([raw(frame[name])[own] for frame in frames]) for name, own in rows.items()}
        return cls(first, rows, values, len(frames))

    def frame(self, number: int) -> pd.DataFrame:
        frame = self.shared.copy(deep=False)
        for name, rows in self.rows.items():
            column = raw(frame[name]).astype(self.values[name].dtype)
            column[rows] = self.values[name][number]
            frame[name] = like(frame[name], column)
        return frame


def raw(column: pd.Series) -> Array:
    """Its numbers, or the codes of its labels."""
    return column.array.codes if isinstance(column.array, pd.Categorical) else column.to_numpy()


def like(column: pd.Series, values: Array) -> Any:
    """The inverse of `raw`, for other values of the same column."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(values, dtype=column.dtype, validate=False)
    return values


def are_several(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and all(is_table(own) or is_dask(own) for own in data)


def alike(tables: Sequence[Any], names: Sequence[str]) -> list[pd.DataFrame]:
    """Some columns of data sets that were completed elsewhere, each with the same type in them all."""
    if len(tables) < 2:
        raise InputError("A list of completed data sets needs two or more. For one, pass the frame itself.")
    for number, table in enumerate(tables):
        if unshared := sorted(set(column_names(table)) ^ set(column_names(tables[0]))):
            raise InputError(
                f"Completed data sets must have the same columns, but only one of data[0] and data[{number}] has "
                f"{listing(unshared)}."
            )
    frames = [select(table, names) for table in tables]
    for number, frame in enumerate(frames):
        _refuse_other_rows(frames[0], frame, number)
    stacked = with_one_spelling(pd.DataFrame({name: _stacked(name, frames) for name in names}))
    size, index = len(frames[0]), frames[0].index
    return [stacked.iloc[j * size : (j + 1) * size].set_axis(index) for j in range(len(frames))]


def _refuse_other_rows(first: pd.DataFrame, frame: pd.DataFrame, number: int) -> None:
    same = "Completed data sets must have the same rows in the same order"
    if len(frame) != len(first):
        raise InputError(f"{same}, but data[0] has {len(first):,} rows and data[{number}] has {len(frame):,}.")
    if not frame.index.equals(first.index):
        raise InputError(
            f"{same}, but the index of data[{number}] differs from that of data[0]. Use sort_index() if the order "
            "differs, or reset_index(drop=True) if they were cut from one long table."
        )
    if (unlike := (frame.isna() != first.isna()).any(axis=1).to_numpy()).any():
        raise InputError(
            f"{same}, but only one of data[0] and data[{number}] still has gaps in {rows_named(frame.index[unlike])}. "
            "Leave the incomplete original out of the list."
        )


def _stacked(name: str, frames: Sequence[pd.DataFrame]) -> pd.Series:
    columns = [frame[name] for frame in frames]
    if len({column.dtype == "category" for column in columns}) > 1:
        raise InputError(f"{name} holds labels in some of the data sets and numbers in others. Give it one type.")
    return select(pd.concat(columns, ignore_index=True).to_frame(), [name])[name]
