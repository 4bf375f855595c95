"""Means and sds that do not exist.

Draws always have a mean and an sd, even if their distribution has none. The number is then set by the most extreme
draw, and another seed gives quite another. There are two causes:

- The response lacks the moment, as a Student t does when nu is small. The family says so, draw by draw.
- The posterior lacks it, as does that of a lognormal's mean on few rows, or of the reciprocal of a linear predictor
  that may be near zero. This shows in the draws: their sd, which is about a quarter of a 95% interval, is wider than
  the whole interval.

An sd that does not exist is given as infinite, and a mean as NaN. Intervals and medians always exist.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block, Blocks
from ..design.regression import Regression
from ..errors import InputError, rows_named, warn
from ..families import General
from ..families.abilities import HeavyTailed
from .fitted import Fitted
from .weighting import uncounted

CENTRAL = (0.025, 0.975)
NEGLIGIBLE = 0.025  # the share of draws that may lack a moment, since a 95% interval leaves out as many on each side
MOST_FOR_AN_SD = 1.0  # the sd in widths of the central interval; a t with three degrees of freedom has 0.27
MOST_FOR_A_MEAN = 3.0  # The Monte Carlo error of 4,000 draws is then a twentieth of the interval.


def may_lack_moments(regression: Regression) -> bool:
    """Whether the mean can be far more extreme than the coefficients, as a probability or a sum of them cannot."""
    family = regression.family
    is_linear = family.link.name == "identity" and type(family.distribution).mean is General.mean
    return not (regression.outcome.is_probability or is_linear)


def tail_weight(draws: Array, axis: int) -> Array:
    return _weight(draws.mean(axis=axis), draws.std(axis=axis), *np.quantile(draws, CENTRAL, axis=axis))


def _weight(mean: Array, sd: Array, lower: Array, upper: Array) -> Array:
    """The sd over the width of the central interval. It is infinite if a draw is, and zero if there is no width."""
    return np.where(np.isinf(mean), np.inf, np.where(upper > lower, sd / (upper - lower), 0))


def existing(mean: Array, sd: Array, weight: Array) -> tuple[Array, Array]:
    """A mean and an sd, where the `tail_weight` of their draws allows them."""
    return np.where(weight > MOST_FOR_A_MEAN, np.nan, mean), np.where(weight > MOST_FOR_AN_SD, np.inf, sd)


def with_existing_moments(table: pd.DataFrame, draws: Array, suspect: Any) -> pd.DataFrame:
    """The table of draws shaped (..., its rows), of which only the `suspect` ones may lack moments."""
    if not len(table) or not np.any(suspect):
        return table
    weight = np.where(suspect, tail_weight(draws.reshape(-1, len(table)), axis=0), 0)
    mean, sd = existing(table["mean"].to_numpy(), table["sd"].to_numpy(), weight)
    return table.assign(mean=mean, sd=sd)


def with_notice(table: pd.DataFrame, medians: str) -> pd.DataFrame:
    """The table, after a warning if a mean is missing from it. `medians` says where to find those."""
    if len(labels := table.index[table["mean"].isna() & table["lower"].notna()]):
        warn(
            f"In {rows_named(labels)} the tails are too heavy for there to be a mean, so it is NaN. Use the interval, "
            f"or {medians}."
        )
    return table


def of_predictions(fitted: Fitted, frame: pd.DataFrame, kind: str, table: Array) -> Array:
    """`by_row`'s table, from one that has the CENTRAL quantiles as two further columns."""
    mean, sd, lower, upper, *central = np.moveaxis(table, -1, 0)
    weight = _weight(mean, sd, *central)
    if kind == "response" and not fitted.regression.outcome.is_probability:
        mean, sd = _of_responses(fitted, frame, mean[:, 0], sd[:, 0], weight[:, 0] > MOST_FOR_AN_SD)[..., None]
    elif kind != "linear" and may_lack_moments(fitted.regression):
        mean, sd = existing(mean, sd, weight)
    return np.stack([mean, sd, lower, upper], axis=-1)


def _of_responses(fitted: Fitted, frame: pd.DataFrame, mean: Array, sd: Array, erratic: Array) -> Array:
    """Where the moments of simulated responses are `erratic`, or may not exist, the family's own stand in for them."""
    family, moments = fitted.regression.family, np.array([mean, sd])
    asked = (erratic | isinstance(family.distribution, HeavyTailed)) & ~np.isnan(mean)
    if not asked.any():
        return moments

    of_means = fitted.of_kind("mean", None).regression.family

    def of_piece(piece: Block, eta: Array, _: object) -> Array:
        """By the laws of total expectation and total variance."""
        means = of_means.mean(eta, fitted.aux)[0]
        mean, sd = existing(means.mean(axis=0), means.std(axis=0), tail_weight(means, axis=0))
        noise = _mean_variance(family.outcome_variance(eta, fitted.aux, piece.given)[0])
        if fitted.regression.first_entry:  # The family's variance is of all times, and not of those after it.
            noise = np.full_like(noise, np.nan)
        return np.array([np.where(_lacks_a_mean(fitted, eta), np.nan, mean), np.sqrt(sd**2 + noise)])

    unweighted = replace(fitted, regression=replace(fitted.regression, weights=None))
    exact = np.hstack(list(unweighted.map(frame[asked], of_piece)))
    moments[:, asked] = np.where(erratic[asked] | ~np.isfinite(exact), exact, moments[:, asked])
    return moments


def _too_many(lacking: Array) -> Array:
    """The draws are on the first axis."""
    return np.mean(lacking, axis=0) > NEGLIGIBLE


def _lacks_a_mean(fitted: Fitted, eta: Array) -> Array:
    """For each row, whether its response does."""
    distribution, eta, aux = fitted.regression.family.unwrapped(eta, fitted.aux)
    has_mean = distribution.has_mean(aux) if isinstance(distribution, HeavyTailed) else True
    return _too_many(~np.broadcast_to(has_mean, eta.shape)[0])


def _mean_variance(variances: Array) -> Array:
    """The posterior mean of each row's variance, which may be infinite. A negligible few infinite draws are ignored."""
    infinite = np.isinf(variances)
    variances = np.where(infinite, np.median(variances, axis=0), variances)
    missing = _too_many(infinite) | (tail_weight(variances, axis=0) > MOST_FOR_A_MEAN)
    return np.where(missing, np.inf, variances.mean(axis=0))


def refuse_missing_mean(fitted: Fitted, frames: Blocks[pd.DataFrame]) -> None:
    """One row's μ is still its median, but an average of medians is neither the mean nor the median of the rows."""
    family = fitted.regression.family
    if not isinstance(family.distribution, HeavyTailed):
        return
    unweighted = replace(fitted, regression=uncounted(fitted.regression))

    def in_some_row(frame: pd.DataFrame) -> bool:
        return any(unweighted.map(frame, lambda _, eta, __: _lacks_a_mean(unweighted, eta).any()))

    if family.modelled:
        missing = any(frames.map(in_some_row, threaded=False))
    else:  # All the rows have the same tails.
        missing = bool(_lacks_a_mean(fitted, np.zeros((1, fitted.count, 1))).any())
    if missing:
        raise InputError(
            f"The tails of {fitted.regression.response.expression.label} may be too heavy for it to have a mean. "
            "Use parameter='mu', which averages the rows' medians."
        )


def refuse_infinite_variance(family: General, infinite: Array, result: str, instead: str) -> None:
    """`infinite` tells where the response's variance is, with the draws on its first axis."""
    if _too_many(infinite).any():
        raise InputError(
            f"There is no {result}: under family={family.name!r}, the response's variance is infinite in "
            f"{np.mean(infinite, axis=0).max():.0%} of the draws. {instead}"
        )
