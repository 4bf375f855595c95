"""From a specification to an ArviZ posterior."""

from typing import Any

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..design.labels import as_coords
from ..errors import InputError, check_choice, warn
from ..posterior.cautions import design_cautions, fit_cautions, misfit_cautions
from ..posterior.conflict import conflicts, several_modes
from ..posterior.propriety import refuse_exact_fit_by_effects, refuse_improper
from ..posterior.region import Region
from ..posterior.search import regions
from ..posterior.shrunk import ShrunkPosterior
from ..posterior.specification import Specification
from ..posterior.survey import DesignMap
from ..posterior.ties import refuse_ties
from ..priors import Flat
from ..terms.base import Variables
from .choice import METHODS, Choice
from .reach import difficulty, doubt_of_reach
from .run import Run, run, warn_unless_healthy
from .shrinkage import shrinkage_samplers
from .size import check_draws


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number, 0 or more, or a NumPy Generator, not {seed!r}.") from None


def sample(spec: Specification, draws: int | None, chains: int | None, seed: Any, method: str) -> xr.DataTree:
    check_choice("sampler", method, METHODS)
    check_draws(draws, chains, spec.layout.dim)
    if method == "nuts":
        spec.design.rows.gather("NUTS", "Use sampler='auto'.")
    rng = generator(seed)
    refuse_ties(spec)
    variables, result = (
        _shrunk(spec, draws, chains, rng, method)
        if spec.layout.shrinkage
        else _ordinary(spec, draws, chains, rng, method)
    )
    stats = result.draws.stats
    groups = {
        "posterior": draws_dataset(variables, spec.layout.coords, sampler=result.sampler),
        "sample_stats": draws_dataset({name: ((), values) for name, values in stats.items()}, {}),
    }
    if spec.design.rows.in_memory:
        y = np.concatenate([block.y for block in spec.design.rows.gather("")])
        observed = y.astype(np.int64) if spec.regression.family.discrete else y
        groups["observed_data"] = xr.Dataset({"y": ("row", observed)}, {"row": np.arange(len(y))})
    return xr.DataTree.from_dict(groups)


def _ordinary(
    spec: Specification, draws: int | None, chains: int | None, rng: np.random.Generator, method: str
) -> tuple[Variables, Run]:
    refuse_improper(spec)
    found = _checked_regions(spec)
    for caution in _fit_cautions(spec, found):
        warn(caution)

    def missed(points: Array) -> str | None:
        return doubt_of_reach(spec, found, points)

    result = run(Choice(spec, found, method, chains, rng).samplers(), spec.layout.watched, missed, draws)
    warn_unless_healthy(result, difficulty(spec, found))
    points = result.draws.points
    if spec.regression.weighting.sampling:
        points = DesignMap.at(spec, found[0]).applied(points)
    return spec.layout.variables(points), result


def _shrunk(
    spec: Specification, draws: int | None, chains: int | None, rng: np.random.Generator, method: str
) -> tuple[Variables, Run]:
    if any(isinstance(prior, Flat) for prior in spec.layout.priors.values()):
        refuse_improper(spec)
    posterior = ShrunkPosterior(spec)
    modes = posterior.modes()
    result = run(shrinkage_samplers(posterior, modes, method, chains, rng), posterior.watched, lambda _: None, draws)
    for caution in _cautions_under_shrinkage(posterior, modes, result.draws.points):
        warn(caution)
    warn_unless_healthy(result, difficulty(spec, modes))
    return posterior.variables(result.draws.points), result


def _cautions_under_shrinkage(posterior: ShrunkPosterior, modes: list[Region], points: Array) -> list[str]:
    """These wait for the draws, since the residuals depend on how much the slopes are shrunk."""
    typical = posterior.at_typical_scales(points.reshape(-1, posterior.dim))
    return [*misfit_cautions(typical.spec, typical.mode), *several_modes(posterior.spec, modes)]


def _checked_regions(spec: Specification) -> list[Region]:
    found = regions(spec)
    refuse_exact_fit_by_effects(spec, found[0].mode)
    if not found[0].mode.conditional.local.finite:
        raise InputError("The posterior density overflows at its starting point. Check the offset and priors.")
    return found


def _fit_cautions(spec: Specification, found: list[Region]) -> list[str]:
    of_design = DesignMap.at(spec, found[0]).cautions if spec.regression.weighting.sampling else []
    return [*fit_cautions(spec, found[0].mode), *conflicts(spec, found), *of_design]


def cautions_about(spec: Specification, posterior: xr.Dataset | None = None) -> list[str]:
    """Every warning that `Model` and `fit` give about the data and the priors. Under shrinkage some need the draws."""
    if not spec.layout.shrinkage:
        return [*design_cautions(spec), *_fit_cautions(spec, regions(spec))]
    assert posterior is not None
    shrunk = ShrunkPosterior(spec)
    return [*design_cautions(spec), *_cautions_under_shrinkage(shrunk, shrunk.modes(), shrunk.read(posterior))]


def draws_dataset(variables: Variables, coords: dict[str, Any], **attrs: str) -> xr.Dataset:
    chains, draws = next(iter(variables.values()))[1].shape[:2]
    return xr.Dataset(
        {name: (("chain", "draw", *dims), np.ascontiguousarray(values)) for name, (dims, values) in variables.items()},
        {"chain": np.arange(chains), "draw": np.arange(draws)} | as_coords(coords),
        {"inference_library": "bayesglm"} | attrs,
    )
