"""The density of `transport.py` and its gradient for a pack of points, compiled (`compute/lanes.py`).

A point holds y, from which a tape gives θ and all that follows from it, and then u. The work is in two halves, around
the likelihood: `to_gamma` finds the coefficients, and `from_scores` takes the likelihood's gradient back to the point.
In names, `in_x` is the gradient of the log density with respect to x.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...classical.row_sums import GRADIENT, VALUE, KernelRows, sum_rows
from ...compute.arrays import Array
from ...compute.compiling import compiled, inner, pasted
from ...compute.lanes import LANES, lanes
from ...compute.tape import Replay, Tape, play, rewind
from ...linalg.guide import Guide
from ...linalg.transport import Workings, chain_rule, log_determinant, penalise, to_coefficients


class CommonPart(NamedTuple):
    """How w gives the common coefficients (`linalg/common_basis.py`), and the Student priors of those that have one."""

    size: int
    active: Array
    to_gamma: Array
    gamma_at_origin: Array
    fixed: Array
    to_standard: Array  # Each of those coefficients is taken less its prior's location, and over its scale.
    standard_at_origin: Array
    inverse_df: Array


class Density(NamedTuple):
    tape: Tape  # Its outputs are the likelihood's constants, the log density that y adds, τ, and then the weights.
    guide: Guide
    common: CommonPart


class Room(NamedTuple):
    """What one pack is worked in. `gamma` and the tape's `outputs` overlap in the constants, as do their gradients."""

    replay: Replay
    workings: Workings
    gradients: Workings
    w: Array
    in_w: Array
    gamma: Array
    in_gamma: Array
    outputs: Array
    in_outputs: Array
    tile: Array
    log_determinant: Array

    @classmethod
    def of(cls, density: Density, n_theta: int, n_constants: int, tile: Array) -> "Room":
        size, common = len(density.guide.order), density.common
        n_gamma = len(common.to_gamma) + size - common.size
        values, gradients = np.zeros((2, n_gamma + len(density.tape.outputs), LANES))
        after = n_gamma + n_constants
        workings, in_workings = (
            Workings.empty(density.guide, own[after + 1 : after + 2], own[after + 2 :]) for own in (values, gradients)
        )
        w, in_w = np.empty((2, size, LANES))
        return cls(
            *(Replay.of(density.tape, n_theta), workings, in_workings, w, in_w),
            *(values[:after], gradients[:after], values[n_gamma:], gradients[n_gamma:]),
            *(tile, np.empty((1, LANES))),
        )


@inner
def _dot(row: Array, places: Array, pack: Array) -> Any:
    total = 0.0
    for j in range(len(places)):
        total += row[j] * lanes(pack)[places[j]]
    return total


@inner
def _add_multiple(row: Array, places: Array, multiple: Any, pack: Array) -> None:
    for j in range(len(places)):
        lanes(pack)[places[j]] += row[j] * multiple


@compiled
def to_gamma(density: Density, room: Room, point: Array) -> None:
    common, n_theta = density.common, len(point) - len(room.w)
    for j in range(n_theta):
        lanes(room.replay.values)[j] = lanes(point)[j]
    play(density.tape, room.replay, room.outputs)
    to_coefficients(density.guide, room.workings, point[n_theta:], room.w)

    rank = len(common.to_gamma)
    for j in range(rank):
        lanes(room.gamma)[j] = common.gamma_at_origin[j] + _dot(common.to_gamma[j], common.active, room.w)
    for j in range(len(room.w) - common.size):
        lanes(room.gamma)[rank + j] = lanes(room.w)[common.size + j]


@compiled
def from_scores(density: Density, room: Room, with_value: bool, value: Array, gradient: Array) -> None:
    """`value` and `in_gamma` hold the likelihood's. Add the priors and the Jacobian, and fill in the gradient."""
    common, guide, in_w, total = density.common, density.guide, lanes(room.in_w), lanes(value)[0]
    rank, n_theta, n_weights = len(common.to_gamma), len(gradient) - len(room.w), len(room.workings.weights)

    # The likelihood and the fixed priors, in w.
    for j in range(common.size):
        in_w[j] = 0.0
    for j in range(len(room.w) - common.size):
        in_w[common.size + j] = lanes(room.in_gamma)[rank + j]
    for j in range(rank):
        _add_multiple(common.to_gamma[j], common.active, lanes(room.in_gamma)[j], room.in_w)
    for j in range(len(common.fixed)):
        z, inverse_df = (
            common.standard_at_origin[j] + _dot(common.to_standard[j], common.fixed, room.w),
            common.inverse_df[j],
        )
        if inverse_df == 0:
            total, in_z = total - 0.5 * z * z, -z
        else:
            total -= 0.5 * (1 + 1 / inverse_df) * math.log1p(inverse_df * z * z)
            in_z = -(1 + inverse_df) * z / (1 + inverse_df * z * z)
        _add_multiple(common.to_standard[j], common.fixed, in_z, room.in_w)

    # The learnt priors. Their exponent is linear in the weights, so its gradient in those also gives its value.
    for k in range(n_weights):
        lanes(room.gradients.weights)[k] = 0.0
    penalise(guide.pencil.penalties, room.workings.weights, room.w, room.in_w, room.gradients.weights)
    of_y = len(room.outputs) - n_weights - 2
    if with_value:
        for k in range(n_weights):
            total += lanes(room.workings.weights)[k] * lanes(room.gradients.weights)[k]
        log_determinant(guide.pencil.pattern, room.workings.L, room.log_determinant)
        lanes(value)[0] = total + lanes(room.outputs)[of_y] - lanes(room.log_determinant)[0]

    # Back to u and y.
    chain_rule(guide, room.workings, room.in_w, gradient[n_theta:], room.gradients)
    lanes(room.in_outputs)[of_y] = 1.0
    rewind(density.tape, room.replay, room.in_outputs)
    for j in range(n_theta):
        lanes(gradient)[j] = lanes(room.replay.gradients)[j]


@pasted
def evaluate(
    density: Density,
    rows: KernelRows,
    kernel: Any,
    room: Room,
    point: Array,
    with_value: bool,
    value: Array,
    gradient: Array,
) -> None:
    """Both halves, around a family's compiled kernel."""
    to_gamma(density, room, point)
    lanes(value)[0] = 0.0
    for j in range(len(room.in_gamma)):
        lanes(room.in_gamma)[j] = 0.0
    sum_rows(rows, kernel, room.gamma, GRADIENT + VALUE if with_value else GRADIENT, room.tile, value, room.in_gamma)
    from_scores(density, room, with_value, value, gradient)
