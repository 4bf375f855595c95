"""A model's terms, with the user's priors and the defaults filled in."""

from ..design.build import Regression
from ..errors import InputError
from ..priors import Dirichlet
from . import PENALISED
from .base import Scales
from .common import Common
from .constant import extra_parameter
from .cutpoints import Cutpoints
from .default_priors import common_term
from .layout import Layout
from .requested import Request, extra_priors, intercept_priors


def layout_of(regression: Regression, request: Request, scales: Scales) -> Layout:
    family, common = regression.family, common_term(regression, request, scales)
    extras = [
        extra_parameter(parameter, prior or family.default_prior(parameter, scales.mean, scales.sd), regression.axis)
        for parameter, prior in zip(family.extra_parameters, extra_priors(request, family), strict=True)
        if not family.ordered
    ]
    penalised = [term for kind in PENALISED.values() for term in kind.in_force(regression, request, scales)]
    return Layout(common, tuple(extras), tuple(penalised), _cutpoints(common, request) if family.ordered else None)


def _cutpoints(common: Common, request: Request) -> Cutpoints:
    if not request.center:
        raise InputError("The cutpoints' prior is always at the means of the columns. Leave out center=False.")
    return Cutpoints(common, intercept_priors(request, common.regression)[0] or Dirichlet())
