"""Families that users write: with state, with an extra parameter, and with a statistic other than y."""

from functools import cached_property

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import bayesglm as bg
from bayesglm.families import Categorical, Family, Gamma, NegativeBinomial, Poisson
from bayesglm.families.links import Identity, Log

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, 200)
K = 2.5
DATA = pd.DataFrame({"x": X, "y": 40 * np.exp(0.4 * X) * RNG.weibull(K, 200)})
DATA["share"] = RNG.beta(8 * special.expit(X), 8 * special.expit(-X))
DATA["count"] = RNG.poisson(np.exp(1 + X))


class Weibull(Family):
    """T = yᵏ for a known k, and μ = (factor × scale) ** power."""

    name, links, means = "weibull_k", ("log", "identity"), (0, np.inf)

    def __init__(self, k, link=None, *, factor=1.0, power=1.0):
        super().__init__(link)
        self.k, self.factor, self.power = k, factor, power

    def scale(self, mu):
        return mu ** (1 / self.power) / self.factor

    def natural(self, mu, aux=None):
        return (-(self.scale(mu) ** -self.k),)

    def statistic(self, y):
        return (y**self.k,)

    def log_partition(self, natural, aux=None, trials=1):
        return -np.log(-natural[0])

    def log_base(self, y, aux=None, trials=1):
        return np.log(self.k) + (self.k - 1) * np.log(y)

    def variance(self, mu, aux=None):
        return mu**2 if self.power == self.k else self.scale(mu) ** 2 * stats.weibull_min.var(self.k)

    def mean(self, eta, aux=None):
        return self.scale(self.link.inverse(eta)) * special.gamma(1 + 1 / self.k)

    def in_support(self, y, trials=1):
        return y > 0

    def random(self, rng, eta, aux=None, trials=1):
        return self.scale(self.link.inverse(eta)) * rng.weibull(self.k, np.shape(eta))

    def pymc(self, eta, aux, trials):
        return pm.Weibull, {"alpha": self.k, "beta": self.scale(self.link.pymc_inverse(eta))}


class Beta(Family):
    """Both components of T bear on the mean, and the extra parameter is a + b."""

    name, links, means, aux_name = "own_beta", ("logit",), (0, 1), "shape"

    def natural(self, mu, aux=None):
        return mu * aux, (1 - mu) * aux

    def statistic(self, y):
        return np.log(y), np.log1p(-y)

    def log_partition(self, natural, aux=None, trials=1):
        return special.betaln(*natural)

    def log_base(self, y, aux=None, trials=1):
        return -np.log(y) - np.log1p(-y)

    def variance(self, mu, aux=None):
        return mu * (1 - mu) / (1 + aux)

    def in_support(self, y, trials=1):
        return (y > 0) & (y < 1)

    def random(self, rng, eta, aux=None, trials=1):
        return rng.beta(*self.natural(self.link.inverse(eta), aux))

    def pymc(self, eta, aux, trials):
        mu = pm.math.sigmoid(eta)
        return pm.Beta, {"alpha": mu * aux, "beta": (1 - mu) * aux}


class Noise(Family):
    """A normal distribution with T(y) = y, a `sigma`, and a known multiple of that as its state."""

    name, links, aux_name, dispersion_power = "noise", ("identity", "log"), "sigma", 2

    def __init__(self, multiple):
        super().__init__()
        self.multiple = multiple

    def natural(self, mu, aux=None):
        return (mu / self.variance(1.0, aux),)

    def statistic(self, y):
        return (y,)

    def log_partition(self, natural, aux=None, trials=1):
        return natural[0] ** 2 * self.variance(1.0, aux) / 2

    def log_base(self, y, aux=None, trials=1):
        return stats.norm.logpdf(y, 0, self.multiple * aux)

    def variance(self, mu, aux=None):
        return (self.multiple * aux) ** 2 * np.ones_like(mu)

    def random(self, rng, eta, aux=None, trials=1):
        return rng.normal(self.link.inverse(eta), self.multiple * aux)

    def pymc(self, eta, aux, trials):
        return pm.Normal, {"mu": self.link.pymc_inverse(eta), "sigma": self.multiple * aux}


def optimum(log_density, start):
    options = {"xatol": 1e-9, "fatol": 1e-12, "maxiter": 5000}
    return optimize.minimize(lambda b: -log_density(b).sum(), start, method="Nelder-Mead", options=options).x


MEANINGS = {
    "scale": {},
    "mean of y": {"factor": special.gamma(1 + 1 / K)},
    "mean of T": {"power": K},
    "rate": {"power": -K},
}


@pytest.mark.parametrize("meaning", MEANINGS)
def test_a_statistic_other_than_y(meaning):
    family = Weibull(K, **MEANINGS[meaning])
    model = bg.Model("y ~ x", DATA, family=family)
    b = optimum(lambda b: stats.weibull_min.logpdf(DATA.y, K, scale=np.exp(b[0] + b[1] * X)), [3, 0])
    mle, scale = model.mle(), np.exp(b[0] + b[1] * X)
    assert_allclose(mle.coef, family.power * (b + np.array([np.log(family.factor), 0])), rtol=1e-6)
    design = np.column_stack([np.ones(200), X])
    assert_allclose(mle.se, abs(family.power) / K * np.sqrt(np.diag(np.linalg.inv(design.T @ design))), rtol=1e-6)
    ratio = (DATA.y / scale) ** K  # This is exponential with mean 1.
    assert_allclose(mle.deviance, 2 * np.sum(ratio - 1 - np.log(ratio)), rtol=1e-8)
    assert_allclose(mle.residuals("pearson"), np.sign(family.power) * (ratio - 1), atol=1e-5)
    assert_array_equal(np.sign(mle.residuals("deviance")), np.sign(family.power * (ratio - 1)))
    null = family.power * np.log(family.factor * np.mean(DATA.y**K) ** (1 / K))
    assert_allclose(model.priors["Intercept"].t[1], null, rtol=1e-6)
    assert model.fit(seed=1).check().passed


def test_a_statistic_other_than_y_under_a_bounded_link():
    b = optimum(lambda b: stats.weibull_min.logpdf(DATA.y, K, scale=b[0] + b[1] * X), [40, 10])
    assert_allclose(bg.Model("y ~ x", DATA, family=Weibull(K), link="identity").mle().coef, b, rtol=1e-6)


def test_state_that_changes_between_models_is_followed():
    family = Weibull(1.0)
    bg.Model("y ~ x", DATA, family=family).mle()
    family.k = K
    b = optimum(lambda b: stats.weibull_min.logpdf(DATA.y, K, scale=np.exp(b[0] + b[1] * X)), [3, 0])
    assert_allclose(bg.Model("y ~ x", DATA, family=family).mle().coef, b, rtol=1e-6)


def test_counts_without_zeros():
    """T is y, but μ is not its mean. A level in which every count is 1 has no finite estimate."""

    class Positive(Poisson):
        name = "positive_poisson"
        log_density, log_likelihood = Family.log_density, Family.log_likelihood
        score, information, deviance = Family.score, Family.information, Family.deviance

        def log_partition(self, natural, aux=None, trials=1):
            return np.log(np.expm1(np.exp(natural[0])))

        def in_support(self, y, trials=1):
            return y >= 1

    data = DATA[DATA["count"] > 0]

    def log_density(b):
        law = stats.poisson(np.exp(b[0] + b[1] * data.x))
        return law.logpmf(data["count"]) - law.logsf(0)

    assert_allclose(bg.Model("count ~ x", data, family=Positive).mle().coef, optimum(log_density, [1, 1]), rtol=1e-6)
    with pytest.warns(bg.DataWarning, match="separat"):
        bg.Model("y ~ g", {"y": [2, 3, 1, 4, 1, 1, 1], "g": list("aaaabbb")}, family=Positive).mle()


def test_effects_and_residuals_follow_a_mean_that_is_overridden():
    family, eta = Weibull(K), np.array([0.3, 2.0])
    mean = stats.weibull_min.mean(K, scale=np.exp(eta))
    assert_allclose(family.mean_derivative(eta)(1.0), mean, rtol=1e-9)
    assert_allclose(family.residual(np.ones(2), eta), 1 - mean)


def test_an_extra_parameter_with_two_statistics(tmp_path):
    def log_density(b):
        mu = special.expit(b[0] + b[1] * X)
        return stats.beta.logpdf(DATA.share, mu * np.exp(b[2]), (1 - mu) * np.exp(b[2]))

    model, b = bg.Model("share ~ x", DATA, family=Beta), optimum(log_density, [0.1, 1, 2])
    assert_allclose([*model.mle().coef, np.log(model.mle().shape)], b, atol=1e-5)
    fit = model.fit(seed=1)
    assert fit.check().passed
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bg.load(tmp_path / "fit.nc", family=Beta).summary(), fit.summary())


def test_an_extra_parameter_with_state(tmp_path):
    model = bg.Model("y ~ x", DATA, family=Noise(3.0))
    assert_allclose(model.mle().coef, np.polyfit(X, DATA.y, 1)[::-1], rtol=1e-8)
    assert_allclose(model.priors["sigma"].rate, 1 / DATA.y.std())
    fit = model.fit(seed=1)
    assert fit.check().passed
    fit.save(tmp_path / "fit.nc")
    loaded = bg.load(tmp_path / "fit.nc", family=Noise(3.0))
    assert_array_equal(loaded.log_predictive_density(DATA), fit.log_predictive_density(DATA))


def test_where_t_is_y_the_textbook_formulas_are_used_to_the_last_digit():
    y, eta = np.array([1.0, 4.0]), np.array([0.5, 2.0])
    for multiple in (1e-6, 3.0, 1e6):
        assert_array_equal(Noise(multiple).score(y, eta, 2.0), (y - eta) * (1 / (2 * multiple) ** 2))


def test_placeholders_for_the_exponential_form_are_left_alone():
    class Direct(Noise):
        def natural(self, mu, aux=None):
            raise NotImplementedError

        def log_density(self, y, eta, aux=None, trials=1):
            return stats.norm.logpdf(y, eta, aux)

    assert_allclose(bg.Model("y ~ x", DATA, family=Direct(1)).mle().coef, np.polyfit(X, DATA.y, 1)[::-1], rtol=1e-8)


def test_a_subclass_of_a_built_in_family_keeps_its_overrides():
    class Wider(Gamma):
        def variance(self, mu, aux=None):
            return 2 * mu**2 / aux

    assert_allclose(Wider("log").information(np.zeros(1), 3.0), 1.5)


def test_a_link_keeps_the_state_and_leaves_the_instance_alone():
    class Derived(Weibull):
        def __init__(self, k=1.0, link=None):
            super().__init__(k, link)
            self.caption = f"{k} under {self.link.name}"

        @cached_property
        def link_name(self):
            return self.link.name

    family = Derived(K)
    family.note = "set later"
    assert (family.bounds, family.link_name) == ((-np.inf, np.inf), "log")
    before = dict(vars(family))
    used = bg.Model("y ~ x", DATA, family=family, link="identity").family
    assert (used.k, used.note, used.caption) == (K, "set later", "2.5 under identity")
    assert (used.bounds, used.link_name) == ((0, np.inf), "identity")
    assert vars(family) == before
    assert bg.Model("y ~ x", DATA, family=Noise(3.0), link="log").family.multiple == 3


def test_a_new_link_is_still_checked():
    class Plain(NegativeBinomial):
        def __init__(self):
            super().__init__()

    with pytest.raises(bg.InputError, match="no link 'logit'"):
        bg.Model("y ~ x", DATA, family=Noise(3.0), link="logit")
    for family in (Plain(), NegativeBinomial()):
        with pytest.raises(bg.InputError, match="only the log link"):
            bg.Model("count ~ x", DATA, family=family, link=Identity)


def test_classes_keep_the_state():
    class Tagged(Categorical):
        tag = None

    family = Tagged()
    family.tag = "mine"
    used = bg.Model("y ~ 1", {"y": list("abcabc")}, family=family, link="softmax").family
    assert (used.tag, used.predictors, family.predictors) == ("mine", 2, 1)


def test_an_instance_brings_its_own_link_to_load(tmp_path):
    class Own(Log):
        name = "own"

    fit = bg.Model("count ~ x", DATA, family=Poisson(Own())).fit(seed=1)
    fit.save(tmp_path / "fit.nc")
    assert_array_equal(bg.load(tmp_path / "fit.nc", family=Poisson(Own())).predict(DATA), fit.predict(DATA))


@pytest.mark.parametrize("prior", [None, bg.Fixed(15)])
def test_a_known_sigma_does_not_follow_the_family_into_another_model(prior):
    first = bg.Model("y ~ x", DATA, prior_aux=bg.Fixed(1))
    second = bg.Model("y ~ x", DATA, family=first.family, prior_aux=prior)
    y, eta = np.array([3.0]), np.array([1.0])
    assert_allclose(second.family.log_density(y, eta, 15.0), stats.norm.logpdf(3, 1, 15))
    assert_allclose(first.family.log_density(y, eta, 1.0), stats.norm.logpdf(3, 1, 1))
