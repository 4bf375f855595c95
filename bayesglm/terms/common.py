"""The common coefficients: those that all rows share, with priors that are fixed in advance.

Users read `beta`, in the data's units. The priors are independent on `scaled` = from_beta @ beta, which has no
units: prior j is on unit[j] × scaled[j]. That is the coefficient itself, except for a centred intercept and under a
default prior. A flat vector holds the first linear predictor's coefficients, then the second's, and so on.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.regression import Regression
from ..priors import Prior
from ..priors.distributions import LocationScale
from ..priors.student import StudentPriors
from .base import Term, Variables, no_values


@dataclass(frozen=True)
class Common(Term):
    regression: Regression
    column_priors: tuple[LocationScale, ...]
    default: Array  # which of those are defaults
    unit: Array
    to_beta: Array
    from_beta: Array
    centred: bool  # whether the intercept's prior is at the means of the columns

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The number of classes that each have all the coefficients (1 except under softmax), and of columns."""
        return self.regression.axis.size, len(self.unit)

    @property
    def n_coefficients(self) -> int:
        return self.shape[0] * self.shape[1]

    def beta(self, scaled: Array) -> Array:
        """Shaped (..., predictors, columns)."""
        return (scaled.reshape(math.prod(scaled.shape[:-1]) * self.shape[0], self.shape[1]) @ self.to_beta.T).reshape(
            *scaled.shape[:-1], *self.shape
        )

    def scaled(self, beta: Array) -> Array:
        return (beta @ self.from_beta.T).reshape(*beta.shape[:-2], self.n_coefficients)

    def for_each_predictor(self, matrix: Array) -> Array:
        """The map of flat vectors that applies a matrix to each linear predictor's part."""
        return matrix if self.shape[0] == 1 else np.kron(np.eye(self.shape[0]), matrix)

    # Priors.

    @cached_property
    def prior(self) -> StudentPriors:
        """The prior of `scaled`."""
        df, loc, scale = np.empty((3, *self.shape))
        for j, prior in enumerate(self.column_priors):
            df[:, j], loc[:, j], scale[:, j] = prior.t
        return StudentPriors(df.ravel(), (loc / self.unit).ravel(), (scale / self.unit).ravel())

    @property
    def has_default_prior(self) -> Array:
        """For each element of `scaled`."""
        return np.tile(self.default, self.shape[0])

    @property
    def priors(self) -> dict[str, Prior]:
        return dict(zip(self.regression.terms, self.column_priors, strict=True))

    @property
    def prior_notes(self) -> dict[str, str]:
        found, is_intercept = {}, self.regression.is_intercept
        for j, label in enumerate(self.regression.terms):
            notes = ["default"] if self.default[j] else []
            if is_intercept[j]:
                centred = np.count_nonzero(self.from_beta[j]) > 1 if j else self.centred
                notes.append("at the means of the columns" if centred else "at zero")
            elif np.count_nonzero(self.from_beta[j]) > 1:
                notes.append("averaged over the terms that contain it")
            if notes:
                found[label] = "; ".join(notes)
        return found

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        return self.prior.log_density(self.read(posterior)[0])

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        scaled = self.prior.random(rng, count)
        return scaled, no_values(scaled)

    # Names.

    @cached_property
    def _free_variables(self) -> dict[str, tuple[str, Array]]:
        """PyMC has one variable for each kind of prior. These are their dims and columns, by name."""
        kinds = np.array([type(prior).__name__.lower() for prior in self.column_priors])
        if len(set(kinds)) == 1:
            return {"scaled_beta": ("term", np.arange(len(kinds)))}
        return {f"scaled_beta_{kind}": (f"{kind}_term", np.flatnonzero(kinds == kind)) for kind in dict.fromkeys(kinds)}

    @property
    def coords(self) -> dict[str, list[Any]]:
        labels = self.regression.terms
        by_kind = {dim: [labels[j] for j in columns] for dim, columns in self._free_variables.values()}
        return {"term": labels} | by_kind | self.regression.axis.coords

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        axis = self.regression.axis
        return {"beta": (("term", *axis.dims), axis.shown(self.beta(coefficients), -2))}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        axis, scaled = self.regression.axis, coefficients.reshape(*coefficients.shape[:-1], *self.shape)
        return {
            name: ((dim, *axis.dims), axis.shown(scaled[..., columns], -2))
            for name, (dim, columns) in self._free_variables.items()
        }

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        return {name: values for name, (_, values) in self.free(coefficients, theta).items()}

    def read_beta(self, posterior: xr.Dataset) -> Array:
        """Shaped (chain, draw, predictors, columns)."""
        return self.regression.axis.read(posterior["beta"].sel(term=self.regression.terms), "term")

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        scaled = self.scaled(self.read_beta(posterior))
        return scaled, no_values(scaled)

    def pymc(self, block: Block, multipliers: Any = None) -> Any:
        """A list, with each formula's part. Shrinkage gives each coefficient a multiplier."""
        import pymc as pm

        scaled = self._pymc_scaled() if multipliers is None else (self._pymc_scaled().T * multipliers).T
        pm.Deterministic("beta", pm.math.dot(self.to_beta, scaled), dims=("term", *self.regression.axis.dims))
        # This is X @ beta, with the constant product taken first so that large columns do not cancel.
        X = pm.Data("scaled_X", block.X @ self.to_beta, dims=("row", "term"))
        return (
            [pm.math.dot(X[:, span], scaled[span]) for span in block.spans]
            if block.splits
            else [pm.math.dot(X, scaled)]
        )

    def _pymc_scaled(self) -> Any:
        import pymc as pm

        df, loc, scale = (
            self.unconstrained(v, no_values(v)) for v in (self.prior.df, self.prior.loc, self.prior.scale)
        )
        parts = []
        for name, (dim, columns) in self._free_variables.items():
            kind = type(self.column_priors[columns[0]]).__name__
            arguments = {
                "Normal": {"mu": loc[name], "sigma": scale[name]},
                "StudentT": {"nu": df[name], "mu": loc[name], "sigma": scale[name]},
                "Cauchy": {"alpha": loc[name], "beta": scale[name]},
                "Flat": {},
            }[kind]
            parts.append(getattr(pm, kind)(name, **arguments, dims=(dim, *self.regression.axis.dims)))
        if not parts:
            return pm.math.zeros(0)
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(np.concatenate([columns for _, columns in self._free_variables.values()]))
        return pm.math.concatenate(parts)[order]

    # The rows of a summary.

    @property
    def index(self) -> pd.Index:
        return self.regression.axis.crossed(pd.Index(self.regression.terms, name="term"))

    def in_index_order(self, beta: Array) -> Array:
        """Values shaped (..., predictors, columns), laid out column by column."""
        return beta.mT.reshape(*beta.shape[:-2], self.n_coefficients)

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        return self.in_index_order(self.beta(coefficients))

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return self.in_index_order(self.read_beta(posterior))

    def labels_where(self, flags: Array) -> list[str]:
        """The columns that are flagged in any row of an array."""
        return [label for label, flag in zip(self.regression.terms, np.any(flags, axis=0), strict=True) if flag]

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SAVED}


SAVED = ("column_priors", "default", "unit", "to_beta", "from_beta", "centred")
