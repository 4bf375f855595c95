"""The posterior of a model with penalised terms, in coordinates that cost no factorisation.

The coefficients are built up in stages, from the terms with fewest levels to those with most. A stage is one column
of one term, whose effects are m + λz: λ is the column's diagonal entry of Λ(θ), and m comes from the term's earlier
columns. Given the stages before it, the data say about exp(pull × effect − information × effect² / 2) of an effect.
With z's standard normal prior, that makes

    z = λ v (pull − information × m) + √v u,    where v = 1 / (1 + information × λ²),

and u is about standard normal. So a level with much data is in effect centred, and one with little is non-centred.
What the data say is worked out once, at the mode of θ, while the prior follows θ exactly. The map is triangular, and
the real likelihood and the Jacobian are used, so an error in it costs only speed.

In names, `in_x` is the gradient of the log density with respect to x.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..classical.marginal import BATCH_ENTRIES
from ..compute.arrays import Array, finite_or_impossible
from ..compute.threads import in_batches
from ..linalg.incomplete import IncompleteFactor, Stage
from ..terms.penalty import Penalty
from .smoothing import StandIn

# On smaller batches of points than these, threads mostly wait for the interpreter.
THREADED_WORK = 2e7  # operations in their likelihood
THREADED_COORDINATES = 12_000
LEAST_BATCH = 4  # It gives each of two threads half of the eight chains.
SMALL_MATRIX = 10_000  # entries; with fewer, a dense product is quicker than the call of a sparse one
SPARSE_SHARE = 0.1  # of the entries; with more than this in use, a dense product is quicker too
ROUNDING = 1e-10  # of the largest entry; a smaller one is what elimination has left of a zero


class Coupling:
    """A dense or sparse matrix, whose product with a part of x lessens the pull on a stage."""

    def __init__(self, where: slice, matrix: Any) -> None:
        from scipy import sparse

        large, matrix = np.prod(matrix.shape) > SMALL_MATRIX, sparse.csc_array(matrix)
        matrix.data[np.abs(matrix.data) < ROUNDING * np.abs(matrix.data).max(initial=0)] = 0
        matrix.eliminate_zeros()
        self._sparse = large and matrix.nnz < SPARSE_SHARE * np.prod(matrix.shape)
        matrix = matrix if self._sparse else matrix.toarray()
        self.where, self._matrix, self._transposed = where, matrix, matrix.T  # SciPy is slow to transpose

    def times(self, x: Array) -> Array:
        if self._sparse:
            return np.ascontiguousarray((self._transposed @ x[:, self.where].T).T)
        return x[:, self.where] @ self._matrix

    def chain_rule(self, in_product: Array) -> Array:
        return (self._matrix @ in_product.T).T if self._sparse else in_product @ self._transposed


@dataclass(frozen=True)
class Message:
    """What the data say of one stage, as a function of x: all the coefficients, in the order of elimination.

    A term with few levels is rotated to the eigenvectors of its information, so that each has its own v.
    """

    stage: Stage
    information: Array
    pull_at_zero: Array
    couplings: list[Coupling]
    axes: Array | None

    def pull(self, x: Array) -> Array:
        pull = self.pull_at_zero
        for coupling in self.couplings:
            pull = pull - coupling.times(x)
        return pull

    def conditional(self, penalty: Penalty, x: Array, z: Array) -> tuple[Array, Any, Array, Array]:
        """Given the stages before it: λ, m, and then v and z's mean over λ, both rotated."""
        column, pull = self.stage.column, self.pull(x)
        row = penalty.roots[self.stage.term][:, column]
        scale, m = row[:, column, None], sum(row[:, j, None] * z[:, where] for j, where in _earlier_columns(self.stage))
        if column:
            pull = pull - self.information * self.rotated(np.asarray(m))
        v = 1 / (1 + self.information * scale**2)
        return scale, m, v, v * pull

    def rotated(self, by_level: Array) -> Array:
        return by_level if self.axes is None else by_level @ self.axes

    def by_level(self, rotated: Array) -> Array:
        return rotated if self.axes is None else rotated @ self.axes.T


class Guided:
    """A point holds θ and then u."""

    def __init__(self, stand_in: StandIn) -> None:
        posterior, theta = stand_in.posterior, stand_in.theta
        factor = posterior.incomplete_precision(stand_in.information, stand_in.origin).single_factor(stand_in.penalties)
        self._posterior, self._order, self._n_theta = posterior, factor.order, posterior.layout.n_theta
        self.dim, self.cost, self.bounded = posterior.dim, posterior.cost, posterior.bounded
        self._batch = max(THREADED_COORDINATES // self.dim, LEAST_BATCH)
        self._likelihood_batch = max(int(THREADED_WORK // self.cost), LEAST_BATCH)
        order, x = factor.order, factor.ordered(stand_in.mean(factor)[None])[0]
        inverse_roots = [inverse for (inverse,) in Penalty(posterior.layout, theta[None]).inverse_roots]
        self._outer = [_dense_message(factor, s, inverse_roots[s.term], x) for s in reversed(order.dense_stages)]
        self._inner = [_sparse_message(factor, k, inverse_roots, x) for k in reversed(range(len(order.sparse_stages)))]

        # The common coefficients come between the two, and their prior counts as normal.
        n, self._outermost = order.n_common, slice(order.common.stop, None)
        self._common_root, self._common_spread = factor.dense.root[:n, :n], factor.dense.common_spread[:n, :n].T
        self._common_slopes = factor.dense.root[:n, n:].T @ self._common_spread
        self._common_at_zero = x[order.common] + x[self._outermost] @ self._common_slopes
        self._to_scaled, self._ordered = factor.whitening.common_spread.T, factor.ordered

    def log_density(self, points: Array) -> Array:
        return self.value_and_gradient(points)[0]

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        both = in_batches(self._value_beside_gradient, points, self._batch)
        return finite_or_impossible(both[:, 0]), both[:, 1:]

    def forward(self, points: Array) -> Array:
        """To the posterior's own points."""

        def of_batch(points: Array) -> Array:
            built = self._build(points)
            z = built.z.take(self._order.positions[self._order.n_common :], axis=1)
            return np.hstack([built.x[:, self._order.common] @ self._to_scaled, points[:, : self._n_theta], z])

        return in_batches(of_batch, points, max(BATCH_ENTRIES // self.dim, 1))

    def backward(self, points: Array) -> Array:
        def of_batch(points: Array) -> Array:
            order, layout = self._order, self._posterior.layout
            (theta, b), penalty = self._posterior.theta_and_b(points), Penalty(layout, layout.split(points)[1])
            x, z = self._ordered(b), np.delete(points, np.s_[order.n_common : -layout.n_effects], 1)[:, order.places]
            u = np.empty(x.shape)
            for message in self._outer + self._inner:
                scale, _, v, mean_per_scale = message.conditional(penalty, x, z)
                where = message.stage.where
                u[:, where] = (message.rotated(z[:, where]) - scale * mean_per_scale) / np.sqrt(v)
            u[:, order.common] = (x[:, order.common] - self._common_mean(x)) @ self._common_root.T
            return np.hstack([theta, u[:, order.positions]])

        return in_batches(of_batch, points, max(BATCH_ENTRIES // self.dim, 1))

    def _common_mean(self, x: Array) -> Array:
        return self._common_at_zero - x[:, self._outermost] @ self._common_slopes

    def _build(self, points: Array) -> "_Build":
        theta, u = points[:, : self._n_theta], points.take(self._n_theta + self._order.places, axis=1)
        built = _Build(Penalty(self._posterior.layout, theta), u)
        for message in self._outer:
            built.add(message)
        common = self._order.common
        built.x[:, common] = self._common_mean(built.x) + u[:, common] @ self._common_spread
        for message in self._inner:
            built.add(message)
        return built

    def _log_likelihood(self, both: Array) -> Array:
        """Of θ beside b: the value, beside its gradients in them."""
        value, in_b, in_theta = self._posterior.log_likelihood(both[:, : self._n_theta], both[:, self._n_theta :])
        return np.concatenate([value[:, None], in_theta, in_b], axis=1)

    def _value_beside_gradient(self, points: Array) -> Array:
        posterior, order, theta, built = self._posterior, self._order, points[:, : self._n_theta], self._build(points)
        b = built.x.take(order.positions, axis=1)
        b[:, : order.n_common] = scaled = b[:, : order.n_common] @ self._to_scaled
        found = in_batches(self._log_likelihood, np.hstack([theta, b]), self._likelihood_batch)
        log_likelihood, in_theta, in_b = found[:, 0], found[:, 1 : 1 + self._n_theta], found[:, 1 + self._n_theta :]
        log_prior = posterior.prior.log_density(scaled) + posterior.theta_log_prior(theta)
        value = log_likelihood + log_prior - 0.5 * np.vecdot(built.z, built.z) + built.log_jacobian

        # The chain rule runs through the stages backwards.
        in_b[:, : order.n_common] = (in_b[:, : order.n_common] + posterior.prior.gradient(scaled)) @ self._to_scaled.T
        gradients = _Gradients(built, in_b.take(order.places, axis=1))
        for _ in self._inner:
            gradients.through_last_stage()
        in_common = gradients.in_x[:, order.common]
        gradients.in_u[:, order.common] = in_common @ self._common_spread.T
        gradients.in_x[:, self._outermost] -= in_common @ self._common_slopes.T
        for _ in self._outer:
            gradients.through_last_stage()
        in_theta += built.penalty.through_roots(gradients.in_roots) + posterior.theta_prior_gradient(theta)
        return np.column_stack([value, in_theta, gradients.in_u.take(order.positions, axis=1)])


def _earlier_columns(stage: Stage) -> list[tuple[int, slice]]:
    """The same term's earlier columns, which are eliminated straight after this one, and where they are."""
    start, levels = stage.where.start, stage.where.stop - stage.where.start
    return [(stage.column - k, slice(start + k * levels, start + (k + 1) * levels)) for k in range(1, stage.column + 1)]


class _Build:
    """The coefficients x and their z, as the stages are added."""

    def __init__(self, penalty: Penalty, u: Array) -> None:
        self.penalty, self.u = penalty, u
        self.x, self.z, self.log_jacobian = np.zeros(u.shape), np.zeros(u.shape), np.zeros(len(u))
        self.history: list[tuple[Message, Array, Array, Array]] = []

    def add(self, message: Message) -> None:
        where, (scale, m, v, mean_per_scale) = message.stage.where, message.conditional(self.penalty, self.x, self.z)
        sd = np.sqrt(v)
        noise = sd * self.u[:, where]
        self.z[:, where] = z = message.by_level(scale * mean_per_scale + noise)
        self.x[:, where] = m + scale * z
        self.log_jacobian += np.log(sd).sum(axis=1)
        self.history.append((message, sd, mean_per_scale, noise))


class _Gradients:
    """The gradients in u and in each Λ, from the likelihood's gradient in x."""

    def __init__(self, built: _Build, in_x: Array) -> None:
        self._built, self.in_x, self._in_z, self.in_u = built, in_x, -built.z, np.empty(in_x.shape)
        self.in_roots = [np.zeros(root.shape) for root in built.penalty.roots]

    def through_last_stage(self) -> None:
        message, sd, mean_per_scale, noise = self._built.history.pop()
        stage, z, v = message.stage, self._built.z, sd * sd
        row, in_row = self._built.penalty.roots[stage.term][:, stage.column], self.in_roots[stage.term][:, stage.column]
        scale, in_effects = row[:, stage.column, None], self.in_x[:, stage.where]
        in_z = message.rotated(self._in_z[:, stage.where] + scale * in_effects)
        self.in_u[:, stage.where] = sd * in_z

        # λ multiplies z and z's mean, and it sets v, on which the mean, the noise and the Jacobian depend.
        in_log_sd = in_z * (2 * scale * mean_per_scale + noise) + 1
        directly = np.vecdot(in_effects, z[:, stage.where]) + np.vecdot(in_z, mean_per_scale)
        in_row[:, stage.column] = directly - scale[:, 0] * ((in_log_sd * v) @ message.information)

        in_pull = scale * v * in_z
        for coupling in message.couplings:
            self.in_x[:, coupling.where] -= coupling.chain_rule(in_pull)
        if stage.column:
            in_m = in_effects - message.by_level(message.information * in_pull)
            for j, where in _earlier_columns(stage):
                in_row[:, j] = np.vecdot(in_m, z[:, where])
                self._in_z[:, where] += row[:, j, None] * in_m


def _dense_message(factor: IncompleteFactor, stage: Stage, inverse_root: Array, mean: Array) -> Message:
    first, last = stage.where.start - factor.order.n_sparse, stage.where.stop - factor.order.n_sparse
    own, later = factor.dense.root[first:last, first:last], factor.dense.root[first:last, last:]
    precisions, axes = np.linalg.eigh(own.T @ own)
    coupling = (later.T @ own - _prior_coupling(stage, inverse_root, later.shape[1])) @ axes
    couplings = [(slice(stage.where.stop, None), coupling)]
    return _message(stage, precisions, couplings, axes, inverse_root, mean)


def _sparse_message(factor: IncompleteFactor, k: int, inverse_roots: list[Array], mean: Array) -> Message:
    stage, n_sparse = factor.order.sparse_stages[k], factor.order.n_sparse
    pivots, multipliers, inverse_root = factor.pivots[k], factor.multipliers[k], inverse_roots[stage.term]
    on_dense = factor.regression[stage.where] + multipliers @ factor.regression[stage.where.stop :]
    with_sparse = multipliers.T.multiply(pivots) - _prior_coupling(stage, inverse_root, multipliers.shape[1])
    couplings = [(slice(n_sparse, None), on_dense.T * pivots), (slice(stage.where.stop, n_sparse), with_sparse.tocsc())]
    return _message(stage, pivots, couplings, None, inverse_root, mean)


def _prior_coupling(stage: Stage, inverse_root: Array, n_later: int) -> Any:
    """The part of the entries between later coefficients and a stage that is due to the stage's own prior."""
    from scipy import sparse

    row, levels = inverse_root[stage.column], stage.where.stop - stage.where.start
    coupling = sparse.csr_array((n_later, levels))
    for j, where in _earlier_columns(stage):
        coupling += row[stage.column] * row[j] * sparse.eye_array(n_later, levels, k=stage.where.stop - where.start)
    return coupling


def _message(
    stage: Stage,
    precisions: Array,
    matrices: list[tuple[slice, Any]],
    axes: Array | None,
    inverse_root: Array,
    mean: Array,
) -> Message:
    """Take the prior out of the precisions, and choose the pull for which u = 0 gives the mean."""
    row, couplings = inverse_root[stage.column], [Coupling(where, matrix) for where, matrix in matrices if matrix.size]
    information = np.maximum(precisions - row[stage.column] ** 2, 0)
    unpulled = Message(stage, information, np.zeros(len(precisions)), couplings, axes)
    z = sum(row[j] * mean[where] for j, where in [(stage.column, stage.where), *_earlier_columns(stage)])
    wanted = row[stage.column] * unpulled.rotated(np.asarray(z)) + information * unpulled.rotated(mean[stage.where])
    return Message(stage, information, wanted - unpulled.pull(mean[None]).ravel(), couplings, axes)
