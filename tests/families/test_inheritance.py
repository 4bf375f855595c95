"""A subclass of a built-in family or link keeps the closed forms that still hold, and no others."""

import cloudpickle
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from statsmodels.tools.numdiff import approx_hess

import bayesglm as bg
from bayesglm.families import FAMILIES, Bernoulli, Categorical, Gamma, Gaussian, NegativeBinomial, Poisson
from bayesglm.families.links import Log, Logit
from bayesglm.families.taylor import kernel_of
from tests.quadrature import assert_matches_grid
from tests.simulate import DEFAULT_PAIRS, simulate

X = np.linspace(-1, 1, 40)
PRIORS = {"prior": bg.Normal(0, 2), "prior_intercept": bg.Normal(0, 2)}


def test_every_family_that_has_a_name_is_declared_built_in():
    assert all(family.is_built_in for family in FAMILIES.values())


@pytest.mark.parametrize(("name", "link"), DEFAULT_PAIRS)
def test_an_empty_subclass_gives_its_parents_draws_to_the_last_digit(name, link):
    class Mine(FAMILIES[name]):
        name = "mine"

    data, options = simulate(name, link, n=100)
    ours, parents = (bg.Model("y ~ x", data, **options | {"family": family}) for family in (Mine, name))
    assert ours.family.concave
    assert type(kernel_of(ours.family)) is type(kernel_of(parents.family))
    assert_array_equal(*(model.fit(seed=1).idata.posterior["beta"] for model in (ours, parents)))


def test_an_empty_link_and_new_draws_keep_the_fast_routes_even_on_a_worker():
    class Mine(Poisson):
        def random(self, rng, eta, aux=None, trials=1):
            return rng.poisson(np.exp(eta))

    class MyLog(Log):
        name = "mine"

    family = cloudpickle.loads(cloudpickle.dumps(Mine(MyLog())))
    assert family.concave
    assert kernel_of(family) is not None


class Positive(Poisson):
    """It changes the exponential form."""

    def log_partition(self, natural, aux=None, trials=1):
        return np.log(np.expm1(np.exp(natural[0])))

    def in_support(self, y, trials=1):
        return y >= 1


class Geometric(Poisson):
    """It changes the density, and leaves an exponential form that is no longer true."""

    def log_density(self, y, eta, aux=None, trials=1):
        return y * eta - (y + 1) * np.logaddexp(0, eta)


class Halving:
    def log_density(self, y, eta, aux=None, trials=1):
        return super().log_density(y, eta, aux, trials) / 2


class Tempered(Halving, Bernoulli):
    """A mixin changes the density, by way of the parent's."""


class Doubled(Log):
    def link(self, mu):
        return np.log(mu) / 2

    def inverse(self, eta):
        return np.exp(2 * eta)

    def derivative(self, eta):
        return 2 * np.exp(2 * eta)


COUNTS = np.random.default_rng(0).poisson(np.exp(0.5 + 0.5 * X))
CHANGED = {
    "form": (
        Positive(),
        COUNTS + 1,
        lambda y, eta: stats.poisson.logpmf(y, mu := np.exp(eta)) - np.log1p(-np.exp(-mu)),
    ),
    "density": (Geometric(), COUNTS, lambda y, eta: stats.nbinom.logpmf(y, 1, special.expit(-eta))),
    "mixin": (Tempered(), 1 * (COUNTS > 1), lambda y, eta: stats.bernoulli.logpmf(y, special.expit(eta)) / 2),
    "link": (Poisson(Doubled()), COUNTS, lambda y, eta: stats.poisson.logpmf(y, np.exp(2 * eta))),
}


@pytest.mark.parametrize("change", CHANGED)
def test_changed_mathematics_gives_its_own_estimate_and_posterior(change):
    family, y, log_density = CHANGED[change]

    def log_likelihood(intercept, slope):
        return sum(log_density(own, intercept + slope * x) for own, x in zip(y, X, strict=True))

    model = bg.Model("y ~ x", {"y": y, "x": X}, family=family, **PRIORS)
    assert not model.family.concave
    assert kernel_of(model.family) is None
    best = optimize.minimize(lambda b: -log_likelihood(*b), [0.0, 0.0]).x
    errors = np.sqrt(np.diag(np.linalg.inv(-approx_hess(best, lambda b: log_likelihood(*b)))))
    assert_allclose(model.mle().table[["estimate", "se"]].T, [best, errors], atol=1e-4)
    assert_matches_grid(
        model.fit(seed=1),
        ["Intercept", "x"],
        [centre + error * np.linspace(-7, 7, 150) for centre, error in zip(best, errors, strict=True)],
        lambda a, b: log_likelihood(a, b) + stats.norm.logpdf([a, b], 0, 2).sum(axis=0),
    )


def test_a_gaussian_with_another_density_is_not_fitted_by_least_squares():
    class Logistic(Gaussian):
        def log_density(self, y, eta, aux=None, trials=1):
            return stats.logistic.logpdf(y, eta, aux)

    y = np.random.default_rng(0).standard_t(2, 60)
    estimates = bg.Model("y ~ 1", {"y": y}, family=Logistic).mle().table["estimate"]
    assert_allclose(estimates, stats.logistic.fit(y), rtol=1e-5)


@pytest.mark.parametrize(("name", "link"), [pair for pair in DEFAULT_PAIRS if pair[0] != "categorical"])
def test_a_density_that_is_only_rewritten_changes_no_estimate(name, link):
    class Same(FAMILIES[name]):
        def log_density(self, y, eta, aux=None, trials=1):
            return super().log_density(y, eta, aux, trials)

    data, options = simulate(name, link, n=100)
    ours, parents = (bg.Model("y ~ x", data, **options | {"family": family}).mle() for family in (Same, name))
    assert_allclose(ours.table["estimate"], parents.table["estimate"], rtol=1e-5)
    assert_allclose(ours.se, parents.se, rtol=1e-5)  # of the coefficients, since only least squares gives sigma one
    assert_allclose(ours.deviance, parents.deviance, rtol=1e-6)


def test_tails_follow_a_new_cdf_and_a_parents_median_is_refused():
    class Lomax(Gamma):
        def log_density(self, y, eta, aux=None, trials=1):
            return stats.lomax.logpdf(y, aux, scale=np.exp(eta))

        def cdf(self, y, eta, aux=None, trials=1):
            return stats.lomax.cdf(y, aux, scale=np.exp(eta))

    assert_allclose(Lomax("log").log_tails(np.array([2.0]), np.zeros(1), 3.0)[1], stats.lomax.logsf(2, 3))
    with pytest.raises(bg.InputError, match="Lomax changes its parent's distribution"):
        Lomax("log").median(np.zeros(1), 3.0)


def test_a_closed_form_that_nothing_can_replace_must_be_written():
    class Mine(Halving, Categorical):
        pass

    with pytest.raises(TypeError, match="'information', 'score'"):
        Mine()


def test_a_changed_link_loses_its_parents_short_cuts():
    class Shifted(Logit):
        def inverse(self, eta):
            return special.expit(eta + 1)

    assert_allclose(Bernoulli(Shifted()).log_density(np.ones(1), np.zeros(1)), special.log_expit(1))
    with pytest.raises(bg.InputError, match="only the log link"):
        NegativeBinomial(Doubled())


def test_a_new_link_reaches_a_constructor_whatever_its_arguments_are_called():
    class Mine(Poisson):
        def __init__(self, blinks, g="log"):
            super().__init__(g)
            self.blinks, self.at_one = blinks, self.link.inverse(1.0)

    family = Mine(3).with_link("identity")
    assert (family.blinks, family.link.name, family.at_one) == (3, "identity", 1)
    assert family.with_link("log").at_one == np.e
