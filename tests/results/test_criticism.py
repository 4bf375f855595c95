import arviz as az
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import bayesglm as bg
from tests.simulate import DEFAULT_PAIRS, simulate


@pytest.mark.parametrize(("family", "link"), DEFAULT_PAIRS)
def test_loo_equals_arvizs_on_the_copies(family, link):
    data, options = simulate(family, link, n=60)
    fit = bg.Model("y ~ x" + " + offset(0.05 * m)" * (family != "categorical"), data, weights="w", **options).fit(
        seed=1
    )
    ours, theirs = fit.loo(), az.loo(fit.to_arviz(log_likelihood=True), reff=1.0, pointwise=True)
    assert_allclose([ours.elpd, ours.se, ours.p], [theirs.elpd, theirs.se, theirs.p], rtol=1e-7)
    assert_allclose(ours.pointwise.pareto_k.repeat(data.w), theirs.pareto_k, atol=1e-6)
    assert "log_likelihood" not in fit.idata


def test_loo_matches_exact_refits():
    data, options = simulate("binomial", "logit", n=25)

    def fit(rows):
        priors = {"prior": bg.Normal(0, 1), "prior_intercept": bg.Normal(0, 1), "center": False}
        return bg.Model("y ~ x + offset(0.1 * m)", rows, weights="w", **priors, **options).fit(seed=1)

    exact = [
        fit(data.assign(w=data.w - (data.index == i))).log_predictive_density(data[i : i + 1]).item()
        for i in data.index
    ]
    likelihood = np.exp(fit(data).to_arviz(log_likelihood=True)["log_likelihood"]["y"])
    error = np.sqrt(2 / 2000) * float((likelihood.std(["chain", "draw"]) / likelihood.mean(["chain", "draw"])).max())
    assert_allclose(fit(data).loo().pointwise.elpd, exact, atol=4.5 * error)


def test_an_influential_row_is_named_by_its_label():
    data = simulate("gaussian", "identity", n=20)[0].rename(index="site {}".format)
    data.loc["site 7", ["x", "y"]] = 8, -20
    with pytest.warns(bg.DataWarning, match="row 'site 7'"):
        assert bg.Model("y ~ x", data).fit(seed=1).loo().influential.tolist() == ["site 7"]


def test_compare_ranks_like_arviz_and_refuses_unlike_fits():
    data, _ = simulate("lognormal", "identity")

    def fit(formula, rows=data, family="lognormal"):
        return bg.Model(formula, rows, family=family).fit(seed=1)

    fits = {"null": fit("y ~ 1"), "full": fit("y ~ x + g")}
    ours = bg.compare(fits)
    loos = {name: az.loo(f.to_arviz(log_likelihood=True), reff=1.0, pointwise=True) for name, f in fits.items()}
    theirs = az.compare(loos, round_to="none")
    assert ours.index.tolist() == ["full", "null"]
    assert_allclose(ours[["elpd", "elpd_diff"]], theirs[["elpd", "elpd_diff"]].astype(float), rtol=1e-6)
    gaps = loos["null"].elpd_i - loos["full"].elpd_i  # R's loo divides their squares by n − 1, and ArviZ by n
    assert_allclose(ours.dse, [0, np.sqrt(gaps.size) * gaps.std(ddof=1)], rtol=1e-6)
    assert_allclose(bg.compare(fits | {"null": fit("y ~ 1", data[::-1])}).dse, ours.dse, rtol=0.01)
    with pytest.raises(bg.InputError, match="different rows"):
        bg.compare(fits | {"fewer": fit("y ~ x", data[1:])})
    with pytest.raises(bg.InputError, match="different responses"):
        bg.compare(fits | {"logged": fit("log(y) ~ x", family="gaussian")})


def test_a_predictive_check_tells_a_wrong_family_from_the_right_one():
    data, options = simulate("negative_binomial", "log")
    right = bg.Model("y ~ x + g", data, **options).fit(seed=1).predictive_check(seed=1)
    with pytest.warns(bg.DataWarning, match="overdispersed"):
        wrong = bg.Model("y ~ x + g", data, family="poisson").fit(seed=1).predictive_check(seed=1)
    assert_allclose(right.observed, [data.y.mean(), data.y.std(), data.y.min(), data.y.max(), (data.y == 0).mean()])
    assert right.p.between(0.01, 0.99).all()
    assert (wrong.p[["sd", "share of zeros"]] < 0.01).all()


def test_sensitivity_equals_arvizs_and_finds_a_conflict():
    data, _ = simulate("gaussian", "identity", n=40)
    priors = {"prior": bg.Normal(-0.5, 0.1), "prior_intercept": bg.Flat(), "prior_aux": bg.Exponential(1)}
    with pytest.warns(bg.DataWarning, match="conflict: for 'x'"):
        fit = bg.Model("y ~ x", data, **priors).fit(seed=1)
    tree, table = fit.to_arviz(log_likelihood=True), fit.sensitivity()
    log_prior = stats.norm.logpdf(tree.posterior["beta"].sel(term="x"), -0.5, 0.1) - tree.posterior["sigma"]
    tree["log_prior"] = xr.Dataset({"all": log_prior})
    for group in ("prior", "likelihood"):
        assert_allclose(table[group][:2], az.psense(tree, var_names="beta", group=group)["beta"], rtol=0.02)
    assert table.diagnosis["x"] == "prior and data conflict"
    assert not bg.Model("y ~ x", data).fit(seed=1).sensitivity().diagnosis.any()


def test_to_arviz_adds_the_groups_asked_for():
    data, options = simulate("gamma", "inverse", n=30)
    tree = bg.Model("y ~ x", data, **options).fit(seed=1).to_arviz(prior=True, predictive=True, seed=1)
    assert set(tree.children) == {
        "posterior",
        "sample_stats",
        "observed_data",
        "log_prior",
        "prior",
        "prior_predictive",
        "posterior_predictive",
    }
    assert tree["posterior_predictive"]["y"].shape == (4, 1000, 30)
    assert (tree["prior"]["beta"].to_numpy() @ [np.ones(30), data.x] > 0).all()
