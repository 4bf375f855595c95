"""A latent series, `ar1(t)` or `rw(t)`: an effect for each time, which rows at that time share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from ..compute.blocks import Block
from ..design.regression import Regression
from ..design.series import Series
from ..linalg.qr import Factored
from ..linalg.sparse_columns import LevelColumns
from ..priors import Exponential
from .autoregression import Autoregression, rho, rho_prior
from .base import Scales
from .default_priors import WIDTH
from .forecast import SeriesEffects, state_columns
from .hyperparameters import Hyperparameter
from .latent import Latent
from .requested import Request, hyperpriors, sd_prior
from .walk import Walk


@dataclass(frozen=True)
class SeriesTerm(Latent):
    kind = "series"

    step: float  # the gap for which the prior of rho is stated: the typical one, unless the prior is the user's

    @classmethod
    def in_force(cls, regression: Regression, request: Request, scales: Scales) -> list[Self]:
        terms = []
        for position, series in enumerate(regression.series):
            unit = 1.0 if series.call.parameter else scales.link_scale
            roles = ("sd", "rho") if series.call.kind == "ar1" else ("sd",)
            sd, *others = hyperpriors(request, regression, series.name, roles)
            given = (
                sd_prior(sd) or Exponential(1 / unit),
                *(rho_prior(own, series.spacing.alternates) for own in others),
            )
            terms.append(cls(regression, position, given, unit, 1.0 if any(others) else series.spacing.step))
        return terms

    @property
    def series(self) -> Series:
        return self.regression.series[self.position]

    @property
    def name(self) -> str:
        return self.series.name

    @property
    def formula(self) -> int:
        return self.regression.predictor_of(self.series.call.parameter)

    @cached_property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        sd, *others = self.given
        return self.sd(sd), *(rho(f"rho[{self.name}]", self.named("rho"), prior, self.step) for prior in others)

    @cached_property
    def process(self) -> Autoregression | Walk:
        if self.series.call.kind == "ar1":
            return Autoregression(self.series.spacing, self.step)
        # A line that rises by √12 over the span has a root mean square of 1.
        return Walk(self.series.spacing, self.series.call.order, np.sqrt(12) * WIDTH * self.unit)

    @property
    def _place(self) -> int:
        """Of its rows in a block, counted from the end, as a smooth's is."""
        return self.position - len(self.regression.series) - len(self.regression.smooths)

    def columns(self, block: Block) -> LevelColumns:
        states, values = state_columns(self.series, block.groups[self._place])
        predictors = np.tile(self.formula + np.arange(self.axis.size), values.shape[1])
        return LevelColumns(states, np.repeat(values, self.axis.size, axis=1), predictors, len(self.series.codes))

    def pymc_predictor(self, block: Block, effects: Any) -> Any:
        states, values = state_columns(self.series, block.groups[self._place])
        order = values.shape[1]
        total: Any = sum(effects[order * states + j].T * values[:, j] for j in range(order))
        return total.T

    def effects(self, posterior: xr.Dataset) -> SeriesEffects:
        known = np.concatenate(self.read_effects(posterior))
        known = known.reshape(len(known), self.axis.size, len(self.series.codes), -1).transpose(2, 0, 3, 1)
        values = self.values(np.concatenate(self.read_theta(posterior)))
        places = self._place, self.formula, len(self.regression.linear_predictors)
        return SeriesEffects(self.series, self.process, known, values, (self.position, len(known)), *places)

    def cautions(self, basis: Factored, noise: str | None) -> Iterator[str]:
        has_one_row_each = len(self.series.codes) == basis.total_weight
        if has_one_row_each and self.series.call.kind == "ar1" and self.regression.schedule:
            yield f"{self.name} and the correlated errors describe the same thing, so the data can hardly part them."
