"""Families and links.

`Distribution` is the mathematics of a response. `General` adds what a regression asks of any family, and `Family` the
exponential form. `abilities.py` has what only some can do.
"""

from ..errors import InputError, suggestion
from .beta import Beta
from .beta_binomial import BetaBinomial
from .binomial import Bernoulli, Binomial
from .categorical import Categorical
from .exponential import Family
from .gamma import Gamma
from .gaussian import Gaussian, KnownVarianceGaussian
from .general import General
from .inverse_gaussian import InverseGaussian
from .links import Link
from .lognormal import LogNormal
from .negative_binomial import NegativeBinomial
from .ordered_beta import OrderedBeta
from .ordinal import Ordinal
from .other_names import OTHER_NAMES
from .parameter import Parameter
from .poisson import Poisson
from .proportional_hazards import ProportionalHazards
from .student_t import StudentT
from .tweedie import Tweedie
from .weibull import Weibull
from .zeros import (
    HurdleGamma,
    HurdleLogNormal,
    HurdleNegativeBinomial,
    HurdlePoisson,
    ZeroInflatedNegativeBinomial,
    ZeroInflatedPoisson,
)

__all__ = [
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Family",
    "Gamma",
    "Gaussian",
    "General",
    "InverseGaussian",
    "KnownVarianceGaussian",
    "Link",
    "LogNormal",
    "NegativeBinomial",
    "Parameter",
    "Poisson",
]

FAMILIES: dict[str, type[General]] = {
    family.name: family
    for family in (
        Gaussian, Bernoulli, Binomial, Poisson, Categorical,
        Gamma, InverseGaussian, NegativeBinomial, LogNormal,
        Ordinal, Beta, OrderedBeta, BetaBinomial, StudentT, Tweedie, Weibull, ProportionalHazards,
        ZeroInflatedPoisson, ZeroInflatedNegativeBinomial,
        HurdlePoisson, HurdleNegativeBinomial, HurdleGamma, HurdleLogNormal,
    )
}  # fmt: skip

type FamilyLike = str | General | type[General]
type LinkLike = str | Link | type[Link] | None


def resolve_family(family: FamilyLike, link: LinkLike) -> General:
    """A family with its link, from names, classes or instances. An instance keeps its state, and is not changed."""
    if isinstance(link, type) and issubclass(link, Link):
        link = link()
    if isinstance(family, General):
        vars(family).pop("_statistic_form", None)  # The user may have changed the state that this was found from.
        family = family.without_known()
        return family if link is None else family.with_link(link)
    if isinstance(family, type) and issubclass(family, General):
        return family(link)
    if not isinstance(family, str) or family not in FAMILIES:
        advice = OTHER_NAMES.get(str(family).partition("(")[0]) or suggestion(family, FAMILIES)
        raise InputError(f"Unknown family {family!r}. {advice}")
    return FAMILIES[family](link)
