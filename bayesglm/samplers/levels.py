"""The levels of a model's only group term. Given the common coefficients and θ, each is a small integral of its own:

    L_j = ∫ p(y_j | effects = Λz) N(z) dz.

A lattice rule estimates it without bias, wherever its nodes are put. They are put where a working model expects z. In
that model level j's log likelihood is quadratic in its effects, with information τA_j and a score τs_j at zero that is
linear in the common coefficients. Then z has precision UᵀU = I + τΛᵀA_jΛ, and a node u becomes

    z = U⁻¹(U⁻ᵀΛᵀτs_j + u).

A point holds the scaled common coefficients and then θ. Arrays have the points on their last axis, which is the long
one, and the term's few columns on their first.
"""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, joined, merged
from ..posterior.density import Posterior
from ..terms.penalty import Penalty
from .lattice import nodes_and_log_weights

MATCHING_ROUNDS = 3  # Each starts from the last one's nodes. The first may be several times too narrow.
MATCHING_NODES = (24, 89, 307)  # for one, two, and more columns; enough for a level's mean and sd to a few percent


@dataclass(frozen=True)
class Working:
    """The working model. At its origin, τ is 1."""

    origin: Array  # a point
    information: Array  # A, shaped (columns, columns, levels)
    score: Array  # s at the origin, shaped (columns, levels)
    score_slopes: Array  # in the common coefficients, shaped (columns, levels, coefficients)


@dataclass(frozen=True)
class Nodes:
    z: Array  # (columns, levels, nodes, points)
    log_terms: Array  # (levels, nodes, points); over the nodes, the terms add up to an estimate of L_j

    def terms(self) -> tuple[Array, Array]:
        """The terms divided by their level's largest, and the log of that. Both are NaN if all its terms are zero.

        They lie between 0 and 1, so single precision is enough.
        """
        top = self.log_terms.max(axis=1)
        return np.exp((self.log_terms - top[:, None]).astype(np.float32)), top

    def log_integrals(self) -> Array:
        """Shaped (levels, points), and up to a constant."""
        terms, top = self.terms()
        return np.log(terms.sum(axis=1)) + top

    def picked(self, rng: np.random.Generator) -> Array:
        """Pick one node of each level, in proportion to its term. The result is z, shaped (points, effects)."""
        running = list(accumulate(self.terms()[0].swapaxes(0, 1)))
        thresholds = running[-1] * rng.random(running[-1].shape)
        chosen = sum(total <= thresholds for total in running[:-1])
        z = np.take_along_axis(self.z, np.asarray(chosen)[None, :, None], axis=2)[:, :, 0]
        return z.T.reshape(z.shape[-1], -1)


class Levels:
    def __init__(self, posterior: Posterior) -> None:
        from scipy import sparse

        self._posterior, self._layout, self._family = posterior, posterior.layout, posterior.likelihood.family
        self._block: Block = merged(joined(posterior.likelihood.rows, "A group term"))
        (term,) = self._layout.penalised
        self._columns, (self.count, self.width), self.rows = term.columns(self._block), term.shape, len(self._block)
        self._summing = sparse.csr_array(
            (self._block.weights, (self._columns.codes, np.arange(self.rows))), (self.count, self.rows)
        )
        # The term's columns. They take effects ordered by column and level to predictors ordered by kind and row.
        rows = self._columns.predictors * self.rows + np.arange(self.rows)[:, None]
        effects = np.arange(self.width) * self.count + self._columns.codes[:, None]
        shape = self._family.predictors * self.rows, self.width * self.count
        self._Z = sparse.csr_array((self._columns.values.ravel(), (rows.ravel(), effects.ravel())), shape)
        # The common columns, shaped (predictors, rows, coefficients).
        common, unshifted = (
            posterior.likelihood.without_effects.columns,
            replace(self._block, offset=np.zeros(self.rows)),
        )
        self._X = np.ascontiguousarray(common.predictor(unshifted, posterior.to_gamma.T).mT)
        self._at_zero = common.predictor(self._block, np.zeros((1, common.size)))[:, 0]

    def nodes(self, points: Array, working: Working, count: int, shifts: Array) -> Nodes:
        """Place `count` nodes in each level. The shifts are uniform, and shaped (columns, levels, points)."""
        scaled, theta, _ = self._layout.split(points)
        scaled_origin, theta_origin, _ = self._layout.split(working.origin)
        root, tau = self._root(theta), np.exp((theta_origin - theta) @ self._layout.dispersion_powers)
        score = working.score[:, :, None] + working.score_slopes @ (scaled - scaled_origin).T
        information = np.tensordot(working.information, np.einsum("acp,bdp->abcdp", tau * root, root), ([0, 1], [0, 1]))
        U = _cholesky(np.moveaxis(information, 0, 2) + np.eye(self.width)[:, :, None, None])
        centre = _solve_transposed(U, np.einsum("acp,alp->clp", tau * root, score))

        u, log_terms = nodes_and_log_weights(count, shifts)
        z = _solve(U[:, :, :, None], centre[:, :, None] + u)
        for c in range(self.width):
            log_terms -= 0.5 * z[c] ** 2 + np.log(U[c, c])[:, None]
        eta, aux = self._predictors(scaled, _times(root, z)), self._aux(theta, count)
        by_row = self._family.row_log_likelihood(self._block, eta, aux)[0]
        if self._family.bounded:
            by_row = np.where(self._family.in_range(eta).all(axis=0), by_row, -np.inf)
        log_terms += self._summed(by_row.T).reshape(log_terms.shape)
        return Nodes(z, np.fmax(log_terms, -np.inf))  # An overflow's NaN counts as impossible.

    def _root(self, theta: Array) -> Array:
        """Λ, shaped (columns, columns, points)."""
        return np.ascontiguousarray(np.moveaxis(Penalty(self._layout, theta).roots[0], 0, -1))

    def _aux(self, theta: Array, count: int) -> Any:
        return self._family.as_aux(np.tile(self._layout.extra_values(theta), (count, 1)))

    def _predictors(self, scaled: Array, effects: Array) -> Array:
        """At each node of each point, shaped (predictors, nodes × points, rows) as a family takes them."""
        eta = (self._Z @ effects.reshape(self._Z.shape[1], -1)).reshape(-1, self.rows, *effects.shape[2:])
        eta += (self._X @ scaled.T + self._at_zero[:, :, None])[:, :, None]
        return eta.reshape(len(eta), self.rows, -1).mT

    def _summed(self, by_row: Array) -> Array:
        """The weighted sum of each level's rows, which are on the first axis."""
        return (self._summing @ by_row.reshape(self.rows, -1)).reshape(self.count, *by_row.shape[1:])

    # Making the working model.

    def expanded(self, point: Array, effects: Array) -> Working:
        """IRLS's working model at a point and some effects, which are shaped (columns, levels)."""
        scaled, theta, _ = self._layout.split(point[None])
        block, columns, aux = self._block, self._columns, self._aux(theta, 1)
        eta = self._predictors(scaled, effects[:, :, None, None])
        weights = self._posterior.likelihood.irls_weights(block, eta, aux)[columns.predictors, :, 0]
        score = self._family.score(block.y, eta, aux, block.given)[columns.predictors, 0]
        values = columns.values
        information = self._summed(np.einsum("ia,abi,ib->iab", values, weights[:, columns.predictors], values))
        slopes = -self._summed(np.einsum("ia,aki,kin->ian", values, weights, self._X))
        at_zero = self._summed(values * score.T) + np.matvec(information, effects.T)
        return Working(point, information.T, at_zero.T, slopes.swapaxes(0, 1))

    def matched(self, point: Array, working: Working) -> Working:
        """The working model that gives each level its true mean and covariance at this point.

        A level whose rows are all failures is far from normal, and IRLS's curvature can make it much too narrow.
        """
        count = MATCHING_NODES[min(self.width, len(MATCHING_NODES)) - 1]
        for _ in range(MATCHING_ROUNDS):
            nodes = self.nodes(point[None], working, count, np.full((self.width, self.count, 1), 0.5 / count))
            if not np.isfinite(nodes.log_integrals()).all():
                break
            working = self._regressed(point, nodes) or working
        return working

    def _regressed(self, point: Array, nodes: Nodes) -> Working | None:
        """Regress each level's scores on its effects, weighted by the terms. By Stein's identity that matches moments.

        The slope of the effects' own score is −A, and that of the common coefficients' score is the slope of s.
        """
        scaled, theta, _ = self._layout.split(point[None])
        block, columns, terms = self._block, self._columns, nodes.terms()[0][..., 0].astype(float)
        shares, effects = terms / terms.sum(axis=1, keepdims=True), _times(self._root(theta), nodes.z)
        eta, aux = self._predictors(scaled, effects), self._aux(theta, terms.shape[1])
        scores = np.where(shares[columns.codes] > 0, self._family.score(block.y, eta, aux, block.given).mT, 0)

        effects = np.moveaxis(effects[..., 0], 0, 1)  # (levels, columns, nodes)
        mean = np.matvec(effects, shares)
        deviations = effects - mean[:, :, None]
        covariance = (deviations * shares[:, None]) @ deviations.mT
        if not np.all(np.linalg.det(covariance) > 0):
            return None
        regression = np.linalg.solve(covariance, deviations * shares[:, None])
        row_slopes = np.einsum("ian,kin->iak", regression[columns.codes], scores)
        row_means = np.vecdot(scores, shares[columns.codes]).T

        information = _nearest_semidefinite(
            -self._summed(row_slopes[..., columns.predictors] * columns.values[:, None])
        )
        slopes = self._summed(np.einsum("iak,kin->ian", row_slopes, self._X))
        at_zero = self._summed(columns.values * row_means[:, columns.predictors]) + np.matvec(information, mean)
        if not np.isfinite(at_zero.sum() + slopes.sum()):
            return None
        return Working(point, information.T, at_zero.T, slopes.swapaxes(0, 1))


def _nearest_semidefinite(matrices: Array) -> Array:
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices + matrices.mT) / 2)
    return (vectors * np.maximum(values, 0)[:, None]) @ vectors.mT


# Algebra on very many tiny triangular matrices, whose rows and columns are the first axes. LAPACK would take them one
# at a time, and ten times as long.


def _times(lower: Array, x: Array) -> Array:
    product = x * lower.diagonal().T[:, None, None]
    for a, b in zip(*np.tril_indices(len(x), -1), strict=True):
        product[a] += lower[a, b] * x[b]
    return product


def _cholesky(matrix: Array) -> Array:
    """U, such that UᵀU is the matrix."""
    U = np.zeros(matrix.shape)
    for a in range(len(U)):
        row = matrix[a, a:] - sum(U[b, a] * U[b, a:] for b in range(a))
        U[a, a:] = row / np.sqrt(row[0])
    return U


def _solve(U: Array, x: Array) -> Array:
    """U⁻¹x, which overwrites x."""
    for a in reversed(range(len(x))):
        for b in range(a + 1, len(x)):
            x[a] -= U[a, b] * x[b]
        x[a] /= U[a, a]
    return x


def _solve_transposed(U: Array, x: Array) -> Array:
    """U⁻ᵀx, which overwrites x."""
    return _solve(U[::-1, ::-1].swapaxes(0, 1), x[::-1])[::-1]
