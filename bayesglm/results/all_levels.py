"""Averaging over the population that a group's levels are drawn from, and not over the levels that were sampled.

In a new level, a row's linear predictors gain L ξ, where ξ is standard normal and L follows from the row's columns and
the draw's sds. That has no more dimensions than there are predictors, however many groups and slopes there are. It is
integrated by the trapezoid rule, whose error on a smooth function falls exponentially as its nodes draw closer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from scipy.special import ndtri, softmax

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..terms.effects import GroupEffects

SPACINGS = 0.5 ** np.arange(6)  # between nodes, in sds. Even the first integrates a normal curve to nine digits.
REACH = 5.5  # sds
MOST_SHIFT = 4.0  # Under a log link the integrand peaks at ξ = sd, so the nodes reach that much further, up to this.
MOST_NODES = 10_000  # in a grid, which is left coarser than was asked if it would have more
MOST_GRID_DIM, SOBOL_NODES = 3, 256  # More dimensions, as of a softmax, get so many pairs of quasi-random points.
LEAST_LENGTH = 1e-10  # of a predictor's loadings, beyond those of the earlier ones; what is less is rounding


@dataclass(frozen=True)
class AllLevels:
    groups: tuple[GroupEffects, ...]
    is_bounded: bool  # whether the quantity to be averaged is, as a probability is
    spacing: float = SPACINGS[0]

    def thinned(self, kept: Array) -> Self:
        return replace(self, groups=tuple(group.thinned(kept) for group in self.groups))

    @property
    def widest_draws(self) -> Array:
        """For each group, the draw in which its levels differ most."""
        return np.array([np.argmax(np.sum(group.root**2, axis=(1, 2))) for group in self.groups])

    def is_alike_in(self, block: Block) -> bool:
        """Whether all its rows have the same loadings, as they have under varying intercepts."""
        return not any(np.ptp(block.groups[group.position].values, axis=0).any() for group in self.groups)

    def _loadings(self, block: Block) -> Array:
        """L, shaped (predictors, the length of ξ, draws, rows)."""
        block = block[:1] if self.is_alike_in(block) else block
        return np.concatenate([group.loadings(block) for group in self.groups], axis=1)

    def moves(self, block: Block, slopes: Block | None = None) -> Iterator[tuple[float, Array, Array | float]]:
        """Each node's weight, its change in the linear predictors, and that in their `slopes` along some variable."""
        loadings = self._loadings(block)
        axes = _orthonormal(loadings)
        roots = np.einsum("am...,jm...->a...j", loadings, axes)
        of_slopes = None if slopes is None else np.einsum("am...,jm...->a...j", self._loadings(slopes), axes)
        shift = 0 if self.is_bounded else min(np.abs(roots).max(), MOST_SHIFT)
        for weight, node in zip(*_rule(len(axes), self.spacing, REACH + shift), strict=True):
            yield weight, roots @ node, 0.0 if of_slopes is None else of_slopes @ node


def _orthonormal(loadings: Array) -> Array:
    """Gram and Schmidt's axes for the loadings of each predictor that has some, in each draw and row."""
    axes: list[Array] = []
    for own in loadings:
        left = own - sum(np.sum(own * axis, axis=0) * axis for axis in axes)
        length = np.linalg.norm(left, axis=0)
        is_new = length > LEAST_LENGTH * np.linalg.norm(own, axis=0)
        if is_new.any() or not axes:
            axes.append(is_new * left / np.where(is_new, length, 1))
    return np.array([axis for axis in axes if axis.any()] or axes[:1])


def _rule(dim: int, spacing: float, reach: float) -> tuple[Array, Array]:
    """The weights and nodes of an average over a standard normal vector."""
    if dim > MOST_GRID_DIM:
        from scipy.stats import qmc

        half = ndtri(qmc.Sobol(dim, rng=0).random(SOBOL_NODES))
        half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T  # Their covariance is exact.
        return np.full(2 * len(half), 0.5 / len(half)), np.vstack([half, -half])
    spacing = max(spacing, 2 * reach / MOST_NODES ** (1 / dim))
    count = int(reach / spacing)
    nodes = spacing * np.array(list(product(range(-count, count + 1), repeat=dim)))
    nodes = nodes[np.linalg.norm(nodes, axis=1) <= reach]
    return softmax(-np.sum(nodes**2, axis=1) / 2), nodes
