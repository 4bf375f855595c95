"""The array type that the package's functions pass around, and small functions of arrays that many of them need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def starts_of_runs(table: Array) -> Array:
    """Return the position of the first row of each run of equal rows."""
    differs_from_previous = (table[1:] != table[:-1]).any(axis=1)
    return np.flatnonzero(np.append(True, differs_from_previous))


def finite_or_impossible(log_density: Array) -> Array:
    """A log density that has overflowed, or is undefined, counts as −inf."""
    return np.where(np.isfinite(log_density), log_density, -np.inf)
