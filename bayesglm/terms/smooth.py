"""A smooth, such as `s(x)`: a line under the wide prior of any slope, and wiggles that share one unknown sd.

Every row has all its columns, whose coefficients are independent. Under softmax each linear predictor has its own
curve, and each of their sources has its own sd (`classes.py`).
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
from ..linalg.sparse_columns import LevelColumns
from ..priors import LKJ, Exponential, Fixed, Prior
from ..priors.distributions import Positive
from .base import Scales, Variables, variable_name
from .classes import Sources
from .covariance import Covariance
from .default_priors import WIDTH
from .exchangeable import Exchangeable
from .normal import NormalPrior
from .of_smooth import OfSmooth
from .penalty import Part, Penalty
from .requested import Request, hyperpriors, sd_prior

WATCHED_COLUMNS = 4  # the smoothest of each curve, which hold most of its shape


@dataclass(frozen=True)
class SmoothTerm(OfSmooth):
    kind = "smooth"

    regression: Regression
    position: int  # among the regression's smooths
    prior: Positive | Fixed
    unit: float  # a natural size for the sd
    symmetric: bool  # whether the classes of a softmax are treated alike

    @classmethod
    def in_force(cls, regression: Regression, request: Request, scales: Scales) -> list[Self]:
        terms = []
        for position, smooth in enumerate(regression.smooths):
            if smooth.call.kind == "s":
                unit = 1.0 if smooth.call.parameter else scales.link_scale
                (prior,) = map(sd_prior, hyperpriors(request, regression, smooth.call.name, ("sd",)))
                terms.append(cls(regression, position, prior or Exponential(1 / unit), unit, symmetric=prior is None))
        return terms

    def saved(self) -> dict[str, Any]:
        return {"position": self.position, "prior": self.prior, "unit": self.unit, "symmetric": self.symmetric}

    @classmethod
    def restored(cls, regression: Regression, saved: Mapping[str, Any]) -> Self:
        return cls(regression, **saved)

    @cached_property
    def _predictors(self) -> int:
        return self.regression.axis.size

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self.regression, self.symmetric)

    @cached_property
    def n_coefficients(self) -> int:
        return self._predictors * self.smooth.width

    @property
    def units(self) -> int:
        return self.smooth.width

    @cached_property
    def n_theta(self) -> int:
        return 0 if isinstance(self.prior, Fixed) else self._sources.axis.size

    def columns(self, block: Block) -> LevelColumns:
        rows, predictors = (
            block.groups[self._place],
            np.repeat(self.formula + np.arange(self._predictors), self.smooth.width),
        )
        return LevelColumns(rows.codes, np.tile(rows.values, self._predictors), predictors, 1)

    # The algebra.

    @property
    def start(self) -> Array:
        return np.full(self.n_theta, np.log(self.unit) - 1)

    @property
    def is_log_sd(self) -> Array:
        return np.ones(self.n_theta, bool)

    @cached_property
    def _wiggles(self) -> Array:
        return np.arange(self.smooth.width) >= self.smooth.basis.n_plane

    def _columns_under(self, sd_prior: Positive | Fixed, count: int) -> Exchangeable:
        """So many columns share an sd, as the levels of a group do."""
        return Exchangeable(count, Covariance((sd_prior,), LKJ(1), ()), self._sources)

    @cached_property
    def _of_plane(self) -> Exchangeable:
        return self._columns_under(Fixed(WIDTH * self.unit), self.smooth.basis.n_plane)

    @cached_property
    def _of_wiggles(self) -> Exchangeable:
        return self._columns_under(self.prior, int(self._wiggles.sum()))

    @cached_property
    def normal(self) -> NormalPrior:
        by_column = self.by_predictor(np.arange(self.n_coefficients)).T
        plane = Part(self._of_plane.simplest(), by_column[~self._wiggles].ravel(), slice(0))
        wiggles = Part(self._of_wiggles.simplest(), by_column[self._wiggles].ravel(), slice(self.n_theta))
        return Penalty(tuple(part for part in (plane, wiggles) if len(part.places)), self.n_coefficients, self.n_theta)

    def _sds(self, theta: Array) -> Array:
        """Of each linear predictor's wiggles."""
        root = self._of_wiggles.root(theta)
        return np.linalg.norm(root, axis=-1) if self._sources.by_class else root.diagonal(axis1=-2, axis2=-1)

    def _effects(self, coefficients: Array, theta: Array) -> Array:
        """Shaped (..., predictors, columns)."""
        return self.by_predictor(self.normal.coefficients(theta, coefficients))

    def by_predictor(self, values: Array) -> Array:
        return values.reshape(*values.shape[:-1], self._predictors, self.smooth.width)

    # Priors.

    @property
    def priors(self) -> dict[str, Prior]:
        return {f"sd[{self.name}]": self.prior}

    @property
    def theta_priors(self) -> list[Positive | None]:
        return [] if isinstance(self.prior, Fixed) else [self.prior] * self.n_theta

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
        return variable_name(prefix, self.name, self.position)

    @property
    def standard_normal(self) -> str:
        return self._named("z")

    @property
    def _dims(self) -> tuple[str, ...]:
        return self._named("basis"), *self.regression.axis.dims

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {self._named("basis"): list(range(self.smooth.width))} | self._sources.axis.coords

    @property
    def labels(self) -> list[str]:
        return list(self.priors) * self.n_theta

    @property
    def _free_sd(self) -> str:
        """The name of the sources' sds, which are the reported ones unless each class is a source."""
        return self._named("class_sd" if self._sources.by_class else "sd")

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        axis = self.regression.axis
        sds: Variables = {self._named("sd"): (axis.dims, axis.shown(self._sds(theta), -1))} if self.n_theta else {}
        return sds | {self._named("b"): (self._dims, axis.shown(self._effects(coefficients, theta), -2))}

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        values = {self._free_sd: self._sources.axis.shown(theta, -1)} if self.n_theta else {}
        return values | {self.standard_normal: self.regression.axis.shown(self.by_predictor(coefficients), -2)}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        values = self.unconstrained(coefficients, theta)
        variables: Variables = {self.standard_normal: (self._dims, values[self.standard_normal])}
        if self._sources.by_class:
            variables[self._free_sd] = self._sources.axis.dims, np.exp(values[self._free_sd])
        return variables

    def pymc(self, block: Block) -> Any:
        import pymc as pm

        sources, prior, z = self._sources, self.prior, pm.Normal(self.standard_normal, dims=self._dims)
        sd = prior.value if isinstance(prior, Fixed) else prior.pymc(self._free_sd, dims=sources.axis.dims or None)
        if sources.by_class:
            root = sources.pymc_root([own.reshape((1, 1)) for own in sources.pymc_each(sd)])
            pm.Deterministic(self._named("sd"), pm.math.sqrt((root**2).sum(axis=1)), dims=self.regression.axis.dims)
            wiggles, plane = pm.math.dot(z, root.T), pm.math.dot(z, self._of_plane.root(np.zeros(0)).T)
        else:
            wiggles, plane = sd * z, np.float64(WIDTH * self.unit) * z
        is_wiggle = self._wiggles[:, None] if sources.axis.dims else self._wiggles
        effects = pm.Deterministic(self._named("b"), pm.math.switch(is_wiggle, wiggles, plane), dims=self._dims)
        X = pm.Data(self._named("X"), block.groups[self._place].values, dims=("row", self._dims[0]))
        return pm.math.dot(X, effects)

    def read_effects(self, posterior: xr.Dataset) -> Array:
        """Shaped (chain, draw, predictors, columns)."""
        return self.regression.axis.read(posterior[self._named("b")].sortby(self._dims[0]), self._dims[0])

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        effects = self.read_effects(posterior)
        theta = np.log(self._sources.axis.read(posterior[self._free_sd])) if self.n_theta else effects[:, :, 0, :0]
        return self.normal.standardised(theta, effects.reshape(*theta.shape[:2], -1)), theta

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
        effects = self._effects(coefficients, theta)[..., :WATCHED_COLUMNS]
        return np.concatenate([self.summarised(coefficients, theta), effects.reshape(*theta.shape[:-1], -1)], axis=-1)
