"""Exponential families and links. Nothing outside this package asks which family it has."""

from ..errors import InputError, suggestion
from .base import Family
from .binomial import Bernoulli, Binomial
from .categorical import Categorical
from .gamma import Gamma
from .gaussian import Gaussian, KnownVarianceGaussian
from .inverse_gaussian import InverseGaussian
from .links import Link
from .lognormal import LogNormal
from .negative_binomial import NegativeBinomial
from .poisson import Poisson

__all__ = [
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Family",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "KnownVarianceGaussian",
    "Link",
    "LogNormal",
    "NegativeBinomial",
    "Poisson",
]

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian, Bernoulli, Binomial, Poisson, Categorical,
        Gamma, InverseGaussian, NegativeBinomial, LogNormal,
    )
}  # fmt: skip

type FamilyLike = str | Family | type[Family]
type LinkLike = str | Link | type[Link] | None


def resolve_family(family: FamilyLike, link: LinkLike) -> Family:
    """A family with its link, from names, classes or instances."""
    if isinstance(link, type) and issubclass(link, Link):
        link = link()
    if isinstance(family, Family):
        return family if link is None else type(family)(link)
    if isinstance(family, type) and issubclass(family, Family):
        return family(link)
    if not isinstance(family, str) or family not in FAMILIES:
        raise InputError(f"Unknown family {family!r}. {suggestion(family, FAMILIES)}")
    return FAMILIES[family](link)
