"""The heights of a baseline's narrow splines, for some draws and rows.

Under `strata()` and `tv()` each row has a shape of its own. Many rows usually share one, which is worked out once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from .baseline import Baseline
from .parameter import is_constant

ROWS_PER_KIND = 8  # With fewer, finding the rows that share a shape does not pay.
FEW_KINDS = 16  # up to which one wasteful matrix product is quicker than one for each


@dataclass(frozen=True)
class Heights:
    values: Array  # with the splines along the last axis, and before that the kinds, or else what meets the rows
    kinds: Array | None = None  # of each row

    @classmethod
    def of(cls, baseline: Baseline, parameters: Sequence[Array]) -> "Heights":
        """From the positive forms of the shape's coefficients. If it has none, there is one placeholder."""
        varying, kinds = [own for own in parameters if not is_constant(own)], None
        if varying and all(own.ndim == 2 for own in varying):
            _, firsts, found = np.unique(sum(own[-1] for own in varying), return_index=True, return_inverse=True)
            are_few = len(firsts) * ROWS_PER_KIND <= len(found)
            if are_few and all(np.array_equal(own[:, firsts[found]], own) for own in varying):
                kinds, parameters = found, [own if is_constant(own) else own[:, firsts] for own in parameters]
        logs = np.log(np.stack(np.broadcast_arrays(*parameters), axis=-1)[..., : len(baseline.shapes)])
        return cls(baseline.heights(logs), kinds)

    def by_row(self, values: Array) -> Array:
        """From values that have the kinds on their last axis."""
        return values if self.kinds is None else values[..., self.kinds]

    @property
    def of_each_row(self) -> Array:
        return self.values if self.kinds is None else self.values[:, self.kinds]

    def summed(self, splines: Array) -> Array:
        """Σ height × spline. The splines are shaped (..., rows or 1, size)."""
        if splines.ndim == 2 and self.values.shape[-2] == 1:  # the usual case, which is one matrix product
            return self.values[..., 0, :] @ splines.T
        if self.kinds is None or splines.shape[-2] == 1:
            return self.by_row(np.vecdot(splines, self.values))
        if splines.ndim > 2:
            return np.vecdot(splines, self.of_each_row)
        if self.values.shape[-2] <= FEW_KINDS:  # Each row's splines go in its kind's place among zeros.
            placed = np.zeros((len(splines), *self.values.shape[-2:]))
            placed[np.arange(len(splines)), self.kinds] = splines
            return self.values.reshape(len(self.values), -1) @ placed.reshape(len(splines), -1).T
        return self.weighted(splines, np.ones((1, splines.shape[-1])))[0]

    def weighted(self, splines: Array, weights: Array) -> Array:
        """That sum for each row of `weights`, which has one for each spline. It is shaped (weights, draws, rows)."""
        values = self.values.reshape(-1, *self.values.shape[-2:]) if self.values.ndim > 1 else self.values[None, None]
        if self.kinds is None and values.shape[1] > 1:
            return np.moveaxis((values * splines) @ weights.T, -1, 0)
        if self.kinds is None:
            return (weights[:, None] * values[:, 0]) @ splines.T
        result = np.empty((len(weights), len(values), len(self.kinds)))
        splines = np.broadcast_to(splines, (len(self.kinds), splines.shape[-1]))
        for kind in range(values.shape[1]):
            rows = np.flatnonzero(self.kinds == kind)
            result[..., rows] = (weights[:, None] * values[:, kind]) @ splines[rows].T
        return result
