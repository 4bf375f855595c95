"""The few numbers that set a process: an sd, a correlation, a length or a share. Each is one element of θ, or known."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..design.axis import Axis
from ..errors import InputError
from ..families import Parameter
from ..priors import Fixed, Prior
from ..priors.distributions import Bounded, Positive
from .base import Term, Variables, no_values
from .normal import MOST_LOG

MOST_LOGIT = 30.0  # Beyond it a correlation or a share would round to its limit.
ALL_BUT_ZERO = 1e-150  # It keeps draws in their order, and so keeps their diagnostics, where a high power underflows.


@dataclass(frozen=True)
class Hyperparameter:
    """Its element of θ is its log, or its logit between the limits of its prior."""

    label: str  # in a summary
    variable: str  # in `idata`
    prior: Positive | Fixed
    guess: float = 0.0  # of θ
    is_sd: bool = False
    step: float = 1.0  # A correlation's prior is for times this far apart. Users read it for times that are 1 apart.

    @cached_property
    def form(self) -> Parameter:
        return Parameter(self.variable, limits=self.prior.limits if isinstance(self.prior, Bounded) else (0, np.inf))

    @property
    def free_variable(self) -> str:
        return self.variable if self.step == 1 else f"step_{self.variable}"

    def value(self, theta: Array) -> Array:
        most = MOST_LOGIT if self.form.has_limits else MOST_LOG
        return self.form.value(np.exp(np.minimum(np.maximum(theta, -most), most)))

    def shown(self, value: Any, xp: Any = np) -> Any:
        return value if self.step == 1 else xp.sign(value) * xp.abs(value) ** (1 / self.step) + ALL_BUT_ZERO * value

    @property
    def rows(self) -> dict[str, str]:
        """Those of a summary, with their variables. Over a gap of 1 a correlation may be all but 0 or 1."""
        typical = {} if self.step == 1 else {f"{self.label}**{self.step:.4g}": self.free_variable}
        return {self.label: self.variable} | typical

    def pymc(self) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        if isinstance(self.prior, Fixed):
            return pt.constant(np.float64(self.prior.value))
        value = self.prior.pymc(self.free_variable)
        if self.step != 1:
            pm.Deterministic(self.variable, self.shown(value, pt))
        return value


def bounded_prior(prior: Any, name: str, least: float) -> Bounded | Fixed:
    """The user's prior for a correlation or a share, which lies between `least` and 1."""
    if isinstance(prior, Bounded) and least <= prior.limits[0] and prior.limits[1] <= 1:
        return prior
    if isinstance(prior, Fixed) and least < prior.value < 1:
        return prior
    raise InputError(
        f"Here {name} lies between {least:g} and 1, so its prior cannot be {prior!r}. Give a Beta, a Uniform within "
        "that range, or a Fixed value inside it."
    )


class WithHyperparameters(Term):
    """A term whose part of θ is these, in order. As it stands it has no coefficients."""

    @property
    @abstractmethod
    def hyperparameters(self) -> tuple[Hyperparameter, ...]: ...

    @property
    @abstractmethod
    def axis(self) -> Axis: ...

    @cached_property
    def _unknown(self) -> list[tuple[Hyperparameter, Positive]]:
        return [(own, own.prior) for own in self.hyperparameters if isinstance(own.prior, Positive)]

    @property
    def n_theta(self) -> int:
        return len(self._unknown)

    @property
    def start(self) -> Array:
        return np.array([own.guess for own, _ in self._unknown])

    @property
    def is_log_sd(self) -> Array:
        return np.array([own.is_sd for own, _ in self._unknown], bool)

    def values(self, theta: Array) -> list[Array]:
        """Of all of them, each with a last axis of length one."""
        unknown = iter([own.value(theta[..., j : j + 1]) for j, (own, _) in enumerate(self._unknown)])
        shape = (*theta.shape[:-1], 1)
        return [
            np.full(shape, float(own.prior.value)) if isinstance(own.prior, Fixed) else next(unknown)
            for own in self.hyperparameters
        ]

    # Priors.

    @property
    def priors(self) -> dict[str, Prior]:
        return {own.label: own.prior for own in self.hyperparameters}

    @property
    def prior_notes(self) -> dict[str, str]:
        return {own.label: f"default; between times {own.step:.4g} apart" for own, _ in self._unknown if own.step != 1}

    @property
    def theta_priors(self) -> list[Positive | None]:
        return [prior for _, prior in self._unknown]

    def log_prior(self, theta: Array) -> Array:
        each = (prior.log_density(theta[..., j]) for j, (_, prior) in enumerate(self._unknown))
        return sum(each, np.zeros(theta.shape[:-1]))

    def prior_gradient(self, theta: Array) -> Array:
        each = (prior.gradient(theta[..., j : j + 1]) for j, (_, prior) in enumerate(self._unknown))
        return np.concatenate([no_values(theta), *each], axis=-1)

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        theta = self.read_theta(posterior)
        slopes = (own.form.slope(np.exp(theta[..., j])) for j, (own, _) in enumerate(self._unknown))
        return self.log_prior(theta) - sum(map(np.log, slopes))

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        theta = np.log([prior.random(rng, count) for _, prior in self._unknown]).reshape(-1, count).T
        return rng.standard_normal((count, self.n_coefficients)), theta

    # Names.

    @property
    def labels(self) -> list[str]:
        return [own.label for own, _ in self._unknown]

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        return {own.variable: ((), own.shown(own.value(theta[..., j]))) for j, (own, _) in enumerate(self._unknown)}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        return {own.free_variable: ((), own.value(theta[..., j])) for j, (own, _) in enumerate(self._unknown)}

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        return {own.free_variable: theta[..., j] for j, (own, _) in enumerate(self._unknown)}

    def pymc_values(self) -> list[Any]:
        return [own.pymc() for own in self.hyperparameters]

    def read_theta(self, posterior: xr.Dataset) -> Array:
        draws = _draws_of(posterior, [own.free_variable for own, _ in self._unknown])
        each = (own.form.positive(draws[..., j : j + 1]) for j, (own, _) in enumerate(self._unknown))
        return np.log(np.concatenate([no_values(draws), *each], axis=-1))

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        theta = self.read_theta(posterior)
        return no_values(theta), theta

    # The rows of a summary.

    @property
    def _rows(self) -> dict[str, str]:
        return {label: variable for own, _ in self._unknown for label, variable in own.rows.items()}

    @property
    def index(self) -> pd.Index:
        return self.axis.padded(pd.Index(list(self._rows), name="term", dtype="str"))

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        columns = [no_values(theta)]
        for j, (own, _) in enumerate(self._unknown):
            value = own.value(theta[..., j : j + 1])
            columns += [own.shown(value), value][: len(own.rows)]
        return np.concatenate(columns, axis=-1)

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return _draws_of(posterior, list(self._rows.values()))


def _draws_of(posterior: xr.Dataset, names: list[str]) -> Array:
    none = np.zeros((posterior.sizes["chain"], posterior.sizes["draw"], 0))
    return np.dstack([none, *(posterior[name].transpose("chain", "draw").to_numpy() for name in names)])
