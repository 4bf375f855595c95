"""The ridge and the horseshoe, against importance sampling from their priors, written out with SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax

import bayesglm as bg
from bayesglm.samplers.gibbs.polya_gamma import polya_gamma
from bayesglm.samplers.route import Router


def simulated(family, rows, columns):
    rng = np.random.default_rng(1)
    X = stats.zscore(rng.standard_normal((rows, columns)), ddof=1)
    eta = 1.5 * X[:, 0]
    y = {"gaussian": rng.normal(eta), "bernoulli": rng.binomial(1, expit(eta)), "poisson": rng.poisson(np.exp(eta / 2))}
    return X, y[family]


def from_the_prior(model, columns, count, rng):
    """Draws of τ, and of each slope's prior sd."""
    scale = model.priors["scale[global]"].scale
    if isinstance(model.priors["x0"], bg.Horseshoe):
        tau = scale * np.abs(rng.standard_cauchy((count, 1)))
        slab = stats.invgamma(2, scale=8).rvs((count, 1), rng)
        sds = ((tau * rng.standard_cauchy((count, columns))) ** -2 + 1 / slab) ** -0.5
    else:
        tau = sds = scale * np.abs(rng.standard_t(7, (count, 1)))
    return tau, model._spec.null.link_scale * sds * np.ones(columns)


def assert_means_agree(summary, values, log_weights):
    weights = softmax(log_weights)
    expected = weights @ values
    error = np.sqrt(weights**2 @ (values - expected) ** 2)
    assert (np.abs(summary["mean"] - expected) < 4 * np.hypot(error, summary["mcse"])).all()


def by_importance_sampling(model, X, y, family, count=400_000):
    """The means of the slopes and of log τ, and their standard errors."""
    rng = np.random.default_rng(2)
    tau, sds = from_the_prior(model, X.shape[1], count, rng)
    if family == "gaussian":  # A small sigma would give a few draws all the weight, so the slopes are integrated out.
        noise = rng.exponential(size=(count, 1, 1)) ** 2 * np.eye(len(y))
        covariance = (X * sds[:, None] ** 2) @ X.T + 1 + noise
        solved = np.linalg.solve(covariance, y)
        beta, log_weights = sds**2 * (solved @ X), -(np.linalg.slogdet(covariance)[1] + solved @ y) / 2
    else:
        beta = sds * rng.standard_normal(sds.shape)
        eta = rng.standard_normal((count, 1)) + beta @ X.T
        partition = np.logaddexp(0, eta) if family == "bernoulli" else np.exp(np.minimum(eta, 100))
        log_weights = np.sum(y * eta - partition, axis=1)
    weights, values = softmax(log_weights), np.hstack([beta, np.log(tau)])
    mean = weights @ values
    return mean, np.sqrt(weights**2 @ (values - mean) ** 2)


@pytest.mark.parametrize(
    ("prior", "sampler"),
    [(bg.Ridge(), "auto"), (bg.Horseshoe(2), "hmc"), pytest.param(bg.Horseshoe(2), "gibbs", marks=pytest.mark.long)],
    ids=str,
)
@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "poisson"])
@pytest.mark.parametrize("shape", [(5, 6), (10, 3)], ids=["wide", "tall"])
def test_the_posterior_is_exact(shape, family, prior, sampler):
    X, y = simulated(family, *shape)
    aux = {"prior_aux": bg.Exponential(1)} if family == "gaussian" else {}
    model = bg.Model.from_arrays(X, y, family=family, prior=prior, prior_intercept=bg.Normal(0, 1), **aux)
    fit = model.fit(seed=1, sampler=sampler)
    expected, error = by_importance_sampling(
        bg.Model.from_arrays(X, y, family=family, prior=prior, **aux), X, y, family
    )
    posterior = fit.idata.posterior
    draws = np.dstack([posterior["beta"][..., 1:], np.log(posterior["global_scale"])])
    own_error = draws.std(axis=(0, 1)) / np.sqrt(fit.summary()["ess_bulk"].min())
    assert (np.abs(draws.mean(axis=(0, 1)) - expected) < 4 * np.hypot(error, own_error)).all()


@pytest.mark.parametrize("eta", [0.01, 1.0, 3.0, -4.0, 900.0])
def test_polya_gamma_variables_have_their_laplace_transform(eta):
    values = np.exp(-3 * polya_gamma(np.full(100_000, eta), np.random.default_rng(1)))
    exact = np.cosh(eta / 2) / np.cosh(np.sqrt(eta**2 / 4 + 3 / 2))
    assert abs(values.mean() - exact) < 4 * stats.sem(values)


@pytest.mark.parametrize("prior", [bg.Ridge(), bg.Horseshoe(2)], ids=str)
def test_it_is_checked_saved_and_reported_beside_a_prior_of_ones_own(prior, tmp_path):
    X, y = simulated("gaussian", 40, 6)
    priors = {f"x{j}": prior for j in range(1, 6)} | {"x0": bg.Normal(0, 3)}
    model = bg.Model.from_arrays(X, y, prior=priors)
    fit = model.fit(seed=1)
    assert fit.check().passed
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bg.load(tmp_path / "fit.nc").summary(), fit.summary())
    fit.report(tmp_path / "fit.html")
    assert type(prior).__name__ in (tmp_path / "fit.html").read_text()
    assert model.prior_predictive(seed=1).shape == (1, 1000, 40)


def test_the_classical_fit_solves_the_ridges_equations():
    X, y = simulated("gaussian", 30, 50)
    slopes = bg.Model.from_arrays(X, y, prior=bg.Ridge()).mle().coef.to_numpy()[1:]
    penalties = X.T @ (y - y.mean() - X @ slopes) / slopes
    assert np.ptp(penalties) < 1e-3 * penalties.mean()


@pytest.mark.parametrize("prior", [bg.Ridge(), bg.Horseshoe(2)], ids=str)
@pytest.mark.parametrize("sampler", ["gibbs", "hmc"])
def test_it_is_exact_beside_a_group_and_a_student_prior(prior, sampler):
    """The reference draws every scale from its prior, and integrates the coefficients out."""
    (X, y), g, rng, count = simulated("gaussian", 18, 4), np.arange(18) % 6, np.random.default_rng(2), 50_000
    y, data = y + 3 + rng.normal(size=6)[g], pd.DataFrame(X).add_prefix("x")
    priors = {"prior_intercept": bg.StudentT(3, 0, 1), "prior_aux": bg.Exponential(1), "prior_group": bg.Exponential(1)}
    model = bg.Model("y ~ x0 + x1 + x2 + x3 + (1 | g)", data.assign(y=y, g=g), prior=prior, **priors)
    fit = model.fit(seed=1, sampler=sampler)
    assert fit.check().passed

    sds = from_the_prior(model, 4, count, rng)[1]
    (sigma, sd), of_intercept = rng.exponential(size=(2, count, 1, 1)), 3 / rng.chisquare(3, (count, 1, 1))
    covariance = (X * sds[:, None] ** 2) @ X.T + of_intercept + sd**2 * (g[:, None] == g) + sigma**2 * np.eye(len(y))
    solved = np.linalg.solve(covariance, y)
    intercept = of_intercept[:, 0] * solved.sum(axis=1, keepdims=True)
    assert_means_agree(
        fit.summary().loc[["Intercept", *data.columns, "sigma", "sd_g[Intercept]"]],
        np.hstack([intercept, sds**2 * (solved @ X), sigma[:, 0], sd[:, 0]]),
        -(np.linalg.slogdet(covariance)[1] + solved @ y) / 2,
    )


@pytest.mark.parametrize("sampler", ["gibbs", "hmc"])
def test_the_horseshoe_is_exact_for_counts_in_groups(sampler):
    (X, y), g, rng, count = simulated("poisson", 12, 3), np.arange(12) % 3, np.random.default_rng(2), 400_000
    y, data = y + 2 * (g == 0), pd.DataFrame(X).add_prefix("x")
    priors = {"prior": bg.Horseshoe(1), "prior_intercept": bg.Normal(0, 1), "prior_group": bg.Exponential(1)}
    model = bg.Model("y ~ x0 + x1 + x2 + (1 | g)", data.assign(y=y, g=g), family="poisson", **priors)
    summary = model.fit(seed=1, sampler=sampler).summary().loc[["Intercept", *data.columns, "sd_g[Intercept]"]]

    slopes = from_the_prior(model, 3, count, rng)[1] * rng.standard_normal((count, 3))
    intercept, sd = rng.standard_normal((count, 1)), rng.exponential(size=(count, 1))
    eta = intercept + slopes @ X.T + (sd * rng.standard_normal((count, 3)))[:, g]
    assert_means_agree(summary, np.hstack([intercept, slopes, sd]), np.sum(y * eta - np.exp(eta), axis=1))


def test_a_horseshoe_beside_a_smooth_needs_no_nuts():
    X, y = simulated("gaussian", 120, 8)
    data = pd.DataFrame(X).add_prefix("x").assign(y=y + np.sin(2 * X[:, 7]))
    fit = bg.Model("y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6 + s(x7)", data, prior=bg.Horseshoe(1)).fit(seed=1)
    assert fit.idata.posterior.attrs["sampler"] == "hmc"
    assert fit.check().passed


def test_outliers_do_not_hold_the_chains_in_a_light_mode():
    """Least squares, from which a chain would start, has the wrong sign here."""
    rng, far = np.random.default_rng(1), np.arange(100) < 14
    x, z = rng.normal(size=(2, 100))
    x = np.where(far, 0.3 * x - 9, x)
    data = {"x": x, "z": z, "y": np.where(far, 15, 2 * x) + 0.2 * rng.normal(size=100)}
    fit = bg.Model("y ~ x + z", data, family="student_t", prior=bg.Ridge()).fit(seed=1)
    clean = stats.linregress(x[~far], data["y"][~far])
    assert fit.summary().loc["x", "mean"] == pytest.approx(clean.slope, abs=2 * clean.stderr)
    assert fit.check().passed


@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
def test_two_modes_of_unequal_widths_get_their_shares():
    """Four rows lie near one line and four near another, and a small sigma leaves a deep valley between the two."""
    x, rng, count = stats.zscore([1, -1, 1, -1, 3, -3, 3, -3], ddof=1), np.random.default_rng(2), 400_000
    y = x * np.repeat([3, -1], 4) + 0.16 * np.array([0, 0, 0, 0, 1, 1, -1, -1])
    priors = {"prior_intercept": bg.Normal(0, 0.01), "prior_aux": {"sigma": bg.Fixed(0.02), "nu": bg.Fixed(2)}}
    model = bg.Model("y ~ x0", {"x0": x, "y": y}, family="student_t", prior=bg.Ridge(), **priors)
    draws = model.fit(seed=1).idata.posterior["beta"].sel(term="x0").to_numpy()

    slopes = from_the_prior(model, 1, count, rng)[1] * rng.standard_normal((count, 1))
    means = 0.01 * rng.standard_normal((count, 1)) + slopes * x
    weights = softmax(stats.t.logpdf(y, 2, means, 0.02).sum(axis=1))
    share, by_chain = weights @ (slopes[:, 0] > 1), np.mean(draws > 1, axis=1)
    error = np.sqrt(weights**2 @ ((slopes[:, 0] > 1) - share) ** 2)
    assert 0.1 < share < 0.9
    assert by_chain.mean() == pytest.approx(share, abs=4 * np.hypot(error, stats.sem(by_chain)))


def test_overdispersion_is_named_under_shrinkage():
    X, rng = simulated("poisson", 150, 5)[0], np.random.default_rng(1)
    with pytest.warns(bg.DataWarning, match="dispers"):
        bg.Model.from_arrays(X, rng.negative_binomial(0.5, 0.025, 150), family="poisson", prior=bg.Ridge()).fit(seed=1)


@pytest.mark.parametrize(("family", "methods"), [("gaussian", ["gibbs", "nuts"]), ("categorical", ["nuts"])])
def test_a_wide_horseshoe_is_never_sent_to_hmc_whose_factor_would_be_full(family, methods):
    rng = np.random.default_rng(1)
    X, y = rng.standard_normal((50, 600)), rng.integers(3, size=50)
    router = Router(bg.Model.from_arrays(X, y, family=family, prior=bg.Horseshoe())._spec, [], "auto", None, rng)
    suited = [route for route in router._table() if route.suits]
    assert [route.method for route in router._cheapest_first(suited)] == methods


@pytest.mark.parametrize("prior", [None, bg.Horseshoe()])
def test_wide_data_with_repeated_rows_have_no_sigma(prior):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12, 30)), rng.normal(size=12)
    with pytest.raises(bg.InputError, match="rows are repeated"):
        bg.Model.from_arrays(np.repeat(X, 2, axis=0), np.repeat(y, 2), prior=prior).fit(seed=1)
