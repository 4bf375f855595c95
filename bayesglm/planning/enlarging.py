"""A study of any size, on the pattern of the model's own rows.

The pattern is repeated whole as often as it fits. The rest is a systematic sample of it in the order of its predictors,
so two equal arms stay equal.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.completions import raw
from ..design.formula import variables_of
from ..design.regression import Regression
from ..errors import InputError, suggestion


@dataclass(frozen=True)
class Pattern:
    frame: pd.DataFrame
    units: list[Array]  # the positions of each one's rows: a row alone, or a level of `by`
    renamed: list[str]  # the columns whose labels are new in each copy of a unit

    @classmethod
    def of(cls, regression: Regression, frame: pd.DataFrame, by: Any) -> "Pattern":
        formula = regression.formula
        of_errors = [formula.errors.by] if formula.errors and formula.errors.by else []
        labels = list(
            dict.fromkeys([*variables_of([*formula.groupers, *of_errors]), *regression.weighting.design_columns[-1:]])
        )
        if by is not None and by not in labels:
            choices = suggestion(by, labels) if labels else f"Add + (1 | {by}) to the formula."
            raise InputError(f"by= names {by!r}, which is not a group of the model. {choices}")
        if by is None and formula.errors:
            raise InputError("Under errors= a series cannot repeat a time. Give by=, to vary the number of series.")
        if any(group.structure and by in variables_of(group.bars[0].by) for group in regression.groups):
            raise InputError(f"The levels of {by} are those of its structure=, so there can be no new ones.")
        codes = np.arange(len(frame)) if by is None else pd.factorize(frame[by])[0]
        is_nested = {name: pd.Series(codes).groupby(raw(frame[name])).nunique().max() == 1 for name in labels}
        renamed = [name for name in labels if by is not None and is_nested[name]]
        keys = [name for name in regression.predictors if name not in renamed]
        keys.sort(key=lambda name: frame[name].nunique())  # Arms and other factors come first.
        means = (
            pd.DataFrame({name: raw(frame[name]) for name in keys}, range(len(frame)), dtype=float)
            .groupby(codes)
            .mean()
        )
        rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        return cls(frame, [rows[unit] for unit in means.sort_values(keys, kind="stable").index], renamed)

    def of_size(self, size: int, rng: np.random.Generator) -> pd.DataFrame:
        copies, rest = divmod(size, len(self.units))
        sampled = ((np.arange(rest) + rng.random()) * len(self.units) / max(rest, 1)).astype(int)
        chosen = [self.units[unit] for unit in np.append(np.tile(np.arange(len(self.units)), copies), sampled)]
        frame = self.frame.iloc[np.concatenate(chosen)].reset_index(drop=True)
        unit = np.repeat(np.arange(size), list(map(len, chosen)))
        return frame.assign(**{name: self._new_labels(frame[name], unit) for name in self.renamed})

    def _new_labels(self, old: pd.Series, unit: Array) -> Any:
        """They are of the same kind as the pattern's, and none is one of them."""
        codes = pd.DataFrame({"unit": unit, "old": raw(old)}).groupby(["unit", "old"]).ngroup().to_numpy()
        known = np.asarray(self.frame[old.name].unique())
        if known.dtype.kind in "biuf":
            return int(known.max()) + 1 + codes
        return pd.Categorical.from_codes(codes, pd.Index([f"simulated {code}" for code in range(codes.max() + 1)]))
