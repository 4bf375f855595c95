"""What a fit still knows of its model when the rows are left out."""

from dataclasses import dataclass

from ..compute.arrays import Array
from ..design.completions import Imputation
from ..design.regression import Regression
from .layout import Layout


@dataclass(frozen=True)
class Description:
    layout: Layout
    n_rows: int
    n_dropped: int
    total_weight: float
    sds: Array  # of the common columns
    prior_only: Array  # (columns, directions): those along which only the default priors speak for the coefficients
    imputation: Imputation | None = None  # If there is one, each chain of the draws is of one completed data set.

    @property
    def regression(self) -> Regression:
        return self.layout.common.regression
