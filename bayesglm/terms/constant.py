"""An extra parameter, such as `sigma`, that has the same value in every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.axis import Axis
from ..families import General
from ..families.parameter import Parameter
from ..families.varying import Varying
from ..priors import Fixed, Prior
from ..priors.distributions import Bounded, Positive
from .base import Term, Variables, no_values
from .normal import MOST_LOG


def parameter_values(theta: Array) -> Array:
    return np.exp(np.minimum(theta, MOST_LOG))


@dataclass(frozen=True)
class Constant(Term):
    """An unknown one. Its element of θ is the log of its positive form."""

    parameter: Parameter
    prior: Positive
    axis: Axis

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def n_theta(self) -> int:
        return 1

    @property
    def priors(self) -> dict[str, Prior]:
        return {self.name: self.prior}

    @property
    def theta_priors(self) -> list[Positive | None]:
        return [self.prior]

    def log_prior(self, theta: Array) -> Array:
        return self.prior.log_density(theta[..., 0])

    def prior_gradient(self, theta: Array) -> Array:
        return self.prior.gradient(theta)

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        theta = self.read(posterior)[1]
        return self.log_prior(theta) - np.log(self.parameter.slope(np.exp(theta[..., 0])))

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        theta = np.log(self.prior.random(rng, (count, 1)))
        return no_values(theta), theta

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        return {self.name: ((), self.summarised(coefficients, theta)[..., 0])}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        return self.reported(coefficients, theta)

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        return {self.name: theta[..., 0]}

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        theta = np.log(self.parameter.positive(self.read_summarised(posterior)))
        return no_values(theta), theta

    def pymc(self, block: Block) -> Any:
        return self.prior.pymc(self.name)

    @property
    def index(self) -> pd.Index:
        return self.axis.padded(pd.Index([self.name], name="term"))

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        return self.parameter.value(parameter_values(theta))

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return posterior[self.name].transpose("chain", "draw").to_numpy()[..., None]

    def saved(self) -> dict[str, Any]:
        return {"prior": self.prior}


@dataclass(frozen=True)
class Known:
    """One that the user has fixed. It has no unknowns, so it is no term."""

    parameter: Parameter
    prior: Fixed

    @property
    def priors(self) -> dict[str, Prior]:
        return {self.parameter.name: self.prior}

    def pymc(self, block: Block) -> float:
        return self.prior.value

    def saved(self) -> dict[str, Any]:
        return {"prior": self.prior}


def extra_parameter(parameter: Parameter, prior: Positive | Fixed, axis: Axis) -> Constant | Known:
    return Known(parameter, prior) if isinstance(prior, Fixed) else Constant(parameter, prior, axis)


def with_known_parameter(family: General, priors: Sequence[Prior | None]) -> General:
    """The family as it is under these priors for its extra parameters.

    Fixing a lone one can simplify its form, and a prior with narrower limits than its parameter's confines it to them.
    """
    narrowed = {}
    for parameter, prior in zip(family.extra_parameters, priors, strict=False):
        limits = prior.limits if isinstance(prior, Bounded) else None if prior else parameter.default_limits
        if limits and limits != parameter.limits:
            narrowed[parameter.name] = limits
    if narrowed:
        return (family if isinstance(family, Varying) else Varying(family)).within(narrowed)
    match priors:
        case [Fixed(value=value)]:
            return family.with_known(value)
    return family
