"""Putting results by row back among the user's rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.partitions import Partitions
from ..design.axis import Axis
from ..design.formula import Formula
from ..design.frames import select, with_one_spelling
from ..design.labels import EXACT, as_coords
from ..design.recording import opened
from ..design.usable import complete_rows, only
from ..errors import InputError, rows_named, suggestion


@dataclass(frozen=True)
class NewRows:
    frame: pd.DataFrame  # the complete rows
    index: pd.Index  # of all the rows
    complete: Array

    @classmethod
    def of(cls, data: Any, names: Sequence[str], formula: Formula | None = None) -> "NewRows":
        """A `formula` is given if its response is read, since the open end of an interval is no missing value."""
        frame = select(data, list(dict.fromkeys(names)))
        frame = frame if formula is None else opened(formula, frame)
        complete = complete_rows(frame)
        return cls(only(frame, complete), frame.index, complete)

    def restored(self, values: Array, axis: int = 0) -> Array:
        """With NaN, or None among labels, for the incomplete rows."""
        if self.complete.all():
            return values
        values = np.moveaxis(values, axis, 0)
        numeric = values.dtype.kind == "f" or (values.dtype.kind in "iu" and _exact_as_floats(values))
        full = np.full((len(self.index), *values.shape[1:]), np.nan if numeric else None)
        full[self.complete] = values
        return np.moveaxis(full, 0, axis)

    def table(self, values: Array, columns: Sequence[str], axis: Axis) -> pd.DataFrame:
        """A table by row, from values shaped (complete rows, axis, columns)."""
        return pd.DataFrame(self.restored(values).reshape(-1, len(columns)), axis.crossed(self.index), columns)

    def draws(self, values: Array, chains: int, axis: Axis, name: str) -> xr.DataArray:
        """Labelled draws, from values shaped (axis, draws, complete rows) with the chains end to end."""
        values = self.restored(axis.shown(values, 0), axis=1)
        values = values.reshape(chains, len(values) // chains, *values.shape[1:])
        coords = {
            "chain": np.arange(chains),
            "draw": np.arange(values.shape[1]),
            "row": self.index.to_flat_index().to_numpy(),
        }
        return xr.DataArray(values, coords | as_coords(axis.coords), [*coords, *axis.dims], name)


def for_rows(
    frames: Blocks[Any],
    names: Sequence[str],
    function: Callable[[NewRows, Generator], Any],
    rng: Generator,
    formula: Formula | None = None,
) -> Any:
    """A result by row. Of a Dask frame it is lazy.

    It then has `category` as a column, since Dask has no MultiIndex, and text for column names, as Parquet demands.
    """
    if not isinstance(frames, Partitions):
        return function(NewRows.of(frames.gather("")[0], names, formula), rng)
    key = int(rng.integers(2**63))

    def of_partition(frame: pd.DataFrame, number: int) -> Any:
        result = function(NewRows.of(frame, names, formula), np.random.default_rng([key, number]))
        result = result.rename(columns=str) if isinstance(result, pd.DataFrame) else result
        return result.reset_index(-1) if result.index.nlevels > frame.index.nlevels else result

    return frames.lazily(of_partition)


def column_beside(frame: pd.DataFrame, given: Any, argument: str) -> pd.Series:
    """A value for each of the model's rows: a column of its own by name, or else the user's, matched by its index."""
    if isinstance(given, str):
        if given not in frame:
            raise InputError(
                f"{argument}= names {given!r}, which is not a column that the model uses. {suggestion(given, frame)} "
                f"For another column, pass its values, as in {argument}=data[{given!r}]."
            )
        return frame[given]
    if isinstance(given, pd.Series) and not given.index.equals(frame.index):
        if not given.index.is_unique or not frame.index.isin(given.index).all():
            raise InputError(f"The index of {argument}= must have the label of each row that the model used, once.")
        given = given.reindex(frame.index)
    if np.ndim(given) != 1 or len(given) != len(frame):
        raise InputError(
            f"{argument}= takes the name of a column, or a value for each of the {len(frame):,} rows used."
        )
    values = select(pd.DataFrame({argument: pd.Series(given).array}), [argument])[argument].set_axis(frame.index)
    if values.hasnans:
        raise InputError(f"{argument}= is missing in {rows_named(frame.index[values.isna()])}.")
    return with_one_spelling(values.to_frame())[argument].rename(getattr(given, "name", None))


def most_probable(probabilities: pd.DataFrame) -> pd.Series:
    values = probabilities.to_numpy()
    codes = np.where(np.isnan(values).any(axis=1), -1, values.argmax(axis=1))
    labels = pd.Series(probabilities.columns.take(codes), probabilities.index, name="class")
    if labels.dtype.kind in "iu" and np.any(codes < 0) and not _exact_as_floats(labels.to_numpy()):
        labels = labels.astype(object)
    return labels.where(codes >= 0)


def _exact_as_floats(integers: Array) -> bool:
    return bool(np.all(np.abs(integers) <= EXACT))
