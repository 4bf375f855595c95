"""Many small matrices at once, such as one for each row. They are on the first two axes."""

import numpy as np

from ..compute.arrays import Array

LEAST_SHARE = 1e-12  # of a variance. What the earlier columns leave of it below this is rounding.


def lower_roots(covariances: Array) -> Array:
    """Cholesky factors of matrices that may be singular. A column with no variance left is zero."""
    roots = np.zeros(covariances.shape)
    for j in range(len(covariances)):
        left = covariances[j:, j] - np.sum(roots[j:, :j] * roots[j, :j], axis=1)
        has_variance = left[0] > LEAST_SHARE * covariances[j, j]
        roots[j:, j] = has_variance * left / np.sqrt(np.where(has_variance, left[0], 1))
    return roots
