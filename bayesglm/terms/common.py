"""The common coefficients: those that all rows share, with priors that are fixed in advance.

Users read `beta`, in the data's units. The priors are independent on `scaled` = from_beta @ beta, which has no
units. A prior of the user's is on unit[j] × scaled[j], which is the coefficient itself, or the centred intercept.
`default_priors.py` builds the other coordinates. Under a horseshoe some are spare, so that there are more than columns.
A flat vector holds the first linear predictor's coefficients, then the second's, and so on.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.formula import variables_of
from ..design.regression import Regression
from ..priors import Normal, Prior
from ..priors.distributions import LocationScale
from ..priors.student import StudentPriors
from .base import Term, Variables, no_values
from .classes import class_root


@dataclass(frozen=True)
class Common(Term):
    regression: Regression
    column_priors: tuple[LocationScale, ...]
    default: Array  # which of those are defaults
    symmetric: Array  # which of them treat the classes of a softmax alike
    unit: Array
    to_beta: Array
    from_beta: Array
    own_names: tuple[str, ...]  # of the coordinates, if some are spare. Otherwise they go by those of the columns.
    centred: bool  # whether the intercept's prior is at the means of the columns

    @property
    def names(self) -> list[str]:
        return list(self.own_names) or self.regression.terms

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The number of classes that each have all the coefficients (1 except under softmax), and of coordinates."""
        return self.regression.axis.size, len(self.names)

    @property
    def n_coefficients(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def n_reported(self) -> int:
        """The size of `beta`."""
        return self.shape[0] * len(self.column_priors)

    def by_coordinate(self, by_column: Array, spare: Any) -> Array:
        """A value for each coordinate, from those of the columns and one for the spare coordinates."""
        return np.append(by_column, np.full(self.shape[1] - len(by_column), spare, by_column.dtype))

    @cached_property
    def _class_root(self) -> Array:
        return class_root(self.regression)

    def _among_classes(self, matrix: Array, values: Array) -> Array:
        """Mix the symmetric coordinates of values shaped (..., predictors, coordinates)."""
        if self.shape[0] == 1:
            return values
        return np.where(self.by_coordinate(self.symmetric, True), matrix @ values, values)

    def beta(self, scaled: Array) -> Array:
        """Shaped (..., predictors, columns)."""
        leading = scaled.shape[:-1]
        mixed = self._among_classes(self._class_root, scaled.reshape(*leading, *self.shape))
        flat = mixed.reshape(math.prod(leading) * self.shape[0], self.shape[1]) @ self.to_beta.T
        return flat.reshape(*leading, self.shape[0], len(self.to_beta))

    def scaled(self, beta: Array) -> Array:
        """If there are spare coordinates, the shortest vector that gives these coefficients."""
        unmixed = self._among_classes(np.linalg.inv(self._class_root), beta @ self.from_beta.T)
        return unmixed.reshape(*beta.shape[:-2], self.n_coefficients)

    def for_each_predictor(self, matrix: Array) -> Array:
        """The map of flat vectors that applies a matrix to each linear predictor's part."""
        return matrix if self.shape[0] == 1 else np.kron(np.eye(self.shape[0]), matrix)

    def _mixing(self, matrix: Array) -> Array:
        size = self.n_coefficients
        return self._among_classes(matrix, np.eye(size).reshape(size, *self.shape)).reshape(size, size).T

    def from_scaled(self, from_beta: Array) -> Array:
        """The map of flat vectors that takes `scaled` to `beta`, and then applies a matrix to each predictor's."""
        unmixed = self.for_each_predictor(from_beta @ self.to_beta)
        return unmixed if self.shape[0] == 1 else unmixed @ self._mixing(self._class_root)

    def to_scaled(self, to_beta: Array) -> Array:
        """The map of flat vectors that applies a matrix to each predictor's part, and takes the result to `scaled`."""
        mixed = self.for_each_predictor(self.from_beta @ to_beta)
        return mixed if self.shape[0] == 1 else self._mixing(np.linalg.inv(self._class_root)) @ mixed

    # Priors.

    @cached_property
    def prior(self) -> StudentPriors:
        """The prior of `scaled`."""
        df, loc, scale = np.empty((3, *self.shape))
        for j, prior in enumerate(self._coordinate_priors):
            df[:, j], loc[:, j], scale[:, j] = prior.t
        unit = self.by_coordinate(self.unit, 1)
        loc = self._among_classes(np.linalg.inv(self._class_root), loc / unit)
        return StudentPriors(df.ravel(), loc.ravel(), (scale / unit).ravel())

    @property
    def _coordinate_priors(self) -> list[LocationScale]:
        return [*self.column_priors, *[Normal(0, 1)] * (self.shape[1] - len(self.column_priors))]

    @property
    def has_default_prior(self) -> Array:
        """For each element of `scaled`."""
        return np.tile(self.by_coordinate(self.default, False), self.shape[0])

    @property
    def priors(self) -> dict[str, Prior]:
        return dict(zip(self.regression.terms, self.column_priors, strict=True))

    @property
    def prior_notes(self) -> dict[str, str]:
        found, is_intercept, is_margin = {}, self.regression.is_intercept, self._is_margin
        for j, label in enumerate(self.regression.terms):
            notes = ["default"] if self.default[j] else []
            if is_intercept[j]:
                centred = np.count_nonzero(self.from_beta[j]) > 1 if j else self.centred
                notes.append("at the means of the columns" if centred else "at zero")
            elif self.default[j] and is_margin[j]:
                notes.append("averaged over the terms that contain it")
            if notes:
                found[label] = "; ".join(notes)
        return found

    @property
    def _is_margin(self) -> list[bool]:
        """For each column, whether its variables are also in a term that has more of them."""
        flags = []
        for own in self.regression.linear_predictors:
            variables = {term: set(variables_of(term)) for term in own.encoder.terms}
            interactions = [names for names in variables.values() if len(names) > 1]
            flags += [any(variables[column.term] < names for names in interactions) for column in own.columns]
        return flags

    @property
    def defaults_of_the_mean(self) -> Array:
        return self.default & (np.arange(len(self.default)) < len(self.regression.linear_predictors[0].columns))

    def widened(self, factor: float) -> "Common":
        """With the default priors of the mean's coefficients so many times as wide."""
        factors = np.where(self.defaults_of_the_mean, factor, 1.0)
        priors = [
            Normal(prior.t[1], own * prior.t[2]) if own != 1 else prior
            for prior, own in zip(self.column_priors, factors, strict=True)
        ]
        each = self.by_coordinate(factors, 1)
        to_beta, from_beta, unit = self.to_beta * each, self.from_beta / each[:, None], self.unit * factors
        return replace(self, column_priors=tuple(priors), unit=unit, to_beta=to_beta, from_beta=from_beta)

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        return self.prior.log_density(self.read(posterior)[0])

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        scaled = self.prior.random(rng, count)
        return scaled, no_values(scaled)

    # Names.

    @cached_property
    def _free_variables(self) -> dict[str, tuple[str, Array]]:
        """PyMC has one variable for each kind of prior. These are their dims and coordinates, by name."""
        kinds = np.array([type(prior).__name__.lower() for prior in self._coordinate_priors])
        if len(set(kinds)) == 1:
            dim = "scaled_term" if self.own_names else "term"
            return {"scaled_beta": (dim, np.arange(len(kinds)))}
        return {f"scaled_beta_{kind}": (f"{kind}_term", np.flatnonzero(kinds == kind)) for kind in dict.fromkeys(kinds)}

    @property
    def coords(self) -> dict[str, list[Any]]:
        names = self.names
        by_kind = {dim: [names[j] for j in columns] for dim, columns in self._free_variables.values()}
        return {"term": self.regression.terms} | by_kind | self.regression.axis.coords

    @property
    def labels(self) -> list[str]:
        return self.names * self.shape[0]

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

    def read_free(self, posterior: xr.Dataset) -> Array:
        """The inverse of `free`."""
        values = np.empty((posterior.sizes["chain"], posterior.sizes["draw"], *self.shape))
        for name, (dim, columns) in self._free_variables.items():
            values[..., columns] = self.regression.axis.read(posterior[name].sel({dim: self.coords[dim]}), dim)
        return values.reshape(*values.shape[:2], -1)

    def read_beta(self, posterior: xr.Dataset) -> Array:
        """Shaped (chain, draw, predictors, columns)."""
        beta, terms = posterior["beta"], self.regression.terms
        return self.regression.axis.read(
            beta if beta.indexes["term"].tolist() == terms else beta.sel(term=terms), "term"
        )

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        scaled = self.scaled(self.read_beta(posterior))
        return scaled, no_values(scaled)

    def pymc(self, block: Block, multipliers: Any = None) -> Any:
        """A list, with each formula's part. Shrinkage gives each coefficient a multiplier."""
        import pymc as pm

        scaled = self._pymc_scaled() if multipliers is None else (self._pymc_scaled().T * multipliers).T
        if self.shape[0] > 1:
            symmetric = self.by_coordinate(self.symmetric, True)[:, None]
            scaled = pm.math.switch(symmetric, pm.math.dot(scaled, self._class_root.T), scaled)
        pm.Deterministic("beta", pm.math.dot(self.to_beta, scaled), dims=("term", *self.regression.axis.dims))
        # This is X @ beta, with the constant product taken first so that large columns do not cancel.
        X = pm.Data("scaled_X", block.X @ self.to_beta, dims=("row", None if self.own_names else "term"))
        if not block.splits:
            return [pm.math.dot(X, scaled)]
        of_each_formula = [np.flatnonzero(self.to_beta[span].any(axis=0)) for span in block.spans]
        return [pm.math.dot(X[:, own], scaled[own]) for own in of_each_formula]

    def _pymc_scaled(self) -> Any:
        import pymc as pm

        df, loc, scale = (
            self.unconstrained(v, no_values(v)) for v in (self.prior.df, self.prior.loc, self.prior.scale)
        )
        parts = []
        for name, (dim, columns) in self._free_variables.items():
            kind = type(self._coordinate_priors[columns[0]]).__name__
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
        return beta.mT.reshape(*beta.shape[:-2], self.n_reported)

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        return self.in_index_order(self.beta(coefficients))

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return self.in_index_order(self.read_beta(posterior))

    def labels_where(self, flags: Array) -> list[str]:
        """The columns that are flagged in any row of an array."""
        return [label for label, flag in zip(self.regression.terms, np.any(flags, axis=0), strict=True) if flag]

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SAVED}


SAVED = ("column_priors", "default", "symmetric", "unit", "to_beta", "from_beta", "own_names", "centred")
