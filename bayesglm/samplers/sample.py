"""From a specification to an ArviZ posterior."""

from typing import Any

import numpy as np
import xarray as xr

from ..arrays import Array
from ..errors import InputError, check_choice, check_count, warn
from ..posterior.cautions import cautions
from ..posterior.mode import modes
from ..posterior.propriety import refuse_improper
from ..posterior.specification import Specification
from ..posterior.variables import Variables, coordinates, free_values, reported_values
from .choice import METHODS, candidates, geometry_of
from .run import run


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number, 0 or more, or a NumPy Generator, not {seed!r}.") from None


def sample(
    spec: Specification, draws: int | None, chains: int | None, seed: Any, method: str, progress: bool | None
) -> xr.DataTree:
    check_choice("sampler", method, METHODS)
    for option, value in (("draws", draws), ("chains", chains)):
        if value is not None:
            check_count(option, value, 1)
    rng = generator(seed)
    refuse_improper(spec)
    found = modes(spec)
    if not found[0].local.finite:
        raise InputError("The posterior density overflows at its starting point. Check the offset and priors.")
    for caution in cautions(spec, found[0].point):
        warn(caution)
    geometry = geometry_of(spec, found)

    def watched(points: Array) -> Array:
        return np.dstack(
            [values.reshape(*points.shape[:2], -1) for _, values in reported_values(spec, points).values()]
        )

    result = run(candidates(spec, geometry, method, chains, rng), watched, draws, progress)
    points, stats = result.draws.points, result.draws.stats
    variables = reported_values(spec, points) | free_values(spec, points)
    y = np.concatenate(list(spec.basis.rows.map(lambda block: block.y, threaded=False)))
    observed = y.astype(np.int64) if spec.recipe.family.discrete else y
    groups = {
        "posterior": draws_dataset(variables, coordinates(spec), sampler=result.sampler),
        "sample_stats": draws_dataset({name: ((), values) for name, values in stats.items()}, {}),
        "observed_data": xr.Dataset({"y": ("row", observed)}, {"row": np.arange(len(y))}),
    }
    return xr.DataTree.from_dict(groups)


def draws_dataset(variables: Variables, coords: dict[str, Any], **attrs: str) -> xr.Dataset:
    chains, draws = next(iter(variables.values()))[1].shape[:2]
    return xr.Dataset(
        {name: (("chain", "draw", *dims), np.ascontiguousarray(values)) for name, (dims, values) in variables.items()},
        {"chain": np.arange(chains), "draw": np.arange(draws)} | coords,
        {"inference_library": "bayesglm"} | attrs,
    )
