"""The independence Metropolis sampler (Tierney 1994, "Markov chains for exploring posterior distributions").

Every proposal comes from one distribution q, wherever the chain is. With p the posterior and w = p / q the
importance ratio, a chain at x moves to the proposal x′ with probability

    min(1, w(x′) / w(x)).

That is the Metropolis–Hastings rule, so the chain leaves p invariant whatever q is. The proposal is fitted beforehand
(`pilot.py`) and is fixed here. A poor one shows as repeated draws, or as a heavy tail in w, which `doubt` reports.
A mode that q never reaches shows in neither, so the modes are first folded into one (`fold.py`).

No proposal depends on the chain's state, so thousands are drawn at once, and their likelihoods are one matrix product.
"""

import numpy as np
from scipy.special import softmax

from ..compute.arrays import Array
from .base import Draws, Target, Tick
from .diagnostics import pareto_k
from .pilot import Sample, heavy_tailed, is_cheap

# Thinning trades evaluations of the density for fewer repeats among the draws that are kept.
MOVES_PER_DRAW = 0.6  # the accepted proposals to expect between kept draws, at least, when the density is costly
MOST_THINNING = 25  # It bounds the cost of a draw when hardly anything is accepted.

BATCH_WORK = 2e10  # the operations in a batch, which sets the wait between two reports of progress
BATCH_NUMBERS = 2e6  # the coordinates in a batch's proposals, which keeps each array of them to 16 MB


class Independence:
    """Independence Metropolis chains that use a pilot's proposal."""

    name = "independence"

    def __init__(self, target: Target, pilot: Sample, chains: int, rng: np.random.Generator, batch: int) -> None:
        """Start the chains. `batch` is the fewest proposals that are worth a pass over the rows."""
        self.chains = chains
        self._target = target
        self._rng = rng
        self._proposal = pilot.proposal
        self._thinning = _thinning(target, pilot.acceptance)
        self._draws_per_batch = max(int(_proposals_per_batch(target, batch) / (chains * self._thinning)), 1)
        # Pilot points resampled by their importance ratios are nearly posterior draws, so no warm-up is needed.
        starts = rng.choice(len(pilot.points), chains, p=softmax(pilot.log_ratios))
        self._current_points = pilot.points[starts]
        self._current_log_densities = pilot.log_densities[starts]
        self._all_log_ratios = np.zeros(0)  # of every proposal so far, accepted or not

    def draw(self, count: int, tick: Tick) -> Draws:
        batch = self._draws_per_batch
        draws = self._draw_batch(min(batch, count), tick)
        for done in range(batch, count, batch):
            draws = draws.then(self._draw_batch(min(batch, count - done), tick))
        return draws

    def _draw_batch(self, count: int, tick: Tick) -> Draws:
        """Continue every chain by `count` draws, with one call of the target's density."""
        chains, dim, thinning = self.chains, self._target.dim, self._thinning
        proposed = self._proposal.draw(chains * count * thinning, self._rng)
        proposed_log_densities = self._target.log_density(proposed)

        # Each chain has a row, which holds its current state and then its proposals.
        points = np.hstack([self._current_points[:, None], proposed.reshape(chains, -1, dim)])
        log_densities = np.column_stack([self._current_log_densities, proposed_log_densities.reshape(chains, -1)])
        log_ratios = log_densities - self._proposal.log_density(points.reshape(-1, dim)).reshape(chains, -1)

        visited = accept_in_turn(log_ratios, self._rng)
        kept = (np.arange(chains)[:, None], visited[:, thinning - 1 :: thinning])
        self._current_points = points[kept][:, -1]
        self._current_log_densities = log_densities[kept][:, -1]
        self._all_log_ratios = np.append(self._all_log_ratios, log_ratios[:, 1:])
        tick(chains * count)
        return Draws(points[kept], {"lp": log_densities[kept]})

    def doubt(self) -> str | None:
        if not heavy_tailed(self._all_log_ratios):
            return None
        return f"the posterior's tails are heavier than the proposal's (Pareto k {pareto_k(self._all_log_ratios):.2f})"


def accept_in_turn(log_ratios: Array, rng: np.random.Generator) -> Array:
    """Accept or reject each chain's proposals in order, and return the column that the chain is at after each.

    A row of `log_ratios` is a chain: column 0 is log w at its current state, and the others are at its proposals.
    The rule U < w′ / w, for a uniform U, is applied as log w < log w′ + E, since E = −log U is exponential.
    """
    proposed = log_ratios[:, 1:]
    thresholds = proposed + rng.standard_exponential(proposed.shape)
    visited = []
    # Each step waits on the last, and a Python loop reads lists faster than arrays.
    for chain_log_ratios, chain_thresholds in zip(log_ratios.tolist(), thresholds.tolist(), strict=True):
        current = 0
        for column, threshold in enumerate(chain_thresholds, start=1):
            if chain_log_ratios[current] < threshold:
                current = column
            visited.append(current)
    return np.reshape(visited, thresholds.shape)


def _thinning(target: Target, acceptance: float) -> int:
    """Choose how many proposals go to each kept draw.

    A chain makes a move once in 1 / acceptance proposals on average, but stays longer where w is large. If proposals
    cost next to nothing it is given the square of that number, as a rule of thumb, so that few draws are repeats.
    """
    if is_cheap(target):
        return min(round(acceptance**-2), MOST_THINNING)
    return int(min(np.ceil(MOVES_PER_DRAW / acceptance), MOST_THINNING))


def _proposals_per_batch(target: Target, least: int) -> float:
    """Take as many proposals as time and memory allow, but no fewer than `least`."""
    affordable = min(BATCH_WORK / target.cost, BATCH_NUMBERS / target.dim)
    return max(affordable, least)
