"""The table of `summary()`."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..samplers.diagnostics import Diagnostics, diagnose, mean_error
from ..samplers.sampled import Sampled
from ..terms.description import Description
from .choosing import chosen_rows
from .fitted import rescaled
from .levels import written_out
from .moments import with_existing_moments
from .pooling import pooled_columns
from .ratios import ratios
from .summary import describe


def parameter_table(
    description: Description,
    idata: xr.DataTree,
    prob: float = 0.95,
    exponentiate: bool = False,
    standardize: bool = False,
    terms: Any = None,
) -> pd.DataFrame:
    posterior = idata["posterior"].to_dataset()
    draws, index = written_out(description, posterior, description.layout.read_summarised(posterior))
    r_hats = idata["sample_stats"]["r_hat"].to_numpy() if description.imputation else None
    return _table(description, draws, index, r_hats, None, prob, exponentiate, standardize, terms)


def quick_table(description: Description, result: Sampled, prob: float, exponentiate: bool, terms: Any) -> pd.DataFrame:
    """The same from bare draws, whose diagnostics may be known. Those are of ranks, so ratios have the same."""
    draws, index = description.layout.summarised(result.points), description.layout.index
    return _table(description, draws, index, result.r_hats, result.diagnostics, prob, exponentiate, False, terms)


def brief_table(description: Description, idata: xr.DataTree) -> pd.DataFrame:
    """For reading, without the many rows of an absorbed factor."""
    terms = list(description.layout.index) if description.regression.absorbed else None
    return parameter_table(description, idata, terms=terms)


def _table(
    description: Description,
    draws: Array,
    index: pd.Index,
    r_hats: Array | None,
    known: Diagnostics | None,
    prob: float,
    exponentiate: bool,
    standardize: bool,
    terms: Any,
) -> pd.DataFrame:
    if exponentiate:
        ratios(description.regression)  # which refuses where there are none
    n_common = description.layout.n_common
    of_levels = slice(n_common, n_common + len(index) - len(description.layout.index))
    if exponentiate:
        draws[..., of_levels] = np.exp(draws[..., of_levels])
    rows, index = chosen_rows(description.regression, index, terms)
    draws = rescaled(description, draws, exponentiate, standardize)[..., rows]
    if r_hats is not None:
        columns = pooled_columns(draws) | {"r_hat": r_hats.max(axis=0)[rows]}
    else:
        found = {name: values[rows] for name, values in vars(known).items()} if known else vars(diagnose(draws))
        columns = {"mcse": mean_error(draws), **found}
    table = describe(draws, index, prob, **columns)
    return with_existing_moments(table, draws, exponentiate & (rows < of_levels.stop))
