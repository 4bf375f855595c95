"""From a specification to an ArviZ posterior."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..compute.threads import parallel_map
from ..design.labels import as_coords
from ..design.regression import Design
from ..errors import InputError, check_choice, warn
from ..posterior.cautions import design_cautions, fit_cautions
from ..posterior.conflict import conflicts, several_modes
from ..posterior.mode import mode_at_median
from ..posterior.propriety import refuse_exact_fit_by_effects, refuse_improper
from ..posterior.region import Region
from ..posterior.search import regions
from ..posterior.specification import Specification
from ..posterior.survey import DesignMap
from ..posterior.ties import refuse_ties
from ..terms.base import Variables
from ..terms.layout import Layout
from .base import CACHED_NUMBERS
from .reach import difficulty, doubt_of_reach
from .route import METHODS, Router
from .run import DEFAULT_DRAWS, run, warn_unless_healthy
from .sampled import Sampled
from .size import check_draws


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number, 0 or more, or a NumPy Generator, not {seed!r}.") from None


def sample(spec: Specification, draws: int | None, chains: int | None, seed: Any, method: str) -> xr.DataTree:
    return as_tree(spec.layout, spec.design, sampled(spec, draws, chains, seed, method))


def sampled(
    spec: Specification, draws: int | None, chains: int | None, seed: Any, method: str, first: int = DEFAULT_DRAWS
) -> Sampled:
    """Where the diagnostics decide the number of draws, they are `first` consulted at so many."""
    check_choice("sampler", method, METHODS)
    check_draws(draws, chains, spec.layout.dim)
    if method == "nuts":
        spec.design.rows.gather("NUTS", "Use sampler='auto'.")
    rng = generator(seed)
    refuse_ties(spec)
    refuse_improper(spec)
    found = _checked_regions(spec)
    design_map = _design_map(spec, found)
    for caution in _cautions_before_the_draws(spec, found, design_map):
        warn(caution)

    samplers = Router(spec, found, method, chains, rng).samplers()
    result = run(samplers, partial(_watched, spec), partial(doubt_of_reach, spec, found), draws, first)
    points, stats = result.draws.points, result.draws.stats
    for caution in _cautions_after_the_draws(spec, found, lambda: points):
        warn(caution)
    warn_unless_healthy(result, difficulty(spec, found))
    if design_map:
        points = design_map.applied(points)
    is_as_reported = not (design_map or spec.layout.learnt)
    return Sampled(points, stats, result.sampler, result.diagnostics if is_as_reported else None)


def as_tree(layout: Layout, design: Design, result: Sampled) -> xr.DataTree:
    stats = draws_dataset({name: ((), values) for name, values in result.stats.items()}, {})
    if result.r_hats is not None:
        stats["r_hat"] = ("chain", "parameter"), result.r_hats
    posterior = draws_dataset(_variables(layout, result.points), layout.coords, sampler=result.sampler)
    groups = {"posterior": posterior, "sample_stats": stats}
    if design.rows.in_memory:
        y = np.concatenate([block.y for block in design.rows.gather("")])
        observed = y.astype(np.int64) if design.regression.family.discrete else y
        groups["observed_data"] = xr.Dataset({"y": ("row", observed)}, {"row": np.arange(len(y))})
    return xr.DataTree.from_dict(groups)


def _in_parts(points: Array) -> list[slice]:
    """Of the draws, so that no step holds a copy of them all."""
    chains, draws, dim = points.shape
    size = 1 + CACHED_NUMBERS // (chains * dim)
    return [slice(first, first + size) for first in range(0, draws, size)]


def _watched(spec: Specification, points: Array) -> Array:
    if not spec.regression.has_dependence:  # Only related effects need all the others to be worked out.
        return spec.layout.watched(points)
    return np.hstack(list(parallel_map(lambda part: spec.layout.watched(points[:, part]), _in_parts(points))))


def _variables(layout: Layout, points: Array) -> Variables:
    chains, draws, _ = points.shape
    if points.size <= CACHED_NUMBERS:
        return layout.variables(points)
    variables: Variables = {
        name: (dims, np.empty((chains, draws, *values.shape[2:]), values.dtype))
        for name, (dims, values) in layout.variables(points[:, :1]).items()
    }

    def fill(part: slice) -> None:
        for name, (_, values) in layout.variables(points[:, part]).items():
            variables[name][1][:, part] = values

    list(parallel_map(fill, _in_parts(points)))
    return variables


def _checked_regions(spec: Specification) -> list[Region]:
    found = regions(spec)
    if found and not spec.layout.shrinkage:
        refuse_exact_fit_by_effects(spec, found[0].mode)
    if found and not found[0].mode.conditional.local.finite:
        raise InputError("The posterior density overflows at its starting point. Check the offset and priors.")
    return found


def _design_map(spec: Specification, found: list[Region]) -> DesignMap | None:
    return DesignMap.at(spec, found[0]) if spec.regression.weighting.adjusted else None


def _cautions_before_the_draws(spec: Specification, found: list[Region], design_map: DesignMap | None) -> list[str]:
    if spec.layout.has_local_scales:
        return []
    of_design = design_map.cautions(spec.regression.weighting) if design_map else ()
    return [*fit_cautions(spec, found[0].mode), *conflicts(spec, found, design_map), *of_design]


def _cautions_after_the_draws(spec: Specification, found: list[Region], points: Callable[[], Array]) -> list[str]:
    """Local scales have no mode, so only the draws tell how much the slopes are shrunk, and what the residuals are."""
    if not spec.layout.has_local_scales:
        return []
    return [*fit_cautions(spec, mode_at_median(spec, points())), *several_modes(spec.searched, found)]


def cautions_about(spec: Specification, posterior: xr.Dataset | None = None) -> list[str]:
    """Every warning that `Model` and `fit` give about the data and the priors. A horseshoe's need the draws."""
    found = regions(spec)
    after = _cautions_after_the_draws(spec, found, partial(spec.layout.read, posterior or xr.Dataset()))
    return [*design_cautions(spec), *_cautions_before_the_draws(spec, found, _design_map(spec, found)), *after]


def draws_dataset(variables: Variables, coords: dict[str, Any], **attrs: str) -> xr.Dataset:
    chains, draws = next(iter(variables.values()))[1].shape[:2]
    return xr.Dataset(
        {name: (("chain", "draw", *dims), np.ascontiguousarray(values)) for name, (dims, values) in variables.items()},
        {"chain": np.arange(chains), "draw": np.arange(draws)} | as_coords(coords),
        {"inference_library": "bayesglm"} | attrs,
    )
