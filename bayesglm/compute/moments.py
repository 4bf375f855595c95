"""A mean and a sum of squares that can be added over blocks without losing digits."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array

ROUNDING = 1e-14  # of the mean. A smaller sd is only a few dozen units in the last place.


@dataclass(frozen=True)
class Moments:
    count: float = 0.0
    mean: float = 0.0
    squares: float = 0.0  # about the mean

    @classmethod
    def of(cls, x: Array, weights: Array) -> "Moments":
        if not (count := weights.sum()):
            return cls()
        mean = x[0] + weights @ (x - x[0]) / count
        return cls(count, mean, weights @ (x - mean) ** 2)

    def __add__(self, other: "Moments") -> "Moments":
        if not self.count:
            return other
        share, gap = other.count / (self.count + other.count), other.mean - self.mean
        squares = self.squares + other.squares + self.count * share * gap**2
        return Moments(self.count + other.count, self.mean + share * gap, squares)

    @property
    def sd(self) -> float:
        """Zero if it is no more than rounding."""
        sd = float(np.sqrt(self.squares / max(self.count - 1, 1)))
        return sd if sd > ROUNDING * abs(self.mean) else 0.0
