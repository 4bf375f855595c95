"""What a sampler is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..compute.arrays import Array

type Tick = Callable[[int], object]  # told of each batch of new draws


class Target(Protocol):
    """A log density, up to a constant, of points shaped (count, dim)."""

    dim: int
    cost: float  # roughly, floating-point operations for one point
    bounded: bool  # whether the density is zero in places

    def log_density(self, points: Array) -> Array: ...

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]: ...


class Warp(Protocol):
    """A change of variables, from a sampler's coordinates y to points."""

    @property
    def pivots(self) -> Array:
        """The coordinates that it bends."""

    def forward(self, y: Array) -> Array: ...

    def log_jacobian(self, y: Array) -> Array: ...

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        """The gradient in y of the log density and the log Jacobian."""


@dataclass(frozen=True)
class Draws:
    points: Array  # (chains, draws, dim)
    stats: dict[str, Array]  # each (chains, draws)

    def then(self, more: "Draws") -> "Draws":
        stats = {name: np.hstack([values, more.stats[name]]) for name, values in self.stats.items()}
        return Draws(np.hstack([self.points, more.points]), stats)

    @property
    def divergences(self) -> int:
        return int(np.sum(self.stats.get("diverging", 0)))


class Sampler(Protocol):
    name: str
    chains: int

    def draw(self, count: int, tick: Tick) -> Draws:
        """Continue every chain by `count` draws."""

    def doubt(self) -> str | None:
        """A reason to distrust the draws so far that R-hat and ESS would not show."""


@dataclass(frozen=True)
class Whitening:
    """Whitened coordinates z: a point is centre + scale @ z."""

    centre: Array
    scale: Array

    def points(self, z: Array) -> Array:
        return self.centre + z @ self.scale.T

    def whiten(self, points: Array) -> Array:
        flat = (points - self.centre).reshape(-1, len(self.centre))
        return np.linalg.solve(self.scale, flat.T).T.reshape(points.shape)

    def whiten_gradient(self, gradient: Array) -> Array:
        """A gradient in z, from one in the points."""
        return gradient @ self.scale

    def within(self, centre: Array, scale: Array) -> "Whitening":
        """The whitening that has this centre and scale in the present one's coordinates."""
        return type(self)(self.points(centre), self.scale @ scale)


class LeadingWhitening(Whitening):
    """A whitening for the first few of very many coordinates, where the others are white already."""

    def _leading(self, function: Callable[[Array], Array], values: Array) -> Array:
        count = len(self.centre)
        return np.concatenate([function(values[..., :count]), values[..., count:]], axis=-1)

    def points(self, z: Array) -> Array:
        return self._leading(super().points, z)

    def whiten(self, points: Array) -> Array:
        return self._leading(super().whiten, points)

    def whiten_gradient(self, gradient: Array) -> Array:
        return self._leading(super().whiten_gradient, gradient)


def matrix_power(symmetric: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.maximum(values, 1e-12 * values[-1]) ** power) @ vectors.T


def refined(target: Target, whitening: Whitening, rng: np.random.Generator) -> Whitening:
    """Move a whitening from the mode and its curvature towards the mean and the average curvature.

    This is one Newton step on the density smoothed by the whitening's normal distribution. The averages come from
    pairs of opposite points along random orthogonal axes, which makes them exact for a cubic log density.
    """
    d = target.dim
    count = max(d, 16)
    z = np.sqrt(count) * np.linalg.qr(rng.standard_normal((count, d)))[0]
    z = np.vstack([z, -z])
    value, gradient = target.value_and_gradient(whitening.points(z))
    if not (np.isfinite(value).all() and np.isfinite(gradient).all()):
        return whitening
    gradient = gradient @ whitening.scale
    values, vectors = np.linalg.eigh(-(z.T @ gradient + gradient.T @ z) / (2 * len(z)))
    if not 0.05 < values[0] <= values[-1] < 20:  # too far from normal for the step to be trusted
        return whitening
    scale = vectors / np.sqrt(values)
    return whitening.within(scale @ (gradient.mean(axis=0) @ scale), scale)


def starts_in(target: Target, whitenings: list[Whitening], chains: int, rng: np.random.Generator) -> Array:
    """A start for each chain, shared among the whitenings, and drawn in towards the centre where it is poor."""
    centres = np.array([whitenings[chain % len(whitenings)].points(np.zeros(target.dim)) for chain in range(chains)])
    points = np.array([whitenings[c % len(whitenings)].points(rng.standard_normal(target.dim)) for c in range(chains)])
    floor = target.log_density(centres) - 2 * target.dim - 10
    for _ in range(60):
        if not (poor := ~(target.log_density(points) > floor)).any():
            break
        points[poor] = (points[poor] + centres[poor]) / 2
    return points
