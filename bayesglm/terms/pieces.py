"""A formula's columns in pieces, and what is left of each piece beside the simpler ones.

A piece is a product of coded factors, such as `g` or `x:g`. Its columns depend on the reference level and the
contrasts, and on the origin of each number. What is left of their span, once the simpler pieces that are made of the
same variables are projected out, depends on none of those. Default priors are therefore stated on these residuals.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product

import numpy as np

from ..compute.arrays import Array
from ..design.encoder import Encoder, Part
from ..design.formula import Term, variables_of
from ..linalg.qr import echelon, inverse_of_triangle


@dataclass(frozen=True)
class Piece:
    """Among its columns, the first factor varies fastest. A cell is a combination of its factors' levels."""

    encoder: Encoder
    term: Term
    parts: tuple[Part, ...]
    columns: Array  # their positions in the design

    @cached_property
    def variables(self) -> set[str]:
        return set(variables_of([factor for factor, _ in self.parts]))

    def _levels(self, part: Part) -> tuple[object, ...]:
        return self.encoder.codings[part.factor.label].levels or ()

    @property
    def _numeric(self) -> list[Part]:
        return [part for part in self.parts if not self._levels(part)]

    @property
    def gap(self) -> float:
        """The step between the values of its numbers, if each has just two, as a flag does. Otherwise 0."""
        gaps = [self.encoder.codings[factor.label].gaps for factor, _ in self._numeric]
        return math.prod(own[0] if len(own) == 1 else 0.0 for own in gaps)

    @property
    def n_cells(self) -> int:
        """A number with two values counts as a factor."""
        return math.prod(len(self._levels(part)) or 2 for part in self.parts)

    @property
    def by_cell(self) -> Array:
        """Positions among its own columns, with a row for each contrast and a column for each product of numbers."""
        parts = self.parts[::-1]
        grid = np.arange(len(self.columns)).reshape([self.encoder.width([part]) for part in parts])
        factors_first = sorted(range(len(parts)), key=lambda axis: not self._levels(parts[axis]))
        return grid.transpose(factors_first).reshape(-1, self.encoder.width(self._numeric))

    def _contrasts(self, part: Part) -> Array:
        """Levels by columns. Where there is a reference, the mean level takes its place."""
        if not self._levels(part):
            return np.eye(self.encoder.width([part]))
        matrix = self.encoder.contrast_matrix(part)
        # With the √2, a difference between two levels has the sd that each level has without it.
        return np.sqrt(2) * (matrix - matrix.mean(axis=0)) if part.reduced else matrix

    def _root(self, part: Part) -> Array:
        contrasts = self._contrasts(part)
        return np.linalg.cholesky(contrasts.T @ contrasts, upper=True)

    @property
    def exchangeable_root(self) -> Array:
        """The upper triangle that makes its coefficients independent, if each cell has an independent effect."""
        return _product([self._root(part) for part in self.parts])

    def _has_spare_level(self, part: Part) -> bool:
        """Two levels need none, since their one difference treats them alike."""
        return part.reduced and len(self._levels(part)) > 2

    @property
    def has_spare_cells(self) -> bool:
        return any(map(self._has_spare_level, self.parts))

    @property
    def from_cells(self) -> Array:
        """The map from the cells' own effects to those independent coefficients. Its rows are orthonormal."""

        def of_part(part: Part) -> Array:
            if not self._has_spare_level(part):
                return np.eye(self.encoder.width([part]))
            return (self._contrasts(part) @ inverse_of_triangle(self._root(part))).T

        return _product([of_part(part) for part in self.parts])

    @property
    def cell_names(self) -> list[str]:
        """A name for each column of `from_cells`."""

        def of_part(part: Part) -> list[str]:
            if self._has_spare_level(part):
                return [f"{part.factor.label}[{level}]" for level in self._levels(part)]
            return self.encoder.names_of(part)

        return [":".join(names[::-1]) for names in product(*map(of_part, self.parts[::-1]))]


def _product(matrices: Sequence[Array]) -> Array:
    return reduce(np.kron, matrices[::-1], np.eye(1))


def pieces_of(encoder: Encoder, without_intercept: bool = False) -> list[Piece]:
    """The simplest first, in an order that is the same however the formula lists them: x, I(x**2), x:g, I(x**2):g."""
    pieces, start = [], 0
    for term, parts in encoder.layout[1:] if without_intercept else encoder.layout:
        width = encoder.width(parts)
        pieces.append(Piece(encoder, term, tuple(parts), np.arange(start, start + width)))
        start += width
    return sorted(pieces, key=_simplicity)


def _simplicity(piece: Piece) -> tuple[object, ...]:
    labels = sorted(factor.label for factor, _ in piece.parts)
    transformed = sum(not factor.is_column for factor, _ in piece.parts)
    return len(piece.variables), len(piece.parts), transformed, sum(map(len, labels)), labels


def residualising(pieces: Sequence[Piece], R: Array) -> Array:
    """The T for which X T holds the residuals, where X = QR. It is unit triangular in the order of the pieces."""
    T = np.eye(R.shape[1])
    for position, piece in enumerate(pieces):
        simpler = [other for other in pieces[:position] if other.variables <= piece.variables]
        if not simpler:
            continue
        parents = np.concatenate([other.columns for other in simpler])
        if not simpler[-1].parts:  # The intercept alone leaves the column less its mean.
            T[0, piece.columns] = -R[0, piece.columns] / R[0, 0]
            continue
        reduced = echelon(R[:, np.append(parents, piece.columns)])
        rank = np.sum(reduced.kept < len(parents))
        T[np.ix_(parents, piece.columns)] = -reduced.inverse[: len(parents), :rank] @ reduced.R[:rank, len(parents) :]
    return T


def inverse_in_order(T: Array, pieces: Sequence[Piece]) -> Array:
    """The inverse of a matrix that is triangular in the order of the pieces."""
    order = np.concatenate([piece.columns for piece in pieces])
    inverse = np.empty_like(T)
    inverse[np.ix_(order, order)] = inverse_of_triangle(T[np.ix_(order, order)])
    return inverse
