"""What few or unequal clusters do to a sandwich variance, and its correction (Bell and McCaffrey 2002).

Take coordinates in which the information of all the rows is the identity, and let A be one unit's share of it.

- The fit has moved towards the unit, so its score is too small. That is multiplied by (I − A)^(−½).
- Where A has an eigenvalue of 1, as along a cluster's own dummy, no other unit has a say, and the score is zero. The
  clusters then tell nothing of the variance, so the model's own stands.
- Along a direction in which the units have shares d, the estimated variance is about Σ d χ² times the true one. That
  gives the direction its degrees of freedom.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ..compute.arrays import Array
from ..linalg.entries import Sparse
from .row_scores import RowScores

ALONE = 1e-6  # An eigenvalue of A that is this near to 1 is 1.
NO_INFORMATION = 1e-10  # beside the greatest, in a direction that the likelihood leaves open
SLIGHT = 0.02  # With a trace under this, I + A/2 is within a six-thousandth of the root.
CRITICAL, ANGLES = 2.2, 24  # a typical critical value of a 95% interval, and the nodes that give its chance
NUMBERS = np.geomspace(1, 300, 200)  # of equal units. Beyond these, the degrees of freedom hardly matter.


@dataclass(frozen=True)
class Leverage:
    Z: Array  # Over the rows of one unit, ZᵀZ is its A.
    owners: Array  # the unit of each of those rows
    sizes: Array  # each unit's typical sampling weight, by which its variance exceeds its information
    root: Array  # (gamma and θ, coordinates). Times its transpose, it is the information in gamma.

    @classmethod
    def of(cls, rows: RowScores, clusters: pd.Index | None, count: int) -> "Leverage":
        """Without `clusters`, each row is a unit."""
        regression, frames = rows.design.regression, rows.design.frames
        compacts = clusters is not None and not frames.in_memory

        def of_frame(frame: pd.DataFrame) -> tuple[Array, ...]:
            roots, owners = rows.roots(frame), np.zeros(len(frame), int)
            if clusters is not None:
                keys = frame[regression.weighting.design_columns].astype(object)
                owners = clusters.get_indexer(pd.MultiIndex.from_frame(keys) if keys.shape[1] > 1 else keys.iloc[:, 0])
            weights = regression.weights_in(frame) if regression.weighting.sampling else np.ones(len(frame))
            parts = np.concatenate(roots), *(np.repeat(own, roots.shape[1]) for own in (owners, weights))
            return _compacted(*parts) if compacts else parts

        Z, owners, weights = map(np.concatenate, zip(*frames.map(of_frame), strict=True))
        owners = np.arange(len(Z)) // (len(Z) // count) if clusters is None else owners
        values, vectors = np.linalg.eigh(Z.T @ Z)
        informed = values > NO_INFORMATION * values.max(initial=0)
        lengths, vectors = np.sqrt(values[informed]), vectors[:, informed]
        Z = Z @ (vectors / lengths)
        shares = np.vecdot(Z, Z) + np.finfo(float).tiny
        sizes = np.bincount(owners, weights * shares) / np.bincount(owners, shares)
        return cls(Z, owners, sizes, np.pad(vectors * lengths, [(0, len(rows.theta)), (0, 0)]))

    @cached_property
    def _summing(self) -> Sparse:
        from scipy import sparse

        return sparse.csr_array((np.ones(len(self.Z)), (self.owners, np.arange(len(self.Z)))))

    @cached_property
    def _traces(self) -> Array:
        return self._summing @ np.vecdot(self.Z, self.Z)

    @cached_property
    def _heavy(self) -> dict[int, tuple[Array, Array]]:
        """For each unit whose leverage is not slight, A's eigenvalues, and its eigenvectors as rows."""
        found = {}
        for unit in np.flatnonzero(self._traces > SLIGHT):
            _, singular, vectors = np.linalg.svd(self.Z[self._summing[[unit]].indices], full_matrices=False)
            found[int(unit)] = singular**2, vectors
        return found

    def _lone_directions(self) -> Iterator[tuple[int, Array]]:
        return ((unit, vectors[values > 1 - ALONE]) for unit, (values, vectors) in self._heavy.items())

    @cached_property
    def _lone(self) -> Array:
        """Orthonormal rows that span the directions on which only one unit has a say."""
        return np.vstack([np.zeros((0, self.Z.shape[1])), *(vectors for _, vectors in self._lone_directions())])

    @property
    def unseen_information(self) -> Array:
        """The model's own variance of the score in those directions, in gamma and θ."""
        return (loadings := self.root @ self._lone.T) @ loadings.T

    @property
    def has_a_lone_unit(self) -> bool:
        """Whether some unit informs more coefficients by itself than most do, as when only one was treated."""
        counts = np.zeros(len(self.sizes))
        for unit, vectors in self._lone_directions():
            counts[unit] = len(vectors)
        return bool(counts.max() > np.median(counts))

    def enlarged(self, scores: Array) -> Array:
        """Shaped (units, gamma and θ). A design's n/(n − 1) allows for one mean already, and that much is left out."""
        white = scores @ np.linalg.pinv(self.root).T
        added = self._summing @ (self.Z * np.vecdot(self.Z, white[self.owners])[:, None]) / 2
        for unit, (values, vectors) in self._heavy.items():
            factors = np.where(values > 1 - ALONE, 0, np.maximum(1 - values, ALONE) ** -0.5)
            added[unit] = (factors - 1) * (vectors @ white[unit]) @ vectors
        change = (white + added) * np.sqrt(1 - 1 / len(scores)) - white
        return scores + change @ self.root.T

    def degrees_of_freedom(self) -> tuple[Array, Array]:
        """Orthonormal directions as columns, from those that many units share to those that few do, and each one's."""
        shared = np.linalg.eigh(self._lone.T @ self._lone)[1][:, : self.Z.shape[1] - len(self._lone)]
        Z = self.Z @ shared
        concentration = self._summing @ np.vecdot(Z, Z) * self.sizes
        axes = np.linalg.eigh((Z.T * concentration[self.owners]) @ Z)[1]
        shares = self._summing @ (Z @ axes) ** 2 * self.sizes[:, None]
        return shared @ axes, np.array([_effective_number(own / own.sum()) for own in shares.T])


def _effective_number(shares: Array) -> float:
    """The number of equal units with which a t statistic would pass the same critical value as often.

    Satterthwaite's 1/Σd² is too few where some units are large among many small ones. Craig's form of the normal tail
    gives the chance exactly, as an integral over an angle.
    """
    if (satterthwaite := 1 / (shares @ shares)) > NUMBERS[-1]:
        return float(satterthwaite)
    squared_sines = np.sin(np.pi / 2 * (np.arange(ANGLES) + 0.5) / ANGLES) ** 2
    chance = np.mean([np.exp(-np.log1p(CRITICAL**2 * shares / own).sum() / 2) for own in squared_sines])
    return float(np.interp(-chance, -2 * stdtr(NUMBERS, -CRITICAL), NUMBERS))


def _compacted(Z: Array, owners: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The same ZᵀZ for each cluster, in no more rows than there are coefficients."""
    parts = []
    for unit, rows in pd.Series(owners).groupby(owners).indices.items():
        R, shares = np.linalg.qr(Z[rows], mode="r"), np.vecdot(Z[rows], Z[rows]) + np.finfo(float).tiny
        parts.append((R, np.full(len(R), unit), np.full(len(R), np.average(weights[rows], weights=shares))))
    Z, owners, weights = map(np.concatenate, zip(*parts, strict=True))
    return Z, owners, weights
