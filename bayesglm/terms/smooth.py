"""A smooth, such as `s(x)`: a line under the wide prior of any slope, and wiggles that share one unknown sd.

It is a penalised term with one level and a diagonal Λ. Under softmax each linear predictor has its own curve and sd.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.regression import Regression
from ..design.smooths import Smooth
from ..linalg.columns import LevelColumns
from ..priors import Exponential, Fixed, Prior
from ..priors.distributions import Positive
from .base import Penalised, Scales, Variables
from .constant import MOST_LOG
from .default_priors import WIDTH
from .effects import SmoothEffects
from .requested import Request, smooth_sd_priors

WATCHED_COLUMNS = 4  # the smoothest of each curve, which hold most of its shape


@dataclass(frozen=True)
class SmoothTerm(Penalised):
    kind = "smooth"

    regression: Regression
    position: int  # among the regression's smooths
    prior: Positive | Fixed
    unit: float  # a natural size for the sd

    @classmethod
    def in_force(cls, regression: Regression, request: Request, scales: Scales) -> list[Self]:
        units = [1.0 if smooth.call.parameter else scales.link_scale for smooth in regression.smooths]
        given = zip(smooth_sd_priors(request, regression), units, strict=True)
        return [cls(regression, j, prior or Exponential(1 / unit), unit) for j, (prior, unit) in enumerate(given)]

    def saved(self) -> dict[str, Any]:
        return {"position": self.position, "prior": self.prior, "unit": self.unit}

    @classmethod
    def restored(cls, regression: Regression, saved: Mapping[str, Any]) -> Self:
        return cls(regression, **saved)

    @property
    def smooth(self) -> Smooth:
        return self.regression.smooths[self.position]

    @property
    def name(self) -> str:
        return self.smooth.name

    @property
    def formula(self) -> int:
        return self.regression.predictor_of(self.smooth.call.parameter)

    @cached_property
    def _predictors(self) -> int:
        return self.regression.axis.size

    @cached_property
    def shape(self) -> tuple[int, int]:
        return 1, self._predictors * self.smooth.width

    @property
    def units(self) -> int:
        return self.smooth.width

    @property
    def n_theta(self) -> int:
        return 0 if isinstance(self.prior, Fixed) else self._predictors

    @property
    def _place(self) -> int:
        """Of its rows in a block, counted from the end, since some results leave out the groups that come first."""
        return self.position - len(self.regression.smooths)

    def columns(self, block: Block) -> LevelColumns:
        rows, predictors = (
            block.groups[self._place],
            np.repeat(self.formula + np.arange(self._predictors), self.smooth.width),
        )
        return LevelColumns(rows.codes, np.tile(rows.values, self._predictors), predictors, 1)

    # The penalty.

    @property
    def start(self) -> Array:
        return np.full(self.n_theta, np.log(self.unit) - 1)

    @property
    def is_log_sd(self) -> Array:
        return np.ones(self.n_theta, bool)

    @cached_property
    def _wiggles(self) -> Array:
        return np.arange(self.smooth.width) >= self.smooth.basis.n_plane

    def _sds(self, theta: Array) -> Array:
        if isinstance(self.prior, Fixed):
            return np.full((*theta.shape[:-1], self._predictors), self.prior.value)
        return np.exp(np.maximum(theta, -MOST_LOG))

    def prior_sds(self, theta: Array) -> Array:
        """Λ's diagonal, shaped (..., predictors, columns)."""
        return np.where(self._wiggles, self._sds(theta)[..., None], WIDTH * self.unit)

    def root(self, theta: Array) -> Array:
        return self.prior_sds(theta).reshape(*theta.shape[:-1], self.shape[1], 1) * np.eye(self.shape[1])

    def inverse_root(self, theta: Array) -> Array:
        return np.eye(self.shape[1]) / self.prior_sds(theta).reshape(*theta.shape[:-1], self.shape[1], 1)

    def chain_rule(self, theta: Array, in_root: Array) -> Array:
        in_sds = self._by_predictor(np.diagonal(in_root, axis1=-2, axis2=-1)) @ self._wiggles
        return (in_sds * self._sds(theta))[..., : self.n_theta]

    def _by_predictor(self, values: Array) -> Array:
        return values.reshape(*values.shape[:-1], self._predictors, self.smooth.width)

    # Priors.

    @property
    def priors(self) -> dict[str, Prior]:
        return {f"sd[{self.name}]": self.prior}

    @property
    def theta_priors(self) -> list[Positive | None]:
        return [] if isinstance(self.prior, Fixed) else [self.prior] * self._predictors

    def log_prior(self, theta: Array) -> Array:
        return super().log_prior(theta) if isinstance(self.prior, Fixed) else self.prior.log_density(theta).sum(axis=-1)

    def prior_gradient(self, theta: Array) -> Array:
        return theta if isinstance(self.prior, Fixed) else self.prior.gradient(theta)

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        theta = self.read(posterior)[1]
        return self.log_prior(theta) - theta.sum(axis=-1)

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        z = rng.standard_normal((count, self.n_coefficients))
        return z, z[:, :0] if isinstance(self.prior, Fixed) else np.log(self.prior.random(rng, (count, self.n_theta)))

    # Names.

    def _named(self, prefix: str) -> str:
        """A DataTree cannot hold a slash in a name, nor PyMC a double colon."""
        tidied = self.name.replace("/", "_").replace("::", "_")
        return f"{prefix}_{tidied}" if tidied == self.name else f"{prefix}_{tidied}_{self.position}"

    @property
    def standard_normal(self) -> str:
        return self._named("z")

    @property
    def _dims(self) -> tuple[str, ...]:
        return self._named("basis"), *self.regression.axis.dims

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {self._named("basis"): list(range(self.smooth.width))}

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        axis, effects = self.regression.axis, self._by_predictor(coefficients) * self.prior_sds(theta)
        variables: Variables = (
            {self._named("sd"): (axis.dims, axis.shown(self._sds(theta), -1))} if self.n_theta else {}
        )
        return variables | {self._named("b"): (self._dims, axis.shown(effects, -2))}

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        shown = self.regression.axis.shown
        values = {self._named("sd"): shown(theta, -1)} if self.n_theta else {}
        return values | {self.standard_normal: shown(self._by_predictor(coefficients), -2)}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        return {self.standard_normal: (self._dims, self.unconstrained(coefficients, theta)[self.standard_normal])}

    def pymc(self, block: Block) -> Any:
        import pymc as pm

        axis, prior = self.regression.axis, self.prior
        sd = prior.value if isinstance(prior, Fixed) else prior.pymc(self._named("sd"), dims=axis.dims or None)
        sds = pm.math.switch(self._wiggles[:, None] if axis.dims else self._wiggles, sd, np.float64(WIDTH * self.unit))
        effects = pm.Deterministic(
            self._named("b"), sds * pm.Normal(self.standard_normal, dims=self._dims), dims=self._dims
        )
        return pm.math.dot(
            pm.Data(self._named("X"), block.groups[self._place].values, dims=("row", self._dims[0])), effects
        )

    def read_effects(self, posterior: xr.Dataset) -> Array:
        """Shaped (chain, draw, predictors, columns)."""
        return self.regression.axis.read(posterior[self._named("b")].sortby(self._dims[0]), self._dims[0])

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        theta = np.log(self.read_summarised(posterior))
        return (self.read_effects(posterior) / self.prior_sds(theta)).reshape(*theta.shape[:2], -1), theta

    def effects(self, posterior: xr.Dataset) -> SmoothEffects:
        known = np.moveaxis(np.concatenate(self.read_effects(posterior)), 1, 0)
        return SmoothEffects(self._place, known, self.formula, len(self.regression.linear_predictors))

    # The rows of a summary.

    @property
    def index(self) -> pd.Index:
        return self.regression.axis.crossed(pd.Index(list(self.priors)[: self.n_theta], name="term", dtype="str"))

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        return self._sds(theta)[..., : self.n_theta]

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        if not self.n_theta:
            return self.read_effects(posterior)[:, :, 0, :0]
        return self.regression.axis.read(posterior[self._named("sd")])

    def watched(self, coefficients: Array, theta: Array) -> Array:
        effects = (self._by_predictor(coefficients) * self.prior_sds(theta))[..., :WATCHED_COLUMNS]
        return np.concatenate([self.summarised(coefficients, theta), effects.reshape(*theta.shape[:-1], -1)], axis=-1)
