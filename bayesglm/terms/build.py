"""A model's terms, with the user's priors and the defaults filled in."""

import math

from ..design.regression import Regression
from ..errors import InputError
from ..families import Parameter
from ..priors import Dirichlet, Exponential, ExponentialCV, LogNormal
from ..priors.distributions import Positive
from ..priors.shrinkage import Shrinking
from . import PENALISED
from .base import Scales
from .common import Common
from .constant import extra_parameter
from .cutpoints import Cutpoints
from .default_priors import common_term
from .layout import Layout
from .requested import Request, coefficient_priors, extra_priors, intercept_priors
from .shrinkage import Shrinkage
from .tweedie_units import ShapeUnits
from .wide import shrunk_if_wide


def layout_of(regression: Regression, request: Request, scales: Scales) -> Layout:
    family, shape = regression.family, ShapeUnits.of(regression, request, scales.mean)
    asked = coefficient_priors(request, regression)
    in_force = [shrunk_if_wide(asked[0], regression, scales.basis), *asked[1:]] if request.shrinks_wide_data else asked
    common = common_term(regression, in_force, request.center, scales, shape)
    extras = [
        extra_parameter(parameter, prior or _default_prior(common, parameter, scales, shape), regression.axis)
        for parameter, prior in zip(family.extra_parameters, extra_priors(request, regression), strict=True)
        if not family.ordered
    ]
    penalised = [term for kind in PENALISED.values() for term in kind.in_force(regression, request, scales)]
    cutpoints = _cutpoints(common, request) if family.ordered else None
    by_default = not any(isinstance(prior, Shrinking) for own in asked for prior in own)
    shrinkage = Shrinkage.in_force(common, [prior for own in in_force for prior in own], scales, by_default)
    return Layout(common, tuple(extras), tuple(penalised), cutpoints, shrinkage, shape.per_power)


def stated_labels(layout: Layout, request: Request) -> tuple[str, ...]:
    """Those of the layout's priors that are the user's."""
    of_columns = dict(zip(layout.common.priors, ~layout.common.default, strict=True))
    if layout.shrinkage:
        of_columns |= dict.fromkeys(layout.shrinkage.priors, not layout.shrinkage.by_default)
    known = layout.priors.items()
    return tuple(
        label for label, prior in known if (of_columns[label] if label in of_columns else request.holds(prior))
    )


def _default_prior(common: Common, parameter: Parameter, scales: Scales, shape: ShapeUnits) -> Positive:
    prior = common.regression.family.default_prior(parameter, scales.mean, scales.sd)
    if parameter.name == "shape" and isinstance(prior, LogNormal):
        prior = shape.applied(prior)
    if parameter.name == "sigma" and isinstance(prior, Exponential):
        # A censored row bounds a coefficient only in units of sigma, so each wide prior multiplies sigma's density by
        # up to sigma. This rate takes that back at the intercept-only fit. One power stays: that fit's own sigma is
        # too small by the degree of freedom that its intercept took.
        inflating = max(int(common.default.sum()) - 1, 0)
        prior = Exponential(prior.rate * (1 + scales.censored * inflating))
    return _for_average_precision(prior, parameter, scales)


def _for_average_precision(prior: Positive, parameter: Parameter, scales: Scales) -> Positive:
    """A dispersion's default is for a row of average precision, so the scale of precision weights changes nothing."""
    if scales.precision == 1 or not parameter.dispersion_power:
        return prior
    factor = scales.precision ** (1 / parameter.dispersion_power)
    match prior:
        case Exponential():
            return Exponential(prior.rate / factor)
        case ExponentialCV():
            return ExponentialCV(prior.rate, prior.unit * factor)
        case LogNormal():
            return LogNormal(prior.loc + math.log(factor), prior.scale)
    return prior


def _cutpoints(common: Common, request: Request) -> Cutpoints:
    if not request.center:
        raise InputError("The cutpoints' prior is always at the means of the columns. Leave out center=False.")
    return Cutpoints(common, intercept_priors(request, common.regression)[0] or Dirichlet())
