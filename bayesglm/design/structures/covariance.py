"""A covariance between levels that the user knows up to its scale, such as that of a phylogeny."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from ...compute.arrays import Array
from ...compute.limits import check_memory
from ...errors import InputError
from ...linalg.entries import Sparse
from .base import Structure, as_frame, refuse_asymmetry, square

BYTES_FOR_AN_ENTRY = 400  # in a fit, with its factors for several chains and their indices
ASYMMETRY = 1e-6  # in correlations, which is what rounding in a file can leave
LEAST_OWN_VARIANCE = 1e-10  # the share of a level's that the others must leave unexplained
NEGLIGIBLE = 1e-12  # A partial correlation below this is what rounding has left of a zero.


class Covariance(Structure):
    """A positive definite matrix, for `structure=`. A group's effects then have the covariance sd² × matrix.

    Args:
        matrix: A frame whose index and columns both hold the levels' labels.
    """

    def __init__(self, matrix: Any) -> None:
        frame = as_frame(matrix, "Covariance takes a frame whose index and columns are the levels")
        remedy = "Keep just the levels that have rows, or use a Pedigree or Neighbours, which are sparse."
        check_memory(BYTES_FOR_AN_ENTRY * len(frame) ** 2, f"A Covariance of {len(frame):,} levels", remedy)
        self.labels, values = square(frame, "the Covariance")
        sizes = np.sqrt(np.abs(np.outer(values.diagonal(), values.diagonal())))
        refuse_asymmetry(self.labels, np.abs(values - values.T) > ASYMMETRY * sizes, "The Covariance")
        self.values = (values + values.T) / 2
        root, failed_at = lapack.dpotrf(self.values)
        is_implied = root.diagonal() ** 2 <= LEAST_OWN_VARIANCE * self.variances
        if failed_at or is_implied.any():
            level = self.labels[failed_at - 1 if failed_at else int(np.argmax(is_implied))]
            raise InputError(
                f"The Covariance is not positive definite: given the levels before it, {level!r} has no variance "
                "left. Check that it holds covariances and not distances, and that no level is a copy of another."
            )

    @property
    def variances(self) -> Array:
        return self.values.diagonal()

    @property
    def precision(self) -> Sparse:
        from scipy import sparse

        inverse = np.linalg.inv(self.values)
        sizes = np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))
        return sparse.csr_array(inverse * (np.abs(inverse) > NEGLIGIBLE * sizes))
