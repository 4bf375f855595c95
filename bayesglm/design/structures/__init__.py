"""How the levels of a group are related: as neighbours on a map, by descent, or by a covariance that is given."""

from .base import Structure
from .covariance import Covariance
from .neighbours import Neighbours
from .pedigree import Pedigree

STRUCTURES: dict[str, type[Structure]] = {kind.__name__: kind for kind in (Neighbours, Pedigree, Covariance)}
