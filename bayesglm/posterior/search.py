"""The search for every region that holds some of the posterior's mass.

R-hat and effective sample sizes are local, so draws from one of two modes pass them. Mass hides in a few known places,
and each has a way of looking. The search climbs first from the data, and then looks around every region that it finds,
the heaviest first. Each look is skipped if a cheap bound or approximation shows that it would find nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from .clusters import in_other_clusters
from .mode import starting_point
from .other_modes import from_the_priors, under_heavy_priors, under_other_variances
from .plateaus import plateaus_beside
from .region import NEGLIGIBLE, Region, region_uphill
from .specification import Specification

MOST_LOOKS = 120  # Heavy-tailed priors on p coefficients can make 2^p modes, so the search must end somewhere.


def has_one_mode(spec: Specification) -> bool:
    """A concave log likelihood and normal or flat priors, with no variance unknown, give a concave log posterior."""
    return spec.regression.family.concave and not spec.density.prior.heavy.any() and not spec.layout.n_theta


def regions(spec: Specification, thorough: bool = False) -> list[Region]:
    """The regions that matter, the heaviest first. A `thorough` search also takes looks that seem unpromising."""
    found = [region_uphill(spec, *starting_point(spec))]
    if has_one_mode(spec) or not np.isfinite(found[0].log_mass):
        return found
    for candidate in islice(_looks(spec, found, thorough), MOST_LOOKS):
        if np.isfinite(candidate.log_mass) and not any(known.is_same_as(candidate) for known in found):
            found.append(candidate)
    kept = sorted(_weighty(found), key=lambda region: -region.log_mass)
    return [_with_long_tails(region, kept) for region in kept]


def _looks(spec: Specification, found: list[Region], thorough: bool) -> Iterator[Region]:
    """Yield what each look finds. `found` grows between one and the next."""
    yield from from_the_priors(spec, found[0], thorough)
    explored: set[int] = set()
    region: Region | None = found[0]  # however light it is, since others are reached from it
    while region is not None:
        explored.add(id(region))
        yield from under_heavy_priors(spec, region)
        yield from in_other_clusters(spec, region, thorough) if region is found[0] else ()
        yield from under_other_variances(spec, region, thorough)
        yield from plateaus_beside(spec, region, found, thorough)
        waiting = (region for region in _weighty(found) if id(region) not in explored)
        region = max(waiting, key=lambda region: region.log_mass, default=None)


def _weighty(found: list[Region]) -> list[Region]:
    heaviest = max(region.log_mass for region in found)
    return [region for region in found if region.log_mass > heaviest - NEGLIGIBLE]


def _with_long_tails(region: Region, kept: list[Region]) -> Region:
    own = {plateau.index for plateau in region.plateaus}
    return replace(region, long_tails=tuple(p for other in kept for p in other.plateaus if p.index not in own))
