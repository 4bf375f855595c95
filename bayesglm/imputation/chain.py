"""Fitting a model to each of several completed data sets, and pooling the draws.

Our own data sets come from Tanner and Wong's (1987) data augmentation. Each is fitted in full, and one of its draws
imputes the next. A mixture of those posteriors is the posterior given the observed values alone.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.progress import Bar, bar_options, showing
from ..design.completions import Completions
from ..errors import InputError, Note, SamplingWarning, check_choice, collected, warn
from ..posterior.specification import Specification, specify
from ..results.fitted import Fitted
from ..samplers.route import METHODS
from ..samplers.run import DEFAULT_DRAWS
from ..samplers.sample import draws_dataset, generator, sampled
from ..samplers.sampled import Sampled
from ..samplers.size import check_draws
from .imputer import Imputer
from .overrelaxation import Overrelaxation
from .stopping import FEWEST_SETS, MOST_SETS, Tally, planned_sets

MOST_LOST_VARIANCE = 0.1  # With more, a 95% interval covers under 93% of the time.
KEPT_DRAWS, FEWEST_KEPT = 8000, 200  # of all the data sets together, and of each
FIRST_DRAWS = 1200  # of each, which are doubled if they are not healthy
LEFT_OF_THE_START = 0.1  # in posterior sds, when the warm-up ends
FEWEST_WARM_UP, SLOWEST_RATE = 4, 0.85
MOST_ROUNDS = 2 * MOST_SETS
ONE_SD = (0.16, 0.5, 0.84)
MOST_DRIFT = 5  # posterior sds in a few rounds. By chance it is seldom over 3.
WARM_UP_DRAWS = 50  # in each chain, since only one draw is used


@dataclass(frozen=True)
class _Fitted:
    """What is kept of one data set's fit."""

    draws: Sampled  # with one chain
    summarised: Array  # those draws of a summary's rows
    notes: list[Note]


def posterior_of(
    spec: Specification, draws: int | None, chains: int | None, seed: Any, method: str, first: int = DEFAULT_DRAWS
) -> tuple[Specification, Sampled]:
    """Draw from any model. If it is imputed, there is a chain for each data set, which the specification then has."""
    if not (spec.design.imputation and spec.design.completions):
        return spec, sampled(spec, draws, chains, seed, method, first)
    check_choice("sampler", method, METHODS)
    check_draws(draws, chains, spec.layout.dim * FEWEST_SETS)
    fitter = _Fitter(spec, draws, chains, generator(seed), method)
    completions, fits = spec.design.completions, []
    with Bar(**bar_options("data sets")) as bar, showing(False):
        if spec.design.imputation.is_given:
            bar.total = completions.count
            for number in range(completions.count):
                fits.append(fitter.fit(completions.frame(number), number, completions.count))
                bar.update()
            _warn_if_too_few(spec, Tally.of(fit.summarised for fit in fits))
        else:
            completions, fits = _augmented(fitter, completions, bar)
    _warn_once(fits)
    length = None if draws else max(KEPT_DRAWS // len(fits), FEWEST_KEPT)
    design = replace(spec.design, completions=completions)
    design = design if spec.design.imputation.is_given else design.of_frame(completions.frame(0))
    return specify(design, spec.layout), Sampled.side_by_side([fit.draws for fit in fits], length)


@dataclass(frozen=True)
class _Fitter:
    spec: Specification
    draws: int | None
    chains: int | None
    rng: np.random.Generator
    method: str

    def fit(self, frame: pd.DataFrame, number: int, fewest_sets: int) -> _Fitted:
        most = max(KEPT_DRAWS // fewest_sets, FEWEST_KEPT)
        try:
            with collected() as notes:
                own = specify(self.spec.design.of_frame(frame), self.spec.layout)
                result = sampled(own, self.draws, self.chains, self.rng, self.method, max(most, FIRST_DRAWS))
        except InputError as error:
            raise InputError(f"In completed data set {number}: {error}") from None
        kept = result.diagnosed(own.layout).as_one_chain(None if self.draws else most)
        return _Fitted(kept, self.spec.layout.summarised(kept.points)[0], notes)

    def at(self, point: Array) -> Fitted:
        """The fit that has this one draw."""
        variables = self.spec.layout.variables(point[None, None])
        posterior = self._blank.copy(data={name: values for name, (_, values) in variables.items()})
        return Fitted.read(self.spec.description, posterior)

    @cached_property
    def _blank(self) -> xr.Dataset:
        """A posterior of one draw. Its labels take longer to make than a draw does."""
        layout = self.spec.layout
        return draws_dataset(layout.variables(np.zeros((1, 1, layout.dim))), layout.coords)


def _augmented(fitter: _Fitter, start: Completions, bar: Any) -> tuple[Completions, list[_Fitted]]:
    spec = fitter.spec
    assert spec.design.imputation is not None
    imputer = Imputer(spec.regression, start, spec.design.imputation.auxiliary, fitter.rng)
    imputer.sweep(None, is_tuning=True)
    _warm_up(fitter, imputer, _least_warm_up(start))
    if imputer.revise():
        _warm_up(fitter, imputer, _least_warm_up(start))

    values, fits, tally = [], [], Tally()
    planned, overrelaxation = planned_sets(_incomplete_share(start)), Overrelaxation(fitter.rng)
    for number in range(MOST_ROUNDS):
        frame = imputer.frame()
        fit = fitter.fit(frame, number, planned)
        fits.append(fit)
        values.append(Completions.of([frame], start.rows).values)
        tally.add(fit.summarised)
        while len(fits) >= planned and tally.starts_astray():
            del fits[0], values[0]
            tally.drop_first()
        needed = planned if len(fits) < planned else tally.sets_needed(overrelaxation.correlations)
        left = min(needed, MOST_SETS) - len(fits)
        bar.total = number + 1 + max(left, 0)
        bar.update()
        if left <= 0:
            break
        imputer.sweep(fitter.at(fit.draws.points[0, overrelaxation.choose(fit.summarised)]), is_tuning=False)
    _warn_if_mostly_missing(spec, tally.shares, needed)
    stacked = {name: np.concatenate([own[name] for own in values]) for name in start.rows}
    return Completions(frame, start.rows, stacked, len(fits)), fits


def _incomplete_share(start: Completions) -> float:
    return len(np.unique(np.concatenate(list(start.rows.values())))) / len(start.shared)


def _least_warm_up(start: Completions) -> int:
    """The start may be √rows posterior sds off. A round multiplies that by about the share of incomplete rows."""
    rate = min(_incomplete_share(start), SLOWEST_RATE)
    rounds = np.log(LEFT_OF_THE_START / np.sqrt(len(start.shared))) / np.log(rate)
    return max(math.ceil(rounds), FEWEST_WARM_UP)


def _warm_up(fitter: _Fitter, imputer: Imputer, least: int) -> None:
    """It goes on while any parameter is still on its way, as sigma is where the predictors all but fix the response."""
    spec, medians = fitter.spec, []
    for number in range(MOST_SETS):
        own = specify(spec.design.of_frame(imputer.frame()), spec.layout)
        with collected():
            points = sampled(own, WARM_UP_DRAWS, fitter.chains, fitter.rng, fitter.method).points
        imputer.sweep(fitter.at(fitter.rng.choice(np.concatenate(points))), is_tuning=True)
        lower, median, upper = np.quantile(spec.layout.summarised(points), ONE_SD, axis=(0, 1))
        medians.append(median)
        if number + 1 >= least and np.all(
            np.abs(median - medians[-FEWEST_WARM_UP]) <= MOST_DRIFT * (upper - lower) / 2
        ):
            return


def _warn_if_mostly_missing(spec: Specification, shares: Array, needed: int) -> None:
    if needed > 2 * MOST_SETS:
        warn(
            f"The missing values cause {shares.max():.0%} of the variance of {spec.layout.index[shares.argmax()]}, so "
            f"{MOST_SETS} data sets leave its estimate noisy, and it leans on the imputation model. Add auxiliary= "
            "columns that predict the gaps, or leave out the most incomplete predictor.",
            SamplingWarning,
        )


def _warn_if_too_few(spec: Specification, tally: Tally) -> None:
    """A mixture of m posteriors has (1 − 1/m) of the variance between them, where Rubin's rules have (1 + 1/m)."""
    shares = tally.shares
    if 2 * shares.max(initial=0) / len(tally) > MOST_LOST_VARIANCE:
        warn(
            f"The missing values cause {shares.max():.0%} of the variance of {spec.layout.index[shares.argmax()]}, so "
            f"{len(tally)} data sets make its interval too narrow. Impute {FEWEST_SETS} or more, or pass the "
            "incomplete frame with missing='impute'."
        )


def _warn_once(fits: list[_Fitted]) -> None:
    """The data sets' warnings differ in their figures, so those of one data set stand for each kind."""
    counts = Counter(category for fit in fits for category in {note.category for note in fit.notes})
    for category, found_in in counts.items():
        each = ([note.message for note in fit.notes if note.category is category] for fit in fits)
        where = "" if found_in == len(fits) else f"In {found_in} of the {len(fits)} completed data sets: "
        for message in max(each, key=len):
            warn(where + message, category)
