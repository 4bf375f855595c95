"""Four problems solved side by side, such as those of four chains.

A *pack* is an array shaped (n, 4), which has a *lane* for each problem. In a compiled function, `lanes(pack)` is a
vector of n elements. Each element holds all four lanes, and takes the arithmetic of a number, with `abs`, `min`, `max`
and `math`'s `sqrt`, `exp`, `expm1`, `log`, `log1p`, `erfc` and `copysign`. So the function is written for one problem,
and the processor solves four at once. Given a plain vector, the same function solves one.
"""

from typing import Any

import numpy as np

from .arrays import Array

LANES = 4  # the width of most processors' vectors. Eight chains are then two packs, for two threads.


def lanes(pack: Array) -> Any:
    """The pack must be contiguous, and must be an argument of the compiled function, which keeps it alive."""
    return pack


def padded(values: Array) -> Array:
    """Repeat the last row until the rows fill their packs."""
    missing = -len(values) % LANES
    return np.concatenate([values, np.repeat(values[-1:], missing, axis=0)]) if missing else values


def packed(values: Array) -> Array:
    """A copy of values shaped (problems, n), as packs shaped (packs, n, 4)."""
    rows = padded(values)
    return np.array(rows.reshape(len(rows) // LANES, LANES, values.shape[1]).mT, float, order="C")


def unpacked(packs: Array, count: int) -> Array:
    """The inverse of `packed`, for so many problems."""
    return packs.mT.reshape(len(packs) * LANES, packs.shape[1])[:count]
