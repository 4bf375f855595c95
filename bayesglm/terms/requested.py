"""The priors that the user asked for, checked and matched to the design's columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design.build import Regression
from ..design.encoder import DesignColumn
from ..design.formula import term_label
from ..errors import InputError, suggestion
from ..families import Family
from ..priors.distributions import LKJ, Fixed, LocationScale, Positive


@dataclass(frozen=True)
class Request:
    """`Model`'s arguments about priors. None asks for the default."""

    prior: Any = None
    prior_intercept: Any = None
    prior_aux: Any = None
    center: bool = True
    prior_group: Any = None
    prior_cor: Any = None


def coefficient_priors(request: Request, regression: Regression) -> list[LocationScale | None]:
    """The user's prior for each column, or None."""
    columns = regression.encoder.columns
    if request.prior_intercept is not None and not regression.formula.intercept:
        raise InputError("prior_intercept was given, but the formula has no intercept.")
    slopes = [column for column in columns if column.term]
    chosen = _by_key(request.prior, slopes) if isinstance(request.prior, Mapping) else [request.prior] * len(slopes)
    priors = [request.prior_intercept] * regression.formula.intercept + chosen
    for prior in [*priors, *([] if isinstance(request.prior, Mapping) else [request.prior])]:
        if not isinstance(prior, LocationScale | None):
            raise InputError(f"A coefficient's prior is a Normal, StudentT, Cauchy or Flat, not {prior!r}.")
        if prior is not None and np.shape(prior.t[1]) not in ((), (regression.family.predictors,)):
            raise InputError(f"{prior} needs one location, or one for each of the model's linear predictors.")
    return priors


def _keys(column: DesignColumn) -> list[str]:
    """The names that a column answers to, the most specific first."""
    keys = [column.name, term_label(column.term)]
    if len(column.term) == 1 and len(column.term[0].variables) == 1:
        keys.append(column.term[0].variables[0])
    return keys


def _by_key(
    priors: Mapping[Any, Any], slopes: list[DesignColumn], option: str = "prior", role: str = "slope of the model"
) -> list[Any]:
    known = dict.fromkeys(key for column in slopes for key in _keys(column))
    for key in priors:
        if key not in known:
            hint = "Use prior_intercept=." if (option, key) == ("prior", "Intercept") else suggestion(key, known)
            raise InputError(f"{option}= names {key!r}, which is not a {role}. {hint}")
    return [next((priors[key] for key in _keys(column) if key in priors), None) for column in slopes]


def extra_priors(request: Request, family: Family) -> list[Positive | Fixed | None]:
    """The user's prior for each extra parameter, or None. A bare prior is for the first."""
    given, names = request.prior_aux, [parameter.name for parameter in family.extra_parameters]
    if given is None:
        return [None] * len(names)
    if not names:
        raise InputError(f"prior_aux was given, but the {family.name} family has no sigma or shape.")
    by_name = given if isinstance(given, Mapping) else {names[0]: given}
    for key in by_name:
        if key not in names:
            raise InputError(
                f"prior_aux= names {key!r}, which the {family.name} family lacks. {suggestion(key, names)}"
            )
    return [positive_prior(by_name.get(name), "prior_aux") for name in names]


def group_sd_priors(request: Request, regression: Regression) -> list[list[Positive | Fixed | None]]:
    """The user's prior for the sd of each term of each group, or None."""
    chosen = []
    for group, prior in zip(regression.groups, _by_group(request.prior_group, "prior_group", regression), strict=True):
        columns = [column for encoder in group.encoders for column in encoder.columns]
        by_term = isinstance(prior, Mapping)
        priors = _by_key(prior, columns, "prior_group", f"term of {group.name}") if by_term else [prior] * len(columns)
        chosen.append([positive_prior(prior, "prior_group") for prior in priors])
    return chosen


def correlation_priors(request: Request, regression: Regression) -> list[LKJ | None]:
    priors = _by_group(request.prior_cor, "prior_cor", regression)
    for prior in priors:
        if not isinstance(prior, LKJ | None):
            raise InputError(f"prior_cor must be an LKJ, such as LKJ(2), not {prior!r}.")
    if request.prior_cor is not None and not any(group.pairs for group in regression.groups):
        raise InputError("prior_cor was given, but no group term has correlated effects, as (1 + x | g) would.")
    return priors


def _by_group(given: Any, option: str, regression: Regression) -> list[Any]:
    names = [group.name for group in regression.groups]
    if given is not None and not names:
        raise InputError(f"{option} was given, but the formula has no group term such as (1 | g).")
    if not isinstance(given, Mapping):
        return [given] * len(names)
    for key in given:
        if key not in names:
            raise InputError(f"{option}= names {key!r}, which is not a group of the model. {suggestion(key, names)}")
    return [given.get(name) for name in names]


def positive_prior(prior: Any, option: str) -> Positive | Fixed | None:
    if not isinstance(prior, Positive | Fixed | None):
        raise InputError(
            f"{option} must be a prior for a positive parameter (Exponential, HalfNormal, HalfCauchy, "
            f"HalfStudentT, Gamma, InverseGamma, LogNormal, Flat or Fixed), not {prior!r}."
        )
    return prior
