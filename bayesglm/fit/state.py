"""What a fit holds: its model, its draws, and perhaps its rows."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd
import xarray as xr

from ..compute.blocks import Blocks
from ..design.build import checked_blocks
from ..errors import InputError
from ..posterior.specification import Specification
from ..results.fitted import Fitted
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

    def _frames(self, new: Any, names: Sequence[str]) -> Blocks[Any]:
        return self._spec.design.frames if new is None else checked_blocks(new, names)
