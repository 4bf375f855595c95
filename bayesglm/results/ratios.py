"""What the exponent of a coefficient is a ratio of. Summaries, tables, plots and the report all ask here."""

import ast
from dataclasses import dataclass

from ..design.regression import Regression
from ..errors import InputError
from ..families import General
from ..families.abilities import TimeToEvent
from ..families.competing import CompetingRisks
from ..families.lognormal import LogNormal
from ..families.ordered_beta import OrderedBeta
from ..families.parameter import Parameter
from ..families.proportional_hazards import ProportionalHazards
from ..families.weibull import Weibull
from ..families.zeros import ExtraZeros, Hurdle

INSTEAD = "Leave out exponentiate=True, and use effects(), whose scale='ratio' compares two averages."
TITLES = {"odds": "Odds ratio", "hazards": "Hazard ratio", "times": "Time ratio", "risks": "Risk ratio"}


@dataclass(frozen=True)
class Ratio:
    name: str  # completes "a ratio of ..."
    of: str = ""  # the part or transform of the response that it is about, if not the response itself

    def __str__(self) -> str:
        return f"{self.name} of {self.of}" if self.of else self.name

    @property
    def title(self) -> str:
        """As the axis of a plot names it."""
        return TITLES.get(str(self), f"Ratio of {self}")


@dataclass(frozen=True)
class NoRatio:
    reason: str  # with what to type instead


def ratios(regression: Regression) -> dict[str, Ratio]:
    """For each formula, by its parameter, which is "" for the mean's. Refused unless every one gives a ratio."""
    found = {}
    for own in regression.linear_predictors[: max(len(regression.formula.texts), 1)]:  # Any others were not typed.
        ratio = ratio_of(regression, own.parameter)
        if isinstance(ratio, NoRatio):
            raise InputError(ratio.reason)
        found[own.parameter] = ratio
    return found


def ratio_of(regression: Regression, parameter: str = "") -> Ratio | NoRatio:
    family = regression.family.distribution
    if parameter and not regression.linear_predictors[regression.predictor_of(parameter)].is_of_a_cutpoint:
        return _of_parameter(family, next(p for p in regression.family.modelled if p.name == parameter))
    match family.link.name:
        case "identity" if _is_lognormal(family):
            return _of_amounts(regression)
        case "identity":
            return _of_a_transformed_response(regression)
        case "log":
            return Ratio("risks") if regression.outcome.is_probability else _of_amounts(regression)
        case "logit" if isinstance(family, OrderedBeta):
            return Ratio("odds", "the mean between 0 and 1")
        case "logit" | "softmax":
            return Ratio("odds") if regression.outcome.is_probability else Ratio("odds", "the mean")
        case "cloglog" if family.ordered:
            return NoRatio(
                "Under family='ordinal' with the cloglog link, a positive coefficient lowers the hazard, so its "
                "exponent is not the hazard ratio. That is np.exp(-fit.summary()[['median', 'upper', 'lower']]), "
                "where the interval's ends change places."
            )
        case "cloglog" if regression.outcome.is_probability:
            return Ratio("hazards")
    return NoRatio(f"Under {regression.family} the exponent of a coefficient is no ratio. {INSTEAD}")


def _of_parameter(family: General, parameter: Parameter) -> Ratio | NoRatio:
    if not parameter.has_limits:
        return Ratio(parameter.name)
    if isinstance(family, ExtraZeros):
        return Ratio("odds", "a zero" if isinstance(family, Hurdle) else "a structural zero")
    if parameter.limits == (0, 1):
        return Ratio("odds", parameter.name)
    return NoRatio(f"In the formula for {parameter.name} the exponent of a coefficient is no ratio. {INSTEAD}")


def _is_lognormal(family: General) -> bool:
    return isinstance(family.base if isinstance(family, ExtraZeros) else family, LogNormal)


def _of_amounts(regression: Regression) -> Ratio:
    """The terms multiply μ. They multiply the response's mean too, unless another part of the model moves that."""
    family, response = regression.family.distribution, regression.response.expression
    modelled = {parameter.name for parameter in regression.family.modelled}
    name = "medians" if _is_lognormal(family) and "sigma" in modelled else "means"
    if isinstance(family, ProportionalHazards | CompetingRisks):
        return Ratio("hazards")
    if isinstance(family, Hurdle) and family.discrete:
        return Ratio(name, "the count before truncation")
    if isinstance(family, ExtraZeros) and ("zero" in modelled or name == "medians"):
        return Ratio(name, "the positive values" if isinstance(family, Hurdle) else "the count part")
    if isinstance(family, TimeToEvent) and "event" in regression.formula.observed and not modelled:
        name = "times"  # Every quantile is multiplied alike.
    elif isinstance(family, Weibull) and modelled:
        name = "scales"
    elif "mean" in family.written_by_user and not _is_lognormal(family):
        name = "mu"
    return Ratio(name, "" if response.is_column else response.label)


def _of_a_transformed_response(regression: Regression) -> Ratio | NoRatio:
    """A difference between means of logs is the log of a ratio of geometric means."""
    response = regression.response.expression
    function = None if response.function in regression.evaluator.functions else response.function
    if function and isinstance(response.tree, ast.Call) and response.tree.args:
        inner = response.tree.args[0]
        match function.removeprefix("np."):
            case "log":
                return Ratio("geometric means", "" if isinstance(inner, ast.Name) else ast.unparse(inner))
            case "log1p":
                return Ratio("geometric means", f"1 + {ast.unparse(inner)}")
            case "logit":
                return Ratio("geometric mean odds", ast.unparse(inner))
    if regression.weighting.kind == "se" and response.is_column:
        return Ratio(f"exp({response.label})")  # To ask is to say that the published estimates are logs.
    return NoRatio(
        f"Under the identity link a coefficient is a difference in {response.label}, and its exponent is no ratio. "
        f"{INSTEAD} Or model a natural log, with link='log' or with log(y) as the response."
    )
