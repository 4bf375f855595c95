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


def inverses_among(covariances: Array, kept: Array) -> tuple[Array, Array]:
    """The inverses of some parts of many small covariances, with zeros around them, and their log determinants.

    `kept` is shaped (parts, size), and the covariances (parts or 1, size, size, matrices). Each step of Gauss and
    Jordan's elimination is then one operation on all the matrices, where LAPACK would be called for each.
    """
    size, is_kept = kept.shape[1], (kept[:, :, None] & kept[:, None])[..., None]
    swept = np.where(is_kept, covariances, np.eye(size)[..., None])
    log_determinants = np.zeros((len(kept), swept.shape[-1]))
    for j in range(size):
        pivot, column = swept[:, j, j].copy(), swept[:, j].copy()
        scaled = column / pivot[:, None]
        swept -= column[:, :, None] * scaled[:, None]
        swept[:, j] = swept[:, :, j] = scaled
        swept[:, j, j] = -1 / pivot
        log_determinants += np.log(pivot)
    return -1.0 * is_kept * swept, log_determinants
