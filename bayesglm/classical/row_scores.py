"""Each row's score and information, from which the variances of surveys and clustered errors are made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.regression import Design
from ..linalg.qr import Factored
from ..terms.layout import Layout


@dataclass(frozen=True)
class RowScores:
    """At one point. Any `effects` are those of an absorbed factor, and are profiled out."""

    design: Design
    basis: Factored
    layout: Layout
    gamma: Array
    theta: Array
    effects: Array | None = None

    def _arguments(self, block: Block) -> tuple[Array, Any, Any]:
        """The linear predictors, `aux`, and how the rows were recorded."""
        eta = block.predictor(self.gamma.reshape(self.layout.common.shape[0], 1, -1) @ self.basis.inverse.T)
        if self.effects is not None:
            eta += self.effects[block.groups[0].codes]
        return eta, self.design.regression.family.as_aux(self.layout.extra_values(self.theta[None])), block.given

    def _information(self, block: Block) -> Array:
        """In the linear predictors, shaped (rows, predictors, predictors)."""
        family = self.design.regression.family
        shape = family.predictors, family.predictors, len(block)
        return (family.information(*self._arguments(block)).reshape(shape) * block.weights).transpose(2, 0, 1)

    @cached_property
    def level_means(self) -> Array:
        """Of the columns, weighted by the information. A level's effect falls by these times a rise in gamma."""
        block = self.design.regression.block(self.design.frames.gather("")[0])
        codes, weights = block.groups[0].codes, np.maximum(self._information(block)[:, 0, 0], np.finfo(float).tiny)
        sums = [np.bincount(codes, weights * values) for values in (block.X @ self.basis.inverse).T]
        return np.column_stack(sums) / np.bincount(codes, weights)[:, None]

    def _in_gamma(self, block: Block, in_eta: Array) -> Array:
        """From a derivative in each of the rows' linear predictors."""
        if block.splits:
            pairs = zip(block.spans, in_eta, strict=True)
            return np.hstack([block.X[:, span] * own[:, None] for span, own in pairs]) @ self.basis.inverse
        Q = block.X @ self.basis.inverse - (0 if self.effects is None else self.level_means[block.groups[0].codes])
        return np.hstack([Q * own[:, None] for own in in_eta])

    def scores(self, frame: pd.DataFrame) -> Array:
        """Shaped (rows, gamma and θ)."""
        family, block = self.design.regression.family, self.design.regression.block(frame)
        arguments = block.y, *self._arguments(block)
        in_gamma = self._in_gamma(block, family.score(*arguments)[:, 0])
        in_extras = family.parameter_scores(*arguments) if len(self.theta) else ()
        in_theta = (in_extras[j][0, 0] for j in self.layout.unknown_extras)
        return block.weights[:, None] * np.column_stack([in_gamma, *in_theta])

    def roots(self, frame: pd.DataFrame) -> Array:
        """Shaped (rows, predictors, gamma). With Z those of one row, its information in gamma is ZᵀZ."""
        block = self.design.regression.block(frame)
        values, vectors = np.linalg.eigh(np.nan_to_num(self._information(block)))
        columns = vectors * np.sqrt(np.maximum(values, 0))[:, None]
        return np.stack([self._in_gamma(block, own) for own in columns.transpose(2, 1, 0)], axis=1)
