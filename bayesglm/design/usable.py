"""The rows that a model can use, and the account that it gives of those that it drops."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.partitions import blocks_of, schema
from ..errors import InputError, rows_named, warn
from .evaluation import Evaluator
from .formula import Formula
from .frames import column_names, missing_column, select
from .recording import opened
from .regression import Regression, read_trials
from .subset import within
from .weighting import Weighting


def checked_blocks(data: Any, names: Sequence[str]) -> Blocks[Any]:
    """A missing column is named before any partition is read."""
    present = set(column_names(schema(data)))
    for name in names:
        if name not in present:
            raise missing_column(name, schema(data))
    return blocks_of(data, names)


def usable_rows(regression: Regression, data: Any) -> Blocks[pd.DataFrame]:
    """Those that a regression which has been learnt already would take from a table."""
    formula, names = regression.formula, regression.columns

    def of_part(part: Any) -> list[pd.DataFrame]:
        frame = within(formula.subset, regression.evaluator, opened(formula, select(part, names)))
        frame = usable(frame, formula, regression.evaluator, regression.trials, regression.weighting)
        return [frame] if len(frame) else []

    return checked_blocks(data, names).derive(of_part)


def complete_rows(frame: pd.DataFrame) -> Array:
    complete = np.ones(len(frame), bool)
    for _, values in frame.items():
        if values.hasnans:
            complete &= values.notna().to_numpy()
    return complete


def only(frame: pd.DataFrame, complete: Array) -> pd.DataFrame:
    """The complete rows, in NumPy's types."""
    if complete.all():
        return frame
    nullable = {name: dtype.numpy_dtype for name, dtype in frame.dtypes.items() if hasattr(dtype, "numpy_dtype")}
    return frame[complete].astype(nullable)


def usable(
    frame: pd.DataFrame, formula: Formula, evaluator: Evaluator, trials: str | None, weighting: Weighting
) -> pd.DataFrame:
    """The rows with no missing value, and with some weight and some trials."""
    frame = only(frame, complete_rows(frame))
    if weighting.column is not None:
        frame = frame[weighting.values(frame, weighting.column) > 0]
    if trials is not None and (empty := read_trials(frame, formula, evaluator, trials) == 0).any():
        if (impossible := evaluator.numbers(formula.response, frame[empty]) != 0).any():
            rows = rows_named(frame.index[empty][impossible])
            raise InputError(f"{formula.response.label} counts successes in {rows}, where {trials} is 0.")
        frame = frame[~empty]
    return frame


class Filtered(NamedTuple):
    """One block's rows."""

    given: pd.DataFrame
    used: pd.DataFrame


class _Tally(NamedTuple):
    given: int
    used: int
    incomplete: int
    missing: pd.Series  # by column


def _tally(rows: Filtered) -> _Tally:
    given, used = rows
    if len(used) == len(given):
        return _Tally(len(given), len(used), incomplete=0, missing=pd.Series(0, given.columns))
    return _Tally(len(given), len(used), int(np.sum(~complete_rows(given))), given.isna().sum())


def count_rows(blocks: Blocks[Filtered], imputable: Sequence[str]) -> tuple[list[int], int]:
    """Return the number of rows used in each block, and of those given in all. Warn of any missing values."""
    tallies = list(blocks.map(_tally))
    sizes = [tally.used for tally in tallies]
    given = sum(tally.given for tally in tallies)
    incomplete = sum(tally.incomplete for tally in tallies)
    missing: Any = sum(tally.missing for tally in tallies)
    by_column = ", ".join(f"{name}: {count:,}" for name, count in missing.items() if count)
    if not any(sizes):
        cause = f"values are missing ({by_column})" if incomplete else "every weight or trial count is zero"
        raise InputError(f"There are no usable rows: {cause if given else 'the data is empty'}.")
    if incomplete:
        could_impute = blocks.in_memory and any(missing[name] for name in imputable)
        remedy = " missing='impute' would keep those that have a response." if could_impute else ""
        warn(f"Dropped {incomplete:,} of {given:,} rows with missing values ({by_column}).{remedy}")
    return sizes, given
