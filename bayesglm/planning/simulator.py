"""New responses from known parameters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.frames import as_pandas, column_names, select
from ..design.usable import complete_rows
from ..errors import InputError, rows_named
from ..posterior.specification import Specification
from ..results.fitted import Fitted
from ..results.replicates import replicates
from ..samplers.sample import draws_dataset
from ..terms.description import Description
from .responses import Responses
from .truth import leading_coordinates, read_truth


@dataclass(frozen=True)
class Simulator:
    description: Description
    values: Array  # of the summary's rows
    leading: Array  # the coordinates of a point before its effects
    responses: Responses

    @classmethod
    def of(cls, spec: Specification, truth: Any) -> "Simulator":
        if spec.design.imputation:
            raise InputError("Simulation needs one complete pattern of rows. Make the model with missing='drop'.")
        (frame,) = spec.design.frames.gather("Simulation", "Make the model from a pandas sample.")
        if spec.regression.weights and not spec.regression.weighting.sampling:
            raise InputError(
                "Each copy of a weighted row needs a response of its own. Write the copies out, with "
                f"data.loc[data.index.repeat(data[{spec.regression.weights!r}])]."
            )
        layout = replace(spec.layout, shrinkage=None)  # Known slopes need no prior.
        values = read_truth(truth, layout, spec.layout.index)
        leading = leading_coordinates(layout, values, layout.theta_start(spec.null.extras))
        return cls(replace(spec.description, layout=layout), values, leading, Responses(spec.regression, frame))

    def frame(self, data: Any, rng: np.random.Generator) -> pd.DataFrame:
        """The user's table with a new response."""
        pattern = self.responses.pattern
        if data is None:
            return pattern.assign(**self.columns(pattern, rng))
        written = self.responses.columns
        unread = [*written, *self.description.regression.weighting.design_columns, self.description.regression.weights]
        rows = select(
            data, [name for name in pattern if name not in unread or name in self.description.regression.predictors]
        )
        if not (complete := complete_rows(rows)).all():
            raise InputError(f"data= has missing values in {rows_named(rows.index[~complete])}. Fill or drop them.")
        return as_pandas(data, column_names(data)).assign(**self.columns(rows, rng))

    def columns(self, rows: pd.DataFrame, rng: np.random.Generator) -> dict[str, Any]:
        """Those of a new response, for some clean rows."""
        layout, regression = self.description.layout, self.description.regression
        point = np.append(self.leading, rng.standard_normal(layout.n_effects))[None, None]
        fitted = Fitted.read(self.description, draws_dataset(layout.variables(point), layout.coords)).seeded(rng)
        rows = self._with_placeholders(rows)

        def of_piece(piece: Any, eta: Array, y: Array, _: object) -> Array:
            return np.where(regression.family.in_range(eta).all(axis=(0, 1)), y[1], np.nan)

        y = np.concatenate(list(replicates(fitted, rows, of_piece, rng)))
        if not (finite := np.isfinite(y)).all():
            raise InputError(
                f"This truth puts the mean of {rows_named(rows.index[~finite])} outside the range of "
                f"{regression.family}. Remember that coefficients are on the scale of the link."
            )
        return self.responses.written(rows, y, regression.trials_in(rows), rng)

    def _with_placeholders(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A row's bounds and trials are read together with its response, so it needs one that is valid."""
        pattern, formula = self.responses.pattern, self.description.regression.formula
        lacking = [name for name in self.responses.columns if name not in rows]
        if "failures" in formula.observed:
            return rows.assign(**dict.fromkeys(lacking, 0))
        y = self.description.regression.block(pattern).y
        safest = y.argmax() if "entry" in formula.observed else y.argmin()
        return rows.assign(**{name: pattern[name].array.take(np.full(len(rows), safest)) for name in lacking})
