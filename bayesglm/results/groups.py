"""Group effects in tables."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError, check_choice
from ..terms.description import Description
from ..terms.group import GroupTerm
from .summary import summarise

AT_ONCE = 256  # effects that are summarised together, since their diagnostics need several copies of the draws


def group_terms(description: Description) -> list[GroupTerm]:
    return [term for term in description.layout.penalised if isinstance(term, GroupTerm)]


def chosen_groups(description: Description, name: Any) -> list[GroupTerm]:
    """All of them if `name` is None."""
    if not (terms := group_terms(description)):
        raise InputError("The model has no group term such as (1 | g).")
    if name is not None:
        check_choice("group", name, (term.name for term in terms))
    return [term for term in terms if name in (None, term.name)]


def group_effects(description: Description, posterior: xr.Dataset, name: Any, prob: float) -> pd.DataFrame:
    tables, is_pooled = {}, description.imputation is not None
    for term in chosen_groups(description, name):
        effects = np.moveaxis(term.read_effects(posterior), 2, -1)
        effects = effects.reshape(*effects.shape[:2], -1)
        index = pd.MultiIndex.from_product([term.group.labels, term.group.terms], names=["level", "term"])
        index = description.regression.axis.crossed(index)
        pieces = (slice(start, start + AT_ONCE) for start in range(0, len(index), AT_ONCE))
        tables[term.name] = pd.concat(
            [summarise(effects[..., piece], index[piece], prob, is_pooled) for piece in pieces]
        )
    return pd.concat(tables, names=["group"]) if name is None else tables[name]
