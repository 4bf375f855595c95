"""One column of any type as floats, integers, booleans or a categorical. Whole numbers keep every digit."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..errors import InputError, listing
from .labels import EXACT, spelt
from .spelling import alphabetical
from .text import date_advice, duration_advice

LARGEST = 1e140  # so that a sum of squares cannot overflow

_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_DATES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period")


def is_dictionary(dtype: Any) -> bool:
    """Whether it is Arrow's kind of categorical."""
    return isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary")


def for_pandas(values: Any) -> Any:
    """A vector in a form that pandas takes without rounding. Left alone, it makes floats of integers with a gap."""
    library = type(values).__module__.partition(".")[0]
    if library == "polars":
        return _from_polars(values)
    if library == "pyarrow" and hasattr(values, "null_count") and values.null_count:
        return pd.arrays.ArrowExtensionArray(values)
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "iu" and values.ndim == 1:
        return pd.arrays.IntegerArray(values.data, np.ma.getmaskarray(values))
    if isinstance(values, pd.Series) and values.dtype.kind in "iu" and (values.abs() >= EXACT).any():
        return values.convert_dtypes()  # Aligning it with another Series may leave gaps.
    if isinstance(values, list | tuple):
        read: Any = pd.Series(values)
        return np.fromiter(values, object) if read.dtype.kind == "f" and (read.abs() >= EXACT).any() else read.array
    return values


def _from_polars(series: Any) -> Any:
    kind = type(series.dtype).__name__
    if kind == "Enum":  # the only polars type whose order of levels is meant
        return pd.Categorical(series.to_list(), categories=series.dtype.categories.to_list())
    if kind in ("Int128", "UInt128"):
        return np.array(series.to_list(), object)
    if series.dtype.is_integer() and series.null_count():
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return series.to_list() if series.dtype.is_nested() else series.to_numpy()


def typed(values: pd.Series, name: str) -> pd.Series:
    """Whole numbers and booleans with gaps stay nullable, so that their labels do not turn into floats."""
    if is_dictionary(values.dtype):
        values = values.astype(pd.ArrowDtype(values.dtype.pyarrow_dtype.value_type)).astype(object)
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.cat.categories
        if types.infer_dtype(levels) in ("floating", "integer", "boolean"):
            return values
        if (texts := _texts(levels)).is_unique:
            return values.cat.rename_categories(texts)
        values = values.astype(object)
    if values.dtype == object and types.infer_dtype(values, skipna=False) == "string":
        return _labels(values)
    if values.dtype == object:
        values = values.where(values.notna(), None)  # NaT or pd.NA among numbers would make them "mixed"
    kind = types.infer_dtype(values, skipna=True)
    if kind in _DATES:
        advice = duration_advice(name) if "timedelta" in kind else date_advice(name)
        raise InputError(f"{name} holds dates or durations, and a model needs a number. {advice}")
    if kind == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    if kind in _NUMERIC:
        return values if values.dtype in (np.float64, np.int64) else _numbers(values, name, kind)
    if kind.startswith("mixed") and any(map(types.is_list_like, values.head(100))):
        kind = "nested"
    if kind not in ("string", "mixed", "mixed-integer", "categorical", "interval"):
        raise InputError(f"{name} holds {kind} values ({listing(values.head(3))}), not numbers or labels.")
    if kind.startswith("mixed"):
        return _mixed_labels(values)
    return _labels(values.astype("str").where(values.notna()))  # pandas 2 would spell a missing value out as text


def _texts(levels: pd.Index) -> pd.Index:
    if types.infer_dtype(levels).startswith("mixed"):
        return pd.Index(spelt(levels.tolist()), dtype=object)
    return pd.Index(map(str, levels), dtype="str")


def _labels(texts: pd.Series) -> pd.Series:
    codes, found = pd.factorize(texts, sort=True)
    values = pd.Categorical.from_codes(codes, found.astype("str"), validate=False)
    if (levels := alphabetical(found.tolist())) != found.tolist():
        values = values.set_categories(pd.Index(levels, dtype="str"))
    return pd.Series(values, index=texts.index)


def _mixed_labels(values: pd.Series) -> pd.Series:
    """Values are the same only if both their text and their kind are."""
    present = values.notna().to_numpy()
    kinds, distinct_kinds = pd.factorize(values[present].map(type))
    pairs = pd.factorize(values[present].astype("str"))[0] * len(distinct_kinds) + kinds
    _, firsts, rows = np.unique(pairs, return_index=True, return_inverse=True)
    labels = spelt(values[present].iloc[firsts].tolist())
    position = {label: j for j, label in enumerate(alphabetical(set(labels)))}
    codes = np.full(len(values), -1)
    codes[present] = np.array([position[label] for label in labels], int)[rows]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(list(position), dtype=object)), index=values.index)


def _numbers(values: pd.Series, name: str, kind: str) -> pd.Series:
    try:
        floats = values.to_numpy(float, na_value=np.nan)
    except OverflowError:
        raise InputError(f"{name} holds numbers that are too large for floating point. Rescale it.") from None
    largest = np.fmax.reduce(np.abs(floats), initial=0)
    if kind == "integer" and largest < EXACT:
        return values.astype("Int64" if values.hasnans else np.int64)
    if kind == "floating" or not EXACT <= largest <= LARGEST:
        return pd.Series(floats, index=values.index)
    missing = np.isnan(floats)
    if values.dtype.kind in "iu":
        exact = values.to_numpy(np.int64 if largest < 2**63 or values.dtype.kind == "i" else np.uint64, na_value=0)
    else:
        exact = narrowed([int(v) if v == int(v) else float(v) for v in values.astype(object).where(~missing, 0)])
    if exact.dtype == object:
        return pd.Series(np.where(missing, None, exact), index=values.index, dtype=object)
    return pd.Series(pd.arrays.IntegerArray(exact, missing) if missing.any() else exact, index=values.index)


def narrowed(numbers: list[Any]) -> Any:
    """Python's numbers as 64-bit integers if they all fit, or else as they are."""
    if all(isinstance(number, int) for number in numbers):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(numbers, default=0) and max(numbers, default=0) <= np.iinfo(dtype).max:
                return np.array(numbers, dtype)
    return np.array(numbers, object)
