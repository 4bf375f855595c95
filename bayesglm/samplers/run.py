"""Running samplers until one gives healthy draws."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from ..compute.arrays import Array
from ..compute.progress import bar_options
from ..errors import SamplingWarning, warn
from .base import Draws, Sampler
from .diagnostics import LEAST_ESS, MOST_R_HAT, Diagnostics, diagnose

DEFAULT_DRAWS, MOST_DRAWS = 4000, 32_000  # in all chains together


@dataclass(frozen=True)
class Run:
    sampler: str
    draws: Draws
    diagnostics: Diagnostics
    doubt: str | None


def run(samplers: Iterable[Sampler], watched: Callable[[Array], Array], draws: int | None) -> Run:
    """`watched` maps a sampler's points to the parameters whose diagnostics must be healthy."""
    with tqdm(**bar_options("draws")) as bar:
        for sampler in samplers:
            result = _run_one(sampler, watched, draws, bar)
            too_short_to_judge = draws is not None and draws * sampler.chains < DEFAULT_DRAWS
            if not result.doubt and (result.diagnostics.healthy or too_short_to_judge):
                break
    _warn_unless_healthy(result)
    return result


def _run_one(sampler: Sampler, watched: Callable[[Array], Array], draws: int | None, bar: Any) -> Run:
    def more(count: int) -> Draws:
        bar.total = bar.n + count * sampler.chains
        bar.set_description(sampler.name, refresh=False)
        return sampler.draw(count, bar.update)

    result = more(draws or max(-(-DEFAULT_DRAWS // sampler.chains), 100))
    while True:
        diagnostics, count = diagnose(watched(result.points)), result.points.shape[1]
        if draws or diagnostics.healthy or sampler.doubt() or 2 * count * sampler.chains > MOST_DRAWS:
            return Run(sampler.name, result, diagnostics, sampler.doubt())
        result = result.then(more(count))


def _warn_unless_healthy(result: Run) -> None:
    diagnostics = result.diagnostics
    faults = [result.doubt] if result.doubt else []
    if not diagnostics.least_ess >= LEAST_ESS:
        faults.append(f"the effective sample size is as low as {diagnostics.least_ess:.0f} (of {LEAST_ESS} needed)")
    if not diagnostics.r_hat.max() < MOST_R_HAT:
        faults.append(f"R-hat is as high as {diagnostics.r_hat.max():.3f} (the limit is {MOST_R_HAT})")
    if faults:
        remedy = (
            "Use sampler='auto', narrower or lighter-tailed priors, or a link that covers the mean's range."
            if result.doubt
            else "Ask for more draws, or leave draws= out; if that fails, use narrower priors or fewer terms."
        )
        warn(
            f"The {result.sampler} sampler's draws may be unreliable: {'; '.join(faults)}. {remedy}",
            SamplingWarning,
        )
