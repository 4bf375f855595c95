"""Where the likelihoods that are not concave level off or have several modes; and what leads users to them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import bayesglm as bg
from bayesglm.compute.blocks import Block
from bayesglm.families import Tweedie
from benchmarks import laws


def assert_shares_match(draws, grid, log_density, count):
    """The draws' distribution function at three quantiles is that of quadrature, given `count` effective draws."""
    below = np.cumsum(special.softmax(log_density))
    for share in (0.1, 0.45, 0.9):
        j = np.searchsorted(below, share)
        assert abs(np.mean(np.asarray(draws) < (grid[j] + grid[j + 1]) / 2) - below[j]) < 4.5 * 0.5 / np.sqrt(count)


def test_zero_inflation_where_there_is_none():
    y = np.random.default_rng(1).poisson(4, 60) + 1
    model = bg.Model("y ~ 1", {"y": y}, family="zero_inflated_poisson")
    with pytest.warns(bg.DataWarning, match="'zero' at the end of its range"):
        assert model.mle().table.loc["zero", "estimate"] == 0
    fit, grid = model.fit(seed=1), np.linspace(0, 0.3, 3001)[1:]
    count = fit.summary().loc["zero", "ess_bulk"]
    assert_shares_match(fit.idata.posterior["zero"], grid, stats.beta(1, 61).logpdf(grid), count)
    assert fit.check().passed


@pytest.mark.parametrize("family", ["hurdle_poisson", "zero_inflated_poisson"])
def test_a_separated_zero_part(family):
    rng, z = np.random.default_rng(1), np.arange(120) % 2
    y = (rng.poisson(5, 120) + 1) * ((z == 1) | (rng.random(120) < 0.5))
    with pytest.warns(bg.DataWarning, match=r"separated by 'zero\[z\]'"):
        fit = bg.Model(["y ~ 1", "zero ~ z"], {"y": y, "z": z}, family=family).fit(seed=1)
    assert fit.check().passed
    with pytest.raises(bg.InputError, match="improper"):
        bg.Model(["y ~ 1", "zero ~ z"], {"y": y, "z": z}, family=family, prior={"zero[z]": bg.Flat()}).fit()


@pytest.mark.parametrize("prior", [None, bg.HalfCauchy(5)])
def test_nu_runs_to_infinity(prior):
    y = np.random.default_rng(1).uniform(-1.7, 1.7, 80)
    model = bg.Model("y ~ 1", {"y": y}, family="student_t", prior_aux={"sigma": bg.Fixed(1), "nu": prior})
    with pytest.warns(bg.DataWarning, match="'nu' at the end of its range"):
        assert model.mle().table.loc["nu", "estimate"] == np.inf
    fit, nu, mu = model.fit(seed=1), np.geomspace(0.5, 1e7, 500), np.linspace(-0.7, 0.7, 41)
    joint = stats.t.logpdf(y, nu[:, None, None], mu[:, None]).sum(axis=2)
    joint += stats.norm.logpdf(mu, y.mean(), 2.5 * y.std(ddof=1))
    of_nu = stats.halfcauchy(scale=5) if prior else stats.gamma(2, scale=10)
    marginal = special.logsumexp(joint, axis=1) + of_nu.logpdf(nu) + np.log(nu)
    assert_shares_match(fit.idata.posterior["nu"], nu, marginal, fit.summary().loc["nu", "ess_bulk"])


def test_two_clusters_get_their_shares():
    rng = np.random.default_rng(1)
    y = np.append(rng.normal(-10, 0.5, 8), rng.normal(10, 0.5, 8))
    priors = {"prior_aux": {"sigma": bg.Fixed(0.5), "nu": bg.Fixed(1)}, "prior_intercept": bg.Normal(0, 20)}
    with pytest.warns(bg.DataWarning, match="more than one mode"):
        fit = bg.Model("y ~ 1", {"y": y}, family="student_t", **priors).fit(seed=1)
    grid = np.linspace(-15, 15, 6001)
    exact = stats.cauchy.logpdf(y, grid[:, None], 0.5).sum(axis=1) + stats.norm.logpdf(grid, 0, 20)
    assert 0.05 < special.softmax(exact)[grid > 0].sum() < 0.95
    assert_shares_match(fit.idata.posterior["beta"], grid, exact, fit.summary().loc["Intercept", "ess_bulk"])
    assert fit.check().passed


@pytest.mark.parametrize("power", [1.05, 1.5, 1.95])
def test_the_tweedie_series_for_very_small_and_very_large_responses(power):
    family, aux = Tweedie(), (np.array([[0.5]]), np.array([[(power - 1) / (2 - power)]]))
    y = np.array([1e-200, 1e-12, 1e-3, 1, 30])
    expected = laws.LAWS["tweedie"].log_density(y, np.zeros(5), shape=0.5, power=power)
    assert_allclose(family.log_density(y, np.zeros((1, 1, 5)), aux)[0, 0], expected, rtol=1e-10)

    mu = 1e7  # too large for the plain sum, so the density must have the right total and mean
    logs = np.log(mu) + np.linspace(-14, 9, 4001) * np.sqrt(2 * mu ** (power - 2))
    density = np.exp(family.log_density(np.exp(logs), np.full((1, 1, len(logs)), np.log(mu)), aux)[0, 0] + logs)
    assert_allclose(integrate.simpson([density, density * np.exp(logs) / mu], x=logs), 1, rtol=1e-3)


def test_the_interpolated_tweedie_likelihood_is_the_sum_of_its_rows():
    rng, power = np.random.default_rng(1), np.array([[1.02], [1.2], [1.5], [1.9]])
    y = laws.LAWS["tweedie"].draw(rng, rng.normal(1, 1, 400), shape=1, power=1.6)
    block = Block(np.zeros((400, 0)), y, rng.integers(1, 4, 400) * 1.0, np.ones(400), np.zeros(400))
    eta, aux = np.ones((1, 4, 400)), (np.full((4, 1), 0.8), (power - 1) / (2 - power))
    expected = Tweedie().log_density(y, eta, aux)[0] @ block.weights
    assert_allclose(Tweedie().log_likelihood(block, eta, aux), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ x", "beta", "strictly between 0 and 1"),
        ("I(-y) ~ x", "tweedie", "0 or more"),
        ("I(y / 2) ~ x", "hurdle_poisson", "whole numbers"),
        (["y ~ x", "zero ~ x"], "poisson", "'zero', which is not a parameter of the poisson family"),
        (["y ~ x", "sigma ~ x", "sigma ~ 1"], "gaussian", "two formulas for sigma"),
    ],
)
def test_refusals_name_their_cause(formula, family, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model(formula, {"y": [0, 1, 1, 3], "x": [1, 2, 3, 4]}, family=family)


def test_a_poisson_fit_with_too_many_zeros_names_the_family_to_try(tmp_path):
    rng = np.random.default_rng(1)
    with pytest.warns(bg.DataWarning, match="zero_inflated_poisson"):
        fit = bg.Model("y ~ 1", {"y": rng.poisson(5, 200) * (rng.random(200) < 0.7)}, family="poisson").fit(seed=1)
    fit.report(tmp_path / "report.html")
    assert "hurdle_poisson" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("remedy", ["student_t", "sigma ~ x"])
def test_the_report_of_a_gaussian_fit_names_the_model_to_try(remedy, tmp_path):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 2, 400)
    noise = rng.standard_t(2.5, 400) if remedy == "student_t" else np.exp(x) * rng.normal(size=400)
    bg.Model("y ~ x", {"y": x + noise, "x": x}).fit(seed=1).report(tmp_path / "report.html")
    assert remedy in (tmp_path / "report.html").read_text()
