"""The basis of `te(a, b)`: every product of a curve in a and a curve in b (Wood 2006, Biometrics 62, 1025-1036).

Each margin is a thin-plate spline in its own variable, so no change of either's units moves the surface. Its columns
are turned until they are orthonormal over the rows, and still independent under its penalty.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..compute.arrays import Array
from .thin_plate import ThinPlate


@dataclass(frozen=True)
class Tensor:
    margins: tuple[ThinPlate, ...]
    roughness: Array  # (2, columns): each product's prior precision along each variable, where that one's sd is 1
    means: Array  # of the products over the rows, which are taken out
    first: int  # 1 if the constant is left out, and otherwise 0

    @classmethod
    def on(cls, points: Array, counts: Array, k: int, centred: bool) -> "Tensor":
        margins, precisions = zip(*(_margin(values, counts, k) for values in points.T), strict=True)
        roughness = np.array([grid.ravel() for grid in np.meshgrid(*precisions, indexing="ij")])[:, int(centred) :]
        basis = cls(margins, roughness, np.zeros(roughness.shape[1]), int(centred))
        return replace(basis, means=np.average(basis.columns(points), axis=0, weights=counts)) if centred else basis

    @property
    def width(self) -> int:
        return len(self.means)

    @property
    def n_plane(self) -> int:
        """The columns that are straight in both variables, and so are not penalised."""
        return int(np.sum(~self.roughness.any(axis=0)))

    def columns(self, points: Array) -> Array:
        a, b = (margin.columns(values[:, None]) for margin, values in zip(self.margins, points.T, strict=True))
        return (a[:, :, None] * b[:, None]).reshape(len(points), a.shape[1] * b.shape[1])[:, self.first :] - self.means

    def saved(self) -> dict[str, Any]:
        arrays = {"roughness": self.roughness.tolist(), "means": self.means.tolist()}
        return arrays | {"margins": [margin.saved() for margin in self.margins], "first": self.first}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Tensor":
        margins = tuple(map(ThinPlate.restored, saved["margins"]))
        return cls(margins, np.array(saved["roughness"]), np.array(saved["means"]), saved["first"])


def _margin(values: Array, counts: Array, k: int) -> tuple[ThinPlate, Array]:
    """A basis whose columns have a mean square of 1, and the prior precision of each: none for the line's."""
    distinct, place = np.unique(values, return_inverse=True)
    distinct, counts = distinct[:, None], np.bincount(place, counts) / counts.sum()
    basis = ThinPlate.on(distinct, min(k, len(distinct)), None).standardised(distinct, counts, centred=False)
    line, wiggles = np.hsplit(basis.transform, [basis.n_plane])
    X = basis.columns(distinct)[:, basis.n_plane :]
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(X.T * counts @ X))
    transform = np.hstack([line, wiggles @ axes / np.sqrt(variances)])
    return replace(basis, transform=transform), np.append(np.zeros(basis.n_plane), 1 / variances)
