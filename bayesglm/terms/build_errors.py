"""The term for `errors=`, with the user's priors and the defaults filled in."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..compute.blocks import joined
from ..design.regression import Design, Regression
from ..errors import InputError
from ..priors import LKJ, Exponential
from .autoregression import rho_prior
from .errors import Errors, SerialErrors
from .requested import Request, error_priors, sd_prior
from .unstructured import UnstructuredErrors


def errors_in_force(design: Design, request: Request, sd: float) -> Errors | None:
    """`sd` is that of the response. Visits may be different outcomes, so each one's own sd sets its default."""
    regression, schedule = design.regression, design.regression.schedule
    if schedule is None:
        return None
    sigma, correlation = error_priors(request, regression)
    if not schedule.visits:
        return SerialErrors(
            regression, rho_prior(correlation, schedule.alternates), 1 if correlation else schedule.step
        )
    if not isinstance(correlation, LKJ | None):
        raise InputError(f"prior_cor must be an LKJ, such as LKJ(2), not {correlation!r}.")
    (frame,), block = design.frames.gather(""), joined(design.rows, "")
    visits, y = schedule.occasions(frame).times, block.y - block.offset
    each = [y[visits == j] for j in range(len(schedule.visits))]
    for visit, own in zip(schedule.visits, each, strict=True):
        if len(own) > 1 and not np.ptp(own):
            raise InputError(
                f"The response is {own[0]:g} in every row where {schedule.call.time.label} is {visit!r}, as a change "
                "from baseline is at baseline, so that visit has no sigma. Leave its rows out."
            )
    unit = tuple(float(own.std(ddof=1)) if len(own) > 1 else sd for own in each)
    priors = tuple(sd_prior(sigma, "prior_aux") or Exponential(1 / size) for size in unit)
    return UnstructuredErrors(regression, priors, correlation or LKJ(1), unit, tuple(len(own) / len(y) for own in each))


def restored_errors(regression: Regression, saved: Mapping[str, Any]) -> Errors:
    assert regression.schedule is not None
    return (UnstructuredErrors if regression.schedule.visits else SerialErrors)(regression, **saved)
