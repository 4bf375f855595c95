"""What the terms share whose effects are a `Process`: series, Gaussian processes and tensor products.

Under softmax every class has its own copy of the process, with the same hyperparameters, so that no class is special
(`classes.py`). The effects are then in order column by column, with all the linear predictors' together.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.axis import Axis
from ..design.regression import Regression
from ..priors import LKJ, Fixed
from .base import Penalised, Variables, variable_name
from .classes import Sources, difference_root
from .covariance import Covariance
from .exchangeable import Exchangeable
from .hyperparameters import Hyperparameter, WithHyperparameters
from .kronecker import Kronecker
from .normal import NormalPrior
from .process import OfProcess, Process

WATCHED_EFFECTS = 16  # evenly spaced, which stand for the rest


@dataclass(frozen=True)
class Latent(WithHyperparameters, Penalised):
    regression: Regression
    position: int  # among the regression's series, or its smooths
    given: tuple[Any, ...]  # the priors of its hyperparameters
    unit: float  # a natural size for an sd

    @property
    @abstractmethod
    def process(self) -> Process: ...

    @abstractmethod
    def pymc_predictor(self, block: Block, effects: Any) -> Any:
        """From effects that are shaped as users read them."""

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__ if name not in ("regression", "kind")}

    @classmethod
    def restored(cls, regression: Regression, saved: Mapping[str, Any]) -> Self:
        return cls(regression, **saved)

    @property
    def axis(self) -> Axis:
        return self.regression.axis

    @property
    def n_coefficients(self) -> int:
        return self.process.size * self.axis.size

    @property
    def units(self) -> int:
        return self.process.size

    @cached_property
    def normal(self) -> NormalPrior:
        one = OfProcess(self.process, self.values)
        if self.axis.size == 1:
            return one
        classes = Exchangeable(1, Covariance((Fixed(1),), LKJ(1), ()), Sources(self.regression, symmetric=True))
        return Kronecker(classes, one, (self.process.size, self.axis.size), 0)

    def by_predictor(self, values: Array) -> Array:
        """Shaped (..., predictors, columns)."""
        return values.reshape(*values.shape[:-1], self.process.size, self.axis.size).mT

    # Names.

    def named(self, prefix: str) -> str:
        return variable_name(prefix, self.name, self.position)

    def sd(self, prior: Any, role: str = "sd") -> Hyperparameter:
        return Hyperparameter(f"{role}[{self.name}]", self.named(role), prior, np.log(self.unit) - 1, is_sd=True)

    @property
    def standard_normal(self) -> str:
        return self.named("z")

    @property
    def _dims(self) -> tuple[str, ...]:
        return self.named("basis"), *self.axis.dims

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {self._dims[0]: list(range(self.process.size))}

    def _shown(self, values: Array) -> Array:
        return self.axis.shown(self.by_predictor(values), -2)

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        effects = self._shown(self.normal.coefficients(theta, coefficients))
        return super().reported(coefficients, theta) | {self.named("b"): (self._dims, effects)}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        return super().free(coefficients, theta) | {self.standard_normal: (self._dims, self._shown(coefficients))}

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        return super().unconstrained(coefficients, theta) | {self.standard_normal: self._shown(coefficients)}

    def pymc(self, block: Block) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        values, z = self.pymc_values(), pm.Normal(self.standard_normal, dims=self._dims)
        effects = self.process.coefficients(pt, z.T, *values).T
        if self.axis.dims:
            effects = pt.dot(effects, difference_root(self.axis.size).T)
        return self.pymc_predictor(block, pm.Deterministic(self.named("b"), effects, dims=self._dims))

    def read_effects(self, posterior: xr.Dataset) -> Array:
        """Shaped (chain, draw, predictors, columns)."""
        effects, dim = posterior[self.named("b")], self._dims[0]
        return self.axis.read(effects if effects.get_index(dim).is_monotonic_increasing else effects.sortby(dim), dim)

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        effects, theta = self.read_effects(posterior).mT, self.read_theta(posterior)
        return self.normal.standardised(theta, effects.reshape(*theta.shape[:2], -1)), theta

    def watched(self, coefficients: Array, theta: Array) -> Array:
        effects = self.normal.coefficients(theta, coefficients)[..., :: 1 + self.n_coefficients // WATCHED_EFFECTS]
        return np.concatenate([self.summarised(coefficients, theta), effects], axis=-1)
