"""A mean or a variance that does not exist is not reported as a number."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.sklearn import BayesianGLMRegressor

X = np.random.default_rng(0).normal(size=300)
NEW = {"x": [0.0, 1.0]}


def noisy(nu):
    return X + np.random.default_rng(1).standard_t(nu, len(X))


@cache
def student(nu):
    return bg.Model("y ~ x", {"x": X, "y": noisy(nu)}, family="student_t").fit(seed=1)


def test_without_a_variance(tmp_path):
    fit = student(1.6)
    for ask in (fit.r2, lambda: fit.residuals(kind="pearson")):
        with pytest.raises(bg.InputError, match="variance is infinite"):
            ask()
    assert fit.residuals(kind="quantile", seed=1).std() == pytest.approx(12**-0.5, rel=0.1)
    table = fit.predict(NEW, kind="response", seed=1)
    assert np.isposinf(table["sd"]).all()
    assert np.isfinite(table[["mean", "lower", "upper"]]).all(axis=None)
    regressor = BayesianGLMRegressor(family="student_t", random_state=1).fit(X[:, None], noisy(1.6))
    assert np.isposinf(regressor.predict([[0.0]], return_std=True)[1]).all()


def test_without_a_mean(tmp_path):
    fit = student(0.7)
    with pytest.raises(bg.InputError, match="parameter='mu'"):
        fit.means()
    assert fit.means(parameter="mu")["mean"].iloc[0] == pytest.approx(fit.predict()["mean"].mean())
    with pytest.warns(bg.DataWarning, match="too heavy"):
        assert fit.predict(NEW, kind="response", seed=1)["mean"].isna().all()
    medians = bg.summarize(fit.predict_draws(NEW, kind="response", seed=1))["median"]
    assert_allclose(medians, fit.predict(NEW)["mean"], atol=0.12)  # four Monte Carlo errors
    assert np.isnan(fit.predictive_check(seed=1).loc["sd", "mean"])
    fit.report(tmp_path / "report.html")
    assert "accounts for about" not in (tmp_path / "report.html").read_text()


def test_a_stray_draw_of_nu_spoils_nothing():
    fit = bg.Model("y ~ x", {"x": X, "y": noisy(8)}, family="student_t").fit(seed=1)
    before, r2 = fit.residuals(kind="pearson"), fit.r2()
    fit.idata["posterior"]["nu"].values[0, 0] = 1.5
    assert before.std() == pytest.approx(1, abs=0.05)
    assert_allclose(fit.residuals(kind="pearson"), before, rtol=0.03)  # A median variance stands in for the mean.
    assert_allclose(fit.r2(), r2, rtol=0.01)


def test_a_lognormals_mean_on_few_rows():
    fit = bg.Model("y ~ 1", {"y": [0.3, 1, 2, 9, 40]}, family="lognormal").fit(seed=1)
    for ask in (fit.means, fit.predict, lambda: fit.predict(kind="response", seed=1)):
        with pytest.warns(bg.DataWarning, match="too heavy"):
            row = ask().iloc[0]
        assert (np.isnan(row["mean"]), row["sd"]) == (True, np.inf)
        assert 0 < row["lower"] < row["upper"] < np.inf
    assert np.sign(fit.residuals(kind="response")).tolist() == [-1, -1, -1, -1, 1]


def test_a_long_tail_that_has_moments_keeps_them():
    data = {"y": np.exp(2.5 * X)}
    fit = bg.Model("y ~ 1", data, family="lognormal", prior_aux=bg.Fixed(2.5)).fit(seed=1)
    row, log_variance = fit.predict(kind="response", seed=1).median(), 2.5**2 * (1 + 1 / len(X))
    assert row["mean"] == pytest.approx(np.exp(2.5 * X.mean() + log_variance / 2), rel=0.1)


def test_the_reciprocal_of_a_predictor_that_may_be_zero():
    x = np.linspace(0, 1, 30)
    fit = bg.Model("y ~ x", {"x": x, "y": 1 / (2 - x) + 0.1 * X[:30]}, link="inverse").fit(seed=1)
    intercept, slope = fit.summary()["mean"].iloc[:2]
    assert np.isinf(fit.predict({"x": [0.5]})["sd"]).tolist() == [False]
    with pytest.warns(bg.DataWarning, match="too heavy"):
        assert fit.predict({"x": -intercept / slope + np.linspace(-0.1, 0.1, 9)})["mean"].isna().any()
