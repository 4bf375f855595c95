"""Independent Student t priors on a vector of coefficients. Normal and flat priors are their limits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array


@dataclass(frozen=True)
class StudentPriors:
    """A normal prior has an infinite `df`, and a flat one an infinite `scale` too."""

    df: Array
    loc: Array
    scale: Array

    @classmethod
    def none(cls, size: int) -> "StudentPriors":
        return cls(np.full(size, np.inf), np.zeros(size), np.full(size, np.inf))

    def __getitem__(self, chosen: Array | slice) -> "StudentPriors":
        return StudentPriors(self.df[chosen], self.loc[chosen], self.scale[chosen])

    @cached_property
    def heavy(self) -> Array:
        """Which priors have polynomial tails."""
        return np.isfinite(self.df)

    @property
    def flat(self) -> Array:
        return np.isinf(self.scale)

    def made_normal(self, chosen: Array, scale: Array | float, loc: Array | None = None) -> "StudentPriors":
        """These priors with the chosen ones replaced by normal ones, by default about the same locations."""
        locs = self.loc if loc is None else np.where(chosen, loc, self.loc)
        return StudentPriors(np.where(chosen, np.inf, self.df), locs, np.where(chosen, scale, self.scale))

    def log_terms(self, x: Array) -> Array:
        """Each coefficient's log density, less its value at the peak."""
        terms, heavy = ((x - self.loc) / self.scale) ** 2, self.heavy
        if heavy.any():
            terms[..., heavy] = (self.df[heavy] + 1) * np.log1p(terms[..., heavy] / self.df[heavy])
        return -0.5 * terms

    def log_density(self, x: Array) -> Array:
        """Up to a constant."""
        return self.log_terms(x).sum(axis=-1)

    def precision(self, x: Array) -> Array:
        """The precision of the normal prior that has the same gradient at x: the ridge penalty in IRLS."""
        return (1 + 1 / self.df) / (self.scale**2 + (x - self.loc) ** 2 / self.df)

    def random_precision(self, rng: np.random.Generator, x: Array) -> Array:
        """A Student prior is a normal one whose precision is a gamma variable. Draw those precisions, given x."""
        precision = self.precision(x)
        if self.heavy.any():
            shape = (self.df[self.heavy] + 1) / 2
            precision[..., self.heavy] *= rng.gamma(shape, 1 / shape, x[..., self.heavy].shape)
        return precision

    def precision_slope(self, x: Array) -> Array:
        return -2 * (x - self.loc) * self.precision(x) ** 2 / (self.df + 1)

    def gradient(self, x: Array) -> Array:
        return (self.loc - x) * self.precision(x)

    def curvature(self, x: Array) -> Array:
        """Minus the second derivative, which is negative in a heavy tail."""
        return self.precision(x) + (x - self.loc) * self.precision_slope(x)

    def random(self, rng: np.random.Generator, count: int) -> Array:
        x = rng.standard_normal((count, len(self.df)))
        x[:, self.heavy] = rng.standard_t(self.df[self.heavy], (count, self.heavy.sum()))
        return self.loc + self.scale * x
