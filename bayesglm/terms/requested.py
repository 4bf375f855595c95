"""The priors that the user asked for, checked and matched to the design's columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design.encoder import DesignColumn
from ..design.formula import term_label
from ..design.linear_predictor import LinearPredictor
from ..design.regression import Regression
from ..design.structures import Neighbours
from ..errors import InputError, suggestion
from ..families import Parameter
from ..priors import Prior
from ..priors.distributions import LKJ, Bounded, Fixed, Flat, LocationScale, Positive
from ..priors.shrinkage import Shrinking

MEAN_NAMES = dict.fromkeys(["mean", "Intercept", "cutpoint"], "mu")  # other keys for the mean in `prior_intercept`


@dataclass(frozen=True)
class Request:
    """`Model`'s arguments about priors. None asks for the default."""

    prior: Any = None
    prior_intercept: Any = None
    prior_aux: Any = None
    center: bool = True
    prior_group: Any = None
    prior_cor: Any = None
    shrinks_wide_data: bool = True  # The classical fit does not.

    @property
    def named(self) -> list[Any] | None:
        """The terms that have priors of the user's; or None if a prior is on the intercept, or on every slope."""
        if self.prior_intercept is not None or not isinstance(self.prior, Mapping | None):
            return None
        return list(self.prior or ())

    def holds(self, prior: Prior) -> bool:
        """Whether the user gave this prior, for anything."""

        def is_in(given: Any) -> bool:
            return any(map(is_in, given.values())) if isinstance(given, Mapping) else repr(given) == repr(prior)

        return any(map(is_in, (self.prior, self.prior_intercept, self.prior_aux, self.prior_group, self.prior_cor)))


def coefficient_priors(request: Request, regression: Regression) -> list[list[LocationScale | Shrinking | None]]:
    """For each formula, the user's prior for each column, or None. A bare prior is for the mean's slopes."""
    each, by_name = regression.linear_predictors, isinstance(request.prior, Mapping)
    slopes = [[_labelled_keys(own, column) for column in own.columns if column.term] for own in each]
    if by_name:
        _check_keys(request.prior, [keys for own in slopes for keys in own], "prior", "slope of the model")
    priors = []
    for own, keys, intercept in zip(each, slopes, intercept_priors(request, regression), strict=True):
        chosen = (
            _by_key(request.prior, keys) if by_name else [request.prior if _is_of_the_mean(own) else None] * len(keys)
        )
        priors.append([intercept] * own.intercept + chosen)
    for prior in [*(prior for own in priors for prior in own), *([] if by_name else [request.prior])]:
        if not isinstance(prior, Shrinking):
            _check_coefficient_prior(prior, regression)
    return priors


def _is_of_the_mean(predictor: LinearPredictor) -> bool:
    return not predictor.parameter or predictor.is_of_a_cutpoint


def _labelled_keys(predictor: LinearPredictor, column: DesignColumn) -> list[str]:
    """A term under per_class() answers to its bare name too, at every cutpoint."""
    return [*map(predictor.label, _keys(column)), *(_keys(column) if predictor.is_of_a_cutpoint else ())]


def _check_coefficient_prior(prior: Any, regression: Regression) -> None:
    if not isinstance(prior, LocationScale | None):
        raise InputError(
            f"A coefficient's prior is a Normal, StudentT, Cauchy or Flat, not {prior!r}. Slopes can also share a "
            "Ridge() or a Horseshoe()."
        )
    if prior is not None and np.shape(prior.t[1]) not in ((), (regression.axis.size,)):
        raise InputError(f"{prior} needs one location, or one for each of the model's linear predictors.")


def intercept_priors(request: Request, regression: Regression) -> list[LocationScale | None]:
    """For each formula. In an ordinal model, the mean's is that of each cutpoint."""
    given = request.prior_intercept
    by_name = (
        {MEAN_NAMES.get(key, key): prior for key, prior in given.items()}
        if isinstance(given, Mapping)
        else {"mu": given}
    )
    names = [own.parameter or "mu" for own in regression.linear_predictors]
    for key, prior in by_name.items():
        if key not in names:
            constant = any(key == parameter.name for parameter in regression.family.extra_parameters)
            hint = "It is a constant, so use prior_aux=." if constant else suggestion(key, names)
            raise InputError(f"prior_intercept= names {key!r}, which has no formula. {hint}")
        own = regression.linear_predictors[names.index(key)]
        if prior is not None and not own.intercept and (own.parameter or not regression.family.ordered):
            raise InputError("prior_intercept was given, but the formula has no intercept.")
        _check_coefficient_prior(prior, regression)
    return [by_name.get(name) for name in names]


def _keys(column: DesignColumn) -> list[str]:
    """The names that a column answers to, the most specific first."""
    keys = [column.name, term_label(column.term)]
    if len(column.term) == 1 and len(column.term[0].variables) == 1:
        keys.append(column.term[0].variables[0])
    return keys


def _check_keys(priors: Mapping[Any, Any], columns: list[list[str]], option: str, role: str) -> None:
    known = dict.fromkeys(key for keys in columns for key in keys)
    for key in priors:
        if key not in known:
            is_intercept = option == "prior" and str(key).removesuffix("]").endswith("Intercept")
            hint = "Use prior_intercept=." if is_intercept else suggestion(key, known)
            raise InputError(f"{option}= names {key!r}, which is not a {role}. {hint}")


def _by_key(priors: Mapping[Any, Any], columns: list[list[str]]) -> list[Any]:
    return [next((priors[key] for key in keys if key in priors), None) for keys in columns]


def extra_priors(request: Request, regression: Regression) -> list[Positive | Fixed | None]:
    """The user's prior for each extra parameter that is a constant, or None. A bare prior is for the family's first."""
    family = regression.family
    given, constants = request.prior_aux, family.extra_parameters
    if regression.weighting.kind == "se":
        if given is not None:
            raise InputError("With se= there is no sigma. For the sd between studies, use prior_group=.")
        return [Fixed(1)]
    if regression.schedule:  # Where each visit has its own sigma, the family's is 1.
        sigma = error_priors(request, regression)[0]
        return [Fixed(1) if regression.schedule.visits else positive_prior(sigma, "prior_aux")]
    names = [parameter.name for parameter in family.plain.extra_parameters]
    if given is None:
        return [None] * len(constants)
    if family.ordered:
        raise InputError("prior_aux was given, but the ordinal family has only cutpoints. Use prior_intercept=.")
    if not names:
        raise InputError(f"prior_aux was given, but the {family.name} family has no sigma or shape.")
    by_name = given if isinstance(given, Mapping) else {names[0]: given}
    for key in by_name:
        if key not in names:
            raise InputError(
                f"prior_aux= names {key!r}, which the {family.name} family lacks. {suggestion(key, names)}"
            )
        if key in (parameter.name for parameter in family.modelled):
            raise InputError(
                f"prior_aux= is for constants, and {key} has a formula. Use prior_intercept={{{key!r}: ...}} and "
                f"prior={{'{key}[x]': ...}}."
            )
    return [_for_parameter(by_name.get(parameter.name), parameter) for parameter in constants]


def _for_parameter(prior: Any, parameter: Parameter) -> Positive | Fixed | None:
    lower, upper = parameter.limits
    if isinstance(prior, Bounded):
        suits = lower <= prior.limits[0] and prior.limits[1] <= upper
    elif isinstance(prior, Fixed):
        suits = lower < prior.value < upper
    elif parameter.has_limits:
        suits = prior is None
    else:
        return positive_prior(prior, "prior_aux")
    if not suits:
        kinds = "a Beta, a Uniform" if parameter.limits == (0, 1) else "a Uniform"
        raise InputError(
            f"{parameter.name} lies between {lower:g} and {upper:g}, so its prior cannot be {prior!r}. Give {kinds} "
            "within that range, or a Fixed value inside it."
        )
    return prior


def group_sd_priors(request: Request, regression: Regression) -> list[list[Positive | Fixed | None]]:
    """The user's prior for the sd of each term of each group, or None."""
    chosen, by_name = [], _by_name(request.prior_group, "prior_group", regression)
    for group in regression.groups:
        columns = [_keys(column) for encoder in group.encoders for column in encoder.columns]
        prior, others = by_name[group.name], [["share"]] * isinstance(group.structure, Neighbours)
        priors = [prior] * len(columns)
        if isinstance(prior, Mapping):
            _check_keys(prior, columns + others, "prior_group", f"term of {group.name}")
            priors = _by_key(prior, columns)
        if group.structure and any(isinstance(prior, Flat) for prior in priors):
            raise InputError(f"Flat() on the sd of {group.name}, whose levels are related, may be improper. Give none.")
        chosen.append([positive_prior(prior, "prior_group") for prior in priors])
    return chosen


def hyperpriors(request: Request, regression: Regression, name: str, roles: tuple[str, ...]) -> list[Any]:
    """The user's priors for a smooth or a series, or None. One that is not in a dict by role is for the sd."""
    given = _by_name(request.prior_group, "prior_group", regression)[name]
    by_role = given if isinstance(given, Mapping) else {"sd": given}
    _check_keys(by_role, [list(roles)], "prior_group", f"parameter of {name}")
    return [by_role.get(role) for role in roles]


def share_prior(request: Request, name: str) -> Any:
    """The user's prior for the spatial share of a group, or None."""
    given = request.prior_group.get(name) if isinstance(request.prior_group, Mapping) else None
    return given.get("share") if isinstance(given, Mapping) else None


def sd_prior(prior: Any, option: str = "prior_group") -> Positive | Fixed | None:
    if isinstance(prior, Flat):
        raise InputError(
            f"In {option}, Flat() on the sd of a smooth, a series or a visit may give an improper posterior. Give a "
            "proper prior, or none."
        )
    return positive_prior(prior, option)


def error_priors(request: Request, regression: Regression) -> tuple[Any, Any]:
    """The user's priors for the errors' sigma, and for their rho or their correlations; or None."""
    assert regression.schedule is not None
    given, is_serial = request.prior_aux, not regression.schedule.visits
    by_name = given if isinstance(given, Mapping) else {"sigma": given}
    _check_keys(by_name, [["sigma", "rho"] if is_serial else ["sigma"]], "prior_aux", "parameter of the errors")
    if is_serial:
        return by_name.get("sigma"), by_name.get("rho")
    return by_name.get("sigma"), _by_name(request.prior_cor, "prior_cor", regression)["errors"]


def correlation_priors(request: Request, regression: Regression) -> list[LKJ | None]:
    by_name = _by_name(request.prior_cor, "prior_cor", regression)
    priors = [by_name[group.name] for group in regression.groups]
    for prior in priors:
        if not isinstance(prior, LKJ | None):
            raise InputError(f"prior_cor must be an LKJ, such as LKJ(2), not {prior!r}.")
    if (
        request.prior_cor is not None
        and not _has_visits(regression)
        and not any(group.pairs for group in regression.groups)
    ):
        raise InputError("prior_cor was given, but no group term has correlated effects, as (1 + x | g) would.")
    return priors


def _has_visits(regression: Regression) -> bool:
    return regression.schedule is not None and bool(regression.schedule.visits)


def _by_name(given: Any, option: str, regression: Regression) -> dict[str, Any]:
    """For each group, series and smooth. The curves of one `by` share a key."""
    formula = regression.formula
    names = [own.name for kind in (regression.groups, formula.series, formula.smooths) for own in kind]
    names += ["errors"] * (option == "prior_cor" and _has_visits(regression))
    if given is not None and not names:
        raise InputError(f"{option} was given, but the formula has no group term such as (1 | g).")
    if not isinstance(given, Mapping):
        return dict.fromkeys(names, given)
    for key in given:
        if key not in names:
            raise InputError(f"{option}= names {key!r}, which is not a group of the model. {suggestion(key, names)}")
    return {name: given.get(name) for name in names}


def positive_prior(prior: Any, option: str) -> Positive | Fixed | None:
    if isinstance(prior, Bounded) or not isinstance(prior, Positive | Fixed | None):
        raise InputError(
            f"{option} must be a prior for a positive parameter (Exponential, HalfNormal, HalfCauchy, "
            f"HalfStudentT, Gamma, InverseGamma, LogNormal, Flat or Fixed), not {prior!r}."
        )
    return prior
