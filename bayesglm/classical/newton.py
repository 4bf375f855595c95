"""Newton's method with step halving. With the expected information as its curvature, it is IRLS."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..linalg.factor import DenseFactor, Factor
from ..linalg.qr import triangle

# The Newton decrement is the squared length of the next step, in standard errors.
PRECISE = 1e-14  # as near as rounding allows
ROUGH = 1e-4  # near enough to centre a sampler
NEAR_THE_TOP = 1e-3  # from here a gain may be lost in the objective's rounding
STALLED = 1e-6  # a search that rounding stops within this still counts as converged

QUADRATIC, REMEMBERED = 25.0, 5  # Within this decrement, so many past steps still tell of the present curvature.
MOST_STEPS, MOST_HALVINGS = 500, 60
PATIENCE = 10  # steps, over which a climb is judged to be lost in the noise of its derivatives
LONGEST_LOG_STEP = 2.0  # in the log of a variance parameter, whose density is far from quadratic
SHORT_LOG_STEP = 0.5  # Over a longer one the curvature changes too much for its average to be of use.
LEAST_CURVATURE = 1e-12  # stands in for none at all, where the gradient too has vanished


@dataclass(frozen=True)
class Quadratic[F: Factor]:
    """An objective near a point. `factor` is the Cholesky factor of its curvature."""

    value: float
    gradient: Array
    factor: F

    @cached_property
    def step(self) -> Array:
        return self.factor.inverse_times(self.gradient[None])[0]

    @property
    def decrement(self) -> float:
        return float(self.gradient @ self.step)

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.value + self.gradient.sum() + self.factor.log_determinant[0]))


@dataclass(frozen=True)
class Optimum[F: Factor]:
    point: Array
    local: Quadratic[F]
    converged: bool


def maximise[F: Factor](
    expand: Callable[[Array], Quadratic[F]],
    start: Array,
    tolerance: float = PRECISE,
    remembering: bool = False,
    noisy: bool = False,
) -> Optimum[F]:
    """Take Newton steps, each halved until the objective improves, until the decrement is under the tolerance.

    Where the curvature is only an expected one, `remembering` the last few steps saves most of the others.
    Derivatives that are `noisy`, as differences of differences are, may never reach the tolerance on a plateau.
    """
    point, here = start, expand(start)
    history: list[tuple[Array, Array]] = []
    if not here.finite:
        return Optimum(point, here, False)
    values, decrements = [], []
    for _ in range(MOST_STEPS):
        if here.decrement < tolerance:
            return Optimum(point, here, True)
        values.append(here.value)
        decrements.append(here.decrement)
        if noisy and _is_lost_in_noise(values, decrements):
            return Optimum(point, here, here.decrement < STALLED)
        step = _corrected_step(here, history) if history else here.step
        for _ in range(MOST_HALVINGS):
            there = expand(point + step)
            if _improves(here, there, step):
                break
            step = step / 2
        else:
            return Optimum(point, here, here.decrement < STALLED)
        if np.array_equal(point + step, point):
            return Optimum(point, here, here.decrement < STALLED)
        fall = here.gradient - there.gradient
        if remembering:
            history = [*history, (step, fall)][-REMEMBERED:] if step @ fall > 0 and here.decrement < QUADRATIC else []
        point, here = point + step, there
    return Optimum(point, here, False)


def _is_lost_in_noise(values: list[float], decrements: list[float]) -> bool:
    """Whether the last steps have gained next to nothing, with a decrement that jumps about or sticks."""
    if len(values) <= PATIENCE or values[-1] - values[-PATIENCE - 1] > NEAR_THE_TOP:
        return False
    latest = np.array(decrements[-PATIENCE:])
    jumps, is_stuck = np.sum(latest[1:] > 2 * latest[:-1]) > 1, max(values[-PATIENCE:]) <= max(values[:-PATIENCE])
    return bool((jumps or is_stuck) and latest.min() > min(decrements[:-PATIENCE]) / 2)


def _corrected_step[F: Factor](here: Quadratic[F], history: list[tuple[Array, Array]]) -> Array:
    """The step of limited-memory BFGS (Nocedal 1980), from the present curvature and some steps' falls in gradient."""
    gradient, shares = here.gradient, []
    for step, fall in history[::-1]:
        shares.append(step @ gradient / (step @ fall))
        gradient = gradient - shares[-1] * fall
    result = here.factor.inverse_times(gradient[None])[0]
    for (step, fall), share in zip(history, shares[::-1], strict=True):
        result = result + (share - fall @ result / (step @ fall)) * step
    return result


def _improves[F: Factor](here: Quadratic[F], there: Quadratic[F], step: Array) -> bool:
    if not there.finite:
        return False
    if here.decrement < NEAR_THE_TOP:  # the slope still shows an overshoot where the value cannot
        return bool(abs(there.gradient @ step) <= here.gradient @ step)
    return there.value > here.value


def cautious_factor(curvature: Array, gradient: Array) -> DenseFactor:
    """The factor of a curvature in log parameters, raised where it is small or negative so that no step is long."""
    if not np.isfinite(curvature).all():
        curvature = np.zeros(curvature.shape)
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    least = np.maximum(np.abs(gradient @ vectors) / LONGEST_LOG_STEP, LEAST_CURVATURE)
    return DenseFactor(triangle(np.sqrt(np.maximum(values, least))[:, None] * vectors.T))


def with_secant(curvature: Array, step: Array, fall: Array, longest: float = SHORT_LOG_STEP) -> Array:
    """Correct a curvature along a short step, by the fall in the gradient over it: the update of BFGS."""
    expected = curvature @ step
    if np.abs(step).max() > longest or not min(step @ expected, step @ fall) > 0:
        return curvature
    return curvature + np.outer(fall, fall) / (step @ fall) - np.outer(expected, expected) / (step @ expected)
