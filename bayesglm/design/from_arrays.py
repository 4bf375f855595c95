"""NumPy arrays as a formula and a frame."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..errors import InputError, listing
from .columns import for_pandas
from .expression import column
from .formula import Formula, Term
from .frames import column_names, is_table, select

MOST_SPELT_OUT = 20  # columns that the printed formula names; a dot stands for more


def as_table(
    X: Any, y: Any, names: Sequence[str] | None, intercept: bool, extras: dict[str, Any]
) -> tuple[Formula, pd.DataFrame]:
    """`extras` holds the offset, trials and weights, each an array or None. Rows pair up by position."""
    frame = _frame(X)
    if names is None:
        labelled = all(isinstance(name, str) for name in frame.columns)
        names = list(frame.columns) if labelled else [f"x{j}" for j in range(frame.shape[1])]
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise InputError(f"names= must be a list of text, not {listing([names])}.")
    names = [str(name) for name in names]
    if len(names) != frame.shape[1] or len(set(names)) != len(names):
        raise InputError(f"X needs {frame.shape[1]:,} distinct names, and has {listing(names)}.")
    response = "y"
    while response in names:
        response += "_"
    vectors = {response: y} | {name: values for name, values in extras.items() if values is not None}
    for name, values in vectors.items():
        if name in names:
            raise InputError(f"A column of X cannot be called {name!r} when {name}= is given. Rename it.")
        if np.shape(values) != (len(frame),):
            raise InputError(
                f"{name} must have one value for each of X's {len(frame):,} rows, not shape {np.shape(values)}."
            )
    columns = pd.DataFrame({name: for_pandas(getattr(values, "array", values)) for name, values in vectors.items()})
    frame = pd.concat([frame.set_axis(names, axis=1), columns.set_axis(frame.index)], axis=1)

    if not intercept:  # In a formula without one, a boolean would be a factor, and have two coefficients.
        frame = frame.astype({name: "Int64" for name in names if infer_dtype(frame[name]) == "boolean"})
    factors = [column(name) for name in names]
    offsets = (column("offset"),) if "offset" in vectors else ()
    spelt_out = len(names) <= MOST_SPELT_OUT and not any("`" in name for name in names)
    slopes = [ast.unparse(f.tree) for f in factors] if spelt_out else [". - offset" if offsets else "."]
    text = f"{response} ~ " + " + ".join(["1" if intercept else "0", *slopes])
    if offsets:
        text += " + offset(offset)"
    terms: list[Term] = [()] if intercept else []
    terms += [(factor,) for factor in factors]
    if not terms:
        raise InputError("With no columns and no intercept there is no coefficient to estimate.")
    return Formula(text, column(response), tuple(terms), offsets, tuple(frame.columns)), frame


def _frame(X: Any) -> pd.DataFrame:
    if is_table(X):
        return X if isinstance(X, pd.DataFrame) else select(X, column_names(X))
    if hasattr(X, "toarray"):
        raise InputError("X must be a dense matrix: pass X.toarray().")
    try:
        shape = np.shape(X)
    except ValueError:
        raise InputError("X must be a matrix, and its rows differ in length.") from None
    if len(shape) not in (1, 2):
        raise InputError(f"X must be a matrix of rows by columns, and has shape {shape}.")
    return pd.DataFrame(X)
