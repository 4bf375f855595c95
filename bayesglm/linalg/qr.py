"""One factorisation X = QR of the weighted design, with a rank test that keeps the order of the columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate

import numpy as np
from scipy.linalg import block_diag, lapack

from ..compute.arrays import Array
from ..compute.blocks import Block, Rows

# A column is aliased if what the earlier ones leave of it is this small beside the sizes of the terms that
# cancelled. Rounding leaves about 1e-16; the last column of NIST's Filip leaves about 1e-10.
RANK_TOLERANCE = 1e-12
NEGLIGIBLE_SHARE = 1e-8  # of an aliased column. Another that makes up less of it is no part of it.


def triangle(A: Array) -> Array:
    """The R of A = QR."""
    return np.linalg.qr(A, mode="r")


def _panel(A: Array) -> int:
    """The columns that LAPACK reflects at once. Few suit a narrow matrix, and a wide one is faster with more."""
    return min(int(np.clip(A.shape[1] // 16, 8, 64)), *A.shape)


def _joint_triangle(upper: Array, lower: Array) -> Array:
    """The R of two R's, one on top of the other. No work is spent on the zeros below their diagonals."""
    rows, p = len(upper) + len(lower), upper.shape[1]
    if rows < p:
        return triangle(np.vstack([upper, lower]))
    square = np.zeros((p, p), order="F")
    square[: len(upper)] = upper
    return lapack.dtpqrt(len(lower), _panel(square), square, lower, overwrite_a=True)[0]


def inverse_of_triangle(R: Array) -> Array:
    if not len(R):
        return R
    inverse, zero_at = lapack.dtrtri(np.triu(R))  # a third of the work of solving for the identity's columns
    if zero_at:
        raise np.linalg.LinAlgError(f"The triangle is singular: its diagonal element {zero_at} is zero.")
    return inverse


@dataclass(frozen=True)
class Echelon:
    """A = QR with one row of R for each independent column. R[:, kept] is triangular."""

    R: Array
    kept: Array

    @property
    def aliased(self) -> Array:
        return np.setdiff1d(np.arange(self.R.shape[1]), self.kept)

    @cached_property
    def inverse(self) -> Array:
        """From coordinates in Q to coefficients, with zeros for the aliased columns."""
        inverse = np.zeros(self.R.shape[::-1])
        inverse[self.kept] = inverse_of_triangle(self.R[:, self.kept])
        return inverse

    @cached_property
    def null_space(self) -> Array:
        """For each aliased column, a vector d with A d = 0: 1 for it, less the columns it is made of."""
        null = -self.inverse @ self.R[:, self.aliased]
        sizes = np.linalg.norm(self.R, axis=0)
        null[np.abs(null) * sizes[:, None] < NEGLIGIBLE_SHARE * sizes[self.aliased]] = 0
        null[self.aliased, np.arange(len(self.aliased))] = 1
        return null


def echelon(A: Array, sizes: Array | None = None, tolerance: float = RANK_TOLERANCE) -> Echelon:
    """Factor A. `sizes` are the norms that its columns had before any cancellation."""
    R, p = triangle(A) if len(A) > A.shape[1] or np.tril(A, -1).any() else A, A.shape[1]
    sizes = np.linalg.norm(R, axis=0) if sizes is None else sizes
    # Column j of R⁻¹ holds the combination of columns that leaves a residual of norm 1.
    if len(R) == p and np.diag(R).all() and np.all(sizes @ np.abs(inverse_of_triangle(R)) < 1 / tolerance):
        return Echelon(R, np.arange(p))
    basis, inverse, reduced = np.zeros((len(R), len(R))), np.zeros((len(R), p)), np.zeros_like(R)
    kept: list[int] = []
    for j in range(p):
        rank, residual = len(kept), R[:, j]
        for _ in range(2):  # a second sweep removes the first one's rounding
            along = basis[:rank] @ residual
            residual = residual - along @ basis[:rank]
            reduced[:rank, j] += along
        combination = -reduced[:rank, j] @ inverse[:rank]
        combination[j] = 1
        norm = np.linalg.norm(residual)
        if rank < len(R) and norm > tolerance * (sizes @ np.abs(combination)):
            basis[rank], inverse[rank], reduced[rank, j] = residual / norm, combination / norm, norm
            kept.append(j)
    return Echelon(reduced[: len(kept)], np.array(kept, int))


@dataclass(frozen=True)
class Factored(Echelon):
    """The design's factorisation. Under the frequency weights, Q's columns are orthonormal."""

    rows: Rows  # with Q in place of X
    means: Array
    total_weight: float
    intercept: bool
    to_basis: Callable[[Array], Array]  # from X to Q
    several: tuple["Factored", ...] = ()  # with several formulas, that of each; R is then block diagonal
    unit: float = 1.0  # the norm of the columns of the mean's Q

    @property
    def parts(self) -> tuple["Factored", ...]:
        return self.several or (self,)

    @property
    def splits(self) -> tuple[int, ...]:
        return tuple(accumulate(part.rank for part in self.parts[:-1]))

    @property
    def sds(self) -> Array:
        """Each column's standard deviation; 1 for the intercept."""
        if self.several:
            return np.concatenate([part.sds for part in self.several])
        df = max(self.total_weight - 1, 1)
        if not self.intercept:
            squares = np.sum(self.R**2, axis=0) - self.total_weight * self.means**2
            return np.sqrt(np.maximum(squares, 0) / df)
        sds = np.sqrt(np.sum(self.R[1:] ** 2, axis=0) / df)  # R's first row holds the means.
        sds[:1] = 1
        return sds

    @property
    def rank(self) -> int:
        return len(self.kept)


def factor(rows: Rows, intercept: bool) -> Factored:
    """Columns are centred first where there is an intercept, so that a year or a timestamp costs no digits."""
    total, sums = rows.sum(lambda block: (block.weights.sum(), block.weights @ block.X))
    means = sums / total
    if not len(means):
        return Factored(np.zeros((0, 0)), np.zeros(0, int), rows, means, float(total), intercept, np.asarray)
    shift = np.append(0, means[1:]) if intercept else np.zeros(len(means))

    def block_triangle(block: Block) -> Array:
        A = block.X - shift
        A *= np.sqrt(block.weights)[:, None]
        # On a tall block this LAPACK routine is nearly twice as fast as NumPy's, and lets other threads run.
        return np.triu(lapack.dgeqrt(_panel(A), A, overwrite_a=True)[0][: A.shape[1]])

    centred = rows.reduce(block_triangle, _joint_triangle)
    reduced = echelon(centred, np.linalg.norm(centred + np.outer(centred[:, 0], shift), axis=0))
    to_basis = partial(_in_basis, shift, reduced.inverse)
    basis = rows.derive(lambda block: [replace(block, X=to_basis(block.X))])
    R = reduced.R + np.outer(reduced.R[:, 0], shift)
    return Factored(R, reduced.kept, basis, means, float(total), intercept, to_basis)


def _in_basis(shift: Array, inverse: Array, X: Array) -> Array:
    return (inverse.T @ (X - shift).T).T


def _in_bases(maps: Sequence[Callable[[Array], Array]], units: Sequence[float], edges: list[int], X: Array) -> Array:
    """Each formula's columns, which are split at the `edges`, in its own basis and unit."""
    return np.hstack([unit * own(span) for unit, own, span in zip(units, maps, np.hsplit(X, edges), strict=True)])


def factor_each(rows: Rows, intercepts: Sequence[bool]) -> list[Factored]:
    """The factorisation of each formula's columns."""

    def of_span(j: int) -> Rows:
        return rows.derive(lambda block: [replace(block, X=block.X[:, block.spans[j]], splits=())])

    return [factor(of_span(j) if len(intercepts) > 1 else rows, intercept) for j, intercept in enumerate(intercepts)]


def side_by_side(rows: Rows, parts: Sequence[Factored], unit: float) -> Factored:
    """Those as one. The mean's Q is scaled by its `unit`, so that no coefficient has the units of the response."""
    if len(parts) == 1:
        return parts[0]
    units, maps = [unit, *[1.0] * (len(parts) - 1)], [part.to_basis for part in parts]
    firsts = list(accumulate((len(part.means) for part in parts[:-1]), initial=0))
    splits = tuple(accumulate(part.rank for part in parts[:-1]))
    to_basis = partial(_in_bases, maps, units, firsts[1:])
    return Factored(
        R=block_diag(*(part.R / u for part, u in zip(parts, units, strict=True))),
        kept=np.concatenate([first + part.kept for first, part in zip(firsts, parts, strict=True)]),
        rows=rows.derive(lambda block: [replace(block, X=to_basis(block.X), splits=splits)]),
        means=np.concatenate([part.means for part in parts]),
        total_weight=parts[0].total_weight,
        intercept=parts[0].intercept,
        to_basis=to_basis,
        several=tuple(parts),
        unit=unit,
    )
