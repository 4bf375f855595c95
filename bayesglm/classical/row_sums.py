"""The log likelihood and its gradient for a pack of coefficients, compiled (`compute/lanes.py`).

The rows are taken a tile at a time: the columns give the kernel's inputs, the kernel turns those into scores, and the
columns sum the scores. A tile stays in the core's nearest cache throughout.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compute.arrays import Array
from ..compute.compiling import compiled, pasted
from ..compute.lanes import lanes
from ..families.kernels.loop import Tile

TILE_ROWS = 128
TOGETHER = 4  # rows, which share each reading of a dense column's coefficient. Their number is a multiple of this.
VALUE, GRADIENT = 1, 2  # what is wanted; their sum asks for both


class KernelRows(NamedTuple):
    """The columns of each of a kernel's inputs, and what the kernel is told of each row."""

    dense: Array  # (rows, columns)
    dense_places: Array  # each dense column's coefficient
    dense_edges: Array  # Each input's columns lie between two of these.
    sparse_starts: Array  # of each row's entries: for the first input, then for the second, and so on
    sparse_places: Array
    sparse_values: Array
    offsets: Array  # (inputs, rows)
    data: Array
    weights: Array
    is_new: Array


@pasted
def _find_inputs(rows: KernelRows, coefficients: Array, k: int, top: int, count: int, inputs: Array) -> None:
    b, eta, X, first = lanes(coefficients), lanes(inputs), rows.dense, k * len(rows.weights) + top
    for i in range(0, count, TOGETHER):
        r = np.uint64(top + i)
        one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
        sum0, sum1 = rows.offsets[k, r], rows.offsets[k, r + one]
        sum2, sum3 = rows.offsets[k, r + two], rows.offsets[k, r + three]
        for j in range(rows.dense_edges[k], rows.dense_edges[k + 1]):
            own = b[rows.dense_places[j]]
            sum0, sum1 = sum0 + X[r, j] * own, sum1 + X[r + one, j] * own
            sum2, sum3 = sum2 + X[r + two, j] * own, sum3 + X[r + three, j] * own
        eta[i], eta[i + 1], eta[i + 2], eta[i + 3] = sum0, sum1, sum2, sum3
    if rows.sparse_starts[first] < rows.sparse_starts[first + count]:
        starts = rows.sparse_starts[first:]
        for i in range(count):
            total = eta[i]
            for j in range(starts[i], starts[i + 1]):
                total += rows.sparse_values[j] * b[rows.sparse_places[j]]
            eta[i] = total


@pasted
def _sum_scores(rows: KernelRows, gradient: Array, k: int, top: int, count: int, inputs: Array) -> None:
    in_b, score, X, first = lanes(gradient), lanes(inputs), rows.dense, k * len(rows.weights) + top
    for i in range(0, count, TOGETHER):
        r = np.uint64(top + i)
        one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
        score0, score1, score2, score3 = score[i], score[i + 1], score[i + 2], score[i + 3]
        for j in range(rows.dense_edges[k], rows.dense_edges[k + 1]):
            of_rows = X[r, j] * score0 + X[r + one, j] * score1 + X[r + two, j] * score2 + X[r + three, j] * score3
            in_b[rows.dense_places[j]] += of_rows
    if rows.sparse_starts[first] < rows.sparse_starts[first + count]:
        starts = rows.sparse_starts[first:]
        for i in range(count):
            own = score[i]
            for j in range(starts[i], starts[i + 1]):
                in_b[rows.sparse_places[j]] += rows.sparse_values[j] * own


@compiled
def sum_rows(
    rows: KernelRows, kernel: Any, coefficients: Array, wanted: int, inputs: Array, value: Array, gradient: Array
) -> None:
    """Add to the value and the gradient. `inputs` is room for a tile."""
    for top in range(0, len(rows.weights), TILE_ROWS):
        count = min(TILE_ROWS, len(rows.weights) - top)
        for k in range(len(inputs)):
            _find_inputs(rows, coefficients, k, top, count, inputs[k])
        own = slice(top, top + count)
        kernel(Tile(rows.data[own], rows.weights[own], rows.is_new[own], inputs, value, wanted & VALUE > 0))
        if wanted & GRADIENT:
            for k in range(len(inputs)):
                _sum_scores(rows, gradient, k, top, count, inputs[k])
