"""What follows when a formula lacks a term's margin, which is that term without one of its factors.

A factor is coded by contrasts where its margin is in the model, and otherwise by a column for every level.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ..errors import InputError
from .expression import Expression
from .formula import Term, term_label


def without_margins(terms: Sequence[Term]) -> set[Expression]:
    """The factors that lack their margin in some term. That of a main effect is the intercept."""
    present = set(map(frozenset, terms))
    return {factor for term in terms for factor in term if frozenset(term) - {factor} not in present}


def refuse_false_margins(terms: Sequence[Term], categorical: Collection[Expression]) -> None:
    """Refuse a formula from which R would drop a column.

    R takes a margin to be in the model if it is part of an earlier term. That is so if the rest of that term is
    categorical: `g:h` spans `g`. But `x:g` does not, so R's model for `x:g + g:h` depends on which level of h is first.
    """
    present, earlier = set(map(frozenset, terms)), defaultdict[Expression, list[Term]](list)
    in_order = ((term, factor) for term in terms for factor in term if factor in categorical)
    stands_for_intercept = None if () in terms else next(in_order, None)  # R gives this one all its columns.
    for term in terms:
        for factor in term:
            margin = frozenset(term) - {factor}
            if factor not in categorical or not margin or margin in present or (term, factor) == stands_for_intercept:
                continue
            containing = [other for other in min((earlier[f] for f in margin), key=len) if margin.issubset(other)]
            if containing and not any(all(f in categorical or f in margin for f in other) for other in containing):
                missing = ":".join(f.as_typed for f in term if f in margin)
                raise InputError(
                    f"The formula has {term_label(containing[0])} and {term_label(term)} without {missing}. R would "
                    f"then leave out a column, by the order of the levels of {factor.label}. Add + {missing}."
                )
        for factor in term:
            earlier[factor].append(term)
