"""The transitions of `hmc.py` for a pack of chains, compiled, on a density that is compiled too."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..classical.row_sums import KernelRows
from ..compute.arrays import Array
from ..compute.compiling import compiled, inner, pasted
from ..compute.lanes import LANES, lanes
from .coordinates.density_kernels import Density, Room, evaluate
from .coordinates.shear import Sheared

FAILURE = 10.0  # an energy error after which a trajectory is all but sure to be rejected
REFINEMENT = 5  # times as many steps, in the second try
DIVERGENCE = 1000.0  # An energy error this large means that the integrator has become unstable. Stan uses the same.
FIRST_TRY, SECOND_TRY, WAY_BACK = range(3)  # the trajectories of a transition


class Shear(NamedTuple):
    """The arrays of a `Sheared` whitening."""

    centre: Array
    scale: Array
    origin: Array
    shift: Array
    slopes: Array  # (the rest, y)
    spreads: Array
    growth: Array  # (terms, y)
    term_of: Array
    sizes: Array  # of the terms

    @classmethod
    def of(cls, own: Sheared) -> "Shear":
        parts = own.centre, own.scale, own.origin, own.shift, own.slopes.T, own.spreads, own.growth.T, own.term_of
        return cls._make(np.ascontiguousarray(part) for part in (*parts, own.sizes.astype(float)))


class Target(NamedTuple):
    whitening: Shear
    density: Density
    rows: KernelRows
    room: Room
    point: Array
    in_point: Array
    factors: Array  # on each term's spreads
    in_log_factors: Array
    bounded: bool


class Phase(NamedTuple):
    """A pack of chains. The first axis of `vectors` has z, the momentum, the gradient in z, and y followed by w.

    w are the coefficients (`linalg/common_basis.py`). A trajectory finds them anyway, so a draw need not do so again.
    """

    vectors: Array
    log_density: Array

    @classmethod
    def empty(cls, dim: int) -> "Phase":
        return cls(np.empty((4, dim, LANES)), np.empty((1, LANES)))


class Chance(NamedTuple):
    """The random numbers of some transitions, which are on the first axis. The lanes are on the last."""

    momenta: Array
    angles: Array  # of the whole trajectory
    uniforms: Array  # one for each try


class History(NamedTuple):
    """What those transitions leave, shaped (lanes, transitions, ...)."""

    positions: Array  # z if there is room for gradients, as in the warm-up, and otherwise y and w
    gradients: Array
    log_densities: Array
    acceptances: Array
    divergences: Array
    energies: Array


@pasted
def _to_point(target: Target, position: Array) -> Any:
    """Fill in the point that has this z, and return the log Jacobian."""
    whitening, point, z, factors = target.whitening, lanes(target.point), lanes(position), lanes(target.factors)
    n_leading, log_jacobian = len(whitening.centre), 0.0
    for i in range(n_leading):
        total = whitening.centre[i]
        for j in range(n_leading):
            total += whitening.scale[i, j] * z[j]
        point[i] = total
    for term in range(len(whitening.sizes)):
        total = 0.0
        for j in range(len(whitening.origin)):
            total += whitening.growth[term, j] * (point[j] - whitening.origin[j])
        factors[term] = math.exp(total)
        log_jacobian += whitening.sizes[term] * total
    for i in range(len(whitening.shift)):
        total = whitening.shift[i] + whitening.spreads[i] * factors[whitening.term_of[i]] * z[n_leading + i]
        for j in range(len(whitening.origin)):
            total += whitening.slopes[i, j] * point[j]
        point[n_leading + i] = total
    return log_jacobian


@pasted
def _chain_rule(target: Target, position: Array, gradient: Array) -> None:
    whitening, in_point, z, in_z = target.whitening, lanes(target.in_point), lanes(position), lanes(gradient)
    n_leading, factors, in_log_factors = len(whitening.centre), lanes(target.factors), lanes(target.in_log_factors)
    for term in range(len(whitening.sizes)):
        in_log_factors[term] = whitening.sizes[term]
    for i in range(len(whitening.shift)):
        own, term = in_point[n_leading + i], whitening.term_of[i]
        in_z[n_leading + i] = whitening.spreads[i] * factors[term] * own
        in_log_factors[term] += in_z[n_leading + i] * z[n_leading + i]
        for j in range(len(whitening.origin)):
            in_point[j] += whitening.slopes[i, j] * own
    for j in range(len(whitening.origin)):
        for term in range(len(whitening.sizes)):
            in_point[j] += whitening.growth[term, j] * in_log_factors[term]
    for j in range(n_leading):
        total = 0.0
        for i in range(n_leading):
            total += whitening.scale[i, j] * in_point[i]
        in_z[j] = total


@inner
def _energy(phase: Phase) -> Any:
    momentum, total = lanes(phase.vectors[1]), 0.0
    for i in range(phase.vectors.shape[1]):
        total += momentum[i] * momentum[i]
    return 0.5 * total - lanes(phase.log_density)[0]


@pasted
def _trajectory(target: Target, kernel: Any, start: Phase, end: Phase, angles: Array, steps: int, room: Array) -> None:
    """It ends with the momentum reversed. `room` is left with the energy at the start, and then the energy error."""
    dim, z, momentum, in_z = end.vectors.shape[1], lanes(end.vectors[0]), lanes(end.vectors[1]), lanes(end.vectors[2])
    for lane in range(LANES):
        room[0, lane], room[1, lane] = math.cos(angles[lane] / steps), math.sin(angles[lane] / steps)
        room[2, lane] = angles[lane] / steps
    cos, sin, angle = lanes(room)[0], lanes(room)[1], lanes(room)[2]

    for step in range(steps):
        source, kick = (end.vectors, angle) if step else (start.vectors, 0.5 * angle)  # Two half kicks make one.
        for i in range(dim):
            position = lanes(source[0])[i]
            kicked = lanes(source[1])[i] + kick * (lanes(source[2])[i] + position)
            z[i], momentum[i] = cos * position + sin * kicked, cos * kicked - sin * position
        log_jacobian, is_last = _to_point(target, end.vectors[0]), step == steps - 1
        evaluate(
            target.density, target.rows, kernel, target.room, target.point, is_last, end.log_density, target.in_point
        )
        lanes(end.log_density)[0] += log_jacobian
        _chain_rule(target, end.vectors[0], end.vectors[2])
    for i in range(dim):
        momentum[i] = -momentum[i] - 0.5 * angle * (in_z[i] + z[i])
    n_theta = dim - len(target.room.w)
    for i in range(dim):
        lanes(end.vectors[3])[i] = lanes(target.point)[i] if i < n_theta else lanes(target.room.w)[i - n_theta]

    lanes(room)[0] = _energy(start)
    lanes(room)[1] = _energy(end) - lanes(room)[0]
    for lane in range(LANES):
        if not abs(room[1, lane]) < math.inf:
            room[1, lane] = math.inf


@inner
def _met_a_wall(bounded: bool, error: float) -> bool:
    return bounded and error == math.inf


@inner
def _failed(bounded: bool, error: float) -> bool:
    return error > FAILURE and not _met_a_wall(bounded, error)


@inner
def _move(source: Phase, current: Phase, lane: int) -> None:
    current.log_density[0, lane] = source.log_density[0, lane]
    for part in (0, 2, 3):
        for i in range(current.vectors.shape[1]):
            current.vectors[part, i, lane] = source.vectors[part, i, lane]


@inner
def _judge_first_try(bounded: bool, phases: Any, chance: Chance, history: History, t: int, first: Array) -> bool:
    """Move the chains that accept. Return whether any of the others failed outright."""
    any_failed = False
    for lane in range(LANES):
        energy, error = first[0, lane], first[1, lane]
        acceptance = math.exp(-max(error, 0.0))
        history.acceptances[lane, t] = 1.0 if _met_a_wall(bounded, error) else acceptance
        history.energies[lane, t], history.divergences[lane, t] = energy, False
        if chance.uniforms[t, 0, lane] < acceptance:
            _move(phases[1], phases[0], lane)
            history.energies[lane, t], first[1, lane] = energy + error, 0.0
        any_failed |= _failed(bounded, first[1, lane])
    return any_failed


@inner
def _judge_second_try(bounded: bool, phases: Any, chance: Chance, history: History, t: int, room: Array) -> None:
    for lane in range(LANES):
        first, second, back = room[0, 1, lane], room[1, 1, lane], room[2, 1, lane]
        if _failed(bounded, first):
            history.divergences[lane, t] = _failed(bounded, second) and second >= DIVERGENCE
            odds = math.exp(-second) * math.expm1(-back) / math.expm1(-first)
            if _failed(bounded, back) and chance.uniforms[t, 1, lane] < odds:
                _move(phases[1], phases[0], lane)
                history.energies[lane, t] += second


@compiled
def transitions(
    target: Target, kernel: Any, phases: tuple[Phase, ...], steps: int, chance: Chance, history: History, room: Array
) -> None:
    """The first of the `phases` is the chains' state. The other two, and `room`, are for working in."""
    current, bounded, recorded = phases[0], target.bounded, 0 if history.gradients.shape[2] else 3
    for t in range(len(chance.angles)):
        for i in range(current.vectors.shape[1]):
            lanes(current.vectors[1])[i] = lanes(chance.momenta[t])[i]

        for attempt in (FIRST_TRY, SECOND_TRY, WAY_BACK):
            start, own_steps = int(attempt == WAY_BACK), REFINEMENT * steps if attempt == SECOND_TRY else steps
            _trajectory(target, kernel, phases[start], phases[start + 1], chance.angles[t], own_steps, room[attempt])
            if attempt == FIRST_TRY and not _judge_first_try(bounded, phases, chance, history, t, room[FIRST_TRY]):
                break
            if attempt == WAY_BACK:
                _judge_second_try(bounded, phases, chance, history, t, room)

        for lane in range(LANES):
            history.log_densities[lane, t] = current.log_density[0, lane]
            for i in range(history.positions.shape[2]):
                history.positions[lane, t, i] = current.vectors[recorded, i, lane]
            for i in range(history.gradients.shape[2]):
                history.gradients[lane, t, i] = current.vectors[2, i, lane]
