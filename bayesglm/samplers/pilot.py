"""Pilot runs, which fit the independence sampler's proposal and tell whether that sampler is worth running.

A pilot is an importance sample: points x from a proposal q, each with its importance ratio w = p(x) / q(x) to the
posterior p. The ratios predict the sampler's acceptance rate, and weight the points to which the next proposal is
fitted. This is adaptive importance sampling. It ends before the chains start, so it cannot bias them.

The thresholds are rules of thumb. They trade time spent on pilots against time spent on rejected proposals.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from ..compute.arrays import Array
from .base import Proposer, Target
from .coordinates.whitening import Whitening
from .diagnostics import pareto_k
from .proposal import Proposal

# Two kinds of target get more patience.
CHEAP = 2e5  # Below this many operations a point, the time goes mostly to overheads, so more proposals are nearly free.
FEW = 15  # In up to this many dimensions, a pilot has enough points to fit a mixture.

# The first pilot need only show whether the Laplace approximation will do, so it is small.
FIRST_SIZE, FIRST_SIZE_IF_CHEAP = 256, 1000
# A t's squared radius varies like a normal's only if df is well above dim, so its df must grow with the dimension.
FIRST_DF_PER_DIM, LEAST_FIRST_DF = 4, 10
# A pilot seldom meets a skewed posterior's long tail, and would choose a proposal that is too short for it.
SKEWED_DF, SKEWED_DF_PER_DIM = 4, 1.5

# Later pilots must estimate a covariance matrix, and have about ten points for each of its dim² / 2 entries.
REFIT_SIZE, THOROUGH_REFIT_SIZE = 2000, 10_000
REFIT_SIZE_PER_SQUARED_DIM = 5

# How many times the proposal may be refitted.
MOST_REFIT_SIZE = 20_000  # A larger pilot would cost several times what the draws do, so none is run.
QUICK_PILOT_WORK, QUICK_REFITS = 2e9, 12  # A pilot of fewer operations can be repeated until it stops helping.
SMALL_REFIT_SIZE, SLOW_REFITS = 4000, 2  # A slower one is repeated only if it costs no more than the default draws.
LEAST_THOROUGH_REFITS = 3  # After one failure, a high acceptance rate may mislead.

# The acceptance rates at which refitting stops. The goal is higher where pilots are cheap, and lower once they stall.
GOAL, GOAL_IF_CHEAP, GOAL_IF_STALLED = 0.55, 0.75, 0.45
LEAST_GAIN = 1.05  # A refit has stalled unless it multiplies the best acceptance rate so far by this much.
MOST_STALLS = 3  # A stall may add a component, so a few are allowed before giving up.
MOST_COMPONENTS = 4  # Each adds a mean and a covariance to fit, and makes the proposal's density dearer.
NEAR_TIE = 0.9  # Acceptance rates within this ratio count as equal.

# Below this acceptance rate Hamiltonian Monte Carlo should win, though it pays about ten densities for a draw.
LEAST_ACCEPTANCE = 0.35
LEAST_ACCEPTANCE_IF_HMC_IS_SLOW = 0.12

# The signs of a heavy tail in the importance ratios. A weight is a ratio as a share of their sum.
# Beyond this Pareto k the ratios have no variance, and a chain's error can be many times what its ESS suggests. The
# usual limit of 0.7 is for ratios that are smoothed, as in LOO, and a Metropolis step smooths nothing.
MOST_PARETO_K = 0.5
HARMLESS_MULTIPLE, HARMLESS_WEIGHT = 10, 0.002  # A weight within this multiple of the mean, or this small, is no risk.
DOMINANT_WEIGHT = 0.1  # One point with more of the weight than this is enough evidence, whatever k is.


@dataclass(frozen=True)
class Sample[Q: Proposer]:
    """An importance sample of the target, and the proposal that it was drawn from."""

    proposal: Q
    points: Array
    log_densities: Array  # log p
    log_ratios: Array  # log w = log p − log q

    @property
    def acceptance(self) -> float:
        """The sampler's expected acceptance rate, E min(w, w′) / E w, estimated from all pairs of points."""
        if not np.isfinite(self.log_ratios).any():
            return 0.0
        weights = np.sort(softmax(self.log_ratios))
        # Of n weights, the smallest is the minimum of 2n − 1 ordered pairs, the next of 2n − 3, and so on.
        pairs = np.arange(2 * len(weights) - 1, 0, -2)
        return float(weights @ pairs / len(weights))


type Pilot = Sample[Proposal]  # whose proposal can be refitted to it


def first_pilot(target: Target, whitening: Whitening, rng: np.random.Generator, skewed: bool = False) -> Pilot:
    """Try a multivariate t that has this whitening. If the posterior is `skewed`, every refit keeps long tails."""
    most_df = SKEWED_DF + SKEWED_DF_PER_DIM * target.dim if skewed else np.inf
    df = min(max(LEAST_FIRST_DF, FIRST_DF_PER_DIM * target.dim), most_df)
    size = FIRST_SIZE_IF_CHEAP if is_cheap(target) else FIRST_SIZE
    return run_pilot(target, Proposal([whitening], np.ones(1), df, most_df=most_df), size, rng)


def improved(target: Target, pilot: Pilot, rng: np.random.Generator, thorough: bool = False) -> Pilot:
    """Refit the proposal to its own pilot and try it again, while that is worth the work. Return the best pilot.

    A `thorough` search is the second attempt, after the first has failed. It has larger pilots, and more of them.
    """
    size = _refit_size(target, thorough)
    least_refits = LEAST_THOROUGH_REFITS if thorough else 0
    best = latest = pilot
    stalls = 0
    for refits in range(_most_refits(target, size)):
        if latest.acceptance == 0:  # No point fell in the support, so there is nothing to fit.
            break
        if stalls > MOST_STALLS:
            break
        if refits >= least_refits and _good_enough(best, target, stalled=stalls > 0):
            break
        proposal = _next_proposal(latest, target, stalled=stalls > 0)
        latest = run_pilot(target, proposal, size, rng)
        if latest.acceptance < LEAST_GAIN * best.acceptance:
            stalls += 1
        if _supersedes(latest, best):
            best = latest
    return best


def with_best_tails(pilot: Pilot) -> Pilot:
    """Give the proposal the tails under which the pilot's ratios would vary least. Its acceptance is then a floor."""
    return replace(pilot, proposal=pilot.proposal.with_best_tails(pilot.points, pilot.log_densities, pilot.log_ratios))


def promising(pilot: Sample[Any], target: Target) -> bool:
    """Tell whether the independence sampler, with this pilot's proposal, should beat Hamiltonian Monte Carlo."""
    least = LEAST_ACCEPTANCE_IF_HMC_IS_SLOW if _hmc_is_slow(target) else LEAST_ACCEPTANCE
    return pilot.acceptance > least and not heavy_tailed(pilot.log_ratios)


def heavy_tailed(log_ratios: Array) -> bool:
    """Tell whether the posterior's tails are heavier than the proposal's.

    The chains then seldom reach those tails, which shortens intervals while R-hat looks healthy. Pareto k alone will
    not do, because it is blind to scale, and can be large when all the ratios are nearly equal.
    """
    if not np.isfinite(log_ratios).any():
        return True
    largest_weight = softmax(log_ratios).max()
    harmless_weight = max(HARMLESS_MULTIPLE / len(log_ratios), HARMLESS_WEIGHT)
    if largest_weight > harmless_weight:
        return bool(largest_weight > DOMINANT_WEIGHT or pareto_k(log_ratios) > MOST_PARETO_K)
    return False


def is_cheap(target: Target) -> bool:
    """Tell whether the density costs so little that extra evaluations hardly add to the time of a fit."""
    return target.cost < CHEAP


def run_pilot[Q: Proposer](target: Target, proposal: Q, size: int, rng: np.random.Generator) -> Sample[Q]:
    """Draw an importance sample of this size."""
    points = proposal.draw(size, rng)
    log_densities = target.log_density(points)
    return Sample(proposal, points, log_densities, log_densities - proposal.log_density(points))


def _refit_size(target: Target, thorough: bool) -> int:
    least = THOROUGH_REFIT_SIZE if thorough else REFIT_SIZE
    return max(least, REFIT_SIZE_PER_SQUARED_DIM * target.dim**2)


def _most_refits(target: Target, size: int) -> int:
    """Decide how many pilots of this size can be afforded."""
    if size > MOST_REFIT_SIZE:
        return 0
    if target.cost * size < QUICK_PILOT_WORK:
        return QUICK_REFITS
    if size <= SMALL_REFIT_SIZE:
        return SLOW_REFITS
    return 0


def _good_enough(pilot: Pilot, target: Target, stalled: bool) -> bool:
    return pilot.acceptance > _acceptance_goal(target, stalled) and not heavy_tailed(pilot.log_ratios)


def _acceptance_goal(target: Target, stalled: bool) -> float:
    if stalled:
        return GOAL_IF_STALLED
    if is_cheap(target):
        return GOAL_IF_CHEAP
    return GOAL


def _next_proposal(pilot: Pilot, target: Target, stalled: bool) -> Proposal:
    """Fit a proposal to a pilot. If refitting alone has stalled, first add a component, where there is room for one."""
    proposal = pilot.proposal
    has_room = len(proposal.whitenings) < MOST_COMPONENTS and target.dim <= FEW
    if stalled and has_room:
        proposal = proposal.with_new_component(pilot.points, pilot.log_ratios)
    proposal = proposal.refitted(pilot.points, pilot.log_ratios)
    return proposal.with_best_tails(pilot.points, pilot.log_densities, pilot.log_ratios)


def _supersedes(later: Pilot, earlier: Pilot) -> bool:
    """Let the later pilot win a near tie, since one that has not yet found a long tail flatters its proposal."""
    return later.acceptance > NEAR_TIE * earlier.acceptance or heavy_tailed(earlier.log_ratios)


def _hmc_is_slow(target: Target) -> bool:
    """Tell whether HMC would lose time to its overheads, as on a small target, or to paths that leave the support."""
    small = is_cheap(target) and target.dim <= FEW
    return small or target.bounded
