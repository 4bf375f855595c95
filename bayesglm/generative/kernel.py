"""One feature with a kernel density within each class. It has no parameters, and so no posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..compute.arrays import Array
from .component import Component, Labelled, Values, own_class

MOST_CENTRES = 2000  # with more distinct values, they are rounded to a tenth of the least bandwidth
WIDE_DF = 3


@dataclass(frozen=True)
class Kernel(Component):
    """A normal kernel on each row, and one more row's worth of a wide t that keeps every density above zero."""

    centres: Array  # in rising order
    masses: Array  # (classes, centres)
    bandwidths: Array  # by class
    wide: Array  # the t's location and scale

    @classmethod
    def weak(cls, names: list[str], data: Labelled) -> Self:
        pooled = np.sqrt(data.within_variance[0])
        bandwidths = np.array([_silverman(x[:, 0], weights, pooled) for x, weights in data.by_class()])
        centres, step = np.unique(data.x), bandwidths.min() / 10
        if len(centres) > MOST_CENTRES:
            centres = centres[0] + step * np.unique(np.round((centres - centres[0]) / step))
        wide = np.append(data.mean, np.sqrt(data.total_variance))
        return cls(names, centres, np.zeros((data.classes, len(centres))), bandwidths, wide)

    def _nearest(self, x: Array) -> Array:
        return np.searchsorted((self.centres[1:] + self.centres[:-1]) / 2, x[:, 0])

    def describe(self) -> dict[str, str]:
        widths = ", ".join(f"{bandwidth:.3g}" for bandwidth in self.bandwidths[:10])
        return {self.names[0]: f"kernel density, with no posterior draws; bandwidths {widths}"}

    def updated(self, data: Labelled) -> Self:
        masses = self.masses.copy()
        np.add.at(masses, (data.y, self._nearest(data.x)), data.weights)
        return replace(self, masses=masses)

    def log_predictive(self, x: Array, without: Array | None = None) -> Array:
        from scipy import stats

        own, sums = own_class(without, len(self.masses)), np.empty((len(x), len(self.masses)))
        for k, (masses, bandwidth) in enumerate(zip(self.masses, self.bandwidths, strict=True)):
            held = np.flatnonzero(masses)
            others = masses[held] - own[:, k, None] * (held == self._nearest(x)[:, None])
            sums[:, k] = np.vecdot(np.exp(-0.5 * ((x - self.centres[held]) / bandwidth) ** 2), others) / bandwidth
        total = np.logaddexp(np.log(sums / np.sqrt(2 * np.pi)), stats.t.logpdf(x, WIDE_DF, *self.wide))
        return total - np.log(self.masses.sum(axis=1) + 1 - own)

    def sample(self, y: Array, rng: np.random.Generator) -> Array:
        location, scale = self.wide
        x = location + scale * rng.standard_t(WIDE_DF, len(y))
        for k, masses in enumerate(self.masses):
            rows = (y == k) & (rng.random(len(y)) > 1 / (masses.sum() + 1))
            x[rows] = rng.normal(rng.choice(self.centres, rows.sum(), p=masses / masses.sum()), self.bandwidths[k])
        return x[:, None]

    def log_likelihood(self, draws: Values) -> Callable[[Array], Array]:
        return lambda x: self.log_predictive(x)[None]

    # With no parameters, there is nothing to draw, to give to PyMC, or to check.

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {}

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {}

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        return {}

    def pymc(self, data: Labelled, observe: Callable[..., None]) -> None:
        pass

    def log_density(self, draws: Values) -> Array:
        return np.zeros(1)

    def uniforms(self, draws: Values) -> list[Array]:
        return []

    def estimates(self, data: Labelled) -> Values:
        return {}

    def implied(self, prior: Self) -> Values:
        return {}


def _silverman(x: Array, weights: Array, pooled: float) -> float:
    """0.9 min(sd, IQR/1.34) n^−0.2. A spread of zero gives way to the next, and last to the pooled sd."""
    sd = np.sqrt(np.cov(x, fweights=weights.astype(int))) if np.ptp(x) else 0
    iqr = np.ptp(np.quantile(x, [0.25, 0.75], weights=weights, method="inverted_cdf"))
    return float(0.9 * (min(sd, iqr / 1.34) or sd or pooled) * weights.sum() ** -0.2)
