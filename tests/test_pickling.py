"""Whatever a user holds goes through plain pickle, also after use, and gives the same answers afterwards."""

import pickle

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest

import bayesglm as bg

rng = np.random.default_rng(0)
DATA = pd.DataFrame({"x": rng.normal(size=120), "z": rng.normal(size=120), "g": np.tile(list("abcd"), 30)})
DATA["y"] = DATA.x + rng.normal(size=120)
DATA = DATA.assign(b=rng.random(120) < 0.6, k=rng.poisson(2, 120), t=np.exp(DATA.y))
MODELS = {
    "transforms": ("y ~ cube(x) + C(g, contr.treatment) + bs(z, df=4)", {"functions": {"cube": np.cbrt}}),
    "groups and smooths": ("y ~ s(x, k=5) + (1 | g)", {}),
    "shrinkage": ("y ~ x + z", {"prior": bg.Ridge()}),
    "two formulas": (["k ~ x", "zero ~ z"], {"family": "hurdle_poisson"}),
    "survival": ("Surv(t, b) ~ x", {"family": "weibull"}),
    "an instance of a family": ("b ~ x", {"family": bg.families.Bernoulli("probit")}),
}


def copied(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(("formula", "options"), MODELS.values(), ids=MODELS)
def test_models_and_their_results(formula, options):
    model = bg.Model(formula, DATA, **options)
    fit, mle = model.fit(seed=1), model.mle()
    assert copied(fit).predict().equals(fit.predict())
    assert copied(model).fit(seed=1).summary().equals(fit.summary())
    assert repr(copied(mle)) == repr(mle)


def test_loo_and_the_check():
    fit = bg.Model("y ~ x", DATA).fit(seed=1)
    assert copied(fit.loo()).pointwise.equals(fit.loo().pointwise)
    assert copied(fit.check()).table.equals(copied(fit).check().table)


@pytest.mark.parametrize("classifier", [bg.LDA, bg.QDA, bg.NaiveBayes])
def test_classifiers(classifier):
    model = classifier("g ~ x + z", DATA)
    fit = model.fit(seed=1, draws=100)
    expected = fit.predict_proba()
    assert copied(fit).predict_proba().equals(expected)
    assert copied(model).fit(seed=1, draws=100).predict_proba().equals(expected)


def test_a_model_of_a_dask_frame():
    model = bg.Model("b ~ x + g", dd.from_pandas(DATA, 2), family="bernoulli")
    fit = model.fit(seed=1)
    assert copied(fit).means().equals(fit.means())
    assert copied(model).mle().coef.equals(copied(model.mle()).coef)


def test_use_does_not_make_a_model_heavier():
    model = bg.Model("y ~ x + (1 | g)", pd.concat([DATA] * 20))
    before = len(pickle.dumps(model))
    model.fit(seed=1)
    assert len(pickle.dumps(model)) < 1.05 * before


def test_a_fit_comes_back_from_another_process():
    model = bg.Model("y ~ x", DATA)
    (fit,) = joblib.Parallel(n_jobs=2)([joblib.delayed(model.fit)(seed=1)])
    assert fit.summary().equals(model.fit(seed=1).summary())
