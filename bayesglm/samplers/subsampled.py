"""Independence Metropolis for tall data, in which a proposal reads a handful of rows.

A proposal's density is replaced by a positive, unbiased estimate (`thinning.py`), and a chain keeps the estimate of its
current point until it moves. That is the pseudo-marginal method, whose draws have the exact posterior (Andrieu and
Roberts, arXiv 0903.5480). The priors are never approximated. The estimate's bounds hold within a ball about the mode,
and the few proposals that fall outside it read every row. Proposals follow the skew of rare columns (`profiles.py`).

Each block estimates its own likelihood at all the proposals, with random numbers of its own. So one pass serves
thousands of proposals, and no row leaves the worker that has read it.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array, finite_or_impossible
from ..families.taylor import kernel_of
from ..posterior.region import Region
from ..posterior.specification import Specification
from .base import Sampler
from .coordinates.choice import Completed
from .coordinates.profiles import Profiles
from .coordinates.stretch import Stretched
from .coordinates.whitening import Whitening
from .independence import Independence
from .pilot import CHEAP, first_pilot, heavy_tailed, improved, with_best_tails
from .thinning import Ball, Sums, ThinnedBlock

# With d parameters and n rows, the rows read are a multiple of d³/√n. Short of these sizes, reading all is as quick.
LEAST_ROWS, LEAST_ROWS_PER_SQUARED_DIM = 10_000, 10

# The ball's radius, over that of a typical draw. A wider ball has looser bounds, and a narrower one leaves out more of
# the proposal's defensive tail.
RADIUS_MULTIPLE = 3

LEAST_ACCEPTANCE = 0.03  # Even so few moves come cheaper than those of Hamiltonian Monte Carlo, which reads every row.


def can_subsample(spec: Specification, regions: list[Region]) -> bool:
    """Tell whether one expansion serves the whole posterior, and the family bounds its remainder."""
    return not spec.layout.learnt and len(regions) == 1 and kernel_of(spec.regression.family) is not None


def share_read(spec: Specification) -> float:
    """Roughly, what a proposal costs beside one that reads every row."""
    return max(LEAST_ROWS, LEAST_ROWS_PER_SQUARED_DIM * spec.layout.dim**2) / spec.likelihood.distinct[1]


def subsampled(
    spec: Specification, region: Region, chains: int, rng: np.random.Generator, batch: int, forced: bool
) -> Iterator[Sampler]:
    """Yield the sampler, unless its pilot shows that the posterior is too far from normal and it is not `forced`."""
    posterior, dim = EstimatedPosterior(spec, region, rng), spec.layout.dim
    warp = Profiles.of(posterior.approximate_log_density, Whitening(region.centre, region.spread))
    target = Stretched(posterior, warp)
    pilot = improved(target, first_pilot(target, Whitening(np.zeros(dim), np.eye(dim)), rng), rng)
    if forced or (pilot.acceptance > LEAST_ACCEPTANCE and not heavy_tailed(pilot.log_ratios)):
        sampler = Completed(
            Independence(target, with_best_tails(pilot), chains, rng, batch), "subsampled independence", warp
        )
        sampler.name = "subsampled"
        yield sampler


class EstimatedPosterior:
    """A target whose `log_density` is the log of an unbiased estimate, made afresh at each call."""

    def __init__(self, spec: Specification, region: Region, rng: np.random.Generator) -> None:
        likelihood, kernel, layout = spec.likelihood, kernel_of(spec.regression.family), spec.layout
        assert kernel is not None
        self._posterior, self._kernel, self._rng = spec.density, kernel, rng
        self.dim, self.bounded = layout.dim, spec.density.bounded
        self.cost = CHEAP  # at least, since a pass has overheads. The first pass counts the rows that are read.
        self._sums: Sums | None = None

        typical_radius = np.sqrt(self.dim)
        radius = RADIUS_MULTIPLE * (typical_radius + 1)
        self._unit_ball = Whitening(region.centre, radius * region.spread)
        (gamma,), (extras,) = self._gamma_and_extras(region.centre[None])
        to_moves = block_diag(spec.density.to_gamma, np.eye(len(extras))[:, layout.unknown_extras])
        self._ball = ball = Ball(gamma, extras, to_moves @ self._unit_ball.scale, (typical_radius / radius) ** 3)
        self._blocks = likelihood.distinct[0].derive(lambda block: [ThinnedBlock(block, likelihood, kernel, ball)])

    def _gamma_and_extras(self, points: Array) -> tuple[Array, Array]:
        theta, b = self._posterior.theta_and_b(points)
        return self._posterior.gamma(b), self._posterior.layout.extra_values(theta)

    def _moves(self, gamma: Array, extras: Array) -> Array:
        return np.hstack([gamma - self._ball.gamma, np.log(extras / self._ball.extras)])

    def approximate_log_density(self, points: Array) -> Array:
        """Leave out the thinned rows' remainders. The same pass sums their expansions, which every estimate needs."""
        likelihood, (gamma, extras) = self._posterior.likelihood, self._gamma_and_extras(points)
        value, sums = self._blocks.sum(lambda b: (likelihood.block_value(b.always_read, gamma, extras), b.sums()))
        self._sums = sums
        self.cost = max(likelihood.cost * sums.rows_read / likelihood.distinct[1], CHEAP)
        value += self._expansion(sums, self._moves(gamma, extras))
        return finite_or_impossible(value + self._posterior.log_prior(points))

    def log_density(self, points: Array) -> Array:
        if self._sums is None:
            self.approximate_log_density(points[:1])
        assert self._sums is not None
        likelihood, key = self._posterior.likelihood, int(self._rng.integers(2**63))
        gamma, extras = self._gamma_and_extras(points)
        distances = np.linalg.norm(self._unit_ball.whiten(points), axis=1)
        inside = distances <= 1
        near, far = (gamma[inside], extras[inside]), (gamma[~inside], extras[~inside])
        moves, shares = self._moves(*near), distances[inside] ** 3

        def of_block(thinned: ThinnedBlock, place: tuple[int, ...]) -> tuple[Array, Array]:
            estimates = thinned.log_estimates(moves, shares, np.random.default_rng([key, *place]))
            estimates += likelihood.block_value(thinned.always_read, *near)
            return estimates, likelihood.block_value(thinned.block, *far)

        value = np.empty(len(points))
        value[inside], value[~inside] = self._blocks.sum_by_place(of_block)
        value[inside] += self._expansion(self._sums, moves)
        return finite_or_impossible(value + self._posterior.log_prior(points))

    def _expansion(self, sums: Sums, moves: Array) -> Array:
        """The thinned rows' log likelihood without their remainders."""
        quadratic = sums.value + np.vecdot(moves, sums.gradient + moves @ sums.hessian / 2)
        at_centre = np.log(self._ball.extras)[None]
        moved = at_centre + moves[:, len(self._ball.gamma) :]
        rest = self._kernel.rest(sums.responses, moved) - self._kernel.rest(sums.responses, at_centre)
        return quadratic + rest @ sums.weights

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """From all the rows, since a gradient has no use for the estimate."""
        return self._posterior.value_and_gradient(points)
