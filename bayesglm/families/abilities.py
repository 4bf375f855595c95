"""What only some families can do. Ask with `isinstance`, of `family.distribution` if the family may be wrapped.

Two more have files of their own: `HazardFamily` in `hazard.py`, and `Subsamplable` in `taylor.py`.
"""

from abc import abstractmethod
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from ..compute.arrays import Array


@runtime_checkable
class TimeToEvent(Protocol):
    """A distribution of lifetimes, whose predictions may be of survival, hazards, medians and restricted means."""

    @abstractmethod
    def median(self, eta: Array, aux: Any) -> Array: ...

    @abstractmethod
    def restricted_mean(self, time: float, eta: Array, aux: Any) -> Array:
        """E[min(Y, time)], which is the area under the survival curve up to that time."""


@runtime_checkable
class HeavyTailed(Protocol):
    """A distribution whose variance, and even mean, may not exist."""

    @abstractmethod
    def has_mean(self, aux: Any) -> Array:
        """Whether E[y] exists. Where it does not, `mean` is the centre of the distribution."""


@runtime_checkable
class CountFromZero(Protocol):
    """A count whose zeros can be set apart, so that it can be the base of a hurdle or of zero inflation."""

    @abstractmethod
    def log_zero(self, eta: Array, aux: Any) -> Array:
        """log P(y = 0)."""

    @abstractmethod
    def random_positive(self, rng: np.random.Generator, eta: Array, aux: Any) -> Array:
        """Draws given that y > 0."""


class HasClasses:
    """A response that is one of several labels, coded from 0."""

    most_classes: ClassVar[float] = np.inf

    def with_classes(self, count: int) -> Self:
        """This family for a response with so many labels. The instance is not changed."""
        return self


class MassAtZero:
    """A distribution that gives zero a probability of its own, beside its counts or amounts."""

    atoms: ClassVar[tuple[float, ...]] = (0.0,)  # every value that has one


def atoms_of(distribution: object) -> tuple[float, ...]:
    """The values that have a probability of their own."""
    return distribution.atoms if isinstance(distribution, MassAtZero) else ()
