import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from tests.simulate import simulate


def test_summary_is_of_the_draws_as_they_now_stand():
    data, options = simulate("negative_binomial", "log")
    fit = bg.Model("y ~ x + g", data, **options).fit(seed=1)
    fit.idata.posterior["beta"].values += 1
    x, summary = fit.idata.posterior["beta"].sel(term="x").to_numpy(), fit.summary(prob=0.8)
    assert summary.index.tolist() == ["Intercept", "x", "g[T.b]", "g[T.c]", "shape"]
    assert summary.columns.tolist() == [
        "mean",
        "sd",
        "lower",
        "upper",
        "median",
        "mcse",
        "ess_bulk",
        "ess_tail",
        "r_hat",
    ]
    assert_allclose(summary.loc["x"][:5], [x.mean(), x.std(ddof=1), *np.quantile(x, [0.1, 0.9, 0.5])])
    both = fit.summary(exponentiate=True, standardize=True)
    assert_allclose(both.loc[["x", "shape"], "mean"], [np.exp(x * data.x.std()).mean(), summary.loc["shape", "mean"]])
    assert f"{summary.loc['shape', 'median']:.4g}*" in str(fit)
    with pytest.raises(bg.InputError, match="between 0 and 1"):
        fit.summary(prob=95)


def test_softmax_is_by_term_and_category_against_the_reference():
    data, options = simulate("categorical", "softmax")
    model = bg.Model("y ~ x", data, reference="bee", **options)
    fit = model.fit(seed=1)
    assert fit.summary().index.tolist() == [(term, level) for term in ("Intercept", "x") for level in ("ant", "cow")]
    assert_allclose(
        fit.summary().loc[("x", "cow"), "mean"], fit.idata.posterior["beta"].sel(term="x", category="cow").mean()
    )
    assert "'ant', 'cow', against 'bee'" in str(model)


def test_a_model_prints_its_priors_and_cannot_be_changed():
    model = bg.Model(
        "y ~ x", {"x": [1, 2, 3, 4], "y": ["no", "yes", "no", "yes"]}, family="bernoulli", prior=bg.Cauchy(0, 1)
    )
    for text in ("bernoulli (logit link)", "P(y = 'yes')", "4 used, 0 dropped", "Normal(0, 2.5)", "Cauchy(0, 1)"):
        assert text in str(model)
    with pytest.raises(AttributeError):
        model.formula = "y ~ 1"


def test_a_logged_response_gives_ratios():
    data, _ = simulate("lognormal", "identity")
    for model in (bg.Model("log(y) ~ x", data), bg.Model("y ~ x", data, family="lognormal")):
        ratio = model.fit(seed=1).summary(exponentiate=True).loc["x"]
        assert ratio.lower < np.exp(0.6) < ratio.upper
