"""Every sampler against answers from algebra or quadrature."""

import numpy as np
import pytest
from scipy import special, stats

import bayesglm as bg
from tests.quadrature import PROBS, assert_matches_grid, assert_quantiles
from tests.simulate import assert_same_posterior, simulate


@pytest.mark.parametrize("sampler", ["direct", "independence", "gibbs", "hmc", "nuts"])
def test_flat_priors_give_students_t(sampler):
    data, _ = simulate("gaussian", "identity", n=12)
    model = bg.Model("y ~ x", data, prior=bg.Flat(), prior_intercept=bg.Flat(), prior_aux=bg.Flat())
    fit, line = model.fit(seed=1, sampler=sampler), stats.linregress(data.x, data.y)
    squares = np.sum((data.y - line.intercept - line.slope * data.x) ** 2)
    assert fit.idata.posterior.attrs["sampler"] == sampler
    assert_quantiles(fit, "x", stats.t.ppf(PROBS, 9, line.slope, line.stderr * np.sqrt(10 / 9)))
    assert_quantiles(fit, "sigma", np.sqrt(squares / stats.chi2.isf(PROBS, 9)))


@pytest.mark.parametrize(
    ("prior", "law"), [(bg.Normal(0, 2), stats.norm(0, 2)), (bg.StudentT(100, 0, 1.9), stats.t(100, 0, 1.9))]
)
def test_a_prior_at_odds_with_the_data_gives_two_modes(prior, law):
    y = np.array([9.9, 10.1, 10.2, 9.8, 10.0])
    with pytest.warns(bg.DataWarning, match="conflict"), pytest.warns(bg.DataWarning, match="more than one mode"):
        fit = bg.Model("y ~ 1", {"y": y}, prior_intercept=prior, prior_aux=bg.HalfCauchy(5)).fit(seed=1, draws=5000)
    assert 0.03 < (fit.idata.posterior["sigma"] > 2).mean() < 0.97
    assert_matches_grid(
        fit,
        ["Intercept", "sigma"],
        [np.linspace(-12, 16, 2000), np.geomspace(0.02, 300, 500)],
        lambda m, s: (
            stats.norm.logpdf(y[:, None, None], m, s).sum(0) + law.logpdf(m) + stats.halfcauchy.logpdf(s, 0, 5)
        ),
    )


@pytest.mark.parametrize(
    ("sampler", "unit"), [("auto", 1), ("auto", 1000), ("hmc", 1), pytest.param("nuts", 1, marks=pytest.mark.long)]
)
def test_separation_under_a_cauchy_prior_keeps_its_tail(sampler, unit):
    x, y = unit * np.array([-1.5, -1, -0.5, 0.5, 1, 1.5]), np.array([0, 0, 0, 1, 1, 1])
    model = bg.Model("y ~ x", {"x": x, "y": y}, family="bernoulli", prior=bg.Cauchy(0, 2.5))
    with pytest.warns(bg.DataWarning, match="separated"):
        fit = model.fit(seed=1, sampler=sampler)

    def log_density(a, b):
        likelihood = special.log_expit((2 * y - 1) * (a[..., None] + b[..., None] * x)).sum(axis=-1)
        return likelihood + stats.norm.logpdf(a, 0, 2.5) + stats.cauchy.logpdf(b, 0, 2.5)

    grids = [np.linspace(-13, 13, 300), np.sinh(np.linspace(-3, 21, 2000)) / unit]
    assert_matches_grid(fit, ["Intercept", "x"], grids, log_density)


@pytest.mark.parametrize("sampler", ["auto", "hmc"])
def test_mass_against_a_boundary_is_cut_off_and_not_clamped(sampler):
    x, y = np.arange(5.0), np.array([0, 0, 2, 3, 7])
    priors = {"prior": bg.Normal(0, 5), "prior_intercept": bg.Normal(0, 5), "center": False}
    fit = bg.Model("y ~ x", {"x": x, "y": y}, family="poisson", link="identity", **priors).fit(seed=1, sampler=sampler)

    def log_density(a, b):
        mu = a[..., None] + b[..., None] * x
        return np.where(mu.min(-1) > 0, stats.poisson.logpmf(y, np.abs(mu)).sum(-1), -np.inf) - (a**2 + b**2) / 50

    assert fit.idata.posterior["beta"].sel(term="Intercept").min() > 0
    assert_matches_grid(fit, ["Intercept", "x"], [np.arange(0.001, 5, 0.002), np.linspace(-1, 4, 300)], log_density)


@pytest.mark.long
def test_wide_data_goes_to_hmc_and_agrees_with_nuts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 70))
    model = bg.Model.from_arrays(
        X, rng.random(400) < special.expit(X[:, :4].sum(axis=1)), family="bernoulli", prior=bg.Normal(0, 1)
    )
    fit = model.fit(seed=1)
    assert fit.idata.posterior.attrs["sampler"] == "hmc"
    assert_same_posterior(fit.idata.posterior["beta"], model.fit(seed=1, sampler="nuts").idata.posterior["beta"])
