"""Priors that several slopes share, and whose scale is learnt from them all."""

from dataclasses import dataclass

from .distributions import Prior


class Shrinking(Prior):
    """It is on the standardised slopes: those per sd of their columns, in units of the link's scale."""


@dataclass(frozen=True, repr=False)
class Ridge(Shrinking):
    """Standardised slopes share one normal prior, whose sd is learnt. It suits many small effects."""


@dataclass(frozen=True, repr=False)
class Horseshoe(Shrinking):
    """The regularised horseshoe on standardised slopes. It suits a few effects, about `expected`, among many nulls."""

    expected: float = 5
