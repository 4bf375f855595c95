"""Draws from the prior."""

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..errors import InputError, check_count
from ..multilevel.density import JointDensity
from ..posterior.specification import Specification
from ..posterior.variables import all_values, coordinates, point_size
from ..priors import Flat
from ..samplers.sample import draws_dataset


def prior_draws(spec: Specification, count: int, rng: np.random.Generator) -> xr.Dataset:
    """One chain. Under a bounded link, only coefficients that keep every mean in range have any prior mass."""
    check_count("draws", count, 1)
    priors = [spec.priors.aux, *(sd for group in spec.priors.groups for sd in group.sds)]
    if spec.priors.flat.any() or any(isinstance(prior, Flat) for prior in priors):
        raise InputError("Flat() is not a distribution, so it cannot be drawn from. Give proper priors.")
    points, density = np.zeros((0, point_size(spec))), JointDensity(spec) if spec.regression.groups else spec.density
    for _ in range(100):
        new = _unrestricted(spec, max(count, 1000), rng)
        points = np.vstack([points, new[np.isfinite(density.log_density(new))] if density.bounded else new])
        if len(points) >= count:
            return draws_dataset(all_values(spec, points[None, :count]), coordinates(spec))
    raise InputError(
        f"Under 1% of the prior keeps every mean in the range of {spec.regression.family}, which is too little to draw "
        "from. Use narrower priors, or a link that covers the range."
    )


def _unrestricted(spec: Specification, count: int, rng: np.random.Generator) -> Array:
    df, loc, scale = spec.priors.t
    x = rng.standard_normal((count, len(df)))
    x[:, spec.priors.heavy] = rng.standard_t(df[spec.priors.heavy], (count, spec.priors.heavy.sum()))
    aux = [] if spec.density.aux_prior is None else [np.log(spec.density.aux_prior.random(rng, count))]
    known = np.column_stack([loc + scale * x, *aux, *(c.random(rng, count) for c in spec.description.covariances)])
    return np.hstack([known, rng.standard_normal((count, point_size(spec) - known.shape[1]))])
