"""The time of a default fit, from a frame in memory to the posterior, by the wall's clock."""

import time
import warnings
from dataclasses import dataclass

import numpy as np

import bayesglm as bg

REPEAT_SECONDS = 10  # No more fits begin after this long.
SLOW_FIT = 60  # seconds, beyond which a first fit counts as warm


@dataclass(frozen=True)
class Timed:
    seconds: float
    ess: float  # the least, bulk or tail, in `summary()`
    sampler: str
    warned: bool  # by a `SamplingWarning`

    @property
    def warning(self):
        return " (WARNED)" if self.warned else ""


def wants_more(times, most):
    return len(times) < most and sum(times) < REPEAT_SECONDS


def one_fit(formula, data, options, seed):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start = time.perf_counter()
        fit = bg.Model(formula, data, **options).fit(seed=seed, progress=False)
        seconds = time.perf_counter() - start
    warned = any(issubclass(warning.category, bg.SamplingWarning) for warning in caught)
    ess = fit.summary()[["ess_bulk", "ess_tail"]].to_numpy().min()
    return Timed(seconds, ess, fit.idata["posterior"].attrs["sampler"], warned)


def warm_fits(formula, data, options, most):
    """The median time and the worst ESS. The first fit counts only if it is so slow that a cold start is slight."""
    first = one_fit(formula, data, options, seed=0)
    fits = [first] if first.seconds > SLOW_FIT else []
    while wants_more([fit.seconds for fit in fits], most):
        fits.append(one_fit(formula, data, options, seed=len(fits) + 1))
    return Timed(
        seconds=np.median([fit.seconds for fit in fits]),
        ess=min(fit.ess for fit in fits),
        sampler=", ".join(sorted({fit.sampler for fit in fits})),
        warned=any(fit.warned for fit in fits),
    )


def print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(names):
    print_row(names)
    print_row(["---"] * len(names))
