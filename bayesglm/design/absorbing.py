"""A factor with very many levels, such as a panel's units, whose effects are kept sparse and not given columns.

Each level has an effect with a fixed, wide prior. The other columns are measured from their means within the levels, so
that this prior is on a level's average linear predictor, and does not pull on a slope that varies between the levels.
The likelihood is that of the dummies, and so are the slopes.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Membership
from .encoder import Coding, Encoder
from .expression import Expression
from .formula import Formula

MANY_LEVELS = 200  # With more, the dummies alone take about half a second.


def with_absorbed_factor(formula: Formula, codings: dict[str, Coding], named: Collection[Any]) -> Formula:
    """The largest factor that interacts with nothing, has plain contrasts, and is not `named` in a prior."""

    def can_be_absorbed(factor: Expression) -> bool:
        others = replace(formula, terms=tuple(term for term in formula.terms if term != (factor,)))
        is_plain = factor.is_column or factor.label == f"C({factor.variables[0]})"
        has_a_prior = any(str(key).partition("[")[0] in (factor.label, *factor.variables) for key in named)
        return is_plain and not has_a_prior and factor.variables[0] not in others.predictors

    sizes = {term[0]: len(codings[term[0].label].levels or ()) for term in formula.terms if len(term) == 1}
    large = [factor for factor, size in sizes.items() if size > MANY_LEVELS and can_be_absorbed(factor)]
    if not large or not formula.intercept:
        return formula
    factor = max(large, key=sizes.__getitem__)
    return replace(formula, terms=tuple(term for term in formula.terms if term != (factor,)), absorbed=factor)


@dataclass(frozen=True)
class Absorbed:
    factor: Expression
    encoder: Encoder  # of the other terms, which knows this factor's coding too
    means: Array  # of the other columns, shaped (levels, columns)
    grand_means: Array

    @classmethod
    def learnt(cls, factor: Expression, encoder: Encoder, frame: pd.DataFrame, weights: Array) -> "Absorbed":
        """A column that is constant within a level has exactly that value as its mean, so it is seen to be aliased."""
        X, codes = encoder.matrix(frame), encoder.value(factor, frame)
        firsts = X[np.unique(codes, return_index=True)[1]]
        excess = np.column_stack([np.bincount(codes, weights * values) for values in (X - firsts[codes]).T])
        means = firsts + excess / np.bincount(codes, weights)[:, None]
        return cls(factor, encoder, means, X[0] + np.average(X - X[0], axis=0, weights=weights))

    @property
    def levels(self) -> tuple[Any, ...]:
        return self.encoder.codings[self.factor.label].levels or ()

    def membership(self, frame: pd.DataFrame) -> Membership:
        return Membership(self.encoder.value(self.factor, frame), np.ones((len(frame), 1)))

    def within_levels(self, X: Array, codes: Array) -> Array:
        return np.asfortranarray(X - self.means[codes] + self.grand_means)
