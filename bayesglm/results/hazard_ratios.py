"""The hazard ratio of each column under `tv()`, through time."""

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..families.proportional_hazards import baselines_of
from ..terms.description import Description

POINTS = 150


def log_hazard_ratios(
    description: Description, posterior: xr.Dataset, frame: pd.DataFrame | None
) -> dict[str, tuple[Array, Array]]:
    """By the column's name: some times, and the draws at each.

    A ratio depends very slightly on the other columns, which are taken at their means if the rows are at hand.
    """
    regression = description.regression
    if not regression.formula.varying:
        return {}
    (baseline,) = baselines_of(regression.family)
    times = np.linspace(max(baseline.start, baseline.knots[1]), baseline.last, POINTS)
    names = [parameter.name for parameter in regression.family.distribution.extra_parameters]
    shape_of = {"": np.ones(baseline.size)} | dict(zip(names, baseline.shape_matrix, strict=True))
    columns = [column for own in regression.linear_predictors for column in own.columns]
    shapes = np.array([shape_of[own.parameter] for own in regression.linear_predictors for _ in own.columns])
    beta = np.concatenate(description.layout.common.read_beta(posterior))[:, 0]
    typical = np.zeros(len(columns)) if frame is None else regression.block(frame, response=False).X.mean(axis=0)

    def log_hazards(row: Array) -> Array:
        return np.log(np.exp((beta * row) @ shapes) @ baseline.hazards(times).T)

    ratios = {}
    for name in dict.fromkeys(column.name for column in columns if column.term in regression.formula.varying):
        is_own = np.array([column.name == name for column in columns])
        step = min(description.sds[is_own][0], 1)  # A whole unit of a narrow column could be far outside the data.
        above, below = (log_hazards(typical + side * step / 2 * is_own) for side in (1, -1))
        ratios[name] = times, (above - below) / step
    return ratios
