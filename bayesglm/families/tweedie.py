"""Amounts with exact zeros, such as insurance claims: the sum of a Poisson number of gamma variables.

With variance μ^p / shape and 1 < p < 2, the number has mean λ = shape × μ^(2−p) / (2 − p). Each amount has the gamma
shape α = (2 − p)/(p − 1), and the rate shape × μ^(1−p) / (p − 1). So P(y = 0) = e^−λ, and above zero

    p(y) = exp(−λ − rate × y) / y × Σ_j (λ (rate × y)^α)^j / (j! Γ(jα)).

μ cancels from the terms of that series, whose logs are concave in j (Dunn and Smyth 2005). They peak near
j = shape × y^(2−p) / (2 − p), with a spread of √(j (p − 1)). Only those near the peak are summed.
"""

from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.special import gammainc, gammaln, xlogy

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..priors.distributions import LogNormal, Positive, Uniform
from .abilities import MassAtZero
from .custom_pymc import CustomDistribution
from .general import General, Summary
from .parameter import Parameter, in_rows, is_constant
from .poisson import random_counts

POWER_LIMITS = (1.01, 1.99)  # Nearer to 1 the density is a comb of spikes, and nearer to 2 zeros are impossible.
POWER = Parameter("power", limits=(1, 2), default_limits=POWER_LIMITS, levels_off=True)
MIDDLE_POWER = 1.5
SHAPE_WIDTH = 2.5  # of the default prior for the log of the shape

REACH = 9  # spreads to each side of the peak; a normal curve has fallen by e^−40 there
MARGIN = 10  # further terms above it, since near j = 1 the upper tail is a Poisson's, and longer than a normal's
STRIDE = 0.7  # in spreads; summing every so many terms of a wide peak errs by exp(−2π² / 0.7²), which is rounding
FEW_TERMS = 120  # So many from j = 1, whose gamma functions all rows share, are quicker than a window for each row.
MOST_PEAK = 1e14  # Beyond it whole numbers are lost in rounding, and so is the density.
BATCH_GROWTH = 1.5  # Rows are summed together if the numbers of terms that they need are within this ratio.
NODES, LAST_COEFFICIENTS = 48, 4  # of an interpolant of the series; and those that show its error
INTERPOLATION_ERROR = 1e-10  # in one row's log density
PYMC_TERMS = 160  # enough for the widest peak that reaches j = 1


class Tweedie(General, MassAtZero, built_in=True):
    name = "tweedie"
    links = ("log",)
    support = "0 or more"
    means = (0, np.inf)

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return Parameter("shape", -1), POWER

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return y >= 0

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        """The shape has the units of μ^(p−2), so its prior is that for the middle power."""
        if parameter.name == "power":
            return Uniform(*POWER_LIMITS)
        return LogNormal((MIDDLE_POWER - 2) * np.log(mean or 1), SHAPE_WIDTH)

    def first_guess(self, summary: Summary) -> Array:
        return np.array([(summary.mean or 1) ** MIDDLE_POWER / summary.sd**2, POWER.positive(MIDDLE_POWER)])

    def _compound(self, eta: Array, aux: Any) -> tuple[Array, Array]:
        """λ, and each amount's rate."""
        shape, p, mu = aux[0], POWER.value(aux[1]), self.link.inverse(eta)
        per_mean = shape * np.exp((1 - p) * np.log(mu))
        return per_mean * mu / (2 - p), per_mean / (p - 1)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        count, rate = self._compound(eta, aux)
        return _log_series(y, aux[0], POWER.value(aux[1])) - count - rate * y

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        if not all(map(is_constant, aux)):
            return super().log_likelihood(block, eta, aux)
        count, rate = self._compound(eta[0], aux)
        positive, w = block.y > 0, block.weights
        series = _summed_series(block.y[positive], w[positive], *np.atleast_2d(aux[0], POWER.value(aux[1])))
        return series - count @ w - rate @ (w * block.y)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        mu = self.link.inverse(eta)
        return (y - mu) * self.link.derivative(eta) / self.variance(mu, aux)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu ** POWER.value(aux[1]) / aux[0]

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """Roughly: a row tells about its log variance as a normal one does, and a little about the power besides."""
        matrix, slope = super().joint_information(eta, aux), POWER.slope(aux[1])
        of_log_variance = slope * np.log(self.link.inverse(eta[0]))
        matrix[1, 2] = matrix[2, 1] = -of_log_variance / 2
        matrix[2, 2] = of_log_variance**2 / 2 + slope
        return matrix

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """A sum over the number of amounts, in strides that are short beside both its spread and the gamma's."""
        (count, rate), p = self._compound(eta, aux), POWER.value(aux[1])
        first, stride, terms = _window(count, np.sqrt(count), np.sqrt(count * (p - 1)))
        total, scaled = np.exp(-count), rate * np.maximum(y, 0)
        for k in range(int(terms.max())):
            j = first + k * stride
            total = total + stride * np.exp(xlogy(j, count) - count - gammaln(j + 1)) * gammainc(j / aux[1], scaled)
        return np.where(y < 0, 0, np.minimum(total, 1))

    def cdf_below(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.where(y > 0, self.cdf(y, eta, aux), 0)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """α is the reciprocal of the power's odds."""
        count, rate = self._compound(eta, aux)
        return rng.gamma(random_counts(rng, count) / aux[1], 1 / rate)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        def random(rng: np.random.Generator, mu: Array, shape: Array, power: Array) -> Array:
            return self.random(rng, self.link.link(mu), (shape, POWER.positive(power)))

        arguments = {"mu": self.link.pymc_inverse(eta), "shape": aux[0], "power": aux[1]}
        return CustomDistribution(_pymc_log_density, random, discrete=False), arguments


def _window(peak: Array, spread: Array, detail: Array) -> tuple[Array, Array, Array]:
    """The first j, the stride and the number of terms. A stride is safe only where the terms vanish before j = 1."""
    usable = peak < MOST_PEAK
    peak, spread, detail = (np.where(usable, value, 1) for value in (peak, spread, detail))
    first = np.where(peak + REACH * spread < FEW_TERMS, 1, np.maximum(np.floor(peak - REACH * spread) - 1, 1))
    stride = np.where(first > 1, np.maximum(np.floor(STRIDE * detail), 1), 1)
    return first, stride, np.ceil((peak + REACH * spread + MARGIN - first) / stride)


def _summed_series(y: Array, weights: Array, shape: Array, p: Array) -> Array:
    """The weighted sum of `_log_series` over positive responses, for each draw of a constant shape and power.

    It is an analytic function of log y, so a Chebyshev interpolant through a few points usually has all its digits.
    The last coefficients show whether it does. A draw for which they do not vanish is summed row by row.
    """
    total, rough = np.zeros(len(p)), np.ones(len(p), bool)
    if len(y) > 2 * NODES and y.min() < y.max():
        middle, half_width = np.log(y.max() * y.min()) / 2, np.log(y.max() / y.min()) / 2
        nodes = chebpts1(NODES)
        at_nodes = _log_series(np.exp(middle + half_width * nodes), shape, p)
        coefficients = at_nodes @ np.linalg.inv(chebvander(nodes, NODES - 1)).T
        total = coefficients @ (weights @ chebvander((np.log(y) - middle) / half_width, NODES - 1))
        rough = ~(np.abs(coefficients[:, -LAST_COEFFICIENTS:]).max(axis=1) < INTERPOLATION_ERROR)
    if len(y) and rough.any():
        total[rough] = _log_series(y, shape[rough], p[rough]) @ weights
    return total


def _log_series(y: Array, shape: Array, p: Array) -> Array:
    """The log of the series over y; zero where y is zero."""
    result = np.zeros(np.broadcast_shapes(np.shape(y), np.shape(shape), np.shape(p)))

    positive = np.broadcast_to(y > 0, result.shape)
    y = np.where(y > 0, y, 1)
    peak = shape * np.exp((2 - p) * np.log(y)) / (2 - p)
    spread = np.sqrt(peak * (p - 1))
    first, stride, terms = _window(peak, spread, spread)
    needed = np.where(positive, terms, 0).reshape(-1, result.shape[-1]).max(axis=0)
    batches = np.ceil(np.log(np.maximum(needed, 1)) / np.log(BATCH_GROWTH))
    for batch in np.unique(batches[needed > 0]):
        rows = np.flatnonzero(batches == batch)
        start, step = (first[..., rows], stride[..., rows]) if np.any(first[..., rows] > 1) else np.ones((2, 1))
        result[..., rows] = _log_sum(peak[..., rows], in_rows(p, rows), start, step, int(needed[rows].max()))
    return np.where(positive, np.where(peak < MOST_PEAK, result - np.log(y), -np.inf), 0)


def _log_sum(peak: Array, p: Array, first: Array, stride: Array, terms: int) -> Array:
    alpha = (2 - p) / (p - 1)
    log_ratio = (1 + alpha) * np.log(peak) + alpha * np.log(alpha)

    def log_term(j: Array) -> Array:
        return j * log_ratio - (gammaln(j + 1) + gammaln(j * alpha))

    largest = log_term(np.maximum(np.round(peak), 1))
    total = sum(np.exp(log_term(first + k * stride) - largest) for k in range(terms))
    return largest + np.log(stride * total)


def _pymc_log_density(y: Any, mu: Any, shape: Any, power: Any) -> Any:
    """From the definition, with PyMC's own Poisson and gamma densities, so that it is a check on the series above."""
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.gradient import disconnected_grad

    count, rate = shape * mu ** (2 - power) / (2 - power), shape * mu ** (1 - power) / (power - 1)
    amount = pt.switch(y > 0, y, mu)
    likeliest = disconnected_grad(shape * amount ** (2 - power) / (2 - power))
    spread = pt.sqrt(likeliest * disconnected_grad(power - 1))
    fewest = pt.maximum(pt.floor(likeliest - 10 * spread) - 5, 1)
    every = pt.switch(fewest > 1, pt.ceil(spread / 6), 1)
    needed = pt.max(pt.switch(pt.isnan(spread), 0, (likeliest + 10 * spread + 15 - fewest) / every))
    number = fewest[..., None] + every[..., None] * pt.arange(pt.clip(needed, 1, PYMC_TERMS).astype("int64"))
    of_number = pm.logp(pm.Poisson.dist(count[..., None]), number)
    summed = pm.Gamma.dist(alpha=number * ((2 - power) / (power - 1))[..., None], beta=rate[..., None])
    positive = pm.math.logsumexp(of_number + pm.logp(summed, amount[..., None]), axis=-1, keepdims=False)
    return pt.switch(y > 0, positive + pt.log(every), -count)
