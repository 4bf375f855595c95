"""A posterior whose mass runs along a curve, away from its mode.

A truncated normal that looks exponential is the plainest case: the likelihood hardly falls as sigma grows, so long as
the mean falls like −sigma². No normal approximation reaches along such a curve, and a sampler that is tuned near the
mode seldom does. So one coordinate, the pivot, is stepped outwards, and at each step Laplace's approximation gives the
others' centre and spread, and the pivot's own density (Tierney and Kadane 1986).

The curvature is the observed one, from differences of gradients, since truncation makes IRLS's far too great.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..classical.newton import Optimum, Quadratic, cautious_factor, maximise
from ..compute.arrays import Array
from ..linalg.factor import DenseFactor, Factor
from .density import Posterior

MOST_DIM = 100  # Each of Newton's steps takes a gradient for every coordinate.
DIFFERENCE, TOLERANCE = 1e-3, 1e-3  # in sds, and for the Newton decrement

PROBE = 3.0  # the sds that the test for a bend goes along each pivot's straight line
LEAST_GAIN = 1.0  # in log density, that leaving the line must promise

FIRST_STEP, GROWTH = 0.5, 1.5  # in the pivot's sds, and its factor after an easy step
MOST_MISS, MOST_CHANGE = 3.0, 2.0  # of a step: the sds by which its guess is off, and the change in log density
EASY = 0.4  # as a share of those limits
MOST_TRIES = 80  # on each side
FAINT = 12.0  # below the greatest log mass, where the curve ends


class Section(NamedTuple):
    """The posterior across the curve, at one value of the pivot."""

    centre: Array
    spread: Array  # Times its transpose, the covariance. It has a column for each coordinate but the pivot.
    log_density: float  # of the pivot


@dataclass(frozen=True)
class Bend:
    pivot: int
    sections: tuple[Section, ...]  # in the order of the pivot's values

    @cached_property
    def values(self) -> Array:
        return np.array([section.centre[self.pivot] for section in self.sections])

    @cached_property
    def masses(self) -> Array:
        """The shares of the posterior before the first section, between each two, and after the last."""
        heights = np.array([section.log_density for section in self.sections])
        # Between two sections the density is taken as exponential. Beyond each end lies as much again as in the last.
        falls = np.maximum(np.abs(np.diff(heights)), 1e-9)
        between = np.maximum(heights[1:], heights[:-1]) + np.log(np.diff(self.values) * -np.expm1(-falls) / falls)
        return softmax(np.pad(between, 1, "edge"))

    def passes_through(self, point: Array) -> bool:
        value, centres = point[self.pivot], np.array([section.centre for section in self.sections])
        if not self.values[0] < value < self.values[-1]:
            return False
        on_curve = np.array([np.interp(value, self.values, column) for column in centres.T])
        nearest = self.sections[np.argmin(np.abs(self.values - value))]
        distance = np.linalg.norm(np.linalg.lstsq(nearest.spread, point - on_curve)[0])
        return bool(distance < MOST_MISS + np.sqrt(len(point)))


def bend_through(density: Posterior, centre: Array, spread: Array) -> Bend | None:
    """That of a posterior without effects, from a rough normal approximation; None if it runs straight."""
    if not 1 < density.dim <= MOST_DIM or not (top := _climbed(density, centre, spread)):
        return None
    if (pivot := _pivot(density, top)) is None:
        return None
    line = top.spread @ top.spread[pivot] / np.linalg.norm(top.spread[pivot])
    across = np.linalg.svd(top.spread[[pivot]])[2][1:]
    spread = top.spread @ across.T
    spread[pivot] = 0
    if not (first := _climbed(density, top.centre, spread)):
        return None
    below, above = (list(_traced(density, pivot, first, side * line)) for side in (-1, 1))
    sections = (*reversed(below), first, *above)
    ends_are_faint = all(_is_faint(pivot, [first, *side]) for side in (below, above))
    return Bend(pivot, sections) if ends_are_faint else None


def precise_mode(density: Posterior, theta: Array, b: Array) -> Optimum[Factor]:
    """The maximum over b with θ held. IRLS crawls along a bend, so if it falls short, Newton's method takes over."""
    found = density.conditional_mode(theta, b)
    if found.converged or density.layout.learnt or density.bounded or density.dim > MOST_DIM:
        return found
    spread = np.pad(found.local.factor.common_spread, [(0, len(theta)), (0, 0)])
    top = _climbed(density, np.append(found.point, theta), spread)
    return density.conditional_mode(theta, top.centre[: density.size]) if top else found


def _climbed(density: Posterior, start: Array, spread: Array) -> Section | None:
    """Climb in the directions that are the columns of `spread`."""
    nudges = DIFFERENCE * np.vstack([np.zeros(spread.shape[1]), np.eye(spread.shape[1])])

    def expand(u: Array) -> Quadratic[DenseFactor]:
        values, gradients = density.value_and_gradient(start + (u + nudges) @ spread.T)
        gradients = gradients @ spread
        curvature = (gradients[0] - gradients[1:]) / DIFFERENCE
        return Quadratic(values[0], gradients[0], cautious_factor(curvature, gradients[0]))

    found = maximise(expand, np.zeros(spread.shape[1]), TOLERANCE)
    if not found.converged:
        return None
    own_spread = spread @ found.local.factor.common_spread
    log_volume = np.log(np.linalg.svd(own_spread, compute_uv=False)).sum()
    return Section(start + spread @ (found.point + found.local.step), own_spread, found.local.value + log_volume)


def _pivot(density: Posterior, top: Section) -> int | None:
    """Go along each coordinate's straight line, and see what one of Newton's steps across it promises.

    The pivot is the coordinate that those steps move most. The mean's coefficients are not eligible, since it is they
    that are near normal given the rest.
    """
    lines = top.spread / np.linalg.norm(top.spread, axis=1, keepdims=True)
    ends = top.centre + PROBE * np.vstack([lines, -lines]) @ top.spread.T
    gradients = np.nan_to_num(density.value_and_gradient(ends)[1] @ top.spread).reshape(2, *lines.shape)
    steps = gradients - np.vecdot(gradients, lines)[..., None] * lines
    gains = np.vecdot(steps, steps).min(axis=0) / 2  # A curve leaves its tangent on both sides, and a wall on one.
    if not gains.max() > LEAST_GAIN:
        return None
    moves = np.abs(steps.sum(axis=0) @ lines.T).sum(axis=0)
    of_the_mean = density.to_gamma[: density.likelihood.basis.parts[0].rank].any(axis=0)
    moves[np.flatnonzero(of_the_mean)] = -1
    return int(np.argmax(moves))


def _traced(density: Posterior, pivot: int, first: Section, line: Array) -> Iterator[Section]:
    """The sections on one side of the first. `line` moves the pivot by one sd, and the others with it."""
    found, step = [first], FIRST_STEP * line
    for _ in range(MOST_TRIES):
        last = found[-1]
        guess = last.centre + step
        section = _climbed(density, guess, last.spread)
        if section is None:
            step = step / 2
            continue
        miss = np.linalg.norm(np.linalg.lstsq(section.spread, section.centre - guess)[0])
        strain = max(float(miss) / MOST_MISS, abs(section.log_density - last.log_density) / MOST_CHANGE)
        step = section.centre - last.centre
        if strain > 1:
            step = step / 2
            continue
        found.append(section)
        yield section
        if _is_faint(pivot, found):
            return
        if strain < EASY:
            step = GROWTH * step


def _is_faint(pivot: int, sections: list[Section]) -> bool:
    """Whether the last of some sections has next to no mass, even if the density stays level for as far again."""
    if len(sections) < 2:
        return False
    distances = np.abs([section.centre[pivot] - sections[0].centre[pivot] for section in sections[1:]])
    log_masses = np.log(distances) + [section.log_density for section in sections[1:]]
    return bool(log_masses[-1] < log_masses.max() - FAINT)
