"""The common columns of one linear predictor: the mean's, or those of a parameter that has a formula."""

from dataclasses import dataclass

import pandas as pd

from ..compute.arrays import Array
from ..families.unequal_ordinal import SCALE
from .encoder import DesignColumn, Encoder


@dataclass(frozen=True)
class LinearPredictor:
    encoder: Encoder
    parameter: str = ""  # empty for the mean
    centre: Array | None = None  # Where cutpoints take the intercept's place, the columns are measured from here.

    @property
    def intercept(self) -> bool:
        return () in self.encoder.terms and self.centre is None

    @property
    def columns(self) -> list[DesignColumn]:
        return self.encoder.columns if self.centre is None else self.encoder.columns[1:]

    @property
    def is_of_a_cutpoint(self) -> bool:
        return self.centre is not None and self.parameter not in ("", SCALE)

    def label(self, name: str) -> str:
        if self.is_of_a_cutpoint:
            return f"{name}[{self.parameter}]"
        return f"{self.parameter}[{name}]" if self.parameter else name

    def matrix(self, frame: pd.DataFrame) -> Array:
        X = self.encoder.matrix(frame)
        return X if self.centre is None else X[:, 1:] - self.centre
