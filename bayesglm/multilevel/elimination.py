"""The Cholesky factor of the coefficients' precision matrix, for many values of θ at once."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from ..compute.arrays import Array
from .plan import Plan


@dataclass(frozen=True)
class Triangle:
    """The upper triangle of a matrix, in the order of a plan. Arrays have θ on their first axis.

    As a Cholesky factor U it has H = UᵀU, and the vectors that its methods take and give are ordered as b is.
    """

    plan: Plan
    nested: dict[tuple[int, int], Array]  # for a stage and itself or a later one: an entry for each level
    borders: list[Array]
    corner: Array

    @classmethod
    def read(cls, plan: Plan, matrix: sparse.csr_array) -> "Triangle":
        """Of one symmetric matrix."""
        stages = plan.stages
        nested = {(j, j): matrix[stage.places, stage.places][None] for j, stage in enumerate(stages)}
        for (j, k), nesting in plan.nestings.items():
            nested[j, k] = matrix[stages[j].places, stages[k].places[nesting.container]][None]
        borders = [plan.border.read(matrix, stage.places, plan.dense)[None] for stage in stages]
        return cls(plan, nested, borders, matrix[plan.dense][:, plan.dense].toarray()[None])

    def __getitem__(self, chosen: slice) -> "Triangle":
        nested = {key: entries[chosen] for key, entries in self.nested.items()}
        return Triangle(self.plan, nested, [border[chosen] for border in self.borders], self.corner[chosen])

    def factored(self, tau: Array, common: Array, by_group: list[Array]) -> "Triangle":
        """The factor of τ × this matrix + the priors' precision: `common`, and `by_group` for each level."""
        plan, stages, border = self.plan, self.plan.stages, self.plan.border
        nested = {key: tau[:, None] * entries for key, entries in self.nested.items()}
        for (j, k), entries in nested.items():
            if stages[j].group == stages[k].group:
                entries += by_group[stages[j].group][:, stages[j].term, stages[k].term, None]
        corner = tau[:, None, None] * self.corner
        corner[:, len(plan.dense) - len(common) :, len(plan.dense) - len(common) :] += common
        for group, places in plan.crossed.items():
            corner[:, places[:, :, None], places[:, None, :]] += by_group[group][:, None]

        # Each border is scaled by τ only when it is finished, which saves a pass over the largest arrays.
        borders = list(self.borders)
        for j in range(len(stages)):
            root = nested[j, j] = np.sqrt(nested[j, j])
            borders[j] = border.scaled(borders[j], tau[:, None] / root)
            for k in range(j + 1, len(stages)):
                nested[j, k] /= root
                update = border.scaled(borders[j], nested[j, k] / tau[:, None])
                borders[k] = borders[k] - plan.nestings[j, k].summed(update)
            for k, m in combinations_with_replacement(range(j + 1, len(stages)), 2):
                nested[k, m] -= plan.nestings[j, k].summed(nested[j, k] * nested[j, m])
            corner -= border.gram(borders[j])
        return Triangle(plan, nested, borders, _cholesky(corner))

    @property
    def log_determinant(self) -> Array:
        diagonals = [self.nested[j, j] for j in range(len(self.borders))] + [self.corner.diagonal(axis1=1, axis2=2)]
        return np.sum([np.log(diagonal).sum(axis=1) for diagonal in diagonals], axis=0)

    def _beyond_diagonal(self, j: int, parts: list[Array], dense: Array) -> Array:
        """Stage j's rows of U times a vector, leaving out the diagonal."""
        total = self.plan.border.to_levels(self.borders[j], dense)
        for k in range(j + 1, len(parts)):
            total += self.nested[j, k] * parts[k][:, self.plan.nestings[j, k].container]
        return total

    def _parts(self, vectors: Array) -> tuple[list[Array], Array]:
        return [vectors[:, stage.places] for stage in self.plan.stages], vectors[:, self.plan.dense]

    def _whole(self, parts: list[Array], dense: Array) -> Array:
        vectors = np.empty((len(dense), dense.shape[1] + sum(part.shape[1] for part in parts)))
        vectors[:, self.plan.dense] = dense
        for stage, part in zip(self.plan.stages, parts, strict=True):
            vectors[:, stage.places] = part
        return vectors

    def times(self, vectors: Array) -> Array:
        """U v."""
        parts, dense = self._parts(vectors)
        products = [self.nested[j, j] * part + self._beyond_diagonal(j, parts, dense) for j, part in enumerate(parts)]
        return self._whole(products, np.matvec(self.corner, dense))

    def solve(self, vectors: Array) -> Array:
        """U⁻¹ v, which turns a standard normal vector into one with covariance H⁻¹."""
        parts, dense = self._parts(vectors)
        dense = _solve(self.corner, dense, lower=False)
        for j in reversed(range(len(parts))):
            parts[j] = (parts[j] - self._beyond_diagonal(j, parts, dense)) / self.nested[j, j]
        return self._whole(parts, dense)

    def solve_transposed(self, vectors: Array) -> Array:
        """U⁻ᵀ v."""
        parts, dense = self._parts(vectors)
        for j in range(len(parts)):
            parts[j] = parts[j] / self.nested[j, j]
            for k in range(j + 1, len(parts)):
                parts[k] = parts[k] - self.plan.nestings[j, k].summed(self.nested[j, k] * parts[j])
            dense = dense - self.plan.border.to_dense(self.borders[j], parts[j])
        return self._whole(parts, _solve(self.corner.mT, dense, lower=True))


def _cholesky(matrices: Array) -> Array:
    """NaN for a matrix that rounding has left without one."""
    try:
        return np.linalg.cholesky(matrices).mT
    except np.linalg.LinAlgError:
        return np.vstack([_cholesky(m[None]) for m in matrices]) if len(matrices) > 1 else matrices * np.nan


def _solve(triangles: Array, vectors: Array, lower: bool) -> Array:
    if triangles.shape[1] <= 40 and np.isfinite(triangles).all():  # one call for all costs less than a loop
        return np.linalg.solve(triangles, vectors[:, :, None])[:, :, 0]
    pairs = zip(np.broadcast_to(triangles, (len(vectors), *triangles.shape[1:])), vectors, strict=True)
    return np.array([solve_triangular(triangle, v, lower=lower, check_finite=False) for triangle, v in pairs])
