"""The draws of groups and smooths, in the form that predictions use."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..linalg.entries import Sparse

LEVELS_AT_ONCE = 1000  # whose draws are copied


class Effects(Protocol):
    """A penalised term's draws, with the chains end to end, ready to predict with."""

    def predictor(self, block: Block) -> Array:
        """Its part of the linear predictors of any rows, shaped (predictors, draws, rows)."""

    def reaches(self, block: Block) -> bool:
        """Whether any of its columns is other than zero in these rows."""

    def summed(self, block: Block, summing: Sparse) -> Array:
        """Weighted sums of its part of the first predictor, shaped (sums, draws). `summing` has a row for each."""

    def thinned(self, kept: Array) -> Self: ...

    def seeded(self, rng: np.random.Generator) -> Self:
        """With fresh draws for whatever new rows need and the posterior lacks."""


@dataclass(frozen=True)
class GroupEffects:
    """One group's draws, with the chains end to end."""

    position: int  # of the group's rows in a block
    known: Array  # (levels, columns, predictors, draws), so that a row reads its level's draws in one run
    root: Array  # (draws, predictors × columns, the same): Λ, for levels that the model has not seen
    key: tuple[int, ...]  # seeds their effects
    formula: int = 0  # the position of the one that has the group
    n_formulas: int = 1

    def predictor(self, block: Block) -> Array:
        rows = block.groups[self.position]
        effects = self._of_levels(rows.codes)
        only_intercepts = rows.values.shape[1] == 1 and np.all(rows.values == 1)
        by_row = effects[:, 0] if only_intercepts else np.einsum("rckd,rc->rkd", effects, rows.values)
        return among_formulas(np.moveaxis(by_row, 0, -1), self.formula, self.n_formulas)

    def reaches(self, block: Block) -> bool:
        return bool(block.groups[self.position].values.any())

    def _of_levels(self, codes: Array) -> Array:
        effects = self.known[np.maximum(codes, 0)]
        for code in np.unique(codes[codes < 0]):
            z = np.random.default_rng([*self.key, -code]).standard_normal(self.root.shape[:2])
            effects[codes == code] = np.matvec(self.root, z).reshape(len(z), -1, self.known.shape[1]).T
        return effects

    def summed(self, block: Block, summing: Sparse) -> Array:
        from scipy import sparse

        rows, total = block.groups[self.position], np.zeros((summing.shape[0], self.known.shape[-1]))
        codes, places = np.unique(rows.codes, return_inverse=True)
        for top in range(0, 0 if self.formula else len(codes), LEVELS_AT_ONCE):
            effects = self._of_levels(codes[top : top + LEVELS_AT_ONCE])
            for j, values in enumerate(rows.values.T):
                by_level = sparse.csc_array((values, (np.arange(len(places)), places)))[:, top : top + LEVELS_AT_ONCE]
                total += summing @ by_level @ effects[:, j, 0]
        return total

    def loadings(self, block: Block) -> Array:
        """How a new level's standard normals move the rows' predictors, shaped (predictors, normals, draws, rows)."""
        root = self.root.reshape(len(self.root), -1, self.known.shape[1], self.root.shape[-1])
        loadings = np.einsum("dkcm,rc->kmdr", root, block.groups[self.position].values)
        return among_formulas(loadings, self.formula, self.n_formulas)

    def thinned(self, kept: Array) -> Self:
        return replace(self, known=self.known.take(kept, axis=-1), root=self.root[kept])

    def seeded(self, rng: np.random.Generator) -> Self:
        return replace(self, key=(*self.key, int(rng.integers(2**63))))


@dataclass(frozen=True)
class SmoothEffects:
    """One smooth's draws, with the chains end to end."""

    place: int  # of its rows in a block
    known: Array  # (predictors, draws, columns)
    formula: int
    n_formulas: int

    def predictor(self, block: Block) -> Array:
        eta = (block.groups[self.place].values @ self.known.mT).mT
        return among_formulas(eta, self.formula, self.n_formulas)

    def reaches(self, block: Block) -> bool:
        return bool(block.groups[self.place].values.any())

    def summed(self, block: Block, summing: Sparse) -> Array:
        return summing @ block.groups[self.place].values @ self.known[0].T * (self.formula == 0)

    def thinned(self, kept: Array) -> Self:
        return replace(self, known=self.known[:, kept])

    def seeded(self, rng: np.random.Generator) -> Self:
        return self


def among_formulas(eta: Array, formula: int, n_formulas: int) -> Array:
    """Add zeros for the linear predictors of the model's other formulas."""
    if n_formulas == 1:
        return eta
    return np.pad(eta, [(formula, n_formulas - formula - 1), *[(0, 0)] * (eta.ndim - 1)])
