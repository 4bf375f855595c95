"""Shares with Dirichlet priors: of a feature's levels within each class, and of the classes themselves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..compute.arrays import Array
from .component import Component, Labelled, Values, own_class


@dataclass(frozen=True)
class _Dirichlet(Component):
    alpha: Array  # the shares along its last axis sum to 1

    @property
    def variable(self) -> str:
        return next(iter(self.dims))

    @property
    def mean(self) -> Array:
        return _normalised(self.alpha)

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        return {self.variable: _normalised(rng.gamma(self.alpha, size=(count, *self.alpha.shape)))}

    def log_density(self, draws: Values) -> Array:
        from scipy import stats

        alphas = np.atleast_2d(self.alpha)
        shares = draws[self.variable].reshape(-1, *alphas.shape)
        return np.sum([stats.dirichlet.logpdf(shares[:, k].T, alpha) for k, alpha in enumerate(alphas)], axis=0)

    def uniforms(self, draws: Values) -> list[Array]:
        from scipy import stats

        return [stats.beta.cdf(draws[self.variable], self.alpha, self.alpha.sum(axis=-1, keepdims=True) - self.alpha)]

    def implied(self, prior: Self) -> Values:
        return {self.variable: _normalised(self.alpha - prior.alpha)}


@dataclass(frozen=True)
class Levels(_Dirichlet):
    """One feature, which holds codes of `levels`. `alpha` is classes by levels."""

    levels: list[Any]

    @property
    def _name(self) -> str:
        return self.names[0].replace("/", "_")  # a DataTree cannot hold a slash in a name

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {f"p_{self._name}": ("category", f"level_{self._name}")}

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {f"level_{self._name}": self.levels}

    def describe(self) -> dict[str, str]:
        return {self.names[0]: f"{len(self.levels):,} levels; {self.variable} ~ Dirichlet(1)"}

    def updated(self, data: Labelled) -> Self:
        alpha = self.alpha.copy()
        np.add.at(alpha, (data.y, _codes(data.x)), data.weights)
        return replace(self, alpha=alpha)

    def log_predictive(self, x: Array, without: Array | None = None) -> Array:
        own = own_class(without, len(self.alpha))
        return np.log((self.alpha.T[_codes(x)] - own) / (self.alpha.sum(axis=1) - own))

    def sample(self, y: Array, rng: np.random.Generator) -> Array:
        codes = np.empty((len(y), 1))
        for k, shares in enumerate(self.mean):
            codes[y == k, 0] = rng.choice(len(shares), np.sum(y == k), p=shares)
        return codes

    def log_likelihood(self, draws: Values) -> Callable[[Array], Array]:
        logs = np.log(draws[self.variable]).mT
        return lambda x: logs[:, _codes(x)]

    def pymc(self, data: Labelled, observe: Callable[..., None]) -> None:
        import pymc as pm

        shares = pm.Dirichlet(self.variable, self.alpha, dims=self.dims[self.variable])
        observe(f"code_{self._name}", pm.Categorical, _codes(data.x), data.weights, p=shares[data.y])

    def estimates(self, data: Labelled) -> Values:
        counts = [np.bincount(_codes(x), weights, len(self.levels)) for x, weights in data.by_class()]
        return {self.variable: _normalised(np.array(counts))}


@dataclass(frozen=True)
class Proportions(_Dirichlet):
    """p(y), as a component with no features."""

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {"proportion": ("category",)}

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {}

    def describe(self) -> dict[str, str]:
        return {"proportion": "Dirichlet(1)"}

    def updated(self, data: Labelled) -> Self:
        return replace(self, alpha=self.alpha + data.counts[:, 0])

    def log_predictive(self, x: Array, without: Array | None = None) -> Array:
        return np.log(_normalised(self.alpha - own_class(without, len(self.alpha)))) + np.zeros((len(x), 1))

    def sample(self, y: Array, rng: np.random.Generator) -> Array:
        return np.zeros((len(y), 0))

    def log_likelihood(self, draws: Values) -> Callable[[Array], Array]:
        return lambda x: np.log(draws["proportion"])[:, None] + np.zeros((len(x), 1))

    def pymc(self, data: Labelled, observe: Callable[..., None]) -> None:
        import pymc as pm

        observe("y", pm.Categorical, data.y, data.weights, p=pm.Dirichlet("proportion", self.alpha, dims="category"))

    def estimates(self, data: Labelled) -> Values:
        return {"proportion": _normalised(np.bincount(data.y, data.weights))}


@dataclass(frozen=True)
class GivenProportions(Proportions):
    """`alpha` holds the proportions themselves, and the rows' classes are taken as chosen by design."""

    def describe(self) -> dict[str, str]:
        return {"proportion": f"given as {', '.join(f'{share:.4g}' for share in self.alpha)}"}

    def updated(self, data: Labelled) -> Self:
        return self

    def log_predictive(self, x: Array, without: Array | None = None) -> Array:
        return super().log_predictive(x)

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        return {"proportion": np.tile(self.alpha, (count, 1))}

    def pymc(self, data: Labelled, observe: Callable[..., None]) -> None:
        import pymc as pm

        pm.Data("proportion", self.alpha, dims="category")

    def log_density(self, draws: Values) -> Array:
        return np.zeros(len(draws["proportion"]))

    def uniforms(self, draws: Values) -> list[Array]:
        return []

    def estimates(self, data: Labelled) -> Values:
        return {}

    def implied(self, prior: Self) -> Values:
        return {}


def _codes(x: Array) -> Array:
    return x[:, 0].astype(int)


def _normalised(values: Array) -> Array:
    return values / values.sum(axis=-1, keepdims=True)
