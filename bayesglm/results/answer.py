"""Draws of some labelled quantities, as a table or as a DataArray, and the table of any draws."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..design.axis import Axis
from ..design.labels import as_coords
from ..errors import InputError, listing
from .moments import with_existing_moments, with_notice
from .summary import describe


@dataclass(frozen=True)
class Answer:
    name: str
    values: Array  # (draws with the chains end to end, labels, the outcome's axis)
    chains: int
    labels: list[tuple[Any, ...]]
    names: list[str]  # of the parts of a label
    axis: Axis
    orders: dict[str, list[Any]] = field(default_factory=dict)  # of a part's labels, if not as they first occur
    unbounded: bool = False  # whether the values may have tails too heavy for a mean
    whom: str | None = None  # which levels of the groups they are about

    def table(self, prob: float) -> pd.DataFrame:
        if len(self.names) > 1:
            index: pd.Index = pd.MultiIndex.from_tuples(self.labels, names=self.names)
        elif self.names:
            index = pd.Index([label for (label,) in self.labels], name=self.names[0], tupleize_cols=False)
        else:
            index = pd.Index(["all"])
        table = with_existing_moments(
            describe(self.values, self.axis.crossed(index), prob), self.values, self.unbounded
        )
        return with_notice(table, "the median").rename_axis(columns=self.whom)

    def draws(self) -> xr.DataArray:
        """A combination of labels that no row has is NaN."""
        dims = ["chain", "draw", *self.names, *self.axis.dims]
        if twice := [dim for dim in dict.fromkeys(dims) if dims.count(dim) > 1]:
            raise InputError(f"The draws would have two dims named {listing(twice)}. Give by= a renamed copy of it.")
        parts = [[label[j] for label in self.labels] for j in range(len(self.names))]
        coords = {
            name: list(self.orders.get(name) or dict.fromkeys(part))
            for name, part in zip(self.names, parts, strict=True)
        }
        places = [pd.Index(coords[name]).get_indexer(pd.Index(part)) for name, part in zip(coords, parts, strict=True)]
        grid = np.full((len(self.values), *map(len, coords.values()), self.axis.size), np.nan)
        grid[:, *places] = self.values if places else self.values[:, 0]
        grid = self.axis.shown(grid.reshape(self.chains, len(grid) // self.chains, *grid.shape[1:]), -1)
        numbers = {"chain": np.arange(self.chains), "draw": np.arange(grid.shape[1])}
        attrs = {"groups": self.whom} if self.whom else {}
        return xr.DataArray(grid, numbers | as_coords(coords | self.axis.coords), dims, self.name, attrs)


def summarize(draws: Any, *, prob: float = 0.95, above: float = 0) -> pd.DataFrame:
    """The mean, sd, equal-tailed interval and median of any draws, and `p_above`, their share over `above`.

    The table has a row for each combination of the dims other than `chain` and `draw`, unless all its draws are NaN.
    The mean of booleans is a probability. A dict or a list of draws gives one table, with their names as its first
    level. In a list, draws with no names, or with the same one, are numbered from 0.
    """
    if isinstance(draws, list | tuple) and draws:
        names = [getattr(each, "name", None) for each in draws]
        are_named = None not in names and len(set(names)) == len(names)
        draws = dict(zip(names if are_named else range(len(draws)), draws, strict=True))
    if isinstance(draws, dict) and draws:
        return _stacked({name: summarize(each, prob=prob, above=above) for name, each in draws.items()})
    if not isinstance(draws, xr.DataArray):
        raise InputError(
            f"summarize takes a DataArray, such as fit.means_draws() or fit.idata.posterior['beta'], not "
            f"{type(draws).__name__}."
        )
    if "draw" not in draws.dims:
        raise InputError(f"The draws need a dim named 'draw', and have {listing(draws.dims) or 'none'}.")
    if draws.dtype.kind not in "biuf":
        raise InputError("These draws are labels, which have no mean. Compare them with one, as in draws == 'a'.")
    if not isinstance(above, Real) or np.isnan(float(above)):
        raise InputError(f"above must be a number, not {above!r}.")
    others = [dim for dim in draws.dims if dim not in ("chain", "draw")]
    labels = [draws.get_index(dim).to_flat_index().rename(dim) for dim in others]
    if len(labels) > 1:
        index: pd.Index = pd.MultiIndex.from_product(labels)
    else:
        index = labels[0] if labels else pd.Index(["all"])
    count = draws.sizes["draw"] * draws.sizes.get("chain", 1)
    values = draws.transpose(..., *others).to_numpy().astype(float).reshape(count, len(index))
    missing = np.isnan(values)
    shares = np.where(missing.any(axis=0), np.nan, np.mean(values > above, axis=0))
    table = describe(values, index, prob).assign(p_above=shares)[~missing.all(axis=0)]
    return table.rename_axis(columns=draws.attrs.get("groups"))


def _stacked(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    dims = {name: list(table.index.names) for name, table in tables.items()}
    first = next(iter(dims.values()))
    if unlike := [name for name in dims if set(dims[name]) != set(first)]:
        raise InputError(
            f"The draws in one table need the same dims, and those of {listing(unlike)} differ from the first."
        )
    if len(first) > 1:
        tables = {name: table.reorder_levels(first) for name, table in tables.items()}
    stacked = pd.concat(tables, names=["quantity"])
    return stacked.droplevel(-1) if first == [None] else stacked
