"""Overdispersed counts, with variance μ + μ²/shape."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betainc, digamma, expit, gammaln, xlogy

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError
from .base import Family, Parts, is_count
from .links import Link, Log, softplus
from .poisson import Poisson, random_counts

# Above this shape, differences of log gammas cancel and Stirling's series is exact to rounding.
# The default prior reaches shapes of 1e10 and more when the counts are Poisson.
STIRLING = 1e4
LARGEST_LOG = 300  # of μ / shape, so that its product with a shape or a count is finite


class NegativeBinomial(Family):
    """For a given shape r: η = log(μ/(μ + r)), T = y and a = −r log(1 − e^η)."""

    name = "negative_binomial"
    links = ("log",)
    concave_links = links
    support = Poisson.support
    means = (0, np.inf)
    discrete = True
    aux_name = "shape"

    def _checked_link(self, link: str | Link | None) -> Link:
        link = super()._checked_link(link)
        if not isinstance(link, Log):
            raise InputError("The negative_binomial family takes only the log link.")
        return link

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return (-np.log1p(aux / mu),)

    def statistic(self, y: Array) -> Parts:
        return (y,)

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return -aux * np.log(-np.expm1(natural[0]))

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return _log_rising(y, aux) + y * np.log(aux) - gammaln(y + 1)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu + mu**2 / aux

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return is_count(y)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        # The same form with y log r moved from log b to η·T, so that each has a limit as r grows.
        return _by_count(_log_rising, y, aux) - gammaln(y + 1) + _kernel(y, eta, aux)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        counts, position = np.unique(block.y, return_inverse=True)
        rising = _log_rising(counts, aux) @ np.bincount(position, block.weights)
        return rising + _kernel(block.y, eta[0], aux) @ block.weights

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return y - (y + aux) * expit(eta - np.log(aux))

    def likelihood_and_all_scores(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array, Array]:
        """One exponential and one logarithm for each row serve all three."""
        if type(self) is not NegativeBinomial or not eta.max() - np.log(aux.min()) < LARGEST_LOG:
            return super().likelihood_and_all_scores(block, eta, aux)
        y, w, ratio = block.y, block.weights, np.exp(eta[0]) / aux
        counts, position = np.unique(y, return_inverse=True)
        frequencies, logs, pulled = np.bincount(position, w), np.log1p(ratio), (y + aux) * ratio / (1 + ratio)
        of_shape = aux[:, 0] * (logs @ w)
        value = _log_rising(counts, aux) @ frequencies + (eta[0] - logs) @ (w * y) - of_shape
        in_shape = _log_rising_slope(counts, aux) @ frequencies - of_shape + pulled @ w
        return value, (y - pulled)[None], in_shape[:, None]

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return aux * expit(eta - np.log(aux))

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        t = eta - np.log(aux)
        return _by_count(_log_rising_slope, y, aux) - aux * softplus(t) + (y + aux) * expit(t)

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return 2 * (xlogy(y, y) - (y + aux) * np.log1p(y / aux) - _kernel(y, eta, aux))

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        # This way round, the argument μ/(μ + r) keeps its digits as r grows.
        above = betainc(np.floor(np.maximum(y, 0)) + 1, aux, expit(eta - np.log(aux)))
        return np.where(y < 0, 0, 1 - above)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return random_counts(rng, rng.gamma(aux, np.exp(eta) / aux))

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.NegativeBinomial, {"mu": self.link.pymc_inverse(eta), "alpha": aux}


def _kernel(y: Array, eta: Array, r: Array) -> Array:
    return y * eta - (y + r) * softplus(eta - np.log(r))


def _log_rising(y: Array, r: Array) -> Array:
    """log(Γ(y + r) / (Γ(r) rʸ))."""
    exact = gammaln(y + r) - gammaln(r) - y * np.log(r)
    if np.all(r < STIRLING):
        return exact
    series = (y + r - 0.5) * np.log1p(y / r) - y + (1 / (y + r) - 1 / r) / 12
    return np.where(r < STIRLING, exact, series)


def _log_rising_slope(y: Array, r: Array) -> Array:
    """Its derivative in log r."""
    exact = r * (digamma(y + r) - digamma(r)) - y
    if np.all(r < STIRLING):
        return exact
    series = r * np.log1p(y / r) - y + 0.5 * y / (y + r) + (1 / r - r / (y + r) ** 2) / 12
    return np.where(r < STIRLING, exact, series)


def _by_count(function: Callable[[Array, Array], Array], y: Array, r: Array) -> Array:
    """Evaluate a costly function once for each distinct count, when many draws of r share the counts."""
    if np.ndim(y) != 1 or np.shape(r)[-1:] != (1,):
        return function(y, r)
    counts, position = np.unique(y, return_inverse=True)
    return function(counts, r)[..., position]
