"""Simulated responses against SciPy's distributions, and power against the t test's."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from statsmodels.stats.power import TTestIndPower

import bayesglm as bg

N = 4000
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=N), "y": RNG.exponential(size=N), "g": np.arange(N) // 4})
LINE = {"Intercept": 1.0, "x": 0.5}
ETA = 1 + 0.5 * DATA["x"]


@pytest.mark.parametrize(
    ("formula", "options", "truth", "distribution"),
    [
        ("y ~ x", {}, {"sigma": 3e4}, stats.norm(ETA, 3e4)),
        ("log(y) ~ x", {}, {"sigma": 0.01}, stats.lognorm(0.01, scale=np.exp(ETA))),
        ("y ~ x", {"family": "gamma", "link": "log"}, {"shape": 5}, stats.gamma(5, scale=np.exp(ETA) / 5)),
        ("y ~ x", {"family": "student_t"}, {"sigma": 2, "nu": 4}, stats.t(4, ETA, 2)),
        (["y ~ x", "sigma ~ x"], {}, {"sigma[Intercept]": 0, "sigma[x]": 1}, stats.norm(ETA, np.exp(DATA["x"]))),
        ("y ~ x", {"prior": bg.Horseshoe()}, {"sigma": 1}, stats.norm(ETA, 1)),
    ],
)
def test_responses_follow_the_truth(formula, options, truth, distribution):
    simulated = bg.Model(formula, DATA, **options).simulate(LINE | truth, seed=1)
    assert stats.kstest(distribution.cdf(simulated["y"]), "uniform").pvalue > 1e-3
    assert simulated["x"].equals(DATA["x"])


def test_classes_are_spelt_as_the_data_has_them():
    data = DATA.assign(y=pd.Categorical.from_codes(np.arange(N) % 3, ["low", "mid", "high"], ordered=True))
    truth = {"x": 1, "cutpoint[low|mid]": -1, "cutpoint[mid|high]": 0.5}
    new = bg.Model("y ~ x", data, family="ordinal").simulate(truth, data={"x": np.ones(N), "other": 1}, seed=1)
    assert list(new) == ["x", "other", "y"]
    assert new["y"].dtype == data["y"].dtype
    assert stats.chisquare(new["y"].value_counts(sort=False), N * np.diff([0, *expit([-2, -0.5]), 1])).pvalue > 1e-3


def test_groups_have_the_sds_and_correlation_that_were_asked_for():
    data = DATA.assign(x=np.tile([10.0, 11, 12, 13], N // 4))
    truth = LINE | {"sigma": 1e-3, "sd_g[Intercept]": 2, "sd_g[x]": 0.5, "cor_g[Intercept, x]": -0.6}
    y = bg.Model("y ~ x + (1 + x | g)", data).simulate(truth, seed=1)["y"].to_numpy()
    slopes, intercepts = np.polyfit(data["x"][:4], y.reshape(-1, 4).T, 1)
    assert_allclose([intercepts.std(), slopes.std()], [2, 0.5], rtol=4 / np.sqrt(2 * N / 4))
    assert abs(np.corrcoef(intercepts, slopes)[0, 1] + 0.6) < 4 * (1 - 0.6**2) / np.sqrt(N / 4)


def test_times_are_censored_as_the_patterns_were():
    follow_up = RNG.uniform(0, 3, N)
    data = DATA.assign(time=np.minimum(DATA["y"], follow_up), status=np.where(DATA["y"] < follow_up, "dead", "alive"))
    model = bg.Model("Surv(time, status == 'dead') ~ 1", data, family="lognormal")
    dead = model.simulate({"Intercept": 0, "sigma": 1}, seed=1)["status"] == "dead"
    expected = stats.lognorm(1).cdf(np.linspace(0, 3, 1001)).mean()
    assert abs(dead.mean() - expected) < 4 * np.sqrt(2 * expected * (1 - expected) / N)


ARMS = {"arm": ["control", "treated"] * 2, "y": [0.0, 1.0, 2.0, 0.5]}
EFFECT = "arm[T.treated]"


def test_the_power_of_two_arms_is_the_t_tests():
    truth = {"Intercept": 0, EFFECT: 0.6, "sigma": 1}
    table = bg.Model("y ~ arm", ARMS).power(truth, EFFECT, sizes=[30, 90], runs=200, seed=1, processes=1)
    sizes = table.index.to_numpy()
    assert np.all(np.abs(table["power"] - TTestIndPower().power(0.6, sizes / 2, 0.05)) < 3.5 * table["power_mcse"])
    assert np.all(np.abs(table["coverage"] - 0.95) < 3.5 * np.sqrt(0.95 * 0.05 / 200))
    assert_allclose(table["width"], 2 * stats.t.ppf(0.975, sizes - 2) * np.sqrt(4 / sizes), rtol=0.04)
    assert len(table.plot().axes) == 2
    plt.close("all")


def test_clusters_are_counted_by_their_design_effect():
    pattern = pd.DataFrame({"school": np.repeat(list("abcd"), 10), "y": RNG.normal(size=40)})
    model = bg.Model("y ~ arm + (1 | school)", pattern.assign(arm=pattern["school"].isin(["a", "b"])))
    truth = {"Intercept": 0, "arm": 0.5, "sigma": 1, "sd_school[Intercept]": 0.5}
    table = model.power(truth, "arm", sizes=[42], by="school", runs=20, seed=1, processes=1)
    assert table.index.name == "school"
    width = 2 * stats.t.ppf(0.975, 40) * np.sqrt(4 * (0.5**2 + 1 / 10) / 42)
    assert abs(table["width"].item() - width) < 4 * table["width_mcse"].item()


def test_studies_that_cannot_be_fitted_find_nothing():
    model = bg.Model("y ~ arm", {"arm": list("abcd") * 2, "y": np.arange(8.0) ** 2})
    truth = dict.fromkeys(model.priors, 1.0)
    with pytest.warns(bg.DataWarning, match="3 of the 3 studies of size 3 could not be fitted"):
        assert model.power(truth, "arm[T.b]", sizes=3, runs=3, seed=1)["power"].item() == 0


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        ({"Intercept": 0, EFFECT: 1}, {}, "truth lacks 'sigma'"),
        ({"Intercept": 0, EFFECT: 1, "sigam": 1}, {}, "'sigam', which is no parameter.* Did you mean 'sigma'"),
        ({"Intercept": 0, EFFECT: 1, "sigma": -1}, {}, "'sigma' cannot be -1"),
        ({"Intercept": 0, EFFECT: "big", "sigma": 1}, {}, "must be a number"),
        ({"Intercept": 0, EFFECT: 1, "sigma": 1}, {"term": "arms[T.treated]"}, "no parameter 'arms"),
        ({"Intercept": 0, EFFECT: 1, "sigma": 1}, {"by": "arm"}, "not a group of the model"),
        ({"Intercept": 0, EFFECT: 1, "sigma": 1}, {"sizes": [10.5]}, "whole number"),
    ],
)
def test_bad_plans_are_refused(truth, options, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model("y ~ arm", ARMS).power(truth, **{"term": EFFECT, "sizes": [10]} | options)
