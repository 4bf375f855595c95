"""The analysis model's likelihood of the rows, for other values of one predictor."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import MOST_ROWS
from ..design.completions import like
from ..results.fitted import Fitted
from ..terms.effects import GroupEffects
from .variable import Variable


class Analysis:
    """It has one draw of the parameters.

    A value that a whole level shares trades off against that level's intercept, and in a large level neither could
    move alone. So each candidate comes with the intercept that leaves the level's average linear predictor as it is,
    and is weighed by that intercept's density. The change of variables is a shear, and so has no Jacobian.
    """

    def __init__(self, fitted: Fitted) -> None:
        own = (
            replace(term, known=term.known.copy()) if isinstance(term, GroupEffects) else term
            for term in fitted.effects
        )
        self._fitted = replace(fitted, effects=tuple(own))
        self._offered: tuple[GroupEffects, Array, Array] | None = None  # a group, some levels and their effects

    def log_density_if(self, variable: Variable, candidates: Array, frame: pd.DataFrame) -> Array:
        """`frame` has the variable's missing rows. The result is shaped like the candidates."""
        count, size = len(candidates), len(frame)
        stacked = frame.iloc[np.tile(np.arange(size), count)]
        stacked[variable.name] = like(frame[variable.name], candidates[:, variable.places].ravel())
        parts = [stacked.iloc[top : top + MOST_ROWS] for top in range(0, len(stacked), MOST_ROWS)]
        blocks = [self._fitted.regression.block(part) for part in parts]
        eta = np.concatenate([self._fitted.predictor(block) for block in blocks], axis=-1)
        of_intercepts = self._shear(variable, frame, eta.reshape(-1, count, size, copy=False))
        pieces = zip(blocks, np.split(eta, range(MOST_ROWS, len(stacked), MOST_ROWS), axis=-1), strict=True)
        by_row = np.concatenate([self._fitted.log_likelihood(block, own)[0] for block, own in pieces])
        return variable.summed(by_row.reshape(count, size)) + of_intercepts

    def _shear(self, variable: Variable, frame: pd.DataFrame, eta: Array) -> Array | float:
        """Change `eta`, shaped (predictors, candidates, rows), and return the log density of the new effects."""
        self._offered, position = None, variable.owner.group
        terms = [own for own in self._fitted.effects if isinstance(own, GroupEffects) and own.position == position]
        if position is None or not terms:
            return 0.0
        (term,), group = terms, self._fitted.regression.groups[position]
        if group.structure or group.terms[0] != "Intercept":
            return 0.0
        levels = np.empty(len(variable.missing), int)
        levels[variable.places] = group.membership(frame).codes
        effects = np.repeat(
            term.known[..., 0][levels][None], eta.shape[1], axis=0
        )  # (candidates, levels, terms, predictors)
        for j in range(effects.shape[-1]):
            own = eta[term.formula + j]
            shift = variable.summed(own - own[0]) / np.bincount(variable.places)
            own -= shift[:, variable.places]
            effects[:, :, 0, j] -= shift
        self._offered = term, levels, effects
        standardised = effects.mT.reshape(*effects.shape[:2], -1) @ np.linalg.pinv(term.root[0]).T
        return -0.5 * np.sum(standardised**2, axis=-1)

    def accept(self, chosen: Array) -> None:
        """Take the intercepts that came with these candidates."""
        if self._offered:
            term, levels, effects = self._offered
            term.known[..., 0][levels] = effects[chosen, np.arange(len(chosen))]
