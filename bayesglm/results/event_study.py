"""An event study: the effect in each period, against that in a reference period, on the scale of the coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.regression import Regression
from ..errors import InputError, listing, suggestion, warn
from .changes import levels_of
from .estimable import IN_THE_SPAN
from .fitted import Fitted
from .ratios import ratios
from .scenarios import with_value
from .summary import describe
from .weighting import cases, uncounted

USUAL_REFERENCE = -1  # the last period before the event


def event_study(
    fitted: Fitted,
    frame: pd.DataFrame,
    period: str,
    treated: str | None,
    reference: Any,
    exponentiate: bool,
    prob: float,
) -> pd.DataFrame:
    """Anything else that the period interacts with is averaged over the rows."""
    fitted = fitted.with_groups(lambda _: False)
    regression, weights = uncounted(fitted.regression), cases(fitted.regression, frame)
    if regression.axis.size > 1:
        raise InputError(f"Under {regression.family} each class has its own effects. Use plot_effects().")
    if exponentiate:
        ratios(regression)  # which refuses where there are none
    periods, reference = _periods(regression, frame, period, reference)
    arms = {None: 1} if treated is None else dict(zip(_two_values(regression, frame, treated), (-1, 1), strict=True))
    shares = (weights / weights.sum())[None]

    def in_period(value: Any) -> Array:
        """The average of the mean's columns, and then the draws of its linear predictor."""
        rows, total = with_value(frame, period, value), np.zeros(())
        for arm, sign in arms.items():
            block = regression.block(rows if treated is None else with_value(rows, treated, arm), response=False)
            columns = shares[0] @ block.X * (np.arange(block.X.shape[1]) < block.spans[0].stop)
            total = total + sign * np.append(columns, fitted.summed_predictor(block, shares))
        return total

    found = np.array([in_period(value) for value in periods])
    columns, draws = np.hsplit(found - found[periods.index(reference)], [len(regression.terms)])
    if treated is not None and np.abs(draws).max() <= IN_THE_SPAN * np.abs(found[:, len(regression.terms) :]).max():
        raise InputError(f"The effect of {treated} is the same in every period. Add the term {treated}:C({period}).")
    if (unknown := _rests_on_the_prior(fitted, columns)).any():
        warn(
            f"The data cannot tell the effect at {period} = {listing(np.array(periods, object)[unknown])} from the "
            "other terms, so it is missing. Units that are never treated must be in the reference period, or else a "
            "second period must be merged with it."
        )
    draws[unknown] = np.nan
    return describe((np.exp(draws) if exponentiate else draws).T, pd.Index(periods, name=period), prob)


def _levels(regression: Regression, frame: pd.DataFrame, name: Any, role: str) -> list[Any] | None:
    if name not in regression.predictors:
        raise InputError(f"{role} is {name!r}, which is not a predictor. {suggestion(name, regression.predictors)}")
    return levels_of(regression, frame, name)


def _periods(regression: Regression, frame: pd.DataFrame, name: str, reference: Any) -> tuple[list[Any], Any]:
    """By default the reference is the one that the formula names, or else −1, or else the first."""
    if not (levels := _levels(regression, frame, name, "The period")):
        raise InputError(f"An event study has an effect for each period. Write C({name}) in the formula.")
    periods = [level for level in pd.factorize(frame[name], sort=True)[1].tolist() if level in levels]
    if reference is None:
        return periods, USUAL_REFERENCE if levels[0] == periods[0] and USUAL_REFERENCE in periods else levels[0]
    if reference not in periods:
        raise InputError(f"reference={reference!r} is not a value of {name}, which has {listing(periods, 12)}.")
    return periods, reference


def _two_values(regression: Regression, frame: pd.DataFrame, name: str) -> list[Any]:
    values = _levels(regression, frame, name, "treated=") or sorted(frame[name].unique().tolist())
    if len(values) != 2:
        raise InputError(f"treated= needs a column with two values, and {name} has {listing(values)}.")
    return values


def _rests_on_the_prior(fitted: Fitted, columns: Array) -> Array:
    if fitted.prior_only is None:
        return np.zeros(len(columns), bool)
    sds = fitted.beta[0].std(axis=0)
    directions = np.linalg.qr(fitted.prior_only / sds[:, None]).Q
    return np.linalg.norm(columns * sds @ directions, axis=1) > IN_THE_SPAN * np.linalg.norm(columns * sds, axis=1)
