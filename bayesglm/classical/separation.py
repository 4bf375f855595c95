"""Separation: directions in which the coefficients can run off for ever without lowering the likelihood.

A family states its rows' constraints as two matrices. No row's likelihood falls along a direction d with

    A d ≥ 0  and  E d = 0.

In logistic regression A has the row x for a success and −x for a failure, and E has the rows with both outcomes. If
a·d > 0 for some row a of A, then d is a direction of separation: that row's likelihood rises all the way, and the
maximum likelihood estimate does not exist (Albert and Anderson 1984). Finding such a d is a linear programme
(Konis 2007), so the verdict does not rest on how large a fit's coefficients have grown.
"""

import math
from collections.abc import Callable

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, Rows
from ..linalg.factor import DenseFactor
from ..linalg.qr import triangle
from .newton import Quadratic

type Constraints = Callable[[Block], tuple[Array, Array]]  # A and E, for a block of rows
type BlockMatrix = Callable[[Block], Array]  # a tall matrix, given one block of rows at a time

ZERO = 1e-8  # the cosine below which a row is orthogonal to a direction: about the square root of the rounding unit
SOLVER_TOLERANCE = ZERO / 100  # The solver's own slack must not pass for a violated or a separated row.
BATCH = 2000  # the most rows to add to the linear programme at a time, trading its size against passes over the data
LEAST_REACH = 0.5  # A separating solution is scaled up until a coordinate is ±1, so one that falls well short is noise.

LEAST_EIGENVALUE_RATIO = 1e-10  # Below this share of the largest, an eigenvalue of the information may be rounding.
MOST_SCORE_RATIO = 1e-4  # The proof in `ruled_out` needs 1 / 1000, and this leaves a margin of ten.


def ruled_out(local: Quadratic[DenseFactor]) -> bool:
    """Tell whether a fit's score and information prove that there is no separation, so no programme is needed.

    Along a unit direction of separation d, every row's contribution to the score has the same sign, so
    |score| ≥ Σ |score_i| |q_i·d|, where q_i is row i of the orthonormal design. Now |q_i·d| ≤ 1, and a row's
    information is at most 1000 |score_i| under every link, so |score| ≥ dᵀ information d / 1000. A score that is
    smaller than that for every d is therefore a proof, if the information is above rounding.
    """
    root = local.factor.root
    if len(root) == 0:  # There are no coefficients to run off.
        return True
    if not local.finite:
        return False
    eigenvalues = np.linalg.eigvalsh(root.T @ root)
    least, greatest = eigenvalues[0], eigenvalues[-1]
    above_rounding = least > LEAST_EIGENVALUE_RATIO * greatest
    return bool(above_rounding and np.linalg.norm(local.gradient) < MOST_SCORE_RATIO * least)


def unbounded_directions(rows: Rows, constraints: Constraints, size: int) -> Array:
    """Return an orthonormal basis, in columns, of the span of all d with A d ≥ 0 and E d = 0.

    The search works within the null space of E. Each round finds a direction that separates some more rows, and sets
    those rows aside. The rows that are never separated must all have a·d = 0, so the span is their null space.
    """
    free = _null_space(rows, lambda block: _unit_rows(constraints(block)[1]), size)
    if not free.size:
        return free
    free_size = free.shape[1]
    found = np.zeros((free_size, 0))

    def unseparated_rows(block: Block) -> Array:
        A = _unit_rows(constraints(block)[0]) @ free
        separated = (A @ found > ZERO).any(axis=1)
        return A[~separated]

    while (direction := _direction_of_separation(rows, unseparated_rows, free_size)) is not None:
        found = np.column_stack([found, direction])
    return free @ _null_space(rows, unseparated_rows, free_size)


def _unit_rows(A: Array) -> Array:
    """Scale each row that is not zero to length 1, so that one tolerance suits them all."""
    norms = np.linalg.norm(A, axis=1, keepdims=True)
    return A / np.where(norms > 0, norms, 1)


def _null_space(rows: Rows, matrix: BlockMatrix, size: int) -> Array:
    """Return an orthonormal basis of a tall matrix's null space, which is that of its QR triangle."""
    R = rows.reduce(lambda block: triangle(matrix(block)), lambda a, b: triangle(np.vstack([a, b])))
    padded = np.vstack([R, np.zeros((size, size))])  # It has `size` singular values, however few rows R has.
    _, singular_values, vectors = np.linalg.svd(padded, full_matrices=False)
    negligible = singular_values < ZERO * max(singular_values[0], 1)
    return vectors[negligible].T


def _direction_of_separation(rows: Rows, matrix: BlockMatrix, size: int) -> Array | None:
    """Maximise Σ a·d subject to A d ≥ 0 and −1 ≤ d ≤ 1, and return the solution if it separates any row.

    This is a cutting-plane method: a row enters the programme only once a solution has violated it, so most never do.
    """
    objective = rows.sum(lambda block: matrix(block).sum(axis=0))
    if np.abs(objective).max() < ZERO:  # Terms a·d ≥ 0 that sum to zero are all zero.
        return None
    active = np.zeros((0, size))
    while True:
        direction = _solve_programme(objective, active)
        if direction is None or np.abs(direction).max() < LEAST_REACH:
            return None
        violated, greatest_margin = _violations(rows, matrix, direction)
        if len(violated) == 0:
            return direction if greatest_margin > ZERO else None
        active = np.vstack([active, violated])


def _solve_programme(objective: Array, active: Array) -> Array | None:
    """Maximise objective·d subject to active @ d ≥ 0 and −1 ≤ d ≤ 1. Return None if the solver fails."""
    from scipy.optimize import linprog  # It is slow to import, and most fits never need it.

    return linprog(
        -objective / np.abs(objective).max(),
        A_ub=-active,
        b_ub=np.zeros(len(active)),
        bounds=(-1, 1),
        options={"primal_feasibility_tolerance": SOLVER_TOLERANCE, "dual_feasibility_tolerance": SOLVER_TOLERANCE},
    ).x


def _violations(rows: Rows, matrix: BlockMatrix, direction: Array) -> tuple[Array, float]:
    """Return up to `BATCH` rows with a·d < 0, and the greatest margin a·d of any row.

    The rows are the worst one and others evenly spaced in rank, since the very worst tend to repeat one constraint.
    """

    def some_violated(A: Array) -> Array:
        violated = A[A @ direction < -ZERO]
        worst_first = np.argsort(violated @ direction)
        stride = max(math.ceil(len(violated) / BATCH), 1)
        return violated[worst_first[::stride]]

    def of_block(block: Block) -> tuple[Array, float]:
        A = matrix(block)
        return some_violated(A), np.max(A @ direction, initial=0)

    def combined(first: tuple[Array, float], second: tuple[Array, float]) -> tuple[Array, float]:
        return some_violated(np.vstack([first[0], second[0]])), max(first[1], second[1])

    return rows.reduce(of_block, combined)
