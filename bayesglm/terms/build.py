"""A model's terms, with the user's priors and the defaults filled in."""

from ..design.build import Regression
from . import PENALISED
from .base import Scales
from .constant import extra_parameter
from .default_priors import common_term
from .layout import Layout
from .requested import Request, extra_priors


def layout_of(regression: Regression, request: Request, scales: Scales) -> Layout:
    family, common = regression.family, common_term(regression, request, scales)
    extras = [
        extra_parameter(parameter, prior or family.default_prior(parameter, scales.mean, scales.sd), regression.axis)
        for parameter, prior in zip(family.extra_parameters, extra_priors(request, family), strict=True)
    ]
    penalised = [term for kind in PENALISED.values() for term in kind.in_force(regression, request, scales)]
    return Layout(common, tuple(extras), tuple(penalised))
