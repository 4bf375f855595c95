"""Method 2: independence Metropolis. All proposals are drawn first, so the likelihood is a matrix product."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..compute.arrays import Array
from .base import Draws, Target, Tick, Whitening
from .diagnostics import pareto_k
from .proposal import Proposal

CHEAP = 2e5  # a target that costs less than this is sampled mostly in overheads, so more proposals are free
FEW, MOST_FRAMES = 15, 4  # in few dimensions, a pilot can fit a mixture
BATCH_WORK = 2e10  # operations between two reports of progress


@dataclass(frozen=True)
class Pilot:
    proposal: Proposal
    points: Array
    values: Array
    ratios: Array  # log target less log proposal

    @property
    def acceptance(self) -> float:
        """E min(w, w′) / E w, over all pairs of the pilot's ratios."""
        if not np.isfinite(self.ratios).any():
            return 0.0
        weights = np.sort(softmax(self.ratios))
        return float(weights @ np.arange(2 * len(weights) - 1, 0, -2) / len(weights))


def _try(target: Target, proposal: Proposal, count: int, rng: np.random.Generator) -> Pilot:
    points = proposal.draw(count, rng)
    values = target.log_density(points)
    return Pilot(proposal, points, values, values - proposal.log_density(points))


def first_pilot(target: Target, whitenings: list[Whitening], rng: np.random.Generator) -> Pilot:
    proposal = Proposal(whitenings, np.full(len(whitenings), 1 / len(whitenings)), df=max(10, 4 * target.dim))
    return _try(target, proposal, 1000 if target.cost < CHEAP else 256, rng)


def improved(target: Target, pilot: Pilot, rng: np.random.Generator, thorough: bool = False) -> Pilot:
    """Refit the proposal to its own draws, and patch it where that stalls, while it is worth the work."""
    count, best, stalls = max(10_000 if thorough else 2000, 5 * target.dim**2), pilot, 0
    least = 3 * (thorough or len(pilot.proposal.whitenings) > 1)  # modes need their shares fitted
    rounds = 0 if count > 20_000 else 12 if target.cost * count < 2e9 else 2 * (count <= 4000)
    for done in range(rounds):
        goal = (0.75 if target.cost < CHEAP else 0.55) if not stalls else 0.45
        settled = best.acceptance > goal and not heavy_tailed(best.ratios)
        if not pilot.acceptance or stalls > 3 or (settled and done >= least):
            break
        proposal = pilot.proposal
        if stalls and len(proposal.whitenings) < MOST_FRAMES and target.dim <= FEW:
            proposal = proposal.with_patch(pilot.points, pilot.ratios)
        proposal = proposal.refitted(pilot.points, pilot.ratios)
        pilot = _try(target, proposal.with_best_tails(pilot.points, pilot.values, pilot.ratios), count, rng)
        stalls += pilot.acceptance < 1.05 * best.acceptance
        # A pilot that has not yet found a long tail flatters its proposal, so a later one wins a near tie.
        best = pilot if pilot.acceptance > 0.9 * best.acceptance or heavy_tailed(best.ratios) else best
    return best


def promising(pilot: Pilot, target: Target) -> bool:
    """Whether this method should beat Hamiltonian Monte Carlo, which pays about ten densities for a draw."""
    enough = 0.12 if (target.cost < CHEAP and target.dim <= FEW) or target.bounded else 0.35
    return pilot.acceptance > enough and not heavy_tailed(pilot.ratios)


def heavy_tailed(ratios: Array) -> bool:
    """Whether the posterior's tails outrun the proposal's, which shortens intervals and spares R-hat.

    Pareto k also exceeds 0.7 when all the ratios are nearly equal, so the largest must matter too.
    """
    if not np.isfinite(ratios).any():
        return True
    largest = softmax(ratios).max()
    return bool(largest > max(10 / len(ratios), 0.002) and (largest > 0.1 or pareto_k(ratios) > 0.7))


def accept_in_turn(ratios: Array, rng: np.random.Generator) -> Array:
    """The Metropolis pass. Column 0 holds each chain's state; the result is the column held after each step."""
    thresholds = ratios[:, 1:] + rng.standard_exponential(ratios[:, 1:].shape)
    held = []
    for chain, limits in zip(ratios.tolist(), thresholds.tolist(), strict=True):
        current = 0
        for step, limit in enumerate(limits, 1):
            if limit > chain[current]:
                current = step
            held.append(current)
    return np.reshape(held, thresholds.shape)


class Independence:
    name = "independence"

    def __init__(self, target: Target, pilot: Pilot, chains: int, rng: np.random.Generator, batch: int) -> None:
        """`batch` is the fewest proposals that are worth a pass over the rows."""
        self.chains, self._target, self._rng, self._batch = chains, target, rng, batch
        self._proposal = pilot.proposal.with_best_tails(pilot.points, pilot.values, pilot.ratios)
        # Several proposals go to each kept draw where the acceptance is low, so that few draws are repeats.
        wanted = round(pilot.acceptance**-2) if target.cost < CHEAP else np.ceil(0.6 / pilot.acceptance)
        self._thin = int(min(wanted, 25))
        start = rng.choice(len(pilot.points), chains, p=softmax(pilot.ratios))
        self._points, self._values = pilot.points[start], pilot.values[start]
        self._ratios = np.zeros(0)

    def draw(self, count: int, tick: Tick) -> Draws:
        affordable = max(min(BATCH_WORK / self._target.cost, 2e6 / self._target.dim), self._batch)
        batch = max(int(affordable / (self.chains * self._thin)), 1)
        draws = self._advance(min(batch, count), tick)
        for done in range(batch, count, batch):
            draws = draws.then(self._advance(min(batch, count - done), tick))
        return draws

    def _advance(self, count: int, tick: Tick) -> Draws:
        new = self._proposal.draw(self.chains * count * self._thin, self._rng)
        values = np.column_stack([self._values, self._target.log_density(new).reshape(self.chains, -1)])
        points = np.hstack([self._points[:, None], new.reshape(self.chains, -1, self._target.dim)])
        ratios = values - self._proposal.log_density(points.reshape(-1, self._target.dim)).reshape(values.shape)
        held = (
            np.arange(self.chains)[:, None],
            accept_in_turn(ratios, self._rng)[:, self._thin - 1 :: self._thin],
        )
        self._points, self._values = points[held][:, -1], values[held][:, -1]
        self._ratios = np.append(self._ratios, ratios[:, 1:])
        tick(self.chains * count)
        return Draws(points[held], {"lp": values[held]})

    def doubt(self) -> str | None:
        if heavy_tailed(self._ratios):
            return f"the posterior's tails are heavier than the proposal's (Pareto k {pareto_k(self._ratios):.2f})"
        return None
