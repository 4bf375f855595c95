"""The loop over rows that every kernel shares.

A row has up to three *inputs*: its linear predictor, and the logs of the family's parameters in their positive forms.
Each is a pack of lanes (`compute/lanes.py`). The rest of what is known of the row, such as its response, is its `data`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ...compute.arrays import Array
from ...compute.compiling import compiled, inner
from ...compute.lanes import lanes

type Lanes = Any  # one number for each lane
type Row = tuple[Lanes, Lanes, Lanes, Lanes]  # the log density, up to a constant, and its slope in each input


class Tile(NamedTuple):
    """Some rows. A kernel adds their log likelihood to `total` if asked, and replaces each input by its score."""

    data: Array  # (rows, columns)
    weights: Array
    is_new: Array  # whether a row's shared terms differ from those of the row before
    inputs: Array  # (inputs, rows, lanes)
    total: Array  # (1, lanes)
    with_value: bool


@inner
def nothing_shared(data: Array, first: Lanes, second: Lanes) -> float:
    return 0.0


def row_loop(n_inputs: int, row: Callable[..., Row], shared: Callable[..., Any] = nothing_shared) -> Any:
    """`shared` gives the costly terms that do not involve the linear predictor, which runs of rows have in common."""
    at_first, at_second = min(1, n_inputs - 1), min(2, n_inputs - 1)

    def kernel(tile: Tile) -> None:
        eta, first, second = lanes(tile.inputs[0]), lanes(tile.inputs[at_first]), lanes(tile.inputs[at_second])
        terms, total = shared(tile.data[0], first[0], second[0]), lanes(tile.total)[0]
        for i in range(len(tile.weights)):
            if tile.is_new[i]:
                terms = shared(tile.data[i], first[i], second[i])
            value, in_eta, in_first, in_second = row(tile.data[i], eta[i], first[i], second[i], terms)
            if tile.with_value:
                total += tile.weights[i] * value
            if n_inputs > 2:
                second[i] = tile.weights[i] * in_second
            if n_inputs > 1:
                first[i] = tile.weights[i] * in_first
            eta[i] = tile.weights[i] * in_eta
        lanes(tile.total)[0] = total

    return compiled(kernel)


# Under a power link the mean is a power of eta, which is the last of a row's data. So the log link's kernel serves.


@inner
def log_mean(data: Array, eta: Lanes) -> Lanes:
    return data[len(data) - 1] * math.log(eta)


@inner
def through_the_power(data: Array, eta: Lanes, under_log: Row) -> Row:
    unless_outside = 0 * math.log(eta)  # NaN where eta is not positive
    value, in_log_mean, in_first, in_second = under_log
    return value + unless_outside, in_log_mean * data[len(data) - 1] / eta + unless_outside, in_first, in_second
