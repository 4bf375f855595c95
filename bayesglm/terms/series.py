"""A latent series, `ar1(t)` or `rw(t)`: an effect for each time, which rows at that time share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.regression import Regression
from ..design.series import Series
from ..linalg.qr import Factored
from ..linalg.sparse_columns import SlotColumns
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

    def _slots(self, block: Block) -> tuple[Array, Array]:
        """The coefficients of the process that each row uses, and what multiplies them."""
        states, values = state_columns(self.series, block.groups[self._place])
        if not isinstance(self.process, Walk) or not self.process.n_lines:
            return states[:, None], values
        lines = self.process.size - self.process.n_lines + self.series.owners[states]
        along_lines = values[:, 0] * self.process.elapsed[states] + values[:, 1]
        return np.column_stack([2 * states, 2 * states + 1, lines]), np.column_stack([values, along_lines])

    def columns(self, block: Block) -> SlotColumns:
        (places, values), count = self._slots(block), self.axis.size
        classes = np.tile(np.arange(count), values.shape[1])
        places, values = (np.repeat(own, count, axis=1) for own in (places, values))
        return SlotColumns(count * places + classes, values, self.formula + classes, self.n_coefficients)

    def pymc_predictor(self, block: Block, effects: Any) -> Any:
        places, values = self._slots(block)
        total: Any = sum(effects[own].T * value for own, value in zip(places.T, values.T, strict=True))
        return total.T

    def effects(self, posterior: xr.Dataset) -> SeriesEffects:
        known = np.concatenate(self.read_effects(posterior))
        known = self.process.with_lines(known) if isinstance(self.process, Walk) else known[..., None]
        values, key = self.values(np.concatenate(self.read_theta(posterior))), (self.position, len(self.series.codes))
        places = self._place, self.formula, len(self.regression.linear_predictors)
        return SeriesEffects(self.series, self.process, known.transpose(2, 0, 3, 1), values, key, *places)

    def cautions(self, basis: Factored, noise: str | None) -> Iterator[str]:
        has_one_row_each = len(self.series.codes) == basis.total_weight
        if has_one_row_each and self.series.call.kind == "ar1" and self.regression.schedule:
            yield f"{self.name} and the correlated errors describe the same thing, so the data can hardly part them."
