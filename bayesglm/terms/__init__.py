"""The parts of a model that have unknowns: the common coefficients, the extra parameters and the penalised terms."""

from .base import Penalised
from .group import GroupTerm
from .levels import Levels
from .related import RelatedGroup
from .series import SeriesTerm
from .smooth import SmoothTerm
from .surface import SurfaceTerm

# The kinds of penalised term, by the name under which they are saved. Those with one level come last.
PENALISED: dict[str, type[Penalised]] = {
    kind.kind: kind for kind in (GroupTerm, RelatedGroup, Levels, SeriesTerm, SmoothTerm, SurfaceTerm)
}
