"""Sparse symmetric matrices, as lists of their entries on one side of the diagonal."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..compute.arrays import Array

type Sparse = Any  # SciPy's compressed sparse rows


def symmetric(left: Array, right: Array, values: Array, size: int) -> Sparse:
    """The whole matrix. Entries that are listed twice are added."""
    from scipy import sparse

    mirrored = left != right
    places = np.append(left, right[mirrored]), np.append(right, left[mirrored])
    return sparse.csr_array((np.append(values, values[mirrored]), places), (size, size))


def copies(left: Array, right: Array) -> Array:
    """How often each entry occurs in the whole matrix."""
    return np.where(left == right, 1.0, 2.0)


class Products:
    """With many symmetric matrices, whose entries are all in the same places."""

    def __init__(self, left: Array, right: Array, size: int) -> None:
        """One matrix adds a value for each entry to its row, and the other to its mirror image's."""
        from scipy import sparse

        self._left, self._right, entries, shape = left, right, np.arange(len(left)), (size, len(left))
        self._to_row = sparse.csr_array((np.ones(len(left)), (left, entries)), shape)
        self._to_mirror = sparse.csr_array((1.0 * (left != right), (right, entries)), shape)

    def times(self, entries: Array, vectors: Array) -> Array:
        """Each row of `entries` is a matrix, which multiplies the same row of `vectors`."""
        of_rows, of_mirrors = entries * vectors[:, self._right], entries * vectors[:, self._left]
        return (self._to_row @ of_rows.T + self._to_mirror @ of_mirrors.T).T


class Penalties(NamedTuple):
    """The fixed matrices Qₖ of a precision Σ cₖ Qₖ. The cₖ are its weights."""

    left: Array
    right: Array
    values: Array
    which: Array  # the k of each entry

    @classmethod
    def diagonal(cls, which: Array) -> "Penalties":
        """Those under which coefficient j has the precision of weight `which[j]`."""
        places = np.arange(len(which))
        return cls(places, places, np.ones(len(which)), which)

    @classmethod
    def of(cls, matrices: Sequence[Sparse]) -> "Penalties":
        from scipy import sparse

        each = [sparse.triu(matrix, format="coo") for matrix in matrices]
        left, right = (np.concatenate([own.coords[side] for own in each]).astype(np.int64) for side in (0, 1))
        which = np.repeat(np.arange(len(each)), [own.nnz for own in each])
        return cls(left, right, np.concatenate([own.data for own in each]), which)

    def weighted(self, weights: Array) -> Array:
        """The entries' values in Σ cₖ Qₖ."""
        return self.values * weights[..., self.which]

    def by_weight(self, of_entries: Array) -> Array:
        """For each k, the sum over the whole of Qₖ of its entries times those of another symmetric matrix."""
        return np.bincount(self.which, copies(self.left, self.right) * self.values * of_entries).astype(float)

    def products(self, first: Array, second: Array) -> Array:
        """firstᵀ Qₖ second, for each k."""
        return self.by_weight(first[self.left] * second[self.right] + first[self.right] * second[self.left]) / 2
