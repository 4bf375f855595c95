"""How results that have a value for each linear predictor are labelled.

Inside the package such arrays always have an axis for the predictors, even if there is just one. Users see that
axis, as `category`, only where the predictors belong to classes of the response.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from .labels import as_coords


class Axis:
    """An axis of length one, which users do not see."""

    @property
    def size(self) -> int:
        return 1

    @property
    def dims(self) -> tuple[str, ...]:
        """The dims that follow a variable's own."""
        return ()

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {}

    @property
    def suffixes(self) -> list[str]:
        """For each place on the axis, the words that say in a sentence which one is meant."""
        return [""]

    def shown(self, values: Array, axis: int) -> Array:
        """The values as users see them, with this axis, which is now at position `axis`, last or gone."""
        return np.take(values, 0, axis)

    def read(self, variable: xr.DataArray, *dims: str) -> Array:
        """A variable's draws, shaped (chain, draw, this axis, *dims)."""
        return variable.transpose("chain", "draw", *dims).to_numpy()[:, :, None]

    def crossed(self, index: pd.Index) -> pd.Index:
        """The index of a table that has a row for each of these labels and each place on the axis."""
        return index

    def padded(self, index: pd.Index) -> pd.Index:
        """Labels of quantities that do not vary along the axis, in a form that can join `crossed` ones."""
        return index

    def table(self, values: Array, index: pd.Index, name: str) -> Any:
        """A Series, or a frame with a column for each category, from values shaped (this axis, labels)."""
        return pd.Series(values[0], index, name=name)


@dataclass(frozen=True)
class CategoryAxis(Axis):
    """An axis with a place for each of some classes of the response, or of some times."""

    categories: Sequence[Any]
    name: str = "category"

    @property
    def size(self) -> int:
        return len(self.categories)

    @property
    def dims(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {self.name: list(self.categories)}

    @property
    def suffixes(self) -> list[str]:
        return [f" for {category}" for category in self.categories]

    def shown(self, values: Array, axis: int) -> Array:
        return np.moveaxis(values, axis, -1)

    def read(self, variable: xr.DataArray, *dims: str) -> Array:
        return variable.sel(as_coords(self.coords)).transpose("chain", "draw", self.name, *dims).to_numpy()

    def crossed(self, index: pd.Index) -> pd.Index:
        repeated = index.repeat(len(self.categories))
        levels = [repeated.get_level_values(level) for level in range(index.nlevels)]
        categories = list(self.categories) * len(index)
        return pd.MultiIndex.from_arrays([*levels, categories], names=[*index.names, self.name])

    def padded(self, index: pd.Index) -> pd.Index:
        return CategoryAxis([""]).crossed(index)

    def table(self, values: Array, index: pd.Index, name: str) -> Any:
        return pd.DataFrame(values.T, index, pd.Index(self.categories, name=self.name))


@dataclass(frozen=True)
class GridAxis(Axis):
    """An axis that users see as two, such as times by causes. The inner one changes faster."""

    outer: CategoryAxis
    inner: CategoryAxis

    @property
    def size(self) -> int:
        return self.outer.size * self.inner.size

    @property
    def dims(self) -> tuple[str, ...]:
        return *self.outer.dims, *self.inner.dims

    @property
    def coords(self) -> dict[str, list[Any]]:
        return self.outer.coords | self.inner.coords

    def shown(self, values: Array, axis: int) -> Array:
        values = np.moveaxis(values, axis, -1)
        return values.reshape(*values.shape[:-1], self.outer.size, self.inner.size)

    def crossed(self, index: pd.Index) -> pd.Index:
        return self.inner.crossed(self.outer.crossed(index))
