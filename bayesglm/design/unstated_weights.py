"""Whole-number weights of no stated kind, which are taken as counts only where they evidently are.

A survey's weights are often rounded. Taken as copies of a row, weights near 50 make intervals seven times too narrow.
"""

import math

import numpy as np
import pandas as pd

from ..compute.blocks import Blocks
from ..errors import InputError
from .formula import Formula
from .weighting import MEANINGS

MOST_CELLS = 10**6  # A longer frame is not searched for repeated rows, since that would gather a Dask frame's rows.
NEARLY_COMPLETE = 0.75  # the share of all combinations of its columns that a full table has
WELL_FILLED = 0.25  # the same share, for a table that leaves out its empty cells
RECURRING = 2 / 3  # the most distinct values that a classification has for each row; a measurement has nearly one
LEAST_TIES = 7  # If a sample would have so many pairs of equal rows, the chance that it has none is under 1 in 1,000.
MOST_REPEATS = 50  # of a cell, over the columns that the model leaves out; beyond that, a balanced sample is likelier
WIDEST_SPACING = 3  # between the numbers of a one-way table, on average, in steps of the least gap


def refuse_unless_counts(
    name: str, formula: Formula, given: Blocks[pd.DataFrame], used: Blocks[pd.DataFrame], n_columns: int
) -> None:
    """`given` has every row, and so a table's empty cells. `n_columns` counts the data's, whether used or not."""
    least = min(used.map(lambda frame: frame[name].min()))
    if least == 1:
        return
    if given.sum(len) <= MOST_CELLS:
        rows = pd.concat(given.map(pd.DataFrame.dropna))
        if _is_a_table(rows.drop(columns=name), formula, has_other_columns=n_columns > rows.shape[1]):
            return
    raise InputError(
        f"The weights in {name} may not be counts: the least is {least:,.0f}, and the rows are not the distinct cells "
        f"of a table.{MEANINGS}"
    )


def _is_a_table(cells: pd.DataFrame, formula: Formula, has_other_columns: bool) -> bool:
    """Whether the rows cross-classify cases by their response and predictors, with one row for each cell."""
    if cells.columns.empty:
        return False
    repeats = cells.groupby(list(cells), observed=True).size()
    sizes = cells.nunique().tolist()
    filled = len(repeats) / math.prod(sizes)
    if repeats.max() > 1:
        complete = filled >= NEARLY_COMPLETE
        return complete and has_other_columns and repeats.min() == repeats.max() <= MOST_REPEATS
    varying = [name for name in cells if cells[name].nunique() > 1]
    if len(varying) < 2:
        return all(_is_a_classification(cells[name]) for name in varying)
    well_filled = filled >= WELL_FILLED and max(sizes) <= RECURRING * len(cells)
    return _classifies_by_response(cells, formula) and (well_filled or _ties_expected(cells) >= LEAST_TIES)


def _is_a_classification(values: pd.Series) -> bool:
    """Of distinct values: whether they are labels or numbers on an even grid, and not measurements."""
    if values.dtype.kind not in "iuf":
        return True
    gaps = np.diff(np.sort(values.to_numpy(float)))
    steps = gaps / gaps.min()
    return bool(np.allclose(steps, steps.round()) and steps.mean() <= WIDEST_SPACING)


def _classifies_by_response(cells: pd.DataFrame, formula: Formula) -> bool:
    """If the predictors alone tell the rows apart, each is a person in a wave or the average of a cell."""
    predictors = [name for name in cells if name not in formula.response_variables]
    return not predictors or bool(cells.duplicated(predictors).any())


def _ties_expected(cells: pd.DataFrame) -> float:
    """The pairs of equal rows that a sample would have, if its columns were independent."""
    pairs = math.comb(len(cells), 2)
    counts = (cells[name].value_counts().to_numpy(float) for name in cells)
    return pairs * math.prod(float(count @ (count - 1)) / 2 / pairs for count in counts)
