"""The coordinates w in which the coefficients' precision is factored. Only the common coefficients change.

Those with a fixed prior are whitened, since raw or aliased columns would leave the matrix ill conditioned. Those under
a ridge have a spherical prior, so they can be turned at will. They are turned until their information is diagonal, and
a thousand of them then cost no more than a thousand levels of a group. Those with local scales stay as they are.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from .factor import DenseFactor
from .qr import triangle


class CommonColumns:
    """What does not change with the information. Arrays of places say which coefficients have which kind of prior."""

    def __init__(self, to_gamma: Array, ridge: Array, local: Array) -> None:
        """`to_gamma` takes the common coefficients to the design's orthonormal basis."""
        self.size, self.ridge = to_gamma.shape[1], ridge
        self.fixed = np.setdiff1d(np.arange(self.size), np.append(ridge, local))

        # With more slopes than rows, a first turn gathers all that the rows can tell into the first few.
        self.informed, self.uninformed = np.split(ridge, [len(to_gamma)])
        self.first_turn = np.linalg.qr(to_gamma[:, ridge].T, mode="complete")[0] if len(self.uninformed) else None
        self.active = np.setdiff1d(np.arange(self.size), self.uninformed)
        self.to_gamma = to_gamma
        if self.first_turn is not None:
            self.to_gamma = to_gamma.copy()
            self.to_gamma[:, ridge] = to_gamma[:, ridge] @ self.first_turn

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The positions, among the active coordinates, of each two that can share information."""
        left, right = np.triu_indices(len(self.active))
        in_ridge = np.isin(self.active, self.ridge)
        kept = (left == right) | ~(in_ridge[left] & in_ridge[right])
        return left[kept], right[kept]

    def whitening(self, information: Array, precisions: Array) -> DenseFactor:
        """Stacking the two roots, and not adding their squares, keeps the digits of ill-conditioned columns."""
        of_data = DenseFactor.of(information).root @ self.to_gamma[:, self.fixed]
        return DenseFactor(triangle(np.vstack([of_data, np.diag(np.sqrt(precisions[self.fixed]))])))

    def turn(self, information: Array) -> Array:
        columns = self.to_gamma[:, self.informed]
        return np.linalg.eigh(np.nan_to_num(columns.T @ information @ columns, posinf=0, neginf=0))[1]


@dataclass(frozen=True)
class CommonBasis:
    """Its methods take whole vectors of coefficients, as the rows of an array."""

    columns: CommonColumns
    spread: Array  # from w to the coefficients with fixed priors
    root: Array  # its inverse
    log_determinant: Array  # of that
    turn: Array  # of the ridge's informed coordinates

    @classmethod
    def of(cls, columns: CommonColumns, whitening: DenseFactor, information: Array) -> "CommonBasis":
        return cls(
            columns, whitening.common_spread, whitening.root, whitening.log_determinant, columns.turn(information)
        )

    def within(self, of_fixed: Array, of_informed: Array) -> "CommonBasis":
        """The basis whose axes are these matrices' columns, in the present coordinates. The second is orthogonal."""
        return replace(
            self,
            spread=self.spread @ of_fixed,
            root=np.linalg.solve(of_fixed, self.root),
            log_determinant=self.log_determinant - np.linalg.slogdet(of_fixed)[1],
            turn=self.turn @ of_informed,
        )

    @cached_property
    def to_gamma(self) -> Array:
        """From the active coordinates to the orthonormal basis."""
        return self._turned(self.columns.to_gamma, self.spread)[:, self.columns.active]

    def _turned(self, vectors: Array, on_fixed: Array) -> Array:
        fixed, informed, result = self.columns.fixed, self.columns.informed, vectors.copy()
        result[:, fixed] = vectors[:, fixed] @ on_fixed
        result[:, informed] = vectors[:, informed] @ self.turn
        return result

    def _first_turned(self, vectors: Array) -> Array:
        if self.columns.first_turn is None:
            return vectors
        result = vectors.copy()
        result[:, self.columns.ridge] = vectors[:, self.columns.ridge] @ self.columns.first_turn
        return result

    def b(self, w: Array) -> Array:
        columns, b = self.columns, w.copy()
        b[:, columns.fixed] = w[:, columns.fixed] @ self.spread.T
        b[:, columns.informed] = w[:, columns.informed] @ self.turn.T
        if columns.first_turn is not None:
            b[:, columns.ridge] = b[:, columns.ridge] @ columns.first_turn.T
        return b

    def w(self, b: Array) -> Array:
        return self._turned(self._first_turned(b), self.root.T)

    def in_w(self, in_b: Array) -> Array:
        """A gradient in w, from one in b."""
        return self._turned(self._first_turned(in_b), self.spread)
