"""What a fit holds: its model, its draws, and perhaps its rows."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import pandas as pd
import xarray as xr

from ..compute.blocks import Blocks
from ..design.completions import Completions
from ..design.usable import checked_blocks
from ..errors import InputError
from ..posterior.specification import Specification
from ..results.fitted import Fitted
from ..results.pooling import POSITION, with_positions
from ..storage import file
from ..terms.description import Description

type Names = str | Sequence[str] | None
type Terms = str | Sequence[str] | Mapping[str, str] | None
type Groups = bool | Literal["population"]


class State:
    def __init__(self, description: Description, spec: Specification | None, idata: xr.DataTree) -> None:
        self._description, self._regression, self._spec_or_none = description, description.regression, spec
        self.idata = idata

    @property
    def _spec(self) -> Specification:
        if self._spec_or_none is None:
            raise InputError(file.NO_ROWS)
        return self._spec_or_none

    @property
    def _holds_rows(self) -> bool:
        return self._spec_or_none is not None and self._spec.design.frames.in_memory

    @property
    def _frame(self) -> pd.DataFrame:
        return self._spec.design.frames.gather(
            "This", "Fit a pandas sample for it, such as data.sample(frac=0.01).compute()."
        )[0]

    @property
    def _posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @property
    def _fitted(self) -> Fitted:
        return Fitted.read(self._description, self._posterior, self._frame if self._holds_rows else None)

    @property
    def _completions(self) -> Completions | None:
        return self._spec.design.completions if self._description.imputation else None

    @property
    def _one_set(self) -> Self:
        """The fit by which the model is criticised: that of the first completed data set, if there are several.

        Imputations are drawn to suit the model, so an average over them would suit it too well.
        """
        if not self._description.imputation:
            return self
        from ..checks.pooled import one_set

        spec, idata = one_set(self._spec, self.idata, 0)
        return type(self)(spec.description, spec, idata)

    def _imputed(self, what: str) -> Completions:
        if (completions := self._completions) is None:
            raise InputError(
                f"{what} is for a model with missing='impute' and gaps in its predictors, or with a list of completed "
                "data sets. This one imputed nothing."
            )
        return completions

    def _refuse_if_imputed(self, what: str, reason: str) -> None:
        if self._description.imputation:
            raise InputError(f"{what} has no sound meaning for imputed data: {reason}")

    def _frames(self, new: Any, names: Sequence[str]) -> Blocks[Any]:
        if new is not None:
            return checked_blocks(new, names)
        return Blocks([with_positions(self._frame)]) if POSITION in names else self._spec.design.frames
