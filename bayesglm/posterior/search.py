"""The search for every region that holds some of the posterior's mass.

R-hat and effective sample sizes are local, so draws from one of two modes pass them. Mass hides in a few known places,
and each has a way of looking. The search climbs first from the data, and then looks around every region that it finds,
the heaviest first. Each look is skipped if a cheap bound or approximation shows that it would find nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from .bend import bend_through
from .clumps import NO_CLUMPS, clumps_around
from .clusters import in_other_clusters
from .mode import starting_point
from .other_modes import from_the_priors, under_heavy_priors, under_other_variances
from .plateaus import plateaus_beside
from .region import NEGLIGIBLE, Region, region_uphill
from .specification import Specification

MOST_LOOKS = 120  # Heavy-tailed priors on p coefficients can make 2^p modes, so the search must end somewhere.
MOST_MOVES = 5  # of a region's centre, to a higher mode of some of its rows
LEAST_ROWS_PER_COLUMN = 2  # With fewer, any half of the rows can be fitted exactly, so the modes are too many to list.
JUMP_ERROR = 3.0  # sds by which a region may miss the end of a jump, and still be the same mode


def has_one_mode(spec: Specification) -> bool:
    """A concave log likelihood and normal or flat priors, with no variance unknown, give a concave log posterior."""
    return spec.regression.family.concave and not spec.density.prior.heavy.any() and not spec.layout.n_theta


def regions(spec: Specification, thorough: bool = False) -> list[Region]:
    """The regions that matter, the heaviest first. A `thorough` search also takes looks that seem unpromising.

    Under local scales they are those of `spec.searched`, and there are none unless the likelihood may have several.
    """
    if spec.layout.has_local_scales:
        may_have_several = not spec.regression.family.concave and _has_rows_to_spare(spec)
        return _listed_modes(spec.searched, thorough) if may_have_several else []
    heaviest, *others = _climbed_and_walked(spec, thorough)
    if has_one_mode(spec) or not np.isfinite(heaviest.log_mass):
        return [heaviest]
    kept = [heaviest, *(region for region in others if not _is_a_jump_away(heaviest, region))]
    if _may_bend(spec, heaviest):
        bend = bend_through(spec.density, heaviest.centre, heaviest.spread)
        if bend and all(bend.passes_through(region.centre) for region in kept[1:]):
            on_no_plateau = min(kept, key=lambda region: len(region.plateaus))
            return [replace(on_no_plateau, bend=bend)]
    return [_with_long_tails(region, kept) for region in kept]


def _has_rows_to_spare(spec: Specification) -> bool:
    """Without them only the shrinkage tells the fits apart, and the samplers move between those with its scales."""
    return not spec.layout.shrinkage or spec.basis.total_weight >= LEAST_ROWS_PER_COLUMN * spec.basis.rank


def _listed_modes(spec: Specification, thorough: bool = False) -> list[Region]:
    """For samplers that need each mode as a region of its own. The end of every single jump is one."""
    found = [region for region in _climbed_and_walked(spec, thorough) if not region.plateaus]
    if found and (jumps := found[0].clumps.jumps):
        first, *others = found
        ends = [region_uphill(spec, first.mode.theta, jumps.origin + move) for move in jumps.moves]
        found = [first, *ends, *(region for region in others if not _is_a_jump_away(first, region))]
    return [replace(region, clumps=NO_CLUMPS) for region in found if np.isfinite(region.log_mass)]


def _climbed_and_walked(spec: Specification, thorough: bool) -> list[Region]:
    found = [region_uphill(spec, *starting_point(spec))]
    if has_one_mode(spec) or not np.isfinite(found[0].log_mass):
        return found
    if not spec.regression.family.concave and not _has_rows_to_spare(spec):
        return found
    found[0] = _with_clumps(spec, found[0])

    def is_new(region: Region) -> bool:
        return bool(np.isfinite(region.log_mass)) and not any(known.is_same_as(region) for known in found)

    for candidate in islice(_looks(spec, found, thorough), MOST_LOOKS):
        if is_new(candidate) and is_new(settled := _with_clumps(spec, candidate)):
            found.append(settled)
    return sorted(_weighty(found), key=lambda region: -region.log_mass)


def _may_bend(spec: Specification, region: Region) -> bool:
    """In an exponential family the other parameters are orthogonal to the mean, so it does not follow them."""
    family = spec.regression.family
    if family.exponential or family.bounded or spec.layout.learnt or region.clumps.jumps:
        return False
    # Each look at a Dask frame is a pass over it. So many rows leave a bend only if they were partly observed.
    return spec.design.rows.in_memory or spec.regression.formula.observed.partial


def _with_clumps(spec: Specification, region: Region) -> Region:
    """Centre a region where each few rows have their highest mode, and note their other modes."""
    clumps = clumps_around(spec.density, region.mode)
    for _ in range(MOST_MOVES):
        if clumps.better is None:
            break
        moved = region_uphill(spec, region.mode.theta, clumps.better, region.plateaus)
        if not moved.log_mass > region.log_mass:
            break
        region, clumps = moved, clumps_around(spec.density, moved.mode)
    return replace(region, clumps=clumps)


def _is_a_jump_away(heaviest: Region, region: Region) -> bool:
    jumps = heaviest.clumps.jumps
    if jumps is None or region.sides != heaviest.sides or not jumps.states(region.mode.b[None]).any():
        return False
    n_common = len(region.centre) - len(region.mode.theta)
    brought_back = np.append(jumps.undone(region.mode.b[None])[0, :n_common], region.mode.theta)
    return bool(np.all(np.abs(brought_back - heaviest.centre) < JUMP_ERROR * heaviest.sds))


def _looks(spec: Specification, found: list[Region], thorough: bool) -> Iterator[Region]:
    """Yield what each look finds. `found` grows between one and the next."""
    yield from from_the_priors(spec, found[0], thorough)
    explored: set[int] = set()
    region: Region | None = found[0]  # however light it is, since others are reached from it
    while region is not None:
        explored.add(id(region))
        yield from under_heavy_priors(spec, region)
        yield from in_other_clusters(spec, region, thorough) if region is found[0] else ()
        yield from (region_uphill(spec, theta, b, region.plateaus) for theta, b in region.clumps.starts)
        yield from under_other_variances(spec, region, thorough)
        yield from plateaus_beside(spec, region, found, thorough)
        waiting = (region for region in _weighty(found) if id(region) not in explored)
        region = max(waiting, key=lambda region: region.log_mass, default=None)


def _weighty(found: list[Region]) -> list[Region]:
    heaviest = max(region.log_mass for region in found)
    return [region for region in found if heaviest - region.log_mass < NEGLIGIBLE]


def _with_long_tails(region: Region, kept: list[Region]) -> Region:
    own = {plateau.index for plateau in region.plateaus}
    return replace(region, long_tails=tuple(p for other in kept for p in other.plateaus if p.index not in own))
