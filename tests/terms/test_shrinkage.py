"""The ridge and the horseshoe, against importance sampling from their priors, written out with SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax

import bayesglm as bg
from bayesglm.samplers.polya_gamma import polya_gamma


def simulated(family, rows, columns):
    rng = np.random.default_rng(1)
    X = stats.zscore(rng.standard_normal((rows, columns)), ddof=1)
    eta = 1.5 * X[:, 0]
    y = {"gaussian": rng.normal(eta), "bernoulli": rng.binomial(1, expit(eta)), "poisson": rng.poisson(np.exp(eta / 2))}
    return X, y[family]


def by_importance_sampling(model, X, y, family, count=400_000):
    """The means of the slopes and of log τ, and their standard errors."""
    rng, scale = np.random.default_rng(2), model.priors["scale[global]"].scale
    if isinstance(model.priors["x0"], bg.Horseshoe):
        tau = scale * np.abs(rng.standard_cauchy((count, 1)))
        slab = stats.invgamma(2, scale=8).rvs((count, 1), rng)
        sds = ((tau * rng.standard_cauchy((count, X.shape[1]))) ** -2 + 1 / slab) ** -0.5
    else:
        tau = sds = scale * np.abs(rng.standard_t(7, (count, 1)))
    sds = model._spec.null.link_scale * sds * np.ones(X.shape[1])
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


@pytest.mark.parametrize("prior", [bg.Ridge(), pytest.param(bg.Horseshoe(2), marks=pytest.mark.long)], ids=str)
@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "poisson"])
@pytest.mark.parametrize("shape", [(5, 6), (10, 3)], ids=["wide", "tall"])
def test_the_posterior_is_exact(shape, family, prior):
    X, y = simulated(family, *shape)
    aux = {"prior_aux": bg.Exponential(1)} if family == "gaussian" else {}
    fit = bg.Model.from_arrays(X, y, family=family, prior=prior, prior_intercept=bg.Normal(0, 1), **aux).fit(seed=1)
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


def test_the_ridge_is_exact_beside_a_group():
    """The reference draws the three scales from their priors, and integrates everything else out."""
    (X, y), g, rng = simulated("gaussian", 18, 4), np.arange(18) % 6, np.random.default_rng(2)
    y, data = y + rng.normal(size=6)[g], pd.DataFrame(X, columns=list("abcd"))
    priors = {"prior_intercept": bg.Normal(0, 1), "prior_aux": bg.Exponential(1), "prior_group": bg.Exponential(1)}
    model = bg.Model("y ~ a + b + c + d + (1 | g)", data.assign(y=y, g=g), prior=bg.Ridge(), **priors)
    fit = model.fit(seed=1)
    assert fit.check().passed

    tau = model.priors["scale[global]"].scale * np.abs(rng.standard_t(7, (50_000, 1, 1)))
    sigma, sd = rng.exponential(size=(2, *tau.shape))
    slope_variance = (model._spec.null.link_scale * tau) ** 2
    covariance = slope_variance * (X @ X.T) + 1 + sd**2 * (g[:, None] == g) + sigma**2 * np.eye(len(y))
    solved = np.linalg.solve(covariance, y)
    weights = softmax(-(np.linalg.slogdet(covariance)[1] + solved @ y) / 2)
    values = np.hstack([slope_variance[:, 0] * (solved @ X), sigma[:, 0], sd[:, 0], tau[:, 0]])
    expected = weights @ values
    error = np.sqrt(weights**2 @ (values - expected) ** 2)
    summary = fit.summary().loc[[*"abcd", "sigma", "sd_g[Intercept]", "scale[global]"]]
    assert (np.abs(summary["mean"] - expected) < 4 * np.hypot(error, summary["mcse"])).all()


def test_wide_data_under_the_defaults_is_pointed_to_both():
    with pytest.warns(bg.DataWarning) as caught:
        bg.Model.from_arrays(*simulated("gaussian", 30, 50))
    assert any("Ridge" in str(w.message) and "Horseshoe" in str(w.message) for w in caught)
