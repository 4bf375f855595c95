"""The priors that the user asked for, checked and matched to the design's columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design.build import Recipe
from ..design.encoder import DesignColumn
from ..design.formula import term_label
from ..errors import InputError, suggestion
from .distributions import Fixed, LocationScale, Positive


@dataclass(frozen=True)
class Request:
    """`Model`'s arguments about priors. None asks for the default."""

    prior: Any = None
    prior_intercept: Any = None
    prior_aux: Any = None
    center: bool = True


def coefficient_priors(request: Request, recipe: Recipe) -> list[LocationScale | None]:
    """The user's prior for each column, or None."""
    columns = recipe.encoder.columns
    if request.prior_intercept is not None and not recipe.formula.intercept:
        raise InputError("prior_intercept was given, but the formula has no intercept.")
    slopes = [column for column in columns if column.term]
    chosen = _by_key(request.prior, slopes) if isinstance(request.prior, Mapping) else [request.prior] * len(slopes)
    priors = [request.prior_intercept] * recipe.formula.intercept + chosen
    for prior in [*priors, *([] if isinstance(request.prior, Mapping) else [request.prior])]:
        if not isinstance(prior, LocationScale | None):
            raise InputError(f"A coefficient's prior is a Normal, StudentT, Cauchy or Flat, not {prior!r}.")
        if prior is not None and np.shape(prior.t[1]) not in ((), (recipe.family.predictors,)):
            raise InputError(f"{prior} needs one location, or one for each of the model's linear predictors.")
    return priors


def _keys(column: DesignColumn) -> list[str]:
    """The names that a column answers to, the most specific first."""
    keys = [column.name, term_label(column.term)]
    if len(column.term) == 1 and len(column.term[0].variables) == 1:
        keys.append(column.term[0].variables[0])
    return keys


def _by_key(priors: Mapping[Any, Any], slopes: list[DesignColumn]) -> list[Any]:
    known = dict.fromkeys(key for column in slopes for key in _keys(column))
    for key in priors:
        if key not in known:
            hint = "Use prior_intercept=." if key == "Intercept" else suggestion(key, known)
            raise InputError(f"prior= names {key!r}, which is not a slope of the model. {hint}")
    return [next((priors[key] for key in _keys(column) if key in priors), None) for column in slopes]


def aux_prior(request: Request, recipe: Recipe) -> Positive | Fixed | None:
    if request.prior_aux is not None and recipe.family.aux_name is None:
        raise InputError(f"prior_aux was given, but the {recipe.family.name} family has no sigma or shape.")
    return positive_prior(request.prior_aux, "prior_aux")


def positive_prior(prior: Any, option: str) -> Positive | Fixed | None:
    if not isinstance(prior, Positive | Fixed | None):
        raise InputError(
            f"{option} must be a prior for a positive parameter (Exponential, HalfNormal, HalfCauchy, "
            f"HalfStudentT, Gamma, InverseGamma, LogNormal, Flat or Fixed), not {prior!r}."
        )
    return prior
