"""Iteratively reweighted least squares: Newton's method with the expected information."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, cho_solve

from ..compute.arrays import Array
from ..linalg.qr import triangle
from .likelihood import Expansion

DECREMENT = 1e-14  # stop when the next step is the root of this, in standard errors
MOST_STEPS = 500


@dataclass(frozen=True)
class Quadratic:
    """An objective near a point. Its curvature is rootᵀ root, with `root` upper triangular."""

    value: float
    gradient: Array
    root: Array

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.value) and np.isfinite(self.gradient).all() and np.isfinite(self.root).all())

    def step(self) -> Array:
        return cho_solve((self.root, False), self.gradient, check_finite=False) if len(self.root) else self.gradient


@dataclass(frozen=True)
class Optimum:
    point: Array
    local: Quadratic
    converged: bool


def maximise(expand: Callable[[Array], Quadratic], start: Array, tolerance: float = DECREMENT) -> Optimum:
    """Take Newton steps, each halved until the objective improves, until the Newton decrement is small."""
    point, here = start, expand(start)
    for _ in range(MOST_STEPS if here.finite else 0):
        step = here.step()
        decrement = float(here.gradient @ step)
        if decrement < tolerance:
            return Optimum(point, here, True)
        for _ in range(60):
            there = expand(point + step)
            # Near the top a gain is lost in the objective's rounding, but the slope still shows an overshoot.
            slope_fell = abs(there.gradient @ step) <= here.gradient @ step
            if there.finite and (slope_fell if decrement < 1e-3 else there.value > here.value):
                break
            step = step / 2
        else:
            return Optimum(point, here, decrement < 1e-6)
        if np.array_equal(point + step, point):
            return Optimum(point, here, decrement < 1e-6)
        point, here = point + step, there
    return Optimum(point, here, False)


def root_of(information: Array) -> Array:
    """An upper triangular root. Directions that rounding leaves with no curvature are given a trace."""
    if not np.isfinite(information).all():
        return np.full_like(information, np.nan)
    floor = 1e-15 * np.max(np.diag(information), initial=1e-290)
    try:
        return np.linalg.cholesky(information + floor * np.eye(len(information)), upper=True)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(information)
        return triangle(np.sqrt(np.maximum(values, floor))[:, None] * vectors.T)


def with_aux(local: Quadratic, score: float, information: float) -> Quadratic:
    """Append log aux. Where its curvature is small or negative, a step is held to a factor of e²."""
    curvature = max(information, abs(score) / 2, 1e-12)
    return Quadratic(local.value, np.append(local.gradient, score), block_diag(local.root, np.sqrt(curvature)))


def quadratic(expansion: Expansion) -> Quadratic:
    return Quadratic(expansion.value, expansion.score, root_of(expansion.information))
