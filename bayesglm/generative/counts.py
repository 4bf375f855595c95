"""Features that are independent Poisson counts within each class: the gamma-Poisson model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import betaln, gammaln

from ..compute.arrays import Array
from .component import Component, Labelled, Values, own_class


@dataclass(frozen=True)
class Counts(Component):
    """A rate is gamma (events, exposure). Arrays are classes by features."""

    events: Array
    exposure: Array

    @classmethod
    def weak(cls, names: list[str], data: Labelled) -> Self:
        """One event, at the rate of all the classes together."""
        each = np.ones(data.means.shape)
        return cls(names, each, each / data.mean)

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {"rate": ("category", "count_feature")}

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {"count_feature": self.names}

    def describe(self) -> dict[str, str]:
        rows = zip(self.names, self.events[0], self.exposure[0], strict=True)
        return {name: f"Poisson; rate ~ Gamma({a:.4g}, {b:.4g})" for name, a, b in rows}

    def updated(self, data: Labelled) -> Self:
        return replace(self, events=self.events + data.members @ data.x, exposure=self.exposure + data.counts)

    def log_predictive(self, x: Array, without: Array | None = None) -> Array:
        own, x = own_class(without, len(self.events))[:, :, None], x[:, None]
        a, b = self.events - own * x, self.exposure - own
        return -np.sum(betaln(a, x + 1) + np.log(a + x) + a * np.log1p(1 / b) + x * np.log1p(b), axis=2)

    def sample(self, y: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(rng.gamma(self.events[y], 1 / self.exposure[y]))

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        return {"rate": rng.gamma(self.events, 1 / self.exposure, (count, *self.events.shape))}

    def log_likelihood(self, draws: Values) -> Callable[[Array], Array]:
        logs, totals = np.log(draws["rate"]).mT, draws["rate"].sum(axis=2)[:, None]
        return lambda x: x @ logs - totals - gammaln(x + 1).sum(axis=1, keepdims=True)

    def pymc(self, data: Labelled, observe: Callable[..., None]) -> None:
        import pymc as pm

        rate = pm.Gamma("rate", self.events, self.exposure, dims=self.dims["rate"])
        observe("counts", pm.Poisson, data.x.astype(np.int64), data.weights[:, None], mu=rate[data.y])

    @property
    def _law(self) -> Any:
        from scipy import stats

        return stats.gamma(self.events, scale=1 / self.exposure)

    def log_density(self, draws: Values) -> Array:
        return self._law.logpdf(draws["rate"]).sum(axis=(1, 2))

    def uniforms(self, draws: Values) -> list[Array]:
        return [self._law.cdf(draws["rate"])]

    def estimates(self, data: Labelled) -> Values:
        return {"rate": np.array([np.average(x, 0, weights) for x, weights in data.by_class()])}

    def implied(self, prior: Self) -> Values:
        return {"rate": (self.events - prior.events) / (self.exposure - prior.exposure)}
