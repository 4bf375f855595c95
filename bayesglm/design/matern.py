"""The basis of `gp()`: the principal components of a Matérn 3/2 process at some knots, for one length.

With a knot at each distinct point and every component kept, it is the process itself at that length. At another length
the components stay as they are, and their variances change as the process's spectrum does. Each is given the frequency
at which that change is exact to first order. `posterior/sizing.py` makes the basis again at the length that fits.

Away from the knots the components fade, and the process's variance would fade with them. A last column makes that up.
It is zero in every training row, so its coefficient keeps its prior.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..compute.arrays import Array
from .thin_plate import ROWS_AT_ONCE, spread_out

MOST_KNOTS = 1000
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
class Matern:
    length: float
    plausible: Array  # the shortest and the longest that the points could tell
    knots: Array
    transform: Array  # from the correlations with the knots, to columns whose coefficients are standard normal
    shares: Array  # of each component in the process's variance
    pitches: Array  # each component's ℓ²ω² / (3 + ℓ²ω²), from 0 for a constant to 1 for the quickest wave
    lacking: float  # the share of the variance that the components may miss, before the last column makes it up
    n_plane = 0

    @classmethod
    def on(cls, distinct: Array, most: int, length: float | None = None, least_share: float = 0.0) -> "Matern":
        """With the `most` components, less any that hold under the `least_share` of the variance."""
        plausible = _plausible_lengths(distinct)
        length = length or float(np.sqrt(plausible.prod()))
        knots = spread_out(distinct, min(MOST_KNOTS, 3 * most))
        distances = _distances(knots, knots)
        variances, vectors = (part[..., ::-1][..., :most] for part in np.linalg.eigh(correlation(distances, length)))
        kept = (variances > LEAST_VARIANCE * variances[0]) & (variances >= least_share * len(knots))
        kept[:LEAST_COMPONENTS] = variances[:LEAST_COMPONENTS] > LEAST_VARIANCE * variances[0]
        variances, vectors = variances[kept], vectors[:, kept]

        # In d dimensions, the log of the spectrum rises with that of the length at the rate d − (3 + d) × pitch.
        scaled, d = np.sqrt(3) * distances / length, distinct.shape[1]
        rates = np.sum(vectors * (scaled**2 * np.exp(-scaled) @ vectors), axis=0) / variances
        pitches = np.clip((d - rates) / (3 + d), 0, 1)
        basis = cls(length, plausible, knots, vectors / np.sqrt(variances), variances / len(knots), pitches, lacking=0)
        return replace(basis, lacking=float(np.max(basis.columns(distinct)[:, -1] ** 2) + MARGIN))

    @property
    def width(self) -> int:
        return len(self.shares) + 1

    def columns(self, points: Array) -> Array:
        pieces = np.array_split(points, 1 + len(points) // ROWS_AT_ONCE)
        X = np.vstack([correlation(_distances(piece, self.knots), self.length) @ self.transform for piece in pieces])
        return np.column_stack([X, np.sqrt(np.maximum(1 - np.vecdot(X, X) - self.lacking, 0))])

    def saved(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Matern":
        fields: Any = {name: np.array(value) if isinstance(value, list) else value for name, value in saved.items()}
        return cls(**fields)


def _distances(points: Array, knots: Array) -> Array:
    return np.sqrt(sum(np.subtract.outer(own, knot) ** 2 for own, knot in zip(points.T, knots.T, strict=True)))
