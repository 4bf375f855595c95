"""The parts of a model that have unknowns: the common coefficients, the extra parameters and the penalised terms."""

from .base import Penalised
from .group import GroupTerm
from .smooth import SmoothTerm

# The kinds of penalised term, by the name under which they are saved. Those with one level come last.
PENALISED: dict[str, type[Penalised]] = {kind.kind: kind for kind in (GroupTerm, SmoothTerm)}
