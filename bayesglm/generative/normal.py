"""Features that are independent and normal within each class: the normal-inverse-gamma model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from ..compute.arrays import Array
from .component import Component, Labelled, Values, own_class

REACH = 10  # a class mean's prior variance, in variances of the feature over all classes


def log_student(distance: Array, log_determinant: Array, kappa: Array, nu: Array, d: int) -> Array:
    """The predictive density of d features, from (x − mean)ᵀ scatter⁻¹ (x − mean) and log |scatter|."""
    constant = gammaln((nu + 1) / 2) - gammaln((nu + 1 - d) / 2) - d / 2 * np.log(np.pi * (1 + 1 / kappa))
    return constant - log_determinant / 2 - (nu + 1) / 2 * np.log1p(distance * kappa / (kappa + 1))


@dataclass(frozen=True)
class Normal(Component):
    """σ² is inverse gamma (nu/2, scatter/2), and μ is normal (mean, σ²/kappa). Arrays are classes by features."""

    mean: Array
    kappa: Array
    nu: Array
    scatter: Array

    @classmethod
    def weak(cls, names: list[str], data: Labelled) -> Self:
        """The prior mean of σ² is the pooled variance, with the weight of one row."""
        within, each = data.within_variance, np.ones(data.means.shape)
        return cls(names, each * data.mean, each * within / (REACH * data.total_variance), 3 * each, each * within)

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys(("mu", "sigma", "precision"), ("category", "feature"))

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {"feature": self.names}

    def describe(self) -> dict[str, str]:
        rows = zip(self.names, self.mean[0], self.kappa[0] ** -0.5, self.nu[0] / 2, self.scatter[0] / 2, strict=True)
        text = "normal; mu ~ Normal({:.4g}, {:.3g} sigma), sigma² ~ InverseGamma({:.4g}, {:.4g})"
        return {name: text.format(*numbers) for name, *numbers in rows}

    def updated(self, data: Labelled) -> Self:
        n, kappa, gap = data.counts, self.kappa + data.counts, data.means - self.mean
        scatter = self.scatter + data.members @ data.residuals**2 + self.kappa * n / kappa * gap**2
        return replace(self, mean=self.mean + n / kappa * gap, kappa=kappa, nu=self.nu + n, scatter=scatter)

    def log_predictive(self, x: Array, without: Array | None = None) -> Array:
        own, gap = own_class(without, len(self.mean))[:, :, None], x[:, None] - self.mean
        lever = self.kappa / (self.kappa - own)  # leaving a row out moves the mean away from it
        scatter = self.scatter - own * lever * gap**2
        return log_student((lever * gap) ** 2 / scatter, np.log(scatter), self.kappa - own, self.nu - own, 1).sum(2)

    def sample(self, y: Array, rng: np.random.Generator) -> Array:
        scale = np.sqrt(self.scatter * (1 + 1 / self.kappa) / self.nu)
        return self.mean[y] + scale[y] * rng.standard_t(self.nu[y])

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        precision = rng.chisquare(self.nu, (count, *self.nu.shape)) / self.scatter
        mu = rng.normal(self.mean, (self.kappa * precision) ** -0.5)
        return {"mu": mu, "sigma": precision**-0.5, "precision": precision}

    def log_likelihood(self, draws: Values) -> Callable[[Array], Array]:
        mu, sigma = draws["mu"][:, None], draws["sigma"][:, None]
        constant = np.log(np.sqrt(2 * np.pi) * sigma).sum(axis=3)
        return lambda x: -0.5 * np.sum(((x[:, None] - mu) / sigma) ** 2, axis=3) - constant

    def pymc(self, data: Labelled, observe: Callable[..., None]) -> None:
        import pymc as pm

        dims = self.dims["mu"]
        precision = pm.Gamma("precision", self.nu / 2, self.scatter / 2, dims=dims)
        sigma = pm.Deterministic("sigma", precision**-0.5, dims=dims)
        mu = pm.Normal("mu", self.mean, sigma / np.sqrt(self.kappa), dims=dims)
        observe("x", pm.Normal, data.x, data.weights[:, None], mu=mu[data.y], sigma=sigma[data.y])

    def _laws(self, draws: Values) -> list[tuple[Any, Array]]:
        from scipy import stats

        precision = draws["precision"]
        mu = stats.norm(self.mean, (self.kappa * precision) ** -0.5)
        return [(mu, draws["mu"]), (stats.gamma(self.nu / 2, scale=2 / self.scatter), precision)]

    def log_density(self, draws: Values) -> Array:
        return np.sum([law.logpdf(values) for law, values in self._laws(draws)], axis=(0, 2, 3))

    def uniforms(self, draws: Values) -> list[Array]:
        return [law.cdf(values) for law, values in self._laws(draws | {"precision": draws["sigma"] ** -2.0})]

    def estimates(self, data: Labelled) -> Values:
        mu = np.array([np.average(x, 0, weights) for x, weights in data.by_class()])
        variances = [np.average((x - m) ** 2, 0, weights) for m, (x, weights) in zip(mu, data.by_class(), strict=True)]
        return {"mu": mu, "sigma": np.sqrt(variances)}

    def implied(self, prior: Self) -> Values:
        n = self.nu - prior.nu
        gap = (self.mean - prior.mean) * self.kappa / n
        squares = self.scatter - prior.scatter - prior.kappa * n / self.kappa * gap**2
        return {"mu": prior.mean + gap, "sigma": np.sqrt(np.maximum(squares, 0) / n)}
