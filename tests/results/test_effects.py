import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import bayesglm as bg
from tests.simulate import DEFAULT_PAIRS, simulate


@pytest.mark.parametrize(
    ("family", "link", "peer"),
    [
        ("bernoulli", "logit", smf.logit),
        ("bernoulli", "probit", smf.probit),
        ("poisson", "log", smf.poisson),
        ("categorical", "softmax", smf.mnlogit),
    ],
)
def test_effects_match_statsmodels(family, link, peer):
    data, options = simulate(family, link, n=4000)
    data = data.assign(
        y=data.y.astype("category").cat.codes if family == "categorical" else data.y, b=(data.g == "b") * 1
    )
    ours = bg.Model("y ~ x + b", data, **options).fit(seed=1).effects()
    theirs = peer("y ~ x + b", data).fit(disp=False).get_margeff(dummy=family != "categorical")
    compared = slice(3 if family == "categorical" else 2)  # statsmodels has no discrete change under softmax
    assert_allclose(((ours["mean"] - theirs.margeff.ravel()) / ours.sd)[compared], 0, atol=0.15)
    assert_allclose(ours.sd[compared], theirs.margeff_se.ravel()[compared], rtol=0.07)


@pytest.mark.parametrize(("family", "link"), DEFAULT_PAIRS)
def test_effects_are_averages_of_changed_predictions(family, link):
    data, options = simulate(family, link)
    fit = bg.Model("y ~ x*g + I(x**2)", data, weights="w", **options).fit(seed=1)

    cases = data.w * (data.m if family == "binomial" else 1)

    def average(**changed):
        return np.average(fit.predict(data.assign(**changed))["mean"].to_numpy().reshape(300, -1), 0, cases)

    expected = [
        (average(x=data.x + 1e-5) - average(x=data.x - 1e-5)) / 2e-5,
        average(g="b") - average(g="a"),
        average(g="c") - average(g="a"),
    ]
    table = fit.effects()
    assert table.index.unique("term").tolist() == ["x", "g[T.b]", "g[T.c]"]
    assert table.columns.tolist() == ["mean", "sd", "lower", "upper", "median"]
    assert_allclose(table["mean"], np.ravel(expected), rtol=1e-4)


def test_by_group_and_at_chosen_values():
    data, _ = simulate("gaussian", "identity")
    fit = bg.Model("y ~ x*g + I(x**2)", data).fit(seed=1)
    b = fit.summary()["mean"]
    table = fit.effects("x", by="g", at={"x": [0, 2]})["mean"]
    assert_allclose(
        [table["x", 0, "a"], table["x", 2, "c"]], [b["x"], b["x"] + b["x:g[T.c]"] + 4 * b["I(x ** 2)"]], rtol=1e-6
    )
    contrast = fit.contrast({"x": 1, "x:g[T.b]": 1}).iloc[0]
    assert_allclose(contrast[:5], fit.effects("x", at={"x": 0, "g": "b"}).iloc[0], rtol=1e-6)
    slopes = fit.idata.posterior["beta"].sel(term="x:g[T.b]")
    assert fit.contrast({"gap": {"x:g[T.b]": -1}}).loc["gap", "p_above_zero"] == (slopes < 0).mean()
    for call in (lambda: fit.effects("xx"), lambda: fit.effects(at={"xx": 1}), lambda: fit.contrast({"xx": 1})):
        with pytest.raises(bg.InputError, match="Did you mean 'x'"):
            call()


def test_steps_splines_and_numbers_as_labels():
    data, _ = simulate("gaussian", "identity")
    fit = bg.Model("y ~ bs(x, df=4) + I(m > 4) + C(w, contr.treatment(2))", data).fit(seed=1)
    table, b = fit.effects()["mean"], fit.summary()["mean"]
    low, high = np.quantile(data.m, [0.25, 0.75], method="inverted_cdf")
    assert table.index.tolist() == ["x", f"m[{low} to {high}]", "w[T.1]", "w[T.3]"]
    assert_allclose(table[1:], b[5:8])


def test_r2_follows_its_definition():
    data, options = simulate("poisson", "log")
    fit = bg.Model("y ~ x + g", data, weights="w", **options).fit(seed=1)
    mu = fit.predict_draws(data.loc[data.index.repeat(data.w)]).to_numpy()
    assert_allclose(fit.r2()["mean"], np.mean(mu.var(axis=-1, ddof=1) / (mu.var(axis=-1, ddof=1) + mu.mean(axis=-1))))


def test_an_unknown_by_is_explained():
    data, _ = simulate("gaussian", "identity", n=40)
    fit = bg.Model("y ~ x", data).fit(seed=1)
    with pytest.raises(bg.InputError, match=r"by= names 'g', which is not a column that the model uses.*data="):
        fit.effects(by="g")
    with pytest.raises(bg.InputError, match=r"by= names 'gg'.*Did you mean 'g'"):
        fit.effects(by="gg", data=data)
    with pytest.raises(bg.InputError, match="by= names 'g', which is not a predictor"):
        fit.plot_prediction("x", by="g")
