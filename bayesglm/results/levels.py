"""An absorbed factor's levels, as the coefficients that their dummies would have had."""

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..terms.description import Description
from ..terms.levels import Levels


def written_out(description: Description, posterior: xr.Dataset, draws: Array) -> tuple[Array, pd.Index]:
    """A summary's draws and rows, with the intercept of the first level, and a row for each other's difference."""
    layout = description.layout
    term = next((term for term in layout.penalised if isinstance(term, Levels)), None)
    if term is None:
        return draws, layout.index
    absorbed, (beta, others) = term.absorbed, np.split(draws, [layout.common.n_reported], axis=-1)
    effects = term.read_effects(posterior) - beta @ (absorbed.means - absorbed.grand_means).T
    parts = [beta[..., :1] + effects[..., :1], beta[..., 1:], effects[..., 1:] - effects[..., :1], others]
    labels = [*description.regression.terms, *(f"{term.name}[T.{level}]" for level in absorbed.levels[1:])]
    return np.concatenate(parts, axis=-1), pd.Index([*labels, *layout.index[beta.shape[-1] :]], name="term")
