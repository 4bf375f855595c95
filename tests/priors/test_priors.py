from contextlib import nullcontext

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy import stats

import bayesglm as bg
from tests.simulate import simulate

POSITIVE = {
    "Exponential(2)": stats.expon(scale=0.5),
    "HalfNormal(2)": stats.halfnorm(scale=2),
    "HalfCauchy(2.5)": stats.halfcauchy(scale=2.5),
    "HalfStudentT(3, 2)": stats.make_distribution(stats.t)(df=3),
    "Gamma(2, 3)": stats.gamma(2, scale=1 / 3),
    "InverseGamma(2, 3)": stats.invgamma(2, scale=3),
    "LogNormal(-1, 0.5)": stats.lognorm(0.5, scale=np.exp(-1)),
    "ExponentialCV(2, 3)": stats.invweibull(0.5, scale=12),
}
POSITIVE["HalfStudentT(3, 2)"] = abs(2 * POSITIVE["HalfStudentT(3, 2)"])


@pytest.mark.parametrize("text", POSITIVE)
def test_positive_priors_equal_scipys_and_pymcs(text):
    prior, law, u = eval(text, vars(bg)), POSITIVE[text], np.linspace(-2, 2, 5)
    assert_allclose(np.diff(prior.log_density(u)), np.diff(law.logpdf(np.exp(u)) + u), atol=1e-10)
    assert_allclose(prior.gradient(u), (prior.log_density(u + 1e-6) - prior.log_density(u - 1e-6)) / 2e-6, atol=1e-6)
    assert stats.kstest(prior.random(np.random.default_rng(0), 5000), law.cdf).pvalue > 1e-3
    with pm.Model() as model:
        prior.pymc("a")
    logp = model.compile_logp(mode=Mode("py", "fast_run"))
    assert_allclose([logp({"a_log__": value}) for value in u], law.logpdf(np.exp(u)) + u)


@pytest.mark.parametrize(
    "text", [*POSITIVE, "Normal(0, 2.5)", "StudentT(3, -1, 1e-09)", "Flat()", "Fixed(1)", "LKJ(2)"]
)
def test_a_prior_prints_as_it_is_typed(text):
    assert repr(eval(text, vars(bg))) == text


@pytest.mark.parametrize("text", ["Normal(0, 0)", "Normal('a', 1)", "Exponential(-1)", "Cauchy(float('nan'), 1)"])
def test_impossible_numbers_are_refused(text):
    with pytest.raises(bg.InputError, match="must be a finite number"):
        eval(text, dict(vars(bg)))


def test_a_model_prints_its_family():
    assert "Family   gaussian (identity link)" in str(bg.Model("y ~ x", simulate("gaussian", "identity")[0]))


def test_gaussian_defaults_follow_the_table():
    data, _ = simulate("gaussian", "identity")
    priors, s = bg.Model("y ~ x*g", data).priors, data.y.std()
    assert_allclose([priors["Intercept"].loc, priors["Intercept"].scale], [data.y.mean(), 2.5 * s])
    margins = sm.add_constant(np.column_stack([data.x, data.g == "b", data.g == "c"]))
    Z = np.column_stack([margins[:, 1:], *(sm.OLS(data.x * (data.g == k), margins).fit().resid for k in "bc")])
    expected = 2.5 * s * np.sqrt(np.diag(np.linalg.inv(np.cov(Z.T))))
    assert_allclose([priors[term].scale for term in ("x", "g[T.b]", "g[T.c]", "x:g[T.b]", "x:g[T.c]")], expected)
    assert_allclose(priors["sigma"].rate, 1 / s)


def test_defaults_under_an_offset_and_an_inverse_link():
    data, options = simulate("poisson", "log")
    intercept = bg.Model("y ~ x + offset(log(m))", data, **options).priors["Intercept"]
    assert_allclose([intercept.loc, intercept.scale], [np.log(data.y.sum() / data.m.sum()), 2.5])
    data, options = simulate("gamma", "inverse")
    s = max(data.y.std() / data.y.mean() ** 2, (1 / data.y).std())
    assert_allclose(bg.Model("y ~ x", data, **options).priors["x"].scale, 2.5 * s / data.x.std())


def test_defaults_spare_an_interaction_with_year_and_group_means_near_1000():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"year": rng.integers(2000, 2020, 400), "treat": rng.integers(0, 2, 400)})
    data["y"] = 1000 + 0.116 * data.treat * (data.year - 2010) + rng.normal(size=400)
    for formula in ("y ~ treat*year", "y ~ 0 + C(treat)"):
        model = bg.Model(formula, data)
        mle, means = model.mle(), model.fit(seed=1).summary()["mean"]
        assert_allclose(((means - mle.coef) / mle.se).dropna(), 0, atol=0.1)


@pytest.mark.parametrize("center", [True, False])
def test_the_users_priors_are_used_as_given(center):
    data, _ = simulate("gaussian", "identity", n=12)
    data["x"] += 3
    priors = {"x": bg.Normal(1, 0.3), "g": bg.Normal(-1, 0.2)}
    model = bg.Model(
        "y ~ x + g", data, prior=priors, prior_intercept=bg.Normal(0, 0.5), prior_aux=bg.Fixed(1), center=center
    )
    X = np.column_stack([np.ones(12), data.g == "b", data.g == "c", data.x])[:, [0, 3, 1, 2]]
    A = np.eye(4)
    A[0] = X.mean(axis=0) if center else A[0]
    precision = np.array([0.5, 0.3, 0.2, 0.2]) ** -2.0
    covariance = np.linalg.inv(X.T @ X + A.T * precision @ A)
    # At the means of the columns the data put the intercept near 2.6, which is over four sds from its prior.
    with pytest.warns(bg.DataWarning, match="conflict: for 'Intercept'") if center else nullcontext():
        summary = model.fit(seed=1).summary()
    assert_allclose(
        (summary["mean"] - covariance @ (X.T @ data.y + A.T @ (precision * [0, 1, -1, -1]))) / summary.mcse, 0, atol=4.5
    )
    assert_allclose(summary.sd, np.sqrt(np.diag(covariance)), rtol=4.5 / np.sqrt(2 * 4000))


def test_the_users_own_prior_may_move_a_default_slope_without_a_warning():
    data, _ = simulate("gaussian", "identity")
    bg.Model("y ~ x + near", data.assign(near=data.x + 0.05 * data.m), prior={"x": bg.Normal(0, 0.001)}).fit(seed=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": {"xx": bg.Normal(0, 1)}}, "Did you mean 'x'"),
        ({"prior": {"Intercept": bg.Normal(0, 1)}}, "prior_intercept"),
        ({"prior": bg.HalfNormal(1)}, "Normal, StudentT"),
        ({"prior_aux": bg.Normal(0, 1)}, "positive parameter"),
        ({"prior_aux": bg.Fixed(1), "family": "poisson"}, "no sigma or shape"),
    ],
)
def test_misplaced_priors_are_refused(options, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model("y ~ x", {"x": [1, 2, 3], "y": [2, 1, 4]}, **options)
