"""A root of the covariance that a fixed sparse precision stands for: the map from standard normal z, and back."""

from functools import cached_property
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.limits import free_memory
from ..errors import InputError
from .entries import Sparse, symmetric
from .plan import Plan, with_little_fill
from .sparse_factor import Exact

BYTES_FOR_AN_ENTRY = 400  # of the factor, in a fit that holds it for several chains
MOST_DENSE = 600  # Up to this size a dense product is the quicker. In PyMC it also suits every back end.


class Root:
    def __init__(self, precision: Sparse, wanted: Sparse | None = None) -> None:
        """`inverse` will also have the entries that `wanted` has."""
        from scipy import sparse

        self.precision, self.size = sparse.csr_array(precision), precision.shape[0]
        pattern = sparse.triu(abs(precision) if wanted is None else abs(precision) + abs(wanted), format="coo")
        self._entries = left, right = pattern.row.astype(np.int64), pattern.col.astype(np.int64)
        order = with_little_fill(left, right, np.arange(self.size))
        if (plan := Plan.of(left, right, order, free_memory() / BYTES_FOR_AN_ENTRY)) is None:
            raise InputError(
                f"The structure links its {self.size:,} levels so closely that its factor would not fit in memory. "
                "Leave out levels that have no rows, or fit a part of it."
            )
        self._factor = Exact(plan, left, right).factor(self.precision[left, right])

    @property
    def inverse(self) -> Sparse:
        return symmetric(*self._entries, self._factor.selected_inverse(), self.size)

    @cached_property
    def _dense(self) -> Array:
        return self._factor.solve(np.eye(self.size))

    def times(self, xp: Any, z: Any) -> Any:
        """Along the last axis, in NumPy or PyTensor."""
        if self.size <= MOST_DENSE:
            return xp.tensordot(z, self._dense, axes=1)
        if xp is np:
            return self._factor.solve(z.reshape(-1, self.size)).reshape(z.shape)
        from .pytensor_solve import Solve

        return Solve(self._factor, transposed=False)(z)

    def standardised(self, values: Array) -> Array:
        in_values = values.reshape(-1, self.size) @ self.precision
        z = in_values @ self._dense.T if self.size <= MOST_DENSE else self._factor.solve_transposed(in_values)
        return z.reshape(values.shape)
