"""A stratum with no events has no baseline hazard but its prior's, so its curve is refused."""

from collections.abc import Collection

import pandas as pd

from ..design.formula import variables_of
from ..design.lifetimes import strata_of
from ..design.regression import Regression
from ..errors import InputError


def refuse_eventless_strata(regression: Regression, frame: pd.DataFrame, by: Collection[str] | None = None) -> None:
    """For a curve of each row; or for averages `by` some columns, to which such a stratum may add its few rows."""
    if not regression.cohort.eventless or not len(frame):
        return
    names = pd.Series(strata_of(regression, frame))
    is_eventless = names.isin(regression.cohort.eventless)
    columns = variables_of([factor for term in regression.formula.strata for factor in term])
    stands_alone = by is None or set(columns) <= set(by)
    if is_eventless.all() or (is_eventless.any() and stands_alone):
        raise InputError(
            f"There are no events where {names[is_eventless].iloc[0]}, so the data give that stratum no curve. Ask "
            "about the other rows, or merge it with another stratum."
        )
