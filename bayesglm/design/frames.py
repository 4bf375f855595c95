"""From the user's table to a pandas frame whose columns are floats, integers, booleans or categoricals."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..compute.partitions import is_dask
from ..compute.threads import THREADED_CELLS, parallel_map
from ..errors import InputError, listing, suggestion
from .columns import for_pandas, is_dictionary, typed
from .spelling import in_one_spelling, tidied, tidy

HEADER_ROWS, HEADER_COLUMNS = 20, 200  # the corner of a table that is searched for a header that was read as data


def _is_polars(data: Any) -> bool:
    return type(data).__module__.startswith("polars") and type(data).__name__ == "DataFrame"


def is_table(data: Any) -> bool:
    return isinstance(data, pd.DataFrame | Mapping) or _is_polars(data)


def column_names(data: Any) -> list[str]:
    if is_dask(data):
        raise InputError("This needs its rows in memory, not a Dask frame. Pass data.sample(frac=0.01).compute().")
    if not is_table(data):
        raise InputError(
            f"The data must be a pandas, polars or Dask DataFrame, or a dict of columns, not {type(data).__name__}. "
            "For arrays, use Model.from_arrays(X, y)."
        )
    return [str(name) for name in (data if isinstance(data, Mapping) else data.columns)]


def as_pandas(data: Any, names: Sequence[str]) -> pd.DataFrame:
    """A frame that has each of the named columns once, as the user typed it. It may have others."""
    present = column_names(data)
    counts = Counter(present)
    for name in names:
        if not counts[name]:
            raise missing_column(name, data)
        if counts[name] > 1:
            raise InputError(f"The data has {counts[name]} columns named {name!r}. Rename or drop the others.")
    if isinstance(data, pd.DataFrame):
        return data
    return _from_polars(data, names) if _is_polars(data) else _from_mapping(data, names)


def select(data: Any, names: Sequence[str]) -> pd.DataFrame:
    """The named columns, typed. They may share memory with the data: see `detached`."""
    data = as_pandas(data, names)
    position = {str(name): j for j, name in enumerate(data.columns)}
    plain = data.reset_index(drop=True)
    columns = {name: typed(plain.iloc[:, position[name]], name) for name in names}
    return pd.DataFrame(columns, index=plain.index, copy=False).set_axis(data.index)


def with_one_spelling(frame: pd.DataFrame, unreported: Collection[str] = ()) -> pd.DataFrame:
    """Each label is spelt one way. In `unreported` columns that is the tidy way, on which all partitions agree."""
    frame = frame.copy(deep=False)
    for name, values in list(frame.items()):
        if isinstance(values.array, pd.Categorical):
            frame[name] = tidied(values.array) if name in unreported else in_one_spelling(values.array)
    return frame


def detached(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy for a model to keep. Copy-on-write is not enough: it cannot see edits to an array behind a frame."""

    def copied(index: pd.Index) -> pd.Index:
        """Arrow's `copy` shares memory, and its `take` does not."""
        if isinstance(index, pd.MultiIndex):
            return index.copy(deep=True).set_levels([copied(level) for level in index.levels])
        if isinstance(index.dtype, pd.ArrowDtype):
            return pd.Index(index.array.take(np.arange(len(index))), name=index.name)
        return index.copy(deep=True)

    def own(values: pd.Series) -> Any:
        array = values.array.copy()
        return array.rename_categories(copied(array.categories)) if isinstance(array, pd.Categorical) else array

    mapping = parallel_map if frame.size > THREADED_CELLS else map
    arrays = mapping(own, [values for _, values in frame.items()])
    columns = {name: pd.Series(array, copy=False) for name, array in zip(frame.columns, arrays, strict=True)}
    return pd.DataFrame(columns, copy=False).set_axis(copied(frame.index))


def _from_polars(data: Any, names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({name: for_pandas(data[name]) for name in names}, index=pd.RangeIndex(data.height))


def _from_mapping(data: Mapping[Any, Any], names: Sequence[str]) -> pd.DataFrame:
    chosen = {str(key): values for key, values in data.items() if not names or str(key) in names}
    if not any(map(types.is_list_like, chosen.values())):
        chosen = {name: [value] for name, value in chosen.items()}
    try:
        return pd.DataFrame({name: for_pandas(values) for name, values in chosen.items()})
    except (TypeError, ValueError) as error:
        shapes = {name: np.array(values, object).shape for name, values in chosen.items()}
        raise InputError(
            f"The columns must be vectors of one length (Series: of one index), and have shapes {shapes}."
        ) from error


def _named_dtypes(data: Any) -> list[tuple[str, Any]]:
    """A column that is a plain list has None."""
    dtypes = [getattr(values, "dtype", None) for values in data.values()] if isinstance(data, Mapping) else data.dtypes
    return list(zip(column_names(data), dtypes, strict=True))


def declared_categories(data: Any) -> set[str]:
    """The columns that the user has made categorical, and so means as labels whatever they look like."""
    return {
        name
        for name, dtype in _named_dtypes(data)
        if is_dictionary(dtype) or type(dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum")
    }


def ordered_categories(data: Any) -> set[str]:
    """The columns whose labels the user has put in an order."""
    return {
        name
        for name, dtype in _named_dtypes(data)
        if type(dtype).__name__ == "Enum" or getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", False)
    }


def missing_column(name: str, data: Any) -> InputError:
    """The refusal for an absent column, with the likely cause if the file was read wrongly."""
    return InputError(f"The data has no column {name!r}. {_sign_of_misreading(name, data) or _nearest(name, data)}")


def _sign_of_misreading(name: str, data: Any) -> str | None:
    names = column_names(data)
    for text, separator in product(names, ";\t|,"):
        if separator in text and name in (part.strip(" \"'") for part in text.split(separator)):
            return f"The column {listing([text])} looks like several: read the file with sep={separator!r}."
    if padded := [text for text in names if tidy(text) == name and name in text]:
        return f"{padded[0]!r} has spaces or hidden marks around it: strip them from data.columns."
    if isinstance(data, pd.DataFrame) and name in data.index.names:
        return "It is in the index: use data.reset_index()."
    if _in_first_rows(name, data):
        return "The name is in the first rows, so the header was read as data: use skiprows= or header=."
    return None


def _nearest(name: str, data: Any) -> str:
    names = column_names(data)
    if not names:
        return "It has no columns at all."
    folded = {text.casefold(): text for text in names}
    similar = [folded[text] for text in get_close_matches(name.casefold(), folded, n=1)]
    if similar and not similar[0].replace(".", "_").isidentifier():
        return f"Did you mean {similar[0]!r}? In a formula, such a name goes in backticks."
    if longer := [text for text in names if name in text.replace("-", " ").split() and text != name]:
        return f"Did you mean `{longer[0]}`, in backticks?"
    return suggestion(name, names)


def _in_first_rows(name: str, data: Any) -> bool:
    if isinstance(data, Mapping):
        return False
    top = pd.DataFrame(data.head(HEADER_ROWS).rows()) if _is_polars(data) else data.iloc[:HEADER_ROWS, :HEADER_COLUMNS]
    if top.select_dtypes("number").notna().any(axis=None):  # a header among the rows turns every column to text
        return False
    cells = [*top.index.to_flat_index(), *top.to_numpy(object).ravel()]
    texts = [part for cell in cells for part in (cell if isinstance(cell, tuple) else [cell])]
    parts = (part for text in texts for part in str(text).replace("\t", ";").split(";"))
    return name in (part.strip(" \"'") for part in parts)
