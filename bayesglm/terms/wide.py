"""The default for a model with about as many numeric columns as rows, or more: they are shrunk together.

Under weak priors, p slopes from n rows multiply a new row's error by about n / (n − p). A factor's levels are left
alone, so that a panel's fixed effects stay fixed.
"""

from collections.abc import Sequence

import numpy as np

from ..design.regression import Regression
from ..linalg.qr import Factored
from ..priors import Prior, Ridge
from ..priors.shrinkage import Shrinking

WIDE = 0.5  # With over this share of the rows, their noise at least doubles a prediction's variance.
LEAST_COLUMNS = 4  # Fewer slopes say too little of their common scale for shrinking to gain anything.


def shrunk_if_wide[P: Prior | None](given: Sequence[P], regression: Regression, basis: Factored) -> list[P | Shrinking]:
    """The priors of the mean's columns, with the model's shrinkage prior, or a ridge, in place of some defaults."""
    mean = regression.linear_predictors[0]
    codings, can_be_shrunk = mean.encoder.codings, basis.rows.in_memory and not regression.weighting.adjusted
    of_factors = {label for label, coding in codings.items() if coding.levels and not coding.flag}
    is_numeric = [bool(column.term) and of_factors.isdisjoint(f.label for f in column.term) for column in mean.columns]
    chosen = np.array([numeric and prior is None for numeric, prior in zip(is_numeric, given, strict=True)], bool)
    if not can_be_shrunk or chosen.sum() < LEAST_COLUMNS:
        return list(given)
    cases = basis.rows.sum(lambda block: block.weights @ block.trials, threaded=False)
    if chosen.sum() <= WIDE * (cases - is_numeric.count(False)):
        return list(given)
    shrinking = next((prior for prior in given if isinstance(prior, Shrinking)), Ridge())
    return [shrinking if shrink else prior for shrink, prior in zip(chosen, given, strict=True)]
