"""An exponentiated coefficient is a ratio of what its label says, or is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.results.ratios import ratios

rng = np.random.default_rng(0)
x = np.arange(300) % 2
DATA = pd.DataFrame({"x": x, "y": rng.gamma(3, np.exp(0.5 * x)), "b": rng.random(300) < 0.5 + 0.2 * x, "s": 0.5})
DATA = DATA.assign(k=rng.poisson(2 + x) * DATA.b, a=DATA.y * DATA.b, p=rng.beta(2 + x, 3))
DATA["period"] = np.ceil(3 * rng.exponential(size=300) / 2.0**x).clip(max=5)


def model(formula, family="gaussian", link=None, **options):
    return bg.Model(formula, DATA, family=family, link=link, **options)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("b ~ x", "bernoulli", "log"), "risks"),
        (("b ~ x", "bernoulli", "cloglog"), "hazards"),
        (("p ~ x", "beta"), "odds of the mean"),
        (("period ~ x", "ordinal"), "odds"),
        (("log(y) ~ x",), "geometric means"),
        (("log1p(k) ~ x",), "geometric means of 1 + k"),
        (("log(k + 1) ~ x", "student_t"), "geometric means of k + 1"),
        (("k ~ x", "hurdle_poisson"), "means of the count before truncation"),
        (("k ~ x", "zero_inflated_poisson"), "means"),
        ((["k ~ x", "zero ~ x"], "zero_inflated_poisson"), "means of the count part; odds of a structural zero"),
        ((["a ~ x", "zero ~ x"], "hurdle_lognormal"), "means of the positive values; odds of a zero"),
        ((["y ~ x", "sigma ~ x"], "lognormal"), "medians; sigma"),
        (("Surv(y, b) ~ x", "gamma", "log"), "times"),
        ((["Surv(y, b) ~ x", "shape ~ x"], "gamma", "log"), "means; shape"),
        ((["Surv(y, b) ~ x", "shape ~ x"], "weibull"), "scales; shape"),
        (("censored(y, upper=9) ~ x", "weibull"), "means"),
        (("Surv(y, b) ~ x", "proportional_hazards"), "hazards"),
    ],
)
def test_what_each_is_a_ratio_of(arguments, said):
    assert "; ".join(map(str, ratios(model(*arguments)._spec.regression).values())) == said


@pytest.mark.parametrize("arguments", [("k ~ x", "zero_inflated_poisson"), ("a ~ x", "hurdle_lognormal")])
def test_a_ratio_of_means_is_that_of_the_predictions(arguments):
    fit = model(*arguments).fit(seed=1)
    columns = ["mean", "lower", "upper"]
    assert_allclose(fit.summary(exponentiate=True).loc["x", columns], fit.effects(scale="ratio")[columns].iloc[0])


@pytest.mark.parametrize(
    "arguments",
    [
        ("y ~ x",),
        ("log10(y) ~ x",),
        (["y ~ x", "sigma ~ x"],),
        ("y ~ x", "gamma"),
        ("b ~ x", "bernoulli", "probit"),
        ("p ~ x", "beta", "cloglog"),
    ],
)
def test_an_exponent_that_is_no_ratio_is_refused_everywhere(arguments):
    fit = model(*arguments).fit(seed=1)
    for ask in (fit.summary, fit.plot_coefficients, lambda **options: bg.table({"a": fit}, **options)):
        with pytest.raises(bg.InputError, match=r"no ratio.*effects\(\)"):
            ask(exponentiate=True)
    if "log10" not in str(arguments):
        assert fit.effects(scale="ratio")["median"].iloc[0] > 1


def test_the_hazard_ratio_of_an_ordinal_cloglog():
    fit = model("period ~ x", "ordinal", "cloglog").fit(seed=1)
    with pytest.raises(bg.InputError, match="not the hazard ratio") as refusal:
        bg.table({"a": fit}, exponentiate=True)
    advice = str(refusal.value).partition("That is ")[2].partition(", where")[0]
    median, lower, upper = eval(advice).loc["x"]
    # The hazard is constant, so in each arm the chance of ending a period is the events over the periods at risk.
    chance = (DATA.period < 5).groupby(x).sum() / DATA.period.clip(upper=4).groupby(x).sum()
    assert lower < median < upper
    assert median == pytest.approx(np.log1p(-chance[1]) / np.log1p(-chance[0]), rel=0.05)


def test_a_table_and_a_plot_name_the_ratio_of_each_formula():
    fit = model(["a ~ x", "zero ~ x"], "hurdle_gamma").fit(seed=1)
    said = bg.table({"a": fit}, exponentiate=True).loc["ratio of", "a"]
    assert said == "means of the positive values; zero[...]: odds of a zero"
    assert "odds of a zero" in fit.plot_coefficients(exponentiate=True).axes[0].get_xlabel()


def test_a_forest_is_exponentiated_only_if_its_estimates_can_be_logs():
    with pytest.raises(bg.InputError, match="not logs"):
        bg.Model("y ~ 1", DATA[:20], se="s", link="log").fit(seed=1).plot_forest(exponentiate=True)


def test_a_loo_that_fails_its_diagnostic_stays_out_of_the_table():
    data = {"x": [*range(11), 60], "y": [*np.sin(range(11)), 30]}
    fits = {"line": bg.Model("y ~ x", data).fit(seed=1), "sound": model("y ~ x").fit(seed=1)}
    with pytest.warns(bg.DataWarning, match=r"leaves out the LOO of 'line'.*refit=True"):
        row = bg.table(fits).loc["LOO"]
    assert (row["line"], row["sound"].split()[0]) == ("", f"{fits['sound'].loo().elpd:.1f}")
    assert fits["line"].loo(refit=True).influential.empty


def test_a_ratio_of_mean_logs_is_refused():
    fit = bg.Model("log(y) ~ x", {"y": [20, 35, 30, 60, 55], "x": [1, 2, 3, 4, 5]}).fit(seed=1)
    with pytest.raises(bg.InputError, match="would change with its units"):
        fit.effects(scale="ratio")
