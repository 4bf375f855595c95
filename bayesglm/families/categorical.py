"""One of several unordered labels. The reference level is coded 0, and has no linear predictor."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError
from .abilities import HasClasses
from .copying import changed
from .distribution import is_count
from .exponential import Family, Parts
from .links import Link, Softmax
from .taylor import Kernel, SoftmaxKernel, Subsamplable


class Categorical(Family, HasClasses, Subsamplable, built_in=True):
    """η_k = log(μ_k/μ_0), T_k = [y = k] and a = log(1 + Σ e^η)."""

    name = "categorical"
    links = ("softmax",)
    concave_links = links
    support = "labels"
    discrete = True
    no_general_formula = ("log_density", "score", "information", "deviance")  # Those are for one linear predictor.

    def __init__(self, link: str | Link | None = None, *, classes: int = 2) -> None:
        super().__init__(link)
        self.predictors = classes - 1

    def _checked_link(self, link: str | Link | None) -> Link:
        link = super()._checked_link(link)
        if link.standard != "softmax":
            raise InputError("The categorical family takes only the softmax link.")
        return link

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return tuple(self.link.link(mu))

    def statistic(self, y: Array) -> Parts:
        return tuple(self.outcomes(y))

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return Softmax.log_normaliser(np.asarray(natural))

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.zeros(np.shape(y))

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu * (1 - mu)

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return is_count(y) & (y <= self.predictors)

    def outcomes(self, y: Array) -> Array:
        return np.equal.outer(np.arange(1, self.predictors + 1), y).astype(float)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.exponential_form(y, tuple(eta))[None]

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        inner = (eta @ (self.outcomes(block.y) * block.weights)[:, :, None]).sum(axis=0)[:, 0]
        return inner - Softmax.log_normaliser(eta) @ block.weights

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.residual(y, eta)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.link.derivative(eta)

    def residual(self, y: Array, eta: Array, trials: Any = 1) -> Array:
        return np.expand_dims(self.outcomes(y), tuple(range(1, eta.ndim - y.ndim))) - self.link.inverse(eta)

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return -2 * self.log_density(y, eta)

    def pearson(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The root of Σ (T − μ)²/μ over all levels, which is 1/μ_y − 1. It has no sign."""
        return np.sqrt(np.maximum(np.expm1(-self.log_density(y, eta)), 0))

    def mean(self, eta: Array, aux: Any = None) -> Array:
        """The probability of every level, the reference first."""
        odds = np.concatenate([np.zeros_like(eta[:1]), eta], dtype=float)
        odds -= odds.max(axis=0)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=0)
        return odds

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        p = self.mean(eta)
        return lambda change: p * (np.concatenate([np.zeros_like(change[:1]), change]) - (p[1:] * change).sum(axis=0))

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        return self.link.link(rows_total / trials_total)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The levels have no order of their own, so they are taken in that of their codes."""
        at_most = sum(p * (code <= y) for code, p in enumerate(self.mean(eta)))
        return np.minimum(at_most, 1)[None]

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        cumulative = np.cumsum(self.mean(eta)[:-1], axis=0)
        return (rng.random(eta.shape[1:]) > cumulative).sum(axis=0, keepdims=True)

    def taylor_kernel(self) -> Kernel:
        return SoftmaxKernel(self)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        reference = pm.math.zeros_like(eta[:, :1])
        return pm.Categorical, {"logit_p": pm.math.concatenate([reference, eta], axis=1)}

    def recession(self, block: Block) -> tuple[Array, Array]:
        """Each row's own level must gain on each of the others."""
        levels = np.eye(self.predictors + 1)[:, 1:]
        row, other = np.nonzero(block.y[:, None] != np.arange(self.predictors + 1))
        contrast = levels[block.y[row].astype(int)] - levels[other]
        gains = (contrast[:, :, None] * block.X[row][:, None, :]).reshape(len(row), -1)
        return gains, gains[:0]

    def with_classes(self, count: int) -> Self:
        return changed(self, predictors=count - 1)
