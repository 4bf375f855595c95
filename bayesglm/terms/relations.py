"""The processes that relate a group's levels. Each has a typical variance of 1, which the group's sds then multiply."""

from functools import cached_property
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..design.structures import Neighbours
from ..linalg.entries import Penalties, Sparse, symmetric
from ..linalg.plan import elimination_tree
from ..linalg.root import Root
from .process import Process


class Kinship(Process):
    """A precision that is known. Its one hyperparameter, the variance, is always 1."""

    def __init__(self, precision: Sparse) -> None:
        self._root = Root(precision)

    @property
    def size(self) -> int:
        return self._root.size

    @cached_property
    def penalties(self) -> Penalties:
        return Penalties.of([self._root.precision])

    def weights(self, *values: Array) -> tuple[Array, Array]:
        return values[0], 0 * values[0]

    def coefficients(self, xp: Any, z: Any, *values: Any) -> Any:
        return self._root.times(xp, z)

    def standardised(self, coefficients: Array, *values: Array) -> Array:
        return self._root.standardised(coefficients)


class Spatial(Process):
    """BYM2 (Riebler and others 2016): a `share` of each area's variance is spatial, and the rest is its own.

    The spatial part is an intrinsic autoregression. In each connected component it sums to zero, and is scaled so that
    the geometric mean of its variances is 1. An island has only its own part (Freni-Sterrantino and others 2018).

    The coefficients are the areas' whole effects, and then the running totals of the spatial part along a path through
    each component. The last total of each is zero, and is left out. That meets the constraint with Q still sparse.
    """

    def __init__(self, neighbours: Neighbours) -> None:
        from scipy import sparse
        from scipy.sparse import csgraph

        self.n_areas = count = len(neighbours.labels)
        adjoins = symmetric(neighbours.values[:, 0], neighbours.values[:, 1], np.ones(len(neighbours.values)), count)
        self.is_island = adjoins.sum(axis=1) == 0
        components = csgraph.connected_components(adjoins)[1]
        self._path, parents = elimination_tree(adjoins)

        # Along this path a total is wanted only until its area's parent, so taking them in that order adds little fill.
        steps = np.flatnonzero(parents >= 0)
        self._steps = steps[np.argsort(parents[steps], kind="stable")]

        # An area's spatial part is its running total less the one before.
        own, following = self._path[self._steps], self._path[self._steps + 1]
        places = np.append(own, following), np.tile(np.arange(len(own)), 2)
        self._to_areas = C = sparse.csr_array((np.repeat([1.0, -1.0], len(own)), places), (count, len(own)))
        rough = C.T @ csgraph.laplacian(adjoins) @ C
        variances = (C * (C @ Root(rough, C.T @ C).inverse)).sum(axis=1)
        log_scales = np.bincount(components, np.log(variances + self.is_island)) / np.bincount(components)
        self._root = Root(sparse.diags_array(np.exp(log_scales[components[own]])) @ rough)

        # For PyTensor, which gathers and cannot multiply by C: each area's two totals, where the last place is a zero.
        self._ends = np.full((2, count), len(own))
        self._ends[0, own] = self._ends[1, following] = np.arange(len(own))

    @property
    def size(self) -> int:
        return self.n_areas + self._root.size

    def spatial_part(self, xp: Any, totals: Any) -> Any:
        padded = xp.concatenate([totals, 0 * totals[..., :1]], axis=-1)
        return padded[..., self._ends[0]] - padded[..., self._ends[1]]

    def totals(self, spatial_part: Array) -> Array:
        """The inverse of that."""
        return np.cumsum(spatial_part[..., self._path], axis=-1)[..., self._steps]

    @cached_property
    def penalties(self) -> Penalties:
        from scipy import sparse

        own_parts = sparse.hstack([sparse.eye_array(self.n_areas), -self._to_areas], format="csr")
        of_islands, of_others = (own_parts[np.flatnonzero(kind)] for kind in (self.is_island, ~self.is_island))
        spatial = sparse.block_diag([sparse.csr_array((self.n_areas, self.n_areas)), self._root.precision])
        return Penalties.of([of_islands.T @ of_islands, of_others.T @ of_others, spatial])

    def weights(self, *values: Array) -> tuple[Array, Array]:
        (share,) = values
        log_volume = -(int(np.sum(~self.is_island)) * np.log1p(-share) + self._root.size * np.log(share)) / 2
        return np.concatenate([np.ones(share.shape), 1 / (1 - share), 1 / share], axis=-1), log_volume

    def coefficients(self, xp: Any, z: Any, *values: Any) -> Any:
        (share,) = values
        totals = xp.sqrt(share) * self._root.times(xp, z[..., self.n_areas :])
        own = xp.sqrt(1 - share * ~self.is_island) * z[..., : self.n_areas]
        return xp.concatenate([own + self.spatial_part(xp, totals), totals], axis=-1)

    def standardised(self, coefficients: Array, *values: Array) -> Array:
        (share,), (whole, totals) = values, np.split(coefficients, [self.n_areas], axis=-1)
        own = (whole - self.spatial_part(np, totals)) / np.sqrt(1 - share * ~self.is_island)
        return np.concatenate([own, self._root.standardised(totals) / np.sqrt(share)], axis=-1)
