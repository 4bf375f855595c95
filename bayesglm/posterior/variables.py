"""The named variables of a model, shared by the PyMC model and the ArviZ posterior."""

from typing import Any

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..design.build import Regression
from ..terms.in_force import Priors
from .group_variables import Variables, free_group_values, group_coordinates, reported_group_values
from .specification import Specification


def free_coefficients(priors: Priors) -> dict[str, tuple[str, Array]]:
    """The free variables that hold the coordinates x, one for each kind of prior: its dim and its columns."""
    kinds = np.array([type(prior).__name__.lower() for prior in priors.coefficients])
    if len(set(kinds)) == 1:
        return {"scaled_beta": ("term", np.arange(len(kinds)))}
    return {f"scaled_beta_{kind}": (f"{kind}_term", np.flatnonzero(kinds == kind)) for kind in dict.fromkeys(kinds)}


def coordinates(spec: Specification) -> dict[str, list[Any]]:
    terms, categories = spec.regression.terms, spec.regression.categories
    coords = {dim: [terms[j] for j in columns] for dim, columns in free_coefficients(spec.priors).values()}
    for group in spec.regression.groups:
        coords |= group_coordinates(group)
    return {"term": terms} | coords | ({"category": categories} if categories else {})


def by_term(regression: Regression, dim: str, values: Array) -> tuple[tuple[str, ...], Array]:
    """Dims and values as users see them, from values shaped (..., predictors, columns)."""
    if regression.categories is None:
        return (dim,), values[..., 0, :]
    return (dim, "category"), np.swapaxes(values, -1, -2)


def free_coefficient_values(spec: Specification, points: Array) -> Variables:
    x = points[..., : spec.density.size].reshape(*points.shape[:-1], spec.priors.predictors, -1)
    free = free_coefficients(spec.priors)
    return {name: by_term(spec.regression, dim, x[..., columns]) for name, (dim, columns) in free.items()}


def common_values(spec: Specification, points: Array) -> Variables:
    """beta, and sigma or shape."""
    values = {"beta": by_term(spec.regression, "term", spec.density.beta(points))}
    if spec.density.aux_prior is not None:
        values[str(spec.regression.family.aux_name)] = (), spec.density.aux(points)
    return values


def all_values(spec: Specification, points: Array) -> Variables:
    """The variables that users read, and then the PyMC model's other free ones."""
    covariances, tail = spec.description.covariances, points[..., spec.density.size :]
    reported = common_values(spec, points) | reported_group_values(covariances, tail)
    return reported | free_coefficient_values(spec, points) | free_group_values(covariances, tail)


def point_size(spec: Specification) -> int:
    last = spec.description.covariances[-1:]
    return spec.density.size + last[0].partials.stop + last[0].effects.stop if last else spec.density.dim


def read_draws(regression: Regression, known_aux: float | None, posterior: xr.Dataset) -> tuple[Array, Array]:
    """beta (chain, draw, predictors, columns) and aux (chain, draw), as the posterior now stands."""
    beta = posterior["beta"].sel(term=regression.terms)
    beta = beta.expand_dims("category") if regression.categories is None else beta.sel(category=regression.categories)
    values = beta.transpose("chain", "draw", "category", "term").to_numpy()
    if regression.family.aux_name is None or known_aux:
        return values, np.full(values.shape[:2], known_aux or 1.0)
    return values, posterior[regression.family.aux_name].transpose("chain", "draw").to_numpy()
