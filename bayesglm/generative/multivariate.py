"""Features that are jointly normal within each class: the normal-inverse-Wishart model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import multigammaln

from ..compute.arrays import Array
from ..linalg.qr import inverse_of_triangle
from .component import Component, Labelled, Values, own_class
from .normal import REACH, log_student

PLENTY = 10  # rows for each entry of Σ. With so many, the prior has the weight of one row.


@dataclass(frozen=True)
class Multivariate(Component):
    """Σ is inverse Wishart (nu, scatter), and a class's μ is normal (mean, Σ/kappa).

    `nu` and `scatter` have one entry if all classes share Σ, and else one for each.
    """

    mean: Array
    kappa: Array
    nu: Array
    scatter: Array

    @classmethod
    def weak(cls, names: list[str], data: Labelled, shared: bool) -> Self:
        """The prior mean of Σ is the diagonal of the pooled covariance.

        Its weight is one row where rows are plenty. Where they are few beside the features, that would take the
        sample's missing directions for real, so the weight is the one with the highest marginal likelihood.
        """
        within, d, each = data.within_variance, len(names), np.ones(1 if shared else data.classes)
        kappa = np.full(data.classes, np.min(within / data.total_variance) / REACH)
        mean = np.tile(data.mean, (data.classes, 1))
        empty = cls(names, mean, kappa, 0 * each, np.zeros((len(each), d, d))).updated(data)
        values = np.maximum(np.linalg.eigvalsh(empty.scatter / np.sqrt(np.outer(within, within))), 0)

        def evidence(rows: int) -> float:
            before, after = d + 1 + rows, d + 1 + rows + empty.nu
            gain = multigammaln(after / 2, d) - multigammaln(before / 2, d) + before * d / 2 * np.log(rows)
            return np.sum(gain - after / 2 * np.log(rows + values).sum(axis=1))

        most_rows = max(PLENTY * d**2 / empty.nu.min(), 1)
        rows = max((2**k for k in range(int(np.log2(most_rows)) + 1)), key=evidence)
        return cls(names, mean, kappa, (d + 1 + rows) * each, rows * each[:, None, None] * np.diag(within))

    @property
    def shared(self) -> bool:
        return len(self.nu) == 1

    @property
    def _owner(self) -> Array:
        """Which Σ each class has."""
        return np.arange(len(self.mean)) % len(self.nu)

    @cached_property
    def _roots(self) -> Array:
        """Upper triangles U with scatter = UᵀU."""
        return np.linalg.cholesky(self.scatter, upper=True)

    @cached_property
    def whitening(self) -> Array:
        """Their inverses."""
        return np.array([inverse_of_triangle(root) for root in self._roots])

    def _pooled(self, by_class: Array) -> Array:
        return by_class.sum(axis=0, keepdims=True) if self.shared else by_class

    def _shown(self, values: Array, axis: int) -> Array:
        """Users see no axis for the classes of a shared Σ."""
        return values.squeeze(axis) if self.shared else values

    def _precision(self, draws: Values) -> Array:
        return draws["precision"][:, None] if self.shared else draws["precision"]

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        vector = ("feature",) if self.shared else ("category", "feature")
        matrix = (*vector, "feature_2")
        return {"mu": ("category", "feature"), "sigma": vector, "cov": matrix, "precision": matrix}

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {"feature": self.names, "feature_2": self.names}

    def describe(self) -> dict[str, str]:
        rows = self.nu[0] - len(self.names) - 1
        pairs = zip(self.names, self.mean[0], np.sqrt(np.diag(self.scatter[0]) / rows), strict=True)
        return {
            "mu": f"Normal(centre, cov / {self.kappa[0]:.3g}), for each class",
            "cov": f"InverseWishart({self.nu[0]:,.0f}, {rows:,.0f} diag(sd²)), "
            + ("shared by the classes" if self.shared else "for each class"),
        } | {f"  {name}": f"centre {centre:.4g}, sd {sd:.4g}" for name, centre, sd in pairs}

    def updated(self, data: Labelled) -> Self:
        n, gap = data.counts[:, 0], data.means - self.mean
        kappa, scaled = self.kappa + n, data.residuals * np.sqrt(data.weights)[:, None]
        squares = np.array([(rows := scaled[data.y == k]).T @ rows for k in range(data.classes)])
        squares += _outer(gap, self.kappa * n / kappa)
        mean, scatter = self.mean + (n / kappa)[:, None] * gap, self.scatter + self._pooled(squares)
        return replace(self, mean=mean, kappa=kappa, nu=self.nu + self._pooled(n), scatter=scatter)

    def log_predictive(self, x: Array, without: Array | None = None) -> Array:
        """Leaving a row out takes lever × uuᵀ from the scatter, where u is its gap from its class's mean."""
        owner, own = self._owner, own_class(without, len(self.mean))
        gaps = ((x - self.mean[:, None]) @ self.whitening[owner]).swapaxes(0, 1)
        log_determinant = 2 * np.log(np.diagonal(self._roots, axis1=1, axis2=2)).sum(axis=1)[owner]
        if without is None:
            return log_student(np.vecdot(gaps, gaps), log_determinant, self.kappa, self.nu[owner], len(self.names))
        u, lever = gaps[np.arange(len(x)), without, None], self.kappa / (self.kappa - own)
        touched = owner == owner[without, None]
        share, gaps = touched * np.sum(own * lever, axis=1, keepdims=True), lever[:, :, None] * gaps
        left = 1 - share * np.vecdot(u, u)
        distance = np.vecdot(gaps, gaps) + share * np.vecdot(gaps, u) ** 2 / left
        kappa, nu = self.kappa - own, self.nu[owner] - touched
        return log_student(distance, log_determinant + np.log(left), kappa, nu, len(self.names))

    def sample(self, y: Array, rng: np.random.Generator) -> Array:
        x, df = rng.standard_normal((len(y), len(self.names))), self.nu[self._owner] - len(self.names) + 1
        for k, root in enumerate(self._roots[self._owner]):
            x[y == k] = x[y == k] @ root
        return self.mean[y] + x * np.sqrt((1 + 1 / self.kappa[y]) / rng.chisquare(df[y]))[:, None]

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        """By Bartlett's decomposition: the precision is U⁻¹ A Aᵀ U⁻ᵀ, for a random triangle A."""
        d, diagonal = len(self.names), np.arange(len(self.names))
        A = np.tril(rng.standard_normal((count, len(self.nu), d, d)))
        A[..., diagonal, diagonal] = np.sqrt(rng.chisquare(self.nu[:, None] - diagonal, A.shape[:3]))
        root, inverse_root = np.linalg.solve(A, self._roots), self.whitening @ A
        mu = self.mean + np.vecmat(rng.standard_normal((count, *self.mean.shape)), root) / np.sqrt(self.kappa)[:, None]
        spread = {
            "sigma": np.linalg.norm(root, axis=2),
            "cov": root.mT @ root,
            "precision": inverse_root @ inverse_root.mT,
        }
        return {"mu": mu} | {name: self._shown(values, 1) for name, values in spread.items()}

    def log_likelihood(self, draws: Values) -> Callable[[Array], Array]:
        roots, mu = np.linalg.cholesky(self._precision(draws)), draws["mu"][:, :, None]
        constant = np.log(np.diagonal(roots, axis1=2, axis2=3) / np.sqrt(2 * np.pi)).sum(axis=2, keepdims=True)
        return lambda x: (constant - 0.5 * np.sum(((x - mu) @ roots) ** 2, axis=3)).mT

    def pymc(self, data: Labelled, observe: Callable[..., None]) -> None:
        import pymc as pm

        dims, nu = self.dims, int(self.nu[0])  # the prior's are all equal, and PyMC's density takes only one
        precision = pm.Wishart("precision", nu, self._shown(self.whitening @ self.whitening.mT, 0), dims=dims["cov"])
        cov = pm.Deterministic("cov", pm.math.matrix_inverse(precision), dims=dims["cov"])
        pm.Deterministic("sigma", cov.diagonal(axis1=-2, axis2=-1) ** 0.5, dims=dims["sigma"])
        mu = pm.MvNormal("mu", self.mean, cov=cov / self.kappa[:, None, None], dims=dims["mu"])
        for k, (x, weights) in enumerate(data.by_class()):
            observe(f"x_{k}", pm.MvNormal, x, weights, mu=mu[k], cov=cov if self.shared else cov[k])

    def log_density(self, draws: Values) -> Array:
        from scipy import stats

        sds = np.linalg.norm(self._roots[0], axis=0)  # SciPy takes columns in very unlike units for singular
        units, total = np.outer(sds, sds), np.zeros(len(draws["mu"]))
        for i, (gaps, precisions) in enumerate(zip(draws["mu"] - self.mean, self._precision(draws), strict=True)):
            for precision, nu, scatter in zip(precisions * units, self.nu, self.scatter / units, strict=True):
                total[i] += stats.wishart.logpdf(precision, nu, np.linalg.inv(scatter))
            for gap, kappa, precision in zip(gaps / sds, self.kappa, precisions[self._owner] * units, strict=True):
                total[i] += stats.multivariate_normal.logpdf(
                    gap, cov=stats.Covariance.from_precision(kappa * precision)
                )
        return total

    def uniforms(self, draws: Values) -> list[Array]:
        from scipy import stats

        df, squares = self.nu[:, None] - len(self.names) + 1, np.diagonal(self.scatter, axis1=1, axis2=2)
        sigma, precision = draws["sigma"].reshape(-1, *squares.shape), self._precision(draws)
        gaps, trace = draws["mu"] - self.mean, np.einsum("gij,sgij->sg", self.scatter, precision)
        return [
            stats.t.cdf(gaps, df, scale=np.sqrt(squares / df / self.kappa[:, None])),
            stats.chi2.cdf(squares / sigma**2, df),
            stats.chi2.cdf(self.kappa * np.vecdot(gaps, np.matvec(precision, gaps)), len(self.names)),
            stats.chi2.cdf(trace, self.nu * len(self.names)),
        ]

    def _estimates(self, mu: Array, squares: Array, n: Array) -> Values:
        cov = self._shown(squares / n[:, None, None], 0)
        return {"mu": mu, "sigma": np.sqrt(np.maximum(np.diagonal(cov, axis1=-2, axis2=-1), 0)), "cov": cov}

    def estimates(self, data: Labelled) -> Values:
        classes, d = data.by_class(), len(self.names)
        squares = np.array([w.sum() * np.cov(x.T, ddof=0, aweights=w).reshape(d, d) for x, w in classes])
        mu = np.array([np.average(x, 0, weights) for x, weights in classes])
        return self._estimates(mu, self._pooled(squares), self._pooled(data.counts[:, 0]))

    def implied(self, prior: Self) -> Values:
        n = self.kappa - prior.kappa
        gap = (self.mean - prior.mean) * (self.kappa / n)[:, None]
        squares = self.scatter - prior.scatter - self._pooled(_outer(gap, prior.kappa * n / self.kappa))
        return self._estimates(prior.mean + gap, squares, self.nu - prior.nu)


def _outer(vectors: Array, weights: Array) -> Array:
    return weights[:, None, None] * (vectors[:, :, None] * vectors[:, None])
