"""The basis of a smooth, in the form whose penalty is the sum of its squared coefficients.

A thin-plate spline is a plane plus a radial function about each knot. Wood (2003, JRSS B 65, 95-114) keeps just the k
leading eigenvectors of the radial functions' matrix, which is the best approximation of that rank. For a cycle, the
same construction gives sines and cosines, with the j-th harmonic penalised as j⁴.

Here the wiggles are also made orthogonal to the plane over the rows, and scaled so that coefficients of sd 1 give a
curve whose root mean square is 1. So the sd of the coefficients is the typical size of the wiggle.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..compute.arrays import Array

MOST_KNOTS = {1: 200, 2: 500}  # by the number of variables. More would not change the leading eigenvectors.
KNOTS_PER_COLUMN = 3  # at least, where k is large
ROWS_AT_ONCE = 2048  # Their radial functions stay in a core's cache.


class SavedAsLists:
    """A basis whose fields are numbers and arrays of them."""

    def saved(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        return cls(**{name: np.array(own, float) if isinstance(own, list) else own for name, own in saved.items()})


@dataclass(frozen=True)
class ThinPlate(SavedAsLists):
    origin: Array
    unit: float  # of all the variables, so that a surface is isotropic; for a cycle, the period
    knots: Array  # in those units; none for a cycle
    transform: Array  # from the plane's columns and the radial functions, or from a constant and the harmonics
    n_plane: int  # the leading columns, which are not penalised

    @classmethod
    def on(cls, distinct: Array, k: int, period: float | None) -> "ThinPlate":
        """From the distinct points, shaped (points, variables). It has about k columns, of which the first is ones."""
        if period:
            harmonics = np.repeat(np.arange(1, k // 2 + 1), 2)
            return cls(np.zeros(1), period, np.zeros((0, 1)), np.diag(np.append(1, harmonics**-2.0)), 1)
        origin, n_plane = distinct.mean(axis=0), distinct.shape[1] + 1
        unit = float(np.sqrt(np.mean((distinct - origin) ** 2)))
        knots = spread_out((distinct - origin) / unit, max(MOST_KNOTS[distinct.shape[1]], KNOTS_PER_COLUMN * k))
        values, vectors = np.linalg.eigh(_radial(knots, knots))
        leading = np.argsort(-np.abs(values))[:k]
        values, vectors = values[leading], vectors[:, leading]
        # The radial functions' coefficients must be orthogonal to the plane, or their penalty would not be positive.
        allowed = np.linalg.qr(vectors.T @ _plane(knots), mode="complete")[0][:, n_plane:]
        penalties, axes = np.linalg.eigh(allowed.T * values @ allowed)
        kept = penalties > np.finfo(float).eps * len(knots) * penalties[-1]  # Knots that nearly coincide lose some.
        transform = np.zeros((n_plane + len(knots), n_plane + kept.sum()))
        transform[:n_plane, :n_plane] = np.eye(n_plane)
        transform[n_plane:, n_plane:] = vectors @ allowed @ axes[:, kept] / np.sqrt(penalties[kept])
        return cls(origin, unit, knots, transform, n_plane)

    @property
    def width(self) -> int:
        return self.transform.shape[1]

    def columns(self, points: Array) -> Array:
        scaled = (points - self.origin) / self.unit
        if not len(self.knots):
            angles = 2 * np.pi * scaled * np.arange(1, len(self.transform) // 2 + 1)
            waves = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(points), len(self.transform) - 1)
            return np.column_stack([np.ones(len(points)), waves]) @ self.transform
        pieces = np.array_split(scaled, 1 + len(points) // ROWS_AT_ONCE)
        return np.vstack([np.hstack([_plane(piece), _radial(piece, self.knots)]) @ self.transform for piece in pieces])

    def standardised(self, points: Array, weights: Array, centred: bool) -> "ThinPlate":
        """Over these rows. A centred basis loses its column of ones."""
        n_plane, X = self.n_plane, self.columns(points) * np.sqrt(weights / weights.sum())[:, None]
        change, plane = np.eye(X.shape[1]), X[:, :n_plane]
        change[0, 1:n_plane] = -plane[:, 0] @ plane[:, 1:]
        change[:n_plane, n_plane:] = -np.linalg.lstsq(plane, X[:, n_plane:])[0]
        squares = np.sum((X @ change) ** 2, axis=0)
        squares[n_plane:] = squares[n_plane:].sum()
        change = change / np.sqrt(squares)
        transform = self.transform @ change
        if centred:
            return replace(self, transform=transform[:, 1:], n_plane=n_plane - 1)
        return replace(self, transform=transform)


def _plane(points: Array) -> Array:
    return np.column_stack([np.ones(len(points)), points])


def squared_distances(points: Array, knots: Array) -> Any:
    return sum(np.subtract.outer(own, knot) ** 2 for own, knot in zip(points.T, knots.T, strict=True))


def _radial(points: Array, knots: Array) -> Array:
    """r³ for a curve, and r² log r for a surface, up to constants."""
    squares = squared_distances(points, knots)
    return squares * (np.sqrt(squares) if points.shape[1] == 1 else np.log(np.maximum(squares, np.finfo(float).tiny)))


def spread_out(points: Array, count: int) -> Array:
    """Knots that are dense where the distinct points are. Along a line they are evenly spaced by rank."""
    if len(points) <= count:
        return points
    if points.shape[1] == 1:
        return np.sort(points, axis=0)[np.linspace(0, len(points) - 1, count).round().astype(int)]
    return np.array(_centres_of_cells(points, count))


def _centres_of_cells(points: Array, count: int) -> list[Array]:
    """Cut the points across their longer side, and each part again, into cells that hold equal numbers of them."""
    if count == 1:
        return [points.mean(axis=0)]
    shorter, longer = np.argsort(np.ptp(points, axis=0))
    points = points[np.lexsort((points[:, shorter], points[:, longer]))]
    first_count = count // 2
    cut = len(points) * first_count // count
    return _centres_of_cells(points[:cut], first_count) + _centres_of_cells(points[cut:], count - first_count)
