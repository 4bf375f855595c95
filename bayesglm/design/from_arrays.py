"""NumPy arrays as a formula and a frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .expression import column
from .formula import Formula


def as_table(
    X: Any, y: Any, names: Sequence[str] | None, intercept: bool, extras: dict[str, Any]
) -> tuple[Formula, pd.DataFrame]:
    """`extras` holds the offset, trials and weights, each an array or None."""
    if np.ndim(X) not in (1, 2):
        raise InputError(f"X must be a matrix of rows by columns, and has shape {np.shape(X)}.")
    frame = pd.DataFrame(X)
    if names is None:
        labelled = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
        names = list(X.columns) if labelled else [f"x{j}" for j in range(frame.shape[1])]
    vectors = {"y": y} | {name: values for name, values in extras.items() if values is not None}
    if len(names) != frame.shape[1] or len({*names, *vectors}) != len(names) + len(vectors):
        raise InputError(f"X needs {frame.shape[1]} distinct names, other than {', '.join(vectors)}.")
    for name, values in vectors.items():
        if np.shape(values) != (len(frame),):
            raise InputError(
                f"{name} must have one value for each of X's {len(frame):,} rows, not shape {np.shape(values)}."
            )
    columns = pd.DataFrame({name: getattr(values, "array", values) for name, values in vectors.items()})
    frame = pd.concat([frame.set_axis(list(names), axis=1), columns.set_axis(frame.index)], axis=1)

    factors = [column(name) for name in names]
    offsets = (column("offset"),) if "offset" in vectors else ()
    parts = [str(int(intercept)), *(f.tree.id for f in factors), *["offset(offset)"] * len(offsets)]  # type: ignore[attr-defined]
    terms = [()] * intercept + [(factor,) for factor in factors]
    if not terms:
        raise InputError("With no columns and no intercept there is no coefficient to estimate.")
    return Formula("y ~ " + " + ".join(parts), column("y"), tuple(terms), offsets), frame
