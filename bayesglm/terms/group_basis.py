"""The columns on which a group's default prior is stated, which no origin or reference level changes.

In `(1 + x | g)` the intercepts are at x = 0, where the data may not be. Independent priors on their sd and on the
slopes' would then hold the slopes together. So the priors are for the intercepts at the mean of x, and for orthonormal
contrasts of a factor. Terms that are not correlated stay as they are, since for those the origin is part of the model.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Rows
from ..design.groups import Group
from ..linalg.qr import factor, inverse_of_triangle
from .pieces import pieces_of, residualising
from .standardising import Spreads


@dataclass(frozen=True)
class GroupBasis:
    to_effects: Array  # from the effects of these columns to those of the formula's
    contrasts: tuple[tuple[int, ...], ...]  # the columns of each factor with over two levels

    @classmethod
    def of(cls, group: Group, position: int, rows: Rows) -> "GroupBasis":
        to_effects, contrasts, start = np.eye(len(group.terms)), [], 0
        for bar, encoder in zip(group.bars, group.encoders, strict=True):
            span, start = slice(start, start + len(encoder.names)), start + len(encoder.names)
            if not bar.correlated or len(encoder.names) == 1:
                continue
            intercept, pieces = () in bar.terms, pieces_of(encoder)
            found = factor(_with_columns(rows, position, span), intercept)
            T = residualising(pieces, found.R)
            spreads = Spreads(found.R, T, intercept, found.total_weight)
            for piece in pieces:
                if piece.has_spare_cells:
                    T[:, piece.columns] = T[:, piece.columns] @ inverse_of_triangle(spreads.standardising_root(piece))
                    contrasts.append(tuple((span.start + piece.columns).tolist()))
            to_effects[span, span] = T
        return cls(to_effects, tuple(contrasts))


def _with_columns(rows: Rows, position: int, span: slice) -> Rows:
    return rows.derive(lambda block: [replace(block, X=block.groups[position].values[:, span], splits=())])
