"""Draws from the prior."""

import numpy as np
import xarray as xr

from ..arrays import Array
from ..errors import InputError, check_count
from ..posterior.specification import Specification
from ..posterior.variables import coordinates, free_values, reported_values
from ..priors import Flat
from ..samplers.sample import draws_dataset


def prior_draws(spec: Specification, count: int, rng: np.random.Generator) -> xr.Dataset:
    """One chain. Under a bounded link, only coefficients that keep every mean in range have any prior mass."""
    check_count("draws", count, 1)
    if spec.priors.flat.any() or isinstance(spec.priors.aux, Flat):
        raise InputError("Flat() is not a distribution, so it cannot be drawn from. Give proper priors.")
    points = np.zeros((0, spec.density.dim))
    for _ in range(100):
        new = _unrestricted(spec, max(count, 1000), rng)
        points = np.vstack([points, new[np.isfinite(spec.density.log_density(new))] if spec.density.bounded else new])
        if len(points) >= count:
            points = points[None, :count]
            return draws_dataset(reported_values(spec, points) | free_values(spec, points), coordinates(spec))
    raise InputError(
        f"Under 1% of the prior keeps every mean in the range of {spec.recipe.family}, which is too little to draw "
        "from. Use narrower priors, or a link that covers the range."
    )


def _unrestricted(spec: Specification, count: int, rng: np.random.Generator) -> Array:
    df, loc, scale = spec.priors.t
    x = rng.standard_normal((count, len(df)))
    x[:, spec.priors.heavy] = rng.standard_t(df[spec.priors.heavy], (count, spec.priors.heavy.sum()))
    aux = [] if spec.density.aux_prior is None else [np.log(spec.density.aux_prior.random(rng, count))]
    return np.column_stack([loc + scale * x, *aux])
