"""The order in which a sparse matrix's rows are eliminated, and the entries that its Cholesky factor then has.

Eliminating a coefficient links all those that it was linked with. A level of a group is linked only with the levels
that share its rows and with the common coefficients. So nested groups, taken from the innermost, gain no entries, while
crossed ones fill a dense corner at the end.
"""

from functools import cached_property
from typing import Self

import numpy as np

from ..compute.arrays import Array
from .cholesky import Pattern, filled
from .entries import Sparse

LEAST_CORNER = 200  # From this size LAPACK factors a dense corner faster than the sparse code does.
NEARLY_FULL = 0.3  # of a column. The columns after it soon fill, as each one eliminated links all its rows.

# Costs are in the floating-point operations of a dense matrix product that would take as long.
UPDATE_COST = 6  # of one multiplication and subtraction, in one lane of a pack
ENTRY_COST, COLUMN_COST = 25, 100  # of filling and solving with an entry; of a square root and a division
ALONE = 2.5  # times as much, for a matrix that is not in a pack


class Plan:
    """The columns before `head` are eliminated sparsely. The rest are the dense corner."""

    def __init__(self, order: Array, pattern: Pattern, head: int) -> None:
        self.order, self.pattern, self.head = order, pattern, head
        self.size, self.n_entries = len(order), len(pattern.rows)
        self.diagonal = pattern.starts[:-1]

    @classmethod
    def dense(cls, size: int) -> Self:
        """It is all corner, and so needs no compiled code."""
        starts = np.append(0, np.cumsum(np.arange(size, 0, -1)))
        return cls(np.arange(size), Pattern(starts, np.triu_indices(size)[1]), head=0)

    @classmethod
    def of(
        cls, left: Array, right: Array, order: Array, most_entries: float = np.inf, fills_corner: bool = True
    ) -> Self | None:
        """For a matrix with entries between these places; or None if its factor would have too many."""
        from scipy import sparse

        size, positions = len(order), _positions(order)
        columns, rows = _in_lower_triangle(positions[np.append(left, order)], positions[np.append(right, order)])
        lower = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (size, size))
        pattern = filled(lower.indptr.astype(np.int64), lower.indices.astype(np.int64), int(min(most_entries, size**2)))
        if pattern is None:
            return None
        pattern = _with_corner_filled(pattern) if fills_corner else pattern
        full = np.diff(pattern.starts) == np.arange(size, 0, -1)
        corner = int(full.sum())  # A full column fills all the later ones.
        return cls(order, pattern, size - corner if corner >= LEAST_CORNER else size)

    @cached_property
    def positions(self) -> Array:
        """Of each place in the order."""
        return _positions(self.order)

    @cached_property
    def columns(self) -> Array:
        """Of each of the factor's entries."""
        return np.repeat(np.arange(self.size), np.diff(self.pattern.starts))

    def slots(self, left: Array, right: Array) -> Array:
        """Where the factor keeps its entries between two arrays of places."""
        columns, rows = _in_lower_triangle(self.positions[left], self.positions[right])
        return np.searchsorted(self.columns * self.size + self.pattern.rows, columns * self.size + rows)

    def _sparse_cost(self, columns: int) -> float:
        counts = np.diff(self.pattern.starts[: columns + 1]).astype(float)
        return float(np.sum(UPDATE_COST * counts * (counts - 1) / 2 + ENTRY_COST * counts + COLUMN_COST))

    @cached_property
    def cost_in_a_pack(self) -> float:
        """Of factoring one of four matrices that are factored together."""
        return self._sparse_cost(self.size)

    @cached_property
    def cost(self) -> float:
        """Of factoring one matrix."""
        return ALONE * self._sparse_cost(self.head) + (self.size - self.head) ** 3 / 3


def _with_corner_filled(pattern: Pattern) -> Pattern:
    """Fill in a large corner that is nearly full already, since dense arithmetic is many times quicker."""
    counts = np.diff(pattern.starts)
    heights = np.arange(len(counts), 0, -1)
    is_nearly_full = (counts >= NEARLY_FULL * heights) & (heights >= LEAST_CORNER)
    if not is_nearly_full.any():
        return pattern
    head = int(np.argmax(is_nearly_full))
    starts = np.append(0, np.cumsum(np.append(counts[:head], heights[head:])))
    rows = np.append(pattern.rows[: pattern.starts[head]], head + np.triu_indices(heights[head])[1])
    return Pattern(starts.astype(pattern.starts.dtype), rows.astype(pattern.rows.dtype))


def _positions(order: Array) -> Array:
    positions = np.full(order.max(initial=-1) + 1, -1)
    positions[order] = np.arange(len(order))
    return positions


def _in_lower_triangle(first: Array, second: Array) -> tuple[Array, Array]:
    return np.minimum(first, second), np.maximum(first, second)


def with_little_fill(left: Array, right: Array, places: Array) -> Array:
    """One term's places, which are a range, in an order that keeps the factor of its own block sparse.

    Where its levels are not linked with one another, any order will do. Otherwise it is by minimum degree, unless
    the term has chosen a better one.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import splu

    first, size = places[0], len(places)
    own = (np.minimum(left, right) >= first) & (np.maximum(left, right) < first + size) & (left != right)
    if not own.any():
        return places
    links = sparse.csc_array((np.ones(own.sum()), (left[own] - first, right[own] - first)), (size, size))
    if np.bincount(connected_components(links, directed=False)[1]).max() < LEAST_CORNER:
        return places
    dominant = links + links.T + (1 + own.sum()) * sparse.eye_array(size, format="csc")
    by_degree = np.argsort(splu(dominant, "MMD_AT_PLUS_A", options={"SymmetricMode": True}).perm_c)
    return places[_the_cheaper(links.tocoo(), by_degree, np.arange(size))]


def _the_cheaper(links: Sparse, order: Array, other: Array) -> Array:
    plan = Plan.of(links.row, links.col, order)
    assert plan is not None
    rival = Plan.of(links.row, links.col, other, most_entries=2 * plan.n_entries)
    return other if rival and rival.cost_in_a_pack < plan.cost_in_a_pack else order


def elimination_tree(links: Sparse) -> tuple[Array, Array]:
    """An order with little fill in which each subtree is one run, and the position of each one's parent, or −1.

    A place's parent is the first later one that it is linked with, once the earlier ones have been eliminated.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import depth_first_order

    (left, right), size = links.tocoo().coords, links.shape[0]
    plan = Plan.of(left, right, with_little_fill(left, right, np.arange(size)), fills_corner=False)
    assert plan is not None
    starts, rows = plan.pattern
    parents = np.where(np.diff(starts) > 1, rows[np.minimum(starts[:-1] + 1, len(rows) - 1)], size)
    tree = sparse.csr_array((np.ones(size), (parents, np.arange(size))), (size + 1, size + 1))
    order = depth_first_order(tree, size)[0][:0:-1]
    return plan.order[order], np.append(_positions(order), -1)[parents[order]]
