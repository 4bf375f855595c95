"""From the user's table to a pandas frame whose columns are floats, integers, booleans or categoricals."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..compute.partitions import is_dask
from ..errors import InputError, listing, suggestion
from .text import date_advice

_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_DATES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period")


def _is_polars(data: Any) -> bool:
    return type(data).__module__.startswith("polars") and type(data).__name__ == "DataFrame"


def _is_dictionary(dtype: Any) -> bool:
    """Whether it is Arrow's kind of categorical."""
    return isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary")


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


def select(data: Any, names: Sequence[str]) -> pd.DataFrame:
    """The named columns, typed. Copy-on-write keeps the user's later edits out of the result."""
    present = column_names(data)
    counts = Counter(present)
    for name in names:
        if not counts[name]:
            raise missing_column(name, data)
        if counts[name] > 1:
            raise InputError(f"The data has {counts[name]} columns named {name!r}. Rename or drop the others.")
    if not isinstance(data, pd.DataFrame):
        data = _from_polars(data, names) if _is_polars(data) else _from_mapping(data, names)
    position = {str(name): j for j, name in enumerate(data.columns)}
    plain = data.reset_index(drop=True)
    columns = {name: typed(plain.iloc[:, position[name]], name) for name in names}
    return pd.DataFrame(columns, index=plain.index, copy=False).set_axis(data.index)


def _from_polars(data: Any, names: Sequence[str]) -> pd.DataFrame:
    def convert(series: Any) -> Any:
        if type(series.dtype).__name__ == "Enum":  # the only polars type whose order of levels is meant
            return pd.Categorical(series.to_list(), categories=series.dtype.categories.to_list())
        return series.to_list() if series.dtype.is_nested() else series.to_numpy()

    return pd.DataFrame({name: convert(data[name]) for name in names}, index=pd.RangeIndex(data.height))


def _from_mapping(data: Mapping[Any, Any], names: Sequence[str]) -> pd.DataFrame:
    chosen = {str(key): values for key, values in data.items() if not names or str(key) in names}
    if not any(map(types.is_list_like, chosen.values())):
        chosen = {name: [value] for name, value in chosen.items()}
    try:
        return pd.DataFrame(chosen)
    except (TypeError, ValueError) as error:
        shapes = {name: np.array(values, object).shape for name, values in chosen.items()}
        raise InputError(
            f"The columns must be vectors of one length (Series: of one index), and have shapes {shapes}."
        ) from error


def typed(values: pd.Series, name: str) -> pd.Series:
    """Whole numbers and booleans with gaps stay nullable, so that their labels do not turn into floats."""
    if _is_dictionary(values.dtype):
        values = values.astype(object)
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.cat.categories
        simple = types.infer_dtype(levels) in ("floating", "integer", "boolean")
        if simple:
            return values
        if (texts := pd.Index(map(str, levels), dtype="str")).is_unique:
            return values.cat.rename_categories(texts)
        values = values.astype(object)
    if values.dtype == object and types.infer_dtype(values, skipna=False) == "string":
        return _labels(values)
    if values.dtype == object:
        values = values.where(values.notna(), None)  # NaT or pd.NA among numbers would make them "mixed"
    kind = types.infer_dtype(values, skipna=True)
    if kind in _DATES:
        advice = "Use .dt.total_seconds() or .dt.days." if "timedelta" in kind else date_advice(name)
        raise InputError(f"{name} holds dates or durations, and a model needs a number. {advice}")
    if kind == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    if kind in _NUMERIC:
        return values if values.dtype in (np.float64, np.int64) else _numbers(values, name, kind == "integer")
    if kind.startswith("mixed") and any(map(types.is_list_like, values.head(100))):
        kind = "nested"
    if kind not in ("string", "mixed", "mixed-integer", "categorical", "interval"):
        raise InputError(f"{name} holds {kind} values ({listing(values.head(3))}), not numbers or labels.")
    return _labels(values.astype("str"))


def _labels(texts: pd.Series) -> pd.Series:
    codes, levels = pd.factorize(texts, sort=True)
    return pd.Series(pd.Categorical.from_codes(codes, levels.astype("str"), validate=False), index=texts.index)


def _numbers(values: pd.Series, name: str, whole: bool) -> pd.Series:
    try:
        floats = values.to_numpy(float, na_value=np.nan)
    except OverflowError:
        raise InputError(f"{name} holds numbers that are too large for floating point. Rescale it.") from None
    if whole and not (np.abs(floats) >= 2**63).any():
        return values.astype("Int64" if values.hasnans else np.int64)
    return pd.Series(floats, index=values.index)


def declared_categories(data: Any) -> set[str]:
    """The columns that the user has made categorical, and so means as labels whatever they look like."""
    if isinstance(data, Mapping):
        dtypes = [getattr(values, "dtype", None) for values in data.values()]
    else:
        dtypes = list(data.dtypes)
    kinds = ["Categorical" if _is_dictionary(dtype) else type(dtype).__name__ for dtype in dtypes]
    named = zip(column_names(data), kinds, strict=True)
    return {name for name, kind in named if kind in ("CategoricalDtype", "Categorical", "Enum")}


def missing_column(name: str, data: Any) -> InputError:
    """The refusal for an absent column, with the likely cause if the file was read wrongly."""
    names = column_names(data)
    hint = suggestion(name, names) if names else "It has no columns at all."
    joined = [(text, mark) for text in names for mark in ";\t|," if mark in text]
    header = [(text, mark) for text, mark in joined if name in (p.strip(" \"'") for p in text.split(mark))]
    if header:
        text, mark = header[0]
        hint = f"The column {listing([text])} looks like several: read the file with sep={mark!r}."
    elif padded := [text for text in names if text.strip(" \t\xa0\ufeff") == name]:
        hint = f"{padded[0]!r} has spaces or hidden marks around it: strip them from data.columns."
    elif isinstance(data, pd.DataFrame) and name in data.index.names:
        hint = "It is in the index: use data.reset_index()."
    elif _in_first_rows(name, data):
        hint = "The name is in the first rows, so the header was read as data: use skiprows= or header=."
    elif hint.startswith("Did you mean") and not hint[14:-2].replace(".", "_").isidentifier():
        hint += " In a formula, such a name goes in backticks."
    elif longer := [text for text in names if name in text.replace("-", " ").split() and text != name]:
        hint = f"Did you mean `{longer[0]}`, in backticks?"
    return InputError(f"The data has no column {name!r}. {hint}")


def _in_first_rows(name: str, data: Any) -> bool:
    if isinstance(data, Mapping):
        return False
    top = pd.DataFrame(data.head(20).rows()) if _is_polars(data) else data.iloc[:20, :200]
    if top.select_dtypes("number").notna().any(axis=None):  # a header among the rows turns every column to text
        return False
    cells = [*top.index.to_flat_index(), *top.to_numpy(object).ravel()]
    texts = [part for cell in cells for part in (cell if isinstance(cell, tuple) else [cell])]
    parts = (part for text in texts for part in str(text).replace("\t", ";").split(";"))
    return name in (part.strip(" \"'") for part in parts)
