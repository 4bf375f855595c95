"""What every term of one of the regression's smooths knows, whatever its basis and its prior."""

from abc import abstractmethod

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..design.regression import Regression
from ..design.smooths import Smooth
from .base import Penalised
from .effects import SmoothEffects


class OfSmooth(Penalised):
    regression: Regression
    position: int  # among the regression's smooths

    @property
    def smooth(self) -> Smooth:
        return self.regression.smooths[self.position]

    @property
    def name(self) -> str:
        return self.smooth.name

    @property
    def formula(self) -> int:
        return self.regression.predictor_of(self.smooth.call.parameter)

    @property
    def _place(self) -> int:
        """Of its rows in a block, counted from the end, since some results leave out the groups that come first."""
        return self.position - len(self.regression.smooths)

    @abstractmethod
    def by_predictor(self, values: Array) -> Array:
        """Values for its coefficients, shaped (..., predictors, columns)."""

    @abstractmethod
    def read_effects(self, posterior: xr.Dataset) -> Array:
        """Shaped (chain, draw, predictors, columns)."""

    def effects(self, posterior: xr.Dataset) -> SmoothEffects:
        known = np.moveaxis(np.concatenate(self.read_effects(posterior)), 1, 0)
        return SmoothEffects(self._place, known, self.formula, len(self.regression.linear_predictors))
