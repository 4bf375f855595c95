"""The array type that the package's functions pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def finite_or_impossible(log_density: Array) -> Array:
    """A log density that has overflowed, or is undefined, counts as −inf."""
    return np.where(np.isfinite(log_density), log_density, -np.inf)
