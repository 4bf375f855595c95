"""A row counts by its weight times its trials."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesglm as bg
from bayesglm.results import replicates
from tests.simulate import DEFAULT_PAIRS, simulate

TABLE = pd.DataFrame({"k": [6, 14, 5, 25], "n": [20, 20, 500, 500], "arm": list("abab"), "city": list("ssll")})


def test_a_table_gives_what_its_people_give():
    table = pd.concat([TABLE.assign(x=[1, 2, 7, 9], w=1), TABLE.assign(x=[3, 4, 8, 5], w=[1, 3, 2, 1])[:3]])
    table = table.reset_index(drop=True)
    people = table.loc[table.index.repeat(table.n)]
    people = people.assign(k=(people.groupby(level=0).cumcount() < people.k) * 1)
    formula = "k ~ arm * city + x"
    counted = bg.Model(formula, table, family="binomial", trials="n", weights="w").fit(seed=1)
    single = bg.Model(formula, people, family="bernoulli", weights="w").fit(seed=1)
    single.idata = counted.idata  # With the same draws, the two must agree to rounding.
    for options in ({}, {"by": "city"}, {"at": {"x": 3}}):
        assert_allclose(counted.effects(**options), single.effects(**options), rtol=1e-6)
    assert_allclose(counted.effects(data=table), single.effects(), rtol=1e-6)
    assert_allclose(counted.r2(), single.r2())
    assert_allclose(counted.summary(standardize=True)["mean"], single.summary(standardize=True)["mean"])
    for x, by in (("arm", None), ("city", "x")):
        ours, theirs = (
            [line.get_ydata() for line in f.plot_prediction(x, by=by).axes[0].lines] for f in (counted, single)
        )
        assert_allclose(ours, theirs)
    plt.close("all")


def test_the_effect_of_an_arm_is_that_among_the_people():
    fit = bg.Model("k ~ arm * city", TABLE, family="binomial", trials="n").fit(seed=1)
    assert fit.effects("arm")["mean"].item() == pytest.approx((40 * 0.4 + 1000 * 0.04) / 1040, abs=0.003)
    with pytest.raises(bg.InputError, match="no trials"):
        fit.effects(data=TABLE.assign(n=0))
    assert len(fit.effects("arm", by="city", data=TABLE.assign(n=[0, 0, 5, 5]))) == 1


@pytest.mark.parametrize("name", ["m", "w", "t"])
def test_trials_weights_and_exposure_may_be_predictors(name):
    data, options = simulate("binomial", "logit", n=80)
    data["t"] = 2 + data.x
    fit = bg.Model(f"y ~ {name} + offset(log(t))", data, weights="w", **options).fit(seed=1)
    beta = fit.idata.posterior["beta"].sel(term=name).to_numpy()[..., None]

    def expected(rows):
        p = fit.predict_draws(rows).to_numpy()
        slopes = p * (1 - p) * (beta + (name == "t") / rows.t.to_numpy())
        return np.average(slopes.mean(axis=(0, 1)), weights=data.w * data.m)

    assert_allclose(fit.effects()["mean"], expected(data), rtol=1e-6)
    assert_allclose(fit.effects(at={name: 2.5})["mean"], expected(data.assign(**{name: 2.5})), rtol=1e-6)
    plt.close(fit.plot_prediction(name))


def test_a_predictive_check_of_a_hundred_million_counts(monkeypatch):
    monkeypatch.setattr(replicates, "MOST_COPIES", 5000)  # quicker, and harder
    total, values = 10**8, np.arange(30)
    counts = np.random.default_rng(0).multinomial(total, stats.poisson.pmf(values, 3))
    fit = bg.Model("y ~ 1", {"y": values, "w": counts}, family="poisson", weights="w").fit(seed=1)
    table = fit.predictive_check(seed=1)
    assert table.p.between(0.005, 0.995).all()
    # The posterior and the new data each add 3 / total to the variance of the mean. 500 draws give the width to 5%.
    assert (table.upper - table.lower)["mean"] == pytest.approx(2 * 1.96 * np.sqrt(6 / total), rel=0.2)
    greatest = np.diff(stats.poisson.cdf(values, 3) ** total, prepend=0) @ values
    assert table["mean"]["max"] == pytest.approx(greatest, abs=0.15)  # its sd is 0.7


def test_a_band_from_some_of_the_copies_is_thin_and_says_that_it_is_cautious():
    values = np.arange(15)
    counts = np.round(10**8 * stats.poisson.pmf(values, 3))
    fit = bg.Model("y ~ 1", {"y": values, "w": counts}, family="poisson", weights="w").fit(seed=1)
    figure = fit.plot_predictive_check(seed=1)
    assert figure.legends[0].texts[1].get_text().endswith("90% or more")
    # The root of a count has an sd of about √w / 2, where each simulated response stands for w copies.
    heights = [np.sqrt(bar.get_y() + bar.get_height()) - np.sqrt(bar.get_y()) for bar in figure.axes[0].patches]
    assert max(heights) < 2 * 1.96 * np.sqrt(10**8 / replicates.MOST_COPIES) / 2
    plt.close(figure)


@pytest.mark.parametrize(("family", "link"), DEFAULT_PAIRS)
def test_simulating_some_copies_gives_what_all_of_them_give(family, link, monkeypatch):
    data, options = simulate(family, link, n=30)
    model = bg.Model("y ~ x", data.assign(w=40 * data.w), weights="w", weight_kind="frequency", **options)
    fit = model.fit(seed=1)
    whole = fit.predictive_check(prob=0.5, seed=1)
    monkeypatch.setattr(replicates, "MOST_COPIES", 200)
    some = fit.predictive_check(prob=0.5, seed=2)
    assert_allclose(some.observed, whole.observed)
    # A difference of quartiles of 500 draws has an error near a fifteenth of their distance. Counts move by one.
    whole_numbers = whole.index.isin(["min", "max"]) * (family in ("poisson", "negative_binomial", "binomial"))
    for end in ("lower", "upper"):
        assert (abs(some[end] - whole[end]) <= 0.35 * (whole.upper - whole.lower) + whole_numbers).all()
