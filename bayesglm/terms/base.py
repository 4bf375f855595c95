"""What every term provides.

A term owns some `coefficients` and some elements of `theta`, both as the PyMC model has them on its unconstrained
scale. Its methods take just its own, along the last axis of arrays whose other axes may have any shape.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.regression import Regression
from ..linalg.qr import Factored
from ..linalg.sparse_columns import TermColumns
from ..priors import Prior
from ..priors.distributions import Positive
from .effects import Effects
from .normal import NormalPrior
from .requested import Request

type Variables = dict[str, tuple[tuple[str, ...], Array]]  # each with its dims after chain and draw


@dataclass(frozen=True)
class Scales:
    """What the data say of the sizes of things. Default priors are made from it, so that they have no units."""

    basis: Factored
    intercept: Array  # of the intercept-only fit, for each linear predictor
    link_scale: float  # a natural unit for the linear predictor
    mean: float  # of the working response, as is the next
    sd: float
    precision: float  # the mean of the rows'
    censored: float  # the share of the rows that are only known to lie beyond some bound
    information: Callable[[], float]  # of all the rows under the intercept-only fit, in the first linear predictor


class Term(ABC):
    @property
    def n_coefficients(self) -> int:
        return 0

    @property
    def n_theta(self) -> int:
        return 0

    # Priors.

    @property
    @abstractmethod
    def priors(self) -> dict[str, Prior]:
        """The priors in force, by label."""

    @property
    def prior_notes(self) -> dict[str, str]:
        """What a reader must know to understand some of those priors."""
        return {}

    @property
    def theta_priors(self) -> list[Positive | None]:
        """For each element of its part of θ, the prior of the parameter whose log it is; None if it is no log."""
        return []

    def log_prior(self, theta: Array) -> Array:
        """The log density of its part of θ, with the Jacobian and up to a constant."""
        return np.zeros(theta.shape[:-1])

    def prior_gradient(self, theta: Array) -> Array:
        return np.zeros(theta.shape)

    @abstractmethod
    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        """The log density of its `priors` at each draw, on the scale on which the user stated them."""

    @abstractmethod
    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Draws of its coefficients and θ from their priors."""

    # Names.

    @property
    def coords(self) -> dict[str, list[Any]]:
        """The labels of its variables' dims."""
        return {}

    @property
    def labels(self) -> list[str]:
        """For messages, a name for each element of its part of θ; or for each common coefficient."""
        return list(self.index.get_level_values(0))

    @abstractmethod
    def reported(self, coefficients: Array, theta: Array) -> Variables:
        """The variables that users read."""

    @abstractmethod
    def free(self, coefficients: Array, theta: Array) -> Variables:
        """The PyMC model's free variables."""

    @abstractmethod
    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        """The same variables before PyMC's transforms. This only rearranges the values."""

    @abstractmethod
    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        """The inverse of `reported`, for the draws as they now stand."""

    @abstractmethod
    def pymc(self, block: Block) -> Any:
        """Add its variables to the open PyMC model, and return its contribution to its parameter."""

    # The rows of a summary.

    @property
    @abstractmethod
    def index(self) -> pd.Index: ...

    @abstractmethod
    def summarised(self, coefficients: Array, theta: Array) -> Array: ...

    @abstractmethod
    def read_summarised(self, posterior: xr.Dataset) -> Array: ...

    def watched(self, coefficients: Array, theta: Array) -> Array:
        """The quantities whose R-hat and effective sample size must be healthy."""
        return self.summarised(coefficients, theta)

    @abstractmethod
    def saved(self) -> dict[str, Any]:
        """What a file must hold to restore it: arrays, priors, and whatever JSON can hold."""


class Learnt(Term):
    """A term whose part of θ sets the normal prior of some coefficients. That prior is its algebra (`normal.py`)."""

    @property
    @abstractmethod
    def normal(self) -> NormalPrior: ...

    @property
    @abstractmethod
    def units(self) -> int:
        """How many coefficients each of its sds is learnt from."""

    @property
    @abstractmethod
    def start(self) -> Array:
        """A value of θ from which to search."""

    @property
    @abstractmethod
    def is_log_sd(self) -> Array:
        """Which elements of θ are the logs of standard deviations."""


class Penalised(Learnt):
    """One with columns of its own, whose coefficients are called effects. Its `coefficients` are their z.

    A linear constraint on the effects is absorbed into the columns and the precision, as a smooth's centring is.
    """

    kind: ClassVar[str]

    @classmethod
    @abstractmethod
    def in_force(cls, regression: Regression, request: Request, scales: Scales) -> list[Self]:
        """The model's terms of this kind, with the user's priors or else the defaults."""

    @classmethod
    @abstractmethod
    def restored(cls, regression: Regression, saved: Mapping[str, Any]) -> Self: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def formula(self) -> int:
        """The position of the formula that has it."""
        return 0

    @property
    def has_orthogonal_columns(self) -> bool:
        """Over the training rows."""
        return False

    @abstractmethod
    def columns(self, block: Block) -> TermColumns: ...

    @property
    @abstractmethod
    def standard_normal(self) -> str:
        """The name of z in the PyMC model."""

    @abstractmethod
    def effects(self, posterior: xr.Dataset) -> Effects: ...

    def cautions(self, basis: Factored, noise: str | None) -> Iterator[str]:
        """Sentences about what the data cannot tell. `noise` names the family's unknown sigma or shape."""
        return iter(())


def no_values(like: Array) -> Array:
    """An empty last axis, for a term that has no coefficients or no θ."""
    return like[..., :0]


def variable_name(prefix: str, name: str, position: int) -> str:
    """For a smooth or a series. A DataTree cannot hold a slash in a name, nor PyMC a double colon."""
    tidied = name.replace("/", "_").replace("::", "_")
    return f"{prefix}_{tidied}" if tidied == name else f"{prefix}_{tidied}_{position}"
