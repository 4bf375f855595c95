"""Whether the draws went everywhere that a search has found mass."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..compute.arrays import Array
from ..errors import listing
from ..posterior.conflict import differences
from ..posterior.region import Region
from ..posterior.specification import Specification
from .approximation import Partition, approximation

MOST_MISSED = 0.01  # of the posterior's mass
LAPLACE_ERROR = 10  # A region counts as reached if its share of the draws is within this factor of its estimated mass.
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
    leading = points.reshape(-1, points.shape[-1])[:, : len(regions[0].centre)]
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
