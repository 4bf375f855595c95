"""Correlated errors. They have no effects: their part of θ sets the precision of the rows' own residuals.

That precision has the form of any other, Σ cₖ Rₖ over sigma², with fixed sparse Rₖ that link the rows of one series.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.axis import Axis
from ..design.occasions import Occasions, Schedule
from ..design.regression import Regression
from ..design.spacing import Spacing
from ..linalg.entries import Penalties
from .autoregression import Autoregression, carried, is_odd, rho
from .base import Term
from .hyperparameters import Hyperparameter, WithHyperparameters
from .normal import Weights
from .process import OfProcess


class RowPrecision(NamedTuple):
    """That of some rows' errors where sigma is 1, as a `NormalPrior` gives it."""

    penalties: Penalties
    weights: Callable[[Array], Weights]


class Errors(Term):
    regression: Regression

    @property
    def schedule(self) -> Schedule:
        assert self.regression.schedule is not None
        return self.regression.schedule

    @property
    @abstractmethod
    def start(self) -> Array: ...

    @abstractmethod
    def precision(self, occasions: Occasions) -> RowPrecision: ...

    @abstractmethod
    def covariance(self, theta: Array, first: Array, second: Array) -> Array:
        """Between some times of one series, where sigma is 1. A last axis is added, for the draws of θ."""

    @abstractmethod
    def pymc_given_earlier(self, values: Any, residuals: Any, occasions: Occasions) -> tuple[Any, Any]:
        """Each error's mean and sd given those before it in its series, where sigma is 1. `values` are from `pymc`."""

    def typical_sd(self, posterior: xr.Dataset) -> Array | float:
        """Over the training rows, where sigma is 1."""
        return 1.0


@dataclass(frozen=True)
class SerialErrors(WithHyperparameters, Errors):
    regression: Regression
    prior: Any
    step: float  # the gap for which the prior is stated

    def saved(self) -> dict[str, Any]:
        return {"prior": self.prior, "step": self.step}

    @cached_property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        return (rho("rho", "rho", self.prior, self.step),)

    @property
    def axis(self) -> Axis:
        return self.regression.axis

    def _process(self, occasions: Occasions) -> Autoregression:
        return Autoregression(Spacing.of(*occasions.of_rows(occasions.order)), self.step)

    def _sd_and_correlation(self, theta: Array) -> list[Array]:
        return [np.ones((*theta.shape[:-1], 1)), *self.values(theta)]

    def precision(self, occasions: Occasions) -> RowPrecision:
        normal, order = OfProcess(self._process(occasions), self._sd_and_correlation), occasions.order
        in_order = normal.penalties
        return RowPrecision(in_order._replace(left=order[in_order.left], right=order[in_order.right]), normal.weights)

    def covariance(self, theta: Array, first: Array, second: Array) -> Array:
        steps, odd = np.abs(second - first)[..., None] / self.step, is_odd(first, second)[..., None]
        return carried(np, self.values(theta)[0][:, 0], steps, odd)[0]

    def pymc(self, block: Block) -> Any:
        return self.pymc_values()[0]

    def pymc_given_earlier(self, values: Any, residuals: Any, occasions: Occasions) -> tuple[Any, Any]:
        import pytensor.tensor as pt

        order, (phi, spread) = occasions.order, self._process(occasions).given_the_last(pt, values)
        back = np.argsort(order)
        return phi[back] * residuals[np.roll(order, 1)[back]], spread[back]
