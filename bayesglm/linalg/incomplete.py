"""An incomplete Cholesky factor of the coefficients' precision, in time linear in the rows and levels.

Eliminating one of two crossed terms links all the levels of the other, so an exact factor costs their number cubed.
Here the coefficients are in two sets. The sparse set has the terms with many levels, and its factor leaves those links
out, as symmetric Gauss-Seidel does. The dense set has the common coefficients and the terms with few levels. The
regression of the sparse set on the dense one is found exactly, by conjugate gradients, since it is the intercept that
ties crossed terms together (Pandolfi, Papaspiliopoulos and Zanella, arXiv 2411.04729).

So Newton's steps and the dense set's covariance are exact, while the determinant is approximate if large terms cross.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ..compute.arrays import Array
from .columns import Columns, Symmetric
from .factor import DenseFactor
from .plan import is_nested
from .qr import triangle

FEW_LEVELS = 128  # With no more, a product with a term's dense block takes less time than a pass over its rows.
MOST_DENSE = 256  # effects in the dense set, each of which is one more system for conjugate gradients
RESIDUAL, MOST_ITERATIONS = 1e-6, 1000  # Conjugate gradients stop at this share of the first residual.

type Sparse = Any  # SciPy's compressed sparse rows


@dataclass(frozen=True)
class TermColumn:
    """One column of one term, such as a group's slopes. Its effects, one for each level, are eliminated together."""

    term: int
    index: int  # among the term's columns
    where: slice  # in the order of elimination

    @property
    def levels(self) -> int:
        return self.where.stop - self.where.start

    @cached_property
    def earlier(self) -> list["TermColumn"]:
        """The term's earlier columns, from the nearest back to the first. They are eliminated straight after it."""
        if self.index == 0:
            return []
        previous = TermColumn(self.term, self.index - 1, slice(self.where.stop, self.where.stop + self.levels))
        return [previous, *previous.earlier]


class Order:
    """The order of elimination: terms with many levels, the common coefficients, and then terms with few levels.

    Among terms the one with most levels comes first, and within a term its last column.
    """

    def __init__(self, columns: Columns, n_common: int) -> None:
        self.columns, self.n_common, terms = columns, n_common, columns.terms
        sizes = np.array([term.levels * term.width for term in terms])
        firsts = n_common + np.cumsum(sizes) - sizes
        by_levels = sorted(range(len(terms)), key=lambda g: -terms[g].levels)
        from_here_on = np.cumsum(sizes[by_levels][::-1])[::-1]
        few = [
            g for g, rest in zip(by_levels, from_here_on, strict=True)
            if terms[g].levels <= FEW_LEVELS and rest <= MOST_DENSE
        ]  # fmt: skip
        places: list[int] = []

        def placed_next(chosen: list[int]) -> list[TermColumn]:
            placed = []
            for g in chosen:
                for column in reversed(range(terms[g].width)):
                    placed.append(TermColumn(g, column, slice(len(places), len(places) + terms[g].levels)))
                    places.extend(range(firsts[g] + column, firsts[g] + sizes[g], terms[g].width))
            return placed

        self.sparse_set = placed_next([g for g in by_levels if g not in few])
        self.n_sparse = len(places)
        self.common = slice(len(places), len(places) + n_common)
        places.extend(range(n_common))
        self.dense_set = placed_next(few)
        self.places = np.array(places)  # in b, of each position in this order
        self.positions = np.argsort(self.places)

    @cached_property
    def effect_pairs(self) -> tuple[Array, Array]:
        left, right = self.columns.effect_pairs
        return self.positions[self.n_common + left], self.positions[self.n_common + right]

    @cached_property
    def _term_of(self) -> Array:
        return np.array([column.term for column in self.sparse_set for _ in range(column.levels)], int)

    @cached_property
    def _nested(self) -> Array:
        terms = self.columns.terms
        return np.array([[is_nested(first, second) or is_nested(second, first) for first in terms] for second in terms])

    def nested_entries(self, column: TermColumn, coupling: Sparse) -> Sparse:
        """A column's entries with the later ones, without those with terms that cross its own."""
        kept = coupling.copy()
        kept.data *= self._nested[column.term, self._term_of[column.where.stop + kept.indices]]
        kept.eliminate_zeros()
        return kept

    def level_entries(self, term: int) -> Array:
        """The positions of a term's effects, shaped (columns, levels)."""
        own = [column.where for column in self.sparse_set + self.dense_set if column.term == term]
        return np.array([np.arange(where.start, where.stop) for where in reversed(own)])


@dataclass(frozen=True)
class IncompletePrecision:
    """The same matrix as a `Precision`, for one θ at a time."""

    order: Order
    information: Symmetric
    to_gamma: Array
    common_penalty: Array
    whitening: DenseFactor

    def single_factor(self, penalties: list[Array]) -> "IncompleteFactor":
        return IncompleteFactor(self.order, *self._matrix(penalties), self.whitening)

    def factor_with(self, information: Symmetric, common_penalty: Array, penalties: list[Array]) -> "IncompleteFactor":
        return replace(self, information=information, common_penalty=common_penalty).single_factor(penalties)

    def inverted(self, penalties: list[Array], known: Any = None) -> tuple["IncompleteFactor", Symmetric, list[Array]]:
        """As `Precision.inverted`."""
        order, factor = self.order, known or self.single_factor(penalties)
        through_dense = factor.through_dense[order.positions]
        common = self.to_gamma @ self.whitening.common_spread @ through_dense[: order.n_common]
        mixed = through_dense[order.n_common :] @ common.T
        inverse = Symmetric(common @ common.T, mixed, factor.covariances(*order.effect_pairs))
        traces = []
        for at in map(order.level_entries, range(len(penalties))):
            sums = [factor.covariances(first, second).sum() for first, second in product(at, at)]
            traces.append(np.reshape(sums, (1, len(at), len(at))) / 2)
        return factor, inverse, traces

    def _matrix(self, penalties: list[Array]) -> tuple[Sparse, Array]:
        """H's block for the sparse set, and its columns for the dense set. The common coefficients are whitened."""
        from scipy import sparse

        order, spread = self.order, self.whitening.common_spread
        (left, right), among = order.effect_pairs, self.information.among_effects
        entries = [(among, left, right), (among * (left != right), right, left)]
        for term, (penalty,) in enumerate(penalties):
            at = order.level_entries(term)
            entries += [(np.full(at.shape[1], penalty[a, b]), at[a], at[b]) for a, b in np.ndindex(penalty.shape)]
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        of_effects = sparse.csr_array((values, (rows, columns)), (len(order.places),) * 2)

        T, n = self.to_gamma @ spread, order.n_sparse
        among_common = T.T @ self.information.common @ T + (spread.T * self.common_penalty) @ spread
        with_common = np.vstack([among_common, self.information.mixed @ T])[order.places]
        dense = of_effects[n:].toarray().T
        dense[:, : order.n_common] = with_common
        dense[order.common] = with_common[n:].T
        return of_effects[:n, :n], dense


class IncompleteFactor:
    """Given the later coefficients, a sparse column has the precisions `pivots` and the mean −multipliers @ later.

    To that the dense set adds −regression @ dense. Its own precision, with the sparse set integrated out, is `dense`.
    """

    def __init__(self, order: Order, among_sparse: Sparse, with_dense: Array, whitening: DenseFactor) -> None:
        self.order, self.whitening, self._among_sparse = order, whitening, among_sparse
        self.pivots: list[Array] = []
        self.multipliers: list[Sparse] = []
        self._nested_multipliers: list[Sparse] = []
        rest = among_sparse
        for column in order.sparse_set:
            levels = column.levels
            pivots, coupling = rest.diagonal()[:levels], rest[:levels, levels:]
            multipliers = coupling.copy()
            multipliers.data /= np.repeat(pivots, np.diff(coupling.indptr))
            nested, rest = order.nested_entries(column, multipliers), rest[levels:, levels:]
            if nested.nnz:  # This is all of couplingᵀ multipliers but the product of their crossed entries.
                rest = rest - nested.T @ coupling - (multipliers - nested).T @ order.nested_entries(column, coupling)
            self.pivots.append(pivots)
            self.multipliers.append(multipliers)
            self._nested_multipliers.append(nested)
        border, corner = np.split(with_dense, [order.n_sparse])
        self.regression = self._conjugate_gradients(border)
        self.dense = DenseFactor.of(corner - border.T @ self.regression)

    @property
    def log_determinant(self) -> Array:
        of_sparse = sum(np.log(pivots).sum() for pivots in self.pivots) / 2
        return of_sparse + self.dense.log_determinant + self.whitening.log_determinant

    @cached_property
    def common_spread(self) -> Array:
        return self.whitening.common_spread @ triangle(self.dense.common_spread[: self.order.n_common].T).T

    def ordered(self, b: Array) -> Array:
        """Coefficients in the order of elimination, with the common ones whitened."""
        return self._on_common(self.whitening.times, b)[:, self.order.places]

    def _on_common(self, function: Callable[[Array], Array], vectors: Array) -> Array:
        return np.hstack([function(vectors[:, : self.order.n_common]), vectors[:, self.order.n_common :]])

    def _apart(self, vectors: Array) -> list[Array]:
        """The sparse and the dense set, with the vectors as columns."""
        return np.split(vectors.T[self.order.places], [self.order.n_sparse])

    def _together(self, of_sparse: Array, of_dense: Array) -> Array:
        return np.vstack([of_sparse, of_dense])[self.order.positions].T

    def solve(self, vectors: Array) -> Array:
        of_sparse, of_dense = self._apart(vectors)
        dense = self.dense.solve(of_dense.T).T
        white = self._together(self._backward(of_sparse) - self.regression @ dense, dense)
        return self._on_common(self.whitening.solve, white)

    def solve_transposed(self, vectors: Array) -> Array:
        of_sparse, of_dense = self._apart(self._on_common(self.whitening.solve_transposed, vectors))
        dense = self.dense.solve_transposed(of_dense.T - of_sparse.T @ self.regression).T
        return self._together(self._forward(of_sparse), dense)

    def inverse_times(self, vectors: Array) -> Array:
        """This is exact, unlike one solve after the other."""
        of_sparse, of_dense = self._apart(self._on_common(self.whitening.solve_transposed, vectors))
        dense = self.dense.inverse_times(of_dense.T - of_sparse.T @ self.regression).T
        white = self._together(self._conjugate_gradients(of_sparse) - self.regression @ dense, dense)
        return self._on_common(self.whitening.solve, white)

    # The sparse set, given the dense one. Vectors are columns here.

    @cached_property
    def _sparse_columns(self) -> list[tuple[slice, Array, Sparse]]:
        slices = (column.where for column in self.order.sparse_set)
        return list(zip(slices, self.pivots, self.multipliers, strict=True))

    def _forward(self, right: Array) -> Array:
        x = right.copy()
        for where, pivots, multipliers in self._sparse_columns:
            if multipliers.nnz:
                x[where.stop :] -= multipliers.T @ x[where]
            x[where] /= np.sqrt(pivots)[:, None]
        return x

    def _backward(self, right: Array) -> Array:
        x = right.copy()
        for where, pivots, multipliers in reversed(self._sparse_columns):
            x[where] /= np.sqrt(pivots)[:, None]
            if multipliers.nnz:
                x[where] -= multipliers @ x[where.stop :]
        return x

    def _conjugate_gradients(self, right: Array) -> Array:
        """Solve for all the columns at once, which SciPy's `cg` cannot. Nested terms take one iteration."""

        def dot(first: Array, second: Array) -> Array:
            return np.einsum("ij,ij->j", first, second)

        solution, residual = np.zeros(right.shape), right.copy()
        direction = self._backward(self._forward(residual))
        first_size = size = dot(residual, direction)
        for _ in range(MOST_ITERATIONS):
            unsolved = size > RESIDUAL**2 * first_size
            if not unsolved.any():
                break
            image = self._among_sparse @ direction
            length = unsolved * size / np.where(unsolved, dot(direction, image), 1)
            solution += length * direction
            residual -= length * image
            preconditioned = self._backward(self._forward(residual))
            last_size, size = size, dot(residual, preconditioned)
            direction = preconditioned + unsolved * size / np.where(unsolved, last_size, 1) * direction
        return solution

    # H⁻¹, which is also the gradient in H of twice the log determinant above.

    @cached_property
    def through_dense(self) -> Array:
        """Times its transpose, the part of H⁻¹ that comes from uncertainty about the dense set."""
        return np.vstack([-self.regression @ self.dense.common_spread, self.dense.common_spread])

    @cached_property
    def _given_dense(self) -> Sparse:
        """The rest of it, by Takahashi's recursion from the last column to the first."""
        from scipy import sparse

        later = sparse.csr_array((0, 0))
        for pivots, multipliers in zip(self.pivots[::-1], self._nested_multipliers[::-1], strict=True):
            cross = -(multipliers @ later).multiply(multipliers != 0)
            own = sparse.diags_array(1 / pivots - cross.multiply(multipliers).sum(axis=1))
            later = sparse.block_array([[own, cross], [cross.T, later]], format="csr")
        later.resize((len(self.order.places),) * 2)
        return later

    def covariances(self, left: Array, right: Array) -> Array:
        """The entries of H⁻¹ between two arrays of positions."""
        return sum((column[left] * column[right] for column in self.through_dense.T), self._given_dense[left, right])
