"""What a shared covariance gives: the discriminant axes, and the softmax regression that it implies."""

import numpy as np

from ..compute.arrays import Array
from .component import Values
from .multivariate import Multivariate


def discriminant_axes(normal: Multivariate, proportions: Array) -> tuple[Array, Array, Array]:
    """The centre, the axes in columns, and each one's share of the variance between the classes.

    They are those of the posterior means. Along each the variance within a class is 1, and the last class lies
    above the first.
    """
    whitening = normal.whitening[0] * np.sqrt(normal.nu[0] - len(normal.names) - 1)
    centre = proportions @ normal.mean
    means = (normal.mean - centre) @ whitening
    _, spreads, directions = np.linalg.svd(np.sqrt(proportions)[:, None] * means, full_matrices=False)
    directions = directions[: len(means) - 1].T
    signs = np.where((means[-1] - means[0]) @ directions < 0, -1, 1)
    return centre, whitening @ (directions * signs), spreads[: len(signs)] ** 2 / np.sum(spreads**2)


def softmax_draws(draws: Values, reference: int) -> Array:
    """The intercepts and then the slopes, shaped (draws, terms, the other classes)."""
    mu, log_share = draws["mu"], np.log(draws["proportion"])
    slopes = (mu - mu[:, reference, None]) @ draws["precision"]
    intercepts = log_share - log_share[:, reference, None] - np.vecdot(slopes, mu + mu[:, reference, None]) / 2
    return np.delete(np.dstack([intercepts, slopes]), reference, axis=1).mT
