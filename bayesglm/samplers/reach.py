"""Whether the draws went everywhere that a search has found mass."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..compute.arrays import Array
from ..errors import listing
from ..posterior.bend import Bend
from ..posterior.conflict import differences, moved_by
from ..posterior.jumps import Jumps
from ..posterior.region import Region
from ..posterior.specification import Specification
from .coordinates.approximation import Partition, approximation

MOST_MISSED = 0.01  # of the posterior's mass
LAPLACE_ERROR = 10  # A region counts as reached if its share of the draws is within this factor of its estimated mass.
CHANCE_ERROR = 2  # The same for masses that are known better: along a bend, and where jumps lead.
MOST_DRAWS_TESTED = 400  # from which the latter are estimated
LEAST_DRAWS_DUE = 20  # A short run may by chance miss mass that was due fewer draws than this.
BULK_SDS = 5  # beyond the typical distance from a region's centre, within which a draw is in that region at all


@dataclass(frozen=True)
class Reach:
    missed: float  # the share of the mass that lies where the draws never went
    where: str

    @property
    def doubt(self) -> str | None:
        if self.missed <= MOST_MISSED:
            return None
        return f"they miss about {self.missed:.0%} of the posterior, which lies {self.where}"


def reach(spec: Specification, regions: list[Region], points: Array) -> Reach:
    """`points` are the draws, shaped (chains, draws, dim)."""
    pooled, jumps = points.reshape(-1, points.shape[-1]), regions[0].clumps.jumps
    if spec.layout.has_local_scales:
        theta, b = spec.density.theta_and_b(pooled)
        spec = spec.searched
        pooled = spec.density.points(theta[:, : spec.layout.n_theta], b)
    if bend := regions[0].bend:
        return _of_a_bend(spec, bend, pooled[:, bend.pivot])
    if jumps is None:
        return _of_regions(spec, regions, pooled)
    theta, b = spec.density.theta_and_b(pooled)
    of_regions = _of_regions(spec, regions, spec.density.points(theta, jumps.undone(b)))
    return max(of_regions, _of_jumps(spec, jumps, theta, b), key=lambda result: result.missed)


def doubt_of_reach(spec: Specification, regions: list[Region], points: Array) -> str | None:
    """For `fit`, which need not ask if the mass is all about one mode."""
    if not regions:
        return None
    has_far_mass = len(regions) > 1 or regions[0].clumps.jumps or regions[0].bend
    return reach(spec, regions, points).doubt if has_far_mass else None


def _of_a_bend(spec: Specification, bend: Bend, values: Array) -> Reach:
    """Compare the draws with the mass that lies beyond each section, on either side."""
    visits_below, mass_below = np.mean(values[:, None] < bend.values, axis=0), np.cumsum(bend.masses)[:-1]
    missed = np.max([mass_below - CHANCE_ERROR * visits_below, 1 - mass_below - CHANCE_ERROR * (1 - visits_below)])
    name = spec.layout.leading_labels[bend.pivot]
    where = f"far out in {name!r}, on a curve along which other parameters make up for it"
    return Reach(float(missed) if missed * len(values) >= LEAST_DRAWS_DUE else 0.0, where)


def _of_jumps(spec: Specification, jumps: Jumps, theta: Array, b: Array) -> Reach:
    """Given the rest of a draw, each mode of a site has an exact probability, whose mean is its share of the draws."""
    density, stride = spec.density, max(len(b) // MOST_DRAWS_TESTED, 1)
    made = jumps.states(b)
    theta, b, made_by_some = theta[::stride], b[::stride], made[::stride]
    missed = []
    for site in jumps.sites:
        at_origin = b - made_by_some[:, site] @ jumps.moves[site]
        at_each_mode = [at_origin, *(at_origin + move for move in jumps.moves[site])]
        log_densities = [density.log_density(density.points(theta, moved)) for moved in at_each_mode]
        due = np.nanmean(softmax(log_densities, axis=0), axis=1)
        visits = np.append(1 - made[:, site].mean(axis=0).sum(), made[:, site].mean(axis=0))
        missed.append(np.maximum(due - CHANCE_ERROR * visits, 0).sum())
    worst = jumps.sites[int(np.argmax(missed))]
    share = float(max(missed)) if max(missed) * len(made) >= LEAST_DRAWS_DUE else 0.0
    names = listing(moved_by(spec, jumps, worst))
    return Reach(share, f"at another mode, with other values of {names}, where another clump of rows is fitted")


def _of_regions(spec: Specification, regions: list[Region], points: Array) -> Reach:
    leading = spec.layout.centred(points)[:, : len(regions[0].centre)]
    shares = np.exp(Partition(spec, regions).log_shares_and_gradients(leading)[0])
    if len(regions) == 1:  # It has every draw, however far away, so the draws must show that they have been near it.
        shares = shares * _any_near(spec, regions[0], leading)
    visits = np.nanmean(shares, axis=1)
    masses = softmax([region.log_mass for region in regions])
    missed = np.maximum(masses - LAPLACE_ERROR * visits, 0)
    if missed.sum() * len(leading) < LEAST_DRAWS_DUE:
        missed[:] = 0
    return Reach(float(missed.sum()), _whereabouts(spec, regions[np.argmax(missed)], regions[np.argmax(visits)]))


def difficulty(spec: Specification, regions: list[Region]) -> str:
    """A sentence for the warning about unhealthy draws, if the posterior lies in several regions."""
    return f" Some of the posterior lies {_whereabouts(spec, regions[1], regions[0])}." if len(regions) > 1 else ""


def _any_near(spec: Specification, region: Region, leading: Array) -> bool:
    """Whether, in every coordinate, the draws come within a few sds of the region's centre."""
    found = approximation(spec, region)
    gaps = np.abs(found.stretch.backward(leading) - found.whitening.centre).min(axis=0)
    return bool(np.all(gaps < BULK_SDS * np.linalg.norm(found.whitening.scale, axis=1)))


def _whereabouts(spec: Specification, missed: Region, visited: Region) -> str:
    if plateaus := sorted(missed.sides - visited.sides):
        along = listing(spec.layout.leading_labels[index] for index, _ in plateaus)
        return f"on a plateau of {along}, where the likelihood levels off under a prior with a long tail"
    if names := differences(spec, visited, missed):
        return f"at another mode, with other values of {listing(names)}, where the priors and the data disagree"
    return "at another mode"
