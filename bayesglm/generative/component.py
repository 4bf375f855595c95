"""What each part of a generative model provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..compute.arrays import Array

type Values = dict[str, Array]  # by variable; draws are on the first axis

LEAST_WITHIN = 1e-6  # of a feature's total variance; it stands in where the feature is constant within each class


@dataclass(frozen=True)
class Labelled:
    """Rows of some features, with their classes' codes and their frequency weights."""

    x: Array
    y: Array
    weights: Array
    classes: int

    @cached_property
    def members(self) -> Array:
        """Each row's weight in each class, shaped (classes, rows)."""
        return (np.arange(self.classes)[:, None] == self.y) * self.weights

    @cached_property
    def counts(self) -> Array:
        """Shaped (classes, 1)."""
        return self.members.sum(axis=1, keepdims=True)

    @cached_property
    def means(self) -> Array:
        return self.x[0] + self.members @ (self.x - self.x[0]) / self.counts

    @cached_property
    def residuals(self) -> Array:
        return self.x - self.means[self.y]

    @cached_property
    def mean(self) -> Array:
        return self.counts[:, 0] @ self.means / self.counts.sum()

    @cached_property
    def total_variance(self) -> Array:
        return self.weights @ (self.x - self.mean) ** 2 / (self.counts.sum() - 1)

    @cached_property
    def within_variance(self) -> Array:
        """Pooled over the classes, and kept above zero. With one row to a class it is the total variance."""
        df, total = self.counts.sum() - self.classes, self.total_variance
        return np.maximum(self.weights @ self.residuals**2 / df, LEAST_WITHIN * total) if df else total

    def by_class(self) -> list[tuple[Array, Array]]:
        """Each class's features and weights."""
        return [(self.x[self.y == k], self.weights[self.y == k]) for k in range(self.classes)]


@dataclass(frozen=True)
class Component(ABC):
    """The distribution of some features given the class, with a conjugate belief about its parameters.

    Prior and posterior are two instances of one class. Features `x` are shaped (rows, features).
    """

    names: list[str]  # of its features

    @property
    @abstractmethod
    def dims(self) -> dict[str, tuple[str, ...]]:
        """Of each variable, after chain and draw."""

    @property
    @abstractmethod
    def coords(self) -> dict[str, list[Any]]:
        """The labels of its dims, other than `category`."""

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """As a prior, for the printed model."""

    @abstractmethod
    def updated(self, data: Labelled) -> Self: ...

    @abstractmethod
    def log_predictive(self, x: Array, without: Array | None = None) -> Array:
        """With the parameters integrated out, shaped (rows, classes).

        `without` says that these are training rows, and gives their classes: each is then predicted from the others.
        """

    @abstractmethod
    def sample(self, y: Array, rng: np.random.Generator) -> Array:
        """Features from the predictive distribution of each class in `y`."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Values: ...

    @abstractmethod
    def log_likelihood(self, draws: Values) -> Callable[[Array], Array]:
        """A function from features to their log densities, shaped (draws, rows, classes)."""

    @abstractmethod
    def pymc(self, data: Labelled, observe: Callable[..., None]) -> None:
        """Add it to the PyMC model as a prior. `observe(name, distribution, values, weights, **parameters)`."""

    # For the check. These go through SciPy, and share nothing with the methods above.

    @abstractmethod
    def log_density(self, draws: Values) -> Array:
        """Of the PyMC model's free variables."""

    @abstractmethod
    def uniforms(self, draws: Values) -> list[Array]:
        """Functions of the draws that are uniform if the draws are right."""

    @abstractmethod
    def estimates(self, data: Labelled) -> Values:
        """By maximum likelihood, straight from the rows."""

    @abstractmethod
    def implied(self, prior: Self) -> Values:
        """The same estimates, from this posterior with the prior's share taken out."""


def own_class(without: Array | None, classes: int) -> Array:
    """Shaped (rows, classes): 1 where a row is left out of a class."""
    return np.zeros((1, classes)) if without is None else np.eye(classes)[without]
