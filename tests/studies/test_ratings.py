"""Ordinal models with unequal spread or lines that are not parallel, and proportions with exact 0s and 1s."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, logit

import bayesglm as bg

ORDINAL = {"family": "ordinal"}


@pytest.fixture(scope="module")
def ratings():
    rng = np.random.default_rng(1)
    x, arm = rng.normal(1, 1, 500), np.arange(500) % 2
    latent = 0.8 * x + 0.4 * arm + np.exp(0.5 * arm) * rng.logistic(size=500)
    return pd.DataFrame({"y": 10 * np.digitize(latent, [0, 1, 2]), "x": x, "arm": arm})


@pytest.fixture(scope="module")
def unequal(ratings):
    return bg.Model(["y ~ x + arm", "scale ~ arm"], ratings, **ORDINAL).fit(seed=1)


def assert_is_the_maximum(table, log_likelihood):
    estimate, se = table["estimate"].to_numpy(), table["se"].to_numpy()
    found = optimize.minimize(lambda move: -log_likelihood(estimate + move * se), np.full(len(se), 0.3))
    assert np.abs(found.x).max() < 0.01


def ordinal_log_likelihood(y, edges):
    chances = np.diff(expit(edges), axis=1, prepend=0, append=1)
    return np.log(np.maximum(chances[np.arange(len(y)), y // 10], 1e-300)).sum()


def test_a_scale_formula_has_the_likelihood_of_clm(ratings, unequal):
    x, arm = ratings[["x"]].to_numpy(), ratings[["arm"]].to_numpy()
    table = bg.Model(["y ~ x + arm", "scale ~ arm"], ratings, **ORDINAL).mle().table
    assert_is_the_maximum(
        table, lambda p: ordinal_log_likelihood(ratings.y, (p[3:] - p[0] * x - p[1] * arm) / np.exp(p[2] * arm))
    )
    assert_allclose(unequal.summary().sd, table["se"], rtol=0.08)
    assert unequal.check().passed


def test_the_origin_of_a_year_in_the_scale_changes_no_prediction(ratings):
    fits = [
        bg.Model(["y ~ arm", "scale ~ x"], ratings.assign(x=ratings.x + by), **ORDINAL).fit(seed=1) for by in (9, 2000)
    ]
    assert_allclose(fits[0].predict_proba(), fits[1].predict_proba(), atol=0.005)
    assert "1 where x = 2001" in repr(fits[1])


def test_per_class_has_an_effect_at_each_cutpoint(ratings, tmp_path):
    model, x, arm = (
        bg.Model("y ~ x + per_class(arm)", ratings, **ORDINAL),
        ratings[["x"]].values,
        ratings[["arm"]].values,
    )
    assert list(model.mle().coef.index) == ["x", "arm[0|10]", "arm[10|20]", "arm[20|30]"]
    assert_is_the_maximum(
        model.mle().table, lambda p: ordinal_log_likelihood(ratings.y, p[4:] - p[0] * x - p[1:4] * arm)
    )
    fit = model.fit(seed=1)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bg.load(tmp_path / "fit.nc").predict_proba(), fit.predict_proba())
    assert fit.check().passed


def test_lines_that_cross_give_no_negative_probability_and_slopes_are_derivatives(ratings):
    fit = bg.Model(["y ~ per_class(x)", "scale ~ arm"], ratings, **ORDINAL).fit(seed=1)
    chances = fit.predict_draws({"x": [-300, -20, 1, 20, 300], "arm": [0, 1, 0, 1, 0]})
    assert chances.min() >= 0
    assert_allclose(chances.sum("category"), 1)
    step = fit.effects("x", data=ratings.head(40), change={"x": 1e-5})["mean"].to_numpy() / 1e-5
    assert_allclose(fit.effects("x", data=ratings.head(40))["mean"], step, atol=1e-4)


def test_a_score_weights_the_classes_and_a_linear_effect_is_the_coefficient(unequal):
    by_class = unequal.means_draws(by="arm")
    assert_allclose(unequal.means_draws(by="arm", kind="score"), by_class @ by_class["category"].astype(float))
    assert_allclose(unequal.effects(kind="linear")["mean"], unequal.summary()["mean"][:2])
    assert_allclose(unequal.means(kind="linear")["mean"], unequal.predict(kind="linear")["mean"].mean())
    assert_allclose(unequal.effects("arm", kind="linear", parameter="scale")["mean"], unequal.summary()["mean"].iloc[2])


@pytest.fixture(scope="module")
def shares():
    rng = np.random.default_rng(2)
    x = rng.normal(size=400)
    kind = np.digitize(0.7 * x + rng.logistic(size=400), [-1.5, 1])
    return pd.DataFrame({"y": np.choose(kind, [0, rng.beta(6 * expit(0.7 * x), 6 * expit(-0.7 * x)), 1]), "x": x})


def test_ordered_beta_has_kubinecs_likelihood(shares):
    def log_likelihood(point):
        intercept, slope, shape, zero, one = point
        eta, y = intercept + slope * shares.x, shares.y
        above_zero, is_one = expit(eta - logit(zero)), expit(eta + logit((1 - zero) * one))
        between = (above_zero - is_one) * stats.beta.pdf(
            y.clip(1e-9, 1 - 1e-9), shape * expit(eta), shape * expit(-eta)
        )
        return np.log(np.select([y == 0, y == 1], [1 - above_zero, is_one], between)).sum()

    assert_is_the_maximum(bg.Model("y ~ x", shares, family="ordered_beta").mle().table, log_likelihood)


def test_ordered_beta_predicts_as_it_simulates_and_treats_both_ends_alike(shares):
    fit, mirrored = (bg.Model(f"{y} ~ x", shares, family="ordered_beta").fit(seed=1) for y in ("y", "I(1 - y)"))
    means, responses = (fit.predict({"x": [-2, 1]}, kind=kind, seed=1) for kind in ("mean", "response"))
    assert np.all(np.abs(means["mean"] - responses["mean"]) < 4 * responses["sd"] / np.sqrt(4000))
    assert_allclose(1 - mirrored.predict({"x": [-2, 1]})["mean"], means["mean"], atol=0.15 * means["sd"].max())
    step = fit.effects(change={"x": 1e-5})["mean"].to_numpy() / 1e-5
    assert_allclose(fit.effects()["mean"], step, rtol=1e-4)
    assert stats.kstest(fit.residuals(seed=1), "uniform").pvalue > 0.01
    assert "Ones" in fit.plot_predictive_check(seed=1).axes[0].get_title()
    assert fit.check().passed


@pytest.mark.parametrize(
    ("formula", "family", "cause"),
    [
        ("I(y / 30) ~ x", "beta", "ordered_beta"),
        ("y ~ per_class(x)", "gaussian", "family='ordinal'"),
        ("y ~ per_class(x):arm", "ordinal", "stands alone"),
        (["y ~ x", "scale ~ 1"], "ordinal", "needs a predictor"),
        (["I(y > 0) ~ x", "scale ~ arm"], "ordinal", "two classes"),
        (["y ~ per_class(x)", "scale ~ x"], "ordinal", "already lets its spread differ"),
    ],
)
def test_refusals(ratings, formula, family, cause):
    with pytest.raises(bg.InputError, match=cause):
        bg.Model(formula, ratings, family=family)
