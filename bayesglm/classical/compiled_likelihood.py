"""A likelihood laid out for its family's compiled kernel.

The coefficients that its columns multiply are `gamma`, and then the kernel's constants (`families/kernels/choice.py`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, joined, merged
from ..compute.lanes import LANES
from ..families.kernels.choice import Input, RowKernel, kernel_for
from ..families.kernels.loop import Tile
from ..linalg.entries import Sparse
from ..linalg.sparse_columns import DENSE_SHARE, SparseColumns
from ..terms.base import Penalised
from .likelihood import Likelihood
from .row_sums import TILE_ROWS, TOGETHER, KernelRows

# In the floating-point operations of a dense product that would take as long, for one row and one point.
KERNEL_COST, DENSE_COST, SPARSE_COST = 50, 2, 8


@dataclass(frozen=True)
class _InputColumns:
    dense: Array
    places: Array
    sparse: Sparse
    offset: Array


@dataclass(frozen=True)
class CompiledLikelihood:
    kernel: RowKernel
    rows: KernelRows
    size: int  # of gamma and the constants together

    @classmethod
    def of(cls, likelihood: Likelihood, terms: Sequence[Penalised]) -> "CompiledLikelihood | None":
        """None if there is no kernel, or the rows are not in memory."""
        if not likelihood.rows.in_memory:
            return None
        block = merged(joined(likelihood.rows, ""))
        if (kernel := kernel_for(likelihood.family, block)) is None:
            return None

        # Rows that share their costly terms go together. The last is repeated, with no weight, to fill a group.
        runs = kernel.runs * np.ones(len(block))
        order = np.pad(np.argsort(runs, kind="stable"), (0, -len(block) % TOGETHER), mode="edge")
        weights = np.where(np.arange(len(order)) < len(block), block.weights[order], 0.0)
        n_constants = kernel.constants(np.ones((1, len(likelihood.family.extra_parameters)))).shape[1]
        inputs = _inputs(likelihood, terms, block, kernel, likelihood.size + n_constants)

        keys = np.column_stack([runs, *(own.offset * np.ones(len(block)) for own in kernel.parameters)])[order]
        is_new = np.append(False, np.any(keys[1:] != keys[:-1], axis=1))
        is_new |= any(own.predictor is not None for own in kernel.parameters)
        return cls(kernel, _laid_out(inputs, order, kernel.data[order], weights, is_new), likelihood.size + n_constants)

    @property
    def cost(self) -> float:
        """Of one value."""
        rows = self.rows
        return KERNEL_COST * rows.offsets.size + DENSE_COST * rows.dense.size + SPARSE_COST * len(rows.sparse_values)

    def room_for_a_tile(self) -> Array:
        return np.empty((len(self.rows.offsets), TILE_ROWS, LANES))

    @cached_property
    def loop(self) -> Any:
        """The kernel, as `sum_rows` takes it."""
        rows = self.rows
        example = Tile(rows.data, rows.weights, rows.is_new, self.room_for_a_tile(), np.empty((1, LANES)), True)
        return self.kernel.loop.as_argument(example)


def _inputs(
    likelihood: Likelihood, terms: Sequence[Penalised], block: Block, kernel: RowKernel, size: int
) -> list[_InputColumns]:
    from scipy import sparse

    family, basis, columns, n_rows = likelihood.family, likelihood.basis, likelihood.columns, len(block)
    if terms:
        columns = SparseColumns(family.predictors, basis.rank, basis.splits, [term.columns(block) for term in terms])

    def widened(matrix: Sparse, first: int) -> Sparse:
        return sparse.csr_array((matrix.data, first + matrix.indices.astype(np.int64), matrix.indptr), (n_rows, size))

    def of_predictor(k: int, offset: Array | float) -> _InputColumns:
        dense, places = columns.common_columns(block, k)
        Z = sparse.csr_array((n_rows, 0))
        if isinstance(columns, SparseColumns):
            own = [each for each in columns.dense if each.predictor == k]
            dense = np.hstack([dense, *(each.values for each in own)])
            places = np.concatenate([places, *(columns.n_common + each.effects for each in own)])
            Z = columns.Z[k * n_rows : (k + 1) * n_rows]
        return _InputColumns(dense, places, widened(Z, columns.n_common), offset * np.ones(n_rows))

    def of_parameter(own: Input) -> _InputColumns:
        if own.columns is None:
            return of_predictor(own.predictor or 0, own.offset)
        is_dense = np.count_nonzero(own.columns, axis=0) >= DENSE_SHARE * n_rows
        others = widened(sparse.csr_array(own.columns * ~is_dense, dtype=float), likelihood.size)
        places = likelihood.size + np.flatnonzero(is_dense)
        return _InputColumns(own.columns[:, is_dense], places, others, own.offset * np.ones(n_rows))

    of_mean = [of_predictor(k, block.offset) for k in range(family.predictors - len(family.modelled))]
    return [*of_mean, *map(of_parameter, kernel.parameters)]


def _laid_out(inputs: list[_InputColumns], order: Array, data: Array, weights: Array, is_new: Array) -> KernelRows:
    from scipy import sparse

    stacked = sparse.vstack([own.sparse[order] for own in inputs], format="csr")
    return KernelRows(
        dense=np.ascontiguousarray(np.hstack([own.dense[order] for own in inputs]), float),
        dense_places=np.concatenate([own.places for own in inputs]).astype(np.uint64),
        dense_edges=np.cumsum([0, *(len(own.places) for own in inputs)]).astype(np.uint64),
        sparse_starts=stacked.indptr.astype(np.uint64),
        sparse_places=stacked.indices.astype(np.uint32),
        sparse_values=stacked.data.astype(float),
        offsets=np.array([own.offset[order] for own in inputs], float),
        data=np.ascontiguousarray(data),
        weights=weights,
        is_new=is_new,
    )
