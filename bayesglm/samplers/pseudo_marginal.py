"""The independence sampler for a model with one group term: when it suits, and how it is tuned.

It samples the common coefficients and θ from the estimated density of `estimated.py`. Small pilots first find where
that posterior lies, which can be far from its mode if levels have few rows. They centre the nodes, fix how many there
are, and shape the coordinates. All of that ends before the chains start, so it cannot bias them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..posterior.region import Region
from ..posterior.specification import Specification
from .approximation import approximation
from .base import Sampler, Warp
from .coordinates import Coordinates, folded, softened
from .estimated import Estimated
from .fold import Location
from .funnel import Funnel
from .independence import Independence
from .levels import Levels
from .pilot import GOAL, LEAST_ACCEPTANCE, REFIT_SIZE, Pilot, heavy_tailed, improved, promising, run_pilot
from .proposal import Proposal, tempered_weights
from .stretch import Composed
from .variance_scale import VarianceScale
from .whitening import Whitening, matrix_power

NAME = "pseudo-marginal independence"
BATCH = 256  # the fewest proposals that are worth a pass over the rows

# The numbers of nodes to try, for a term of one, two and three columns. Fibonacci's make the best lattices in a plane.
NODE_COUNTS = ((2, 3, 4, 5, 6, 8, 11, 16, 24, 36, 64), (8, 13, 21, 34, 55, 89, 144), (19, 38, 67, 127, 251, 509))
USUAL_NODES = (3, 8, 19)
MOST_VARIANCE = 0.1  # of the log estimate. So much costs a sixth of the acceptances, and another node would cost more.
TRIAL_POINTS = 48  # at which that variance is measured
TILT = 12  # Nodes are tuned for the largest sd among this many posterior draws.

# Beyond these limits it gives way to Hamiltonian Monte Carlo. An evaluation is of one linear predictor at one node.
MOST_DIM = 25  # common coefficients and elements of θ; in more, too few independent proposals are accepted
FREE_EVALUATIONS = 6000  # for each proposal. So many take as long as HMC's overheads, which no model is spared.
EVALUATIONS_PER_ROW = 1.5  # HMC's gradients take as long as so many more.
MOST_TIMES_USUAL = 8  # Levels that need more than the usual nodes are far from normal, which slows HMC as well.

# The pilots that find the posterior.
MOST_ROUNDS = 4
PILOT_SIZE, PILOT_SIZE_PER_DIM = 500, 60
LEAST_DF, DF_PER_DIM = 6, 2  # Their tails are long, so that they reach a posterior that is wider than expected.
WELL_PLACED, LEAST_GAIN = 0.75, 1.1  # They stop at this acceptance rate, or once it grows by less than this factor.
SOFTER = 2  # Independent proposals want a lighter bend near an sd of zero than HMC does, so its width is multiplied.
LOWERINGS = np.array([0, 0.4, 1, 3])  # of the log sd above which its scale is logarithmic


def suits(spec: Specification) -> bool:
    """Whether the model has one penalised term, of few columns, and something left to sample beside its effects."""
    layout = spec.layout
    if len(layout.penalised) != 1 or spec.regression.smooths:
        return False
    return layout.penalised[0].shape[1] <= len(NODE_COUNTS) and layout.dim > layout.n_effects


@dataclass
class PseudoMarginal:
    spec: Specification
    rng: np.random.Generator
    forced: bool  # whether to go on even where another sampler should be faster

    def samplers(self, regions: list[Region], chains: int) -> Iterator[Sampler]:
        """A quickly tuned sampler, and then a thoroughly tuned one; or none, as soon as it is clear that HMC wins."""
        if not (self.forced or self._small_enough()):
            return
        levels = Levels(self.spec.density)
        each = [self._around(region, levels) for region in regions]
        if not self._affordable(each):
            return
        if len(regions) == 1:
            found, pilot = self._settled(each[0], regions[0])
            each = [found]
        else:  # One region's pilots might wander into another.
            found = folded(self.spec, regions, each, self.rng)
            pilot = self._pilot(found)
        if not self._affordable(each):
            return
        if pilot.acceptance < GOAL:
            pilot = improved(found.target, pilot, self.rng)
        if not self.forced and pilot.acceptance < LEAST_ACCEPTANCE:
            return
        yield self._sampler(found, pilot, chains)

        # A chain has stuck, most likely at an estimate that was far too high. More nodes make those rare.
        found = folded(self.spec, regions, [self._with_more_nodes(own) for own in each], self.rng)
        pilot = run_pilot(found.target, pilot.proposal, REFIT_SIZE, self.rng)
        pilot = improved(found.target, pilot, self.rng, thorough=True)
        if self.forced or promising(pilot, found.target):
            yield self._sampler(found, pilot, chains)

    def _sampler(self, found: Coordinates, pilot: Pilot, chains: int) -> Sampler:
        """It keeps the pilot's long tails, since so small a pilot would often choose ones that are too short."""
        return found.of_the_posterior(Independence(found.target, pilot, chains, self.rng, BATCH), NAME)

    def _small_enough(self) -> bool:
        """Judge by the model's shape alone, with the nodes that levels usually need."""
        layout, n_rows = self.spec.layout, self.spec.design.n_rows
        if layout.dim - layout.n_effects > MOST_DIM:
            return False
        predictors = n_rows * self.spec.regression.family.predictors
        evaluations = self._usual_nodes * (predictors + layout.n_effects)
        return evaluations <= FREE_EVALUATIONS + EVALUATIONS_PER_ROW * predictors

    @property
    def _usual_nodes(self) -> int:
        return USUAL_NODES[self.spec.layout.penalised[0].shape[1] - 1]

    @property
    def _most_nodes(self) -> float:
        return np.inf if self.forced else MOST_TIMES_USUAL * self._usual_nodes

    def _affordable(self, each: list[Coordinates]) -> bool:
        return all(_estimate(own).count <= self._most_nodes for own in each)

    @property
    def _log_sds(self) -> Array:
        return self.spec.layout.n_common + self.spec.layout.log_sds

    def _around(self, region: Region, levels: Levels) -> Coordinates:
        """Coordinates and nodes that suit a region's normal approximation."""
        density, dim = self.spec.density, len(region.centre)
        warp, whitening = softened(approximation(self.spec, region), self._log_sds, dim)
        effects = density.split(region.mode.b)[1].reshape(levels.count, levels.width).T
        working = levels.matched(region.centre, levels.expanded(region.centre, effects))
        target = Estimated(density, levels, working, 1, self.rng.integers(2**64, dtype=np.uint64))
        trial = warp.forward(whitening.points(self.rng.standard_normal((TRIAL_POINTS, dim))))
        return self._coordinates(self._with_enough_nodes(target, trial), warp, whitening)

    def _coordinates(self, target: Estimated, warp: Warp, whitening: Whitening) -> Coordinates:
        location = Location(lambda points: points, slice(None), slice(None))
        return Coordinates(target, warp, whitening, location, lambda points: target.with_effects(points, self.rng))

    def _with_enough_nodes(self, target: Estimated, points: Array) -> Estimated:
        """The fewest nodes that steady the estimate at these points, or else the fewest that are too many."""
        for count in NODE_COUNTS[target.levels.width - 1]:
            if count < target.count:  # A later trial may miss the points that an earlier one found hard.
                continue
            target = replace(target, count=count)
            if count > self._most_nodes or target.variance(points) < MOST_VARIANCE:
                break
        return target

    def _with_more_nodes(self, found: Coordinates) -> Coordinates:
        target = _estimate(found)
        return self._coordinates(replace(target, count=2 * target.count), found.warp, found.whitening)

    def _settled(self, found: Coordinates, region: Region) -> tuple[Coordinates, Pilot]:
        """Move the coordinates and the nodes to where pilots find the posterior. Also return the last pilot."""
        long_tailed = len(approximation(self.spec, region).stretch.pivots) > 0
        pilot = self._pilot(found)
        for _ in range(MOST_ROUNDS):
            if pilot.acceptance == 0 or not self._affordable([found]):
                break
            found = self._refitted(found, pilot, keep_warp=long_tailed or not len(self._log_sds))
            before, pilot = pilot.acceptance, self._pilot(found)
            stalled = pilot.acceptance < LEAST_GAIN * before
            if (stalled or pilot.acceptance > WELL_PLACED) and not heavy_tailed(pilot.log_ratios):
                break
        return found, pilot

    def _pilot(self, found: Coordinates) -> Pilot:
        dim = found.target.dim
        proposal = Proposal([found.whitening], np.ones(1), LEAST_DF + DF_PER_DIM * dim)
        return run_pilot(found.target, proposal, PILOT_SIZE + PILOT_SIZE_PER_DIM * dim, self.rng)

    def _refitted(self, found: Coordinates, pilot: Pilot, keep_warp: bool) -> Coordinates:
        target, warp, log_sds = _estimate(found), found.warp, self._log_sds
        inside = np.isfinite(pilot.log_ratios)
        points, weights = warp.forward(pilot.points[inside]), tempered_weights(pilot.log_ratios[inside], target.dim)
        if np.count_nonzero(weights) <= 2 * target.dim:  # too few for a covariance
            return found
        if not keep_warp:
            funnel = Funnel.fitted(points, weights, self.spec.layout.n_common, log_sds)
            warp = Composed(_least_skewed_scale(points, weights, log_sds), funnel)
        whitening = _whitening(warp.backward(points), weights)
        tilted = _towards_large_sds(points[:, log_sds], weights)
        target = replace(target, working=target.levels.matched(tilted @ points, target.working))
        trial = points[self.rng.choice(len(points), TRIAL_POINTS, p=tilted)]
        return self._coordinates(self._with_enough_nodes(target, trial), warp, whitening)


def _estimate(found: Coordinates) -> Estimated:
    assert isinstance(found.unwarped, Estimated)
    return found.unwarped


def _least_skewed_scale(points: Array, weights: Array, log_sds: Array) -> VarianceScale:
    """An sd that may be zero wants a scale that is linear in the variance, and one that may be huge wants the log."""
    usual = VarianceScale.around(_whitening(points, weights), log_sds)
    usual = replace(usual, width=SOFTER * usual.width)

    def skewness(lowering: float) -> Array:
        u = replace(usual, log_typical=usual.log_typical - lowering).backward(points)[:, log_sds]
        deviations = u - weights @ u
        return weights @ deviations**3 / (weights @ deviations**2) ** 1.5

    best = np.argmin(np.abs([skewness(lowering) for lowering in LOWERINGS]), axis=0)
    return replace(usual, log_typical=usual.log_typical - LOWERINGS[best])


def _towards_large_sds(log_sds: Array, weights: Array) -> Array:
    """Reweight points to favour large sds, where the estimate is noisiest, and a lucky one could hold a chain for long.

    Small sds need less care, since the effects' normal prior then outweighs any error in the working model.
    """
    if not log_sds.size:
        return weights
    order, tilted = np.argsort(log_sds.sum(axis=1)), np.empty(len(weights))
    tilted[order] = np.diff(np.cumsum(weights[order]) ** TILT, prepend=0)
    return tilted / tilted.sum()


def _whitening(points: Array, weights: Array) -> Whitening:
    """That of the points' weighted mean and covariance. The root is the correlations', since the sds differ vastly."""
    mean = weights @ points
    sds = np.sqrt(weights @ (points - mean) ** 2)
    standardised = (points - mean) / sds
    return Whitening(mean, sds[:, None] * matrix_power((standardised.T * weights) @ standardised, 0.5))
