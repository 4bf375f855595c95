"""The order in which the coefficients are eliminated from the precision matrix.

Given θ, the levels of one group do not touch each other, and in a chain of nested groups a level touches only the
levels that contain it. So the largest group and those that contain it are eliminated with no fill, all levels at
once and one term at a time. The common coefficients and any crossed groups are left as one dense matrix.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from ..compute.arrays import Array
from ..posterior.covariance import Covariance
from .border import DenseBorder, SparseBorder


@dataclass(frozen=True)
class Stage:
    group: int
    term: int
    places: Array  # in b, ordered so that the levels within any containing level are together


@dataclass(frozen=True)
class Nesting:
    """How the levels of one stage lie within those of a later one."""

    container: Array | slice
    starts: Array | None  # None where they are the same levels

    def summed(self, values: Array) -> Array:
        return values if self.starts is None else np.add.reduceat(values, self.starts, axis=-1)


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    nestings: dict[tuple[int, int], Nesting]  # for each stage and each later one
    dense: Array  # places in b; the common coefficients come last
    crossed: dict[int, Array]  # for each group among them, its positions there by level and term
    border: DenseBorder
    cost: float  # of one factorisation, in the floating-point operations of a matrix product that takes as long
    numbers: float  # held by one factorisation


def plan_for(covariances: list[Covariance], codes: list[Array], common: int) -> Plan:
    by_size = sorted(range(len(codes)), key=lambda g: -np.prod(covariances[g].shape))
    chain = by_size[:1]
    for g in sorted(by_size[1:], key=lambda g: -covariances[g].shape[0]):
        if np.array_equal(_containers(codes[chain[-1]], codes[g])[codes[chain[-1]]], codes[g]):
            chain.append(g)
    plans = [_plan(covariances, codes, common, chain, thin=False)]
    if plans[0].crossed and plans[0].cost > 1e7:
        plans.append(_plan(covariances, codes, common, chain[:1], thin=True))
    return min(plans, key=lambda plan: plan.cost)


def _containers(inner: Array, outer: Array) -> Array:
    """For each inner level, the outer level of one of its rows."""
    containers = np.empty(inner.max() + 1, int)
    containers[inner] = outer
    return containers


def _plan(covariances: list[Covariance], codes: list[Array], common: int, chain: list[int], thin: bool) -> Plan:
    places = [common + c.by_level(np.arange(covariances[-1].effects.stop)) for c in covariances]
    order = {g: np.lexsort([_containers(codes[g], codes[h]) for h in chain[j:]]) for j, g in enumerate(chain)}
    rank = {g: np.argsort(order[g]) for g in chain}
    stages = [Stage(g, term, column) for g in chain for term, column in enumerate(places[g][order[g]].T)]

    def nesting(inner: int, outer: int) -> Nesting:
        if inner == outer:
            return Nesting(slice(None), None)
        container = rank[outer][_containers(codes[inner], codes[outer])[order[inner]]]
        return Nesting(container, np.flatnonzero(np.diff(container, prepend=-1)))

    nestings = {(j, k): nesting(a.group, b.group) for (j, a), (k, b) in combinations(enumerate(stages), 2)}
    others = [g for g in range(len(codes)) if g not in chain]
    dense = np.concatenate([*(places[g].ravel() for g in others), np.arange(common)])
    position = np.zeros(common + covariances[-1].effects.stop, int)
    position[dense] = np.arange(len(dense))
    crossed = {g: position[places[g]] for g in others}

    width, later = float(len(dense)), np.arange(len(stages), 0, -1)
    levels = np.array([len(stage.places) for stage in stages])
    border, numbers = DenseBorder(), levels.sum() * (width + len(stages)) + width**2
    cost = 2 * levels.sum() * width**2 + 60 * (levels * later) @ (width + later + 3) + width**3 + 200 * width**2
    if thin:
        touched = np.hstack([*(crossed[g][codes[g]] for g in others), np.tile(position[:common], (len(codes[0]), 1))])
        rows = np.repeat(rank[chain[0]][codes[chain[0]]], touched.shape[1])
        pattern = sparse.csr_array((np.ones(len(rows)), (rows, touched.ravel())))
        border, numbers = SparseBorder(pattern), len(stages) * pattern.nnz + width**2
        cost = len(stages) * (300 * np.sum(np.diff(pattern.indptr) ** 2.0) + 200 * width**2 + 2e7) + width**3
    return Plan(stages, nestings, dense, crossed, border, float(cost), float(numbers))
