"""The basis of `gp()`: the principal components of a Matérn 3/2 process over the rows, for one length.

They are found from its values at some knots, and are orthogonal over the rows, which least squares gains by. With a
knot at each distinct point and every component kept, it is the process itself at that length. At another length the
components stay as they are, and their variances change as the process's spectrum does. Each is given the frequency at
which that change is exact to first order. `posterior/sizing.py` makes the basis again at the length that fits.

Away from the knots the components fade, and the process's variance would fade with them. A last column makes that up.
It is zero in every training row, so its coefficient keeps its prior.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute.arrays import Array
from .thin_plate import ROWS_AT_ONCE, SavedAsLists, spread_out, squared_distances

MOST_KNOTS, KNOTS_PER_COMPONENT = 1500, 2
LEAST_COMPONENTS = 15  # however weak the process seems, since the posterior also holds stronger ones
LEAST_VARIANCE = 1e-11  # of a component, beside the first's. Less is rounding.
MARGIN = 1e-4  # of variance, beyond the most that any training row lacks, before the last column starts


def correlation(distances: Any, length: Any) -> Array:
    scaled = np.sqrt(3) * distances / length
    return (1 + scaled) * np.exp(-scaled)


def _plausible_lengths(distinct: Array) -> Array:
    """From the typical distance to a point's nearest neighbour, to the width of them all. Data tell little beyond."""
    from scipy.spatial import KDTree

    nearest = KDTree(distinct).query(distinct, k=2)[0][:, 1]
    return np.array([np.median(nearest), 2 * np.linalg.norm(distinct - distinct.mean(axis=0), axis=1).max()])


@dataclass(frozen=True)
class Matern(SavedAsLists):
    length: float
    plausible: Array  # the shortest and the longest that the points could tell
    knots: Array
    transform: Array  # from the correlations with the knots, to columns whose coefficients are standard normal
    shares: Array  # of each component in the process's variance
    pitches: Array  # each component's ℓ²ω² / (3 + ℓ²ω²), from 0 for a constant to 1 for the quickest wave
    lacking: float  # the share of the variance that the components may miss, before the last column makes it up
    n_plane = 0

    @classmethod
    def on(
        cls, distinct: Array, counts: Array, most: int, length: float | None = None, least_share: float = 0.0
    ) -> "Matern":
        """With the `most` components, less any that hold under the `least_share` of the variance."""
        plausible = _plausible_lengths(distinct)
        length = length or float(np.sqrt(plausible.prod()))
        knots = spread_out(distinct, min(MOST_KNOTS, KNOTS_PER_COMPONENT * most))
        scaled = np.sqrt(3) * _distances(knots, knots) / length
        variances, vectors = _leading((1 + scaled) * np.exp(-scaled), most, least_share * len(knots))
        X = _columns(distinct, knots, length, vectors / np.sqrt(variances))
        shares, turn = _leading(X.T * (counts / counts.sum()) @ X, most, 0)
        transform = vectors / np.sqrt(variances) @ turn

        # In d dimensions, the log of the spectrum rises with that of the length at the rate d − (3 + d) × pitch.
        rates, d = np.sum(transform * (scaled**2 * np.exp(-scaled) @ transform), axis=0), distinct.shape[1]
        pitches = np.clip((d - rates) / (3 + d), 0, 1)
        lacking = float(1 - np.sum((X @ turn) ** 2, axis=1).min()) + MARGIN
        return cls(length, plausible, knots, transform, shares, pitches, lacking)

    @property
    def width(self) -> int:
        return len(self.shares) + 1

    def columns(self, points: Array) -> Array:
        X = _columns(points, self.knots, self.length, self.transform)
        return np.column_stack([X, np.sqrt(np.maximum(1 - np.vecdot(X, X) - self.lacking, 0))])


def _leading(covariance: Array, most: int, least: float) -> tuple[Array, Array]:
    """The greatest eigenvalues, down to the `least`, and their vectors."""
    variances, vectors = (part[..., ::-1][..., :most] for part in np.linalg.eigh(covariance))
    is_wanted = (variances >= least) | (np.arange(len(variances)) < LEAST_COMPONENTS)
    kept = is_wanted & (variances > LEAST_VARIANCE * variances[0])
    return variances[kept], vectors[:, kept]


def _columns(points: Array, knots: Array, length: float, transform: Array) -> Array:
    pieces = np.array_split(points, 1 + len(points) // ROWS_AT_ONCE)
    return np.vstack([correlation(_distances(piece, knots), length) @ transform for piece in pieces])


def _distances(points: Array, knots: Array) -> Array:
    return np.sqrt(squared_distances(points, knots))
