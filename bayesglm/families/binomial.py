"""Successes out of a known number of trials, and the case of one trial."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import betainc, gammaln, logit, xlogy

from ..compute.arrays import Array
from ..compute.blocks import Block
from .abilities import HasClasses
from .curves import Exponential, LogCLogLog, LogComplement, LogProbit, Softplus
from .distribution import is_count
from .exponential import LARGE_TOTAL, Family, Parts
from .links import softplus
from .taylor import Kernel, Subsamplable, Terms, kernel_from

# y log μ + (m − y) log(1 − μ), under each link
TAYLOR_TERMS: dict[str, Terms] = {
    "logit": lambda y, m: [(-m, Softplus())],
    "probit": lambda y, m: [(y, LogProbit(1)), (m - y, LogProbit(-1))],
    "cloglog": lambda y, m: [(y, LogCLogLog()), (y - m, Exponential(1))],
    "log": lambda y, m: [(m - y, LogComplement())],
}


class Binomial(Family, Subsamplable, built_in=True):
    """η = log(μ/(1 − μ)), T = y and a = trials × log(1 + e^η)."""

    name = "binomial"
    links = ("logit", "probit", "cloglog", "log")
    concave_links = links
    support = "whole numbers of successes from 0 to the trials (multiply a proportion by its trials)"
    means = (0, 1)
    discrete = True
    has_trials = True
    overdispersion_remedy: ClassVar[str | None] = "Use family='beta_binomial'."

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return (logit(mu),)

    def statistic(self, y: Array) -> Parts:
        return (y,)

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return trials * softplus(natural[0])

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu * (1 - mu)

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return is_count(y) & (y <= trials)

    def _kernel(self, y: Array, eta: Array, trials: Any) -> Array:
        """η·T − a, as y log μ + (trials − y) log(1 − μ)."""
        success, failure = self.link.log_probabilities(eta)
        return _times(y, success) + _times(trials - y, failure)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.log_base(y, aux, trials) + self._kernel(y, eta, trials)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        success, failure = self.link.hazards(eta)
        return _times(y, success) - _times(trials - y, failure)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        success, failure = self.link.hazards(eta)
        return trials * _times(success, failure)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        if not self._sums_apart(block, eta):
            return self._kernel(block.y, eta, block.trials)[0] @ block.weights  # without log b, as below
        inner = eta[0] @ (block.weights * block.y)
        odds = np.exp(eta, out=eta)
        odds += 1
        return inner - _sum_of_logs(odds[0], block.weights * block.trials)

    def likelihood_and_score(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array]:
        if not self._sums_apart(block, eta):
            return super().likelihood_and_score(block, eta, aux)
        inner = eta[0] @ (block.weights * block.y)
        odds = np.exp(eta, out=eta)
        total = odds + 1
        value = inner - _sum_of_logs(total[0], block.weights * block.trials)
        return value, (block.y - (block.trials - block.y) * odds) / total

    def _sums_apart(self, block: Block, eta: Array) -> bool:
        """Whether Σ η·T − Σ a, which needs one exponential a row, is safe."""
        return self.link.standard == "logit" and eta.max() < 600 and block.trials.sum() < LARGE_TOTAL

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        saturated = xlogy(y, y / trials) + xlogy(trials - y, 1 - y / trials)
        return 2 * (saturated - self._kernel(y, eta, trials))

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        failure = np.exp(self.link.log_probabilities(eta)[1])
        if np.any(trials > 1):
            successes = np.clip(np.floor(y), 0, trials - 1)
            inside = betainc(trials - successes, successes + 1, failure)
        else:
            inside = failure
        return np.where(y < 0, 0, np.where(y >= trials, 1, inside))

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.asarray(rng.binomial(np.asarray(trials, np.int64), self.link.inverse(eta)))

    def taylor_kernel(self) -> Kernel | None:
        return kernel_from(self, TAYLOR_TERMS)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Binomial, {"n": trials, "logit_p": self.link.pymc_log_odds(eta)}


class Bernoulli(Binomial, HasClasses, built_in=True):
    """The binomial with one trial. The response may be any two labels."""

    name = "bernoulli"
    support = (
        "0 and 1, or two labels (for more labels use family='categorical'; "
        "for counts of successes, family='binomial' with trials=)"
    )
    most_classes = 2
    has_trials = False
    overdispersion_remedy = None

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.zeros(np.shape(y))

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Bernoulli, {"logit_p": self.link.pymc_log_odds(eta)}


def _times(count: Array, value: Array) -> Array:
    """The product, with 0 × ∞ = 0."""
    product = count * value
    return np.where(count == 0, 0.0, product) if np.isnan(product).any() else product


def _sum_of_logs(x: Array, weights: Array) -> Array:
    """Σ weights × log x along the rows. With unit weights, one log serves the product of sixteen rows."""
    whole = len(weights) // 16 * 16
    if whole and (weights == 1).all():
        products = x[:, :whole].reshape(len(x), 16, -1).prod(axis=1)
        total = np.log(products).sum(axis=1) + np.log(x[:, whole:]).sum(axis=1)
        if np.isfinite(total).all():
            return total
    return np.log(x) @ weights
