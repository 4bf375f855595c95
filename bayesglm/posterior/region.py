"""A region that holds some of the posterior's mass: the neighbourhood of a mode, or a plateau beside one.

A region is described in the leading coordinates of a point: the scaled common coefficients, and then θ. Its mass is
Laplace's approximation. That only guides the samplers, whose Metropolis rules give each region its exact share.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ..classical.marginal import Mode
from ..compute.arrays import Array
from ..linalg.qr import triangle
from .bend import Bend
from .clumps import NO_CLUMPS, Clumps
from .mode import climb, starting_point, theta_spread, with_scales
from .specification import Specification

PINNED = 1e-3  # the width of a prior that holds a coefficient in place, beside the width that it had
NEGLIGIBLE = 10.0  # a region with this much less log mass than the heaviest would get one draw in 20,000
SAME_PLACE = 1.0  # sds; two climbs that end nearer than this have found one mode


@dataclass(frozen=True)
class Plateau:
    """A stretch of one coordinate, far from a mode, over which the density falls too slowly to be ignored.

    Its distance from the mode is roughly lognormal.
    """

    index: int  # of the coordinate
    origin: float  # the coordinate at the mode
    unit: float  # its sd there
    distance: float  # a typical one, with its sign
    log_sd: float  # of the distance
    direction: Array  # how all the leading coordinates move as this one moves by 1

    @property
    def log_width(self) -> float:
        """The log of the sd of a normal curve that has the same height and area."""
        return float(np.log(abs(self.distance) * self.log_sd))


@dataclass(frozen=True)
class Region:
    mode: Mode  # with each plateau's coordinate held at its typical distance
    centre: Array
    log_mass: float
    plateaus: tuple[Plateau, ...] = ()
    long_tails: tuple[Plateau, ...] = ()  # the other regions' plateaus, into which it runs out
    clumps: Clumps = NO_CLUMPS  # the modes beside it that differ in only a few rows
    bend: Bend | None = None  # the curve along which its mass runs, if that is not straight

    @cached_property
    def spread(self) -> Array:
        """Times its transpose, the covariance; but along a plateau, that of `unit` × the log of the distance."""
        spread = block_diag(self.mode.factor.common_spread, theta_spread(self.mode))
        if not self.plateaus:
            return spread
        spread[[plateau.index for plateau in self.plateaus]] = 0
        along = [plateau.unit * plateau.log_sd * plateau.direction for plateau in self.plateaus]
        return triangle(np.vstack([spread.T, *along])).T

    @cached_property
    def sds(self) -> Array:
        return np.linalg.norm(self.spread, axis=1)

    def regression_on(self, index: int) -> Array:
        """How all the leading coordinates move, on average, as one of them moves by 1."""
        return self.spread @ self.spread[index] / self.sds[index] ** 2

    @property
    def sides(self) -> set[tuple[int, bool]]:
        """Each plateau's coordinate, and whether it lies above its mode."""
        return {(plateau.index, plateau.distance > 0) for plateau in self.plateaus}

    def is_same_as(self, other: "Region") -> bool:
        if self.sides != other.sides:
            return False
        difference = other.centre - self.centre
        for plateau in self.plateaus:
            difference = difference - difference[plateau.index] * plateau.direction
        return bool(np.linalg.norm(np.linalg.solve(self.spread, difference)) < SAME_PLACE * (1 + len(self.plateaus)))


def region_of_local_scales(spec: Specification, searched: list[Region]) -> Region:
    """A place for chains to start, since local scales have no mode. Its scales are those that its slopes suggest.

    The slopes come from the heaviest region of `spec.searched`, if that has been found.
    """
    near = searched[0] if searched else region_uphill(spec.searched, *starting_point(spec.searched))
    return region_uphill(spec, with_scales(spec, near.mode.theta, near.mode.b), near.mode.b)


def region_uphill(spec: Specification, theta: Array, b: Array, plateaus: tuple[Plateau, ...] = ()) -> Region:
    """Climb from a start, with each plateau's coordinate held at its typical distance, and weigh what is there."""
    density, n_common = spec.density, spec.layout.n_common
    start, widths = np.append(density.split(b)[0], theta), np.zeros(n_common + len(theta))
    for plateau in plateaus:
        start[plateau.index] = plateau.origin + plateau.distance
        widths[plateau.index] = PINNED * plateau.unit
    scaled, theta = np.split(start, [n_common])

    # A coefficient is held by a narrow normal prior, in place of its own.
    pinned = widths[:n_common] > 0
    prior = density.prior.made_normal(pinned, widths[:n_common], scaled)
    held = np.flatnonzero(widths[n_common:]).tolist()
    mode = climb(spec, density.with_prior(prior), theta, np.append(scaled, density.split(b)[1]), held)
    scaled = density.split(mode.b)[0]
    own_priors = density.prior.log_density(scaled) - prior.log_density(scaled) - np.log(widths[:n_common][pinned]).sum()

    log_mass = mode.marginal.local.value + own_priors + sum(plateau.log_width for plateau in plateaus)
    if mode.marginal.local.finite and mode.conditional.local.finite:
        log_mass += np.linalg.slogdet(theta_spread(mode))[1]
    else:
        log_mass = -np.inf
    return Region(mode, np.append(scaled, mode.theta), float(log_mass), plateaus)
