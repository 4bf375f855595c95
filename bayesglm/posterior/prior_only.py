"""The combinations of coefficients that only the default priors speak for, such as an empty cell's interaction."""

import numpy as np
from scipy.linalg import null_space

from ..compute.arrays import Array
from ..linalg.qr import Factored
from ..terms.common import Common

ROUNDING = 1e-10  # of a direction of length 1, with each coefficient in the units of its column


def prior_only_directions(basis: Factored, common: Common) -> Array:
    """Shaped (columns, directions). Moving the coefficients along one changes no row's linear predictor.

    A direction is left out if it moves a slope whose prior is the user's own, which is knowledge, or is a shrinkage
    prior, which is learnt from the other slopes.
    """
    informed = ~common.default & ~common.regression.is_intercept
    if not len(basis.aliased) or (informed | common.regression.is_intercept).all():
        return np.zeros((len(informed), 0))
    if not basis.null_space[informed].any():
        return basis.null_space
    sizes = np.linalg.norm(basis.R, axis=0)
    sizes = np.where(sizes > 0, sizes, 1)[:, None]
    unitless = basis.null_space * sizes
    unitless /= np.linalg.norm(unitless, axis=0)
    directions = unitless @ null_space(unitless[informed], ROUNDING)
    return np.where(np.abs(directions) > ROUNDING, directions, 0) / sizes
