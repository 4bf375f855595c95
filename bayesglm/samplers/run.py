"""Running samplers, one after another, until one gives healthy draws.

Unless the user has fixed the number of draws, each sampler's chains are doubled in length until R-hat and the effective
sample sizes are healthy. A sampler that doubts its own draws, or runs out of them, gives way to the next. If none is
left, the last one's draws are returned with a warning. Draws from different samplers are never pooled.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ..compute.arrays import Array
from ..compute.progress import Bar, bar_options
from ..errors import SamplingWarning, warn
from .base import Draws, Sampler
from .diagnostics import LEAST_ESS, MOST_R_HAT, Diagnostics, diagnose

DEFAULT_DRAWS = 4000  # in all chains together, as in Stan and PyMC with four chains
MOST_DRAWS = 32_000  # After three doublings, another sampler is a better hope than more draws.
LEAST_DRAWS_PER_CHAIN = 100  # However many chains there are, each must be long enough to show its autocorrelation.

type Watched = Callable[[Array], Array]  # from points to the parameters whose diagnostics must be healthy
type Missed = Callable[[Array], str | None]  # from points to words about any mass that they have not reached


@dataclass(frozen=True)
class Run:
    """One sampler's draws, with the evidence on whether to trust them."""

    sampler: str
    draws: Draws
    diagnostics: Diagnostics
    doubt: str | None


def run(
    samplers: Iterable[Sampler], watched: Watched, missed: Missed, draws: int | None, first: int = DEFAULT_DRAWS
) -> Run:
    """Return the first acceptable run, or else the last.

    `draws` is the length of each chain, or None to let the diagnostics decide, from `first` draws in all.
    """
    with Bar(**bar_options("draws")) as bar:
        for sampler in samplers:
            result = _run_one(sampler, watched, missed, draws, first, bar)
            if _acceptable(result, sampler.chains, draws):
                break
    return result


def _run_one(sampler: Sampler, watched: Watched, missed: Missed, draws: int | None, first: int, bar: Any) -> Run:
    def draw(count: int) -> Draws:
        bar.total = bar.n + count * sampler.chains
        bar.set_description(sampler.name, refresh=False)
        return sampler.draw(count, bar.update)

    so_far = draw(draws or max(math.ceil(first / sampler.chains), LEAST_DRAWS_PER_CHAIN))
    while True:
        doubt = sampler.doubt() or missed(so_far.points)
        result = Run(sampler.name, so_far, diagnose(watched(so_far.points)), doubt)
        if draws or not _worth_doubling(result):
            return result
        so_far = so_far.then(draw(so_far.points.shape[1]))


def _worth_doubling(result: Run) -> bool:
    """Tell whether more draws are needed and could help. They would not remove a sampler's doubt."""
    if result.diagnostics.healthy or result.doubt:
        return False
    chains, length = result.draws.points.shape[:2]
    return 2 * length * chains <= MOST_DRAWS


def _acceptable(result: Run, chains: int, draws: int | None) -> bool:
    """Tell whether to stop at this run. If the user asked for few draws, poor diagnostics do not blame the sampler."""
    if result.doubt:
        return False
    too_short_to_judge = draws is not None and draws * chains < DEFAULT_DRAWS
    return result.diagnostics.healthy or too_short_to_judge


def warn_unless_healthy(result: Run, difficulty: str) -> None:
    """`difficulty` holds any sentences on why the posterior is hard to sample."""
    faults = _faults(result)
    if not faults:
        return
    if result.doubt:
        remedy = "Leave out any sampler=; or use narrower or lighter-tailed priors, or a link that covers the range."
    else:
        remedy = "Ask for more draws, or leave draws= out; if that fails, use narrower priors or fewer terms."
    complaint = f"The {result.sampler} sampler's draws may be unreliable: {'; '.join(faults)}."
    warn(f"{complaint}{difficulty} {remedy}", SamplingWarning)


def _faults(result: Run) -> list[str]:
    """List what is wrong with a run. The comparisons are negated so that NaN counts as a fault."""
    ess = result.diagnostics.least_ess
    r_hat = result.diagnostics.r_hat.max()
    faults = []
    if result.doubt:
        faults.append(result.doubt)
    if not ess >= LEAST_ESS:
        faults.append(f"the effective sample size is as low as {ess:.0f} (of {LEAST_ESS} needed)")
    if not r_hat < MOST_R_HAT:
        faults.append(f"R-hat is as high as {r_hat:.3f} (the limit is {MOST_R_HAT})")
    return faults
