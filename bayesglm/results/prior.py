"""Draws from the prior."""

import numpy as np
import xarray as xr

from ..errors import InputError, check_count
from ..posterior.specification import Specification
from ..priors import Flat
from ..samplers.sample import draws_dataset

LEAST_BATCH, MOST_BATCHES = 1000, 100


def prior_draws(spec: Specification, count: int, rng: np.random.Generator) -> xr.Dataset:
    """One chain. Under a bounded link, only coefficients that keep every mean in range have any prior mass."""
    check_count("draws", count, 1)
    layout, density = spec.layout, spec.density
    if any(isinstance(prior, Flat) for prior in layout.priors.values()):
        raise InputError("Flat() is not a distribution, so it cannot be drawn from. Give proper priors.")
    points, batch = np.zeros((0, density.dim)), max(count, LEAST_BATCH)
    for _ in range(MOST_BATCHES):
        new = layout.random(rng, batch)
        points = np.vstack([points, new[np.isfinite(density.log_density(new))] if density.bounded else new])
        if len(points) >= count:
            return draws_dataset(layout.variables(points[None, :count]), layout.coords)
    raise InputError(
        f"Under 1% of the prior keeps every mean in the range of {spec.regression.family}, which is too little to "
        "draw from. Use narrower priors, or a link that covers the range."
    )
