"""Overdispersed counts, with variance μ + μ²/shape."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betainc, expit, gammaln, xlogy

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError
from .abilities import CountFromZero
from .distribution import UNDERFLOW, diagonal, is_count, log_both
from .exponential import Family, Parts
from .links import Link, softplus
from .parameter import Parameter
from .poisson import Poisson, first_arrival, random_counts, tails_of_zero
from .special import by_count, log_rising, log_rising_slope
from .taylor import Kernel, NegativeBinomialKernel, Subsamplable

LARGEST_LOG = 300  # of μ / shape, so that its product with a shape or a count is finite


class NegativeBinomial(Family, CountFromZero, Subsamplable, built_in=True):
    """For a given shape r: η = log(μ/(μ + r)), T = y and a = −r log(1 − e^η)."""

    name = "negative_binomial"
    links = ("log",)
    concave_links = links
    support = Poisson.support
    means = (0, np.inf)
    discrete = True
    least_tail = UNDERFLOW
    aux_name = "shape"

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return tuple(replace(parameter, levels_off=True) for parameter in super().extra_parameters)

    def _checked_link(self, link: str | Link | None) -> Link:
        link = super()._checked_link(link)
        if link.standard != "log":
            raise InputError("The negative_binomial family takes only the log link.")
        return link

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return (-np.log1p(aux / mu),)

    def statistic(self, y: Array) -> Parts:
        return (y,)

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return -aux * np.log(-np.expm1(natural[0]))

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return log_rising(y, aux) + y * np.log(aux) - gammaln(y + 1)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu + mu**2 / aux

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return is_count(y)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        # The same form with y log r moved from log b to η·T, so that each has a limit as r grows.
        return by_count(log_rising, y, aux) - gammaln(y + 1) + _kernel(y, eta, aux)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        counts, position = np.unique(block.y, return_inverse=True)
        rising = log_rising(counts, aux) @ np.bincount(position, block.weights)
        return rising + _kernel(block.y, eta[0], aux) @ block.weights

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return y - (y + aux) * expit(eta - np.log(aux))

    def likelihood_and_all_scores(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array, Array]:
        """One exponential and one logarithm for each row serve all three."""
        if not eta.max() - np.log(aux.min()) < LARGEST_LOG:
            return super().likelihood_and_all_scores(block, eta, aux)
        y, w, ratio = block.y, block.weights, np.exp(eta[0]) / aux
        counts, position = np.unique(y, return_inverse=True)
        frequencies, logs, pulled = np.bincount(position, w), np.log1p(ratio), (y + aux) * ratio / (1 + ratio)
        of_shape = aux[:, 0] * (logs @ w)
        value = log_rising(counts, aux) @ frequencies + (eta[0] - logs) @ (w * y) - of_shape
        in_shape = log_rising_slope(counts, aux) @ frequencies - of_shape + pulled @ w
        return value, (y - pulled)[None], in_shape[:, None]

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return aux * expit(eta - np.log(aux))

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """The shape's is that of a normal variable with the same variance."""
        return diagonal(self.information(eta, aux), expit(eta - np.log(aux)) ** 2 / 2)

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        t = eta - np.log(aux)
        return by_count(log_rising_slope, y, aux) - aux * softplus(t) + (y + aux) * expit(t)

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return 2 * (xlogy(y, y) - (y + aux) * np.log1p(y / aux) - _kernel(y, eta, aux))

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        # This way round, the argument μ/(μ + r) keeps its digits as r grows.
        above = betainc(np.floor(np.maximum(y, 0)) + 1, aux, expit(eta - np.log(aux)))
        return np.where(y < 0, 0, 1 - above)

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        if not np.any(y):  # as when zeros are truncated
            return tails_of_zero(self.log_zero(eta, aux) + y)
        count, log_odds = np.floor(np.maximum(y, 0)) + 1, eta - np.log(aux)
        below, above = betainc(aux, count, expit(-log_odds)), betainc(count, aux, expit(log_odds))
        return log_both(np.where(y < 0, 0, np.where(above < 0.5, 1 - above, below)), np.where(y < 0, 1, above))

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return random_counts(rng, rng.gamma(aux, np.exp(eta) / aux))

    def log_zero(self, eta: Array, aux: Any) -> Array:
        return -aux * softplus(eta - np.log(aux))

    def random_positive(self, rng: np.random.Generator, eta: Array, aux: Any) -> Array:
        """Given that y > 0. A count is a Poisson number of logarithmic jumps: the first, and those that follow it."""
        ratio = np.exp(eta) / aux
        remaining = 1 - first_arrival(rng, aux * np.log1p(ratio))
        first = rng.logseries(np.clip(ratio / (1 + ratio), np.finfo(float).tiny, np.nextafter(1, 0)))
        return first + random_counts(rng, rng.gamma(aux * remaining, ratio))

    def taylor_kernel(self) -> Kernel:
        return NegativeBinomialKernel(self)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.NegativeBinomial, {"mu": self.link.pymc_inverse(eta), "alpha": aux}


def _kernel(y: Array, eta: Array, r: Array) -> Array:
    return y * eta - (y + r) * softplus(eta - np.log(r))
