"""The order in which the coefficients are eliminated from their precision matrix, and where its entries are kept.

Given θ, the levels of one term share no rows, and in a chain of nested terms a level shares rows only with the
levels that contain it. So the largest term and those that contain it are eliminated with no fill, in stages: one
column of one term at a time, for all its levels at once. The common coefficients and any crossed terms or smooths are
left as one dense matrix, the corner. A plain GLM has no stages, and is all corner.

The upper triangle of a matrix is kept in one flat array, stage by stage and then the corner.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ..compute.arrays import Array
from .border import DenseBorder, SparseBorder
from .columns import Columns, LevelColumns

# Costs are in the floating-point operations of a dense matrix product that would take as long.
ELEMENTWISE_COST, DENSE_ENTRY_COST, SPARSE_PRODUCT_COST = 60, 200, 300
SPARSE_CALL_COST = 2e7  # of setting up SciPy's sparse product, which is paid for each θ


@dataclass(frozen=True)
class Nesting:
    """How the levels of one stage lie within those of a later one."""

    container: Array | slice  # for each inner level, its outer level
    starts: Array | None  # each outer level's first inner one; None where they are the same levels

    def summed(self, values: Array) -> Array:
        """Values by inner level, summed within the outer levels."""
        return values if self.starts is None else np.add.reduceat(values, self.starts, axis=-1)


@dataclass(frozen=True)
class Stage:
    term: int
    column: int
    places: Array  # in b, ordered so that the levels within any containing level are together


@dataclass(frozen=True)
class Parts:
    """Views of a flat array of entries. Each has θ on its first axis."""

    nested: dict[tuple[int, int], Array]  # for a stage and itself or a later one: an entry for each level
    borders: list[Array]
    corner: Array


class Plan:
    """`chain` lists the terms that are eliminated in stages, from the innermost."""

    def __init__(self, columns: Columns, n_common: int, chain: list[int], sparse_border: bool = False) -> None:
        self.columns, self.n_common = columns, n_common
        terms = columns.terms
        edges = list(accumulate((term.levels * term.width for term in terms), initial=n_common))
        self.size = edges[-1]
        places = [np.arange(*edge).reshape(t.levels, t.width) for t, edge in zip(terms, pairwise(edges), strict=True)]

        crossed = [g for g in range(len(terms)) if g not in chain]
        self.dense = np.concatenate([*(places[g].ravel() for g in crossed), np.arange(n_common)])
        self._in_corner = np.full(self.size, -1)
        self._in_corner[self.dense] = np.arange(len(self.dense))
        self.crossed = {g: self._in_corner[places[g]] for g in crossed}  # positions by level and column
        self.common = slice(len(self.dense) - n_common, None)  # within the corner

        order = {g: np.lexsort([_containers(terms[g], terms[h]) for h in chain[j:]]) for j, g in enumerate(chain)}
        self.stages = [Stage(g, j, column) for g in chain for j, column in enumerate(places[g][order[g]].T)]
        self.nestings = {
            (j, k): _nesting(terms, order, inner.term, outer.term)
            for j, inner in enumerate(self.stages)
            for k, outer in enumerate(self.stages)
            if j <= k
        }
        self.border = self._sparse_border(terms, chain[0], order[chain[0]]) if sparse_border else DenseBorder()

    def _sparse_border(self, terms: Sequence[LevelColumns], term: int, order: Array) -> SparseBorder:
        """A level's entries are with the common coefficients, and with the crossed levels that share its rows."""
        codes = terms[term].codes
        common = np.tile(self._in_corner[: self.n_common], (len(codes), 1))
        touched = np.hstack([*(places[terms[g].codes] for g, places in self.crossed.items()), common])
        return SparseBorder(np.repeat(np.argsort(order)[codes], touched.shape[1]), touched.ravel())

    @cached_property
    def cost(self) -> float:
        """Of one factorisation."""
        dense, later = float(len(self.dense)), np.arange(len(self.stages), 0, -1)
        if isinstance(self.border, SparseBorder):
            products = SPARSE_PRODUCT_COST * np.sum(self.border.counts**2.0)
            return len(self.stages) * (products + DENSE_ENTRY_COST * dense**2 + SPARSE_CALL_COST) + dense**3
        levels = np.array([len(stage.places) for stage in self.stages])
        updates = ELEMENTWISE_COST * (levels * later) @ (dense + later + 3)
        return 2 * levels.sum() * dense**2 + updates + DENSE_ENTRY_COST * dense**2 + dense**3

    # Where the entries are kept.

    @cached_property
    def _positions(self) -> list[tuple[Array, Array]]:
        """The row and column in b of each entry: for each pair of stages, and then for each stage's border."""
        stages = self.stages
        positions = [(stages[j].places, stages[k].places[n.container]) for (j, k), n in self.nestings.items()]
        for stage in stages:
            level, coefficient = self.border.pattern(len(stage.places), len(self.dense))
            positions.append((stage.places[level], self.dense[coefficient]))
        return positions

    @cached_property
    def staged(self) -> tuple[Array, Array]:
        """The row and column in b of every entry outside the corner."""
        flat = [(rows.ravel(), columns.ravel()) for rows, columns in self._positions]
        rows, columns = np.hstack([np.zeros((2, 0), int), *flat])
        return rows, columns

    @cached_property
    def _pieces(self) -> list[tuple[slice, tuple[int, ...]]]:
        shapes = [*(rows.shape for rows, _ in self._positions), (len(self.dense), len(self.dense))]
        edges = pairwise(accumulate((int(np.prod(shape)) for shape in shapes), initial=0))
        return [(slice(*edge), shape) for edge, shape in zip(edges, shapes, strict=True)]

    @property
    def n_entries(self) -> int:
        return self._pieces[-1][0].stop

    def parts(self, entries: Array) -> Parts:
        views = [entries[:, where].reshape(len(entries), *shape) for where, shape in self._pieces]
        return Parts(dict(zip(self.nestings, views, strict=False)), views[len(self.nestings) : -1], views[-1])

    def slots(self, first: Array, second: Array) -> Array:
        """Where the entries between two arrays of places in b are kept."""
        corner_row, corner_column = np.sort(np.broadcast_arrays(self._in_corner[first], self._in_corner[second]), 0)
        slots = len(self.staged[0]) + corner_row * len(self.dense) + corner_column
        keys = self._key(*self.staged)
        order = np.argsort(keys)
        outside = corner_row < 0
        slots[outside] = order[np.searchsorted(keys, self._key(first, second)[outside], sorter=order)]
        return slots

    def _key(self, first: Array, second: Array) -> Array:
        return np.minimum(first, second) * self.size + np.maximum(first, second)

    @cached_property
    def diagonal_slots(self) -> Array:
        return self.slots(np.arange(self.size), np.arange(self.size))

    @cached_property
    def mixed_slots(self) -> Array:
        """Shaped (effects, common coefficients)."""
        return self.slots(np.arange(self.n_common, self.size)[:, None], np.arange(self.n_common))

    @cached_property
    def effect_slots(self) -> Array:
        first, second = self.columns.effect_pairs
        return self.slots(self.n_common + first, self.n_common + second)


def plan_for(columns: Columns, n_common: int) -> Plan:
    """The cheaper of two plans: all the nested terms in stages, or the largest alone with a sparse border."""
    terms = columns.terms
    by_size = sorted(
        (g for g, term in enumerate(terms) if term.levels > 1), key=lambda g: -terms[g].levels * terms[g].width
    )
    chain = by_size[:1]
    for g in sorted(by_size[1:], key=lambda g: -terms[g].levels):
        if is_nested(terms[chain[-1]], terms[g]):
            chain.append(g)
    plans = [Plan(columns, n_common, chain)]
    if chain and plans[0].crossed and plans[0].cost > SPARSE_CALL_COST:
        plans.append(Plan(columns, n_common, chain[:1], sparse_border=True))
    return min(plans, key=lambda plan: plan.cost)


def _containers(inner: LevelColumns, outer: LevelColumns) -> Array:
    """For each inner level, the outer level of one of its rows."""
    containers = np.empty(inner.levels, int)
    containers[inner.codes] = outer.codes
    return containers


def is_nested(inner: LevelColumns, outer: LevelColumns) -> bool:
    return np.array_equal(_containers(inner, outer)[inner.codes], outer.codes)


def _nesting(terms: Sequence[LevelColumns], order: dict[int, Array], inner: int, outer: int) -> Nesting:
    if inner == outer:
        return Nesting(slice(None), None)
    container = np.argsort(order[outer])[_containers(terms[inner], terms[outer])[order[inner]]]
    return Nesting(container, np.flatnonzero(np.diff(container, prepend=-1)))
