"""From a specification to an ArviZ posterior."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..errors import InputError, check_choice, check_count, warn
from ..posterior.cautions import aliasing, awkward_groups, cautions
from ..posterior.group_variables import Variables
from ..posterior.mode import modes
from ..posterior.propriety import refuse_improper
from ..posterior.specification import Specification
from ..posterior.variables import all_values, common_values, coordinates
from .base import Sampler
from .choice import METHODS, candidates, geometry_of
from .multilevel import centre_of, group_candidates, watched_group_values
from .run import run


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number, 0 or more, or a NumPy Generator, not {seed!r}.") from None


def sample(spec: Specification, draws: int | None, chains: int | None, seed: Any, method: str) -> xr.DataTree:
    check_choice("sampler", method, METHODS)
    for option, value in (("draws", draws), ("chains", chains)):
        if value is not None:
            check_count(option, value, 1)
    if method == "nuts":
        spec.design.rows.gather("NUTS", "Use sampler='auto'.")
    rng = generator(seed)
    refuse_improper(spec)
    notes, samplers = _prepare(spec, method, chains, rng)
    for note in notes:
        warn(note)

    def watched(points: Array) -> Array:
        parts = [values for _, values in common_values(spec, points).values()] + watched_group_values(spec, points)
        return np.dstack([values.reshape(*points.shape[:2], -1) for values in parts])

    result = run(samplers, watched, draws)
    variables, stats = all_values(spec, result.draws.points), result.draws.stats
    groups = {
        "posterior": draws_dataset(variables, coordinates(spec), sampler=result.sampler),
        "sample_stats": draws_dataset({name: ((), values) for name, values in stats.items()}, {}),
    }
    if spec.design.rows.in_memory:
        y = np.concatenate([block.y for block in spec.design.rows.gather("")])
        observed = y.astype(np.int64) if spec.regression.family.discrete else y
        groups["observed_data"] = xr.Dataset({"y": ("row", observed)}, {"row": np.arange(len(y))})
    return xr.DataTree.from_dict(groups)


def _prepare(
    spec: Specification, method: str, chains: int | None, rng: np.random.Generator
) -> tuple[list[str], Iterator[Sampler]]:
    """The cautions about a posterior, and the samplers to try on it."""
    if spec.regression.groups:
        centre = centre_of(spec)
        return centre.cautions, group_candidates(centre, method, chains, rng)
    found = modes(spec)
    if not found[0].local.finite:
        raise InputError("The posterior density overflows at its starting point. Check the offset and priors.")
    return cautions(spec, found[0].point), candidates(spec, geometry_of(spec, found), method, chains, rng)


def cautions_about(spec: Specification) -> list[str]:
    """Every warning that `Model` and `fit` give about the data and the priors."""
    return [*aliasing(spec), *awkward_groups(spec), *_prepare(spec, "auto", None, generator(0))[0]]


def draws_dataset(variables: Variables, coords: dict[str, Any], **attrs: str) -> xr.Dataset:
    chains, draws = next(iter(variables.values()))[1].shape[:2]
    return xr.Dataset(
        {name: (("chain", "draw", *dims), np.ascontiguousarray(values)) for name, (dims, values) in variables.items()},
        {"chain": np.arange(chains), "draw": np.arange(draws)} | coords,
        {"inference_library": "bayesglm"} | attrs,
    )
