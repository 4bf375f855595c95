"""Softmax takes group terms as every other family does."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesglm as bg
from tests.simulate import assert_same_posterior

RNG = np.random.default_rng(0)
G, X = np.arange(240) % 8, RNG.normal(size=240)
SCORES = RNG.normal(0, 0.8, (8, 3))[G] + X[:, None] * ([0, 1, -1] + RNG.normal(0, 0.4, (8, 3))[G])
DATA = pd.DataFrame({"y": np.array(list("abc"))[(SCORES + RNG.gumbel(size=(240, 3))).argmax(axis=1)], "x": X, "g": G})


@pytest.fixture(scope="module")
def fit():
    priors = {"prior": bg.Normal(0, 2), "prior_intercept": bg.Normal(0, 2), "center": False}
    return bg.Model("y ~ x + (x | g)", DATA, family="categorical", prior_group=bg.HalfNormal(1), **priors).fit(seed=1)


@pytest.mark.long
def test_it_agrees_with_nuts_on_a_model_written_by_hand(fit):
    with pm.Model():
        beta, parts = pm.Normal("beta", 0, 2, shape=(2, 2)), []
        for k in range(2):
            root, cor, sd = pm.LKJCholeskyCov(f"root{k}", n=2, eta=2, sd_dist=pm.HalfNormal.dist(1, shape=2))
            parts.append((sd, cor[0, 1:], pm.Normal(f"z{k}", shape=(8, 2)) @ root.T))
        names = ("sd_g", "cor_g", "r_g")
        *_, r = (pm.Deterministic(n, pm.math.stack(v, axis=-1)) for n, *v in zip(names, *parts, strict=True))
        eta = beta[0] + r[G, 0] + X[:, None] * (beta[1] + r[G, 1])
        logits = pm.math.concatenate([np.zeros((240, 1)), eta], axis=1)
        pm.Categorical("y", logit_p=logits, observed=pd.factorize(DATA.y, sort=True)[0])
        theirs = pm.sample(1500, chains=4, cores=1, random_seed=1, progressbar=False).posterior
    for name in ("beta", *names):
        assert_same_posterior(fit.idata.posterior[name], theirs[name])
    assert fit.check().passed


def test_two_classes_give_the_logistic_model():
    two = DATA[DATA.y != "c"]
    softmax, logistic = (bg.Model("y ~ x + (x || g)", two, family=f).mle() for f in ("categorical", "bernoulli"))
    assert_allclose(softmax.table, logistic.table, atol=1e-4)
    assert logistic.table.se["sd_g[Intercept]"] < logistic.table.estimate["sd_g[Intercept]"]


def test_predictions_for_known_and_new_levels(fit):
    p, new = fit.idata.posterior, {"x": [0.5, 0.0], "g": [3, 99]}
    eta = fit.predict_draws(new, kind="linear", seed=1)
    known = (p["beta"].to_numpy() + p["r_g"].sel(level_g=3).to_numpy()).mT @ [1, 0.5]
    assert_allclose(eta[:, :, 0], known)
    expected = special.softmax(np.dstack([np.zeros(known.shape[:2]), known]), axis=-1).mean(axis=(0, 1))
    assert_allclose(fit.predict_proba(new).iloc[0], expected)
    z = ((eta[:, :, 1].to_numpy() - p["beta"][:, :, 0].to_numpy()) / p["sd_g"][:, :, 0].to_numpy()).reshape(-1, 2)
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-3
    assert abs(np.corrcoef(z.T)[0, 1]) < 4.5 / np.sqrt(len(z))


def test_tables_carry_the_category(fit):
    p = fit.idata.posterior.to_dataset().mean(["chain", "draw"]).sel(category="c")
    assert fit.summary().loc[("sd_g[x]", "c"), "mean"] == pytest.approx(float(p["sd_g"].sel(term_g="x")))
    assert fit.group_effects("g").loc[(5, "x", "b"), "mean"] == pytest.approx(
        float(fit.idata.posterior["r_g"].sel(level_g=5, term_g="x", category="b").mean())
    )
    assert fit.sensitivity().index.equals(fit.summary().index)


def test_saving_plots_and_the_report(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again = bg.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(again.effects(), fit.effects())
    again.report(tmp_path / "fit.html")
    assert "on the softmax scale for c" in (tmp_path / "fit.html").read_text()
    for figure in (again.plot_shrinkage(), again.plot_coefficients(), again.plot_prior_posterior(), again.plot_trace()):
        assert figure.axes[0].has_data()
        plt.close(figure)


def test_a_flat_sd_needs_levels_that_bound_each_category():
    data = {"y": list("abc") * 4 + list("ab") * 18, "g": np.repeat(np.arange(4), 12)}
    with pytest.raises(bg.InputError, match="1 informative levels"):
        bg.Model("y ~ 1 + (1 | g)", data, family="categorical", prior_group=bg.Flat()).fit()
