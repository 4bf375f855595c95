"""Classes that were written to the first release's manual. They are copied here, and must never need an edit."""

import numpy as np
import pymc as pm
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import gamma

import bayesglm as bg
from bayesglm.families.general import General


class Waiting(bg.families.Family):
    """The exponential distribution."""

    name, links, means, support = "waiting", ("log",), (0, np.inf), "above zero"

    def natural(self, mu, aux=None):
        return (-1 / mu,)

    def statistic(self, y):
        return (y,)

    def log_partition(self, natural, aux=None, trials=1):
        return -np.log(-natural[0])

    def log_base(self, y, aux=None, trials=1):
        return np.zeros_like(y)

    def variance(self, mu, aux=None):
        return mu**2

    def in_support(self, y, trials=1):
        return y > 0

    def random(self, rng, eta, aux=None, trials=1):
        return rng.exponential(self.link.inverse(eta))

    def pymc(self, eta, aux, trials):
        return pm.Exponential, {"scale": self.link.pymc_inverse(eta)}


class Cauchit(bg.families.Link):
    name, unitless, means = "cauchit", True, (0, 1)

    def link(self, mu):
        return np.tan(np.pi * (mu - 0.5))

    def inverse(self, eta):
        return 0.5 + np.arctan(eta) / np.pi

    def derivative(self, eta):
        return 1 / (np.pi * (1 + eta**2))

    def pymc_inverse(self, eta):
        return 0.5 + eta.arctan() / np.pi


class Weibull(bg.families.Family):
    """A Weibull distribution of known shape k. μ is its scale, and T(y) = yᵏ."""

    name, links, means, support = "known_weibull", ("log", "identity"), (0, np.inf), "above zero"

    def __init__(self, k, link=None):
        super().__init__(link)
        self.k = k

    def natural(self, mu, aux=None):
        return (-(mu**-self.k),)

    def statistic(self, y):
        return (y**self.k,)

    def log_partition(self, natural, aux=None, trials=1):
        return -np.log(-natural[0])

    def log_base(self, y, aux=None, trials=1):
        return np.log(self.k) + (self.k - 1) * np.log(y)

    def mean(self, eta, aux=None):
        return self.link.inverse(eta) * gamma(1 + 1 / self.k)

    def variance(self, mu, aux=None):
        return mu**2 * (gamma(1 + 2 / self.k) - gamma(1 + 1 / self.k) ** 2)

    def response_variance(self, mean, aux=None):
        return self.variance(mean / gamma(1 + 1 / self.k))

    def in_support(self, y, trials=1):
        return y > 0

    def random(self, rng, eta, aux=None, trials=1):
        return self.link.inverse(eta) * rng.weibull(self.k, np.shape(eta))

    def pymc(self, eta, aux, trials):
        return pm.Weibull, {"alpha": self.k, "beta": self.link.pymc_inverse(eta)}


class Logistic(General):
    """One that is not an exponential family, with what the page on architecture asked for."""

    name, links, aux_name = "logistic", ("identity",), "sigma"

    def log_density(self, y, eta, aux=None, trials=1):
        return stats.logistic.logpdf(y, eta, aux)

    def score(self, y, eta, aux=None, trials=1):
        return np.tanh((y - eta) / (2 * aux)) / aux

    def variance(self, mu, aux=None):
        return (np.pi * aux) ** 2 / 3 * np.ones_like(mu)

    def cdf(self, y, eta, aux=None, trials=1):
        return stats.logistic.cdf(y, eta, aux)

    def random(self, rng, eta, aux=None, trials=1):
        return rng.logistic(eta, aux)

    def pymc(self, eta, aux, trials):
        return pm.Logistic, {"mu": eta, "s": aux}


RNG = np.random.default_rng(0)
X = RNG.normal(size=200)
DATA = {"x": X, "wait": RNG.exponential(np.exp(X)), "late": X + RNG.standard_cauchy(200) > 0}
DATA["life"] = np.exp(1 + 0.5 * X) * RNG.weibull(2.5, 200)
EXPONENTIAL = sm.families.Gamma(sm.families.links.Log())


def theirs(y, family):
    return sm.GLM(y, sm.add_constant(X), family).fit(tol=1e-12).params


def test_a_family():
    model = bg.Model("wait ~ x", DATA, family=Waiting)
    assert_allclose(model.mle().coef, theirs(DATA["wait"], EXPONENTIAL), atol=1e-5)
    assert model.fit(seed=1).check().passed


def test_a_link():
    model = bg.Model("late ~ x", DATA, family="bernoulli", link=Cauchit)
    assert_allclose(model.mle().coef, theirs(DATA["late"], sm.families.Binomial(sm.families.links.Cauchy())), atol=1e-5)


def test_a_family_with_state(tmp_path):
    """y to the power k is exponential."""
    model = bg.Model("life ~ x", DATA, family=Weibull(2.5, "identity"), link="log")
    assert_allclose(model.mle().coef, theirs(DATA["life"] ** 2.5, EXPONENTIAL) / 2.5, atol=1e-5)
    fit = model.fit(seed=1)
    fit.save(tmp_path / "life.nc")
    assert_array_equal(bg.load(tmp_path / "life.nc", family=Weibull(2.5)).predict(DATA), fit.predict(DATA))


def test_a_family_that_is_not_exponential():
    model = bg.Model("x ~ 1", DATA, family=Logistic)
    assert_allclose(model.mle().table["estimate"], stats.logistic.fit(X), atol=1e-5)
    assert model.fit(seed=1).check().passed


@pytest.mark.parametrize("options", [{}, {"weights": "wait", "weight_kind": "precision"}])
def test_a_models_family_has_each_part_of_the_exponential_form(options):
    family, y = bg.Model("life ~ x", DATA, family="gamma", link="log", **options).family, np.array([0.5, 2.0])
    eta = family.natural(3.0, 2.0)
    log_p = family.log_base(y) + np.dot(eta, family.statistic(y)) - family.log_partition(eta)
    assert_allclose(log_p, stats.gamma.logpdf(y, 2, scale=1.5))
