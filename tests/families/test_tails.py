"""Far in the tails, every value that a float can hold is right.

Expected values come from the textbook densities in decimal arithmetic, which neither overflows nor cancels here.
"""

import decimal
import math
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesglm.compute.blocks import Block
from bayesglm.families import FAMILIES
from tests.simulate import PAIRS

FAR = [-1000.0, -750.0, -700.0, -300.0, 300.0, 700.0, 750.0, 1000.0]
DIGITS = 520  # 1 − μ must keep some when μ is within e⁻¹⁰⁰⁰ of 1.
AUX, TRIALS = 2, 6
TINY = 1e-300  # Below this, floats run out of digits.
LOG_ROOT_TAU = Decimal(math.log(2 * math.pi) / 2)

# μ, and its derivative as a function of eta and μ.
LINKS = {
    "identity": (lambda eta: eta, lambda eta, mu: 1),
    "log": (Decimal.exp, lambda eta, mu: mu),
    "inverse": (lambda eta: 1 / eta, lambda eta, mu: -mu * mu),
    "inverse_squared": (lambda eta: 1 / eta.sqrt(), lambda eta, mu: -(mu**3) / 2),
    "sqrt": (lambda eta: eta * eta, lambda eta, mu: 2 * eta),
    "logit": (lambda eta: 1 / (1 + (-eta).exp()), lambda eta, mu: mu * (1 - mu)),
}


def ln(x):
    return Decimal(x).ln()


def textbook(name, y, mu, m):
    """The log density, and the variance of one trial. The extra parameter is 2."""
    match name:
        case "gaussian":
            return -((y - mu) ** 2) / 8 - ln(2) - LOG_ROOT_TAU, 4
        case "lognormal":
            return -((ln(y) - mu) ** 2) / 8 - ln(2 * y) - LOG_ROOT_TAU, 4
        case "bernoulli" | "binomial":
            return ln(math.comb(m, y)) + y * ln(mu) + (m - y) * ln(1 - mu), mu * (1 - mu)
        case "poisson":
            return y * ln(mu) - mu - ln(math.factorial(y)), mu
        case "negative_binomial":
            return ln(y + 1) + 2 * ln(2 / (2 + mu)) + y * ln(mu / (2 + mu)), mu + mu * mu / 2
        case "gamma":
            return 2 * ln(2 / mu) + ln(y) - 2 * y / mu, mu * mu / 2
        case "inverse_gaussian":
            return ln(Decimal(2) / y**3) / 2 - LOG_ROOT_TAU - (y - mu) ** 2 / (mu * mu * y), mu**3 / 2


def agrees(actual, expected):
    """Where the true value is beyond a float's range, no finite one may stand for it."""
    actual, expected = np.asarray(actual).item(), float(expected)
    if math.isfinite(expected):
        assert_allclose(actual, expected, rtol=1e-11, atol=TINY)
    else:
        assert not math.isfinite(actual)


@pytest.fixture(autouse=True)
def _quiet_and_precise():
    with np.errstate(all="ignore"), decimal.localcontext(prec=DIGITS):
        yield


CASES = [(*pair, far) for pair in PAIRS if pair[1] in LINKS for far in FAR if FAMILIES[pair[0]](pair[1]).in_range(far)]


@pytest.mark.parametrize(("name", "link", "far"), CASES)
def test_density_score_information_and_deviance(name, link, far):
    family, eta, m = FAMILIES[name](link), np.full((1, 1, 1), far), TRIALS if name == "binomial" else 1
    mu = LINKS[link][0](Decimal(far))
    slope = LINKS[link][1](Decimal(far), mu)
    for y in {"bernoulli": [0, 1], "binomial": [0, 3, 6]}.get(name, [0, 3] if family.discrete else [3]):
        density, variance = textbook(name, y, mu, m)
        working, row = ln(y) if name == "lognormal" else Decimal(y), np.array([float(y)])
        agrees(family.log_density(row, eta, AUX, m), density)
        agrees(family.information(eta, AUX, m), m * slope * slope / variance)
        agrees(family.score(row, eta, AUX, m), (working - m * mu) * slope / variance)
        certain = family.discrete and (y == 0 or (y == m and family.means == (0, 1)))
        saturated = 0 if certain else textbook(name, y, working / m, m)[0]
        agrees(family.deviance(row, eta, AUX, m), 2 * (saturated - density))


@pytest.mark.parametrize(("name", "link", "far"), CASES)
def test_fast_sums(name, link, far):
    family, m = FAMILIES[name](link), TRIALS if name == "binomial" else 1
    block = Block(np.zeros((32, 1)), np.ones(32), np.ones(32), np.full(32, float(m)), np.zeros(32))
    near = math.copysign(0.5, far)
    eta = np.array([near, far])[None, :, None] * np.ones(32)
    at_near, at_far = (textbook(name, 1, LINKS[link][0](Decimal(at)), m)[0] for at in (near, far))
    agrees(np.diff(family.log_likelihood(block, eta.copy(), AUX)), 32 * (at_far - at_near))
    agrees(np.diff(family.likelihood_and_score(block, eta, AUX)[0]), 32 * (at_far - at_near))


@pytest.mark.parametrize("far", FAR)
@pytest.mark.parametrize("y", [0, 1])
def test_probit(far, y):
    family, eta, sign = FAMILIES["bernoulli"]("probit"), np.array([far]), 2 * y - 1
    agrees(family.log_density(np.array([y]), eta), stats.norm.logcdf(sign * far))
    t = abs(far)
    mills = t + 1 / t - 2 / t**3 + 10 / t**5  # φ(t)/Φ(−t), whose next term is below rounding
    agrees(family.score(np.array([y]), eta), sign * mills if sign * far < 0 else 0)
    agrees(family.information(eta), 0)


@pytest.mark.parametrize("far", FAR)
def test_cloglog(far):
    """With r = eᵉᵗᵃ a failure has probability e⁻ʳ, so a success has r to rounding on the left and 1 on the right."""
    family, eta, rate = FAMILIES["bernoulli"]("cloglog"), np.array([far]), Decimal(far).exp()
    agrees(family.log_density(np.zeros(1), eta), -rate)
    agrees(family.score(np.zeros(1), eta), -rate)
    agrees(family.log_density(np.ones(1), eta), min(far, 0))
    agrees(family.score(np.ones(1), eta), far < 0)
    agrees(family.information(eta), rate if far < 0 else 0)


@pytest.mark.parametrize("far", FAR)
@pytest.mark.parametrize("gap", [1.0, 2000.0])
def test_softmax(far, gap):
    """Its terms are differences of numbers as large as eta, so they are right to the rounding of those."""
    family, y = FAMILIES["categorical"]().with_classes(3), np.arange(3)
    eta, log_p = np.array([far, far - gap])[:, None, None] * np.ones(3), special.log_softmax([0, far, far - gap])
    p, rounding = np.exp(log_p[1:]), 4 * np.spacing(abs(far))
    assert_allclose(family.log_density(y, eta)[0, 0], log_p, rtol=1e-14, atol=rounding)
    assert_allclose(family.score(y, eta)[:, 0], np.eye(3)[1:] - p[:, None], atol=rounding)
    assert_allclose(family.information(eta)[:, :, 0, 0], np.diag(p) - np.outer(p, p), atol=rounding)


@pytest.mark.parametrize(("name", "link"), PAIRS)
def test_a_far_draw_does_not_change_the_likelihood_of_the_others_in_its_batch(name, link):
    family = FAMILIES[name](link).with_classes(3) if name == "categorical" else FAMILIES[name](link)
    block = Block(np.ones((2, 1)), np.ones(2), np.ones(2), np.full(2, TRIALS if family.has_trials else 1), np.zeros(2))
    near = -0.5 if name in ("bernoulli", "binomial") else 0.5
    eta = np.tile(np.array([near, 900.0])[:, None], (family.predictors, 1, 2))
    with np.errstate(all="ignore"):
        together = family.log_likelihood(block, eta.copy(), np.full((2, 1), AUX))
    assert_allclose(together[0], family.log_likelihood(block, eta[:, :1].copy(), np.full((1, 1), AUX))[0])
