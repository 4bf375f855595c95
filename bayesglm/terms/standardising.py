"""Changes of basis for a formula's coefficients, after which independent priors depend on no arbitrary choice."""

import numpy as np
from scipy.linalg import lstsq

from ..compute.arrays import Array
from ..linalg.qr import RANK_TOLERANCE, echelon, inverse_of_triangle, triangle
from .pieces import Piece

# Several changes of basis leave more rounding than the design's own factorisation does.
ALIASED = 100 * RANK_TOLERANCE


class Basis:
    """Coordinates for some coefficients, as the maps to them and back. Each method changes both, in place."""

    def __init__(self, to_beta: Array, from_beta: Array) -> None:
        self.to_beta, self.from_beta = to_beta, from_beta

    def scale(self, units: Array) -> None:
        """Measure each coordinate in its unit."""
        self.to_beta *= units
        self.from_beta /= units[:, None]

    def multiply(self, chosen: Array, root: Array) -> None:
        """Replace some coordinates by an upper triangle times them."""
        self.to_beta[:, chosen] = self.to_beta[:, chosen] @ inverse_of_triangle(root)
        self.from_beta[chosen] = root @ self.from_beta[chosen]

    def project_out(self, chosen: Array, others: Array, R: Array, given: Array) -> None:
        """Let the chosen coordinates carry all that their columns explain of the others'. The design is QR.

        A column with a `given` prior is left alone if they explain it wholly, since theirs may be all that holds it.
        """
        columns, targets = R @ self.to_beta[:, chosen], R @ self.to_beta[:, others]
        if not targets.size:
            return
        # Where the columns are aliased this is the shortest solution, which favours none of them.
        projection = lstsq(columns, targets, cond=ALIASED, lapack_driver="gelsy")[0]
        left = np.linalg.norm(targets - columns @ projection, axis=0)
        projection[:, given[others] & (left <= ALIASED * np.linalg.norm(targets, axis=0))] = 0
        self.to_beta[:, others] -= self.to_beta[:, chosen] @ projection
        self.from_beta[chosen] += projection @ self.from_beta[others]

    def whiten(self, chosen: Array, R: Array, sizes: Array, length: float) -> None:
        """Make the chosen coordinates' columns orthogonal, with this length. An aliased direction keeps its unit.

        `sizes` are the norms of the design's own columns.
        """
        to_beta = self.to_beta[:, chosen]
        reduced = echelon(R @ to_beta, sizes @ np.abs(to_beta), ALIASED)
        aliased = np.linalg.qr(reduced.null_space)[0].T
        self.multiply(chosen, _positive(triangle(np.vstack([reduced.R / length, aliased]))))

    def spread_over_cells(self, piece: Piece) -> Array:
        """Give each cell of a piece a coordinate, and return their positions. Those that are new come last."""
        from_cells, size = piece.from_cells, len(self.from_beta)
        spare = from_cells.shape[1] - from_cells.shape[0]
        to_beta, from_beta = self.to_beta[:, piece.columns] @ from_cells, from_cells.T @ self.from_beta[piece.columns]
        places = np.append(piece.columns, np.arange(size, size + spare))
        self.to_beta = np.pad(self.to_beta, [(0, 0), (0, spare)])
        self.from_beta = np.pad(self.from_beta, [(0, spare), (0, 0)])
        self.to_beta[:, places], self.from_beta[places] = to_beta, from_beta
        return places


def _positive(root: Array) -> Array:
    """A triangle from QR, with the signs that let each new coordinate rise with the old one."""
    return root * np.sign(np.diag(root))[:, None]


class Spreads:
    """How much the columns of a design QR vary: by their residuals XT if those do, or else by what does."""

    def __init__(self, R: Array, T: Array, intercept: bool, total_weight: float) -> None:
        self.length = np.sqrt(max(total_weight - intercept, 1))  # of a column whose sd is 1
        self.sizes = np.linalg.norm(R, axis=0)
        self._rounding = RANK_TOLERANCE * (self.sizes @ np.abs(T))
        self._in_turn = R @ T, R[int(intercept) :], R

    @property
    def by_column(self) -> Array:
        """The sd of each residual, or its root mean square without an intercept; 1 for a column of zeros."""
        norms = [np.linalg.norm(columns, axis=0) for columns in self._in_turn]
        return np.select([norm > self._rounding for norm in norms], norms, self.length) / self.length

    def standardising_root(self, piece: Piece) -> Array:
        """The exchangeable root, times the one that makes the piece's numbers orthonormal in an average cell."""
        root, cells = piece.exchangeable_root, piece.by_cell
        to_columns, (n_contrasts, n_numbers) = inverse_of_triangle(root), cells.shape
        rounding = np.linalg.norm((self._rounding[piece.columns] @ np.abs(to_columns))[cells], axis=0)
        for columns in self._in_turn:
            pooled = triangle((columns[:, piece.columns] @ to_columns)[:, cells].reshape(-1, n_numbers))
            if len(pooled) == n_numbers and np.all(np.abs(np.diag(pooled)) > rounding):
                root[cells] = _positive(pooled) @ root[cells] / (self.length * np.sqrt(n_contrasts))
                return root
        return np.diag(self.by_column[piece.columns])
