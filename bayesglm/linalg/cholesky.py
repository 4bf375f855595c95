"""The sparse Cholesky factorisation H = L Lᵀ, its solves and its derivative, compiled.

Each function works in place, on one matrix or on a pack of four (`compute/lanes.py`), and on the columns from `first`
up to `last`. A column of L is kept with the reciprocal of its diagonal entry first, since most steps divide by that.

In names, `in_x` is the gradient of some function with respect to x. An entry below H's diagonal stands for its mirror
image too. An unsigned index spares the test for a negative one.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compute.arrays import Array
from ..compute.compiling import compiled
from ..compute.lanes import lanes


class Pattern(NamedTuple):
    """Where a lower triangle has entries. Column k has those from starts[k] up to starts[k + 1], in rising rows."""

    starts: Array
    rows: Array


def filled(starts: Array, columns: Array, most_entries: int) -> Pattern | None:
    """The pattern of L, or None if it has too many entries. H's lower triangle is given row by row."""
    size = len(starts) - 1

    def traced(next_place: Array, rows: Array) -> int:
        return _trace_rows(starts, columns, np.full(size, -1), np.full(size, -1), next_place, rows, most_entries)

    counts = np.zeros(size, np.int64)
    if traced(counts, np.zeros(0, np.int64)) > most_entries:
        return None
    pattern = Pattern(np.append(0, np.cumsum(counts)), np.empty(counts.sum(), np.int64))
    traced(pattern.starts[:-1].copy(), pattern.rows)
    return pattern


@compiled
def _trace_rows(
    starts: Array, columns: Array, parents: Array, last_row: Array, next_place: Array, rows: Array, most_entries: int
) -> int:
    """Row i of L has the columns on the paths up the elimination tree from its columns in H (Liu 1990).

    With no room for `rows`, this only counts each column's entries.
    """
    count = 0
    for i in range(len(parents)):
        for entry in range(starts[i], starts[i + 1]):
            k = columns[entry]
            while last_row[k] != i:
                if len(rows):
                    rows[next_place[k]] = i
                next_place[k] += 1
                last_row[k] = i
                count += 1
                if parents[k] < 0 and k < i:
                    parents[k] = i
                k = parents[k] if k < i else k
        if count > most_entries:
            break
    return count


@compiled
def factorise(pattern: Pattern, entries: Array, last: int) -> None:
    """Turn H's first columns into L's. The later ones are left with the Schur complement."""
    L, starts, rows, size = lanes(entries), pattern.starts, pattern.rows, len(pattern.starts) - 1
    for k in range(last):
        top, end = starts[k], starts[k + 1]
        reciprocal = L[top] = 1.0 / math.sqrt(L[top])
        for a in range(top + 1, end):
            L[a] *= reciprocal
        for a in range(top + 1, end):
            multiplier, place, stop = L[a], starts[rows[a]], starts[rows[a] + 1]
            if stop - place == end - a:  # The column that is updated has the very same rows.
                for b in range(end - a):
                    L[np.uint64(place + b)] -= multiplier * L[np.uint64(a + b)]
                continue
            for b in range(a, end):
                place = max(place, stop - size + rows[b])  # That is where the entry is if the column ends with no gaps.
                while rows[place] != rows[b]:
                    place += 1
                L[place] -= multiplier * L[b]


@compiled
def through_factorisation(pattern: Pattern, entries: Array, gradient: Array, last: int) -> None:
    """Turn a gradient in L into one in H, by the steps of `factorise` in reverse (Smith 1995).

    From the gradient of log det L this gives H⁻¹ on the pattern, with its diagonal halved: the selected inverse.
    """
    L, in_L = lanes(entries), lanes(gradient)
    starts, rows, size = pattern.starts, pattern.rows, len(pattern.starts) - 1
    for k in range(last - 1, -1, -1):
        top, end = starts[k], starts[k + 1]
        for a in range(top + 1, end):
            multiplier, place, stop = L[a], starts[rows[a]], starts[rows[a] + 1]
            in_multiplier = 0.0
            if stop - place == end - a:
                for b in range(end - a):
                    in_update = in_L[np.uint64(place + b)]
                    in_multiplier -= in_update * L[np.uint64(a + b)]
                    in_L[np.uint64(a + b)] -= in_update * multiplier
            else:
                for b in range(a, end):
                    place = max(place, stop - size + rows[b])
                    while rows[place] != rows[b]:
                        place += 1
                    in_update = in_L[place]
                    in_multiplier -= in_update * L[b]
                    in_L[b] -= in_update * multiplier
            in_L[a] += in_multiplier
        in_diagonal = in_L[top]
        for a in range(top + 1, end):
            in_L[a] *= L[top]
            in_diagonal -= in_L[a] * L[a]
        in_L[top] = 0.5 * in_diagonal * L[top]


@compiled
def solve_lower(pattern: Pattern, entries: Array, vector: Array, first: int, last: int) -> None:
    """x becomes L⁻¹x."""
    L, x, starts, rows = lanes(entries), lanes(vector), pattern.starts, pattern.rows
    for k in range(first, last):
        solved = x[k] = x[k] * L[starts[k]]
        for a in range(starts[k] + 1, starts[k + 1]):
            x[rows[a]] -= L[a] * solved


@compiled
def solve_upper(pattern: Pattern, entries: Array, vector: Array, first: int, last: int) -> None:
    """x becomes L⁻ᵀx."""
    L, x, starts, rows = lanes(entries), lanes(vector), pattern.starts, pattern.rows
    for k in range(last - 1, first - 1, -1):
        rest = x[k]
        for a in range(starts[k] + 1, starts[k + 1]):
            rest -= L[a] * x[rows[a]]
        x[k] = rest * L[starts[k]]


@compiled
def times_upper(pattern: Pattern, entries: Array, vector: Array, first: int, last: int) -> None:
    """x becomes Lᵀx."""
    L, x, starts, rows = lanes(entries), lanes(vector), pattern.starts, pattern.rows
    for k in range(first, last):
        total = x[k] / L[starts[k]]
        for a in range(starts[k] + 1, starts[k + 1]):
            total += L[a] * x[rows[a]]
        x[k] = total
