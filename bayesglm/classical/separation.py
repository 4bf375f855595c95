"""Separation: directions in which the coefficients can run off for ever without lowering the likelihood."""

from collections.abc import Callable

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, Rows
from ..linalg.qr import triangle
from .irls import Quadratic

type Constraints = Callable[[Block], tuple[Array, Array]]  # (A, E), as `Family.recession` gives them

ZERO = 1e-8  # the cosine below which a row is orthogonal to a direction
BATCH = 2000  # rows added to the linear programme at a time


def ruled_out(local: Quadratic) -> bool:
    """Whether a fit's score and information prove that there is no separation, so no programme is needed.

    Along a separating unit direction d every row's score pulls the same way, so |score| ≥ Σ |score_i| |q_i·d|.
    In the orthonormal basis |q_i·d| ≤ 1, and a row's information is at most 1000 |score_i| under every link,
    so |score| ≥ dᵀ information d / 1000. A smaller score is a proof, if the information is above rounding.
    """
    if not local.finite or not len(local.root):
        return not len(local.root)
    values = np.linalg.eigvalsh(local.root.T @ local.root)
    return bool(values[0] > 1e-10 * values[-1] and np.linalg.norm(local.gradient) < 1e-4 * values[0])


def unbounded_directions(rows: Rows, constraints: Constraints, size: int) -> Array:
    """An orthonormal basis, in columns, of the span of all d with A d ≥ 0 and E d = 0.

    Each round finds a direction that separates some more rows, and sets those rows aside. The rows that are
    never separated must all have a·d = 0, so the span is their null space.
    """
    free = _null_space(rows, lambda block: _unit(constraints(block)[1]), size)
    found = np.zeros((free.shape[1], 0))

    def remaining(block: Block) -> Array:
        A = _unit(constraints(block)[0]) @ free
        return A[~(A @ found > ZERO).any(axis=1)]

    while free.size and (direction := _separating_direction(rows, remaining, free.shape[1])) is not None:
        found = np.column_stack([found, direction])
    return free @ _null_space(rows, remaining, free.shape[1]) if free.size else free


def _unit(A: Array) -> Array:
    norms = np.linalg.norm(A, axis=1, keepdims=True)
    return A / np.where(norms > 0, norms, 1)


def _null_space(rows: Rows, matrix: Callable[[Block], Array], size: int) -> Array:
    R = rows.reduce(lambda block: triangle(matrix(block)), lambda a, b: triangle(np.vstack([a, b])))
    _, values, vectors = np.linalg.svd(np.vstack([R, np.zeros((size, size))]), full_matrices=False)
    return vectors[values < ZERO * max(values[0], 1)].T


def _separating_direction(rows: Rows, matrix: Callable[[Block], Array], size: int) -> Array | None:
    """Maximise Σ a·d over A d ≥ 0 in a box. Rows enter the programme only once a solution violates them."""
    from scipy.optimize import linprog

    objective, active = rows.sum(lambda block: matrix(block).sum(axis=0)), np.zeros((0, size))
    if np.abs(objective).max() < ZERO:
        return None
    while True:
        direction = linprog(
            -objective / np.abs(objective).max(),
            A_ub=-active,
            b_ub=np.zeros(len(active)),
            bounds=(-1, 1),
            options={"primal_feasibility_tolerance": ZERO / 100, "dual_feasibility_tolerance": ZERO / 100},
        ).x
        if direction is None or np.abs(direction).max() < 0.5:  # a separating optimum touches the box
            return None
        violated, gain = _worst_rows(rows, matrix, direction)
        if not len(violated):
            return direction if gain > ZERO else None
        active = np.vstack([active, violated])


def _worst_rows(rows: Rows, matrix: Callable[[Block], Array], direction: Array) -> tuple[Array, float]:
    """The rows that most oppose a direction, and the greatest gain of any row."""

    def worst(A: Array) -> Array:
        A = A[A @ direction < -ZERO]
        return A[np.argsort(A @ direction)[:: -(-len(A) // BATCH) or 1]]

    def of_block(block: Block) -> tuple[Array, float]:
        A = matrix(block)
        return worst(A), np.max(A @ direction, initial=0)

    return rows.reduce(of_block, lambda a, b: (worst(np.vstack([a[0], b[0]])), max(a[1], b[1])))
