"""The gaps that `missing="impute"` fills: which they are, which cannot be filled, and values from which to start."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..errors import InputError, listing, rows_named
from .formula import Formula, variables_of
from .weighting import Weighting

GOLDEN_RATIO = (1 + 5**0.5) / 2  # The fractional parts of its multiples fill the unit interval evenly, in no order.


def checked_auxiliary(auxiliary: Any, missing: str) -> tuple[str, ...]:
    names = [] if auxiliary is None else [auxiliary] if isinstance(auxiliary, str) else auxiliary
    if not pd.api.types.is_list_like(names) or not all(isinstance(name, str) for name in names):
        raise InputError(f"auxiliary= takes the names of columns, as in auxiliary=['income'], not {auxiliary!r}.")
    if len(names) and missing != "impute":
        raise InputError("auxiliary= columns only inform imputations, so they need missing='impute'.")
    return tuple(dict.fromkeys(names))


def known_columns(formula: Formula, weighting: Weighting, others: dict[str, Any]) -> dict[str, str]:
    """Those that cannot be imputed, each with its role. `others` names any further ones by their roles."""
    by_role = {
        "a group's label": variables_of(formula.groupers),
        "the time of a series": variables_of([call.time for call in formula.series]),
        "an offset": variables_of(formula.offsets),
        "a part of subset=": formula.subset.variables if formula.subset else (),
        "a weight or a part of the design": weighting.columns,
        **{role: [name] for role, name in others.items() if isinstance(name, str)},
    }
    return {name: role for role, names in by_role.items() for name in names}


def refuse_unimputable(frame: pd.DataFrame, formula: Formula, known: dict[str, str], weighting: Weighting) -> None:
    for name, values in frame.items():
        if len(frame) and values.isna().all():
            raise InputError(f"{name} has no observed value, so there is nothing from which to impute it. Remove it.")
    frame = frame[has_response(frame, formula)]
    for name, role in known.items():
        if (gaps := frame[name].isna().to_numpy()).any():
            raise InputError(
                f"{name} is {role}, which cannot be imputed, and it is missing in {rows_named(frame.index[gaps])}. "
                f"Fill it in, or drop those rows with data.dropna(subset=[{name!r}])."
            )
    if not frame[list(formula.predictors)].isna().any(axis=None):
        return
    if formula.errors:
        raise InputError(
            "missing='impute' cannot be used with errors=, under which a row's likelihood depends on other rows. Use "
            "a group term or ar1() in the formula, or pass a list of data sets that were completed elsewhere."
        )
    if weighting.column and weighting.kind in (None, "frequency"):
        raise InputError(
            "missing='impute' cannot be used with frequency weights, since each copy of a row has a missing value of "
            f"its own. Write the copies out, with data.loc[data.index.repeat(data[{weighting.column!r}])]."
        )


def has_response(frame: pd.DataFrame, formula: Formula) -> Array:
    return frame[list(formula.response_variables)].notna().all(axis=1).to_numpy()


def with_starting_values(frame: pd.DataFrame, formula: Formula, names: Sequence[str], subject: Any) -> pd.DataFrame:
    """The frame with evenly spread observed values in these columns' gaps.

    They give a column about its true mean and sd, which is all that the coding and the default priors read.
    """
    used, frame = has_response(frame, formula), frame.copy(deep=False)
    for name in names:
        if not frame[name].hasnans:
            continue
        donors = frame[name][used].dropna().sort_values()
        if donors.nunique() < 2:
            found = f"only one observed value, {listing(donors[:1])}," if len(donors) else "no observed value"
            raise InputError(f"{name} has {found} in the rows that have a response, so it cannot be imputed.")
        rows = np.arange(len(frame))
        owners = pd.factorize(frame[subject])[0] if isinstance(subject, str) else rows
        places = (owners * GOLDEN_RATIO % 1 * len(donors)).astype(int)
        column, gaps = frame[name].reset_index(drop=True), frame[name].isna().to_numpy()
        if isinstance(subject, str):  # A person's rows start alike, so that the column is not taken to change.
            column = column.groupby(owners).transform("first").where(gaps, column)
            gaps = column.isna().to_numpy()
        column[gaps] = donors.iloc[places[gaps]].array
        frame[name] = column.astype(getattr(column.dtype, "numpy_dtype", column.dtype)).array
    return frame
