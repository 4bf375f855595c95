"""One suite that every family must pass, with every link."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy import integrate, special, stats

import bayesglm as bg
from bayesglm.compute.blocks import Block
from bayesglm.families import FAMILIES
from tests.simulate import INVERSE_LINKS, PAIRS

AUX, TRIALS = 1.7, 6
SCIPY = {
    "gaussian": lambda mu: stats.norm(mu, AUX),
    "lognormal": lambda mu: stats.lognorm(AUX, scale=np.exp(mu)),
    "bernoulli": stats.bernoulli,
    "binomial": lambda mu: stats.binom(TRIALS, mu),
    "poisson": stats.poisson,
    "negative_binomial": lambda mu: stats.nbinom(AUX, AUX / (AUX + mu)),
    "gamma": lambda mu: stats.gamma(AUX, scale=mu / AUX),
    "inverse_gaussian": lambda mu: stats.invgauss(mu / AUX, scale=AUX),
}


class Case:
    """Linear predictors shaped (predictors, 1, rows), with responses and SciPy's log densities."""

    def __init__(self, name, link):
        rng = np.random.default_rng(1)
        self.family = FAMILIES[name](link, classes=3) if name == "categorical" else FAMILIES[name](link)
        self.trials = np.full(40, TRIALS if name == "binomial" else 1)
        self.eta = rng.uniform(0.3, 1.6, (self.family.predictors, 1, 40))
        if name in ("bernoulli", "binomial"):
            self.eta = -self.eta if link == "log" else self.eta - 1
        if name == "categorical":
            p = special.softmax(np.vstack([np.zeros(40), self.eta[:, 0]]), axis=0)
            self.y, self.mu = rng.integers(0, 3, 40), p[1:]
            self.expected = np.log(p[self.y, np.arange(40)])
            self.first = stats.rv_discrete(values=([0, 1, 2], p[:, 0]))
        else:
            self.mu = INVERSE_LINKS[link](self.eta[0, 0])
            law, self.first = SCIPY[name](self.mu), SCIPY[name](self.mu[0])
            self.y = law.rvs(random_state=rng)
            self.expected = law.logpmf(self.y) if self.family.discrete else law.logpdf(self.y)

    def log_density(self, eta, aux=AUX):
        return self.family.log_density(self.y, eta, aux, self.trials)[0, 0]

    def expect(self, function):
        """E f(y) in the first row, by summation or quadrature under SciPy's distribution."""
        if self.family.discrete:
            y = np.arange(min(self.first.support()[1], 400) + 1)
            return function(y) @ self.first.pmf(y)
        cuts = self.first.ppf([1e-14, 1e-6, 0.01, 0.5, 0.99, 1 - 1e-6, 1 - 1e-14])
        density = lambda y: function(np.array([y]))[..., 0] * self.first.pdf(y)  # noqa: E731
        return integrate.quad_vec(density, cuts[0], cuts[-1], points=cuts[1:-1])[0]


@pytest.fixture(params=PAIRS, ids="-".join)
def case(request):
    return Case(*request.param)


def test_density_equals_scipys(case):
    assert_allclose(case.log_density(case.eta), case.expected, rtol=1e-11)


def test_exponential_form_equals_scipys(case):
    natural = case.family.natural(case.mu, AUX)
    assert_allclose(case.family.exponential_form(case.y, natural, AUX, case.trials), case.expected, rtol=1e-10)


def test_density_equals_pymcs(case):
    eta = case.eta[:, 0].T if case.family.predictors > 1 else case.eta[0, 0]
    distribution, arguments = case.family.pymc(pm.math.as_tensor(eta), AUX, case.trials)
    logp = pm.logp(distribution.dist(**arguments), case.y).eval(mode=Mode("py", "fast_run"))
    assert_allclose(logp, case.log_density(case.eta), rtol=1e-9)


def test_log_partition_generates_the_moments_of_the_statistic(case):
    natural = np.array([np.broadcast_to(part, 40)[0] for part in case.family.natural(case.mu, AUX)])
    h = 2e-4 * np.diag(np.maximum(np.abs(natural), 0.01))

    def slope(at):
        a = lambda point: case.family.log_partition(tuple(point), AUX, case.trials[0])  # noqa: E731
        return np.array([(a(at + step) - a(at - step)) / (2 * step.sum()) for step in h])

    def statistic(y):
        return np.array(case.family.statistic(y))

    mean = case.expect(statistic)
    covariance = case.expect(lambda y: statistic(y)[:, None] * statistic(y)[None]) - np.outer(mean, mean)
    assert_allclose(slope(natural), mean, rtol=1e-5, atol=1e-6)
    curvature = [(slope(natural + step) - slope(natural - step)) / (2 * step.sum()) for step in h]
    assert_allclose(curvature, covariance, rtol=1e-4, atol=1e-5)


def test_scores_match_finite_differences(case):
    score = case.family.score(case.y, case.eta, AUX, case.trials)
    for k, step in enumerate(1e-6 * np.eye(len(case.eta))[:, :, None, None]):
        slope = (case.log_density(case.eta + step) - case.log_density(case.eta - step)) / 2e-6
        assert_allclose(score[k, 0], slope, rtol=1e-6, atol=1e-7)
    if case.family.aux_name:
        slope = (case.log_density(case.eta, AUX * np.exp(1e-6)) - case.log_density(case.eta, AUX / np.exp(1e-6))) / 2e-6
        assert_allclose(case.family.aux_score(case.y, case.eta, AUX)[0, 0], slope, rtol=1e-6, atol=1e-7)


def test_information_is_the_variance_of_the_score(case):
    eta, trials = case.eta[:, 0, :1], case.trials[0]

    def square(y):
        score = case.family.score(y, eta, AUX, trials)
        return score[:, None] * score[None]

    assert_allclose(case.family.information(eta, AUX, trials).ravel(), case.expect(square).ravel(), rtol=1e-6)


@pytest.mark.parametrize("weight", [1.0, 3.0])
def test_fast_sums_equal_the_sum_of_densities(case, weight):
    block = Block(np.zeros((40, 1)), case.y.astype(float), np.full(40, weight), case.trials * 1.0, np.zeros(40))
    eta, aux = case.eta * np.array([1, 0.8, 1.1])[:, None], np.array([[AUX], [0.6], [3.0]])
    expected = case.family.log_density(case.y, eta, aux, case.trials)[0] @ block.weights
    value, score = case.family.likelihood_and_score(block, eta.copy(), aux)
    assert_allclose(np.diff(case.family.log_likelihood(block, eta.copy(), aux)), np.diff(expected), rtol=1e-9)
    assert_allclose(np.diff(value), np.diff(expected), rtol=1e-9)
    assert_allclose(score, case.family.score(case.y, eta, aux, case.trials), atol=1e-12)


@pytest.mark.parametrize("far", [-200.0, 200.0])
@np.errstate(all="ignore")
def test_nothing_overflows_far_in_the_tails(case, far):
    eta = np.full_like(case.eta, far if case.family.in_range(np.array(far)) else -far)
    assert np.isfinite(case.log_density(eta)).all()
    assert np.isfinite(case.family.score(case.y, eta, AUX, case.trials)).all()
    assert np.isfinite(case.family.information(eta, AUX, case.trials)).all()


def test_random_draws_follow_the_distribution(case):
    eta = np.repeat(case.eta[:, :, :1], 20_000, axis=2)
    draws = case.family.random(np.random.default_rng(0), eta, AUX, case.trials[0]).ravel()
    cuts = case.first.ppf([0.1, 0.5, 0.9])
    assert_allclose((draws[:, None] <= cuts).mean(axis=0), case.first.cdf(cuts), atol=4.5 * 0.5 / np.sqrt(20_000))


def test_distribution_function_equals_scipys(case):
    eta, trials = case.eta[:, :, :1], case.trials[0]
    inside = case.first.ppf([1e-6, 0.1, 0.5, 0.9, 1 - 1e-6])
    anywhere = np.concatenate([inside, [-1, 0, 0.5, 50]])
    atoms = case.first.pmf(inside) if case.family.discrete else 0
    assert case.family.has_cdf
    assert_allclose(case.family.cdf(anywhere, eta, AUX, trials)[0, 0], case.first.cdf(anywhere), atol=1e-12)
    assert_allclose(case.family.cdf_below(inside, eta, AUX, trials)[0, 0], case.first.cdf(inside) - atoms, atol=1e-12)


def test_distribution_functions_reach_their_limits_as_the_shape_grows():
    y, z = np.arange(12.0), np.linspace(-3, 3, 7)
    assert_allclose(bg.families.NegativeBinomial().cdf(y, np.log(4), 1e15), stats.poisson.cdf(y, 4), atol=1e-9)
    assert_allclose(bg.families.InverseGaussian("log").cdf(1 + 1e-6 * z, 0.0, 1e12), stats.norm.cdf(z), atol=1e-5)


def test_known_variance_has_one_natural_parameter():
    family = bg.Model("y ~ 1", {"y": [1.0, 2.5]}, prior_aux=bg.Fixed(2)).family
    y, (eta,) = np.array([0.3, -4.0]), family.natural(1.5)
    assert eta == 1.5 / 4
    assert_allclose(family.exponential_form(y, (eta,)), stats.norm.logpdf(y, 1.5, 2))
    assert len(bg.families.Gaussian().natural(1.5, 2.0)) == 2


@pytest.mark.parametrize("shape", [2e4, 1e9, 1e15])
def test_negative_binomial_tends_to_poisson_without_cancellation(shape):
    y, family = np.arange(12.0), bg.families.NegativeBinomial()
    first_order = ((y - 4) ** 2 - y) / (2 * shape)
    tolerance = 200 / shape**2 + 1e-13
    assert_allclose(family.log_density(y, np.log(4), shape), stats.poisson.logpmf(y, 4) + first_order, atol=tolerance)
    assert_allclose(family.aux_score(y, np.log(4), shape), -first_order, atol=2 * tolerance)
