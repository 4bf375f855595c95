"""Each built-in family's posterior against quadrature of a density that is written with SciPy alone."""

from dataclasses import dataclass

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_array_less
from scipy import special, stats

import bayesglm as bg
from bayesglm.families import FAMILIES
from benchmarks import laws
from tests.quadrature import draws_of

ROWS = 24
NODES, REACH = 21, 7.5  # of each axis, and its half width in sds. The trapezoid rule is then exact to several digits.
ERRORS = 4.5  # Monte Carlo errors
X = np.linspace(-1, 1, ROWS)  # Its mean is zero, so the intercept's prior is on the intercept.


@dataclass(frozen=True)
class Unknown:
    """A parameter, with one prior in the package's terms and in SciPy's."""

    prior: object
    law: object

    def unconstrained(self, value):
        low, high = self.law.support()
        if np.isfinite(high):
            return special.logit((value - low) / (high - low))
        return np.log(value) if low == 0 else value

    def value_and_log_prior(self, at):
        """The prior's density is that of the unconstrained value."""
        low, high = self.law.support()
        if np.isfinite(high):
            value, log_jacobian = low + (high - low) * special.expit(at), stats.logistic.logpdf(at)
        else:
            value, log_jacobian = (np.exp(at), at) if low == 0 else (at, 0)
        return value, self.law.logpdf(value) + log_jacobian


COEFFICIENT = Unknown(bg.Normal(0.3, 0.8), stats.norm(0.3, 0.8))
POSITIVE = Unknown(bg.LogNormal(0.7, 0.6), stats.lognorm(0.6, scale=np.exp(0.7)))
LIMITED = {
    "zero": Unknown(bg.Beta(2, 3), stats.beta(2, 3)),
    "power": Unknown(bg.Uniform(1.3, 1.8), stats.uniform(1.3, 0.5)),
}
PRIORS = {"prior": COEFFICIENT.prior, "prior_intercept": COEFFICIENT.prior}

LAWS = laws.LAWS | {
    "bernoulli": laws.Law(lambda eta: stats.bernoulli(special.expit(eta)), {}),
    "binomial": laws.Law(lambda eta: stats.binom(laws.TRIALS, special.expit(eta)), {}),
    "poisson": laws.Law(laws.poisson, {}),
    "gamma": laws.Law(lambda eta, shape: stats.gamma(shape, scale=np.exp(eta) / shape), {"shape": 3}),
    "inverse_gaussian": laws.Law(lambda eta, shape: stats.invgauss(np.exp(eta) / shape, scale=shape), {"shape": 3}),
    "lognormal": laws.Law(lambda eta, sigma: stats.lognorm(sigma, scale=np.exp(eta)), {"sigma": 0.7}),
}


def assert_moments(draws, unknowns, log_likelihood):
    """The means and sds of the unconstrained parameters. The draws only place the grid, whose edges must be empty."""
    draws = [unknown.unconstrained(np.asarray(own)) for unknown, own in zip(unknowns, draws, strict=True)]
    axes = [own.mean() + own.std() * np.linspace(-REACH, REACH, NODES) for own in draws]
    points = [grid.ravel() for grid in np.meshgrid(*axes)]
    values, log_priors = zip(*(u.value_and_log_prior(at) for u, at in zip(unknowns, points, strict=True)), strict=True)
    mass = special.softmax(log_likelihood(*values) + sum(log_priors))
    for own, at in zip(draws, points, strict=True):
        assert mass[(at == at.min()) | (at == at.max())].sum() < 1e-3
        mean = mass @ at
        sd = np.sqrt(mass @ (at - mean) ** 2)
        errors = [array_stats.mcse(own, chain_axis=0, draw_axis=1, method=method) for method in ("mean", "sd")]
        assert_array_less(np.abs([own.mean() - mean, own.std() - sd]), ERRORS * np.array(errors))


def test_no_family_is_left_out():
    assert {*LAWS, "categorical", "ordinal", "ordered_beta", "proportional_hazards"} == set(FAMILIES)


@pytest.mark.parametrize("name", LAWS)
def test_a_posterior_is_that_of_quadrature(name, monkeypatch):
    """With two extra parameters the slope is a known offset, which keeps the grid to three dimensions."""
    monkeypatch.setattr(laws, "TWEEDIE_TERMS", 60)  # A row has about two amounts.
    law = LAWS[name]
    y = law.draw(np.random.default_rng(list(name.encode())), 0.6 + 0.5 * X, **law.typical)
    extras = {parameter: LIMITED.get(parameter, POSITIVE) for parameter in law.typical}
    has_slope = len(extras) < 2
    unknowns = {"Intercept": COEFFICIENT} | ({"x": COEFFICIENT} if has_slope else {}) | extras
    fit = bg.Model(
        "y ~ x" if has_slope else "y ~ offset(known)",
        {"y": y, "x": X, "known": 0.5 * X, "m": np.full(ROWS, laws.TRIALS)},
        family=name,
        link="log" if name in ("gamma", "inverse_gaussian") else None,
        trials="m" if FAMILIES[name].has_trials else None,
        prior=COEFFICIENT.prior if has_slope else None,
        prior_intercept=COEFFICIENT.prior,
        prior_aux={parameter: unknown.prior for parameter, unknown in extras.items()} or None,
    ).fit(seed=1)

    def log_likelihood(*values):
        given = dict(zip(unknowns, values, strict=True))
        intercept, slope = given.pop("Intercept"), given.pop("x", 0.5)
        return sum(law.log_density(own, intercept + slope * x, **given) for own, x in zip(y, X, strict=True))

    assert_moments([draws_of(fit, label) for label in unknowns], list(unknowns.values()), log_likelihood)


def test_an_ordered_beta_posterior_is_that_of_quadrature():
    y, share = np.array([0, 0, 0.2, 0.35, 0.6, 0.7, 0.9, 1, 1, 1]), LIMITED["zero"]
    options = {
        "prior_intercept": COEFFICIENT.prior,
        "prior_aux": {"shape": bg.Fixed(3), "zero": share.prior, "one": share.prior},
    }
    fit = bg.Model("y ~ 1", {"y": y}, family="ordered_beta", **options).fit(seed=1)

    def log_likelihood(eta, zero, one):
        above_zero, is_one = (
            special.expit(eta - special.logit(zero)),
            special.expit(eta + special.logit((1 - zero) * one)),
        )
        between = sum(stats.beta.logpdf(own, *laws.beta_arguments(eta, 3)) for own in y[2:7])
        return 2 * np.log1p(-above_zero) + 5 * np.log(above_zero - is_one) + 3 * np.log(is_one) + between

    assert_moments(
        [draws_of(fit, name) for name in ("Intercept", "zero", "one")], [COEFFICIENT, share, share], log_likelihood
    )


def test_a_categorical_posterior_is_that_of_quadrature():
    counts = np.array([11, 2, 6])
    data = {"y": np.repeat(["a", "b", "c"], counts)}
    fit = bg.Model("y ~ 1", data, family="categorical", prior_intercept=COEFFICIENT.prior).fit(seed=1)
    draws = np.moveaxis(fit.idata.posterior["beta"].to_numpy().reshape(*fit.idata.posterior["beta"].shape[:2], 2), 2, 0)
    assert_moments(draws, [COEFFICIENT] * 2, lambda b, c: counts @ special.log_softmax([0 * b, b, c], axis=0))


def test_an_ordinal_posterior_is_that_of_quadrature():
    """Each cutpoint has the intercept's prior, subject to their order. The grid is of the first and of the gap."""
    y = np.digitize(X + np.random.default_rng(0).logistic(size=ROWS), [-0.7, 0.7])
    fit = bg.Model("y ~ x", {"y": y, "x": X}, family="ordinal", **PRIORS).fit(seed=1)
    first, second = np.moveaxis(fit.idata.posterior["cutpoint"].to_numpy(), -1, 0)

    def log_likelihood(slope, first, gap):
        edges = [-np.inf, first, first + gap, np.inf]
        below = [special.expit(edge - np.outer(X, slope)) for edge in edges]
        of_rows = np.log(np.diff(below, axis=0)[y, np.arange(ROWS)]).sum(axis=0)
        return of_rows + COEFFICIENT.law.logpdf(first + gap) - POSITIVE.law.logpdf(gap)  # The gap has no prior.

    assert_moments([draws_of(fit, "x"), first, second - first], [COEFFICIENT, COEFFICIENT, POSITIVE], log_likelihood)


def test_proportional_hazards_with_a_constant_baseline_give_the_exponential_posterior():
    """The baseline's level is the events over the time at risk."""
    lives = np.random.default_rng(0).exponential(np.exp(-0.5 * X))
    time, dead = np.minimum(lives, 1.5), lives < 1.5
    arguments = "Surv(time, dead) ~ x", {"time": time, "dead": dead, "x": X}
    shapes = bg.Model(*arguments, family="proportional_hazards").family.extra_parameters
    constant = {parameter.name: bg.Fixed(1) for parameter in shapes}
    fit = bg.Model(*arguments, family="proportional_hazards", prior_aux=constant, **PRIORS).fit(seed=1)

    def log_likelihood(intercept, slope):
        law = stats.expon(scale=time.sum() / dead.sum() * np.exp(-intercept - np.outer(X, slope)))
        return np.where(dead[:, None], law.logpdf(time[:, None]), law.logsf(time[:, None])).sum(axis=0)

    assert_moments([draws_of(fit, "Intercept"), draws_of(fit, "x")], [COEFFICIENT] * 2, log_likelihood)
